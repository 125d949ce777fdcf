//! The rows of all rules, which follow those of the shapes in a fit's polytope.

use crate::require::Requirement;
use crate::wire::{RuleCost, RuleKind};

#[derive(Default)]
pub struct Requirements {
    rules: Vec<(RuleKind, String)>,
    /// Each with the position of its rule.
    pub(super) rows: Vec<(usize, Requirement)>,
    pub warnings: Vec<String>,
}

impl Requirements {
    /// Adds a rule that has no rows yet, and returns its position.
    pub(super) fn open(&mut self, kind: RuleKind, text: String) -> usize {
        self.rules.push((kind, text));
        self.rules.len() - 1
    }

    pub fn rows(&self) -> impl Iterator<Item = &Requirement> {
        self.rows.iter().map(|row| &row.1)
    }

    pub fn describe(&self, row: usize) -> String {
        self.rows[row].1.text.clone()
    }

    /// Puts one row of each rule first in a `conflict`, so that a long list names them all at its top. Its own rows start
    /// at `first`.
    pub fn sort_conflict(&self, conflict: &mut [usize], first: usize) {
        let mut is_named = vec![false; self.rules.len()];
        let is_new = |row: &usize| {
            row.checked_sub(first)
                .is_some_and(|row| !std::mem::replace(&mut is_named[self.rows[row].0], true))
        };
        let (leading, others): (Vec<usize>, Vec<usize>) = conflict.iter().copied().partition(is_new);
        conflict.copy_from_slice(&[leading, others].concat());
    }

    /// From the `multipliers` of its rows, for the mean loss of rows of this total `weight`.
    pub fn costs(&self, multipliers: &[f64], weight: f64) -> Vec<RuleCost> {
        let free = |(kind, text): &(RuleKind, String)| RuleCost {
            text: text.clone(),
            kind: *kind,
            binding: 0,
            price: 0.0,
        };
        let mut costs: Vec<RuleCost> = self.rules.iter().map(free).collect();
        for (&(rule, _), &multiplier) in self.rows.iter().zip(multipliers).filter(|pair| *pair.1 != 0.0) {
            let cost = &mut costs[rule];
            cost.binding += 1;
            cost.price +=
                2.0 * weight * if cost.kind == RuleKind::Balance { multiplier } else { multiplier.abs() };
        }
        costs
    }
}
