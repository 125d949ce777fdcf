//! What fits share, whatever their kind of model and wherever their rows are.

pub(crate) mod audit;
mod binding;
pub(crate) mod confidence;
pub(crate) mod extremes;
mod formulation;
mod history;
mod in_memory;
mod joining;
mod joint;
mod objective;
mod outcome;
mod quality;
mod ranking;
mod record;
mod summary;
pub(crate) mod theta;
pub(crate) mod together;
mod training;
mod watch;

pub use binding::Binding;
pub use confidence::USUAL_LEVEL;
pub(crate) use formulation::Formulation;
pub(crate) use in_memory::InMemory;
pub use joint::{Joint, Scores};
pub(crate) use objective::{Objective, Solved, with_glm};
pub(crate) use outcome::without_nan;
pub use outcome::{Fit, Predictions};
pub(crate) use ranking::{Ranking, Scored, area};
pub(crate) use record::{Predictor, Record, Recorded, accessors, recorded};
pub(crate) use training::{remember, sample};
pub(crate) use watch::Watch;
