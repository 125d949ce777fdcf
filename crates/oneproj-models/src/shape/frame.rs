//! The feature columns of a table, and where each row falls on an axis.

use std::borrow::Cow;
use std::collections::HashMap;

use oneproj::Matrix;

use super::axis::{Axis, Scale, Spot};
use crate::columns::Columns;
use crate::error::{Error, Result, ensure};
use crate::memory;
use crate::response::{EXACT_INTEGERS, check_codes};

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
    pub(super) columns: Columns,
    pub(crate) values: Vec<Values<'a>>,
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
        Ok(Self { columns, values, rows })
    }

    /// The columns of a matrix, as numbers.
    pub fn from_matrix(columns: Columns, matrix: &Matrix) -> Result<Self> {
        let (rows, cols) = (matrix.rows(), matrix.cols());
        memory::check(8.0 * (rows + 128) as f64 * cols as f64, format_args!("a table of {rows} x {cols}"))?;
        let mut values = vec![vec![0.0; rows]; cols];
        (0..rows).for_each(|row| matrix.row(row).entries().for_each(|(col, value)| values[col][row] = value));
        Self::new(columns, values.into_iter().map(|numbers| Values::Numbers(numbers.into())).collect())
    }

    /// What the columns are called.
    pub fn columns(&self) -> &Columns {
        &self.columns
    }

    /// Each column as seen by the axis of its own term, in a model that has these `columns`.
    pub(super) fn cells<'x>(
        &self,
        columns: &Columns,
        axes: impl Iterator<Item = &'x Axis>,
    ) -> Result<Vec<Cells<'_>>> {
        columns.check_width(self.values.len())?;
        let cells = |(values, axis): (_, &Axis)| Cells::new(values, &axis.scale, &columns.name(axis.column));
        self.values.iter().zip(axes).map(cells).collect()
    }
}

impl Values<'_> {
    fn rows(&self) -> usize {
        match self {
            Self::Numbers(numbers) => numbers.len(),
            Self::Text { codes, .. } => codes.len(),
        }
    }

    /// The row's value as a level, unless it is missing.
    pub(super) fn label(&self, row: usize) -> Option<String> {
        match self {
            Self::Numbers(numbers) => (!numbers[row].is_nan()).then(|| (numbers[row] + 0.0).to_string()),
            Self::Text { levels, codes } => codes[row].map(|code| levels[code as usize].clone()),
        }
    }
}

/// A column whose levels have been matched to those of an axis.
pub(super) enum Cells<'a> {
    Numbers(&'a [f64]),
    /// Numbers that stand for levels, which are keyed by their bits.
    Coded(&'a [f64], HashMap<u64, usize>),
    /// Codes, and the spot of each.
    Text(&'a [Option<u32>], Vec<Spot>),
}

impl<'a> Cells<'a> {
    pub fn new(values: &'a Values, scale: &Scale, name: &str) -> Result<Self> {
        let number = |text: &str| text.parse::<f64>().ok().filter(|number| number.abs() < EXACT_INTEGERS);
        let by_number = |known: &[String]| -> HashMap<u64, usize> {
            let numbered = known.iter().enumerate().rev();
            numbered.filter_map(|(level, text)| Some(((number(text)? + 0.0).to_bits(), level))).collect()
        };
        Ok(match (values, scale) {
            (Values::Numbers(numbers), Scale::Knots { .. }) => Self::Numbers(numbers),
            (Values::Numbers(numbers), Scale::Levels { levels, .. }) => {
                check_codes(numbers, &format!("the category \"{name}\""))?;
                Self::Coded(numbers, by_number(levels))
            }
            (Values::Text { levels, codes }, Scale::Levels { levels: known, .. }) => {
                let by_text: HashMap<&String, usize> = known.iter().zip(0..).collect();
                let by_number = by_number(known);
                let find = |text: &String| {
                    by_text.get(text).or_else(|| by_number.get(&(number(text)? + 0.0).to_bits()))
                };
                let spot = |text: &String| find(text).map_or(Spot::Unseen, |&level| Spot::Level(level));
                Self::Text(codes, levels.iter().map(spot).collect())
            }
            (Values::Text { codes, .. }, Scale::Knots { .. }) => {
                if let Some((row, text)) = (0..codes.len()).find_map(|row| Some((row, values.label(row)?))) {
                    let cause =
                        format!("\"{name}\" is the text \"{text}\", but the model was fitted to numbers");
                    return Err(Error::Row { row, cause });
                }
                Self::Text(codes, Vec::new())
            }
        })
    }

    #[inline]
    pub fn spot(&self, row: usize) -> Spot {
        match self {
            Self::Numbers(numbers) | Self::Coded(numbers, _) if numbers[row].is_nan() => Spot::Missing,
            Self::Numbers(numbers) => Spot::Number(numbers[row]),
            Self::Coded(numbers, levels) => {
                levels.get(&(numbers[row] + 0.0).to_bits()).map_or(Spot::Unseen, |&level| Spot::Level(level))
            }
            Self::Text(codes, spots) => codes[row].map_or(Spot::Missing, |code| spots[code as usize]),
        }
    }
}
