//! The cells of a column as they arrive: eight bytes each, and no spelling lost.
//!
//! Nothing is decided yet, so the parts of a file can be read side by side and joined. A cell is a float if that
//! tells its spelling, or is beyond doubt and too long to be a code. Any other lies in the spare bits of a NaN: a
//! short numeral digit for digit, or else the index of its spelling.

use foldhash::HashMap;

use crate::column::{Declared, Type};
use crate::number::{Number, plain, plain_with_comma};
use crate::reading::{Reading, Value};
use crate::survey::Habits;

/// A column that is being read. What [one chunk](crate::finish) settles, such as a decimal mark, binds the next.
#[derive(Default)]
pub struct Cells {
    pub(crate) cells: Vec<Cell>,
    /// Keyed by bytes, so that a cell is looked up before it is cleaned.
    spellings: HashMap<Box<[u8]>, u32>,
    /// Whether a spelling has shown a decimal point, and a decimal comma, so that the like of it need not be kept.
    has_shown: [bool; 2],
    pub(crate) habits: Habits,
    /// The type that the format gives the column. A workbook and delimited text give none.
    pub stored: Option<Type>,
    /// What the user or a model says of it.
    pub declared: Option<Declared>,
    /// Whether plain numbers may stand for days, as in a workbook.
    pub has_days: bool,
}

impl Cells {
    /// Numbers of a type that the format gives them. NaN is a missing one.
    pub fn of_numbers(kind: Type, values: impl IntoIterator<Item = f64>) -> Self {
        Self { cells: values.into_iter().map(Cell::of).collect(), stored: Some(kind), ..Self::default() }
    }

    /// An empty column for other rows of this one, to be [appended](Self::append).
    pub fn sequel(&self) -> Self {
        Self { stored: self.stored, declared: self.declared, ..Self::default() }
    }

    /// Adds a number that the format has typed, or NaN for a missing value.
    #[inline]
    pub fn push_number(&mut self, value: f64) {
        self.cells.push(Cell::of(value));
    }

    /// Adds a cell of UTF-8 that has no ASCII space at either end.
    #[inline]
    pub fn push(&mut self, text: &[u8]) {
        let quick = || Cell::of_numeral(text).or_else(|| self.long_number(text).map(Cell::of));
        let quick = if self.is_spelt() { None } else { quick() };
        let cell = quick.unwrap_or_else(|| self.spelling(text));
        self.cells.push(cell);
    }

    /// Adds the rows of `later`, which is left empty.
    pub fn append(&mut self, later: &mut Self) {
        let renumbered: Vec<Cell> = later.take_spellings().iter().map(|text| self.spelling(text)).collect();
        self.cells
            .extend(later.cells.drain(..).map(|cell| cell.spelling().map_or(cell, |at| renumbered[at])));
    }

    /// The spellings by their index, which are then forgotten.
    pub(crate) fn take_spellings(&mut self) -> Vec<Box<[u8]>> {
        let mut all = vec![Box::default(); self.spellings.len()];
        self.spellings.drain().for_each(|(text, at)| all[at as usize] = text);
        self.has_shown = [false; 2];
        all
    }

    /// Whether the cells are known to be categories.
    #[inline]
    fn is_spelt(&self) -> bool {
        matches!(self.declared, Some(Declared::Levels | Declared::As(Type::Text)))
            || self.stored == Some(Type::Text)
    }

    #[inline]
    fn long_number(&self, text: &[u8]) -> Option<f64> {
        match self.has_shown {
            [true, _] => plain(text),
            [_, true] => plain_with_comma(text),
            _ => None,
        }
    }

    fn spelling(&mut self, text: &[u8]) -> Cell {
        if let Some(&at) = self.spellings.get(text) {
            return Cell::of_spelling(at);
        }
        let reads = [plain(text).is_some(), plain_with_comma(text).is_some()];
        if reads[0] != reads[1]
            && str::from_utf8(text).ok().and_then(Number::of).is_some_and(|it| it.values.contains(&None))
        {
            self.has_shown = reads;
        }
        let at = self.spellings.len() as u32;
        self.spellings.insert(text.into(), at);
        Cell::of_spelling(at)
    }
}

/// A float, or below the twelve bits that begin a negative NaN: a form in two bits, a sign, the number of digits and
/// of decimals in four bits each, and forty bits for the digits or an index.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Cell(u64);

const BOXED: u64 = 0xFFF8 << 48;
const MOST_DIGITS: usize = 12;
const POWERS: [f64; 16] =
    [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];

/// The forms: the two decimal marks as [`Value`] orders them, digits alone, and a spelling.
const POINT: u64 = 0;
const COMMA: u64 = 1;
const WHOLE: u64 = 2;
const SPELLING: u64 = 3;

impl Cell {
    #[inline]
    pub fn of(value: f64) -> Self {
        Self(if value.is_nan() { 0x7FF8 << 48 } else { value.to_bits() })
    }

    fn of_spelling(at: u32) -> Self {
        Self(BOXED | SPELLING << 49 | u64::from(at))
    }

    /// Of a few digits, with perhaps a minus and one decimal mark.
    #[inline]
    fn of_numeral(text: &[u8]) -> Option<Self> {
        let is_negative = text.first() == Some(&b'-');
        let text = &text[usize::from(is_negative)..];
        if text.len() > MOST_DIGITS + 1 {
            return None;
        }
        let (mut digits, mut mark) = (0_u64, None);
        for (at, &byte) in text.iter().enumerate() {
            match byte {
                b'0'..=b'9' => digits = 10 * digits + u64::from(byte - b'0'),
                b'.' | b',' if mark.is_none() => mark = Some(at),
                _ => return None,
            }
        }
        let (form, width, decimals) = match mark {
            Some(at) => (if text[at] == b'.' { POINT } else { COMMA }, text.len() - 1, text.len() - 1 - at),
            None if matches!(text, [b'1'..=b'9', ..] | [b'0']) => {
                return Some(Self((digits as f64).to_bits() | u64::from(is_negative) << 63));
            }
            None => (WHOLE, text.len(), 0),
        };
        let shape = form << 9 | u64::from(is_negative) << 8 | (width << 4 | decimals) as u64;
        (1..=MOST_DIGITS).contains(&width).then_some(Self(BOXED | shape << 40 | digits))
    }

    #[inline]
    pub fn float(self) -> Option<f64> {
        (self.0 < BOXED).then_some(f64::from_bits(self.0))
    }

    #[inline]
    pub fn spelling(self) -> Option<usize> {
        (self.0 >= BOXED | SPELLING << 49).then_some(self.0 as u32 as usize)
    }

    /// Whether this is a float, or a numeral that can be read under the decimal mark `choice` with no more thought.
    #[inline]
    pub fn is_plain(self, choice: usize) -> bool {
        self.0 < BOXED || self.0 >> 49 == BOXED >> 49 | choice as u64
    }

    /// The value of a [plain](Self::is_plain) cell. Both parts of the quotient are exact, so it is rounded once.
    #[inline]
    pub fn value(self) -> f64 {
        self.float().unwrap_or_else(|| {
            let (_, sign, _, decimals, digits) = self.numeral();
            sign * digits as f64 / POWERS[decimals]
        })
    }

    /// Of a numeral. With three decimals, its mark may group thousands instead.
    pub fn reading(self) -> Reading {
        let (form, sign, width, decimals, digits) = self.numeral();
        let may_group = decimals == 3 && (4..=6).contains(&width) && digits as f64 >= POWERS[width - 1];
        let (own, other) = (Some(self.value()), may_group.then_some(sign * digits as f64));
        let values = match form {
            POINT => [own, other],
            COMMA => [other, own],
            _ => [own; 2],
        };
        Reading::Value(Value { kind: Type::Number, values, unit: None, has_sign_last: false })
    }

    /// Of a numeral.
    pub fn spell(self) -> String {
        let (form, sign, width, decimals, digits) = self.numeral();
        let mut text = format!("{digits:0width$}");
        text.insert_str(width - decimals, [".", ",", ""][form as usize]);
        if sign < 0.0 { format!("-{text}") } else { text }
    }

    #[inline]
    fn numeral(self) -> (u64, f64, usize, usize, i64) {
        let bits = |from: u32, count: u32| self.0 >> from & ((1 << count) - 1);
        let sign = f64::from_bits(1_f64.to_bits() | bits(48, 1) << 63);
        (bits(49, 2), sign, bits(44, 4) as usize, bits(40, 4) as usize, bits(0, 40) as i64)
    }
}
