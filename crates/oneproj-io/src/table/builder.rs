//! Turns cells of text into typed columns in one pass, keeping no string for a cell.
//!
//! A column is numeric until a cell says otherwise. `1,234` and `1.234` each have two readings, so
//! both are kept until a cell such as `0.5` or `1.234,5` settles the column's decimal mark. If none
//! does, the other columns may, and then the caller.

use std::collections::HashMap;

use super::{Column, Flaw, Levels, Slot};
use crate::error::quote;
use crate::lines::clean;
use crate::number::{Mark, Readings, is_missing, plain, plain_with_comma};

/// Bytes kept of the first cells, so that `01` stays `01` if the column turns out to be text.
const SPELLING_BYTES: usize = 1 << 12;
/// With more distinct numbers than this, and fewer words, a column is no set of class labels.
const MOST_NUMERIC_LEVELS: usize = 1 << 12;
/// Below this share of the cells, words among numeric labels are slips rather than classes.
const FEW_WORDS: f64 = 0.02;

pub(crate) enum ColumnBuilder {
    Numbers(Numbers),
    Text(Text),
    Failed(Flaw),
}

impl Default for ColumnBuilder {
    fn default() -> Self {
        Self::Numbers(Numbers::default())
    }
}

impl ColumnBuilder {
    /// Adds a cell that has no ASCII space at either end.
    #[inline]
    pub fn push(&mut self, cell: &[u8]) {
        match self {
            Self::Numbers(numbers) => {
                if let Err(cause) = numbers.push(cell) {
                    *self = std::mem::take(numbers).into_text(cause);
                    self.push(cell);
                }
            }
            Self::Text(text) => {
                if text.levels.push_known(cell) {
                    return;
                }
                text.push(&clean(cell));
                if text.numeric_levels > MOST_NUMERIC_LEVELS && text.has_more_numeric_levels() {
                    *self = Self::Failed(text.flaw.clone());
                }
            }
            Self::Failed(_) => {}
        }
    }

    /// Ends the columns of one chunk. What that has settled, such as a decimal mark, binds the next.
    ///
    /// `asked` is the user's decimal mark. `points_are_decimal` holds in the formats that only those who
    /// write decimal points use.
    pub fn finish_all(builders: &mut [Self], asked: Option<Mark>, points_are_decimal: bool) -> Vec<Slot> {
        let shows = |mark| {
            builders.iter().any(|it| matches!(it, Self::Numbers(numbers) if numbers.mark == Some(mark)))
        };
        let (shows_point, shows_comma) = (shows(Mark::Point), shows(Mark::Comma));
        let mark_for = |cell: &str| {
            let by_format = points_are_decimal && cell.contains('.');
            match (shows_point, shows_comma) {
                (true, false) => Some(Mark::Point),
                (false, true) if !by_format => Some(Mark::Comma),
                (false, false) if by_format => asked.or(Some(Mark::Point)),
                _ => asked,
            }
        };
        let finish = |builder: &mut Self| match builder {
            Self::Numbers(numbers) => numbers.finish(mark_for),
            Self::Text(text) => text.finish(),
            Self::Failed(flaw) => Slot::Unusable(flaw.clone()),
        };
        builders.iter_mut().map(finish).collect()
    }
}

#[derive(Default)]
pub(crate) struct Numbers {
    values: Vec<f64>,
    mark: Option<Mark>,
    doubt: Option<Doubt>,
    /// The percent or currency sign, or the lack of one, once a nonzero cell has shown it.
    unit: Option<Option<char>>,
    /// The first cells, each followed by a NUL.
    spellings: Vec<u8>,
}

/// The first cell with two readings. While there is one, `Numbers::values` assumes a decimal point.
struct Doubt {
    row: usize,
    cell: String,
    /// The values from `row` on under a decimal comma.
    with_comma: Vec<f64>,
}

impl Numbers {
    /// Adds a cell, or says why it does not belong.
    #[inline]
    fn push(&mut self, cell: &[u8]) -> Result<(), String> {
        let quick = match self.mark {
            _ if matches!(self.unit, Some(Some(_))) => None,
            Some(Mark::Point) => plain(cell),
            Some(Mark::Comma) => plain_with_comma(cell),
            None if cell.contains(&b'.') => None,
            None => plain(cell),
        };
        let (value, with_comma) = match quick {
            Some(value) => {
                if value != 0.0 {
                    self.unit = Some(None);
                }
                (value, value)
            }
            None => self.read(cell)?,
        };
        self.values.push(value);
        if let Some(doubt) = &mut self.doubt {
            doubt.with_comma.push(with_comma);
        }
        if self.spellings.len() < SPELLING_BYTES {
            self.spellings.extend_from_slice(cell);
            self.spellings.push(0);
        }
        Ok(())
    }

    /// Any cell's value, and its value under a decimal comma while the mark is in doubt.
    fn read(&mut self, cell: &[u8]) -> Result<(f64, f64), String> {
        // A column that is printed with three decimals may stay in doubt to its end, so this is quick.
        if self.doubt.is_some()
            && self.unit == Some(None)
            && let [b'1'..=b'9', .., b'.', b'0'..=b'9', b'0'..=b'9', b'0'..=b'9'] =
                cell.strip_prefix(b"-").unwrap_or(cell)
            && let Some(value) = plain(cell).filter(|value| value.abs() < 1e3)
        {
            return Ok((value, (value * 1e3).round()));
        }
        let text = &*clean(cell);
        if is_missing(text) {
            return Ok((f64::NAN, f64::NAN));
        }
        let Some(Readings { point, comma, unit }) = Readings::of(text) else {
            return Err(format!(
                "{} is not a number, though other cells of the column are; correct it, or empty the cell if the value is missing",
                quote(text)
            ));
        };
        if point.or(comma) != Some(0.0) && *self.unit.get_or_insert(unit) != unit {
            return Err(format!(
                "{} is not in the unit of the cells above; write them all alike",
                quote(text)
            ));
        }
        let (mark, value) = match (self.mark, point, comma) {
            (None, Some(point), Some(comma)) => {
                if point != comma && self.doubt.is_none() {
                    self.doubt =
                        Some(Doubt { row: self.values.len(), cell: text.into(), with_comma: Vec::new() });
                }
                return Ok((point, comma));
            }
            (None | Some(Mark::Point), Some(value), _) => (Mark::Point, value),
            (None | Some(Mark::Comma), _, Some(value)) => (Mark::Comma, value),
            _ => {
                return Err(format!(
                    "{} has another decimal mark than the cells above; use one throughout",
                    quote(text)
                ));
            }
        };
        self.settle(mark);
        Ok((value, value))
    }

    fn settle(&mut self, mark: Mark) {
        self.mark = Some(mark);
        if let Some(doubt) = self.doubt.take().filter(|_| mark == Mark::Comma) {
            self.values[doubt.row..].copy_from_slice(&doubt.with_comma);
        }
    }

    fn finish(&mut self, mark_for: impl Fn(&str) -> Option<Mark>) -> Slot {
        if let Some(Doubt { row, cell, with_comma }) = &self.doubt {
            let Some(mark) = mark_for(cell) else {
                let (cell, point, comma) = (quote(cell), self.values[*row], with_comma[0]);
                let cause = format!(
                    "{cell} is ambiguous, and the file does not settle it; pass --decimal . to read it as {point}, or --decimal , to read it as {comma}"
                );
                return Slot::Unusable(Flaw { row: *row, cause });
            };
            self.settle(mark);
        }
        self.values.shrink_to_fit();
        self.spellings.clear();
        Slot::Sound(Column::Numbers(std::mem::take(&mut self.values)))
    }

    /// The same cells as text. Beyond those whose spelling was kept, equal numbers are spelt alike.
    fn into_text(self, cause: String) -> ColumnBuilder {
        let mut text = Text::new(Flaw { row: self.values.len(), cause });
        let mut kept = self.spellings.split(|&byte| byte == 0);
        kept.next_back();
        let mut spelling_of = HashMap::new();
        for value in self.values {
            match kept.next().map(|cell| clean(cell).into_owned()) {
                Some(cell) => {
                    text.push(&cell);
                    spelling_of.insert(value.to_bits(), cell);
                }
                None => text.push(spelling_of.entry(value.to_bits()).or_insert_with(|| value.to_string())),
            }
            if text.numeric_levels > MOST_NUMERIC_LEVELS {
                return ColumnBuilder::Failed(text.flaw);
            }
        }
        ColumnBuilder::Text(text)
    }
}

pub(crate) struct Text {
    levels: Levels,
    /// Whether each level is a number, and how many are.
    is_number: Vec<bool>,
    numeric_levels: usize,
    /// The first cell that did not fit a numeric column.
    flaw: Flaw,
    /// Of the earlier chunks.
    earlier: Counts,
}

/// What decides whether a column is text. A level counts once for each chunk that has it.
#[derive(Clone, Copy, Default)]
struct Counts {
    cells: usize,
    words: usize,
    levels: usize,
    numeric_levels: usize,
}

impl Text {
    fn new(flaw: Flaw) -> Self {
        Self {
            levels: Levels::default(),
            is_number: Vec::new(),
            numeric_levels: 0,
            flaw,
            earlier: Counts::default(),
        }
    }

    fn push(&mut self, cell: &str) {
        self.levels.push(Some(cell).filter(|cell| !is_missing(cell)));
        if self.levels.codes.last() == Some(&Some(self.is_number.len() as u32)) {
            let is_number = Readings::of(cell).is_some();
            self.is_number.push(is_number);
            self.numeric_levels += usize::from(is_number);
        }
    }

    fn has_more_numeric_levels(&self) -> bool {
        2 * self.numeric_levels > self.is_number.len()
    }

    fn finish(&mut self) -> Slot {
        let present = self.levels.codes.iter().flatten();
        let mut all = self.earlier;
        all.cells += present.clone().count();
        all.words += present.filter(|&&code| !self.is_number[code as usize]).count();
        all.levels += self.is_number.len();
        all.numeric_levels += self.numeric_levels;

        let cause = "the cells from here on are mostly numbers, though earlier ones are text; correct those, \
                     or empty them if the values are missing";
        let next = Self { earlier: all, ..Self::new(Flaw { row: 0, cause: cause.into() }) };
        let Self { levels, flaw, .. } = std::mem::replace(self, next);
        if 2 * all.words > all.cells && 2 * all.numeric_levels <= all.levels {
            Slot::Sound(levels.into_column())
        } else if all.words > 1 && all.words as f64 >= FEW_WORDS * all.cells as f64 {
            Slot::LabelsOnly(levels.into_column(), flaw)
        } else {
            Slot::Unusable(flaw)
        }
    }
}
