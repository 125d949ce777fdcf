//! What the reports of several kinds of model share.

use std::io::{self, Write};

use oneproj::{Loss, Parameter};

use super::text::{counted, rounded, write_pairs};
use crate::fit::Binding;
use crate::wire::{Classes, Roles, Summary};

/// How well a model fits its training rows.
pub(super) fn summary_facts(summary: &Summary) -> Vec<(&'static str, String)> {
    let figure = |value: Option<f64>, digits| value.map(|value| rounded(value, digits));
    let facts = [
        ("rows", Some(summary.rows.to_string())),
        ("weights", summary.repeats.map(|count| format!("read as counts of {count:.0} rows"))),
        ("degrees of freedom", Some(format!("{:.1}", summary.freedom))),
        ("deviance", figure(summary.deviance, 8)),
        ("dispersion", figure(summary.dispersion, 5)),
        ("log-likelihood", figure(summary.log_likelihood, 8)),
        ("AIC", figure(summary.aic, 8)),
    ];
    facts.into_iter().filter_map(|(label, text)| Some((label, text?))).collect()
}

/// The tails of these tests are approximate, so a tiny one has no digits to show.
pub(super) fn p_value(chance: f64) -> String {
    if chance < 1e-4 { "p < 0.0001".into() } else { format!("p = {}", rounded(chance, 2)) }
}

/// The columns that are not features, and the labels.
pub(super) fn role_facts(roles: &Roles, classes: Option<&Classes>) -> Vec<(&'static str, String)> {
    let labels = |classes: &Classes| match classes.count() {
        2 => format!("{} (-1), {} (+1)", classes.negative, classes.positive),
        _ => classes.labels().join(", "),
    };
    let facts = [
        ("target", roles.target.clone()),
        ("labels", classes.map(labels)),
        ("weight", roles.weight.clone()),
        ("offset", roles.offset.clone()),
        ("exposure", roles.exposure.clone()),
    ];
    facts.into_iter().filter_map(|(label, text)| Some((label, text?))).collect()
}

/// The constraints that bind, among so many `rows`.
pub fn write_binding(
    out: &mut dyn Write,
    binding: Vec<Binding>,
    rows: usize,
    listed: usize,
) -> io::Result<()> {
    let constraints = counted(rows, "constraint");
    match binding.len() {
        0 if rows == 0 => writeln!(out, "\nThere are no constraints."),
        0 => writeln!(out, "\n0 of {constraints} bind."),
        count => {
            let verb = if count == 1 { "binds" } else { "bind" };
            writeln!(
                out,
                "\n{count} of {constraints} {verb}. By multiplier (+ at an upper limit, - at a lower):"
            )?;
            let line = |binding: Binding| (format!("{:>12}", rounded(binding.multiplier, 4)), binding.text);
            write_list(out, binding.into_iter().map(line), listed)
        }
    }
}

/// The first so many `lines`, and a count of the others.
pub fn write_list(
    out: &mut dyn Write,
    mut lines: impl Iterator<Item = (impl AsRef<str>, String)>,
    listed: usize,
) -> io::Result<()> {
    write_pairs(out, "  ", &lines.by_ref().take(listed).collect::<Vec<_>>())?;
    match lines.count() {
        0 => Ok(()),
        more => writeln!(out, "  and {more} more, which --all lists"),
    }
}

pub(super) fn describe(loss: Loss) -> String {
    match loss.parameter() {
        Some(Parameter { name, value, .. }) if name == loss.name() => format!("{name} {value}"),
        Some(Parameter { name, value, .. }) => format!("{}, {name} {value}", loss.name()),
        None => loss.name().into(),
    }
}
