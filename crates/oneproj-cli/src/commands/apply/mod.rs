//! `oneproj apply`: a model's predictions for new rows, and why they are so.

mod table;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;
use oneproj_models::report::{Explanation, Points};
use oneproj_models::{Model, Predictions, Response, write_atomically};

use self::table::{Column, Table};
use crate::failure::{Result, bail};
use crate::input::{Input, ReadFlags};
use crate::output::{self, Format};
use crate::text::{heading, split_list};

#[derive(Args)]
pub struct Arguments {
    /// The model file
    model: PathBuf,
    /// The rows to predict; a table's columns are matched by name
    data: PathBuf,
    /// A .csv or .npy file to write [default: CSV on standard output]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// Columns of the data to carry through, such as an identifier
    #[arg(long, value_name = "A,B")]
    keep: Vec<String>,
    /// Add the columns lower and upper: a confidence interval of the prediction or probability, such as 0.95
    #[arg(long, value_name = "LEVEL")]
    interval: Option<f64>,
    /// Add scorecard points: a score, its odds against the event, and the points that double them
    #[arg(long, value_name = "600,50,20", allow_hyphen_values = true)]
    points: Option<Points>,
    /// Add each term's part of the score
    #[arg(long)]
    explain: bool,
    /// Add the names of the N terms that raise the score most above the mean training row's
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    reasons: Option<usize>,
    #[command(flatten)]
    reading: ReadFlags,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let Arguments { model, data, output, keep, reasons, reading, .. } = arguments;
    let output = output.as_deref().filter(|path| path.as_os_str() != "-");
    let write = match output.map(Format::of).transpose()? {
        Some(Format::Npy) if !keep.is_empty() || reasons.is_some() => {
            bail!("--keep and --reasons give text, which a .npy file cannot hold; name a .csv file")
        }
        Some(Format::Npy) => Table::write_array,
        _ => Table::write_csv,
    };
    output::check_paths(output.as_slice(), &[model, data])?;
    let (model, keep) =
        (Model::load(model)?, Vec::from_iter(keep.iter().flat_map(|names| split_list(names))));
    arguments.points.map(|points| points.check(&model)).transpose()?;
    let input = reading.reader(0).predicting(&model).keeping(&keep, model.roles()).read(data)?;

    let mut table = Table::default();
    for name in &keep {
        let (name, (texts, codes)) = input.spelt(name)?;
        table.push(name, Column::Text(texts, Vec::new(), codes));
    }
    let warnings = predict(&mut table, &model, &input, arguments)?;
    if arguments.explain || reasons.is_some() {
        explain(&mut table, &model, &input, arguments)?;
    }
    if let Some(name) = table.repeated_name() {
        bail!("the output would have two columns named {name:?}; rename that of the data, or keep it once");
    }
    warnings
        .into_iter()
        .chain(input.empty_rows())
        .for_each(|warning| output::say(format_args!("warning: {warning}")));
    match output {
        Some(path) => write_atomically(path, |file| write(&table, file))?,
        None => output::print(|out| write(&table, out))?,
    }
    Ok(ExitCode::SUCCESS)
}

/// Adds the predictions, and any intervals and points. Returns the warnings.
fn predict(table: &mut Table, model: &Model, input: &Input, arguments: &Arguments) -> Result<Vec<String>> {
    let (columns, interval, blame) = (model.columns(), arguments.interval, |error| input.blame(error));
    let (loss, (scores, warnings), limits) = match model {
        Model::Metric(_) if interval.is_some() => bail!("a metric has no intervals; leave out --interval"),
        Model::Metric(model) => {
            table.push_predictions(Predictions::Rows(
                model.transform(&input.features_like(columns)?, 0).map_err(blame)?,
            ));
            return Ok(Vec::new());
        }
        Model::Joint(_) if interval.is_some() => {
            bail!("a model of several classes or quantiles has no intervals; leave out --interval")
        }
        Model::Joint(joint) => {
            let rows = input.chunk_for(model, Response::unknown(input.offsets(model.roles())?))?;
            let scores = joint.scores(&rows).map_err(blame)?;
            let headings =
                |figure, names: Vec<String>| names.iter().map(|name| heading(figure, Some(name))).collect();
            if let Some(classes) = model.classes() {
                table.push_labels(classes, scores.likeliest());
                table.push_rows(headings("probability", classes.labels()), &scores.probabilities());
            } else {
                table.push_rows(headings("prediction", joint.names()), &scores.values);
            }
            return Ok(scores.warnings);
        }
        Model::Shape(model) => {
            let (frame, offsets) = (input.frame_like(columns)?, input.offsets(model.roles())?);
            let scored =
                (model.scores(&frame, &offsets).map_err(blame)?, model.warnings(&frame).map_err(blame)?);
            (model.options().loss, scored, interval.map(|level| model.intervals(&frame, &offsets, level)))
        }
        Model::Linear(model) if model.categories().is_empty() => {
            let (features, offsets) = (input.features_like(columns)?, input.offsets(model.roles())?);
            let scored = (model.scores(&features, &offsets).map_err(blame)?, Vec::new());
            (model.options().loss, scored, interval.map(|level| model.intervals(&features, &offsets, level)))
        }
        Model::Linear(model) => {
            let (frame, offsets) = (input.frame_like(columns)?, input.offsets(model.roles())?);
            let scored = model.frame_scores(&frame, &offsets).map_err(blame)?;
            (
                model.options().loss,
                scored,
                interval.map(|level| model.frame_intervals(&frame, &offsets, level)),
            )
        }
    };
    table.push_predictions(Predictions::of(&scores, loss, model.classes()));
    if let Some(limits) = limits.transpose().map_err(blame)? {
        table.push_rows(vec!["lower".into(), "upper".into()], limits.as_flattened());
    }
    if let Some(points) = arguments.points {
        table.push("points", Column::Numbers(scores.iter().map(|&score| points.of_score(score)).collect()));
    }
    Ok(warnings)
}

/// Adds the parts of each score, or the reasons for it, or both.
fn explain(table: &mut Table, model: &Model, input: &Input, arguments: &Arguments) -> Result<()> {
    let frame = input.frame_like(model.columns())?;
    for (score, part) in model.scores() {
        let explanation = Explanation::new(part, &frame).map_err(|error| input.blame(error))?;
        let heading = |figure: &str| heading(figure, score.as_deref());
        if arguments.explain {
            table.push(heading("intercept"), Column::Numbers(vec![explanation.intercept; frame.rows()]));
            let names = explanation.terms.iter().map(|term| heading(&format!("effect_{term}")));
            table.push_rows(names.collect(), &explanation.parts);
        }
        if let Some(count) = arguments.reasons {
            let reasons = explanation.reasons(count)?;
            for at in 0..count {
                let codes = reasons.iter().skip(at).step_by(count).copied().collect();
                table.push(
                    heading(&format!("reason{}", at + 1)),
                    Column::Text(explanation.terms.clone(), Vec::new(), codes),
                );
            }
        }
    }
    Ok(())
}
