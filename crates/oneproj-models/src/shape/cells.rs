//! Where each row falls on an axis.

use oneproj_table::{Levels, Type, is_missing};

use super::axis::Spot;
use crate::data::{Frame, Values, check_codes};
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
        let cells = |(values, axis): (_, &Axis)| Cells::new(values, axis, &columns.name(axis.column));
        self.values.iter().zip(axes).map(cells).collect()
    }
}

/// A column whose levels have been matched to those of an axis.
pub(super) enum Cells<'a> {
    /// Numbers, and those among them that are special codes.
    Numbers(&'a [f64], Vec<f64>),
    /// Numbers that stand for levels.
    Coded(&'a [f64], Levels),
    /// Codes, and the spot of each.
    Text(&'a [Option<u32>], Vec<Spot>),
}

impl<'a> Cells<'a> {
    pub fn new(values: &'a Values, axis: &Axis, name: &str) -> Result<Self> {
        let known = |levels| Levels::new(levels, axis.kind == Type::Text);
        Ok(match (values, &axis.scale) {
            (Values::Numbers(numbers), Scale::Levels { levels, .. }) => {
                check_codes(numbers, &format!("the category \"{name}\""))?;
                Self::Coded(numbers, known(levels))
            }
            (Values::Text { levels: texts, codes }, Scale::Levels { levels, .. }) => {
                let known = known(levels);
                let spot = |text: &String| match known.of_text(text) {
                    Some(level) => Spot::Level(level),
                    None if is_missing(text) => Spot::Missing,
                    None => Spot::Unseen,
                };
                Self::Text(codes, texts.iter().map(spot).collect())
            }
            (Values::Numbers(numbers), _) => Self::Numbers(numbers, axis.specials.clone()),
            (Values::Text { codes, .. }, _) => {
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
            Self::Numbers(numbers, _) | Self::Coded(numbers, _) if numbers[row].is_nan() => Spot::Missing,
            Self::Numbers(numbers, specials) => Spot::of(numbers[row], specials),
            Self::Coded(numbers, levels) => levels.of_number(numbers[row]).map_or(Spot::Unseen, Spot::Level),
            Self::Text(codes, spots) => codes[row].map_or(Spot::Missing, |code| spots[code as usize]),
        }
    }
}
