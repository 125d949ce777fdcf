//! Two labels as the targets -1 and +1.

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::response::Targets;

/// The two labels of a classifier. The one that sorts last (as numbers, if both are) is the target +1.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Classes {
    /// The label of the target -1.
    pub negative: String,
    /// The label of the target +1.
    pub positive: String,
}

/// A label as it is compared: `1`, `+1` and `1.0` are the same one.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Key<'a> {
    /// The nearest float, and what that rounds away of a long integer.
    Number(f64, i128),
    Text(&'a str),
}

impl<'a> Key<'a> {
    fn of(label: &'a str) -> Self {
        match label.parse::<f64>() {
            Ok(number) if number.is_finite() => {
                Self::Number(number, label.parse().map_or(0, |whole: i128| whole - number as i128))
            }
            _ => Self::Text(label),
        }
    }
}

impl Classes {
    /// The first two labels among the rows that have any weight. There must be such a row.
    pub(crate) fn of(targets: &Targets, weights: Option<&[f64]>) -> Result<Self> {
        let key = keys(targets);
        let mut rows = (0..targets.rows()).filter(|&row| weights.is_none_or(|weights| weights[row] > 0.0));
        let first = rows.next().unwrap_or_default();
        let one = targets.label(first);
        let Some(other) = rows.find(|&row| key(row) != key(first)).map(|row| targets.label(row)) else {
            return Err(Error::Invalid(format!(
                "there is one class only, \"{one}\"; a classifier needs two"
            )));
        };
        let is_sorted = match (Key::of(&one), Key::of(&other)) {
            (one @ Key::Number(..), other @ Key::Number(..)) => one < other,
            _ => one < other,
        };
        let (negative, positive) = if is_sorted { (one, other) } else { (other, one) };
        Ok(Self { negative, positive })
    }

    pub(crate) fn labels(self) -> Vec<String> {
        vec![self.negative, self.positive]
    }

    /// -1 or +1 for each row.
    pub(crate) fn encode(&self, targets: &Targets) -> Result<Vec<f64>> {
        let (negative, positive) = (Key::of(&self.negative), Key::of(&self.positive));
        let key = keys(targets);
        let sign = |row| match key(row) {
            key if key == positive => Ok(1.0),
            key if key == negative => Ok(-1.0),
            _ => {
                let (label, Self { negative, positive }) = (targets.label(row), self);
                let cause = format!(
                    "\"{label}\" is a third label beside \"{negative}\" and \"{positive}\"; a classifier takes two"
                );
                Err(Error::Row { row, cause })
            }
        };
        (0..targets.rows()).map(sign).collect()
    }

    /// Both labels as numbers, the negative first, if floats hold both exactly.
    pub fn as_numbers(&self) -> Option<[f64; 2]> {
        match (Key::of(&self.negative), Key::of(&self.positive)) {
            (Key::Number(negative, 0), Key::Number(positive, 0)) => Some([negative, positive]),
            _ => None,
        }
    }
}

/// The key of any row. Each level is parsed once.
fn keys<'a>(targets: &'a Targets) -> impl Fn(usize) -> Key<'a> {
    let levels: Vec<Key> = match targets {
        Targets::Numbers(_) => Vec::new(),
        Targets::Text { levels, .. } => levels.iter().map(|level| Key::of(level)).collect(),
    };
    move |row| match targets {
        Targets::Numbers(numbers) => Key::Number(numbers[row], 0),
        Targets::Text { codes, .. } => levels[codes[row] as usize],
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn encode(labels: &[&str]) -> Result<Vec<f64>> {
        let levels = labels.iter().map(|&label| label.to_owned()).collect();
        let targets = Targets::Text { levels, codes: (0..labels.len() as u32).collect() };
        Classes::of(&targets, None)?.encode(&targets)
    }

    #[test]
    fn the_label_that_sorts_last_is_positive() {
        assert_eq!(encode(&["yes", "no"]).unwrap(), [1.0, -1.0]);
        assert_eq!(encode(&["10", "9"]).unwrap(), [1.0, -1.0]);
        assert_eq!(encode(&["10", "9a"]).unwrap(), [-1.0, 1.0]);
        assert_eq!(encode(&["+1", "1.0", "-1"]).unwrap(), [1.0, 1.0, -1.0]);
        assert_eq!(encode(&["9007199254740993", "9007199254740992"]).unwrap(), [1.0, -1.0]);
    }

    #[test]
    fn one_label_or_three_is_an_error() {
        assert!(encode(&["1", "1.0"]).unwrap_err().to_string().contains("one class only"));
        assert!(matches!(encode(&["a", "b", "a", "c"]), Err(Error::Row { row: 3, .. })));
    }
}
