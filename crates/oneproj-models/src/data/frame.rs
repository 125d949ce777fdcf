//! The feature columns of a table.

use std::borrow::Cow;

use oneproj::Matrix;
use oneproj_table::Type;

use crate::error::{Error, Result, ensure};
use crate::memory;
use crate::wire::{Columns, Types};

/// One value for each row.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Values<'a> {
    /// Numbers. NaN is a missing one.
    Numbers(Cow<'a, [f64]>),
    /// Categories.
    Text {
        /// The distinct texts.
        levels: Cow<'a, [String]>,
        /// For each row, the position of its text in `levels`, unless it is missing.
        codes: Cow<'a, [Option<u32>]>,
    },
}

/// Named columns of equal length.
#[derive(Clone, Debug)]
pub struct Frame<'a> {
    pub(crate) columns: Columns,
    pub(crate) values: Vec<Values<'a>>,
    pub(crate) types: Types,
    pub(crate) rows: usize,
}

impl<'a> Frame<'a> {
    /// Fails unless there are `values` for each of at least one column, all of one length, and none infinite.
    pub fn new(columns: Columns, values: Vec<Values<'a>>) -> Result<Self> {
        ensure!(values.len() == columns.count(), "{} names for {} columns", columns.count(), values.len());
        ensure!(!values.is_empty(), "there are no features");
        let rows = values[0].rows();
        for (column, values) in values.iter().enumerate() {
            let name = columns.name(column);
            ensure!(values.rows() == rows, "\"{name}\" has {} values for {rows} rows", values.rows());
            match values {
                Values::Numbers(numbers) => {
                    if let Some(row) = numbers.iter().position(|number| number.is_infinite()) {
                        let cause = format!("\"{name}\" is infinite; correct it, or leave it missing");
                        return Err(Error::Row { row, cause });
                    }
                }
                Values::Text { levels, codes } => {
                    let are_known = codes.iter().flatten().all(|&code| (code as usize) < levels.len());
                    ensure!(are_known, "a code of \"{name}\" has no level");
                }
            }
        }
        let kind =
            |values: &Values| if matches!(values, Values::Text { .. }) { Type::Text } else { Type::Number };
        Ok(Self { columns, types: values.iter().map(kind).collect(), values, rows })
    }

    /// The same, where some columns hold dates, times or booleans.
    #[must_use]
    pub fn with_types(self, types: Types) -> Self {
        Self { types, ..self }
    }

    /// The columns of a matrix, as numbers.
    pub fn from_matrix(columns: Columns, matrix: &Matrix) -> Result<Self> {
        let (rows, cols) = (matrix.rows(), matrix.cols());
        memory::check(8.0 * (rows + 128) as f64 * cols as f64, format_args!("a table of {rows} x {cols}"))?;
        let mut values = vec![vec![0.0; rows]; cols];
        (0..rows).for_each(|row| matrix.row(row).entries().for_each(|(col, value)| values[col][row] = value));
        Self::new(columns, values.into_iter().map(|numbers| Values::Numbers(numbers.into())).collect())
    }

    /// The same, where the numbers at these places, row after row, are missing.
    #[must_use]
    pub fn with_gaps(mut self, gaps: &[usize]) -> Self {
        let cols = self.values.len();
        for at in gaps {
            if let Values::Numbers(numbers) = &mut self.values[at % cols] {
                numbers.to_mut()[at / cols] = f64::NAN;
            }
        }
        self
    }

    /// What the columns are called.
    pub fn columns(&self) -> &Columns {
        &self.columns
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }
}

impl Values<'_> {
    pub(crate) fn rows(&self) -> usize {
        match self {
            Self::Numbers(numbers) => numbers.len(),
            Self::Text { codes, .. } => codes.len(),
        }
    }

    /// The row's value as a level, unless it is missing.
    pub(crate) fn label(&self, row: usize) -> Option<String> {
        match self {
            Self::Numbers(numbers) => (!numbers[row].is_nan()).then(|| (numbers[row] + 0.0).to_string()),
            Self::Text { levels, codes } => codes[row].map(|code| levels[code as usize].clone()),
        }
    }
}
