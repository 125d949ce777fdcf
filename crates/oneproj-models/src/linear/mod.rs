//! Linear models whose weights obey `lower <= A w <= upper`.
//!
//! A row's score is `x . w + intercept + offset + ln exposure`. A fit minimises the weighted mean loss of
//! the scores plus `(l2 / 2) |w|^2`. The intercept is neither penalised nor constrained.

mod model;
mod problem;
mod streaming;

pub use model::LinearModel;
use oneproj::{Loss, Matrix};
pub use problem::LinearProblem;
pub(crate) use problem::check_memory;
use serde::{Deserialize, Serialize};
pub(crate) use streaming::Streaming;

use crate::columns::Columns;
use crate::error::{Result, ensure};

/// What a linear fit minimises.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LinearOptions {
    /// The loss of each row.
    pub loss: Loss,
    /// The strength of the penalty.
    pub l2: f64,
    /// Whether the score has an intercept.
    pub intercept: bool,
}

impl Default for LinearOptions {
    fn default() -> Self {
        Self { loss: Loss::Squared, l2: 0.0, intercept: true }
    }
}

impl LinearOptions {
    /// Checks each option's range, as [`LinearProblem::new`] does.
    pub fn validate(&self) -> Result<()> {
        ensure!(self.l2 >= 0.0 && self.l2.is_finite(), "l2 must be finite and not negative, not {}", self.l2);
        Ok(self.loss.validate()?)
    }
}

/// A matrix of features, and what its columns are called.
#[derive(Clone, Debug)]
pub struct Features<'a> {
    pub(crate) values: Matrix<'a>,
    pub(crate) columns: Columns,
}

impl<'a> Features<'a> {
    /// Fails unless `columns` counts those of `values`.
    pub fn new(values: Matrix<'a>, columns: Columns) -> Result<Self> {
        ensure!(values.cols() == columns.count(), "{} names for {} columns", columns.count(), values.cols());
        Ok(Self { values, columns })
    }

    /// What the columns are called.
    pub fn columns(&self) -> &Columns {
        &self.columns
    }
}
