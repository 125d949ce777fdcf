//! Matrices, metrics and the kernels under them.

pub(crate) mod blocks;
mod direction;
pub(crate) mod eigen;
pub(crate) mod elementary;
mod hessian;
pub(crate) mod ldl;
mod matrix;
mod preconditioner;
mod singular;
pub(crate) mod vector;

pub use direction::Direction;
pub use hessian::Hessian;
pub(crate) use matrix::SparseRows;
pub use matrix::{Matrix, Row};
pub use preconditioner::Preconditioner;
pub(crate) use preconditioner::{Coupling, RIDGE};
pub(crate) use singular::Singular;

pub(crate) use crate::threads::Threads;
