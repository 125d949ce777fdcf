//! What the paper's theorems assume of a problem, and the parameters that follow from it.

use serde::{Deserialize, Serialize};

use crate::error::{Result, ensure};

/// The constants of the paper's theorems. Each must hold all over the ball of
/// [`Settings::radius`](crate::Settings::radius) around the start, and either the start lies in
/// the set or the set lies in the ball.
///
/// Those left out are estimated by a short pilot run, and the report then gives no error bound.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Constants {
    /// `G1`: a bound on `|grad f|`. For `smoothed` and `epoch` it must bound the sampled gradients too.
    pub gradient_bound: Option<f64>,
    /// `G2`: a bound on the subgradients of `g`.
    pub subgradient_bound: Option<f64>,
    /// `C2`: a bound on `|g|`.
    pub constraint_bound: Option<f64>,
    /// `sigma`: a sampled gradient `h` has `E exp(|h - grad f|^2 / sigma^2) <= e`.
    pub noise: Option<f64>,
    /// `rho`: outside the set, `g(x) >= rho dist(x, set)`.
    pub sharpness: Option<f64>,
    /// `beta`: the modulus of strong convexity of `f`.
    pub strong_convexity: Option<f64>,
    /// `delta`: the chance that the error bound may fail. It is 0.05 unless given.
    pub failure_probability: Option<f64>,
}

impl Constants {
    pub(crate) fn validate(&self) -> Result<()> {
        let positive = [
            ("gradient_bound", self.gradient_bound),
            ("subgradient_bound", self.subgradient_bound),
            ("constraint_bound", self.constraint_bound),
            ("sharpness", self.sharpness),
            ("strong_convexity", self.strong_convexity),
        ];
        for (name, value) in positive.into_iter().filter_map(|(name, value)| Some((name, value?))) {
            ensure!(value > 0.0 && value.is_finite(), "{name} must be positive and finite, not {value}");
        }
        if let Some(noise) = self.noise {
            ensure!(noise >= 0.0 && noise.is_finite(), "noise must be finite and not negative, not {noise}");
        }
        if let Some(chance) = self.failure_probability {
            ensure!(
                chance > 0.0 && chance < 1.0,
                "failure_probability must lie between 0 and 1, not {chance}"
            );
        }
        if let (Some(sharpness), Some(bound)) = (self.sharpness, self.subgradient_bound) {
            ensure!(sharpness <= bound, "sharpness ({sharpness}) cannot exceed subgradient_bound ({bound})");
        }
        Ok(())
    }
}

/// What `primal-dual`, `smoothed` or `epoch` ran with, in the problem's own units.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Parameters {
    /// `R`: the radius of the ball.
    pub radius: f64,
    /// The constants that the method used, given or estimated.
    pub constants: Constants,
    /// The names of those, and of `radius`, that are estimates.
    pub estimated: Vec<String>,
    /// `eta`: the size of the first step on the point.
    pub step_size: f64,
    /// `eta` in the step on the multiplier, for `primal-dual`. It equals `step_size` in the unit ball.
    pub multiplier_step_size: Option<f64>,
    /// `gamma`: the damping of the multiplier in `primal-dual`, or the width of the penalty's bend in `smoothed`.
    pub smoothing: Option<f64>,
    /// `lambda_0`: the weight of the penalty, for `smoothed` and `epoch`.
    pub penalty: Option<f64>,
    /// The theorem's bound on `f - f*`, which fails with at most the failure probability. It is
    /// given only if no constant was estimated and the run took all its steps.
    pub error_bound: Option<f64>,
}
