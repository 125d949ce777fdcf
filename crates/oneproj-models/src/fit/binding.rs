//! The constraints that hold a model back, and what each of them costs.

use crate::wire::{Archive, Multipliers};

/// How many binding rows keep their words in a model. More than anyone reads, and at most about 30 kB.
const DESCRIBED: usize = 200;

/// A constraint whose multiplier is not zero.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Binding {
    /// Its row, counted from 0.
    pub row: usize,
    /// How fast the objective would fall if the limit rose: positive at an upper limit, negative at a lower.
    pub multiplier: f64,
    /// The constraint in words. Past the 200 largest multipliers, only its row, counted from 1.
    pub text: String,
}

impl Multipliers {
    pub fn new(values: Vec<f64>, describe: impl Fn(usize) -> String) -> Self {
        let binding = ranked(&values).into_iter().take(DESCRIBED).map(|row| (row, describe(row))).collect();
        Self { rows: values.len(), binding, values }
    }

    pub fn binding(&self) -> Vec<Binding> {
        let text = |row| self.binding.get(&row).cloned().unwrap_or_else(|| format!("row {}", row + 1));
        let binding = |row| Binding { row, multiplier: self.values[row], text: text(row) };
        ranked(&self.values).into_iter().map(binding).collect()
    }

    pub fn store(&self, archive: Archive) -> Archive {
        archive.with("constraints", self).with_tensor("multipliers", &[self.rows], &self.values)
    }

    pub fn load(archive: &Archive) -> Result<Self, String> {
        let stored: Self = archive.get("constraints")?;
        Ok(Self { values: archive.tensor("multipliers", &[stored.rows])?, ..stored })
    }
}

/// The rows that bind, the largest multiplier first.
fn ranked(multipliers: &[f64]) -> Vec<usize> {
    // The bits of a magnitude sort as the magnitude does.
    let key = |(row, value): (usize, &f64)| (*value != 0.0).then(|| (!value.abs().to_bits(), row));
    let mut keys: Vec<_> = multipliers.iter().enumerate().filter_map(key).collect();
    keys.sort_unstable();
    keys.into_iter().map(|key| key.1).collect()
}
