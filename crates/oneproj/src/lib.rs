//! Convex learning under hard constraints, with only one projection.

mod error;
mod linalg;

pub use error::{Error, Result};
pub use linalg::{Matrix, Row};
