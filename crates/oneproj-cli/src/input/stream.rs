//! `--stream` and `--checkpoint`: the data files as chunks.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use clap::Args;
use oneproj::{Observer, Settings};
use oneproj_io::Data;
use oneproj_models::linear::Features;
use oneproj_models::shape::ShapeOptions;
use oneproj_models::stream::{Checkpoint, Chunk, Chunks, Stream, Take, Task};
use oneproj_models::{Columns, Error, Fit, Model, Roles};
use serde::Serialize;
use serde_json::{Value, json};

use super::features::open_first_index;
use super::{DataFlags, Input, Reader, RoleFlags};
use crate::failure::{Failure, Result, bail};

#[derive(Args)]
#[command(next_help_heading = "Data larger than memory (each of these implies --stream)")]
pub struct StreamFlags {
    /// Read the rows in chunks, as often as the fit needs, in memory that does not grow with them
    #[arg(long)]
    stream: bool,
    /// Read the rows once only, as standard input always is
    #[arg(long)]
    one_pass: bool,
    /// The rows of a chunk [default: as many as hold 260,000 cells]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    chunk_rows: Option<u32>,
    /// Save the progress here, and resume from it if it exists
    #[arg(long, value_name = "FILE")]
    pub checkpoint: Option<PathBuf>,
    /// The seconds between two saves [default: so that saving takes at most 5% of the time]
    #[arg(long, value_name = "S", requires = "checkpoint", allow_hyphen_values = true)]
    checkpoint_every: Option<f64>,
}

/// The data files of a command, and how their rows become chunks.
pub struct Files<'a> {
    flags: &'a DataFlags,
    has_labels: bool,
    class_order: Option<Vec<String>>,
    /// Of a shape model, whose rules may name columns of the training rows.
    rules: Option<&'a ShapeOptions>,
    reader: Reader,
    /// Of a linear model: the columns that are declared to be categories, and the positions of all that are.
    categorical: Option<&'a [String]>,
    categories: Vec<usize>,
    /// The roles and the features of the first chunk, by whose names those of all others are found.
    first: Option<(Roles, Columns)>,
    /// The features of a model to start from, which take the place of the first chunk's.
    known: Option<&'a Columns>,
    /// The files that have columns which the first lacks.
    wider: BTreeSet<String>,
    /// The most columns of a chunk, while all are LIBSVM of an open first index.
    open_width: Option<usize>,
}

impl StreamFlags {
    pub fn is_on(&self) -> bool {
        self.stream || self.one_pass || self.chunk_rows.is_some() || self.checkpoint.is_some()
    }
}

impl<'a> Files<'a> {
    pub fn new(flags: &'a DataFlags, has_labels: bool, reader: Reader) -> Self {
        Self {
            flags,
            has_labels,
            class_order: None,
            rules: None,
            reader,
            categorical: None,
            categories: Vec::new(),
            first: None,
            known: None,
            wider: BTreeSet::new(),
            open_width: Some(0),
        }
    }

    pub fn with_categories(self, declared: &'a [String]) -> Self {
        Self { categorical: Some(declared), ..self }
    }

    pub fn with_class_order(self, class_order: Option<Vec<String>>) -> Self {
        Self { class_order, ..self }
    }

    pub fn with_rules(self, options: &'a ShapeOptions) -> Self {
        Self { rules: Some(options), ..self }
    }

    pub fn with_features(self, known: Option<&'a Columns>) -> Self {
        Self { known, ..self }
    }

    /// Fits `task`. A checkpoint must be of the same `choices`, whose fields are named as their flags are.
    pub fn fit(
        mut self,
        task: &Task,
        choices: &impl Serialize,
        settings: &Settings,
        observer: &mut dyn Observer,
    ) -> Result<Fit<Model>> {
        // A test file that cannot be read should fail now, and nothing about it should cost the model later.
        let test = self.flags.read_test(&self.reader)?;
        let checkpoint = self.checkpoint(choices, task.quantiles(), settings)?;
        let stream = Stream::of_chunks(&mut self, settings, observer)?;
        let mut fit = task.fit(checkpoint.into_iter().fold(stream, Stream::with_checkpoint))?;
        let unused = |file| format!("{file} has columns that the first file lacks, and they are not used");
        fit.warnings.extend(self.wider.iter().map(unused));
        if let Some((model, width @ 1..)) = fit.model.as_ref().zip(self.open_width)
            && self.flags.width.is_none()
            && width < model.columns().count()
        {
            fit.warnings.push(open_first_index("the data"));
        }
        if let Some(test) = test
            && let Err(failure) = self.judge(test, &mut fit)
        {
            fit.warnings.push(format!("the held-out rows cannot be used: {failure}"));
        }
        Ok(fit)
    }

    fn judge(&mut self, mut test: Input, fit: &mut Fit<Model>) -> Result<()> {
        // Only now is it known what each column holds.
        if let Some((model, path)) =
            fit.model.as_ref().zip(self.flags.test.as_ref().filter(|path| !is_pipe(path)))
        {
            test = self.reader.clone().like(model).read(path)?;
        }
        self.first = fit.model.as_ref().map(|model| (model.roles().clone(), model.columns().clone()));
        self.rules = None;
        fit.judge(&self.chunk(&test)?).map_err(|error| test.blame(error))
    }

    fn checkpoint(
        &self,
        choices: &impl Serialize,
        quantiles: &[f64],
        settings: &Settings,
    ) -> Result<Option<Checkpoint>> {
        let DataFlags { data, roles, features, width, reading, stream, .. } = self.flags;
        let Some(path) = &stream.checkpoint else { return Ok(None) };
        if stream.checkpoint_every.is_some_and(|seconds| seconds.is_nan() || seconds < 0.0) {
            bail!("--checkpoint-every must be 0 seconds or more");
        }
        let RoleFlags { target, weight, offset, exposure } = roles;
        let own = json!({
            "target": target, "weight": weight, "offset": offset, "exposure": exposure, "features": features,
            "width": width, "chunk-rows": stream.chunk_rows,
            "one-pass": !self.is_repeatable(), "tol": settings.tol, "seed": settings.seed,
            "class-order": self.class_order,
        });
        let mut identity = BTreeMap::from([("the number of data files".into(), data.len().to_string())]);
        for (flag, value) in [own, reading.describe(), serde_json::to_value(choices)?]
            .iter()
            .filter_map(Value::as_object)
            .flatten()
        {
            identity.insert(format!("--{flag}"), value.to_string());
        }
        identity.extend((!quantiles.is_empty()).then(|| ("--quantile".into(), json!(quantiles).to_string())));
        for (number, path) in (1..).zip(data) {
            identity.insert(format!("data file {number}"), describe(path)?);
        }
        Ok(Some(Checkpoint::open(path, identity, stream.checkpoint_every)?))
    }

    fn chunk<'i>(&mut self, input: &'i Input) -> Result<Chunk<'i>> {
        // Only a model that takes missing values allows gaps, and it takes categories too.
        let takes_frames = self.reader.0.allows_gaps;
        let (roles, columns) = match &mut self.first {
            Some(first) => first,
            first => {
                let roles = self.flags.roles_in(input)?;
                let columns = self.known.cloned().map_or_else(|| input.columns(&roles, self.flags), Ok)?;
                let columns = self
                    .rules
                    .into_iter()
                    .try_fold(columns, |all, rules| input.without_rules(all, rules, self.flags))?;
                if let Some(declared) = self.categorical {
                    self.categories = input.categories(&columns, declared)?;
                }
                first.insert((roles, columns))
            }
        };
        let mut response = input.response(roles, self.has_labels)?;
        response.class_order.clone_from(&self.class_order);
        response.rules =
            self.rules.map(|options| input.rule_columns(options)).transpose()?.unwrap_or_default();
        Ok(match &input.0 {
            // The model lines these up, since each chunk of a LIBSVM file has a width of its own.
            Data::Arrays(arrays) if self.known.is_none() && arrays.gaps.is_empty() => {
                let columns = Columns::Numbered { first: arrays.first_index, count: arrays.features.cols() };
                Chunk::new(Features::new(arrays.features.view(), columns)?, response)
            }
            _ if takes_frames => Chunk::of_frame(input.frame_like(columns)?, response),
            _ => input.chunk_like(columns, &self.categories, response)?,
        })
    }
}

impl Chunks for Files<'_> {
    fn read(&mut self, take: &mut Take) -> oneproj_models::Result<()> {
        let mut options = self.reader.0.clone();
        options.chunk_rows = self.flags.stream.chunk_rows.map(|rows| rows as usize);
        let mut width = None;
        let mut read = || {
            for data in oneproj_io::read_chunks(&self.flags.data, &options) {
                let input = Input(data?);
                if let Data::Table(table) = &input.0
                    && table.names().len() > *width.get_or_insert(table.names().len())
                    && self.flags.features.is_empty()
                {
                    self.wider.insert(table.origin().file().into());
                }
                self.open_width = match &input.0 {
                    Data::Arrays(it) if it.is_first_index_open => {
                        self.open_width.map(|most| most.max(it.features.cols()))
                    }
                    _ => None,
                };
                if take(&self.chunk(&input)?).map_err(|error| input.blame(error))?.is_break() {
                    break;
                }
            }
            Ok(())
        };
        read().map_err(|Failure(message)| Error::Invalid(message))
    }

    fn is_repeatable(&self) -> bool {
        !self.flags.stream.one_pass && !self.flags.data.iter().any(|path| is_pipe(path))
    }
}

fn is_pipe(path: &Path) -> bool {
    // Opening /dev/stdin again need not start from the top, even where it leads to a file.
    let is_handle = path.starts_with("/dev/stdin") || path.starts_with("/dev/fd");
    path.as_os_str() == "-"
        || is_handle
        || fs::metadata(path).is_ok_and(|about| !about.is_file() && !about.is_dir())
}

/// What a checkpoint remembers of an input.
pub fn describe(path: &Path) -> Result<String> {
    if path.as_os_str() != "-" && path.is_dir() {
        let part = |part: &PathBuf| {
            Ok(format!("{:?} of {}", part.strip_prefix(path).unwrap_or(part), describe(part)?))
        };
        return Ok(oneproj_io::parts(path)?.iter().map(part).collect::<Result<Vec<_>>>()?.join(", "));
    }
    Ok(if is_pipe(path) { "a pipe".into() } else { Checkpoint::fingerprint(path)? })
}
