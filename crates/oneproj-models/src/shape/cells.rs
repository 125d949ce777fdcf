//! Where each row falls on an axis.

use oneproj_table::{Levels, Type, is_missing};

use super::axis::Spot;
use crate::data::{Frame, Values, check_codes};
use crate::error::{Error, Result};
use crate::wire::{Axis, Columns, Scale, Term};

/// The most buckets of a guide to the knots.
const BUCKETS: usize = 2048;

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

impl Term {
    /// Adds its effect to the score of each row.
    pub(super) fn add_effects(&self, cells: &[Cells], scores: &mut [f64]) {
        let rows = scores.iter_mut().enumerate();
        let [axis] = &self.axes[..] else {
            return rows.for_each(|(row, score)| *score += self.at(|column| cells[column].spot(row)));
        };
        let locator = Locator::new(&cells[axis.column], axis);
        for (row, score) in rows {
            let (node, along) = locator.locate(row);
            let here = self.effects[node];
            *score +=
                if along == 0.0 { here } else { here + along * (self.effects[axis.after(node)] - here) };
        }
    }
}

/// [`Axis::locate`] for many rows of a column.
pub(super) struct Locator<'a> {
    cells: &'a Cells<'a>,
    axis: &'a Axis,
    /// Of a plain curve: its numbers and its knots.
    numbers: &'a [f64],
    knots: &'a [f64],
    /// The range of those is cut into even buckets, with so many to the unit. This counts the knots before each.
    guide: Vec<u32>,
    scale: f64,
}

impl<'a> Locator<'a> {
    pub fn new(cells: &'a Cells<'a>, axis: &'a Axis) -> Self {
        let (numbers, knots): (&[f64], &[f64]) = match (cells, axis.knots()) {
            (Cells::Numbers(numbers, specials), Some(knots)) if specials.is_empty() => (numbers, knots),
            _ => (&[], &[0.0]),
        };
        let buckets = (numbers.len() / 8).min(BUCKETS);
        let scale = buckets as f64 / (knots[knots.len() - 1] - knots[0]);
        let mut locator = Self { cells, axis, numbers, knots, guide: vec![0; buckets + 2], scale };
        for &knot in knots {
            let bucket = locator.bucket(knot);
            locator.guide[bucket + 1] += 1;
        }
        (0..=buckets).for_each(|bucket| locator.guide[bucket + 1] += locator.guide[bucket]);
        locator
    }

    /// It never falls as the number rises, whatever the rounding.
    #[inline]
    fn bucket(&self, number: f64) -> usize {
        (((number - self.knots[0]) * self.scale) as u32 as usize).min(self.guide.len() - 2)
    }

    #[inline(always)]
    pub fn locate(&self, row: usize) -> (usize, f64) {
        let knots = self.knots;
        let is_inside = |number: &&f64| (knots[0]..knots[knots.len() - 1]).contains(number);
        let Some(&number) = self.numbers.get(row).filter(is_inside) else {
            return match self.cells.spot(row) {
                Spot::Level(level) => (level, 0.0),
                spot => self.axis.locate(spot),
            };
        };
        let bucket = self.bucket(number);
        let [from, to] = [bucket, bucket + 1].map(|at| self.guide[at] as usize);
        // Mostly a bucket has one knot at most, and then there is no branch to mispredict.
        let above = match to - from {
            0 | 1 => from + usize::from(knots[from] <= number),
            _ => from + knots[from..to].partition_point(|&knot| knot <= number),
        };
        (above - 1, (number - knots[above - 1]) / (knots[above] - knots[above - 1]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_guide_finds_what_a_search_does() {
        for knots in [vec![3.0], vec![0.0, 1e-320], vec![-7.0, 0.0, 1e-9, 1e-8, 0.1, 0.3, 1.0, 2.0, 50.0]] {
            let near = knots.iter().flat_map(|knot: &f64| [knot.next_down(), *knot, knot.next_up()]);
            let numbers: Vec<f64> =
                near.chain((-900..6000).map(|at| f64::from(at) / 100.0)).chain([f64::NAN]).collect();
            let axis = Axis::new(0, Type::Number, Scale::Knots { knots, straight: [false; 2] });
            let cells = Cells::Numbers(&numbers, Vec::new());
            let locator = Locator::new(&cells, &axis);
            assert!((0..numbers.len()).all(|row| locator.locate(row) == axis.locate(cells.spot(row))));
        }
    }
}
