//! A model's numbers as a CSV file, with all their digits.

use oneproj_table::csv_text;

use super::lines::{self, Place};
use crate::error::Result;
use crate::linear::LinearModel;
use crate::metric::MetricModel;
use crate::model::Model;
use crate::report::additive::Additive;
use crate::report::linear::terms;
use crate::report::metric::loadings;
use crate::report::points::Points;
use crate::report::text::exact;
use crate::shape::Node;

/// The weights, the tariff or the components. Any `points` are one more column.
pub fn csv(model: &Model, points: Option<Points>) -> Result<String> {
    let points = points.map(|points| points.check(model)).transpose()?;
    let mut lines = table(model, points)?;
    lines[0].extend(points.map(|_| ",points"));
    Ok(lines.join("\n") + "\n")
}

/// A header, and the lines under it. Several scores follow each other, with their names in a first column.
fn table(model: &Model, points: Option<Points>) -> Result<Vec<String>> {
    Ok(match model {
        Model::Linear(model) => weights(model, points),
        Model::Shape(_) => tariff(&Additive::new(model, "tariff")?, points)?,
        Model::Metric(model) => components(model),
        Model::Joint(joint) => {
            let mut all = vec![String::new()];
            for (name, part) in joint.names().iter().zip(joint.parts()) {
                let lines = table(part, points)?;
                all[0] = format!("score,{}", lines[0]);
                all.extend(lines[1..].iter().map(|line| format!("{},{line}", csv_text(name))));
            }
            all
        }
    })
}

/// The cell of any points, after its comma.
fn scaled(points: Option<Points>, effect: f64, is_intercept: bool) -> String {
    let scale = if is_intercept { Points::of_score } else { Points::of_effect };
    points.map_or(String::new(), |points| format!(",{}", exact(scale(points, effect))))
}

fn weights(model: &LinearModel, points: Option<Points>) -> Vec<String> {
    // Points have a base even where the score has no intercept.
    let base = points.filter(|_| !model.options().intercept).map(|_| ("(intercept)".into(), 0.0));
    let lines = base.into_iter().chain(terms(model)).enumerate();
    let lines = lines.map(|(at, (name, weight))| {
        format!("{},{}{}", csv_text(&name), exact(weight), scaled(points, weight, at == 0))
    });
    ["feature,weight".into()].into_iter().chain(lines).collect()
}

fn components(model: &MetricModel) -> Vec<String> {
    let names: String = (1..=model.components().rows()).map(|number| format!(",component{number}")).collect();
    let line = |(feature, values): (usize, Vec<f64>)| {
        let cells: Vec<_> = values.into_iter().map(exact).collect();
        format!("{},{}", csv_text(&model.columns().name(feature)), cells.join(","))
    };
    [format!("feature{names}")].into_iter().chain(loadings(model).into_iter().enumerate().map(line)).collect()
}

/// One line for each effect, with its band if it has one. A lattice's further axes get further columns.
fn tariff(additive: &Additive, points: Option<Points>) -> Result<Vec<String>> {
    let widest = additive.terms.iter().map(|term| term.axes.len()).fold(1, usize::max);
    let has_relativities = additive.loss.has_log_link();
    let further: String = (2..=widest).map(|at| format!("column{at},kind{at},at{at},")).collect();
    let figures = match has_relativities {
        true => "effect,relativity,lower,upper,relativity_lower,relativity_upper",
        false => "effect,lower,upper",
    };
    let line = |name: &str, mut places: Vec<String>, effect: f64, band: Option<[f64; 2]>| {
        let points = scaled(points, effect, places.is_empty());
        places.resize(widest, ",,".into());
        let limits =
            |scale: fn(f64) -> f64| band.map_or(",".into(), |band| band.map(scale).map(exact).join(","));
        let figures = match has_relativities {
            true => [exact(effect.exp()), limits(|limit| limit), limits(f64::exp)].join(","),
            false => limits(|limit| limit),
        };
        format!("{},{},{},{figures}{points}", csv_text(name), places.join(","), exact(effect))
    };
    let place = |Place { axis, node, kind }| {
        let at = match node {
            Node::Knot(..) | Node::Special(..) => node.to_string(),
            Node::Bin([from, _], kind) if from.is_finite() => Node::Knot(from, kind).to_string(),
            Node::Level(level) => csv_text(level).into_owned(),
            Node::Bin(..) | Node::Missing | Node::Unseen => String::new(),
        };
        format!("{},{kind},{at}", csv_text(&additive.model.columns().name(axis.column)))
    };
    let mut all = vec![
        format!("term,column,kind,at,{further}{figures}"),
        line("(intercept)", Vec::new(), additive.intercept, None),
    ];
    for (at, term) in additive.terms.iter().enumerate() {
        let (name, band) = (additive.name(term), additive.band(at)?);
        for (index, places) in lines::of(term, true) {
            let places = places.into_iter().map(place).collect();
            all.push(line(&name, places, term.effects[index], band.as_ref().map(|band| band[index])));
        }
    }
    Ok(all)
}
