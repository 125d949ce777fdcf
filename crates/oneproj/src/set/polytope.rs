//! The polytope `lower <= A x <= upper`. `g(x)` is the signed distance to the furthest half-space.

use super::{Cut, Geometry, Projection, Set};
use crate::context::Context;
use crate::error::{Error, Result, check_length, ensure};
use crate::linalg::vector::dot;
use crate::linalg::{Matrix, Preconditioner, Row};
use crate::subproblem::rounding::FEASIBLE;
use crate::subproblem::{Constraints, Projector, Repair};

/// The points that keep `lower <= rows * x <= upper`.
///
/// Limits may be infinite, and equal limits make an equality. Rows may repeat or be zero.
pub struct Polytope<'a> {
    /// It holds the constraints, and the warm start of Euclidean repairs and projections.
    projector: Projector<'a>,
    identity: Preconditioner,
    zeros: Vec<f64>,
    repair: Repair,
    subgradient: Vec<f64>,
}

impl<'a> Polytope<'a> {
    /// A polytope with one lower and one upper limit for each row. It may be empty.
    pub fn new(rows: Matrix<'a>, lower: Vec<f64>, upper: Vec<f64>) -> Result<Self> {
        for (limits, side) in [(&lower, "lower"), (&upper, "upper")] {
            ensure!(
                limits.len() == rows.rows(),
                "there are {} constraints but {} {side} limits",
                rows.rows(),
                limits.len()
            );
            if let Some(row) = limits.iter().position(|limit| limit.is_nan()) {
                return Err(Error::Row { row, cause: format!("the constraint's {side} limit is NaN") });
            }
        }
        let constraints = Constraints::new(rows, lower, upper);
        let is_lost = |&row: &usize| {
            !constraints.inverse_norms[row].is_normal()
                && constraints.rows.row(row).values.iter().any(|&value| value != 0.0)
        };
        if let Some(row) = (0..constraints.len()).find(is_lost) {
            let cause =
                "the constraint's coefficients are too large or too small to square; rescale it".into();
            return Err(Error::Row { row, cause });
        }
        let (dim, projector) = (constraints.rows.cols(), Projector::new(constraints));
        let identity = Preconditioner::identity(0);
        let polytope = Self {
            projector,
            identity,
            zeros: Vec::new(),
            repair: Repair::default(),
            subgradient: Vec::new(),
        };
        Ok(polytope.with_free_coordinates(dim))
    }

    /// Adds `count` coordinates after those that the rows span, such as an intercept.
    pub fn with_free_coordinates(mut self, count: usize) -> Self {
        self.zeros = vec![0.0; self.dim() + count];
        self.identity = Preconditioner::identity(self.dim());
        self.projector.restart();
        self
    }

    /// The multiplications of the last repair.
    #[doc(hidden)]
    pub fn repair_work(&self) -> f64 {
        self.repair.work
    }

    pub(crate) fn constraints(&self) -> &Constraints<'a> {
        &self.projector.constraints
    }

    /// Readies a move from `point`. The last multipliers are a warm start if they improve
    /// on none at all, and a repair that starts so can never move away from a feasible point.
    fn warm_start(&mut self, point: &[f64]) -> Result<()> {
        check_length("polytope", self.dim(), point)?;
        if self.projector.algorithm.is_empty() {
            return Ok(());
        }
        let support = self.projector.support(&self.identity, point, &mut self.zeros);
        let gain = -support.slack - 0.5 * dot(&self.zeros, &self.zeros);
        self.zeros.fill(0.0);
        if gain < 0.0 || gain.is_nan() {
            self.projector.forget();
        }
        Ok(())
    }
}

impl Set for Polytope<'_> {
    fn dim(&self) -> usize {
        self.zeros.len()
    }

    fn oracle(&mut self, point: &[f64], _: &mut Context) -> Result<Cut<'_>> {
        check_length("polytope", self.dim(), point)?;
        let Constraints { rows, lower, upper, inverse_norms, .. } = &self.projector.constraints;
        let mut furthest = None;
        for row in (0..rows.rows()).filter(|&row| self.constraints().restricts(row)) {
            let value = rows.row(row).dot(point);
            let (above, below) = (value - upper[row], lower[row] - value);
            let (excess, side) = if above >= below { (above, 1.0) } else { (below, -1.0) };
            let distance = excess * inverse_norms[row];
            if furthest.is_none_or(|(most, _, _)| distance > most) {
                furthest = Some((distance, row, side * inverse_norms[row]));
            }
        }
        let Some((distance, row, factor)) = furthest else {
            // Nothing is forbidden, so any negative constant serves as g.
            return Ok(Cut::new(-1.0, Row { values: &[], indices: Some(&[]) }.direction()));
        };
        let row = rows.row(row);
        self.subgradient.clear();
        self.subgradient.extend(row.values.iter().map(|value| factor * value));
        if row.indices.is_none() {
            self.subgradient.resize(self.zeros.len(), 0.0);
        }
        Ok(Cut::new(distance, Row { values: &self.subgradient, ..row }.direction()))
    }

    fn project(&mut self, point: &mut [f64], context: &mut Context) -> Result<Projection> {
        self.warm_start(point)?;
        super::check_finite(point)?;
        Ok(self.projector.project(&self.identity, point, &self.zeros, context).unwrap_or(Projection::Inexact))
    }

    fn repair(&mut self, point: &mut [f64], context: &mut Context) -> Result<()> {
        self.warm_start(point)?;
        self.repair =
            self.projector.repair(&self.identity, point, &self.zeros, 1, context).unwrap_or_default();
        Ok(())
    }

    fn was_repair_exact(&self) -> bool {
        self.repair.is_exact
    }

    /// The largest distance to a row's half-space.
    fn violation(&mut self, point: &[f64], _: &mut Context) -> Result<f64> {
        check_length("polytope", self.dim(), point)?;
        Ok(if self.constraints().impossible_row().is_some() {
            f64::INFINITY
        } else {
            self.constraints().violation(point)
        })
    }

    fn repair_slack(&mut self, point: &[f64]) -> f64 {
        self.projector.support(&self.identity, point, &mut self.zeros.clone()).slack
    }

    fn runs_for_ever(&self, direction: &[f64]) -> bool {
        let cone = self.constraints().recession_cone();
        cone.violation(direction) <= 10.0 * FEASIBLE * cone.scale(direction)
    }

    fn geometry(&mut self) -> Geometry<'_> {
        // A run must not depend on what the set was asked before.
        self.projector.reset();
        Geometry::Rows(self.constraints())
    }
}
