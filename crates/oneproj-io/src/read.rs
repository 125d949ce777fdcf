//! The three ways to read a file: as data, as a matrix and as a vector.

use std::io::Read;
use std::path::Path;

use oneproj::Matrix;

use crate::chunks::Sink;
use crate::delimited::{self, Purpose};
use crate::error::{Error, Result, bail};
use crate::number::Mark;
use crate::numpy::{Npy, Npz};
use crate::origin::Origin;
use crate::source::{self, Source};
use crate::table::{Column, Table};
use crate::{libsvm, market, parquet};

/// What a file may leave open.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ReadOptions {
    /// The index of a LIBSVM file's first column, as a model remembers it. By default it is 1, or 0
    /// if a 0 occurs.
    pub first_index: Option<usize>,
    /// The decimal mark, `.` or `,`, for cells such as `1,234` in a file that does not settle it.
    pub decimal: Option<char>,
    /// The rows of a [chunk](crate::read_chunks). By default, as many as hold about 260,000 cells.
    pub chunk_rows: Option<usize>,
}

impl ReadOptions {
    fn mark(&self) -> Result<Option<Mark>> {
        match self.decimal {
            None => Ok(None),
            Some('.') => Ok(Some(Mark::Point)),
            Some(',') => Ok(Some(Mark::Comma)),
            Some(other) => bail!("--decimal", "{other:?} is no decimal mark; give '.' or ','"),
        }
    }
}

/// Rows to fit or to predict. There is at least one.
#[derive(Clone, Debug)]
pub enum Data {
    /// From CSV, TSV or Parquet.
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
    /// One label a row, none of them missing or infinite.
    pub labels: Option<Column>,
    /// For LIBSVM, the index of the first column. The last ones may never occur in such a file, so
    /// the features may be widened.
    pub first_index: Option<usize>,
    /// Where the rows came from.
    pub origin: Origin,
}

/// A matrix, with the names that its file gives it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NamedMatrix {
    /// The numbers.
    pub matrix: Matrix<'static>,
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
    let mark = options.mark()?;
    let (file, source) = source::open(path)?;
    let (features, labels) = match source {
        Source::Delimited(lines) => {
            return delimited::read(&file, lines, Purpose::Table, mark, sink).map(Data::Table);
        }
        Source::Parquet(whole) => return parquet::read(&file, whole, mark, sink).map(Data::Table),
        Source::Libsvm(lines) => {
            return libsvm::read(&file, lines, options.first_index, sink).map(Data::Arrays);
        }
        Source::Market(lines) => (market::read(&file, lines, false)?, None),
        Source::Npy(reader, length) => (npy(&file, reader, length)?.array()?, None),
        Source::Npz(whole) => Npz::open(&file, whole)?.data()?,
    };
    if features.rows == 0 {
        return Err(Error::no_rows(&file, ""));
    }
    let origin = Origin::new(&file);
    Ok(Data::Arrays(Arrays { features: features.into_matrix(&origin)?, labels, first_index: None, origin }))
}

/// Reads a matrix of finite numbers. An array of one dimension is one row.
pub fn read_matrix(path: &Path, options: &ReadOptions) -> Result<NamedMatrix> {
    let mark = options.mark()?;
    let (file, source) = source::open(path)?;
    let array = match source {
        Source::Delimited(lines) => {
            return delimited::read(&file, lines, Purpose::Matrix, mark, &Sink::NONE)?.into_matrix();
        }
        Source::Parquet(whole) => return parquet::read(&file, whole, mark, &Sink::NONE)?.into_matrix(),
        Source::Libsvm(_) => {
            bail!(file, "this is LIBSVM data, not a matrix; use Matrix Market, NumPy or CSV")
        }
        Source::Market(lines) => market::read(&file, lines, false)?,
        Source::Npy(reader, length) => npy(&file, reader, length)?.matrix()?,
        Source::Npz(whole) => Npz::open(&file, whole)?.matrix()?,
    };
    Ok(NamedMatrix {
        matrix: array.into_matrix(&Origin::new(&file))?,
        row_names: None,
        column_names: None,
        corner: String::new(),
    })
}

/// Reads one column or one row of numbers, which may be infinite but not missing.
pub fn read_vector(path: &Path, options: &ReadOptions) -> Result<Vec<f64>> {
    let mark = options.mark()?;
    let (file, source) = source::open(path)?;
    match source {
        Source::Delimited(lines) => {
            delimited::read(&file, lines, Purpose::Vector, mark, &Sink::NONE)?.into_vector()
        }
        Source::Parquet(whole) => parquet::read(&file, whole, mark, &Sink::NONE)?.into_vector(),
        Source::Libsvm(_) => {
            bail!(file, "this is LIBSVM data, not a list of numbers; give one number a line")
        }
        Source::Market(lines) => market::read(&file, lines, true)?.into_vector(&file),
        Source::Npy(reader, length) => npy(&file, reader, length)?.array()?.into_vector(&file),
        Source::Npz(whole) => Npz::open(&file, whole)?.matrix()?.into_vector(&file),
    }
}

fn npy<R: Read>(file: &str, reader: R, length: Option<u64>) -> Result<Npy<R>> {
    Npy::open(file, reader, length, length.unwrap_or(0))
}
