//! A model's numbers as a CSV file, with all their digits.

use std::io::{self, Write};

use oneproj_table::csv_text;

use crate::fit::USUAL_LEVEL;
use crate::linear::LinearModel;
use crate::metric::MetricModel;
use crate::model::Model;
use crate::report::linear::terms;
use crate::report::metric::loadings;
use crate::report::text::exact;
use crate::shape::{Axis, Node, Scale, ShapeModel};

/// The weights, the tariff or the components.
pub fn write_csv(out: &mut dyn Write, model: &Model) -> io::Result<()> {
    match model {
        Model::Linear(model) => write_weights(out, model),
        Model::Shape(model) => write_tariff(out, model),
        Model::Metric(model) => write_components(out, model),
    }
}

fn write_weights(out: &mut dyn Write, model: &LinearModel) -> io::Result<()> {
    writeln!(out, "feature,weight")?;
    terms(model).try_for_each(|(name, weight)| writeln!(out, "{},{}", csv_text(&name), exact(weight)))
}

fn write_components(out: &mut dyn Write, model: &MetricModel) -> io::Result<()> {
    let names: String = (1..=model.components().rows()).map(|number| format!(",component{number}")).collect();
    writeln!(out, "feature{names}")?;
    loadings(model).iter().enumerate().try_for_each(|(feature, values)| {
        let cells: Vec<_> = values.iter().map(|&value| exact(value)).collect();
        writeln!(out, "{},{}", csv_text(&model.columns().name(feature)), cells.join(","))
    })
}

/// One line for each effect, with its band if it has one. A lattice's further axes get further columns.
fn write_tariff(out: &mut dyn Write, model: &ShapeModel) -> io::Result<()> {
    let widest = model.terms().iter().map(|term| term.axes.len()).fold(1, usize::max);
    let has_relativities = model.options().loss.has_log_link();
    let further: String = (2..=widest).map(|at| format!("column{at},kind{at},at{at},")).collect();
    let figures = match has_relativities {
        true => "effect,relativity,lower,upper,relativity_lower,relativity_upper",
        false => "effect,lower,upper",
    };
    writeln!(out, "term,column,kind,at,{further}{figures}")?;
    let mut line = |name: &str, mut places: Vec<String>, effect: f64, band: Option<[f64; 2]>| {
        places.resize(widest, ",,".into());
        let limits =
            |scale: fn(f64) -> f64| band.map_or(",".into(), |band| band.map(scale).map(exact).join(","));
        let figures = match has_relativities {
            true => [exact(effect.exp()), limits(|limit| limit), limits(f64::exp)].join(","),
            false => limits(|limit| limit),
        };
        writeln!(out, "{},{},{},{figures}", csv_text(name), places.join(","), exact(effect))
    };
    line("(intercept)", Vec::new(), model.intercept(), None)?;
    let place = |(axis, node): (&Axis, usize)| {
        let is_straight = matches!(axis.scale, Scale::Knots { straight: [below, above], .. }
            if (below && node == 0) || (above && node + 1 == axis.count()));
        let (kind, at) = match axis.node(node) {
            knot @ Node::Knot(..) => (if is_straight { "straight" } else { "knot" }, knot.to_string()),
            bin @ Node::Bin(..) => ("bin", csv_text(&bin.to_string()).into_owned()),
            code @ Node::Special(..) => ("special", code.to_string()),
            Node::Level(level) => ("level", csv_text(level).into_owned()),
            Node::Missing => ("missing", String::new()),
            Node::Unseen => ("unseen", String::new()),
        };
        format!("{},{kind},{at}", csv_text(&model.columns().name(axis.column)))
    };
    for (at, term) in model.terms().iter().enumerate() {
        let (name, band) =
            (term.name(model.columns()), model.band(at, USUAL_LEVEL).map_err(io::Error::other)?);
        for (index, &effect) in term.effects.iter().enumerate() {
            let places = term.axes.iter().zip(term.nodes(index)).map(place).collect();
            line(&name, places, effect, band.as_ref().map(|band| band[index]))?;
        }
    }
    Ok(())
}
