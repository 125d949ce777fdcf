//! `oneproj show`: what a model is, how its fit went, and which constraints hold it back.

use std::borrow::Cow;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;
use oneproj::{Loss, Parameter};
use oneproj_io::csv_text;
use oneproj_models::linear::LinearModel;
use oneproj_models::{Binding, Classes, Model, Roles, write_atomically};

use crate::failure::Result;
use crate::fitting::report;
use crate::output;
use crate::text::{counted, exact, rounded, write_pairs};

/// The entries of a list that are shown without `--all`.
const LISTED: usize = 20;

#[derive(Args)]
pub struct Arguments {
    /// The model file
    model: PathBuf,
    /// List every weight and every binding constraint
    #[arg(long)]
    all: bool,
    /// Also write the weights, the tariff or the components to a CSV file, with all their digits
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
    /// Also write a page of plots that needs no other file
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

pub fn run(Arguments { model, all, csv, html }: &Arguments) -> Result<ExitCode> {
    output::check_paths(&csv.iter().chain(html).map(PathBuf::as_path).collect::<Vec<_>>(), &[model])?;
    let listed = if *all { usize::MAX } else { LISTED };
    let model = Model::load(model)?;
    if let Some(path) = html {
        let page = crate::page::of(&model)?;
        write_atomically(path, |file| file.write_all(page.as_bytes()))?;
    }
    match model {
        Model::Metric(model) => super::metric::show::run(&model, csv.as_deref(), listed)?,
        Model::Shape(model) => {
            if let Some(path) = csv {
                write_atomically(path, |file| super::shape::show::write_tariff(file, &model))?;
            }
            output::print(|out| super::shape::show::write_text(out, &model, listed))?;
        }
        Model::Linear(model) => {
            if let Some(path) = csv {
                write_atomically(path, |file| write_weights(file, &model))?;
            }
            output::print(|out| write_linear(out, &model, listed))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// The intercept, if there is one, and the weights.
fn terms(model: &LinearModel) -> impl Iterator<Item = (Cow<'_, str>, f64)> {
    let intercept = model.options().intercept.then(|| ("(intercept)".into(), model.intercept()));
    let weights =
        model.weights().iter().enumerate().map(|(column, &weight)| (model.names().name(column), weight));
    intercept.into_iter().chain(weights)
}

fn write_weights(out: &mut dyn Write, model: &LinearModel) -> io::Result<()> {
    writeln!(out, "feature,weight")?;
    terms(model).try_for_each(|(name, weight)| writeln!(out, "{},{}", csv_text(&name), exact(weight)))
}

/// The columns that are not features, and the labels.
pub(super) fn role_facts(roles: &Roles, classes: Option<&Classes>) -> Vec<(&'static str, String)> {
    let facts = [
        ("target", roles.target.clone()),
        ("labels", classes.map(|classes| format!("{} (-1), {} (+1)", classes.negative, classes.positive))),
        ("weight", roles.weight.clone()),
        ("offset", roles.offset.clone()),
        ("exposure", roles.exposure.clone()),
    ];
    facts.into_iter().filter_map(|(label, text)| Some((label, text?))).collect()
}

pub fn linear_facts(model: &LinearModel) -> Vec<(&'static str, String)> {
    let columns = if model.options().standardise { ", on standardised columns" } else { "" };
    let mut facts = vec![
        ("model", format!("linear, of {}", counted(model.columns().count(), "feature"))),
        ("loss", describe(model.options().loss)),
        ("l2", exact(model.options().l2) + columns),
    ];
    facts.extend(role_facts(model.roles(), model.classes()));
    facts.push(("method", model.settings().method.to_string()));
    facts
}

fn write_linear(out: &mut dyn Write, model: &LinearModel, listed: usize) -> io::Result<()> {
    write_pairs(out, "", &[linear_facts(model), report::of_model(model.report(), model.history())].concat())?;
    writeln!(out, "\nWeights:")?;
    write_list(
        out,
        terms(model).map(|(name, weight)| (name, format!("{:>12}", rounded(weight, 6)))),
        listed,
    )?;
    write_binding(out, model.binding(), model.multipliers().len(), listed)
}

pub(super) fn write_binding(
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

pub(super) fn write_list(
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
