//! A linear model as text.

use std::borrow::Cow;
use std::io::{self, Write};

use super::parts::{describe, p_value, role_facts, summary_facts, write_list};
use super::run;
use super::text::{counted, exact, rounded, write_pairs};
use crate::linear::LinearModel;

/// The intercept, if there is one, and the weights.
pub fn terms(model: &LinearModel) -> impl Iterator<Item = (Cow<'_, str>, f64)> {
    let intercept = model.options().intercept.then(|| ("(intercept)".into(), model.intercept()));
    let weights =
        model.weights().iter().enumerate().map(|(column, &weight)| (model.names().name(column), weight));
    intercept.into_iter().chain(weights)
}

/// What the model is, and how well it fits its training rows.
pub fn facts(model: &LinearModel) -> Vec<(&'static str, String)> {
    let columns = if model.options().standardise { ", on standardised columns" } else { "" };
    let mut facts = vec![
        ("model", format!("linear, of {}", counted(model.columns().count(), "feature"))),
        ("loss", describe(model.options().loss)),
        ("l2", exact(model.options().l2) + columns),
    ];
    facts.extend(role_facts(model.roles(), model.classes()));
    facts.extend(model.summary().into_iter().flat_map(summary_facts));
    facts.push(("method", model.settings().method.to_string()));
    facts
}

pub(super) fn write(out: &mut dyn Write, model: &LinearModel, listed: usize) -> io::Result<()> {
    write_pairs(out, "", &[facts(model), run::of_model(model.report(), model.history())].concat())?;
    let mut errors = model.standard_errors().unwrap_or_default();
    if model.options().intercept && !errors.is_empty() {
        errors.rotate_right(1);
    }
    writeln!(out, "\nWeights:")?;
    let line = |(at, (name, weight)): (usize, (_, f64))| {
        let doubt = errors.get(at).map_or(String::new(), |&error| match model.p_value(weight, error) {
            _ if error.is_infinite() => "  not determined by the rows".into(),
            Some(chance) => format!("  standard error {}, {}", rounded(error, 3), p_value(chance)),
            None => format!("  standard error {}", rounded(error, 3)),
        });
        (name, format!("{:>12}{doubt}", rounded(weight, 6)))
    };
    write_list(out, terms(model).enumerate().map(line), listed)
}
