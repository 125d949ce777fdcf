//! What a model keeps of its training rows: how they spread, to measure drift against, and their totals by level.
//!
//! All of it is aggregate. A bin holds many rows, and the totals of a few rows are withheld.

use std::time::Instant;

use oneproj::{Loss, Status};

use super::outcome::Fit;
use super::ranking::Scored;
use super::record::Recorded;
use crate::data::{Encoded, counted};
use crate::error::Result;
use crate::wire::{Histogram, Profile, Totals, Training, mix};

/// The most bins of a histogram, the fewest rows that place an edge, and the least share of a bin.
const BINS: usize = 10;
const FEWEST_IN_BIN: usize = 20;
const LEAST_SHARE: f64 = 0.02;
/// The most rows that are sorted to place the edges.
const SORTED: usize = 1 << 10;
/// The totals of fewer rows would tell of single ones.
const FEWEST_IN_TOTAL: usize = 5;

/// Gives the model of a `fit` the aggregates of its rows, unless the run was told to stop. Their time is part of the fit's.
pub(crate) fn remember<M: Recorded>(
    fit: Fit<M>,
    aggregate: impl FnOnce(&M) -> Result<Training>,
) -> Result<Fit<M>> {
    complete(fit, |model| {
        aggregate(model).map(|training| model.record_mut().history.training = Some(training))
    })
}

/// The same for any `work` on the model.
pub(super) fn complete<M: Recorded>(
    mut fit: Fit<M>,
    work: impl FnOnce(&mut M) -> Result<()>,
) -> Result<Fit<M>> {
    let is_hurried = matches!(fit.report.status, Status::TimeLimit | Status::Interrupted);
    if let Some(model) = fit.model.as_mut().filter(|_| !is_hurried) {
        let started = Instant::now();
        work(model)?;
        let seconds = started.elapsed().as_secs_f64();
        fit.report.seconds += seconds;
        fit.report.phases.other += seconds;
        model.record_mut().report = fit.report.clone();
    }
    Ok(fit)
}

/// The positions below `count`, or of more than `most` one from each of so many stretches.
pub(crate) fn sample(count: usize, most: usize) -> impl Iterator<Item = usize> {
    let taken = count.min(most);
    (0..taken).map(move |at| {
        let [from, to] = [at, at + 1].map(|at| at * count / taken);
        from + mix(at as u64) as usize % (to - from)
    })
}

impl Histogram {
    /// Of pairs of a number and its weight, in bins of about equal weight that end at round numbers.
    pub(crate) fn of(values: &[(f64, f64)]) -> Option<Self> {
        let mut sorted: Vec<_> = sample(values.len(), SORTED).map(|at| values[at]).collect();
        sorted.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let whole: f64 = sorted.iter().map(|value| value.1).sum();
        let (mut edges, mut start, mut held, mut left) = (Vec::new(), 0, 0.0, whole);
        for (end, [(below, weight), (above, _)]) in (1..).zip(sorted.array_windows()) {
            held += weight;
            let is_full = held >= (left / (BINS - edges.len()) as f64).max(LEAST_SHARE * whole);
            let has_rows = (end - start).min(sorted.len() - end) >= FEWEST_IN_BIN;
            if below < above && is_full && has_rows && edges.len() + 1 < BINS {
                edges.push(roundest(*below, *above));
                (start, left, held) = (end, left - held, 0.0);
            }
        }
        let total: f64 = values.iter().map(|value| value.1).sum();
        let mut histogram = Self { shares: vec![0.0; edges.len() + 1], edges, mean: 0.0 };
        for &(value, weight) in values {
            let (bin, share) = (histogram.bin(value), weight / total);
            histogram.shares[bin] += share;
            histogram.mean += share * value;
        }
        let is_finite = histogram.edges.iter().chain([&histogram.mean, &total]).all(|it| it.is_finite());
        (is_finite && values.len() >= FEWEST_IN_TOTAL).then_some(histogram)
    }

    /// The bin that holds `value`.
    pub(crate) fn bin(&self, value: f64) -> usize {
        self.edges.iter().filter(|&&edge| edge <= value).count()
    }

    /// Whether one from a file is safe to use.
    pub(crate) fn is_sound(&self) -> bool {
        self.shares.len() == self.edges.len() + 1
    }
}

/// The number of fewest digits that is above `low` and at most `high`.
fn roundest(low: f64, high: f64) -> f64 {
    let first = low.abs().max(high.abs()).log10().ceil() as i32;
    let cut = |power: i32| match power {
        0.. => (high / 10f64.powi(power)).floor() * 10f64.powi(power),
        _ => (high * 10f64.powi(-power)).floor() / 10f64.powi(-power),
    };
    (0..15)
        .map(|digits| cut(first.saturating_sub(digits).max(-300)))
        .find(|&cut| low < cut && cut <= high)
        .unwrap_or(high)
}

impl Totals {
    /// Of each row that has any weight, with its position.
    pub(crate) fn of_rows(response: &Encoded, loss: Loss) -> Vec<(usize, Self)> {
        let totals = |row: usize| {
            let Scored { exposure, actual, target, weight, .. } = Scored::new(row, 0.0, response, loss);
            (
                row,
                Self {
                    rows: 1,
                    exposure,
                    actual: if loss.is_classification() { actual } else { weight * target },
                },
            )
        };
        counted(response.targets.len(), response.weights.as_deref()).map(totals).collect()
    }

    /// Adds `other` rows to these.
    pub(crate) fn add(&mut self, other: &Self) {
        self.rows = self.rows.saturating_add(other.rows);
        (self.exposure, self.actual) = (self.exposure + other.exposure, self.actual + other.actual);
    }

    fn is_finite(&self) -> bool {
        self.exposure.is_finite() && self.actual.is_finite()
    }
}

impl Profile {
    /// Of a column with these totals at its `nodes`. Those of few rows are pooled, with others until they are enough.
    pub(crate) fn new(histogram: Option<Histogram>, nodes: Vec<Totals>) -> Self {
        let mut order: Vec<usize> = (0..nodes.len()).filter(|&node| nodes[node].rows > 0).collect();
        order.sort_by_key(|&node| nodes[node].rows);
        let (mut pooled, mut totals) = (Totals::default(), Vec::from_iter(nodes.iter().copied().map(Some)));
        for node in order {
            if nodes[node].rows < FEWEST_IN_TOTAL || (1..FEWEST_IN_TOTAL).contains(&pooled.rows) {
                pooled.add(&nodes[node]);
                totals[node] = None;
            }
        }
        if !nodes.iter().chain([&pooled]).all(Totals::is_finite) {
            return Self { histogram, ..Self::default() };
        }
        Self { histogram, totals, pooled: (pooled.rows >= FEWEST_IN_TOTAL).then_some(pooled) }
    }
}

impl Training {
    /// That of the column at this position, if it has one.
    pub(crate) fn histogram(&self, column: usize) -> Option<&Histogram> {
        self.columns.get(column)?.histogram.as_ref().filter(|histogram| histogram.is_sound())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn edges_are_round() {
        let edges = [(24.0, 25.0), (0.4123, 0.4131), (-3.0, 2.0), (1890.0, 2174.0), (-0.26, -0.25)];
        assert_eq!(edges.map(|(low, high)| roundest(low, high)), [25.0, 0.413, 0.0, 2000.0, -0.25]);
    }

    #[test]
    fn no_total_nor_any_remainder_is_of_few_rows() {
        let nodes = [40, 1, 0, 9].map(|rows| Totals { rows, exposure: 1.0, actual: 2.0 });
        let Profile { totals, pooled, .. } = Profile::new(None, nodes.into());
        assert_eq!(totals, [Some(nodes[0]), None, Some(nodes[2]), None]);
        assert_eq!(pooled, Some(Totals { rows: 10, exposure: 2.0, actual: 4.0 }));
    }
}
