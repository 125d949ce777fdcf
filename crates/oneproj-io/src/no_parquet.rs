//! The answer to Parquet in a build without the `parquet` feature.

use std::path::Path;

use crate::chunks::Sink;
use crate::error::{Result, bail};
use crate::options::ReadOptions;
use crate::source::Whole;
use crate::table::Table;

const REFUSAL: &str =
    "this build reads no Parquet; build with the feature `parquet`, or save the table as CSV";

pub(crate) fn read(file: &str, _: Whole, _: &ReadOptions, _: &Sink) -> Result<Table> {
    bail!(file, "{REFUSAL}")
}

pub(crate) fn read_folder(name: &str, _: &Path, _: &ReadOptions, _: &Sink) -> Result<Table> {
    bail!(name, "this is a folder, and {REFUSAL}")
}
