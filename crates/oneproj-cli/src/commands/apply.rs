//! `oneproj apply`: a model's predictions for new rows.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;
use oneproj_io::{csv_text, write_npy};
use oneproj_models::{Classes, Model, Predictions, write_atomically};

use crate::failure::{Result, bail};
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
    /// Add the columns lower and upper: a confidence interval of the prediction or probability, such as 0.95
    #[arg(long, value_name = "LEVEL")]
    interval: Option<f64>,
    #[command(flatten)]
    reading: ReadFlags,
}

pub fn run(Arguments { model, data, output, interval, reading }: &Arguments) -> Result<ExitCode> {
    let output = output.as_deref().filter(|path| path.as_os_str() != "-");
    let write = match output.map(Format::of).transpose()? {
        Some(Format::Npy) => write_array,
        _ => write_table,
    };
    output::check_paths(output.as_slice(), &[model, data])?;
    let model = Model::load(model)?;
    let input = reading.reader(0).predicting(&model).read(data)?;
    let mut limits = None;
    let predictions = match &model {
        Model::Metric(_) if interval.is_some() => {
            bail!("a metric has no intervals; leave out --interval")
        }
        Model::Metric(model) => {
            let rows = model.transform(&input.features_like(model.columns())?, 0);
            Predictions::Rows(rows.map_err(|error| input.blame(error))?)
        }
        Model::Shape(model) => {
            let frame = input.frame_like(model.columns())?;
            let warnings = model.warnings(&frame).map_err(|error| input.blame(error))?;
            warnings.iter().for_each(|warning| output::say(format_args!("warning: {warning}")));
            let offsets = input.offsets(model.roles())?;
            limits = interval
                .map(|level| model.intervals(&frame, &offsets, level))
                .transpose()
                .map_err(|error| input.blame(error))?;
            model.predict(&frame, &offsets).map_err(|error| input.blame(error))?
        }
        Model::Linear(model) => {
            let (columns, categories) = (model.columns(), model.categories());
            let offsets = input.offsets(model.roles())?;
            let scored = if categories.is_empty() {
                let features = input.features_like(columns)?;
                limits = interval
                    .map(|level| model.intervals(&features, &offsets, level))
                    .transpose()
                    .map_err(|error| input.blame(error))?;
                model.scores(&features, &offsets).map(|scores| (scores, Vec::new()))
            } else {
                let frame = input.frame_like(columns)?;
                limits = interval
                    .map(|level| model.frame_intervals(&frame, &offsets, level))
                    .transpose()
                    .map_err(|error| input.blame(error))?;
                model.frame_scores(&frame, &offsets)
            };
            let (scores, warnings) = scored.map_err(|error| input.blame(error))?;
            warnings.iter().for_each(|warning| output::say(format_args!("warning: {warning}")));
            model.predict(&scores)
        }
    };
    input.empty_rows().inspect(|warning| output::say(format_args!("warning: {warning}")));
    match output {
        Some(path) => write_atomically(path, |file| write(file, &Table::new(&predictions, limits)))?,
        None => output::print(|out| write(out, &Table::new(&predictions, limits)))?,
    }
    Ok(ExitCode::SUCCESS)
}

/// Any labels, and then columns of numbers.
struct Table<'a> {
    labels: Option<(&'a Classes, &'a [bool])>,
    names: Vec<String>,
    rows: usize,
    /// Row after row.
    numbers: Vec<f64>,
}

impl<'a> Table<'a> {
    fn new(predictions: &'a Predictions, limits: Option<Vec<[f64; 2]>>) -> Self {
        let (labels, name, values) = match predictions {
            Predictions::Rows(rows) => {
                let names = (1..=rows.cols()).map(|number| format!("component{number}")).collect();
                let numbers = (0..rows.rows()).flat_map(|row| rows.row(row).entries()).map(|entry| entry.1);
                return Self { labels: None, names, rows: rows.rows(), numbers: numbers.collect() };
            }
            Predictions::Values(values) => (None, "prediction", Some(values)),
            Predictions::Labels { classes, is_positive, probabilities } => {
                (Some((*classes, &is_positive[..])), "probability", probabilities.as_ref())
            }
        };
        let names = values.map(|_| name).into_iter().chain(limits.iter().flat_map(|_| ["lower", "upper"]));
        let rows = values.map_or(labels.map_or(0, |labels| labels.1.len()), Vec::len);
        let row = |row: usize| {
            values.map(|values| values[row]).into_iter().chain(limits.iter().flat_map(move |it| it[row]))
        };
        Self {
            labels,
            names: names.map(String::from).collect(),
            rows,
            numbers: (0..rows).flat_map(row).collect(),
        }
    }

    fn numbers(&self, row: usize) -> impl Iterator<Item = f64> {
        self.numbers[row * self.names.len()..][..self.names.len()].iter().copied()
    }
}

fn write_table(out: &mut dyn Write, table: &Table) -> io::Result<()> {
    let names = table.labels.map(|_| "prediction".to_owned()).into_iter().chain(table.names.clone());
    writeln!(out, "{}", names.collect::<Vec<_>>().join(","))?;
    (0..table.rows).try_for_each(|row| {
        let label = table.labels.map(|(classes, is_positive)| {
            csv_text(if is_positive[row] { &classes.positive } else { &classes.negative }).into_owned()
        });
        writeln!(
            out,
            "{}",
            label.into_iter().chain(table.numbers(row).map(exact)).collect::<Vec<_>>().join(",")
        )
    })
}

/// Labels that are words become 0 and 1. A lone column of predictions is a vector.
fn write_array(out: &mut dyn Write, table: &Table) -> io::Result<()> {
    let labels =
        table.labels.map(|(classes, is_positive)| (classes.as_numbers().unwrap_or([0.0, 1.0]), is_positive));
    let label = |row: usize| labels.map(|(numbers, is_positive)| numbers[usize::from(is_positive[row])]);
    let all: Vec<f64> =
        (0..table.rows).flat_map(|row| label(row).into_iter().chain(table.numbers(row))).collect();
    match &table.names[..] {
        [] if labels.is_some() => write_npy(out, &[table.rows], &all),
        [name] if name == "prediction" => write_npy(out, &[table.rows], &all),
        names => write_npy(out, &[table.rows, names.len() + usize::from(labels.is_some())], &all),
    }
}
