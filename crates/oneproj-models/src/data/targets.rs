//! What is to be predicted, and two labels as the targets -1 and +1.

use std::borrow::Cow;

use oneproj_table::EXACT_INTEGERS;

use crate::error::{Error, Result, ensure};
use crate::wire::Classes;

/// What a model is to predict, for each row.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Targets<'a> {
    /// Quantities, or labels that are numbers. NaN is a missing one.
    Numbers(Cow<'a, [f64]>),
    /// Labels.
    Text {
        /// The distinct labels.
        levels: Cow<'a, [String]>,
        /// For each row, the position of its label in `levels`. One beyond them is a missing label.
        codes: Cow<'a, [u32]>,
    },
}

impl Targets<'_> {
    pub(crate) fn rows(&self) -> usize {
        match self {
            Self::Numbers(numbers) => numbers.len(),
            Self::Text { codes, .. } => codes.len(),
        }
    }

    pub(crate) fn label(&self, row: usize) -> String {
        match self {
            Self::Numbers(numbers) => numbers[row].to_string(),
            Self::Text { levels, codes } => levels.get(codes[row] as usize).cloned().unwrap_or_default(),
        }
    }

    /// Fails on a label that may stand for several.
    pub(crate) fn check_labels(&self) -> Result<()> {
        if let Self::Numbers(numbers) = self { check_codes(numbers, "the label") } else { Ok(()) }
    }

    /// Fails unless each row that has any weight has a target.
    pub(crate) fn check(&self, rows: usize, weights: Option<&[f64]>) -> Result<()> {
        match self {
            Self::Numbers(numbers) => {
                check_each(numbers, (rows, weights), "target", "finite", f64::is_finite)
            }
            Self::Text { levels, codes } => {
                ensure!(codes.len() == rows, "there are {} labels for {rows} rows", codes.len());
                let gap = counted(rows, weights).find(|&row| codes[row] as usize >= levels.len());
                let cause = "the label is missing; fill it in or remove the row".into();
                gap.map_or(Ok(()), |row| Err(Error::Row { row, cause }))
            }
        }
    }
}

/// Fails unless numbers that stand for names are small enough to have stayed distinct.
pub(crate) fn check_codes(codes: &[f64], what: &str) -> Result<()> {
    let Some(row) = codes.iter().position(|code| code.abs() >= EXACT_INTEGERS) else { return Ok(()) };
    let cause = format!(
        "{what} is about {:.3e}, too large a number to tell from its neighbours; renumber, or add a letter to each",
        codes[row]
    );
    Err(Error::Row { row, cause })
}

/// The rows that have any weight.
pub(crate) fn counted(rows: usize, weights: Option<&[f64]>) -> impl Iterator<Item = usize> {
    (0..rows).filter(move |&row| weights.is_none_or(|weights| weights[row] > 0.0))
}

/// Checks the values of the rows that have any weight.
pub(super) fn check_each(
    values: &[f64],
    (rows, weights): (usize, Option<&[f64]>),
    role: &str,
    rule: &str,
    holds: impl Fn(f64) -> bool,
) -> Result<()> {
    ensure!(values.len() == rows, "the {role} has {} values for {rows} rows", values.len());
    let Some(row) = counted(rows, weights).find(|&row| !holds(values[row])) else { return Ok(()) };
    let gloss = if values[row].is_nan() { " (missing)" } else { "" };
    Err(Error::Row { row, cause: format!("the {role} is {}{gloss}; it must be {rule}", values[row]) })
}

/// A label as it is compared: `1`, `+1` and `1.0` are the same one, and so are `True` and `TRUE`.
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
            _ if label.eq_ignore_ascii_case("false") => Self::Number(0.0, 0),
            _ if label.eq_ignore_ascii_case("true") => Self::Number(1.0, 0),
            _ => Self::Text(label),
        }
    }
}

impl Classes {
    /// The first two labels among the rows that have any weight, in the `order` if there is one. There must be such a row.
    pub(crate) fn of(
        targets: &Targets,
        weights: Option<&[f64]>,
        order: Option<&[String; 2]>,
    ) -> Result<Self> {
        let key = keys(targets);
        let mut rows = counted(targets.rows(), weights);
        let first = rows.next().unwrap_or_default();
        let one = targets.label(first);
        let Some(other) = rows.find(|&row| key(row) != key(first)).map(|row| targets.label(row)) else {
            return Err(Error::Invalid(format!(
                "there is one class only, \"{one}\"; a classifier needs two"
            )));
        };
        let is_sorted = match (order, Key::of(&one), Key::of(&other)) {
            (Some([low, _]), one, _) => one == Key::of(low),
            (None, one @ Key::Number(..), other @ Key::Number(..)) => one < other,
            _ => one < other,
        };
        let (negative, positive) = if is_sorted { (one, other) } else { (other, one) };
        Ok(Self { negative, positive })
    }

    pub(crate) fn labels(self) -> Vec<String> {
        vec![self.negative, self.positive]
    }

    /// -1 or +1 for each row. The label of a row without weight is not looked at.
    pub(crate) fn encode(&self, targets: &Targets, weights: Option<&[f64]>) -> Result<Vec<f64>> {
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
        let mut signs = vec![1.0; targets.rows()];
        for row in counted(targets.rows(), weights) {
            signs[row] = sign(row)?;
        }
        Ok(signs)
    }

    /// Both labels as numbers, the negative first, if floats hold both exactly.
    pub fn as_numbers(&self) -> Option<[f64; 2]> {
        match (Key::of(&self.negative), Key::of(&self.positive)) {
            (Key::Number(negative, 0), Key::Number(positive, 0)) => Some([negative, positive]),
            _ => None,
        }
    }
}

/// Fails unless `order` names two classes, and each row that has any weight is of one of them.
pub(super) fn check_order(order: &[String; 2], targets: &Targets, weights: Option<&[f64]>) -> Result<()> {
    let ([low, high], key) = (order, keys(targets));
    let named = [Key::of(low), Key::of(high)];
    ensure!(named[0] != named[1], "the class order names \"{low}\" twice");
    let Some(row) = counted(targets.rows(), weights).find(|&row| !named.contains(&key(row))) else {
        return Ok(());
    };
    let label = targets.label(row);
    Err(Error::Row {
        row,
        cause: format!("the label \"{label}\" is not in the class order, \"{low}\" and \"{high}\""),
    })
}

/// The key of any row that has a label. Each level is parsed once.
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
        Classes::of(&targets, None, None)?.encode(&targets, None)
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
