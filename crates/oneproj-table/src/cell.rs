//! One cell in eight bytes.
//!
//! It is a float if that tells its spelling, or is beyond doubt and too long to be a code. Any other lies in the
//! spare bits of a NaN: a short numeral digit for digit, or else the index of its spelling.

use crate::column::Type;
use crate::reading::{Reading, Value};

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

    pub fn of_spelling(at: u32) -> Self {
        Self(BOXED | SPELLING << 49 | u64::from(at))
    }

    /// Of a few digits, with perhaps a minus and one decimal mark.
    pub fn of_numeral(text: &[u8]) -> Option<Self> {
        let is_negative = text.first() == Some(&b'-');
        let text = Some(&text[usize::from(is_negative)..]).filter(|text| text.len() <= MOST_DIGITS + 1)?;
        let (mut digits, mut mark) = (0_u64, None);
        for (at, &byte) in text.iter().enumerate() {
            match byte {
                b'0'..=b'9' => digits = 10 * digits + u64::from(byte - b'0'),
                _ if mark.is_none() => mark = Some((byte, text.len() - 1 - at)),
                _ => return None,
            }
        }
        Self::of_parts(is_negative, *text.first()?, text.len(), mark, digits)
    }

    /// The same for up to eight bytes after any minus, which start this `window`. It has no loop, whose end would be
    /// mispredicted.
    #[inline(always)]
    pub fn of_short_numeral(window: &[u8; 16], length: usize) -> Option<Self> {
        const EACH: u64 = u64::MAX / 0xFF;
        let is_negative = window[0] == b'-';
        let length =
            Some(length.wrapping_sub(is_negative.into())).filter(|length| (1..=8).contains(length))?;
        let bytes = u64::from_le_bytes(*window[usize::from(is_negative)..].first_chunk()?);
        // A digit becomes its value, the last in the highest byte. Any other byte is then above 9, and gets its top bit set.
        let mut values = (bytes ^ (EACH * u64::from(b'0'))) << (8 * (8 - length));
        let others = (values | values.wrapping_add(EACH * 0x76)) & (EACH * 0x80);
        let mut mark = None;
        if others != 0 {
            let (at, upto) = (others.trailing_zeros() as usize / 8, others ^ (others - 1));
            if others & !upto != 0 {
                return None;
            }
            mark = Some(((values >> (8 * at)) as u8 ^ b'0', 7 - at));
            // The digits before the mark move up into its place.
            values = values << 8 & upto | values & !upto;
        }
        let pairs = values.wrapping_mul(10 << 8 | 1) >> 8 & 0x00FF_00FF_00FF_00FF;
        let fours = pairs.wrapping_mul(100 << 16 | 1) >> 16 & 0x0000_FFFF_0000_FFFF;
        Self::of_parts(is_negative, bytes as u8, length, mark, fours.wrapping_mul(10_000 << 32 | 1) >> 32)
    }

    /// Of so many bytes after the sign, of which one may be a `mark` with some decimals after it.
    #[inline(always)]
    fn of_parts(
        is_negative: bool,
        first: u8,
        length: usize,
        mark: Option<(u8, usize)>,
        digits: u64,
    ) -> Option<Self> {
        let (form, width, decimals) = match mark {
            Some((b'.', decimals)) => (POINT, length - 1, decimals),
            Some((b',', decimals)) => (COMMA, length - 1, decimals),
            Some(_) => return None,
            None if (first != b'0') | (length == 1) => {
                return Some(Self((digits as i64 as f64).to_bits() | u64::from(is_negative) << 63));
            }
            None => (WHOLE, length, 0),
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
