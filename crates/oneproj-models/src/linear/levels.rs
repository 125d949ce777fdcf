//! The levels of each category and the weight of their rows, from rows in any number of parts.

use std::collections::BTreeMap;

use oneproj::Matrix;
use oneproj_table::Type;

use super::coding::numbers;
use crate::data::{Frame, Values, check_codes};
use crate::error::{Result, ensure};
use crate::fit::Record;
use crate::wire::{Category, Coding, Columns, LevelCounts};

/// More levels than this are identifiers, whose number grows with the rows.
const MOST_LEVELS: usize = 1 << 18;

impl LevelCounts {
    /// Of the rows that have any weight. The categories are the columns of text, those that are `declared`, and
    /// those that `earlier` rows had.
    pub fn of(frame: &Frame, weights: Option<&[f64]>, declared: &[String], earlier: &Self) -> Result<Self> {
        let (mut all, declared) = (Self::default(), frame.columns.find_each(declared)?);
        for (column, values) in frame.values.iter().enumerate() {
            let kind = frame.types.of(column);
            if kind != Type::Text && !declared.contains(&column) && !earlier.0.contains_key(&column) {
                continue;
            }
            if let Values::Numbers(codes) = values {
                check_codes(codes, &format!("the category \"{}\"", frame.columns.name(column)))?;
            }
            // A row of each distinct cell, and their weight. Spelling every row would be slow.
            let mut distinct = BTreeMap::new();
            for row in 0..frame.rows {
                let key = match values {
                    Values::Numbers(codes) => Some(codes[row].to_bits()),
                    Values::Text { codes, .. } => codes[row].map(u64::from),
                };
                distinct.entry(key).or_insert((row, 0.0)).1 += weights.map_or(1.0, |weights| weights[row]);
            }
            let counts = all.0.entry(column).or_default();
            for (row, weight) in distinct.into_values().filter(|cell| cell.1 > 0.0) {
                let level = match values {
                    Values::Numbers(codes) if !codes[row].is_nan() => Some(kind.spell(codes[row] + 0.0)),
                    _ => values.label(row),
                };
                *counts.entry(level).or_default() += weight;
            }
        }
        all.check(&frame.columns).map(|()| all)
    }

    /// Adds `later` rows, which must have the same categories unless they `are_first`.
    pub fn merge(&mut self, later: Self, are_first: bool, columns: &Columns) -> Result<()> {
        if are_first {
            *self = later;
            return Ok(());
        }
        for column in self.0.keys().chain(later.0.keys()) {
            ensure!(
                self.0.contains_key(column) && later.0.contains_key(column),
                "\"{}\" holds numbers in some chunks, and text in others; correct it, or list it among the \
                 categorical columns",
                columns.name(*column)
            );
        }
        for (counts, later) in self.0.values_mut().zip(later.0.into_values()) {
            later.into_iter().for_each(|(level, weight)| *counts.entry(level).or_default() += weight);
        }
        self.check(columns)
    }

    /// Levels are sorted, as numbers if all are, so that the order of the rows does not matter.
    pub fn coding(&self, record: &Record) -> Coding {
        let mut categories = Vec::new();
        for (&column, counts) in &self.0 {
            let mut levels: Vec<_> =
                counts.iter().filter_map(|(level, &it)| Some((level.clone()?, it))).collect();
            let number = |level: &(String, f64)| level.0.parse().unwrap_or(f64::NAN);
            if levels.iter().map(number).all(f64::is_finite) {
                levels.sort_by(|a, b| number(a).total_cmp(&number(b)));
            }
            let (levels, mut shares): (Vec<_>, Vec<_>) = levels.into_iter().unzip();
            shares.extend(counts.get(&None));
            // A sum of huge weights may have overflowed.
            let largest = shares.iter().copied().fold(0.0, f64::max);
            shares.iter_mut().for_each(|share| *share = f64::min(*share / largest, 1.0));
            let total: f64 = shares.iter().sum();
            shares.iter_mut().for_each(|share| *share /= total);
            categories.push(Category { column, has_missing: counts.contains_key(&None), levels, shares });
        }
        Coding { columns: record.columns.clone(), types: record.types.clone(), categories }
    }

    /// The columns of `frame` with zeros for each category, whose weights then get no centre and a scale of 1.
    pub fn without_categories(&self, frame: &Frame) -> Result<Matrix<'static>> {
        let cols = frame.values.len();
        let mut all = vec![0.0; frame.rows * cols];
        for (column, values) in frame.values.iter().enumerate().filter(|it| !self.0.contains_key(&it.0)) {
            let numbers = numbers(values, &frame.columns.name(column))?;
            all.chunks_exact_mut(cols).zip(numbers).for_each(|(row, &number)| row[column] = number);
        }
        Ok(Matrix::dense(frame.rows, cols, all)?)
    }

    fn check(&self, columns: &Columns) -> Result<()> {
        for (&column, counts) in &self.0 {
            ensure!(
                counts.len() <= MOST_LEVELS,
                "\"{}\" has over {MOST_LEVELS} categories; if it is an identifier, leave it out",
                columns.name(column)
            );
        }
        Ok(())
    }
}
