//! What is to be predicted, and labels as targets: -1 and +1 for two, and for more their positions.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};

use oneproj::Loss;
use oneproj_table::EXACT_INTEGERS;

use crate::error::{Error, Result, ensure};
use crate::wire::{Classes, Columns};

/// More labels than this are quantities or identifiers.
const MOST_CLASSES: usize = 1000;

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
#[derive(Clone, Copy, PartialEq)]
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

// No number of a key is NaN.
impl Eq for Key<'_> {}

impl Ord for Key<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Number(a, rest), Self::Number(b, other)) => {
                (a + 0.0).total_cmp(&(b + 0.0)).then(rest.cmp(other))
            }
            (Self::Text(a), Self::Text(b)) => a.cmp(b),
            (Self::Number(..), Self::Text(_)) => Ordering::Less,
            (Self::Text(_), Self::Number(..)) => Ordering::Greater,
        }
    }
}

impl PartialOrd for Key<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Classes {
    /// The labels of the rows that have any weight, in the `order` if there is one. There must be such a row.
    ///
    /// They are only the first that come, if `loss` cannot take all. [Encoding](Self::encode) finds the next.
    pub(crate) fn of(
        targets: &Targets,
        weights: Option<&[f64]>,
        order: Option<&[String]>,
        loss: Loss,
    ) -> Result<Self> {
        let (key, mut firsts) = (keys(targets), BTreeMap::new());
        let most = if loss == Loss::Logistic { MOST_CLASSES } else { 2 };
        for row in counted(targets.rows(), weights) {
            if firsts.len() < most {
                firsts.entry(key(row)).or_insert(row);
            }
        }
        let are_numbers = firsts.keys().all(|key| matches!(key, Key::Number(..)));
        let mut labels: Vec<String> = firsts.into_values().map(|row| targets.label(row)).collect();
        match order {
            Some(order) => {
                labels.sort_by_cached_key(|label| {
                    order.iter().position(|named| Key::of(named) == Key::of(label))
                });
            }
            None if are_numbers => {}
            None => labels.sort(),
        }
        let positive = labels.pop().unwrap_or_default();
        ensure!(!labels.is_empty(), "there is one class only, \"{positive}\"; a classifier needs two");
        Ok(Self { negative: labels.remove(0), between: labels, positive })
    }

    /// All of them, in order.
    pub fn labels(&self) -> Vec<String> {
        self.each().cloned().collect()
    }

    fn each(&self) -> impl Iterator<Item = &String> {
        [&self.negative].into_iter().chain(&self.between).chain([&self.positive])
    }

    /// How many there are.
    pub fn count(&self) -> usize {
        self.between.len() + 2
    }

    /// The target of each row. The label of a row without weight is not looked at.
    pub(crate) fn encode(&self, targets: &Targets, weights: Option<&[f64]>) -> Result<Vec<f64>> {
        let target = |at: usize| if self.count() == 2 { [-1.0, 1.0][at] } else { at as f64 };
        let known: BTreeMap<Key, f64> =
            self.each().enumerate().map(|(at, it)| (Key::of(it), target(at))).collect();
        let (key, mut encoded) = (keys(targets), vec![1.0; targets.rows()]);
        for row in counted(targets.rows(), weights) {
            let unknown = || Error::Row { row, cause: self.lacks(&targets.label(row)) };
            encoded[row] = *known.get(&key(row)).ok_or_else(unknown)?;
        }
        Ok(encoded)
    }

    fn lacks(&self, label: &str) -> String {
        let Self { negative, positive, .. } = self;
        match self.count() {
            2 => format!(
                "\"{label}\" is a third label beside \"{negative}\" and \"{positive}\"; more than two need the logistic \
                 loss, and training rows of each"
            ),
            MOST_CLASSES => format!(
                "\"{label}\" is one more label beside {MOST_CLASSES}, which is the limit; if the targets are quantities, \
                 use a loss such as squared"
            ),
            _ => format!(
                "no training row has the label \"{label}\"; they have {}",
                Columns::Named(self.labels()).excerpt()
            ),
        }
    }

    /// The labels as numbers, in order, if floats hold all of them exactly.
    pub fn as_numbers(&self) -> Option<Vec<f64>> {
        self.each()
            .map(|label| if let Key::Number(number, 0) = Key::of(label) { Some(number) } else { None })
            .collect()
    }
}

/// Fails unless `order` names each class once, and each row that has any weight is of one of them.
pub(super) fn check_order(order: &[String], targets: &Targets, weights: Option<&[f64]>) -> Result<()> {
    let (key, mut named) = (keys(targets), BTreeSet::new());
    for label in order {
        ensure!(named.insert(Key::of(label)), "the class order names \"{label}\" twice");
    }
    let Some(row) = counted(targets.rows(), weights).find(|&row| !named.contains(&key(row))) else {
        return Ok(());
    };
    let (label, order) = (targets.label(row), order.join("\" and \""));
    Err(Error::Row { row, cause: format!("the label \"{label}\" is not in the class order, \"{order}\"") })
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
        Classes::of(&targets, None, None, Loss::Logistic)?.encode(&targets, None)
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
    fn one_label_is_an_error_and_three_get_their_positions() {
        assert!(encode(&["1", "1.0"]).unwrap_err().to_string().contains("one class only"));
        assert_eq!(encode(&["b", "a", "c"]).unwrap(), [1.0, 0.0, 2.0]);
        assert_eq!(encode(&["10", "-0", "9", "0.0"]).unwrap(), [2.0, 0.0, 1.0, 0.0]);
    }
}
