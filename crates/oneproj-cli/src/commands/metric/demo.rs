//! The metric's part of `oneproj demo`: neighbours among measurements in thirteen different units.

use oneproj::Matrix;
use oneproj_models::linear::Features;
use oneproj_models::metric::{MetricOptions, MetricProblem, default_settings};
use oneproj_models::{Columns, Quality, Response, Targets};

use crate::failure::{Result, bail};
use crate::output;
use crate::text::write_pairs;

/// Thirteen measurements and the class, under a header. `data/README.md` has the credit.
const WINES: &str = include_str!("../../../data/wine.csv");
const MEASUREMENTS: usize = 13;
/// One wine in so many is held out.
const HELD_OUT: usize = 3;

pub fn run() -> Result<()> {
    let ((values, labels), (test_values, test_labels)) = (wines(false)?, wines(true)?);
    let known = values.rows();
    let features = Features::new(values, Columns::Numbered { first: None, count: MEASUREMENTS })?;
    let problem = MetricProblem::new(features, MetricOptions::default())?.with_labels(labels)?;
    let fit = problem.held_out(test_values, test_labels)?.fit(&default_settings(), &mut ())?;
    let Some(Quality { rows, accuracy: Some(after), accuracy_before: Some(before), .. }) = fit.held_out
    else {
        bail!("the demo's metric ended with {}", fit.report.status)
    };
    output::print(|out| {
        writeln!(
            out,
            "\nWhich grape is a wine from? A metric is learned from {MEASUREMENTS} measurements of {known} wines (the Wine"
        )?;
        writeln!(
            out,
            "data set of Forina et al.). The three nearest of them label {rows} others rightly this often:\n"
        )?;
        let share = |share: f64| format!("{:.1}%", 100.0 * share);
        write_pairs(out, "  ", &[("Euclidean distance", share(before)), ("learned metric", share(after))])?;
        writeln!(out, "\nOn your own table:\n")?;
        writeln!(out, "  oneproj metric data.csv --target label --test test.csv -o metric.safetensors")
    })
}

fn wines(is_held_out: bool) -> Result<(Matrix<'static>, Response<'static>)> {
    let (mut values, mut labels) = (Vec::new(), Vec::new());
    for (_, line) in WINES.lines().skip(1).enumerate().filter(|(row, _)| (row % HELD_OUT == 0) == is_held_out)
    {
        let cells = line.split(',').map(str::parse).collect::<Result<Vec<f64>, _>>()?;
        values.extend_from_slice(&cells[..MEASUREMENTS]);
        labels.push(cells[MEASUREMENTS]);
    }
    Ok((Matrix::dense(labels.len(), MEASUREMENTS, values)?, Response::new(Targets::Numbers(labels.into()))))
}
