//! Models as text, as pages and as exports, with their explanations and validation, for every front end.

mod additive;
mod explanation;
pub mod export;
mod joint;
mod linear;
mod metric;
pub mod page;
mod parts;
mod points;
mod rules;
pub mod run;
mod scorecard;
pub mod shape;
pub mod text;
mod validation;

use std::io::{self, Write};

pub use self::explanation::Explanation;
use self::parts::write_binding;
pub use self::points::Points;
pub use self::scorecard::Scorecard;
pub use self::validation::{
    Breakdown, Group, JointValidation, Residuals, Sums, Validated, Validation, deviances,
};
use crate::model::Model;

/// What a model is, how its fit went, and the first so many of its weights or terms, and of the constraints that bind.
pub fn write_summary(out: &mut dyn Write, model: &Model, listed: usize) -> io::Result<()> {
    match model {
        Model::Linear(model) => {
            linear::write(out, model, listed)?;
            write_binding(out, model.binding(), model.multipliers().len(), listed)
        }
        Model::Shape(model) => {
            shape::write(out, model, listed)?;
            rules::write(out, model, listed)?;
            write_binding(out, model.binding(), model.multipliers().len(), listed)
        }
        Model::Metric(model) => metric::write(out, model, listed),
        Model::Joint(model) => joint::write(out, model, listed),
    }
}
