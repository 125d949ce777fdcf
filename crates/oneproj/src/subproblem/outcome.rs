//! How a subproblem ended.

/// How a projection ended.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Projection {
    /// The point is now the nearest one of the set, and feasible to 1e-9 of its scale.
    Exact,
    /// The iteration stopped short of that, or the run's time cut it short.
    Inexact,
    /// The set is empty.
    Empty {
        /// Constraints that cannot all hold, if the set can name some.
        conflict: Vec<usize>,
    },
}

/// What a repair saw.
#[derive(Clone, Copy, Debug, Default)]
pub struct Repair {
    /// Whether it happened to reach the exact projection.
    pub is_exact: bool,
    /// The longest step of its last sweep, in the preconditioner's norm.
    pub distance: f64,
    /// The multiplications that it took.
    pub work: f64,
}
