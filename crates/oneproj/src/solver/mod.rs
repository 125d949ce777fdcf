//! The solvers behind `block` and `projected`. [`solve`](crate::solve) picks one by the problem's structure.

pub(crate) mod descent;
mod fista;
mod incumbent;
mod lbfgs;
pub(crate) mod matrix;
pub(crate) mod newton;
pub(crate) mod planes;
pub(crate) mod separable;
mod termination;
