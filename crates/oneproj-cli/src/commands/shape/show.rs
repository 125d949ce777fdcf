//! A shape-constrained model as text, and as a tariff.

use std::io::{self, Write};

use oneproj_io::csv_text;
use oneproj_models::shape::{Axis, Node, Scale, Shape, ShapeModel, Term};

use crate::commands::show::{describe, role_facts, write_binding, write_list};
use crate::fitting::report;
use crate::text::{counted, exact, rounded, write_pairs};

/// What the model is, and how well it fits its training rows.
pub fn facts(model: &ShapeModel) -> Vec<(&'static str, String)> {
    let summary = model.summary();
    let mut facts = vec![
        ("model", format!("shape, of {}", counted(model.terms().len(), "term"))),
        ("loss", describe(model.options().loss)),
    ];
    facts.extend(role_facts(model.roles(), model.classes()));
    facts.push(("rows", summary.rows.to_string()));
    facts.push(("intercept", rounded(model.intercept(), 6)));
    facts.push(("degrees of freedom", format!("{:.1}", summary.freedom)));
    facts.extend(summary.deviance.map(|deviance| ("deviance", rounded(deviance, 8))));
    facts.extend(summary.dispersion.map(|dispersion| ("dispersion", rounded(dispersion, 5))));
    facts
}

fn describe_term(term: &Term) -> String {
    format!("{}, smoothness {}", describe_size(term), rounded(term.smoothness, 2))
}

pub fn describe_size(term: &Term) -> String {
    let axis = |axis: &Axis| match axis.scale {
        Scale::Knots { .. } => counted(axis.count(), "knot"),
        Scale::Levels { ordered, .. } => {
            counted(axis.count(), if ordered { "ordered level" } else { "level" })
        }
    };
    let axes = term.axes.iter().map(axis).collect::<Vec<_>>().join(" by ");
    format!("{axes}, {:.1} degrees of freedom", term.freedom)
}

pub fn describe_shape(shape: &Shape, model: &ShapeModel) -> String {
    let Some(axis) = shape.column.map(|column| &model.terms()[column].axes[0]).filter(|_| shape.binding > 0)
    else {
        return if shape.binding > 0 { "binds" } else { "does not bind" }.into();
    };
    let spans: Vec<String> = shape
        .spans
        .iter()
        .map(|&[from, to]| format!("from {} to {}", brief(axis.node(from)), brief(axis.node(to))))
        .collect();
    format!(
        "binds in {} of {}, {}",
        shape.binding,
        counted(shape.constraints, "constraint"),
        spans.join(", ")
    )
}

pub fn brief(node: Node) -> String {
    match node {
        Node::Knot(knot, kind) if !kind.is_temporal() => {
            rounded(knot, 6.max(knot.abs().log10() as usize + 1))
        }
        other => other.to_string(),
    }
}

pub fn write_text(out: &mut dyn Write, model: &ShapeModel, listed: usize) -> io::Result<()> {
    write_pairs(out, "", &[facts(model), report::of_model(model.report(), model.history())].concat())?;
    writeln!(out, "\nTerms:")?;
    write_list(
        out,
        model.terms().iter().map(|term| (term.name(model.columns()), describe_term(term))),
        listed,
    )?;
    let shapes = &model.summary().shapes;
    if !shapes.is_empty() {
        writeln!(out, "\nShapes:")?;
        write_list(out, shapes.iter().map(|shape| (&shape.text, describe_shape(shape, model))), listed)?;
    }
    write_binding(out, model.binding(), model.multipliers().len(), listed)
}

/// One line for each effect. A lattice's further axes get further columns.
pub fn write_tariff(out: &mut dyn Write, model: &ShapeModel) -> io::Result<()> {
    let widest = model.terms().iter().map(|term| term.axes.len()).fold(1, usize::max);
    let has_relativities = model.options().loss.has_log_link();
    let further: String = (2..=widest).map(|at| format!("column{at},kind{at},at{at},")).collect();
    writeln!(
        out,
        "term,column,kind,at,{further}effect{}",
        if has_relativities { ",relativity" } else { "" }
    )?;
    let mut line = |name: &str, mut places: Vec<String>, effect: f64| {
        places.resize(widest, ",,".into());
        let relativity = if has_relativities { format!(",{}", exact(effect.exp())) } else { String::new() };
        writeln!(out, "{},{},{}{relativity}", csv_text(name), places.join(","), exact(effect))
    };
    line("(intercept)", Vec::new(), model.intercept())?;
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
    for term in model.terms() {
        let name = term.name(model.columns());
        for (index, &effect) in term.effects.iter().enumerate() {
            line(&name, term.axes.iter().zip(term.nodes(index)).map(place).collect(), effect)?;
        }
    }
    Ok(())
}
