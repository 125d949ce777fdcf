//! Matrices, metrics and the kernels under them.

mod matrix;

pub use matrix::{Matrix, Row};
