//! The points that several sets share. `g` is the largest of theirs.
//!
//! If every member has a conic form, the projection is one [`Program`]. Otherwise it is [`dykstra`]'s
//! method, of which the repair is a few sweeps.

mod anderson;
mod dykstra;

use self::dykstra::Dykstra;
use super::{Cut, Geometry, Projection, Set};
use crate::context::Context;
use crate::error::{Result, check_length, ensure};
use crate::linalg::Direction;
use crate::subproblem::conic::{Cones, Program};

/// Under so many coordinates and entries of a cone, an interior-point projection costs no more than a repair.
const SMALL: (usize, usize) = (128, 600);

/// The points that lie in every one of several sets, built in or your own.
///
/// A conflict names members, counted from 0.
///
/// ```
/// use oneproj::{Context, Ellipsoid, Intersection, Matrix, Polytope, Set};
///
/// // The part of the unit disc where x >= 0.6.
/// let disc = Ellipsoid::new(&Matrix::dense(2, 2, vec![1.0, 0.0, 0.0, 1.0])?, &[0.0, 0.0], 1.0)?;
/// let half = Polytope::new(Matrix::dense(1, 2, vec![1.0, 0.0])?, vec![0.6], vec![f64::INFINITY])?;
/// let mut cap = Intersection::new(vec![Box::new(disc), Box::new(half)])?;
/// let mut point = [0.0, 3.0];
/// cap.project(&mut point, &mut Context::new(0, 1)?)?;
/// assert!((point[0] - 0.6).abs() < 1e-9 && (point[1] - 0.8).abs() < 1e-9);
/// # Ok::<(), oneproj::Error>(())
/// ```
pub struct Intersection<'a> {
    members: Vec<Box<dyn Set + 'a>>,
    /// `None` until the first projection has looked for one.
    program: Option<Option<Program>>,
    dykstra: Dykstra,
    is_small: bool,
    subgradient: Vec<f64>,
}

impl<'a> Intersection<'a> {
    /// The intersection of one or more sets of the same dimension. It may be empty.
    pub fn new(members: Vec<Box<dyn Set + 'a>>) -> Result<Self> {
        ensure!(!members.is_empty(), "an intersection needs at least one set");
        let dim = members[0].dim();
        for (at, member) in members.iter().enumerate() {
            ensure!(member.dim() == dim, "set 0 has {dim} coordinates, but set {at} has {}", member.dim());
        }
        let dykstra = Dykstra::new(members.len(), dim);
        let mut set = Self { members, program: None, dykstra, is_small: false, subgradient: vec![0.0; dim] };
        let is_small = dim < SMALL.0
            && set
                .geometry()
                .cones(dim)
                .is_some_and(|cones| cones.iter().all(|cone| cone.1.offset.len() < SMALL.1));
        Ok(Self { is_small, ..set })
    }

    fn check(&self, point: &[f64]) -> Result<()> {
        check_length("intersection", self.dim(), point)
    }
}

impl Set for Intersection<'_> {
    fn dim(&self) -> usize {
        self.subgradient.len()
    }

    fn oracle(&mut self, point: &[f64], context: &mut Context) -> Result<Cut<'_>> {
        self.check(point)?;
        let mut largest = f64::NEG_INFINITY;
        for member in &mut self.members {
            let Cut { value, subgradient } = member.oracle(point, context)?;
            if value > largest || value.is_nan() {
                subgradient.check(point.len(), "subgradient")?;
                self.subgradient.fill(0.0);
                subgradient.add_to(1.0, &mut self.subgradient);
                largest = value;
            }
        }
        Ok(Cut::new(largest, Direction::Dense(&self.subgradient)))
    }

    fn project(&mut self, point: &mut [f64], context: &mut Context) -> Result<Projection> {
        self.check(point)?;
        super::check_finite(point)?;
        if self.program.is_none() {
            self.program =
                Some(Program::of(point.len(), self.geometry().cones(point.len()), &context.threads)?);
        }
        match self.program.as_mut().and_then(Option::as_mut) {
            Some(program) => Ok(program.project(point, context).0),
            None => self.dykstra.project(&mut self.members, point, context),
        }
    }

    fn repair(&mut self, point: &mut [f64], context: &mut Context) -> Result<()> {
        self.check(point)?;
        self.dykstra.repair(&mut self.members, point, context)
    }

    /// The largest of the members' violations, each by its own measure.
    fn violation(&mut self, point: &[f64], context: &mut Context) -> Result<f64> {
        self.check(point)?;
        self.members.iter_mut().try_fold(0.0, |most, member| {
            let violation = member.violation(point, context)?;
            Ok(if violation > most || violation.is_nan() { violation } else { most })
        })
    }

    fn was_repair_exact(&self) -> bool {
        self.dykstra.was_repair_exact
    }

    fn projection_algorithm(&self) -> &'static str {
        if matches!(self.program, Some(Some(_))) { "interior-point" } else { "dykstra" }
    }

    /// If every member is projected onto anyway, a repair is all but a projection, and must be counted as one.
    fn is_cheap_to_project(&self) -> bool {
        self.is_small || self.members.iter().all(|member| member.is_cheap_to_project())
    }

    fn geometry(&mut self) -> Geometry<'_> {
        let mut cones = Cones::new();
        for (at, member) in self.members.iter_mut().enumerate() {
            let Some(own) = member.geometry().cones(self.subgradient.len()) else { return Geometry::Oracles };
            cones.extend(own.into_iter().map(|(_, cone)| (at, cone)));
        }
        Geometry::Cones(cones)
    }
}
