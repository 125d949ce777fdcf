//! What fits share, whatever their kind of model and wherever their rows are.

mod binding;
mod formulation;
mod history;
mod in_memory;
mod objective;
mod outcome;
mod quality;
mod record;
pub(crate) mod theta;
mod watch;

pub use binding::Binding;
pub(crate) use formulation::{Formulation, Summing};
pub(crate) use in_memory::InMemory;
pub(crate) use objective::{Objective, Solved};
pub(crate) use outcome::without_nan;
pub use outcome::{Fit, Predictions};
pub(crate) use record::{Predictor, Record, Recorded, accessors, recorded};
pub(crate) use watch::Watch;
