//! Losses: convex functions of a score `z`, given a target `y`.

mod gamma;
mod kinked;
mod logistic;
mod poisson;
mod squared;
#[cfg(test)]
mod tests;
mod tweedie;

pub(crate) use kinked::{Kinked, Prediction};
use serde::{Deserialize, Serialize};

use crate::error::{Result, ensure};
use crate::linalg::vector::vectorised;

/// A convex loss of the score `z` of a row with target `y`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "name", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Loss {
    /// `(z - y)^2 / 2`.
    #[default]
    Squared,
    /// Squared within `delta` of the target, and straight beyond.
    Huber {
        /// Where the loss turns straight. Positive.
        delta: f64,
    },
    /// The pinball loss, `max(level (y - z), (level - 1) (y - z))`.
    Quantile {
        /// The quantile to fit, between 0 and 1.
        level: f64,
    },
    /// `ln(1 + exp(-y z))`, for `y` of -1 or +1.
    Logistic,
    /// `max(0, 1 - y z)`, for `y` of -1 or +1.
    Hinge,
    /// Half the Poisson deviance of the mean `exp(z)`, for `y >= 0`.
    Poisson,
    /// Half the gamma deviance of the mean `exp(z)`, for `y > 0`.
    Gamma,
    /// Half the Tweedie deviance of the mean `exp(z)`, for `y >= 0`.
    Tweedie {
        /// From 1 (Poisson) to 2 (gamma). Outside that range, the loss is not convex.
        power: f64,
    },
}

/// A loss and its first two derivatives at one score.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Derivatives {
    pub value: f64,
    pub slope: f64,
    pub curvature: f64,
    /// The smoothed value less the true one. The slope and the curvature are the smoothed loss's.
    pub smoothing: f64,
    /// How far the best line of this slope under the true loss passes below `value`.
    pub slack: f64,
}

/// One loss, written without branches or calls so that a loop over it vectorises.
trait Pointwise: Copy {
    fn at(self, score: f64, target: f64) -> Derivatives;
}

/// Evaluates `$body` with `$kernel` bound to the loss's own type.
macro_rules! with_kernel {
    ($loss:expr, $width:expr, $kernel:ident => $body:expr) => {
        with_kernel!(@arms $loss, $kernel, $body, {
            Loss::Squared => squared::Squared,
            Loss::Huber { delta } => Kinked::huber(delta, $width),
            Loss::Quantile { level } => Kinked::quantile(level, $width),
            Loss::Logistic => logistic::Logistic,
            Loss::Hinge => Kinked::hinge($width),
            Loss::Poisson | Loss::Tweedie { power: 1.0 } => poisson::Poisson,
            Loss::Gamma | Loss::Tweedie { power: 2.0 } => gamma::Gamma,
            Loss::Tweedie { power } => tweedie::Tweedie { power },
        })
    };
    (@arms $loss:expr, $kernel:ident, $body:expr, { $($pattern:pat => $value:expr,)+ }) => {
        match $loss {
            $($pattern => { let $kernel = $value; $body })+
        }
    };
}

/// The rows that go through a loss together: few enough that their data stay in cache meanwhile.
pub(crate) const BLOCK: usize = 128;

/// The [`Derivatives`] of a block of rows, field by field.
pub(crate) struct Block {
    pub value: [f64; BLOCK],
    pub slope: [f64; BLOCK],
    pub curvature: [f64; BLOCK],
    pub smoothing: [f64; BLOCK],
    pub slack: [f64; BLOCK],
}

impl Block {
    pub fn new() -> Self {
        let zeros = [0.0; BLOCK];
        Self { value: zeros, slope: zeros, curvature: zeros, smoothing: zeros, slack: zeros }
    }

    #[inline(always)]
    fn fill(&mut self, kernel: impl Pointwise, scores: &[f64], targets: &[f64]) {
        for (at, (&score, &target)) in scores[..scores.len().min(BLOCK)].iter().zip(targets).enumerate() {
            let here = kernel.at(score, target);
            self.value[at] = here.value;
            self.slope[at] = here.slope;
            self.curvature[at] = here.curvature;
            self.smoothing[at] = here.smoothing;
            self.slack[at] = here.slack;
        }
    }
}

impl Loss {
    /// The loss's name, as the command line spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Squared => "squared",
            Self::Huber { .. } => "huber",
            Self::Quantile { .. } => "quantile",
            Self::Logistic => "logistic",
            Self::Hinge => "hinge",
            Self::Poisson => "poisson",
            Self::Gamma => "gamma",
            Self::Tweedie { .. } => "tweedie",
        }
    }

    /// Whether the targets are classes, -1 and +1.
    pub fn is_classification(self) -> bool {
        matches!(self, Self::Logistic | Self::Hinge)
    }

    /// Whether the score is the logarithm of the mean.
    pub fn has_log_link(self) -> bool {
        matches!(self, Self::Poisson | Self::Gamma | Self::Tweedie { .. })
    }

    /// The loss of one row.
    pub fn value(self, score: f64, target: f64) -> f64 {
        self.at(score, target, 0.0).value
    }

    /// What a score predicts: the probability of +1 for the logistic loss, `exp(score)` under a
    /// log link, and otherwise the score itself.
    pub fn mean(self, score: f64) -> f64 {
        match self {
            Self::Logistic => 1.0 / (1.0 + (-score).exp()),
            _ if self.has_log_link() => score.exp(),
            _ => score,
        }
    }

    /// Checks the loss's own parameter.
    #[doc(hidden)]
    pub fn validate(self) -> Result<()> {
        match self {
            Self::Huber { delta } => {
                ensure!(
                    delta > 0.0 && delta.is_finite(),
                    "the Huber delta must be positive and finite, not {delta}"
                );
            }
            Self::Quantile { level } => {
                ensure!(level > 0.0 && level < 1.0, "the quantile must lie between 0 and 1, not {level}");
            }
            Self::Tweedie { power } => {
                ensure!(
                    (1.0..=2.0).contains(&power),
                    "the Tweedie power must be from 1 to 2, where the loss is convex, not {power}"
                );
            }
            _ => {}
        }
        Ok(())
    }

    /// Checks that the loss is defined at `target`, and otherwise says why not.
    #[inline]
    #[doc(hidden)]
    pub fn check(self, target: f64) -> Result<(), String> {
        let needs = match self {
            _ if !target.is_finite() => "a finite target",
            Self::Logistic | Self::Hinge if target.abs() != 1.0 => "a target of -1 or +1",
            Self::Gamma | Self::Tweedie { power: 2.0 } if target <= 0.0 => "a positive target",
            Self::Poisson | Self::Tweedie { .. } if target < 0.0 => "a target that is not negative",
            _ => return Ok(()),
        };
        Err(format!("the {} loss needs {needs}, not {target}", self.name()))
    }

    /// The sign of the direction in which the loss falls for ever without reaching its floor, or zero.
    pub(crate) fn escape(self, target: f64) -> f64 {
        match self {
            Self::Logistic => target,
            _ if self.has_log_link() && target == 0.0 => -1.0,
            _ => 0.0,
        }
    }

    /// The loss as a kink smoothed over `width`, if it is one.
    pub(crate) fn kinked(self, width: f64) -> Option<Kinked> {
        match self {
            Self::Huber { delta } => Some(Kinked::huber(delta, width)),
            Self::Quantile { level } => Some(Kinked::quantile(level, width)),
            Self::Hinge => Some(Kinked::hinge(width)),
            _ => None,
        }
    }

    /// The derivatives at one score, with kinks smoothed over `width`.
    pub(crate) fn at(self, score: f64, target: f64, width: f64) -> Derivatives {
        with_kernel!(self, width, kernel => kernel.at(score, target))
    }

    /// The derivatives at up to [`BLOCK`] scores.
    pub(crate) fn at_block(self, scores: &[f64], targets: &[f64], width: f64, out: &mut Block) {
        with_kernel!(self, width, kernel => vectorised(#[inline(always)] || out.fill(kernel, scores, targets)));
    }
}
