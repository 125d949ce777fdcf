//! Linear models whose weights obey `lower <= A w <= upper`.
//!
//! A row's score is `x . w + intercept + offset + ln exposure`. A fit minimises the weighted mean loss of
//! the scores plus `l1 sum |w| + (l2 / 2) |w|^2`. The intercept is neither penalised nor constrained.
//!
//! A category has one weight for each level. Beside an intercept those sum to zero, which makes them unique,
//! unless an L1 penalty or a bound on single weights gives zero a meaning of its own.

mod additive;
mod coding;
mod errors;
mod formulation;
mod levels;
mod model;
mod path;
mod problem;
mod selection;
mod uncertainty;

pub use errors::IF_ABSENT;
pub(crate) use formulation::{LinearFormulation, check_memory};
pub use model::LinearModel;
use oneproj::Loss;
pub use path::L1Path;
pub use problem::LinearProblem;
pub(crate) use selection::FOLDS;

pub use crate::data::Features;
use crate::error::{Result, ensure};
pub use crate::wire::LinearOptions;

impl Default for LinearOptions {
    fn default() -> Self {
        Self {
            loss: Loss::default(),
            l1: 0.0,
            chooses_l1: false,
            l2: 0.0,
            standardise: false,
            intercept: true,
        }
    }
}

impl LinearOptions {
    /// Checks each option's range, as [`LinearProblem::new`] does.
    pub fn validate(&self) -> Result<()> {
        ensure!(self.l2 >= 0.0 && self.l2.is_finite(), "l2 must be finite and not negative, not {}", self.l2);
        ensure!(self.l1 >= 0.0 && self.l1.is_finite(), "l1 must be finite and not negative, not {}", self.l1);
        Ok(self.loss.validate()?)
    }
}
