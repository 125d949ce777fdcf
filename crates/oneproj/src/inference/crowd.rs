//! The search for smoothness when there are many terms for the rows.
//!
//! The evidence admits a third of all terms that have no effect. In a crowd those explain the noise away, which admits
//! more, until the fit interpolates. So a term pays a toll for being one of many, as under a prior on the share of terms
//! that have an effect, and the noise falls from that of a constant fit only as fast as rows are left to show it. A crowd
//! hides all bends at first, so a score test gives them back to the curves that need them.

use super::prior::Prior;
use super::strengths::Strengths;
use super::system::System;
use crate::context::Context;
use crate::linalg::two_level::Partition;
use crate::linalg::vector::dot;

/// A crowd has at least so many terms, and at most so many rows for each.
const FEWEST_TERMS: f64 = 4.0;
const ROWS_EACH: f64 = 10.0;
/// What a term's squared score must gain for each unit of the log odds against it. At 2 it would only tie with the best
/// of the terms that have no effect.
const TOLL: f64 = 3.0;

pub struct Crowd {
    /// Those whose strength is open.
    terms: Vec<usize>,
    rows: f64,
    /// The curves that have not had their bends back. Each does so once at most, so that the search ends.
    curves: Vec<usize>,
}

impl Crowd {
    /// If the terms are one. Where their lines alone would take over half of the `rows`, curves start too stiff for that.
    pub fn new(strengths: &mut Strengths, rows: f64) -> Option<Self> {
        let penalties = strengths.prior.penalties;
        let terms: Vec<usize> = (0..penalties.len()).filter(|&at| penalties[at].strength.is_none()).collect();
        if (terms.len() as f64) < FEWEST_TERMS.max(rows / ROWS_EACH) {
            return None;
        }
        let curves: Vec<usize> = terms.iter().copied().filter(|&at| penalties[at].steps.is_some()).collect();
        let excess = 2.0 * terms.len() as f64 / rows;
        for &at in curves.iter().filter(|&&at| excess > 1.0 && penalties[at].guess.is_none()) {
            strengths.restart(at, excess * strengths.of_line(at));
        }
        Some(Self { terms, rows, curves })
    }

    /// What a term's squared score must gain, when each has this `freedom`. It is nothing while most have an effect.
    pub fn toll(&self, freedom: &[f64]) -> f64 {
        let (all, active) =
            (self.terms.len() as f64, self.terms.iter().map(|&at| freedom[at].min(1.0)).sum::<f64>());
        let odds = ((all - active) / (active + 1.0)).min(ROWS_EACH * all / self.rows);
        TOLL * odds.max(1.0).ln()
    }

    /// The noise after the `last`, given the `estimate` of a fit with this `freedom`.
    pub fn noise(&self, last: f64, estimate: f64, freedom: &[f64]) -> f64 {
        let spare = (1.0 - freedom.iter().sum::<f64>() / self.rows).max(0.0);
        let trust = spare.powf((self.terms.len() as f64 / self.rows).min(1.0));
        estimate.powf(trust) * last.powf(1.0 - trust)
    }

    /// Frees the bends of the curves that would gain enough by them, each alone, where the loss has this `gradient`. Says
    /// whether there were any.
    pub fn revive(
        &mut self,
        strengths: &mut Strengths,
        (system, partition): (&System, &Partition),
        (gradient, noise): (&[f64], f64),
        context: &Context,
    ) -> bool {
        let (before, toll) = (self.curves.len(), TOLL * (self.terms.len() as f64).ln());
        for level in [Strengths::of_first_bend, Strengths::of_all_bends] {
            let mut trial = Prior { face: Vec::new(), ..strengths.prior.clone() };
            let mut stiff = self.curves.clone();
            stiff.retain(|&at| trial.strengths[at] > level(strengths, at));
            stiff.iter().for_each(|&at| trial.strengths[at] = level(strengths, at));
            for (&at, alone) in stiff.iter().zip(system.alone(&trial, partition, &stiff, context)) {
                let slopes: Vec<f64> = trial.penalties[at].columns.iter().map(|&col| gradient[col]).collect();
                let mut step = slopes.clone();
                alone.solve(&mut step);
                if dot(&slopes, &step) > noise * (alone.freedom + toll) {
                    strengths.restart(at, trial.strengths[at]);
                    self.curves.retain(|&other| other != at);
                }
            }
        }
        self.curves.len() < before
    }
}
