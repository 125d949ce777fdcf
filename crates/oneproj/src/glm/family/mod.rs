//! Families: convex losses of a score `z`, given a target `y`.
//!
//! To add one, write a file that implements [`Family`] or [`Kinked`](kink::Kinked), and give it a variant of [`Loss`]
//! and a line in `families!`.

mod binomial;
mod contract;
mod gamma;
mod hinge;
mod huber;
mod kink;
mod logistic;
mod negative_binomial;
mod poisson;
mod quantile;
mod squared;
#[cfg(test)]
mod tests;
mod tweedie;

use serde::{Deserialize, Serialize};

use self::contract::Family;
pub use self::contract::Parameter;
pub(crate) use self::contract::{BLOCK, Block, Derivatives, Dual, Form, Kink};
pub(crate) use self::kink::Prediction;
use super::link::Link;
use crate::error::{Error, Result};
use crate::linalg::vector::vectorised;

/// A convex loss of the score `z` of a row with target `y`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "name", rename_all = "kebab-case")]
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
    /// Half the binomial deviance of the log-odds `z`, for a share `y` from 0 to 1. A row's weight is its trials.
    Binomial,
    /// Half the negative binomial deviance of the mean `m = exp(z)`, for `y >= 0`.
    NegativeBinomial {
        /// The variance is `m + m^2 / theta`. Positive.
        theta: f64,
        /// Whether `theta` is the caller's to estimate between solves. A solve takes it as it is.
        #[serde(default)]
        estimated: bool,
    },
}

/// Ties each variant to its family, with the default of its parameter, and any field that says that this is estimated.
macro_rules! families {
    ($($file:ident::$name:ident $({ $field:ident = $default:literal $(, $flag:ident)? })?,)+) => {
        impl Loss {
            /// Every loss, with its default parameter.
            #[doc(hidden)]
            pub const ALL: &[Self] = &[$(Self::$name $({ $field: $default $(, $flag: true)? })?),+];

            /// The same loss with this value for its parameter, if it has one.
            #[doc(hidden)]
            pub fn with_parameter(self, value: f64) -> Self {
                match self {
                    $(Self::$name { .. } => Self::$name $({ $field: value $(, $flag: false)? })?,)+
                }
            }

            /// As [`with_parameter`](Self::with_parameter), for a value that is an estimate.
            #[doc(hidden)]
            pub fn with_estimate(self, value: f64) -> Self {
                match self {
                    $(Self::$name { .. } => Self::$name $({ $field: value $(, $flag: true)? })?,)+
                }
            }
        }

        /// Evaluates `$body` with `$family` bound to the loss's own type.
        macro_rules! with_family {
            ($loss:expr, $family:ident => $body:expr) => {
                match $loss {
                    $(Loss::$name $({ $field $(, $flag)? })? => {
                        let $family = $file::$name $({ $field $(, $flag)? })?;
                        $body
                    })+
                }
            };
        }
    };
}

families! {
    squared::Squared,
    huber::Huber { delta = 1.0 },
    quantile::Quantile { level = 0.5 },
    logistic::Logistic,
    hinge::Hinge,
    poisson::Poisson,
    gamma::Gamma,
    tweedie::Tweedie { power = 1.5 },
    binomial::Binomial,
    negative_binomial::NegativeBinomial { theta = 1.0, estimated },
}

fn constants<F: Family>(_: F) -> (&'static str, Link, bool, bool) {
    (F::NAME, F::LINK, F::HAS_CLASSES, F::HAS_UNIT_DISPERSION)
}

impl Loss {
    /// The loss's name, as the command line spells it.
    pub fn name(self) -> &'static str {
        with_family!(self, family => constants(family).0)
    }

    /// What a score stands for.
    #[doc(hidden)]
    pub fn link(self) -> Link {
        with_family!(self, family => constants(family).1)
    }

    /// Whether the targets are classes, -1 and +1.
    pub fn is_classification(self) -> bool {
        with_family!(self, family => constants(family).2)
    }

    /// Whether the score is the logarithm of the mean.
    pub fn has_log_link(self) -> bool {
        self.link() == Link::Log
    }

    /// The loss of one row.
    pub fn value(self, score: f64, target: f64) -> f64 {
        self.at(score, target, 0.0).value
    }

    /// The derivative of that in the score.
    #[doc(hidden)]
    pub fn slope(self, score: f64, target: f64) -> f64 {
        self.at(score, target, 0.0).slope
    }

    /// The log-likelihood of one row of positive `weight`, with its normalising constant, if the loss is one.
    ///
    /// Under the squared, gamma and Tweedie losses the row's dispersion is `dispersion / weight`. Classes, shares and
    /// counts have no dispersion: a share's weight is its trials, and the others' is how often the row occurs.
    pub fn log_likelihood(self, score: f64, target: f64, weight: f64, dispersion: f64) -> Option<f64> {
        with_family!(self, family => family.log_likelihood(score, target, weight, dispersion))
    }

    /// What a score predicts: a probability for the logistic and binomial losses, `exp(score)` under a
    /// log link, and otherwise the score itself.
    pub fn mean(self, score: f64) -> f64 {
        self.link().mean(score)
    }

    /// The loss's own parameter, if it has one.
    #[doc(hidden)]
    pub fn parameter(self) -> Option<Parameter> {
        with_family!(self, family => family.parameter())
    }

    /// Whether the loss is least at the mean of the targets, as a likelihood is.
    #[doc(hidden)]
    pub fn fits_the_mean(self) -> bool {
        self.kink().is_none()
    }

    /// Whether the mean of a target fixes its variance, as that of a count does.
    #[doc(hidden)]
    pub fn has_unit_dispersion(self) -> bool {
        with_family!(self, family => constants(family).3)
    }

    /// Whether the targets are classes with a probability, which leaves no room for overdispersion.
    pub(crate) fn has_labels(self) -> bool {
        self.is_classification() && self.has_unit_dispersion()
    }

    /// Checks the loss's own parameter.
    #[doc(hidden)]
    pub fn validate(self) -> Result<()> {
        match self.parameter() {
            Some(Parameter { value, objection: Some(rule), .. }) => {
                Err(Error::Invalid(format!("{rule}, not {value}")))
            }
            _ => Ok(()),
        }
    }

    /// Checks that the loss is defined at `target`, and otherwise says why not.
    #[inline]
    #[doc(hidden)]
    pub fn check(self, target: f64) -> Result<(), String> {
        let needs = match target.is_finite() {
            true => with_family!(self, family => family.objection(target)),
            false => Some("a finite target"),
        };
        needs.map_or(Ok(()), |needs| Err(format!("the {} loss needs {needs}, not {target}", self.name())))
    }

    pub(crate) fn form(self) -> Form {
        with_family!(self, family => family.form())
    }

    pub(crate) fn kink(self) -> Option<Kink> {
        if let Form::Kinked(kink) = self.form() { Some(kink) } else { None }
    }

    pub(crate) fn escape(self, target: f64) -> f64 {
        with_family!(self, family => family.escape(target))
    }

    pub(crate) fn at(self, score: f64, target: f64, width: f64) -> Derivatives {
        with_family!(self, family => family.at(score, target, width))
    }

    pub(crate) fn at_block(self, scores: &[f64], targets: &[f64], width: f64, out: &mut Block) {
        with_family!(self, family => family.at_block(scores, targets, width, out));
    }

    /// Turns the observed `curvatures` of rows with these `scores` into Fisher's information.
    pub(crate) fn expect(self, scores: &[f64], curvatures: &mut [f64]) {
        let rows = curvatures.iter_mut().zip(scores);
        with_family!(self, family => vectorised(
            #[inline(always)]
            || rows.for_each(|(curvature, &score)| *curvature = family.information(score, *curvature))
        ));
    }

    pub(crate) fn conjugate(self, score: f64, target: f64, width: f64, change: f64) -> Dual {
        with_family!(self, family => family.conjugate(score, target, width, change))
    }
}
