//! What a residual `r`, the gradient plus a normal of the set, says about the gap.
//!
//! With a modulus `beta` of strong convexity, the gap is at most `|r|^2 / (2 beta)`. Without one,
//! it is at most `|r| |x - x*|`, and the size of the point stands in for that distance. A badly
//! scaled coordinate could hide a long way to go behind a tiny gradient, so this second measure is
//! only trusted once every coordinate of `r` is small beside the gradients that it has had.

use crate::error::Result;
use crate::linalg::vector::{distance, dot, max_abs, norm};
use crate::problem::Problem;
use crate::run::Run;
use crate::settings::Settings;

/// The share of `f(0)` that scales the gap when the optimum is smaller still.
const NEAR_ZERO: f64 = 1e-6;
/// The rounding in a coordinate of the residual, as a share of the largest gradient.
const ROUNDING: f64 = 1e-13;

pub struct Evidence {
    pub tol: f64,
    strong_convexity: f64,
    start: Vec<f64>,
    value_at_zero: f64,
    /// The largest magnitude that each coordinate of the gradient has had.
    slopes: Vec<f64>,
}

pub struct Gauge {
    /// The gap before it is divided by `scale`.
    pub gap: f64,
    pub scale: f64,
    pub is_trusted: bool,
    pub lower_bound: Option<f64>,
}

impl Evidence {
    pub fn new(problem: &mut Problem, run: &mut Run, settings: &Settings, start: &[f64]) -> Result<Self> {
        let slopes = vec![0.0; start.len()];
        Ok(Self {
            tol: settings.tol,
            strong_convexity: settings
                .constants
                .strong_convexity
                .unwrap_or(problem.objective.strong_convexity()),
            start: start.to_vec(),
            value_at_zero: problem.value(&slopes, run)?.filter(|value| value.is_finite()).unwrap_or(0.0),
            slopes,
        })
    }

    pub fn notice(&mut self, gradient: &[f64]) {
        self.slopes.iter_mut().zip(gradient).for_each(|(most, slope)| *most = most.max(slope.abs()));
    }

    /// About the longest gradient so far.
    pub fn steepest(&self) -> f64 {
        norm(&self.slopes)
    }

    /// What stands in for the distance from `point` to the optimum.
    pub fn size(&self, point: &[f64]) -> f64 {
        norm(point).max(distance(point, &self.start))
    }

    pub fn gauge(&self, point: &[f64], value: Option<f64>, residual: &[f64]) -> Gauge {
        let size = self.size(point);
        let estimated = norm(residual) * size;
        let proven =
            (self.strong_convexity > 0.0).then(|| dot(residual, residual) / (2.0 * self.strong_convexity));
        // Without values the optimum may as well be zero, where the gap is at its strictest.
        let scale = match value {
            Some(value) => value.abs().max(NEAR_ZERO * self.value_at_zero.abs()),
            None => NEAR_ZERO * self.steepest() * size,
        };
        let (share, rounding) = (self.tol.sqrt(), ROUNDING * max_abs(&self.slopes));
        let is_even =
            residual.iter().zip(&self.slopes).all(|(left, most)| left.abs() <= share * most + rounding);
        let gap = if is_even {
            proven.map_or(estimated, |proven| proven.min(estimated))
        } else {
            proven.unwrap_or(estimated)
        };
        let lower_bound = value.zip(proven).map(|(value, gap)| value - gap - ROUNDING * value.abs());
        Gauge { gap, scale, is_trusted: is_even || proven.is_some(), lower_bound }
    }

    /// Whether the way to `point`, from the start or from `base`, leads downhill for ever.
    pub fn is_unbounded(&self, problem: &mut Problem, base: &[f64], point: &[f64]) -> bool {
        [&self.start, base].into_iter().any(|from| {
            let way: Vec<_> = point.iter().zip(from).map(|(to, from)| to - from).collect();
            problem.set.runs_for_ever(&way) && problem.objective.falls_for_ever(&way)
        })
    }
}
