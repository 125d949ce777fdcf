//! The three ways to read a file: as data, as a matrix and as a vector.

use std::io::Read;
use std::path::Path;

use oneproj::Matrix;
use oneproj_table::Column;

use crate::array::Array;
use crate::chunks::Sink;
use crate::error::{Error, Result, bail};
use crate::numpy::{Npy, Npz};
use crate::options::ReadOptions;
use crate::origin::Origin;
use crate::source::{self, Source};
use crate::table::{Purpose, Table};
use crate::{delimited, libsvm, market, parquet, workbook};

/// Rows to fit or to predict. There is at least one.
#[derive(Clone, Debug)]
pub enum Data {
    /// From CSV, TSV, a workbook or Parquet.
    Table(Table),
    /// From LIBSVM, NumPy or Matrix Market.
    Arrays(Arrays),
}

/// Features without names, and perhaps their labels.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Arrays {
    /// One row an example.
    pub features: Matrix<'static>,
    /// The places, row after row, of the NaNs that [were allowed](ReadOptions::allows_gaps). The features hold zeros there.
    pub gaps: Vec<usize>,
    /// One label a row, none of them missing or infinite.
    pub labels: Option<Column>,
    /// For LIBSVM, the index of the first column. The last ones may never occur in such a file, so
    /// the features may be widened.
    pub first_index: Option<usize>,
    /// Whether nothing has told that index, so that it was taken to be 1.
    pub is_first_index_open: bool,
    /// Where the rows came from.
    pub origin: Origin,
}

/// A matrix, with the names that its file gives it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NamedMatrix {
    /// The numbers.
    pub matrix: Matrix<'static>,
    /// The places of the missing entries, as [for arrays](Arrays::gaps).
    pub gaps: Vec<usize>,
    /// A first column of text, or an unnamed one.
    pub row_names: Option<Vec<String>>,
    /// The header, without the cell above the row names.
    pub column_names: Option<Vec<String>>,
    /// The cell above the row names, or nothing.
    pub corner: String,
}

/// Reads rows of data in any format. An array of one dimension is one column.
pub fn read_data(path: &Path, options: &ReadOptions) -> Result<Data> {
    read_into(path, options, &Sink::NONE)
}

/// The rows that `sink` does not take.
pub(crate) fn read_into(path: &Path, options: &ReadOptions, sink: &Sink) -> Result<Data> {
    let (file, mut features, labels) = match read(path, Purpose::Table, options, sink)? {
        Contents::Data(data) => return Ok(data),
        Contents::Array(file, features, labels) => (file, features, labels),
    };
    if features.rows == 0 {
        return Err(Error::no_rows(&file, ""));
    }
    let (origin, gaps) = (Origin::new(&file), features.take_gaps(options.allows_gaps));
    let features = features.into_matrix(&origin)?;
    Ok(Data::Arrays(Arrays { features, gaps, labels, first_index: None, is_first_index_open: false, origin }))
}

/// Reads a matrix of finite numbers. An array of one dimension is one row.
pub fn read_matrix(path: &Path, options: &ReadOptions) -> Result<NamedMatrix> {
    match read(path, Purpose::Matrix, options, &Sink::NONE)? {
        Contents::Data(Data::Table(table)) => table.into_matrix(options.allows_gaps),
        Contents::Data(Data::Arrays(arrays)) => {
            bail!(arrays.origin.file(), "this is LIBSVM data, not a matrix; use Matrix Market, NumPy or CSV")
        }
        Contents::Array(file, mut array, _) => {
            let (gaps, matrix) =
                (array.take_gaps(options.allows_gaps), array.into_matrix(&Origin::new(&file))?);
            Ok(NamedMatrix { matrix, gaps, row_names: None, column_names: None, corner: String::new() })
        }
    }
}

/// Reads one column or one row of numbers, which may be infinite but not missing.
pub fn read_vector(path: &Path, options: &ReadOptions) -> Result<Vec<f64>> {
    match read(path, Purpose::Vector, options, &Sink::NONE)? {
        Contents::Data(Data::Table(table)) => table.into_vector(),
        Contents::Data(Data::Arrays(arrays)) => {
            bail!(arrays.origin.file(), "this is LIBSVM data, not a list of numbers; give one number a line")
        }
        Contents::Array(file, array, _) => array.into_vector(&file),
    }
}

enum Contents {
    Data(Data),
    /// After the name of its file, and before any labels.
    Array(String, Array, Option<Column>),
}

fn read(path: &Path, purpose: Purpose, options: &ReadOptions, sink: &Sink) -> Result<Contents> {
    let (file, source) = source::open(path, options)?;
    let table = |table: Result<Table>| table.map(|table| Contents::Data(Data::Table(table)));
    let (array, labels) = match source {
        Source::Delimited(lines) => return table(delimited::read(&file, lines, purpose, options, sink)),
        Source::Workbook(reader) => return table(workbook::read(&file, reader, purpose, options, sink)),
        Source::Parquet(whole) => return table(parquet::read(&file, whole, options, sink)),
        Source::Folder => return table(parquet::read_folder(&file, path, options, sink)),
        Source::Libsvm(lines) => {
            return Ok(Contents::Data(Data::Arrays(libsvm::read(&file, lines, options, sink)?)));
        }
        Source::Market(lines) => (market::read(&file, lines, purpose == Purpose::Vector)?, None),
        Source::Npy(reader, length) if purpose == Purpose::Matrix => {
            (npy(&file, reader, length)?.matrix()?, None)
        }
        Source::Npy(reader, length) => (npy(&file, reader, length)?.array()?, None),
        Source::Npz(reader) if purpose == Purpose::Table => Npz::open(&file, reader)?.data()?,
        Source::Npz(reader) => (Npz::open(&file, reader)?.matrix()?, None),
    };
    Ok(Contents::Array(file, array, labels))
}

fn npy<R: Read>(file: &str, reader: R, length: Option<u64>) -> Result<Npy<R>> {
    Npy::open(file, reader, length, length.unwrap_or(0))
}
