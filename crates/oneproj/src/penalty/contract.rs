//! What a penalty must say about itself.

use crate::linalg::Matrix;

/// A convex function of the weights, whose least value is zero: a quadratic form, plus a multiple of each `|w_j|`.
/// It sees the weights in the user's own units.
pub trait Penalty: Send + Sync {
    /// The quadratic form at `weights`. Its gradient is added to `gradient`.
    fn evaluate(&self, weights: &[f64], gradient: &mut [f64]) -> f64;

    /// The Hessian of that form.
    fn curvature(&self) -> Curvature<'_>;

    /// The multiples of `|w_j|`, or none. Newton's method leaves those terms to its subproblems, so zeros are exact.
    fn l1(&self) -> &[f64] {
        &[]
    }

    /// Zeroes the weights of `direction` that the penalty keeps from growing without limit.
    fn hold(&self, direction: &mut [f64]);
}

/// A penalty's Hessian.
pub enum Curvature<'a> {
    /// One entry for each weight, or none.
    Diagonal(&'a [f64]),
    /// `R' R`, for these compressed rows `R`.
    Root(Matrix<'a>),
}
