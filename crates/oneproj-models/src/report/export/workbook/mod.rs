//! A model as a workbook: what it is, its tariff, and a sheet whose formulas score rows from that tariff.

mod scoring;
mod tariff;

use oneproj_table::sheet::{Cell, MOST_COLUMNS, Sheet};

use crate::error::{Result, ensure};
use crate::model::Model;
use crate::report::additive::Additive;
use crate::report::points::Points;
use crate::report::{joint, linear, rules, run, shape};

/// The sheets `Tariff`, `Scoring`, `Model` and `Lookups`.
pub fn workbook(model: &Model, points: Option<Points>) -> Result<Vec<Sheet>> {
    let count = model.columns().count() * model.scores().len();
    ensure!(
        count < MOST_COLUMNS,
        "a sheet has {MOST_COLUMNS} columns, too few for the effects of {count} features; use --csv"
    );
    let each = Additive::each(model, "tariff to write as a workbook")?;
    let points = points.map(|points| points.check(model)).transpose()?;
    let tariff = tariff::Tariff::new(&each, points)?;
    let [scoring, lookups] = scoring::sheets(model, &each, &tariff, points);
    Ok(vec![tariff.sheet, scoring, about(model, points), lookups])
}

fn about(model: &Model, points: Option<Points>) -> Sheet {
    let (facts, rules) = match model {
        Model::Linear(model) => (linear::facts(model), Vec::new()),
        Model::Shape(model) => {
            let shapes =
                model.summary().shapes.iter().map(|it| (it.text.clone(), shape::describe_shape(it, model)));
            (shape::facts(model), shapes.chain(rules::lines(model)).collect())
        }
        Model::Joint(model) => (joint::facts(model), Vec::new()),
        Model::Metric(_) => Default::default(),
    };
    let notes = [
        (
            "Tariff",
            "A row's score is the intercept, any offset, and one effect of each term. Between knots, effects are interpolated.",
        ),
        (
            "",
            "Rows, exposure and actual are those of the training rows; a knot has those from it up to the next.",
        ),
        (
            "Scoring",
            "Type or paste values in the shaded columns, and fill the others down. An empty cell is a missing value.",
        ),
        ("", "Its formulas read the column effect of the tariff, so a change there changes the predictions."),
        (
            "Lookups",
            "The knots, edges, codes and spellings by which the formulas find a row's lines in the tariff.",
        ),
    ];
    let notes = notes.into_iter().map(|(sheet, note)| (sheet.to_owned(), note.to_owned()));
    let pairs = facts
        .into_iter()
        .chain(run::of_model(model.report(), model.history()))
        .map(|(label, text)| (label.to_owned(), text));
    let pairs = pairs.chain(rules);
    let pairs = pairs.chain(points.map(|points| ("points".into(), points.describe(model)))).chain(notes);
    let header = vec![Cell::text("fact"), Cell::text("value")];
    Sheet::new(
        "Model",
        header,
        pairs.map(|(label, text)| vec![Cell::text(label), Cell::text(text)]).collect(),
    )
}
