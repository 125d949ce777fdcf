//! Where each row falls on an axis.

use std::collections::HashMap;

use super::axis::Spot;
use crate::data::{EXACT_INTEGERS, Frame, Values, check_codes};
use crate::error::{Error, Result};
use crate::wire::{Axis, Columns, Scale};

impl Frame<'_> {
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
