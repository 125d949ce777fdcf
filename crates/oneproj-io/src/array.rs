//! Numbers in two dimensions, before they are known to be a matrix or a vector.

use oneproj::Matrix;

use crate::error::{Error, Result, bail};
use crate::origin::Origin;

/// How many more rows than entries a sparse file may claim. Each costs 8 bytes that the file does
/// not hold, so this trades the largest honest empty block against what a false header can take.
const MOST_EMPTY_ROWS: usize = 1 << 22;

/// A rectangle of numbers, not all of which need be finite.
pub(crate) struct Array {
    pub rows: usize,
    pub cols: usize,
    pub entries: Entries,
}

pub(crate) enum Entries {
    /// Row after row.
    Dense(Vec<f64>),
    /// `(row, column, value)` within the bounds, in any order. Repeats are summed.
    Triplets(Vec<(usize, usize, f64)>),
    /// Compressed rows that [`Matrix::sparse`] accepts, but for their values.
    Compressed { starts: Vec<usize>, indices: Vec<u32>, values: Vec<f64> },
}

impl Array {
    /// If gaps `are_allowed`, puts zeros in place of the NaNs of a dense array, and returns where they were.
    pub fn take_gaps(&mut self, are_allowed: bool) -> Vec<usize> {
        let (Entries::Dense(values), true) = (&mut self.entries, are_allowed) else { return Vec::new() };
        let gaps: Vec<usize> = (0..values.len()).filter(|&at| values[at].is_nan()).collect();
        gaps.iter().for_each(|&at| values[at] = 0.0);
        gaps
    }

    pub fn into_matrix(self, origin: &Origin) -> Result<Matrix<'static>> {
        let Self { rows, cols, entries } = self;
        if cols == 0 {
            bail!(origin.file(), "the matrix has no columns; check the program that wrote it");
        }
        let matrix = match entries {
            Entries::Dense(values) => Matrix::dense(rows, cols, values),
            Entries::Compressed { starts, indices, values } => Matrix::sparse(cols, starts, indices, values),
            Entries::Triplets(entries) => {
                check_length(origin.file(), rows, entries.len())?;
                Matrix::from_triplets(rows, cols, entries)
            }
        };
        matrix.map(Matrix::compact).map_err(|error| match error {
            oneproj::Error::Row { row, cause } => {
                Error::at(origin.locate(row), format_args!("{cause}; correct it or remove the row"))
            }
            error => Error::at(origin.file(), error),
        })
    }

    pub fn into_vector(self, file: &str) -> Result<Vec<f64>> {
        let Self { rows, cols, entries } = self;
        check_vector(file, rows, cols)?;
        let entries = match entries {
            Entries::Dense(values) => return without_nan(file, values),
            Entries::Triplets(entries) => entries,
            Entries::Compressed { starts, indices, values } => {
                let spans = starts.windows(2).enumerate();
                let places = spans.flat_map(|(row, span)| (span[0]..span[1]).map(move |at| (row, at)));
                places.map(|(row, at)| (row, indices[at] as usize, values[at])).collect()
            }
        };
        check_length(file, rows * cols, entries.len())?;
        let mut values = vec![0.0; rows * cols];
        for (row, col, value) in entries {
            values[row + col] += value;
        }
        without_nan(file, values)
    }
}

/// The entries of a matrix row after row, given column after column.
pub(crate) fn interleave(rows: usize, columns: &[&[f64]]) -> Vec<f64> {
    // A band of rows stays in the cache while each column is spread over it.
    const BAND: usize = 64;
    let cols = columns.len();
    let mut values = vec![0.0; rows * cols];
    for (band, out) in values.chunks_mut(BAND * cols.max(1)).enumerate() {
        for (col, column) in columns.iter().enumerate() {
            for (row, &value) in out.chunks_exact_mut(cols).zip(&column[band * BAND..]) {
                row[col] = value;
            }
        }
    }
    values
}

pub(crate) fn check_vector(file: &str, rows: usize, cols: usize) -> Result<()> {
    if rows != 1 && cols != 1 {
        bail!(file, "this is a {rows} x {cols} matrix, not a list of numbers; give one number a line");
    }
    Ok(())
}

fn check_length(file: &str, rows: usize, entries: usize) -> Result<()> {
    if rows.saturating_sub(entries) > MOST_EMPTY_ROWS {
        bail!(
            file,
            "the header claims {rows} rows for {entries} entries, and at most {MOST_EMPTY_ROWS} may be empty; \
             correct the size or remove the empty rows"
        );
    }
    Ok(())
}

fn without_nan(file: &str, values: Vec<f64>) -> Result<Vec<f64>> {
    match values.iter().position(|value| value.is_nan()) {
        Some(row) => bail!(Origin::new(file).locate(row), "the value is NaN; give a number, inf or -inf"),
        None => Ok(values),
    }
}
