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
use crate::report::validation::Validated;

/// The page of a model: its terms, its constraints, any scorecard, and its fit.
pub fn of(model: &Model, scorecard: Option<&Scorecard>) -> Result<String> {
    let (kind, body, facts, multipliers) = contents(model)?;
    let body = fit::headline(model, &multipliers)
        + &body
        + &scorecard.map(points).unwrap_or_default()
        + &fit::details(model, facts);
    Ok(html::document(&title(kind, model), &body))
}

/// The kind of a model, its sections, its facts and its multipliers.
type Contents = (&'static str, String, Vec<(&'static str, String)>, Vec<f64>);

fn contents(model: &Model) -> Result<Contents> {
    Ok(match model {
        Model::Shape(model) => (
            "Shape-constrained model",
            shape::body(model)?,
            report::shape::facts(model),
            model.multipliers().into(),
        ),
        Model::Linear(model) => (
            "Linear model",
            linear::body(model) + &path::body(model).unwrap_or_default(),
            report::linear::facts(model),
            model.multipliers().into(),
        ),
        Model::Metric(model) => {
            ("Learned metric", metric::body(model)?, report::metric::facts(model), Vec::new())
        }
        Model::Joint(joint) => {
            let mut whole: Contents = ("", String::new(), report::joint::facts(joint), Vec::new());
            for (name, part) in joint.names().iter().zip(joint.parts()) {
                let (kind, body, _, multipliers) = contents(part)?;
                whole.0 = kind;
                whole.1 += &html::chapter(&format!("Score {name}"), &body, joint.parts().len());
                whole.3.extend(multipliers);
            }
            whole
        }
    })
}

/// The page of a model's validation.
pub fn of_validation(model: &Model, validated: &Validated) -> String {
    let body = match validated {
        Validated::One(validation) => validation::body(validation),
        Validated::Several(joint) => {
            let chapter = |(name, own): &(String, _)| {
                html::chapter(&joint.heading(name), &validation::body(own), joint.scores.len())
            };
            let figures: Vec<_> = joint.facts().into_iter().map(|(name, text)| (name.into(), text)).collect();
            html::headline(&figures)
                + &html::warnings(&joint.warnings)
                + &joint.scores.iter().map(chapter).collect::<String>()
        }
    };
    html::document(&title("Validation of a model", model), &body)
}

fn points(Scorecard { note, base, terms }: &Scorecard) -> String {
    let tables = terms.iter().map(|(name, lines)| html::table("points", name, lines.iter().cloned()));
    html::section("Scorecard", &format!("{note} The base is {base}."), tables)
}

fn title(kind: &str, model: &Model) -> String {
    model.roles().target.as_ref().map_or(kind.into(), |target| format!("{kind} of {target}"))
}
