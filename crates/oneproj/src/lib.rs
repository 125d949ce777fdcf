//! Convex learning under constraints that are cheap to check and dear to project onto.
//!
//! [`solve`] minimises an [`Objective`] over a [`Set`], and its answer is always feasible. Where projections are dear
//! it avoids them, after Mahdavi, Yang, Jin, Zhu and Yi, "Stochastic Gradient Descent with Only One Projection", NIPS 2012.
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
//! # Objectives
//!
//! A point is a flat slice, and a matrix is laid out row after row. Data come as a [`Matrix`], dense or sparse.
//!
//! | [`Objective`] | Minimises |
//! |---|---|
//! | [`Linear`] | The mean [`Loss`] of linear scores, with row weights, offsets, an intercept and penalties |
//! | [`Quadratic`] | `x' P x / 2 + q' x + r` |
//! | [`CustomObjective`] | A function whose gradient, exact or sampled, is a closure |
//!
//! # Sets
//!
//! | [`Set`] | The points with |
//! |---|---|
//! | [`Polytope`] | `lower <= A x <= upper` |
//! | [`Bounds`], [`Simplex`], [`L1Ball`] | Limits on each entry, or on their sum |
//! | [`Lazy`] | Linear constraints, of which a closure finds the violated ones |
//! | [`Psd`] | Symmetry, and limits on the eigenvalues and the trace |
//! | [`Correlation`] | A unit diagonal, no eigenvalue below a floor, and perhaps fixed entries |
//! | [`SpectralBall`], [`NuclearBall`] | A limit on the largest singular value, or on their sum |
//! | [`Ellipsoid`] | `norm(A x - b) <= radius` |
//! | [`MatrixInequality`] | `sum x_i F_i - F_0` positive semidefinite |
//! | [`Intersection`] | A place in each of several sets |
//! | [`Sublevel`] | `g(x) <= 0`, where `g` is a closure |
//! | [`CustomSet`] | The same, with a closure for the projection too |
//!
//! For sparse or rank-one gradients, or an oracle that can fail, implement either trait yourself.
//! To find the nearest point of a set, call [`project`] or [`nearest_correlation`].
//! To solve a [`Linear`] under many L1 penalties, use a [`Path`].
//!
//! # Methods
//!
//! | [`Method`] | Is for |
//! |---|---|
//! | [`Block`](Method::Block), the default | Any problem. It chooses its own steps, and stops at [`Settings::tol`] |
//! | [`PrimalDual`](Method::PrimalDual) | The paper's guarantee on a convex objective, given its [`Constants`] |
//! | [`Smoothed`](Method::Smoothed) | The same on a strongly convex one |
//! | [`Epoch`](Method::Epoch) | A strongly convex objective, with one projection for each doubling of the steps |
//! | [`Projected`](Method::Projected) | Comparison, or a set that is cheap to project onto |
//!
//! # A run
//!
//! Start from the default [`Settings`], and assign to the fields that should differ. An [`Observer`] sees the
//! [`Progress`] of each step, and may stop the run. The [`Solution`] holds a [`Report`], whose [`Status`] says
//! whether the point is fit to use: an empty set is a status, not an [`Error`].
//!
//! ```
//! use std::ops::ControlFlow;
//!
//! use oneproj::{CustomObjective, Method, Progress, Psd, Settings, Status, solve};
//!
//! let mut objective = CustomObjective::sampled(4, |point, gradient, random| {
//!     gradient.iter_mut().zip(point).for_each(|(slope, entry)| *slope = entry - random.normal());
//! });
//! let mut settings = Settings::default();
//! settings.method = Method::PrimalDual;
//! let mut observer = |progress: &Progress| match progress.steps {
//!     ..100 => ControlFlow::Continue(()),
//!     _ => ControlFlow::Break(()),
//! };
//!
//! let report = solve(&mut objective, &mut Psd::new(2)?, &settings, &mut observer)?.report;
//! assert_eq!((report.status, report.steps), (Status::Interrupted, 100));
//! assert!(report.status.has_solution());
//! # Ok::<(), oneproj::Error>(())
//! ```
//!
//! This crate opens no file and prints nothing. What these pages show keeps working in later releases.
//! Items that they hide serve oneproj's own crates, and may change in any version.

mod constants;
mod context;
mod cost;
mod error;
mod gap;
mod glm;
mod inference;
mod linalg;
#[doc(hidden)]
pub mod metric;
mod objective;
mod paper;
mod path;
mod penalty;
mod problem;
mod project;
mod report;
mod run;
mod set;
mod settings;
mod solve;
mod solver;
#[doc(hidden)]
pub mod stream;
mod subproblem;
mod threads;

pub use constants::{Constants, Parameters};
pub use context::Context;
pub use error::{Error, Result};
pub use glm::Linear;
pub use glm::family::Loss;
#[doc(hidden)]
pub use glm::{family::Parameter, link::Link};
#[doc(hidden)]
pub use inference::{
    Covariance, Errors, Goodness, Loading, Posterior, Roughness, Smooth, Smoothness, Transfer, Uncertainty,
    Wald,
};
pub use linalg::{Direction, Matrix, Row};
#[doc(hidden)]
pub use linalg::{Positions, two_level::Side, vector::vectorised};
#[doc(hidden)]
pub use objective::Structure;
pub use objective::{CustomObjective, Objective, Quadratic};
pub use path::Path;
pub use project::{nearest_correlation, project};
pub use report::{Observer, Phases, Progress, Report, Solution, Status};
#[doc(hidden)]
pub use set::Geometry;
pub use set::{
    Bounds, Correlation, CustomSet, Cut, Ellipsoid, Intersection, L1Ball, Lazy, MatrixInequality,
    NuclearBall, Polytope, Projection, Psd, Set, Simplex, SpectralBall, Sublevel,
};
pub use settings::{Method, Settings};
pub use solve::solve;
