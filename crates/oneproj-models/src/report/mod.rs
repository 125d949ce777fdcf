//! Models as text, for every front end.

pub mod linear;
mod parts;
pub mod run;
pub mod shape;
pub mod text;

use std::io::{self, Write};

pub use self::parts::{write_binding, write_list};
use crate::model::Model;

/// What a linear or a shape model is, how its fit went, and the first so many of its weights or terms.
pub fn write_summary(out: &mut dyn Write, model: &Model, listed: usize) -> io::Result<()> {
    match model {
        Model::Linear(model) => linear::write(out, model, listed),
        Model::Shape(model) => shape::write(out, model, listed),
        Model::Metric(_) => Ok(()),
    }
}
