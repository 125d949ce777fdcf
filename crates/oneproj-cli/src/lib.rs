//! The `oneproj` command line: arguments, files and progress. It holds no numerics.
//!
//! It is a library so that the Python package can run it too, from the extension that already holds the solver.

mod commands;
mod failure;
mod fitting;
mod input;
mod memory;
mod output;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use oneproj_models::report::text;

use crate::commands::{apply, demo, linear, metric, project, shape, show, validate};
pub use crate::failure::Failure;
pub use crate::memory::on_failed_allocation;

/// Convex learning under hard constraints, with only one projection.
#[derive(Parser)]
#[command(name = "oneproj", version, after_help = EXIT_CODES)]
pub struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the main job on embedded data
    Demo,
    /// Fit curves and levels whose shapes hold at every input
    Shape(Box<shape::Arguments>),
    /// Fit a linear model whose weights obey linear constraints
    Linear(Box<linear::Arguments>),
    /// Learn a distance from labels, triplets or pairs
    Metric(Box<metric::Arguments>),
    /// Find the nearest correlation matrix, or the nearest point of another set
    #[command(subcommand)]
    Project(Box<project::Set>),
    /// Predict with a model, or transform rows with a metric
    Apply(apply::Arguments),
    /// Describe a model, list the constraints that bind, and export it
    Show(show::Arguments),
    /// Set actual against expected, on any rows
    Validate(validate::Arguments),
}

impl Arguments {
    /// Runs the command, without the guards that [`run`] sets on the whole process.
    pub fn run(&self) -> Result<ExitCode, Failure> {
        match &self.command {
            Command::Demo => demo::run(),
            Command::Shape(arguments) => shape::run(arguments),
            Command::Linear(arguments) => linear::run(arguments),
            Command::Metric(arguments) => metric::run(arguments),
            Command::Project(set) => project::run(set),
            Command::Apply(arguments) => apply::run(arguments),
            Command::Show(arguments) => show::run(arguments),
            Command::Validate(arguments) => validate::run(arguments),
        }
    }
}

const EXIT_CODES: &str = "Exit codes: 0 success, or a limit was reached; 1 diverged, or no feasible point in \
                          time; 2 bad usage or input; 3 infeasible; 4 unbounded; 130 interrupted.";

/// Runs one command line, whose first word is the name of the program.
///
/// It takes over Ctrl-C and the panic hook and may exit by itself, so it is the last thing that a process does.
pub fn run(words: Vec<OsString>) -> ExitCode {
    // A file that outgrows its quota is then an error like a full disk, not the end of the process.
    #[cfg(unix)]
    let _ = nix::sys::signal::SigSet::from(nix::sys::signal::SIGXFSZ).thread_block();
    memory::guard();
    Arguments::parse_from(words).run().unwrap_or_else(|failure| {
        output::say(format_args!("error: {failure}"));
        ExitCode::from(failure::BAD_INPUT)
    })
}
