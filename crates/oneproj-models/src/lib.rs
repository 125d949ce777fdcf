//! Constrained models on the [`oneproj`] solver: from data to a problem, from a solution to a model, and
//! from a model to its file.
//!
//! **This crate is internal.** It serves oneproj's command line and Python package, and may change in any
//! version. The Rust interface is the crate [`oneproj`].
//!
//! Front ends bring arrays and present results. Everything between, which they must all do alike, is here.
//! Imports run one way: `{stream, report} -> model -> {linear, shape, metric} -> fit -> data -> wire`.
//!
//! ```
//! use std::ops::ControlFlow;
//!
//! use oneproj::{Matrix, Progress, Settings};
//! use oneproj_models::linear::{Features, LinearOptions, LinearProblem};
//! use oneproj_models::{Columns, Constraints, Response, Targets};
//!
//! let values = Matrix::dense(2, 2, vec![1.0, 0.0, 0.0, 1.0])?;
//! let features = Features::new(values, Columns::Named(vec!["a".into(), "b".into()]))?;
//! let response = Response::new(Targets::Numbers(vec![3.0, 1.0].into()));
//! let mut options = LinearOptions::default();
//! options.intercept = false;
//!
//! let fit = LinearProblem::new(features, response, options)?
//!     .subject_to(Constraints::default().require("a <= b"))?
//!     .fit(&Settings::default(), &mut |_: &Progress| ControlFlow::Continue(()))?;
//! let model = fit.model.expect("the constraints can hold");
//! assert!(model.weights().iter().all(|weight| (weight - 2.0).abs() < 1e-2));
//! # Ok::<(), oneproj_models::Error>(())
//! ```

mod constraints;
mod data;
mod error;
mod files;
mod fit;
pub mod linear;
pub mod memory;
pub mod metric;
mod model;
pub mod nearest;
pub mod report;
mod require;
pub mod shape;
pub mod stream;
mod wire;

pub use constraints::{Bound, Constraints, Inequalities};
pub use data::{Offsets, Response, Series, Targets};
pub use error::{Error, Result};
pub use files::{check_writable, write_atomically};
pub use fit::{Binding, Fit, Joint, Predictions, Scores, USUAL_LEVEL};
pub use model::Model;
pub use oneproj_table::time::date;
pub use oneproj_table::{Declared, Type};
pub use wire::{Classes, Columns, History, Joining, Quality, Roles, Step, Types};
