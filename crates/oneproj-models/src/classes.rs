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
#[derive(Clone, Copy, PartialEq)]
enum Key<'a> {
    Number(f64),
    Text(&'a str),
}

impl<'a> Key<'a> {
    fn of(label: &'a str) -> Self {
        label.parse().ok().filter(|number: &f64| number.is_finite()).map_or(Self::Text(label), Self::Number)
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
            (Key::Number(one), Key::Number(other)) => one < other,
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

    /// Both labels as numbers, the negative first, if both are.
    pub fn as_numbers(&self) -> Option<[f64; 2]> {
        match (Key::of(&self.negative), Key::of(&self.positive)) {
            (Key::Number(negative), Key::Number(positive)) => Some([negative, positive]),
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
        Targets::Numbers(numbers) => Key::Number(numbers[row]),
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
    }

    #[test]
    fn one_label_or_three_is_an_error() {
        assert!(encode(&["1", "1.0"]).unwrap_err().to_string().contains("one class only"));
        assert!(matches!(encode(&["a", "b", "a", "c"]), Err(Error::Row { row: 3, .. })));
    }
}
