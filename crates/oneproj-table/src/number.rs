//! Numbers as programs print them and as spreadsheets show them.

use std::ops::RangeInclusive;

use unicode_normalization::UnicodeNormalization;

/// Characters that group digits under either mark.
const GROUPERS: [char; 6] = [' ', '\u{A0}', '\u{202F}', '\u{2009}', '\'', '’'];
/// The digits that East Asian keyboards type.
const FULL_WIDTH: RangeInclusive<char> = '０'..='９';
const UNITS: [char; 6] = ['%', '$', '€', '£', '¥', '₹'];

/// A cell's value under a decimal point and under a decimal comma. At least one of the two exists.
#[derive(Clone, Copy)]
pub(crate) struct Number {
    pub values: [Option<f64>; 2],
    /// The percent or currency sign.
    pub unit: Option<char>,
    /// `50-` is -50 on a mainframe, and an open band of ages elsewhere.
    pub has_sign_last: bool,
}

impl Number {
    /// Reads `-1.5e3`, `1.234,5`, `1 234`, `$1,200`, `(35)`, `12%` and their like.
    pub fn of(text: &str) -> Option<Self> {
        if text.contains(|c| FULL_WIDTH.contains(&c)) {
            return Self::of(&text.nfkc().collect::<String>());
        }
        // Accounts write a negative number in brackets.
        let has_sign_last = text.ends_with('-');
        let negated =
            text.strip_prefix('(').and_then(|inner| inner.strip_suffix(')')).or(text.strip_suffix('-'));
        let (outer_sign, text) = negated.map_or_else(|| split_sign(text), |inner| (Some(-1.0), inner));
        let unit = UNITS.into_iter().find(|&unit| text.starts_with(unit) || text.ends_with(unit));
        let text =
            unit.and_then(|unit| text.strip_prefix(unit).or(text.strip_suffix(unit))).map_or(text, str::trim);
        let (sign, text) = if outer_sign.is_some() { (outer_sign, text) } else { split_sign(text) };
        let read = |decimal, grouper| {
            let mut digits = ungrouped(text, decimal, grouper)?;
            if unit == Some('%') {
                // Unlike a division, this rounds once: 7.1% is the same number as 0.071.
                digits.push_str("e-2");
            }
            Some(sign.unwrap_or(1.0) * plain(digits.as_bytes())?)
        };
        let values = [read('.', ','), read(',', '.')];
        (values != [None; 2]).then_some(Self { values, unit, has_sign_last })
    }
}

/// A number as a program prints it. Infinities are numbers, and NaN is not.
#[inline]
pub fn plain(text: &[u8]) -> Option<f64> {
    fast_float2::parse(text).ok().filter(|value: &f64| !value.is_nan())
}

/// [`plain`], but with a decimal comma.
#[inline]
pub(crate) fn plain_with_comma(text: &[u8]) -> Option<f64> {
    let mut buffer = [0; 32];
    let swapped = buffer.get_mut(..text.len())?;
    for (to, &byte) in swapped.iter_mut().zip(text) {
        *to = match byte {
            b',' => b'.',
            b'.' => b',',
            _ => byte,
        };
    }
    plain(swapped)
}

/// The value of the digits that `text` starts with, and what follows them.
#[inline]
pub fn leading_integer(text: &[u8]) -> Option<(usize, &[u8])> {
    let (mut value, mut rest) = (0_usize, text);
    while let [digit @ b'0'..=b'9', tail @ ..] = rest {
        value = value.saturating_mul(10).saturating_add(usize::from(digit - b'0'));
        rest = tail;
    }
    (rest.len() < text.len()).then_some((value, rest))
}

/// The value of a run of digits, or `usize::MAX` if it is larger.
#[inline]
pub fn integer(text: &[u8]) -> Option<usize> {
    leading_integer(text).and_then(|(value, rest)| rest.is_empty().then_some(value))
}

fn split_sign(text: &str) -> (Option<f64>, &str) {
    match (text.strip_prefix(['-', '−', '–']), text.strip_prefix('+')) {
        (Some(rest), _) => (Some(-1.0), rest),
        (_, Some(rest)) => (Some(1.0), rest),
        _ => (None, text),
    }
}

/// An unsigned number with a decimal point and no grouping, if its groups are well formed.
fn ungrouped(text: &str, decimal: char, grouper: char) -> Option<String> {
    let groups = |c: char| c == grouper || GROUPERS.contains(&c);
    let (whole, tail) =
        text.split_at(text.find(|c: char| !c.is_ascii_digit() && !groups(c)).unwrap_or(text.len()));
    if tail.contains(grouper) || text.starts_with(['+', '-']) {
        return None;
    }
    if let Some(separator) = whole.chars().find(|&c| groups(c)) {
        let (first, rest) = whole.split_once(separator)?;
        let mut rest = rest.rsplit(separator);
        let has = |digits: usize, group: &str| group.len() == digits && !group.contains(groups);
        let is_grouped = (1..=3).contains(&first.len())
            && !first.starts_with('0')
            && has(3, rest.next()?)
            // India groups by two above the thousands: 12,34,567.
            && (rest.clone().all(|group| has(3, group)) || separator == ',' && rest.all(|group| has(2, group)));
        if !is_grouped {
            return None;
        }
    }
    let tail = tail.chars().map(|c| match c {
        '−' => '-',
        _ if c == decimal => '.',
        _ => c,
    });
    Some(whole.chars().filter(char::is_ascii_digit).chain(tail).collect())
}
