//! `oneproj metric`: a distance learned from labels, triplets or pairs.

pub mod demo;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Args;
use oneproj::Loss;
use oneproj_models::metric::{MetricModel, MetricOptions, MetricProblem, default_settings};
use oneproj_models::stream::{Checkpoint, Task};
use oneproj_models::{Columns, Model};
use serde_json::json;

use crate::failure::{Result, bail};
use crate::fitting::{FitFlags, loss_parser};
use crate::input::{DataFlags, Files, Reader, TupleFlags};

#[derive(Args)]
#[command(
    mut_arg("data", |flag| flag.help("The rows: CSV, TSV, Parquet, LIBSVM, .npz or .npy; - is standard input")),
    mut_arg("test", |flag| flag.help("Also report how well 3 nearest neighbours label these held-out rows, before and after")),
    mut_arg("target", |flag| flag.help("The column of labels; LIBSVM and .npz files carry their own")),
    mut_arg("offset", |flag| flag.hide(true)),
    mut_arg("exposure", |flag| flag.hide(true)),
    mut_arg("tol", |flag| flag.help("The relative gap to aim for [default: 1e-3]")),
)]
pub struct Arguments {
    #[command(flatten)]
    data: DataFlags,
    #[command(flatten, next_help_heading = "Model")]
    tuples: TupleFlags,
    /// The loss of each margin
    #[arg(long, value_name = "L", default_value = MetricOptions::default().loss.name(), ignore_case = true,
          value_parser = loss_parser(Loss::is_classification))]
    loss: Loss,
    /// Add (B/2) |M - prior|^2 to the mean loss [default: chosen from the data]
    #[arg(long, value_name = "B", allow_hyphen_values = true)]
    l2: Option<f64>,
    /// A metric's model file, to start from and be pulled towards
    #[arg(long, value_name = "MODEL")]
    prior: Option<PathBuf>,
    /// The number of columns of a transformed row [default: the metric's rank]
    #[arg(long, value_name = "R", allow_negative_numbers = true)]
    dim: Option<usize>,
    /// Keep the labels and plotted points of up to 300 training rows in the model, for show --html
    #[arg(long)]
    sample: bool,
    /// Keep no training rows in the model [default]
    #[arg(long, overrides_with = "sample")]
    no_sample: bool,
    #[command(flatten, next_help_heading = "Output")]
    fit: FitFlags,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let Arguments { data, prior, tuples, .. } = arguments;
    let mut options = MetricOptions::default();
    (options.loss, options.l2, options.dim) = (arguments.loss, arguments.l2, arguments.dim);
    options.validate()?;
    if data.stream.is_on() && tuples.path().is_some() {
        bail!(
            "--triplets and --pairs name rows by their place, so the rows must be in memory; leave out --stream"
        );
    }
    if data.stream.is_on() && data.test.is_some() {
        bail!("--test searches all the training rows, which --stream does not keep; leave out one of them");
    }
    let job =
        arguments.fit.check(default_settings(), data, prior.as_deref().into_iter().chain(tuples.path()))?;

    let prior = prior.as_deref().map(load_prior).transpose()?;
    let known = prior.as_ref().map(MetricModel::columns);
    if known.is_some() && (!data.features.is_empty() || data.width.is_some()) {
        bail!("--prior brings its own features, so leave out --features and --width");
    }
    let to_save = |model: MetricModel| model.sharing_sample(arguments.sample);
    let reader = known.into_iter().fold(job.reader(), Reader::expecting_numbers);
    if data.stream.is_on() {
        let task = Task::metric(options, prior.as_ref().map(|prior| prior.components().view()))
            .with_width(data.width);
        // No option but the prior's columns bears on what a checkpoint holds.
        let choices =
            json!({ "prior": arguments.prior.as_deref().map(Checkpoint::fingerprint).transpose()? });
        let files = Files::new(data, true, reader).with_features(known);
        return job.run("Raise --l2.", |settings, observer| {
            let mut fit = files.fit(&task, &choices, settings, observer)?;
            if let Some(Model::Metric(model)) = fit.model.take() {
                fit.model = Some(to_save(*model).into());
            }
            Result::<_>::Ok(fit)
        });
    }

    let (training, roles) = data.read(&reader)?;
    if roles.offset.is_some() || roles.exposure.is_some() {
        bail!("a metric takes no --offset or --exposure");
    }
    if roles.weight.is_some() && tuples.path().is_some() {
        bail!("--weight weighs labelled rows; to weigh tuples, give their file a column named weight");
    }
    let features = match known {
        Some(columns) => training.features_as(columns)?,
        None => training.features(&roles, data, None)?,
    };
    let columns: Columns = features.columns().clone();
    let test = data.read_test(&reader.expecting_numbers(&columns))?;
    let tuples = tuples.read(&data.reading, training.rows())?;

    let blame = |error| training.blame(error);
    let mut problem = MetricProblem::new(features, options).map_err(blame)?;
    if tuples.is_none() || test.is_some() {
        problem = problem.with_labels(training.response(&roles, true)?).map_err(blame)?;
    }
    if let Some(tuples) = tuples {
        problem = problem.with_tuples(tuples)?;
    }
    if let Some(prior) = &prior {
        problem = problem.with_prior(prior.components().view()).map_err(blame)?;
    }
    if let Some(test) = &test {
        let (features, response) = (test.features_like(&columns)?, test.response(&roles, true)?);
        problem = problem.held_out(features, response).map_err(|error| test.blame(error))?;
    }
    job.run("Raise --l2.", |settings, observer| {
        let mut fit = problem.fit(settings, observer)?;
        fit.model = fit.model.map(to_save);
        Result::<_>::Ok(fit)
    })
}

fn load_prior(path: &Path) -> Result<MetricModel> {
    match Model::load(path)? {
        Model::Metric(model) => Ok(*model),
        _ => bail!("{}: --prior needs a model that oneproj metric wrote", path.display()),
    }
}
