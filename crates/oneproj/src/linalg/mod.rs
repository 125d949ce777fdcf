//! Matrices, preconditioners and the kernels under them.

mod augmented;
mod basis;
pub(crate) mod blocks;
pub(crate) mod cholesky;
mod conjugate_gradients;
mod direction;
pub(crate) mod eigen;
pub(crate) mod elementary;
mod extended;
mod hessian;
pub(crate) mod krylov;
pub(crate) mod ldl;
mod matrix;
mod preconditioner;
mod singular;
pub(crate) mod tracker;
pub(crate) mod two_level;
pub(crate) mod vector;

pub(crate) use augmented::Augmented;
pub use basis::Basis;
pub(crate) use basis::{Elimination, Null};
pub(crate) use conjugate_gradients::ConjugateGradients;
pub use direction::Direction;
pub(crate) use extended::Extended;
pub use hessian::Hessian;
pub(crate) use hessian::SHORT_ROW;
pub(crate) use matrix::{Codes, SparseRows};
pub use matrix::{Matrix, Positions, Row};
pub use preconditioner::Preconditioner;
pub(crate) use preconditioner::{Coupling, RIDGE};
pub(crate) use singular::Singular;

pub(crate) use crate::threads::Threads;
