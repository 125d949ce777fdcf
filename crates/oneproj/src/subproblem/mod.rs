//! Subproblems: the minimum of a quadratic model under constraints. A projection is the simplest of them.

mod active_set;
mod basis;
mod conflict;
pub(crate) mod conic;
pub(crate) mod constraints;
pub(crate) mod exchangeable;
pub(crate) mod interior;
pub(crate) mod projector;
pub(crate) mod sweeps;
