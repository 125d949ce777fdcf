//! The polytope `lower <= A x <= upper`.
//!
//! `g(x)` is the signed distance to the furthest half-space. Repairs and projections keep one
//! multiplier for each row, and the projector chooses among three ways to find them.

use super::{Cut, Geometry, Preconditioned, Projection, Repair, Set, Size, Support};
use crate::context::Context;
use crate::error::{Error, Result, ensure};
use crate::linalg::vector::dot;
use crate::linalg::{Hessian, Matrix, Preconditioner, Row};
use crate::subproblem::constraints::Constraints;
use crate::subproblem::exchangeable::Peers;
use crate::subproblem::interior;
use crate::subproblem::projector::Projector;
use crate::subproblem::sweeps::Sweeps;

/// A row within this share of the point's scale from its limit is tight.
const TIGHT: f64 = 1e-8;
/// The rounds of sweeps that estimate multipliers for a method that keeps none.
const ESTIMATE_ROUNDS: usize = 20;

/// The points that keep `lower <= rows * x <= upper`.
///
/// Limits may be infinite, and equal limits make an equality. Rows may repeat or be zero.
pub struct Polytope<'a> {
    constraints: Constraints<'a>,
    dim: usize,

    projector: Projector,
    /// Whether the projector is in a method's metric, not the Euclidean one.
    is_preconditioned: bool,
    peers: Option<Peers>,
    zeros: Vec<f64>,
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
        let dim = constraints.rows.cols();
        Ok(Self {
            projector: Projector::euclidean(&constraints, dim),
            constraints,
            dim,
            is_preconditioned: false,
            peers: None,
            zeros: Vec::new(),
            subgradient: Vec::new(),
        })
    }

    /// Adds `count` coordinates after those that the rows span, such as an intercept.
    pub fn with_free_coordinates(mut self, count: usize) -> Self {
        self.dim += count;
        self.reset();
        self
    }

    fn check(&self, point: &[f64]) -> Result<()> {
        ensure!(
            point.len() == self.dim,
            "the polytope has {} coordinates, but the point has {}",
            self.dim,
            point.len()
        );
        Ok(())
    }

    /// Readies a Euclidean move from `point`. The last multipliers are a warm start if they improve
    /// on none at all, and a repair that starts so can never move away from a feasible point.
    fn warm_start(&mut self, point: &[f64]) -> Result<()> {
        self.check(point)?;
        self.zeros.resize(self.dim, 0.0);
        let support = self.projector.support(&self.constraints, point, &mut self.zeros);
        let gain = -support.slack - 0.5 * dot(&self.zeros, &self.zeros);
        self.zeros.fill(0.0);
        if self.is_preconditioned {
            self.reset();
        } else if gain < 0.0 || gain.is_nan() {
            self.projector.forget();
        }
        Ok(())
    }
}

impl Set for Polytope<'_> {
    fn dim(&self) -> usize {
        self.dim
    }

    fn oracle(&mut self, point: &[f64], _: &mut Context) -> Result<Cut<'_>> {
        self.check(point)?;
        let Constraints { rows, lower, upper, inverse_norms } = &self.constraints;
        let mut furthest = None;
        for row in (0..rows.rows()).filter(|&row| self.constraints.restricts(row)) {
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
            self.subgradient.resize(self.dim, 0.0);
        }
        Ok(Cut::new(distance, Row { values: &self.subgradient, ..row }.direction()))
    }

    fn project(&mut self, point: &mut [f64], context: &mut Context) -> Result<Projection> {
        self.warm_start(point)?;
        ensure!(point.iter().all(|value| value.is_finite()), "only a finite point can be projected");
        let zeros = std::mem::take(&mut self.zeros);
        let outcome = self.project_step(point, &zeros, context);
        self.zeros = zeros;
        Ok(outcome)
    }

    fn repair(&mut self, point: &mut [f64], context: &mut Context) -> Result<()> {
        self.warm_start(point)?;
        self.projector.repair(&self.constraints, point, &self.zeros, 1, &context.threads);
        Ok(())
    }

    /// The largest distance to a row's half-space.
    fn violation(&mut self, point: &[f64], _: &mut Context) -> Result<f64> {
        self.check(point)?;
        Ok(if self.constraints.impossible_row().is_some() {
            f64::INFINITY
        } else {
            self.constraints.violation(point)
        })
    }

    fn repair_slack(&mut self, point: &[f64]) -> f64 {
        self.support(point, &mut vec![0.0; self.dim]).slack
    }

    fn runs_for_ever(&self, direction: &[f64]) -> bool {
        self.recedes(direction)
    }

    fn multiplier_count(&self) -> usize {
        self.constraints.len()
    }

    fn multipliers_at(&mut self, point: &[f64], gradient: &[f64]) -> Vec<f64> {
        self.estimate_multipliers(point, gradient)
    }

    fn geometry(&mut self) -> Geometry<'_> {
        Geometry::Rows(self)
    }
}

impl Preconditioned for Polytope<'_> {
    fn cones(&self) -> crate::subproblem::conic::Cones {
        let Constraints { rows, lower, upper, .. } = &self.constraints;
        crate::subproblem::conic::Cone::of_limits(rows, lower, upper, self.dim)
    }

    fn reset(&mut self) {
        self.projector = Projector::euclidean(&self.constraints, self.dim);
        self.is_preconditioned = false;
    }

    fn size(&self) -> Size {
        let rows = &self.constraints.rows;
        let is_chains = interior::width(&self.constraints, None, self.dim).is_some();
        Size { constraints: rows.rows(), entries: rows.stored(), free: self.dim - rows.cols(), is_chains }
    }

    fn sparse_projection_cost(&self, hessian: &Hessian) -> f64 {
        interior::cost(&self.constraints, hessian)
    }

    fn even_out(&mut self, diagonal: &mut [f64]) {
        self.peers.get_or_insert_with(|| Peers::of(&self.constraints)).even_out(diagonal);
    }

    fn set_metric(&mut self, metric: Preconditioner) {
        self.projector.set_metric(metric);
        self.is_preconditioned = true;
    }

    fn metric(&self) -> &Preconditioner {
        &self.projector.metric
    }

    fn repair_step(
        &mut self,
        point: &mut [f64],
        gradient: &[f64],
        effort: usize,
        context: &Context,
    ) -> Repair {
        self.projector.repair(&self.constraints, point, gradient, effort, &context.threads)
    }

    fn project_step(&mut self, point: &mut [f64], gradient: &[f64], context: &Context) -> Projection {
        self.projector.project(&self.constraints, point, gradient, context)
    }

    fn multipliers(&mut self) -> &[f64] {
        self.projector.multipliers()
    }

    fn support(&mut self, point: &[f64], normal: &mut [f64]) -> Support {
        self.projector.support(&self.constraints, point, normal)
    }

    fn recedes(&self, direction: &[f64]) -> bool {
        // In the metric's units, so that a column's own do not decide what is slight.
        let (rows, scales) = (&self.constraints.rows, &self.projector.metric.scales);
        let inverse_norms = self.constraints.inverse_norms_in(scales);
        let slight = TIGHT * self.constraints.scale_in(scales, direction);
        (0..rows.rows()).all(|row| {
            let rate = rows.row(row).dot(direction);
            rate.abs() * inverse_norms[row] <= slight || self.constraints.limit(row, rate).is_infinite()
        })
    }

    /// Projects `-gradient` onto the cone of directions that the tight rows allow, roughly.
    fn estimate_multipliers(&mut self, point: &[f64], gradient: &[f64]) -> Vec<f64> {
        let Constraints { rows, inverse_norms, .. } = &self.constraints;
        let slight = TIGHT * self.constraints.scale(point);
        let limits = |side: f64| {
            let is_tight = |row| {
                (self.constraints.limit(row, side) - rows.row(row).dot(point)).abs() * inverse_norms[row]
                    <= slight
            };
            (0..rows.rows()).map(|row| if is_tight(row) { 0.0 } else { side * f64::INFINITY }).collect()
        };
        let cone = Constraints::new(rows.view(), limits(-1.0), limits(1.0));
        let (metric, mut multipliers) =
            (Preconditioner::diagonal(&vec![1.0; self.dim]), vec![0.0; cone.len()]);
        let mut sweeps = Sweeps::new(&cone, &metric, &multipliers);
        sweeps.begin(&metric, &vec![0.0; self.dim], gradient);
        for _ in 0..ESTIMATE_ROUNDS {
            sweeps.admit();
            sweeps.sweep_with_momentum(5);
        }
        sweeps.write_multipliers(&mut multipliers);
        multipliers
    }
}
