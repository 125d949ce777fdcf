//! The command line from end to end: each test runs the binary in a folder of its own.

mod apply;
mod awkward;
mod categories;
mod constraints;
mod formats;
mod jobs;
mod losses;
#[cfg(unix)]
mod manual;
#[cfg(target_os = "linux")]
mod memory;
mod methods;
mod metric;
mod model_file;
mod pages;
#[cfg(unix)]
mod process;
mod project;
mod refusals;
mod report;
mod roles;
mod shape;
mod stream;
mod support;
mod version_1;
mod version_2;
