//! A shape-constrained model as text.

use std::io::{self, Write};

use super::parts::{describe, p_value, role_facts, summary_facts, write_list};
use super::run;
use super::text::{counted, rounded, write_pairs};
use crate::shape::{Axis, Node, Scale, Shape, ShapeModel, Term};

/// A term has no effect if it has less than this share of the greatest importance, and fewer degrees of freedom than these.
const NEGLIGIBLE: f64 = 0.01;
const FEWEST_DEGREES: f64 = 0.5;

/// What the model is, and how well it fits its training rows.
pub fn facts(model: &ShapeModel) -> Vec<(&'static str, String)> {
    let mut facts = vec![
        ("model", format!("shape, of {}", counted(model.terms().len(), "term"))),
        ("loss", describe(model.options().loss)),
    ];
    facts.extend(role_facts(model.roles(), model.classes()));
    facts.push(("intercept", rounded(model.intercept(), 6)));
    facts.extend(summary_facts(model.summary()));
    facts
}

fn describe_term(term: &Term) -> String {
    let (smoothness, importance) = (rounded(term.smoothness, 2), rounded(term.importance(), 2));
    format!("{}, smoothness {smoothness}, importance {importance}", describe_size(term))
}

/// The positions of the terms with an effect, the most important first, and of those without.
pub fn ranked(model: &ShapeModel) -> (Vec<usize>, Vec<usize>) {
    let importances: Vec<f64> = model.terms().iter().map(Term::importance).collect();
    let mut order: Vec<usize> = (0..importances.len()).collect();
    order.sort_by(|&a, &b| importances[b].total_cmp(&importances[a]));
    let least = order.first().map_or(0.0, |&first| NEGLIGIBLE * importances[first]);
    order.into_iter().partition(|&at| importances[at] >= least || model.terms()[at].freedom >= FEWEST_DEGREES)
}

/// A term's nodes, degrees of freedom and test.
pub fn describe_size(term: &Term) -> String {
    let axis = |axis: &Axis| match axis.scale {
        Scale::Knots { .. } if axis.is_line => "a line".into(),
        Scale::Knots { .. } => counted(axis.count(), "knot"),
        Scale::Cycle { .. } => counted(axis.count(), "knot") + " in a cycle",
        Scale::Bins { .. } => counted(axis.count(), "bin"),
        Scale::Levels { ordered, .. } => {
            counted(axis.count(), if ordered { "ordered level" } else { "level" })
        }
    };
    let axes = term.axes.iter().map(axis).collect::<Vec<_>>().join(" by ");
    let test = term.p_value.map_or(String::new(), |chance| format!(", {}", p_value(chance)));
    format!("{axes}, {:.1} degrees of freedom{test}", term.freedom)
}

/// Where a shape binds.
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

/// A node in a few digits.
pub fn brief(node: Node) -> String {
    match node {
        Node::Knot(knot, kind) if !kind.is_temporal() => {
            rounded(knot, 6.max(knot.abs().log10() as usize + 1))
        }
        other => other.to_string(),
    }
}

pub(super) fn write(out: &mut dyn Write, model: &ShapeModel, listed: usize) -> io::Result<()> {
    write_pairs(out, "", &[facts(model), run::of_model(model.report(), model.history())].concat())?;
    write_terms(out, model, listed)
}

pub(super) fn write_terms(out: &mut dyn Write, model: &ShapeModel, listed: usize) -> io::Result<()> {
    writeln!(out, "\nTerms:")?;
    let (effective, idle) = ranked(model);
    let line = |&at: &usize| (model.terms()[at].name(model.columns()), describe_term(&model.terms()[at]));
    let idle = idle.iter().map(|&at| (model.terms()[at].name(model.columns()), "no effect".into()));
    write_list(out, effective.iter().map(line).chain(idle), listed)?;
    let shapes = &model.summary().shapes;
    if !shapes.is_empty() {
        writeln!(out, "\nShapes:")?;
        write_list(out, shapes.iter().map(|shape| (&shape.text, describe_shape(shape, model))), listed)?;
    }
    Ok(())
}
