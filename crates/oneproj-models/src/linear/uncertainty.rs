//! The covariance that a linear model keeps of its weights.

use std::convert::identity;

use crate::wire::{Archive, Precision};

/// A row lies outside the span of the training rows if this share of its terms along an alias does not cancel.
const UNCANCELLED: f64 = 1e-3;

/// Vectors over the weights and then any intercept.
#[derive(Clone, Debug)]
pub(super) struct Uncertainty {
    /// Their outer products add up to the covariance.
    pub root: Vec<Vec<f64>>,
    /// The directions that the training rows do not determine.
    pub aliases: Vec<Vec<f64>>,
    pub spare: Option<f64>,
}

impl Uncertainty {
    pub fn store(&self, archive: Archive, width: usize) -> Archive {
        archive
            .with("precision", &Precision { spare: self.spare })
            .with_tensor("root", &[self.root.len(), width], &self.root.concat())
            .with_tensor("aliases", &[self.aliases.len(), width], &self.aliases.concat())
    }

    pub fn load(archive: &Archive, width: usize) -> Result<Option<Self>, String> {
        let Some(Precision { spare }) = archive.get_or_default("precision")? else { return Ok(None) };
        let rows =
            |name| archive.rows(name, width).map(|rows| rows.chunks(width.max(1)).map(Vec::from).collect());
        Ok(Some(Self { root: rows("root")?, aliases: rows("aliases")?, spare }))
    }

    /// Of a combination of the weights and the intercept.
    pub fn variance(&self, combination: &[(usize, f64)]) -> f64 {
        let sum = |vector: &[f64], term: fn(f64) -> f64| -> f64 {
            combination.iter().map(|&(col, value)| term(value * vector[col])).sum()
        };
        match self.aliases.iter().any(|alias| sum(alias, identity).abs() > UNCANCELLED * sum(alias, f64::abs))
        {
            true => f64::INFINITY,
            false => self.root.iter().map(|vector| sum(vector, identity).powi(2)).sum(),
        }
    }
}
