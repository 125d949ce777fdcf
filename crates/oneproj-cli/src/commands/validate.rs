//! `oneproj validate`: a model's predictions beside the targets of any rows.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;
use oneproj_models::report::{Validated, page};

use oneproj_models::{Model, write_atomically};

use crate::failure::{Result, bail};
use crate::input::ReadFlags;
use crate::output;

#[derive(Args)]
pub struct Arguments {
    /// The model file
    model: PathBuf,
    /// The rows, with their targets; a table's columns are matched by name
    data: PathBuf,
    /// Also write a page of plots that needs no other file
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Print the figures as one JSON object
    #[arg(long)]
    json: bool,
    /// The column of targets [default: the fit's]
    #[arg(long, value_name = "COL")]
    target: Option<String>,
    /// The column of row weights [default: the fit's]
    #[arg(long, value_name = "COL")]
    weight: Option<String>,
    /// Weigh all rows alike, though the fit did not
    #[arg(long, conflicts_with = "weight")]
    no_weight: bool,
    #[command(flatten)]
    reading: ReadFlags,
}

pub fn run(
    Arguments { model, data, html, json, target, weight, no_weight, reading }: &Arguments,
) -> Result<ExitCode> {
    output::check_paths(html.as_deref().as_slice(), &[model, data])?;
    let model = Model::load(model)?;
    if let Model::Metric(_) = model {
        bail!("a metric has no targets to validate; `oneproj metric --test` measures one");
    }
    let mut roles = model.roles().clone();
    roles.target = target.clone().or(roles.target);
    roles.weight = weight.clone().or(roles.weight).filter(|_| !no_weight);

    let input = reading.reader(0).like(&model).read(data)?;
    let response = input.response(&roles, model.classes().is_some())?;
    let rows = input.chunk_for(&model, response)?;
    let validation = Validated::new(&model, &rows).map_err(|error| input.blame(error))?;
    validation.warnings().iter().for_each(|warning| output::say(format_args!("warning: {warning}")));
    if let Some(path) = html {
        write_atomically(path, |file| file.write_all(page::of_validation(&model, &validation).as_bytes()))?;
    }
    output::print(|out| match json {
        true => writeln!(out, "{}", serde_json::to_string(&validation)?),
        false => validation.write(out),
    })?;
    Ok(ExitCode::SUCCESS)
}
