//! Eigenvalues of symmetric matrices: all of them, or the lowest one.

mod dense;
mod lanczos;
#[cfg(test)]
mod tests;
mod tridiagonal;
mod twins;

pub(crate) use dense::{Eigen, factor, is_positive_definite};
pub(crate) use lanczos::Lanczos;
pub(crate) use twins::Twins;

/// `f32` or `f64`.
pub(crate) trait Real: faer::traits::RealField + Copy + Into<f64> {
    /// The relative spacing of the numbers.
    const ROUNDING: f64;

    /// The nearest number to `value`.
    fn of(value: f64) -> Self;
}

impl Real for f32 {
    const ROUNDING: f64 = f32::EPSILON as f64;

    #[inline(always)]
    fn of(value: f64) -> Self {
        value as f32
    }
}

impl Real for f64 {
    const ROUNDING: f64 = f64::EPSILON;

    #[inline(always)]
    fn of(value: f64) -> Self {
        value
    }
}
