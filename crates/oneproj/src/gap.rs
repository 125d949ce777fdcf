//! The relative gap `(f - f*) / max(|f*|, 1e-6 |f(0)|)`, which [`Settings::tol`](crate::Settings::tol) limits.

/// The share of `f(0)` that scales the gap when the optimum is smaller still.
pub(crate) const NEAR_ZERO: f64 = 1e-6;

/// What a gap is divided by, if the optimum is `value`.
pub(crate) fn scale(value: f64, value_at_zero: f64) -> f64 {
    value.abs().max(NEAR_ZERO * value_at_zero.abs())
}

/// The most that the relative gap of `value` can be, if the optimum is at least `lower_bound`.
pub(crate) fn relative(value: f64, lower_bound: f64, value_at_zero: f64) -> f64 {
    if value <= lower_bound {
        return 0.0;
    }
    let nearest_to_zero = value.min(0.0).max(lower_bound);
    (value - lower_bound) / scale(nearest_to_zero, value_at_zero)
}
