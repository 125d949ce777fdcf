//! `oneproj show`: what a model is, how its fit went, and which constraints hold it back.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;
use oneproj_models::report::{export, page, write_summary};
use oneproj_models::{Model, write_atomically};

use crate::failure::Result;
use crate::output;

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
        let page = page::of(&model)?;
        write_atomically(path, |file| file.write_all(page.as_bytes()))?;
    }
    if let Some(path) = csv {
        write_atomically(path, |file| export::write_csv(file, &model))?;
    }
    output::print(|out| write_summary(out, &model, listed))?;
    Ok(ExitCode::SUCCESS)
}
