//! `oneproj show`: what a model is, how its fit went, and which constraints hold it back; and its exports.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;
use oneproj_models::report::export::{self, Query};
use oneproj_models::report::{Points, Scorecard, page, write_summary};
use oneproj_models::{Model, write_atomically};

use crate::failure::Result;
use crate::output;
use crate::text::split_list;

/// The entries of a list that are shown without `--all`.
const LISTED: usize = 20;

#[derive(Args)]
pub struct Arguments {
    /// The model file
    model: PathBuf,
    /// List every weight and every binding constraint
    #[arg(long)]
    all: bool,
    /// Add scorecard points to every output: a score, its odds against the event, and the points that double them
    #[arg(long, value_name = "600,50,20", allow_hyphen_values = true)]
    points: Option<Points>,
    /// Also write the weights, the tariff or the components to a CSV file, with all their digits
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
    /// Also write a page of plots that needs no other file
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Also write a workbook of the tariff, with a sheet of formulas that scores rows
    #[arg(long, value_name = "FILE")]
    xlsx: Option<PathBuf>,
    /// Also write one SELECT that gives each row's prediction
    #[arg(long, value_name = "FILE")]
    sql: Option<PathBuf>,
    /// The table that the SELECT reads
    #[arg(long, value_name = "NAME", default_value = "data", requires = "sql")]
    table: String,
    /// Columns that the SELECT carries through
    #[arg(long, value_name = "A,B", requires = "sql")]
    keep: Vec<String>,
}

pub fn run(
    Arguments { model, all, points, csv, html, xlsx, sql, table, keep }: &Arguments,
) -> Result<ExitCode> {
    let paths: Vec<_> = [csv, html, xlsx, sql].into_iter().flat_map(Option::as_deref).collect();
    output::check_paths(&paths, &[model])?;
    let (model, points) = (Model::load(model)?, *points);
    let scorecard = points.map(|points| Scorecard::new(&model, points)).transpose()?;

    // All are made before any is written, so that one which cannot be leaves no others behind.
    let mut contents = Vec::new();
    if csv.is_some() {
        contents.push(export::csv(&model, points)?.into_bytes());
    }
    if html.is_some() {
        contents.push(page::of(&model, scorecard.as_ref())?.into_bytes());
    }
    if xlsx.is_some() {
        contents.push(oneproj_io::xlsx(&export::workbook(&model, points)?)?);
    }
    if sql.is_some() {
        let keep: Vec<String> = keep.iter().flat_map(|names| split_list(names)).collect();
        contents.push(export::sql(&model, Query { table, keep: &keep, points })?.into_bytes());
    }
    for (path, bytes) in paths.into_iter().zip(contents) {
        write_atomically(path, |file| file.write_all(&bytes))?;
    }
    output::print(|out| {
        write_summary(out, &model, if *all { usize::MAX } else { LISTED })?;
        scorecard.iter().try_for_each(|scorecard| scorecard.write(out))
    })?;
    Ok(ExitCode::SUCCESS)
}
