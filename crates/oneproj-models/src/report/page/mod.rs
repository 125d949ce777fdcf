//! Pages that need no script and no other file.

mod fit;
mod html;
mod linear;
mod metric;
mod parts;
mod plot;
mod ruler;
mod shape;

use crate::error::Result;
use crate::model::Model;
use crate::report;

/// The page of a model: its terms, its constraints and its fit.
pub fn of(model: &Model) -> Result<String> {
    let (kind, body, facts, multipliers) = match model {
        Model::Shape(model) => {
            ("Shape-constrained model", shape::body(model)?, report::shape::facts(model), model.multipliers())
        }
        Model::Linear(model) => {
            ("Linear model", linear::body(model), report::linear::facts(model), model.multipliers())
        }
        Model::Metric(model) => {
            ("Learned metric", metric::body(model)?, report::metric::facts(model), &[][..])
        }
    };
    let body = fit::headline(model, multipliers) + &body + &fit::details(model, facts);
    Ok(html::document(&title(kind, model), &body))
}

fn title(kind: &str, model: &Model) -> String {
    model.roles().target.as_ref().map_or(kind.into(), |target| format!("{kind} of {target}"))
}
