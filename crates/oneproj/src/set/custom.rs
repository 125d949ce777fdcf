//! A set made of the caller's closures.

use super::{Cut, FEASIBLE, Projection, ROUNDING, Set};
use crate::context::Context;
use crate::error::{Result, check_length, ensure};
use crate::linalg::Direction;
use crate::linalg::vector::{is_finite, norm};

type Constraint<'a> = Box<dyn FnMut(&[f64], &mut [f64]) -> f64 + 'a>;
type Project<'a> = Box<dyn FnMut(&mut [f64]) + 'a>;

/// The set `{x : g(x) <= 0}` of a convex `g`, known through two closures.
///
/// Its repair is one step onto the half-space that the subgradient gives. For a better repair,
/// sparse subgradients, or an oracle that can fail, implement [`Set`] instead.
///
/// ```
/// use oneproj::{CustomObjective, CustomSet, Settings, solve};
///
/// // The point of the unit disc that is nearest to (3, 4).
/// let mut disc = CustomSet::new(
///     2,
///     |point, subgradient| {
///         subgradient.copy_from_slice(point);
///         (point[0] * point[0] + point[1] * point[1] - 1.0) / 2.0
///     },
///     |point| {
///         let length = point[0].hypot(point[1]).max(1.0);
///         point.iter_mut().for_each(|value| *value /= length);
///     },
/// );
/// let mut objective = CustomObjective::exact(2, |point, gradient| {
///     gradient.copy_from_slice(&[point[0] - 3.0, point[1] - 4.0]);
/// });
///
/// let solution = solve(&mut objective, &mut disc, &Settings::default(), &mut ())?;
/// assert_eq!(solution.report.projections, 1);
/// assert!((solution.point[0] - 0.6).abs() < 1e-6 && (solution.point[1] - 0.8).abs() < 1e-6);
/// # Ok::<(), oneproj::Error>(())
/// ```
pub struct CustomSet<'a> {
    constraint: Constraint<'a>,
    project: Project<'a>,
    subgradient: Vec<f64>,
}

impl<'a> CustomSet<'a> {
    /// `constraint(point, subgradient)` returns `g` and writes a subgradient of it over zeros.
    /// `project(point)` replaces the point with the nearest one of the set, which `g` then checks.
    pub fn new(
        dim: usize,
        constraint: impl FnMut(&[f64], &mut [f64]) -> f64 + 'a,
        project: impl FnMut(&mut [f64]) + 'a,
    ) -> Self {
        Self { constraint: Box::new(constraint), project: Box::new(project), subgradient: vec![0.0; dim] }
    }
}

impl Set for CustomSet<'_> {
    fn dim(&self) -> usize {
        self.subgradient.len()
    }

    fn oracle(&mut self, point: &[f64], _: &mut Context) -> Result<Cut<'_>> {
        check_length("set", self.dim(), point)?;
        self.subgradient.fill(0.0);
        let value = (self.constraint)(point, &mut self.subgradient);
        Ok(Cut::new(value, Direction::Dense(&self.subgradient)))
    }

    fn project(&mut self, point: &mut [f64], context: &mut Context) -> Result<Projection> {
        check_length("set", self.dim(), point)?;
        let rounding = ROUNDING * norm(point);
        (self.project)(point);
        if !is_finite(point) {
            return Ok(Projection::Inexact);
        }
        let (value, slope) = (self.oracle(point, context)?.value, norm(&self.subgradient));
        ensure!((value + slope).is_finite(), "the set's oracle returned a number that is not finite");
        let is_feasible = value <= slope * (FEASIBLE * norm(point) + rounding);
        Ok(if is_feasible { Projection::Exact } else { Projection::Inexact })
    }
}
