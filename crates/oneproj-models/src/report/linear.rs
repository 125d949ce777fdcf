//! A linear model as text.

use std::borrow::Cow;
use std::io::{self, Write};

use super::parts::{describe, p_value, role_facts, summary_facts, write_list};
use super::run;
use super::text::{counted, exact, rounded, write_pairs};
use crate::linear::{FOLDS, LinearModel};
use crate::wire::Selection;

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
    if model.options().l1 > 0.0 {
        let kept = model.weights().iter().filter(|&&weight| weight != 0.0).count();
        let l1 = match model.options().chooses_l1 {
            true => format!("{}, by cross-validation", rounded(model.options().l1, 4)),
            false => exact(model.options().l1),
        };
        facts.push((
            "l1",
            format!("{l1}; {kept} of {} are not zero", counted(model.weights().len(), "weight")),
        ));
    }
    facts.extend(role_facts(model.roles(), model.classes()));
    facts.extend(model.summary().into_iter().flat_map(summary_facts));
    facts.push(("method", model.settings().method.to_string()));
    facts
}

/// About a dozen of the penalties that were tried, with a bar for the held-out loss above its least.
fn write_path(
    out: &mut dyn Write,
    Selection { l1s, losses, counts, .. }: &Selection,
    chosen: f64,
) -> io::Result<()> {
    const BAR: f64 = 24.0;
    let means = || losses.iter().map(|loss| loss[0]);
    let (least, most) = (means().fold(f64::MAX, f64::min), means().fold(f64::MIN, f64::max));
    writeln!(
        out,
        "\nPath, and its loss on the held-out rows of {FOLDS} folds:\n  {:>10}  {:>7}  {:>10}",
        "l1", "weights", "loss"
    )?;
    for at in (0..l1s.len()).filter(|&at| at.is_multiple_of(l1s.len().div_ceil(12)) || l1s[at] == chosen) {
        let bar = "#".repeat(((losses[at][0] - least) / (most - least) * BAR).ceil() as usize);
        let mark = if l1s[at] == chosen { "chosen" } else { &bar };
        writeln!(
            out,
            "  {:>10}  {:>7}  {:>10}  {mark}",
            rounded(l1s[at], 3),
            counts[at],
            rounded(losses[at][0], 5)
        )?;
    }
    Ok(())
}

pub(super) fn write(out: &mut dyn Write, model: &LinearModel, listed: usize) -> io::Result<()> {
    write_pairs(out, "", &[facts(model), run::of_model(model.report(), model.history())].concat())?;
    model.selection.iter().try_for_each(|selection| write_path(out, selection, model.options().l1))?;
    write_weights(out, model, listed)
}

pub(super) fn write_weights(out: &mut dyn Write, model: &LinearModel, listed: usize) -> io::Result<()> {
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
