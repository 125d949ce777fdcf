//! Models as text, as pages and as exports, for every front end.

pub mod export;
mod linear;
mod metric;
pub mod page;
mod parts;
pub mod rules;
pub mod run;
pub mod shape;
pub mod text;

use std::io::{self, Write};

use self::parts::write_binding;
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
    }
}
