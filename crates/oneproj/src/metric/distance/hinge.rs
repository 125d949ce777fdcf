//! The hinge, smoothed as in the method of multipliers.
//!
//! With the shortfall `u = 1 - margin`, the hinge is the largest `a u` over `a` in `[0, 1]`. Subtracting
//! `width (a - centre)^2 / 2` makes that smooth. Moving each centre to its tuple's last `a` removes
//! the smoothing's error with no need for a narrow width, which would shorten the steps.

use crate::glm::family::Derivatives;

/// The `a` of one tuple.
pub(super) fn multiplier(margin: f64, centre: f64, width: f64) -> f64 {
    let shortfall = 1.0 - margin;
    if width > 0.0 { (centre + shortfall / width).clamp(0.0, 1.0) } else { f64::from(shortfall > 0.0) }
}

pub(super) fn at(margin: f64, centre: f64, width: f64) -> Derivatives {
    let (shortfall, multiplier) = (1.0 - margin, multiplier(margin, centre, width));
    // Unlike `max`, this passes NaN on.
    let value = if shortfall < 0.0 { 0.0 } else { shortfall };
    let slack = value - multiplier * shortfall;
    let smoothing = -slack - width * (multiplier - centre).powi(2) / 2.0;
    Derivatives { value, slope: -multiplier, smoothing, slack, ..Derivatives::default() }
}
