//! `oneproj show`: what a model is, how its fit went, and which constraints hold it back.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;
use oneproj_io::csv_text;
use oneproj_models::linear::LinearModel;
use oneproj_models::report::linear::terms;
use oneproj_models::report::{write_binding, write_summary};
use oneproj_models::{Model, write_atomically};

use crate::failure::Result;
use crate::output;
use crate::text::exact;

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
    let (binding, rows) = match &model {
        Model::Metric(model) => {
            return super::metric::show::run(model, csv.as_deref(), listed).map(|()| ExitCode::SUCCESS);
        }
        Model::Shape(model) => {
            csv.iter().try_for_each(|path| {
                write_atomically(path, |file| super::shape::tariff::write(file, model))
            })?;
            (model.binding(), model.multipliers().len())
        }
        Model::Linear(model) => {
            csv.iter().try_for_each(|path| write_atomically(path, |file| write_weights(file, model)))?;
            (model.binding(), model.multipliers().len())
        }
    };
    output::print(|out| {
        write_summary(out, &model, listed).and_then(|()| write_binding(out, binding, rows, listed))
    })?;
    Ok(ExitCode::SUCCESS)
}

fn write_weights(out: &mut dyn Write, model: &LinearModel) -> io::Result<()> {
    writeln!(out, "feature,weight")?;
    terms(model).try_for_each(|(name, weight)| writeln!(out, "{},{}", csv_text(&name), exact(weight)))
}
