//! Pages that need no script and no other file.

mod fit;
mod html;
mod linear;
mod metric;
mod parts;
mod path;
mod plot;
mod ruler;
mod shape;
mod validation;

use crate::error::Result;
use crate::model::Model;
use crate::report;
use crate::report::scorecard::Scorecard;
use crate::report::validation::Validation;

/// The page of a model: its terms, its constraints, any scorecard, and its fit.
pub fn of(model: &Model, scorecard: Option<&Scorecard>) -> Result<String> {
    let (kind, body, facts, multipliers) = match model {
        Model::Shape(model) => {
            ("Shape-constrained model", shape::body(model)?, report::shape::facts(model), model.multipliers())
        }
        Model::Linear(model) => (
            "Linear model",
            linear::body(model) + &path::body(model).unwrap_or_default(),
            report::linear::facts(model),
            model.multipliers(),
        ),
        Model::Metric(model) => {
            ("Learned metric", metric::body(model)?, report::metric::facts(model), &[][..])
        }
    };
    let body = fit::headline(model, multipliers)
        + &body
        + &scorecard.map(points).unwrap_or_default()
        + &fit::details(model, facts);
    Ok(html::document(&title(kind, model), &body))
}

/// The page of a model's validation.
pub fn of_validation(model: &Model, validation: &Validation) -> String {
    html::document(&title("Validation of a model", model), &validation::body(validation))
}

fn points(Scorecard { note, base, terms }: &Scorecard) -> String {
    let tables = terms.iter().map(|(name, lines)| html::table("points", name, lines.iter().cloned()));
    html::section("Scorecard", &format!("{note} The base is {base}."), tables)
}

fn title(kind: &str, model: &Model) -> String {
    model.roles().target.as_ref().map_or(kind.into(), |target| format!("{kind} of {target}"))
}
