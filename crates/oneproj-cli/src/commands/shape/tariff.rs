//! A shape-constrained model as a table of its effects.

use std::io::{self, Write};

use oneproj_io::csv_text;
use oneproj_models::USUAL_LEVEL;
use oneproj_models::shape::{Axis, Node, Scale, ShapeModel};

use crate::text::exact;

/// One line for each effect, with its band if it has one. A lattice's further axes get further columns.
pub fn write(out: &mut dyn Write, model: &ShapeModel) -> io::Result<()> {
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
