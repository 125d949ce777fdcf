//! The `oneproj` command that pip installs.

use std::ffi::OsString;
use std::process::ExitCode;

use pyo3::prelude::*;

/// Runs a command line, and returns its exit code. The caller must then exit.
#[pyfunction]
pub fn run_command(words: Vec<OsString>) -> u8 {
    let code = oneproj_cli::run(words);
    // An `ExitCode` can be compared, but does not tell its number.
    (0..=u8::MAX).find(|&number| ExitCode::from(number) == code).unwrap_or(1)
}
