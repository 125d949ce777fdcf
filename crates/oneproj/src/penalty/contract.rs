//! What a penalty must say about itself.

use crate::linalg::Matrix;
use crate::objective::Evaluation;

/// A convex function of the weights, whose least value is zero. It sees them in the user's own units.
pub trait Penalty: Send + Sync {
    /// Whether it has kinks, which are then smoothed as a loss's are. If not, it must be quadratic.
    fn is_kinked(&self) -> bool;

    /// Adds the gradient at `weights`, smoothed over `width`, to `gradient`.
    fn evaluate(&self, weights: &[f64], width: f64, gradient: &mut [f64]) -> Evaluation;

    /// The Hessian there.
    fn curvature(&self, weights: &[f64], width: f64) -> Curvature<'_>;

    /// Moves the dual point at `weights` as the Hessian at `anchor` says that `step` would, within the domain of the
    /// conjugate. Adds its change to `residual`, and returns the growth of the Fenchel-Young gap.
    ///
    /// The default is that of a quadratic form, which is its own model.
    fn correct(&self, _at: (&[f64], f64), _anchor: (&[f64], f64), step: &[f64], residual: &mut [f64]) -> f64 {
        self.evaluate(step, 0.0, residual).value
    }

    /// A modulus of strong convexity along every weight.
    fn modulus(&self) -> f64;

    /// Zeroes the weights of `direction` that the penalty keeps from growing without limit.
    fn hold(&self, direction: &mut [f64]);
}

/// A penalty's Hessian.
pub enum Curvature<'a> {
    /// One entry for each weight.
    Diagonal(Vec<f64>),
    /// `R' R`, for these compressed rows `R`.
    Root(Matrix<'a>),
}
