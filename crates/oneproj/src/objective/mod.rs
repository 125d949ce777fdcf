//! Objectives: convex functions of a point, reached through their gradients.

mod custom;
mod quadratic;
mod second_order;

pub use custom::CustomObjective;
pub use quadratic::Quadratic;
pub use second_order::{Correction, Evaluation, Hessians, Kinks, Parts, Profile, SecondOrder};

use crate::context::Context;
use crate::error::Result;
use crate::linalg::Direction;

/// A convex function, known through unbiased estimates of its gradient.
///
/// A point is a flat slice. A matrix-valued problem lays its matrix out row after row.
pub trait Objective {
    /// The length of a point.
    fn dim(&self) -> usize;

    /// An unbiased estimate of a subgradient at `point`: the mean of `batch` draws.
    fn sample_gradient(
        &mut self,
        point: &[f64],
        batch: usize,
        context: &mut Context,
    ) -> Result<Direction<'_>>;

    /// The batch from which [`sample_gradient`](Self::sample_gradient) returns the true gradient, if
    /// there is one: 1 for an oracle without noise, or the number of terms of a sum that it then reads whole.
    fn exact_batch(&self) -> Option<usize> {
        None
    }

    /// The exact value at `point`, if it can be had.
    fn value(&mut self, _point: &[f64], _context: &mut Context) -> Result<Option<f64>> {
        Ok(None)
    }

    /// A modulus of strong convexity that is known to hold, or zero.
    fn strong_convexity(&self) -> f64 {
        0.0
    }

    /// Where a run starts, unless its settings say otherwise.
    fn start(&self) -> Vec<f64> {
        vec![0.0; self.dim()]
    }

    /// The rows read so far, in multiples of the data.
    fn passes(&self) -> f64 {
        0.0
    }

    /// Whether the gradient is known to jump, which rules out momentum. Kinks that go unmentioned are found out.
    fn has_kinks(&self) -> bool {
        false
    }

    /// Whether the objective is known to fall for ever along `direction`, and so to have no minimum.
    fn falls_for_ever(&mut self, _direction: &[f64]) -> bool {
        false
    }

    /// What the objective offers beyond its gradients. [`solve`](crate::solve) picks the solver by it.
    #[doc(hidden)]
    fn structure(&mut self) -> Structure<'_> {
        Structure::Gradients
    }
}

/// What an objective offers to a solver.
pub enum Structure<'a> {
    /// Only the methods of [`Objective`].
    Gradients,
    /// A Hessian.
    SecondOrder(&'a mut dyn SecondOrder),
    /// A strongly convex function of a symmetric matrix.
    Matrix(&'a mut dyn MatrixLoss),
}

/// A loss of a symmetric matrix, never negative, plus a quadratic penalty, in coordinates that put most curvatures near one.
///
/// Kinks are smoothed by the method of multipliers, over a width that the solver chooses.
pub trait MatrixLoss: Objective {
    /// Whether the penalty pulls towards a matrix of full rank.
    fn has_prior(&self) -> bool;

    /// The value at `point`, and the gradient of the function smoothed over `width`.
    fn evaluate(&mut self, point: &[f64], width: f64, gradient: &mut [f64], context: &Context) -> Evaluation;

    /// How far `f + <c, .>` can fall from a point where its gradient is `residual`, by the penalty's convexity.
    fn possible_fall(&self, residual: &[f64]) -> f64;

    /// Forgets the multipliers of an earlier run.
    fn reset_kinks(&mut self);

    /// Makes the smoothing over `width` exact for the slopes at the point last evaluated, and returns their typical size.
    fn recentre(&mut self, width: f64) -> f64;
}
