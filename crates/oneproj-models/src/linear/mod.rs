//! Linear models whose weights obey `lower <= A w <= upper`.
//!
//! A row's score is `x . w + intercept + offset + ln exposure`. A fit minimises the weighted mean loss of
//! the scores plus `(l2 / 2) |w|^2`. The intercept is neither penalised nor constrained.
//!
//! A category has one weight for each level. Beside an intercept those sum to zero, which makes them unique.

mod additive;
mod coding;
mod errors;
mod levels;
mod model;
mod problem;
mod uncertainty;

pub use errors::IF_ABSENT;
pub use model::LinearModel;
use oneproj::Loss;
pub use problem::LinearProblem;
pub(crate) use problem::{LinearFormulation, check_memory};

pub use crate::data::Features;
use crate::error::{Result, ensure};
pub use crate::wire::LinearOptions;

impl Default for LinearOptions {
    fn default() -> Self {
        Self { loss: Loss::default(), l2: 0.0, standardise: false, intercept: true }
    }
}

impl LinearOptions {
    /// Checks each option's range, as [`LinearProblem::new`] does.
    pub fn validate(&self) -> Result<()> {
        ensure!(self.l2 >= 0.0 && self.l2.is_finite(), "l2 must be finite and not negative, not {}", self.l2);
        Ok(self.loss.validate()?)
    }
}
