//! How far one projection may go, and how it ended.

use crate::context::Context;

/// The steps of a projection that is given no limit. Most take under ten, or under fifty with a weight an entry.
pub const DEFAULT_STEPS: u64 = 500;

/// How far to go.
pub struct Effort<'a> {
    pub tol: f64,
    pub steps_left: u64,
    /// Hears the residual before each step, and says whether to take it.
    pub watch: &'a mut dyn FnMut(f64) -> bool,
}

impl Effort<'_> {
    pub(super) fn may_step(&mut self, residual: f64, context: &Context) -> bool {
        let may_step = self.steps_left > 0 && (self.watch)(residual) && context.check().is_ok();
        self.steps_left = if may_step { self.steps_left - 1 } else { 0 };
        may_step
    }
}

/// How a projection ended. After the first three, the matrix is feasible.
#[derive(PartialEq)]
pub enum Ending {
    Converged,
    /// The effort was spent.
    Stopped,
    /// Rounding ended the gains.
    Stalled,
    /// No feasible matrix was reached.
    Failed,
    /// These fixed entries, by their places in the caller's list, cannot all hold.
    Empty(Vec<usize>),
}
