//! The choices of a run, and their defaults.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::constants::Constants;
use crate::error::{Error, Result, ensure};

/// How a run steps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Method {
    /// Repairs many violations at each step, and chooses its own preconditioner, steps and stopping point.
    #[default]
    Block,
    /// The paper's Algorithm 1: descent on the point and ascent on one multiplier.
    PrimalDual,
    /// The paper's Algorithm 2: descent on a smoothed penalty, for strongly convex objectives.
    Smoothed,
    /// Descent on a penalty, in epochs that double and each end in a projection. For strongly convex objectives.
    Epoch,
    /// The usual way: gradient steps, with an exact projection every [`Settings::project_every`] of them.
    Projected,
}

impl Method {
    const ALL: &[Self] = &[Self::Block, Self::PrimalDual, Self::Smoothed, Self::Epoch, Self::Projected];

    /// The names that [`FromStr`] accepts.
    pub const NAMES: &[&str] = &["block", "primal-dual", "smoothed", "epoch", "projected"];
}

impl fmt::Display for Method {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(Self::NAMES[*self as usize])
    }
}

impl FromStr for Method {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let found = Self::NAMES.iter().position(|known| *known == name).map(|at| Self::ALL[at]);
        found.ok_or_else(|| {
            Error::Invalid(format!("no method is called {name:?}; there are {}", Self::NAMES.join(", ")))
        })
    }
}

/// The choices of a run. None needs to be changed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Settings {
    /// How to step.
    pub method: Method,
    /// The gap `|f - f*| / max(|f*|, 1e-6 f(0))` to aim for. The paper's methods and `epoch` ignore it.
    pub tol: f64,
    /// The most steps to take. The paper's methods and `epoch` take exactly this many.
    pub steps: Option<u64>,
    /// The steps between two projections of `projected`. It is 1 unless given.
    pub project_every: Option<u64>,
    /// The rows that one stochastic step reads.
    pub batch: Option<usize>,
    /// The seconds after which the run stops stepping and projects.
    pub max_time: Option<f64>,
    /// The radius of the ball around the start, which the paper's methods never leave.
    pub radius: Option<f64>,
    /// What is known of the problem, from which the paper's methods take their parameters.
    pub constants: Constants,
    /// The `c` of the step sizes `c / (beta t)` in `smoothed` and `epoch`. It is 2 unless given.
    pub step_factor: Option<f64>,
    /// The same seed, thread count and machine give the same bits.
    pub seed: u64,
    /// The threads to use. Zero means one a core.
    pub threads: usize,
    /// Where to start. Without it, the objective chooses.
    #[serde(skip)]
    pub start: Option<Vec<f64>>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            method: Method::default(),
            tol: 1e-6,
            steps: None,
            project_every: None,
            batch: None,
            max_time: None,
            radius: None,
            constants: Constants::default(),
            step_factor: None,
            seed: 0,
            threads: 0,
            start: None,
        }
    }
}

impl Settings {
    /// Checks each setting's range, as [`solve`](crate::solve) does before it starts.
    pub fn validate(&self) -> Result<()> {
        ensure!(self.tol > 0.0 && self.tol < 1.0, "tol must lie between 0 and 1, not {}", self.tol);
        ensure!(self.steps != Some(0), "steps must be at least 1");
        ensure!(self.project_every != Some(0), "project_every must be at least 1");
        ensure!(
            self.project_every.is_none() || self.method == Method::Projected,
            "only the method projected can project every so many steps, and this is {}",
            self.method
        );
        ensure!(self.batch != Some(0), "batch must be at least 1");
        if let Some(seconds) = self.max_time {
            ensure!(seconds >= 0.0, "the time limit must be 0 seconds or more, not {seconds}");
        }
        if let Some(radius) = self.radius {
            ensure!(radius > 0.0 && radius.is_finite(), "radius must be positive and finite, not {radius}");
        }
        ensure!(self.start.iter().flatten().all(|value| value.is_finite()), "the start must be finite");
        if let Some(factor) = self.step_factor {
            ensure!(
                factor > 0.0 && factor.is_finite(),
                "step_factor must be positive and finite, not {factor}"
            );
        }
        self.constants.validate()
    }
}
