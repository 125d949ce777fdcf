//! `oneproj project`: the nearest point of a set.

mod matrices;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use clap::{Args, Subcommand};
use oneproj::Settings;
use oneproj_io::NamedMatrix;
use oneproj_models::nearest::{self, CorrelationOptions, Nearest, PsdOptions};
use oneproj_models::{Columns, Fit, write_atomically};
use serde::Serialize;

use crate::failure::Result;
use crate::fitting::{Monitor, exit_code, report};
use crate::input::{ConstraintFlags, ReadFlags, Reader};
use crate::output::{self, Format};
use crate::text::{rounded, write_pairs};

#[derive(Subcommand)]
#[command(subcommand_value_name = "SET", subcommand_help_heading = "Sets")]
pub enum Set {
    /// Positive semidefinite matrices, perhaps with limits on the eigenvalues and the trace
    Psd {
        #[command(flatten)]
        job: Job,
        /// The least eigenvalue
        #[arg(long, value_name = "EPS", default_value_t = 0.0, allow_hyphen_values = true)]
        floor: f64,
        /// The greatest eigenvalue
        #[arg(long, value_name = "C", allow_hyphen_values = true)]
        ceiling: Option<f64>,
        /// The greatest trace
        #[arg(long, value_name = "T", allow_hyphen_values = true, conflicts_with = "exact_trace")]
        max_trace: Option<f64>,
        /// The trace
        #[arg(long, value_name = "T", allow_hyphen_values = true)]
        exact_trace: Option<f64>,
    },
    /// Correlation matrices: positive semidefinite, with a unit diagonal
    Correlation {
        #[command(flatten)]
        job: Job,
        /// The least eigenvalue; with 1e-8 the result passes Cholesky
        #[arg(long, value_name = "EPS", default_value_t = 0.0, allow_hyphen_values = true)]
        floor: f64,
        /// A matrix with 1 for each entry that must keep its value, else 0
        #[arg(long, value_name = "MARKS")]
        fixed: Option<PathBuf>,
        /// A matrix of one weight an entry, or a list of one a variable
        #[arg(long, value_name = "FILE")]
        weights: Option<PathBuf>,
        /// The most Newton steps to take [default: 500]
        #[arg(long, value_name = "N", allow_negative_numbers = true)]
        steps: Option<u64>,
        /// Stop stepping after this many seconds, then make the matrix feasible and save it
        #[arg(long, value_name = "S", allow_hyphen_values = true)]
        max_time: Option<f64>,
    },
    /// Matrices of any shape whose singular values are at most a radius
    SpectralBall {
        #[command(flatten)]
        job: Job,
        /// The greatest singular value
        #[arg(long, value_name = "R", default_value_t = 1.0, allow_hyphen_values = true)]
        radius: f64,
    },
    /// Points that obey linear constraints; each row of FILE is one point
    Polytope {
        #[command(flatten)]
        job: Job,
        #[command(flatten)]
        constraints: ConstraintFlags,
    },
}

#[derive(Args)]
pub struct Job {
    /// The matrix: CSV with or without names, .npy, .npz or Matrix Market; - is standard input
    file: PathBuf,
    /// The .csv or .npy file to write
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// Print the report as one JSON object
    #[arg(long)]
    json: bool,
    /// Show no progress bar
    #[arg(short, long)]
    quiet: bool,
    /// The residual to aim for with correlation; the other sets are projected exactly [default: 1e-9]
    #[arg(long, value_name = "T", allow_hyphen_values = true)]
    tol: Option<f64>,
    /// The threads to use [default: one a core]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    threads: Option<usize>,
    #[command(flatten)]
    reading: ReadFlags,
}

#[derive(Serialize)]
struct Json<'a> {
    distance: Option<f64>,
    #[serde(flatten)]
    rest: report::Json<'a>,
}

pub fn run(set: &Set) -> Result<ExitCode> {
    match set {
        &Set::Psd { ref job, floor, ceiling, max_trace, exact_trace } => {
            job.run([], false, |input, settings| {
                let mut options = PsdOptions::default();
                (options.floor, options.ceiling) = (floor, ceiling);
                (options.max_trace, options.exact_trace) = (max_trace, exact_trace);
                matrices::variables(&job.file, input)?;
                Ok(nearest::psd(&input.matrix, options, &settings)?)
            })
        }
        Set::Correlation { job, floor, fixed, weights, steps, max_time } => {
            job.run(fixed.iter().chain(weights).map(PathBuf::as_path), true, |input, mut settings| {
                let mut options = CorrelationOptions::default();
                let names = matrices::variables(&job.file, input)?;
                let read = |path: &PathBuf| matrices::read_beside(path, names, &job.reading);
                (options.floor, options.names) = (*floor, names.cloned());
                options.missing.clone_from(&input.gaps);
                options.fixed = fixed.as_ref().map(read).transpose()?;
                options.weights = weights.as_ref().map(read).transpose()?;
                (settings.steps, settings.max_time) = (*steps, *max_time);
                let mut monitor = Monitor::start(settings.tol, !job.quiet, false)?;
                let fit = nearest::correlation(&input.matrix, &options, &settings, &mut monitor);
                monitor.hide();
                Ok(fit?)
            })
        }
        Set::SpectralBall { job, radius } => job
            .run([], false, |input, settings| Ok(nearest::spectral_ball(&input.matrix, *radius, &settings)?)),
        Set::Polytope { job, constraints: flags } => job.run(flags.paths(), false, |input, settings| {
            flags.demand_some()?;
            let (constraints, width) = flags.read(&job.reading)?;
            let NamedMatrix { matrix, row_names, column_names, .. } = input;
            let (names, count) = match matrix.cols() == 1 && width != Some(1) && matrix.rows() > 1 {
                true => (row_names, matrix.rows()),
                false => (column_names, matrix.cols()),
            };
            let columns = names.clone().map_or(Columns::Numbered { first: None, count }, Columns::Named);
            nearest::polytope(matrix, &columns, constraints, &settings).map_err(|error| flags.blame(error))
        }),
    }
}

impl Job {
    /// Reads the matrix, has it projected, saves the result if there is one, and reports.
    fn run<'a>(
        &'a self,
        other_inputs: impl IntoIterator<Item = &'a Path>,
        allows_gaps: bool,
        project: impl FnOnce(&NamedMatrix, Settings) -> Result<Fit<Nearest>>,
    ) -> Result<ExitCode> {
        let mut settings = Settings::default();
        (settings.tol, settings.threads) = (self.tol.unwrap_or(nearest::TOL), self.threads.unwrap_or(0));
        settings.validate()?;
        let inputs: Vec<_> = other_inputs.into_iter().chain([&*self.file]).collect();
        output::check_paths(&[&self.output], &inputs)?;
        let format = Format::of(&self.output)?;

        let clock = Instant::now();
        let Reader(mut options) = self.reading.reader(settings.threads);
        options.allows_gaps = allows_gaps;
        let input = oneproj_io::read_matrix(&self.file, &options)?;
        let fit = project(&input, settings)?;
        let read_seconds = (clock.elapsed().as_secs_f64() - fit.report.seconds).max(0.0);
        if let Some(nearest) = &fit.model {
            write_atomically(&self.output, |file| matrices::write(file, format, &input, &nearest.values))?;
        }
        output::print(|out| self.write_report(out, &fit, read_seconds))?;
        report::explain(&fit, "result", "");
        Ok(exit_code(fit.report.status))
    }

    fn write_report(
        &self,
        out: &mut dyn Write,
        fit: &Fit<Nearest>,
        read_seconds: f64,
    ) -> std::io::Result<()> {
        let distance = fit.model.as_ref().map(|nearest| nearest.distance);
        if self.json {
            serde_json::to_writer(&mut *out, &Json { distance, rest: report::Json::of(fit, read_seconds) })?;
            return writeln!(out);
        }
        let mut lines = oneproj_models::report::run::of_projection(&fit.report);
        if let Some(distance) = distance {
            lines.insert(1, ("distance", rounded(distance, 10)));
            lines.push(("saved", self.output.display().to_string()));
        }
        write_pairs(out, "", &lines)
    }
}
