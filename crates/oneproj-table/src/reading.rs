//! What one spelling may stand for, before its column has a say.

use crate::column::Type;
use crate::number::{Number, plain};
use crate::text::clean;
use crate::time::{Date, duration};

/// Whether a cell of untyped text is missing in a column of any type. `Na` is not: it is sodium.
pub fn is_missing(text: &str) -> bool {
    matches!(text, "" | "?" | "NA" | "na")
        || ["nan", "-nan", "null"].iter().any(|word| word.eq_ignore_ascii_case(text))
}

/// What else pandas' `read_csv` takes for a missing value, and its mark for a missing date. Among text they are words.
const NO_VALUE: [&str; 12] = [
    "N/A", "n/a", "#N/A", "#N/A N/A", "#NA", "<NA>", "None", "NaT", "1.#IND", "-1.#IND", "1.#QNAN",
    "-1.#QNAN",
];

#[derive(Clone, Copy)]
pub(crate) enum Reading {
    Missing,
    Word,
    Value(Value),
}

/// A value under each answer to the question that its type leaves open: a decimal point or comma, and the day or
/// the month first.
#[derive(Clone, Copy)]
pub(crate) struct Value {
    pub kind: Type,
    pub values: [Option<f64>; 2],
    /// A percent or currency sign, or `Z` for a date with a time zone.
    pub unit: Option<char>,
    pub has_sign_last: bool,
}

impl Reading {
    /// Of a [clean] cell. A column that is `declared` to hold booleans takes more spellings of them.
    pub fn of(text: &str, declared: Option<Type>) -> Self {
        if is_missing(text) || NO_VALUE.contains(&text) {
            return Self::Missing;
        }
        if let Some(truth) = boolean(text, declared == Some(Type::Boolean)) {
            return Self::sure(Type::Boolean, truth.into());
        }
        if let Some(Number { values, unit, has_sign_last }) = Number::of(text) {
            return Self::Value(Value { kind: Type::Number, values, unit, has_sign_last });
        }
        if let Some(Date { values, has_zone }) = Date::of(text) {
            let unit = has_zone.then_some('Z');
            return Self::Value(Value { kind: Type::Date, values, unit, has_sign_last: false });
        }
        duration(text).map_or(Self::Word, |days| Self::sure(Type::Time, days))
    }

    #[inline]
    pub fn sure(kind: Type, value: f64) -> Self {
        Self::Value(Value { kind, values: [Some(value); 2], unit: None, has_sign_last: false })
    }
}

/// `true` or `false` in any letter case, and if `is_lenient` what else stands for them.
pub(crate) fn boolean(text: &str, is_lenient: bool) -> Option<bool> {
    const WORDS: [[&str; 2]; 6] =
        [["false", "true"], ["0", "1"], ["0.0", "1.0"], ["no", "yes"], ["n", "y"], ["f", "t"]];
    let mut pairs = WORDS.iter().take(if is_lenient { WORDS.len() } else { 1 });
    pairs.find_map(|pair| pair.iter().position(|word| word.eq_ignore_ascii_case(text))).map(|at| at == 1)
}

/// What a cell looks like, which tells a header from the rows below it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// Nothing.
    Empty,
    /// A mark for a missing value.
    Missing,
    /// A number, in any notation.
    Number,
    /// Anything else. Dates name columns as often as they fill them.
    Word,
}

impl Kind {
    /// Of any cell.
    pub fn of(cell: &[u8]) -> Self {
        if plain(cell).is_some() {
            return Self::Number;
        }
        match &*clean(cell) {
            "" => Self::Empty,
            text if is_missing(text) || NO_VALUE.contains(&text) => Self::Missing,
            text if Number::of(text).is_some() => Self::Number,
            _ => Self::Word,
        }
    }
}
