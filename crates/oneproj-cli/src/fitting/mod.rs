//! What every fitting command shares: its flags, the watch over the run, the report and the exit code.

mod loss;
mod monitor;
pub mod report;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
pub use loss::{LossFlags, loss_parser};
pub use monitor::Monitor;
use oneproj::{Method, Observer, Settings, Status};
use oneproj_models::{Fit, Model};

use crate::failure::{Failure, Result};
use crate::input::{DataFlags, ReadFlags, Reader};
use crate::output;

/// What a shell reports of a process that Ctrl-C ended.
const INTERRUPTED: u8 = 130;

/// A larger count is a slip, and starting that many threads would stall the machine.
const MOST_THREADS: i64 = 1024;

#[derive(Args)]
pub struct FitFlags {
    /// The model file to write
    #[arg(short, long, value_name = "MODEL")]
    output: PathBuf,
    /// Print the report as one JSON object
    #[arg(long)]
    json: bool,
    /// Write a CSV file of the run, one line a step
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Show no progress bar
    #[arg(short, long)]
    quiet: bool,
    #[command(flatten)]
    search: SearchFlags,
}

#[derive(Args)]
#[command(next_help_heading = "Search (none of these is needed)")]
struct SearchFlags {
    /// How to step
    #[arg(long, value_name = "M", default_value_t,
          value_parser = PossibleValuesParser::new(Method::NAMES).try_map(|name| name.parse::<Method>()))]
    method: Method,
    /// The steps between two projections of the method projected [default: 1]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    project_every: Option<u64>,
    /// The relative gap to aim for [default: 1e-6]
    #[arg(long, value_name = "T", allow_hyphen_values = true)]
    tol: Option<f64>,
    /// The most steps to take; primal-dual, smoothed and epoch take exactly this many
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    steps: Option<u64>,
    /// The rows that one stochastic step reads
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    batch: Option<usize>,
    /// Stop stepping after this many seconds, then project and save
    #[arg(long, value_name = "S", allow_hyphen_values = true)]
    max_time: Option<f64>,
    /// The radius of the ball that primal-dual, smoothed and epoch stay in
    #[arg(long, value_name = "R", allow_hyphen_values = true)]
    radius: Option<f64>,
    /// The same seed, thread count and machine give the same bits
    #[arg(long, value_name = "N", default_value_t = 0, allow_negative_numbers = true)]
    seed: u64,
    /// The threads to use [default: one a core]
    #[arg(long, value_name = "N", allow_negative_numbers = true,
          value_parser = clap::value_parser!(u16).range(..=MOST_THREADS))]
    threads: Option<u16>,
}

/// A fit whose flags and output files have been checked.
pub struct Job<'a> {
    flags: &'a FitFlags,
    reading: &'a ReadFlags,
    settings: Settings,
    clock: Instant,
}

impl FitFlags {
    /// Finds what can be found wrong before `data` and any `others` are read. `settings` are the command's defaults.
    pub fn check<'a>(
        &'a self,
        mut settings: Settings,
        data: &'a DataFlags,
        others: impl IntoIterator<Item = &'a Path>,
    ) -> Result<Job<'a>> {
        let SearchFlags { method, project_every, tol, steps, batch, max_time, radius, seed, threads } =
            self.search;
        settings.method = method;
        settings.project_every = project_every;
        settings.tol = tol.unwrap_or(settings.tol);
        settings.steps = steps;
        settings.batch = batch;
        settings.max_time = max_time;
        settings.radius = radius;
        settings.seed = seed;
        settings.threads = threads.map_or(settings.threads, usize::from);
        settings.validate()?;
        let outputs: Vec<&Path> =
            [Some(&*self.output), self.trace.as_deref(), data.stream.checkpoint.as_deref()]
                .into_iter()
                .flatten()
                .collect();
        output::check_paths(&outputs, &data.paths().chain(others).collect::<Vec<_>>())?;
        Ok(Job { flags: self, reading: &data.reading, settings, clock: Instant::now() })
    }
}

impl Job<'_> {
    pub fn threads(&self) -> usize {
        self.settings.threads
    }

    /// The reader of its rows, which keeps to its threads.
    pub fn reader(&self) -> Reader {
        self.reading.reader(self.settings.threads)
    }

    /// Runs `fit`, saves its model if it has one, and reports. `if_unbounded` is the way out of that status.
    pub fn run<M: Into<Model>, E>(
        self,
        if_unbounded: &str,
        fit: impl FnOnce(&Settings, &mut dyn Observer) -> Result<Fit<M>, E>,
    ) -> Result<ExitCode>
    where
        Failure: From<E>,
    {
        let FitFlags { output, json, trace, quiet, .. } = self.flags;
        let mut monitor = Monitor::start(self.settings.tol, !quiet, trace.is_some())?;
        let fit = fit(&self.settings, &mut monitor);
        monitor.hide();
        let mut fit = fit?;
        // The report counts all the work but reading.
        let read_seconds = (self.clock.elapsed().as_secs_f64() - fit.report.seconds).max(0.0);

        let model = fit.model.take().map(|model| model.into().with_missing_marks(&self.reading.missing));
        if let Some(model) = &model {
            model.save(output)?;
        }
        if let Some(path) = trace {
            oneproj_models::write_atomically(path, |file| monitor.write_trace(file, &fit.report))?;
        }
        let saved = model.is_some().then_some(output.as_path());
        output::print(|out| match json {
            true => report::write_json(out, &fit, read_seconds),
            false => report::write_text(out, &fit, saved),
        })?;
        report::explain(&fit, "model", if_unbounded);
        Ok(exit_code(fit.report.status))
    }
}

pub fn exit_code(status: Status) -> ExitCode {
    ExitCode::from(match status {
        Status::Interrupted | Status::InterruptedUnsolved => INTERRUPTED,
        Status::Infeasible => 3,
        Status::Unbounded => 4,
        _ if status.has_solution() => 0,
        _ => 1,
    })
}
