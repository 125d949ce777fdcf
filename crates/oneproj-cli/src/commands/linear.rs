//! `oneproj linear`: a linear model whose weights obey linear constraints.

use std::process::ExitCode;

use clap::Args;
use oneproj::Settings;
use oneproj_models::linear::{LinearOptions, LinearProblem};
use oneproj_models::stream::Task;
use serde_json::json;

use crate::failure::Result;
use crate::fitting::{FitFlags, LossFlags};
use crate::input::{BoundFlags, ConstraintFlags, DataFlags, Files};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    data: DataFlags,
    #[command(flatten, next_help_heading = "Model")]
    loss: LossFlags,
    /// Add B sum |w| to the mean loss, which makes some weights exactly zero; "auto" chooses B by cross-validation
    #[arg(long, value_name = "B", allow_hyphen_values = true, value_parser = l1)]
    l1: Option<L1>,
    /// Add (B/2) |w|^2 to the mean loss
    #[arg(long, value_name = "B", default_value_t = 0.0, allow_hyphen_values = true)]
    l2: f64,
    /// Columns whose cells are codes of categories; these and text get one weight a level, named A[level]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    categorical: Vec<String>,
    /// Fit no intercept
    #[arg(long)]
    no_intercept: bool,
    #[command(flatten)]
    constraints: ConstraintFlags,
    #[command(flatten)]
    bounds: BoundFlags,
    #[command(flatten, next_help_heading = "Output")]
    fit: FitFlags,
}

#[derive(Clone, Copy)]
enum L1 {
    Given(f64),
    Auto,
}

fn l1(text: &str) -> std::result::Result<L1, &'static str> {
    if text == "auto" {
        Ok(L1::Auto)
    } else {
        text.parse().map(L1::Given).map_err(|_| "it must be a number, or auto")
    }
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let Arguments { data, categorical, .. } = arguments;
    let mut options = LinearOptions::default();
    (options.loss, options.l2, options.intercept) =
        (arguments.loss.loss()?, arguments.l2, !arguments.no_intercept);
    match arguments.l1 {
        Some(L1::Given(l1)) => options.l1 = l1,
        l1 => options.chooses_l1 = l1.is_some(),
    }
    options.validate()?;
    let (class_order, quantiles) = (arguments.loss.class_order()?, arguments.loss.quantiles());
    let job = arguments.fit.check(
        Settings::default(),
        data,
        arguments.constraints.paths().chain(arguments.bounds.paths()),
    )?;
    let if_unbounded = match options.l2 + options.l1 > 0.0 || options.chooses_l1 {
        false => "Add a penalty, such as --l2 1e-4.",
        true => "--l1 and --l2 do not hold the intercept back: check the targets, or use --no-intercept.",
    };
    let reader = job.reader().with_codes(categorical);
    if data.stream.is_on() {
        let (constraints, width) = arguments.constraints.read(&data.reading)?;
        let task = Task::linear(options, arguments.bounds.add_to(constraints, &data.reading)?)
            .with_width(data.width.or(width))
            .with_categorical(categorical.clone())
            .with_quantiles(&quantiles);
        let mut choices = arguments.constraints.describe()?;
        (choices["loss"], choices["l2"], choices["no-intercept"]) =
            (json!(options.loss), json!(options.l2), json!(!options.intercept));
        arguments.bounds.describe(&mut choices)?;
        if options.l1 > 0.0 {
            choices["l1"] = json!(options.l1);
        }
        if !categorical.is_empty() {
            choices["categorical"] = json!(categorical);
        }
        let files = Files::new(data, options.loss.is_classification(), reader)
            .with_categories(categorical)
            .with_class_order(class_order);
        return job.run(if_unbounded, |settings, observer| files.fit(&task, &choices, settings, observer));
    }

    let ((training, roles), has_labels) = (data.read(&reader)?, options.loss.is_classification());
    let (constraints, width) = arguments.constraints.read(&data.reading)?;
    let mut response = training.response(&roles, has_labels)?;
    response.class_order = class_order;
    let mut columns = training.columns(&roles, data)?;
    let categories = training.categories(&columns, categorical)?;
    let problem = if categories.is_empty() {
        let features = training.features(&roles, data, width)?;
        columns = features.columns().clone();
        LinearProblem::new(features, response, options)
    } else {
        let frame = training.frame_like(&columns)?;
        LinearProblem::of_frame(&frame, response, options, categorical)
    };

    let mut problem = problem
        .map_err(|error| training.blame(error))?
        .with_quantiles(&quantiles)
        .subject_to(arguments.bounds.add_to(constraints, &data.reading)?)
        .map_err(|error| arguments.constraints.blame(error))?;
    let test = data.read_test(&reader.expecting(&columns, |column| problem.declared(column)))?;
    if let Some(test) = &test {
        let rows = test.chunk_like(&columns, &categories, test.response(&roles, has_labels)?)?;
        problem = problem.held_out(rows).map_err(|error| test.blame(error))?;
    }
    job.run(if_unbounded, |settings, observer| problem.fit_any(settings, observer))
}
