//! A cheap estimate of the gap. It steers the steps, and says when a [certificate](super::certificate) is worth trying.

use super::model::Model;
use crate::linalg::Coupling;
use crate::linalg::vector::dot;
use crate::objective::Evaluation;
use crate::subproblem::Support;

/// The parts of a gap, in the objective's units.
#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    /// What more steps can remove: the fall of the Lagrangian, and the complementarity.
    pub of_steps: f64,
    /// The part of that which better repairs can remove.
    pub complementarity: f64,
    /// What only a narrower smoothing can remove.
    pub of_smoothing: f64,
    /// The length of the Lagrangian's gradient, in the diagonal of the preconditioner.
    pub residual: f64,
}

impl Estimate {
    /// For a `residual` at a point that lies `travelled` from the start, coordinate by coordinate.
    pub fn new(
        model: &Model,
        moduli: &[f64],
        mut residual: Vec<f64>,
        support: Support,
        travelled: impl Iterator<Item = f64>,
        evaluation: Evaluation,
        scale: f64,
    ) -> Self {
        let of_intercept =
            model.intercept.as_ref().map_or(0.0, |intercept| intercept.minimise(&mut residual).1);
        let (mut by_ridge, mut squares, mut distance) = (of_intercept, 2.0 * of_intercept, 0.0);
        for (((slope, unit), modulus), way) in
            residual.iter().zip(&model.preconditioner.scales).zip(moduli).zip(travelled)
        {
            by_ridge += if *slope == 0.0 { 0.0 } else { slope * slope / (2.0 * modulus) };
            squares += (slope / unit).powi(2);
            distance += (way * unit).powi(2);
        }
        let fall = match model.preconditioner.coupling {
            _ if let Some(blocks) = &model.blocks => blocks.inverse.square(&residual),
            // Twice Newton's decrement, since the Hessian is that of the point before.
            Coupling::Factored(_) => {
                model.preconditioner.whiten(&mut residual);
                dot(&residual, &residual)
            }
            Coupling::Sparse { .. } => squares,
            // The way still to go is taken for a tenth of the way already come.
            Coupling::Identity => 0.1 * squares.sqrt() * (distance.sqrt() + (2.0 * scale).sqrt()),
        };
        let Support { complementarity, .. } = support;
        Self {
            of_steps: fall.min(by_ridge) + complementarity,
            complementarity,
            of_smoothing: evaluation.slack,
            residual: squares.sqrt(),
        }
    }

    pub fn total(self) -> f64 {
        self.of_steps + self.of_smoothing
    }
}
