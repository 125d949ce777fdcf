//! Fits on rows that are not in memory: files read in chunks, a pipe, or the partitions of a cluster.
//!
//! A fit reaches its rows only through a [`Stream`], by map-reduce requests whose answers have a bounded
//! size. Rows that can be read again give the model of a fit in memory. Rows that cannot are kept as a
//! [`Partial`] fit. Either way, the answer is made feasible when the model is read.
//!
//! ```
//! use oneproj::{Matrix, Settings};
//! use oneproj_models::linear::{Features, LinearOptions};
//! use oneproj_models::stream::{Chunk, Partial, Task};
//! use oneproj_models::{Columns, Constraints, Model, Response, Targets};
//!
//! let task = Task::linear(LinearOptions::default(), Constraints::default().require("x <= 1"));
//! let (mut partial, settings) = (Partial::default(), Settings::default());
//! for x in [[0.0, 1.0], [2.0, 3.0]] {
//!     let features = Features::new(Matrix::dense(2, 1, &x[..])?, Columns::Named(vec!["x".into()]))?;
//!     let response = Response::new(Targets::Numbers(x.iter().map(|x| 2.0 * x).collect()));
//!     partial.push(&task, &Chunk::new(features, response), &settings)?;
//! }
//! let Some(Model::Linear(model)) = partial.fit(&task, &settings, &mut ())?.model else { unreachable!() };
//! assert!((model.weights()[0] - 1.0).abs() < 1e-9);
//! # Ok::<(), oneproj_models::Error>(())
//! ```

mod checkpoint;
mod design;
mod digest;
mod drift;
mod fit;
mod partial;
mod passes;
mod schema;
mod source;
mod task;
mod worker;

pub use checkpoint::Checkpoint;
pub use source::{Chunks, Stream, Take, Workers};
pub use task::Task;
pub use worker::{answer, merge};

pub use crate::data::Chunk;
pub use crate::wire::Partial;
