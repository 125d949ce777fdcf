//! What a model remembers of its fit for a report: the steps of the run, and the held-out rows' verdict.

use oneproj::{Loss, Progress};

use super::ranking::{Ranking, Scored};
use crate::data::Encoded;
use crate::wire::{History, Quality, Step};

/// The most steps that a model keeps: enough for a plot.
const MOST_STEPS: usize = 256;

impl History {
    /// Records how the `scores` of held-out rows, before any offset, compare with their `response`.
    pub(crate) fn judge(&mut self, scores: &[f64], response: &Encoded, loss: Loss) {
        let ranking = Ranking::new(Scored::all(scores, response, loss));
        self.held_out = Some(Quality::of(&ranking, loss));
        if !loss.fits_the_mean() {
            return;
        }
        let rates = ranking.tenths().into_iter().map(|(_, rows)| {
            let totals = [Scored::sum(rows, |row| row.expected), Scored::sum(rows, |row| row.actual)];
            totals.map(|total| total / Scored::sum(rows, |row| row.exposure))
        });
        self.calibration = rates.filter(|rates| rates.iter().all(|rate| rate.is_finite())).collect();
    }
}

/// Collects [`History::steps`]. A method may hold its estimates for hundreds of steps and then finish in
/// three, so it is the estimates that are thinned and not the steps.
#[derive(Default)]
pub(crate) struct StepLog {
    pub steps: Vec<Step>,
    /// The estimates so far, of which one in `2^halvings` is kept.
    seen: u64,
    halvings: u32,
}

impl StepLog {
    pub fn record(&mut self, &Progress { steps: step, objective, gap, .. }: &Progress) {
        let is_old = |last: &Step| last.step == step || (last.objective, last.gap) == (objective, gap);
        if step == 0 || self.steps.last().is_some_and(is_old) {
            return;
        }
        if self.seen > 0 && !(self.seen - 1).is_multiple_of(1 << self.halvings) {
            self.steps.pop();
        }
        if self.steps.len() == MOST_STEPS {
            self.steps = self.steps.iter().copied().step_by(2).collect();
            self.halvings += 1;
        }
        self.steps.push(Step { step, objective, gap });
        self.seen += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_run_keeps_new_estimates_evenly_and_the_last() {
        let (mut log, mut progress) = (StepLog::default(), Progress::default());
        for step in 1..=3000u64 {
            (progress.steps, progress.gap) = (step, Some(step.div_ceil(3) as f64));
            log.record(&progress);
        }
        assert!(log.steps.iter().map(|kept| kept.step).eq((1..3000).step_by(12).chain([2998])));
    }
}
