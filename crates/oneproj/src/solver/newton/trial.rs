//! Where a subproblem ended, and how the steps can.

use super::estimate::Estimate;
use crate::context::Stopped;
use crate::report::Status;

/// Why the steps end.
pub enum Halt {
    Stopped,
    With(Status),
    /// The numbers broke down.
    Overflow,
    Stalled,
}

impl From<Stopped> for Halt {
    fn from(_: Stopped) -> Self {
        Self::Stopped
    }
}

pub struct Trial {
    pub point: Vec<f64>,
    pub kind: Kind,
}

#[derive(Clone, Copy)]
pub enum Kind {
    /// By repairs. Diagonal steps bring their model's estimate there.
    Repaired(Option<Estimate>),
    /// By a repair that happened to be exact.
    Exact,
    Projected,
    /// By coordinate descent, which keeps all bounds. It brings the rate at which the merit starts to fall, and the square
    /// of the residual that it left on its model.
    Descended {
        is_feasible: bool,
        promised: f64,
        left: f64,
    },
}

impl Kind {
    /// Whether the point may be an answer.
    pub fn is_feasible(self) -> bool {
        matches!(self, Self::Projected | Self::Descended { is_feasible: true, .. })
    }
}
