//! Which of a model's levels a cell is.
//!
//! A level is its spelling: `007` is not `7`, nor `250.10` `250.1`. But programs print one typed value in several
//! ways, as `1` and `1.0` or `True` and `TRUE`, and those match.

use foldhash::HashMap;
use unicode_normalization::UnicodeNormalization;

use crate::column::Type;
use crate::reading::{Reading, boolean};
use crate::text::clean;

/// From 2^53 on, neighbouring integers are read as one float.
pub const EXACT_INTEGERS: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;

/// The levels of a column, to be looked up.
pub struct Levels {
    by_text: HashMap<String, usize>,
    /// By whether a value is a date or a time, and its bits: a level, and whether a program would print it so.
    by_value: HashMap<(bool, u64), (usize, bool)>,
    are_spelt: bool,
    are_booleans: bool,
}

impl Levels {
    /// Levels that are not `spelt` came from numbers, so that every spelling of those matches.
    pub fn new(levels: &[String], are_spelt: bool) -> Self {
        let mut by_value = HashMap::default();
        for (level, text) in levels.iter().enumerate() {
            for key in keys(text, None) {
                let known = by_value.entry(key).or_insert((level, is_printed(text)));
                if !known.1 && is_printed(text) {
                    *known = (level, true);
                }
            }
        }
        // A float of 32 bits is printed with fewer digits than its value has.
        for ((_, bits), known) in by_value.clone().into_iter().filter(|entry| !entry.0.0) {
            shortened(f64::from_bits(bits))
                .inspect(|short| _ = by_value.entry((false, short.to_bits())).or_insert(known));
        }
        let by_text = levels.iter().map(|text| clean(text.as_bytes()).into_owned()).zip(0..).collect();
        let are_booleans = levels.iter().all(|text| boolean(text, false).is_some());
        Self { by_text, by_value, are_spelt, are_booleans }
    }

    /// The level of a number that is typed as one.
    #[inline]
    pub fn of_number(&self, value: f64) -> Option<usize> {
        let find = |value: f64| self.by_value.get(&(false, (value + 0.0).to_bits())).map(|known| known.0);
        find(value).or_else(|| find(shortened(value)?))
    }

    /// The level of a spelling.
    pub fn of_text(&self, text: &str) -> Option<usize> {
        self.by_text.get(&*clean(text.as_bytes())).copied().or_else(|| {
            let declared = self.are_booleans.then_some(Type::Boolean);
            let &(level, is_level_printed) = keys(text, declared).find_map(|key| self.by_value.get(&key))?;
            (!self.are_spelt || is_level_printed && is_printed(text)).then_some(level)
        })
    }
}

/// A warning, if two `levels` of the column `name` differ as slips do: in letter case, width, spaces or a full stop.
pub fn look_alike(name: &str, levels: &[String]) -> Option<String> {
    let key = |level: &str| -> String {
        level
            .trim_end_matches('.')
            .nfkc()
            .filter(|c| !c.is_whitespace())
            .flat_map(char::to_lowercase)
            .collect()
    };
    let mut seen = HashMap::default();
    let (one, other) = levels.iter().find_map(|level| Some((seen.insert(key(level), level)?, level)))?;
    Some(format!(
        "\"{name}\" has both \"{one}\" and \"{other}\" as levels; if they are one, spell them alike"
    ))
}

/// One for each value that `text` may stand for.
fn keys(text: &str, declared: Option<Type>) -> impl Iterator<Item = (bool, u64)> {
    let (is_temporal, values) = match Reading::of(text, declared) {
        // The day of a date is never guessed.
        Reading::Value(value) if value.kind == Type::Date => (true, [crate::time::date(text), None]),
        Reading::Value(value) if text.parse::<f64>().is_ok() => (false, [value.values[0], None]),
        Reading::Value(value) => (value.kind.is_temporal(), value.values),
        _ => (false, [None; 2]),
    };
    let exact = values.into_iter().flatten().filter(|value| value.abs() < EXACT_INTEGERS);
    exact.map(move |value| (is_temporal, (value + 0.0).to_bits()))
}

/// The number that is printed for a fraction that a float of 32 bits holds exactly.
fn shortened(value: f64) -> Option<f64> {
    let single = value as f32;
    (value.fract() != 0.0 && f64::from(single) == value).then(|| single.to_string().parse().ok())?
}

/// Whether a spelling holds no more than its value: a number has no padding, sign or unit that a program would drop.
fn is_printed(text: &str) -> bool {
    match text.parse::<f64>() {
        Ok(value) => {
            value.to_string() == text.strip_suffix(".0").unwrap_or(text)
                || text.contains("e-")
                || text.contains("e+")
        }
        Err(_) => !matches!(Reading::of(text, None), Reading::Value(value) if value.kind == Type::Number),
    }
}
