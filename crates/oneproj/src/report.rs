//! What a run says while it goes and when it ends.

use std::fmt;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use serde::{Deserialize, Serialize};

use crate::constants::Parameters;

/// How a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Status {
    /// The point is feasible and within the tolerance of the optimum.
    Converged,
    /// The steps ran out, or stopped gaining, before the tolerance was shown to hold.
    StepLimit,
    /// The time ran out.
    TimeLimit,
    /// The observer asked to stop.
    Interrupted,
    /// The numbers broke down, or no feasible point was reached.
    Diverged,
    /// The set is empty.
    Infeasible,
    /// The objective has no finite optimum on the set.
    Unbounded,
    /// The time ran out before any feasible point was known. It is spelt `time_limit`.
    #[serde(rename = "time_limit", skip_deserializing)]
    TimeLimitUnsolved,
    /// The run was interrupted before any feasible point was known. It is spelt `interrupted`.
    #[serde(rename = "interrupted", skip_deserializing)]
    InterruptedUnsolved,
}

impl Status {
    /// Whether the run ended on a feasible point that is fit to use.
    pub fn has_solution(self) -> bool {
        matches!(self, Self::Converged | Self::StepLimit | Self::TimeLimit | Self::Interrupted)
    }

    /// What this status becomes if the run turns out to know no feasible point.
    pub(crate) fn unsolved(self) -> Self {
        match self {
            Self::TimeLimit => Self::TimeLimitUnsolved,
            Self::Interrupted => Self::InterruptedUnsolved,
            Self::Converged | Self::StepLimit => Self::Diverged,
            unsolved => unsolved,
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(match self {
            Self::Converged => "converged",
            Self::StepLimit => "step_limit",
            Self::TimeLimit | Self::TimeLimitUnsolved => "time_limit",
            Self::Interrupted | Self::InterruptedUnsolved => "interrupted",
            Self::Diverged => "diverged",
            Self::Infeasible => "infeasible",
            Self::Unbounded => "unbounded",
        })
    }
}

/// The seconds of a run, by what they were spent on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Phases {
    /// Values and gradients of the objective, and of its local models.
    pub gradient: f64,
    /// Conditioning the columns, and forming and factoring Hessians.
    pub preconditioner: f64,
    /// Asking the set what is violated, and repairing it.
    pub repair: f64,
    /// Exact projections.
    pub projection: f64,
    /// The rest: set-up, vector updates and the observer.
    pub other: f64,
}

/// The figures of a finished run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// How the run ended.
    pub status: Status,
    /// What ran, such as `newton/active-set`. Where one algorithm gave way to another, they are joined by commas.
    #[serde(default)]
    pub algorithm: String,
    /// The objective at the returned point, on all the data, if it can be evaluated.
    pub objective: Option<f64>,
    /// How far the returned point is from feasible, as its set measures that. `None` if it is not finite.
    pub violation: Option<f64>,
    /// A proven bound below the optimum, if there is one.
    pub lower_bound: Option<f64>,
    /// A proven bound on the relative gap that [`Settings::tol`](crate::Settings::tol) limits, if there is one.
    #[serde(default)]
    pub gap: Option<f64>,
    /// The exact projections onto the whole set.
    pub projections: u64,
    /// The repairs that happened to reach the exact projection within their fixed budget.
    #[serde(default)]
    pub exact_repairs: u64,
    /// The steps taken.
    pub steps: u64,
    /// The rows read, in multiples of the data. Zero for an objective without rows.
    pub passes: f64,
    /// The time of the whole run.
    pub seconds: f64,
    /// That time by phase.
    pub phases: Phases,
    /// The parameters and the error bound of a method that takes them from a theorem.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parameters: Option<Parameters>,
}

impl Report {
    /// The report of a run that has done nothing.
    #[doc(hidden)]
    pub fn new(status: Status) -> Self {
        Self {
            status,
            algorithm: String::new(),
            objective: None,
            violation: None,
            lower_bound: None,
            gap: None,
            projections: 0,
            exact_repairs: 0,
            steps: 0,
            passes: 0.0,
            seconds: 0.0,
            phases: Phases::default(),
            parameters: None,
        }
    }
}

/// The outcome of a run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Solution {
    /// The answer if the status [has one](Status::has_solution), else the last iterate.
    pub point: Vec<f64>,
    /// The Lagrange multiplier of each row of a polytope: positive at its upper limit and negative
    /// at its lower, so that `grad f + A' multipliers = 0` at the optimum. Empty for other sets.
    pub multipliers: Vec<f64>,
    /// Rows that cannot all hold, if the status is [`Status::Infeasible`].
    pub conflict: Vec<usize>,
    /// What the caller should know about the answer, as sentences.
    pub warnings: Vec<String>,
    /// The figures of the run.
    pub report: Report,
}

/// The state of a run after a step. The iterate that it describes need not be feasible.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Progress {
    /// The steps taken.
    pub steps: u64,
    /// The steps that the run will take, if that is known beforehand.
    pub planned_steps: Option<u64>,
    /// The rows read, in multiples of the data.
    pub passes: f64,
    /// The time since the start.
    pub seconds: f64,
    /// The exact projections so far.
    pub projections: u64,
    /// The last value of the objective that the method computed.
    pub objective: Option<f64>,
    /// The method's last estimate of its relative gap.
    pub gap: Option<f64>,
    /// The last violation that the method measured.
    pub violation: Option<f64>,
    /// The weight on the subgradient of `g`, in a method that has just one.
    pub multiplier: Option<f64>,
}

/// Watches a run, and may interrupt it. A closure is an observer, and `()` is one that does nothing.
pub trait Observer {
    /// Called after every step, so keep it cheap. After `Break`, the run projects and returns.
    fn observe(&mut self, progress: &Progress) -> ControlFlow<()>;

    /// A flag that interrupts the run once it is set, even in the midst of a long step or projection.
    fn interrupt(&self) -> Option<Arc<AtomicBool>> {
        None
    }
}

impl Observer for () {
    fn observe(&mut self, _: &Progress) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }
}

impl<F: FnMut(&Progress) -> ControlFlow<()>> Observer for F {
    fn observe(&mut self, progress: &Progress) -> ControlFlow<()> {
        self(progress)
    }
}
