//! Convex learning under constraints that are cheap to check and dear to project onto.
//!
//! [`solve`] minimises an [`Objective`] over a [`Set`]. Its steps only ask the set what is
//! violated, and one exact projection at the end makes the answer feasible (Mahdavi, Yang, Jin,
//! Zhu and Yi, "Stochastic Gradient Descent with Only One Projection", NIPS 2012).
//!
//! ```
//! use oneproj::{Linear, Loss, Matrix, Polytope, Settings, Status, solve};
//!
//! // Least squares would give the weights (3, 1), but the first may not exceed the second.
//! let features = Matrix::dense(2, 2, vec![1.0, 0.0, 0.0, 1.0])?;
//! let mut objective = Linear::new(features, &[3.0, 1.0], Loss::Squared)?;
//! let rows = Matrix::dense(1, 2, vec![1.0, -1.0])?;
//! let mut set = Polytope::new(rows, vec![f64::NEG_INFINITY], vec![0.0])?;
//!
//! let solution = solve(&mut objective, &mut set, &Settings::default(), &mut ())?;
//! assert_eq!(solution.report.status, Status::Converged);
//! assert_eq!(solution.report.projections, 1);
//! assert!(solution.point.iter().all(|weight| (weight - 2.0).abs() < 1e-9));
//! # Ok::<(), oneproj::Error>(())
//! ```
//!
//! This crate opens no file and prints nothing.

mod constants;
mod context;
mod error;
mod linalg;
mod loss;
mod method;
pub mod metric;
mod objective;
mod project;
mod report;
mod set;
mod settings;
mod solve;
#[doc(hidden)]
pub mod stream;

pub use constants::{Constants, Parameters};
pub use context::Context;
pub use error::{Error, Result};
pub use linalg::{Direction, Matrix, Row};
pub use loss::Loss;
pub use objective::{CustomObjective, Linear, Objective, Penalty, Quadratic, Smoothness};
pub use project::{nearest_correlation, project};
pub use report::{Observer, Phases, Progress, Report, Solution, Status};
pub use set::{
    Correlation, CustomSet, Cut, Ellipsoid, Intersection, MatrixInequality, Polytope, Projection, Psd, Set,
    SpectralBall,
};
pub use settings::{Method, Settings};
pub use solve::solve;
