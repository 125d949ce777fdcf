//! `oneproj linear`: a linear model whose weights obey linear constraints.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use clap::Args;
use oneproj::Settings;
use oneproj_models::linear::{LinearOptions, LinearProblem};

use crate::failure::{Result, bail};
use crate::fitting::{FitFlags, LossFlags};
use crate::input::{ConstraintFlags, ReadFlags, RoleFlags};

#[derive(Args)]
pub struct Arguments {
    /// The rows to fit: CSV, TSV, Parquet, LIBSVM or .npz; - is standard input
    data: PathBuf,
    #[command(flatten)]
    roles: RoleFlags,
    /// The columns to use, in this order [default: all that have no other role]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    features: Vec<String>,
    /// The number of features of a LIBSVM file, whose last ones may never occur
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    width: Option<usize>,
    #[command(flatten)]
    reading: ReadFlags,
    /// Also report the model's quality on these held-out rows
    #[arg(long, value_name = "DATA")]
    test: Option<PathBuf>,
    #[command(flatten)]
    loss: LossFlags,
    /// Add (B/2) |w|^2 to the mean loss
    #[arg(long, value_name = "B", default_value_t = 0.0, allow_hyphen_values = true)]
    l2: f64,
    /// Fit no intercept
    #[arg(long)]
    no_intercept: bool,
    #[command(flatten)]
    constraints: ConstraintFlags,
    #[command(flatten, next_help_heading = "Output")]
    fit: FitFlags,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let Arguments { data, reading, test, .. } = arguments;
    let mut options = LinearOptions::default();
    (options.loss, options.l2, options.intercept) =
        (arguments.loss.loss()?, arguments.l2, !arguments.no_intercept);
    options.validate()?;
    let inputs = [data].into_iter().chain(test).map(PathBuf::as_path).chain(arguments.constraints.paths());
    let job = arguments.fit.check(Settings::default(), &inputs.collect::<Vec<&Path>>())?;

    let clock = Instant::now();
    let training = reading.read(data, None)?;
    if arguments.width.is_some() && !training.has_open_width() {
        bail!("--width is for LIBSVM files, and {} is not one", data.display());
    }
    let (constraints, width) = arguments.constraints.read(reading)?;
    let (roles, has_labels) = (arguments.roles.find(&training)?, options.loss.is_classification());
    let response = training.response(&roles, has_labels)?;
    let features = training.features(&roles, &arguments.features, arguments.width.or(width))?;
    let test = test.as_ref().map(|path| reading.read(path, Some(features.columns()))).transpose()?;
    let held_out = match &test {
        Some(test) => {
            Some((test, test.features_like(features.columns())?, test.response(&roles, has_labels)?))
        }
        None => None,
    };
    let reading_time = clock.elapsed();

    let mut problem = LinearProblem::new(features, response, options)
        .map_err(|error| training.blame(error))?
        .subject_to(constraints)
        .map_err(|error| arguments.constraints.blame(error))?;
    if let Some((test, features, response)) = held_out {
        problem = problem.held_out(features, response).map_err(|error| test.blame(error))?;
    }
    let if_unbounded = match options.l2 {
        0.0 => "Add a penalty, such as --l2 1e-4.",
        _ => "--l2 does not hold the intercept back: check the targets, or use --no-intercept.",
    };
    job.run(reading_time, if_unbounded, |settings, observer| problem.fit(settings, observer))
}
