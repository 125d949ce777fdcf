//! `oneproj apply`: a model's predictions for new rows.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;
use oneproj_io::{csv_text, write_npy};
use oneproj_models::{Model, Predictions, write_atomically};

use crate::failure::Result;
use crate::input::ReadFlags;
use crate::output::{self, Format};
use crate::text::exact;

#[derive(Args)]
pub struct Arguments {
    /// The model file
    model: PathBuf,
    /// The rows to predict; a table's columns are matched by name
    data: PathBuf,
    /// A .csv or .npy file to write [default: CSV on standard output]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    #[command(flatten)]
    reading: ReadFlags,
}

pub fn run(Arguments { model, data, output, reading }: &Arguments) -> Result<ExitCode> {
    let output = output.as_deref().filter(|path| path.as_os_str() != "-");
    let write = match output.map(Format::of).transpose()? {
        Some(Format::Npy) => write_array,
        _ => write_table,
    };
    output::check_paths(output.as_slice(), &[model, data])?;
    let model = Model::load(model)?;
    let input = reading.reader(0).predicting(&model).read(data)?;
    let predictions = match &model {
        Model::Metric(model) => {
            let rows = model.transform(&input.features_like(model.columns())?, 0);
            Predictions::Rows(rows.map_err(|error| input.blame(error))?)
        }
        Model::Shape(model) => {
            let frame = input.frame_like(model.columns())?;
            let warnings = model.warnings(&frame).map_err(|error| input.blame(error))?;
            warnings.iter().for_each(|warning| output::say(format_args!("warning: {warning}")));
            model.predict(&frame, &input.offsets(model.roles())?).map_err(|error| input.blame(error))?
        }
        Model::Linear(model) => {
            let (columns, categories) = (model.columns(), model.categories());
            let offsets = input.offsets(model.roles())?;
            let scored = if categories.is_empty() {
                model.scores(&input.features_like(columns)?, &offsets).map(|scores| (scores, Vec::new()))
            } else {
                model.frame_scores(&input.frame_like(columns)?, &offsets)
            };
            let (scores, warnings) = scored.map_err(|error| input.blame(error))?;
            warnings.iter().for_each(|warning| output::say(format_args!("warning: {warning}")));
            model.predict(&scores)
        }
    };
    input.empty_rows().inspect(|warning| output::say(format_args!("warning: {warning}")));
    match output {
        Some(path) => write_atomically(path, |file| write(file, &predictions))?,
        None => output::print(|out| write(out, &predictions))?,
    }
    Ok(ExitCode::SUCCESS)
}

fn write_table(out: &mut dyn Write, predictions: &Predictions) -> io::Result<()> {
    match predictions {
        Predictions::Rows(rows) => {
            let names: Vec<_> = (1..=rows.cols()).map(|number| format!("component{number}")).collect();
            writeln!(out, "{}", names.join(","))?;
            (0..rows.rows()).try_for_each(|row| {
                let cells: Vec<_> = rows.row(row).entries().map(|entry| exact(entry.1)).collect();
                writeln!(out, "{}", cells.join(","))
            })
        }
        Predictions::Values(values) => {
            writeln!(out, "prediction")?;
            values.iter().try_for_each(|&value| writeln!(out, "{}", exact(value)))
        }
        Predictions::Labels { classes, is_positive, probabilities } => {
            let labels = [csv_text(&classes.negative), csv_text(&classes.positive)];
            let mut labels = is_positive.iter().map(|&is_positive| &labels[usize::from(is_positive)]);
            let Some(probabilities) = probabilities else {
                writeln!(out, "prediction")?;
                return labels.try_for_each(|label| writeln!(out, "{label}"));
            };
            writeln!(out, "prediction,probability")?;
            labels
                .zip(probabilities)
                .try_for_each(|(label, &chance)| writeln!(out, "{label},{}", exact(chance)))
        }
    }
}

/// The table's columns as numbers. Labels that are words become 0 and 1.
fn write_array(out: &mut dyn Write, predictions: &Predictions) -> io::Result<()> {
    match predictions {
        Predictions::Rows(rows) => {
            let entries = (0..rows.rows()).flat_map(|row| rows.row(row).entries());
            write_npy(out, &[rows.rows(), rows.cols()], &entries.map(|entry| entry.1).collect::<Vec<_>>())
        }
        Predictions::Values(values) => write_npy(out, &[values.len()], values),
        Predictions::Labels { classes, is_positive, probabilities } => {
            let labels = classes.as_numbers().unwrap_or([0.0, 1.0]);
            let labels = is_positive.iter().map(|&is_positive| labels[usize::from(is_positive)]);
            let Some(probabilities) = probabilities else {
                return write_npy(out, &[labels.len()], &labels.collect::<Vec<_>>());
            };
            let rows: Vec<[f64; 2]> =
                labels.zip(probabilities).map(|(label, &chance)| [label, chance]).collect();
            write_npy(out, &[rows.len(), 2], rows.as_flattened())
        }
    }
}
