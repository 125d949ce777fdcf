//! The metric's part of `oneproj show`.

use std::io::{self, Write};
use std::path::Path;

use oneproj_io::csv_text;
use oneproj_models::metric::MetricModel;
use oneproj_models::report::{self, write_list};
use oneproj_models::write_atomically;

use crate::failure::Result;
use crate::output;
use crate::text::{counted, exact, rounded, write_pairs};

pub fn run(model: &MetricModel, csv: Option<&Path>, listed: usize) -> Result<()> {
    if let Some(path) = csv {
        write_atomically(path, |file| write_components(file, model))?;
    }
    output::print(|out| describe(out, model, listed))
}

/// For each feature, what one unit of it adds to each component.
fn loadings(model: &MetricModel) -> Vec<Vec<f64>> {
    let components = model.components();
    let mut loadings = vec![Vec::new(); components.cols()];
    for (feature, value) in (0..components.rows()).flat_map(|row| components.row(row).entries()) {
        loadings[feature].push(value);
    }
    loadings
}

/// The distance that one unit of each feature makes.
pub fn unit_distances(model: &MetricModel) -> Vec<f64> {
    loadings(model).into_iter().map(|values| values.into_iter().fold(0.0, f64::hypot)).collect()
}

fn write_components(out: &mut dyn Write, model: &MetricModel) -> io::Result<()> {
    let names: String = (1..=model.components().rows()).map(|number| format!(",component{number}")).collect();
    writeln!(out, "feature{names}")?;
    loadings(model).iter().enumerate().try_for_each(|(feature, values)| {
        let cells: Vec<_> = values.iter().map(|&value| exact(value)).collect();
        writeln!(out, "{},{}", csv_text(&model.columns().name(feature)), cells.join(","))
    })
}

pub fn facts(model: &MetricModel) -> Vec<(&'static str, String)> {
    let (lesson, components) = (model.lesson(), model.components());
    let (features, outputs) =
        (counted(components.cols(), "feature"), counted(components.rows(), "component"));
    let chosen = if model.options().l2.is_some() { "" } else { ", chosen from the data" };
    let facts = [
        ("model", Some(format!("metric, from {features} to {outputs}"))),
        ("learned from", Some(format!("{} ({})", lesson.source, counted(lesson.tuples, "tuple")))),
        ("loss", Some(model.options().loss.name().into())),
        ("l2", Some(rounded(lesson.l2, 6) + chosen)),
        ("prior", Some(lesson.prior.clone().unwrap_or_else(|| "zero".into()))),
        ("similar under", model.threshold().map(|distance| rounded(distance, 6))),
        ("file holds", (model.sampled_rows() > 0).then(|| counted(model.sampled_rows(), "training row"))),
        ("method", Some(model.settings().method.to_string())),
    ];
    facts.into_iter().filter_map(|(label, text)| Some((label, text?))).collect()
}

fn describe(out: &mut dyn Write, model: &MetricModel, listed: usize) -> io::Result<()> {
    write_pairs(out, "", &[facts(model), report::run::of_model(model.report(), model.history())].concat())?;

    writeln!(out, "\nThe distance that one unit of each feature makes:")?;
    let line = |(feature, length)| (model.columns().name(feature), format!("{:>12}", rounded(length, 6)));
    write_list(out, unit_distances(model).into_iter().enumerate().map(line), listed)
}
