//! The answer to a Parquet file in a build without the `parquet` feature.

use crate::chunks::Sink;
use crate::error::{Result, bail};
use crate::number::Mark;
use crate::source::Whole;
use crate::table::Table;

pub(crate) fn read(file: &str, _: Whole, _: Option<Mark>, _: &Sink) -> Result<Table> {
    bail!(file, "this build reads no Parquet; build with the feature `parquet`, or save the table as CSV")
}
