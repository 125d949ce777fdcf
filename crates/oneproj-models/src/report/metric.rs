//! A metric as text.

use std::io::{self, Write};

use super::parts::write_list;
use super::run;
use super::text::{counted, rounded, write_pairs};
use crate::metric::MetricModel;

/// For each feature, what one unit of it adds to each component.
pub fn loadings(model: &MetricModel) -> Vec<Vec<f64>> {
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

pub fn write(out: &mut dyn Write, model: &MetricModel, listed: usize) -> io::Result<()> {
    write_pairs(out, "", &[facts(model), run::of_model(model.report(), model.history())].concat())?;

    writeln!(out, "\nThe distance that one unit of each feature makes:")?;
    let line = |(feature, length)| (model.columns().name(feature), format!("{:>12}", rounded(length, 6)));
    write_list(out, unit_distances(model).into_iter().enumerate().map(line), listed)
}
