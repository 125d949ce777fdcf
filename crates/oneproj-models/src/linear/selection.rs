//! The choice of an L1 penalty, by cross-validation along its path.
//!
//! All folds go down the penalties together, until the held-out loss is clearly past its least.

use oneproj::{Loss, Matrix};

use super::path::{Stop, Walk};
use crate::data::Encoded;
use crate::error::Result;
use crate::fit::Watch;
use crate::wire::{Selection, mix};

pub const FOLDS: usize = 5;
/// Each penalty is this share of the one before it.
const STEP: f64 = 0.85;
/// The path ends at this share of the penalty at which the column of the least spread could enter.
const DEPTH: f64 = 1e-4;
/// It ends sooner if the held-out loss has given back this share of its gain, beyond its noise.
const RISE: f64 = 0.03;
/// Or if this many penalties in a row have changed it by less than this share of the gain, and few weights are left to enter.
const LEVEL: (usize, f64) = (6, 1e-4);
/// The weights whose path is kept for the page.
const MOST_KEPT: usize = 30;

/// The fold of each row that has weight. Rows are dealt out in the order of their targets, so that folds are alike.
pub(super) fn folds(response: &Encoded, seed: u64) -> Vec<Vec<usize>> {
    let mut rows: Vec<usize> =
        (0..response.targets.len()).filter(|&row| response.weight(row) > 0.0).collect();
    let lot = |at: usize| mix(mix(seed) ^ at as u64);
    rows.sort_by(|&a, &b| response.targets[a].total_cmp(&response.targets[b]).then(lot(a).cmp(&lot(b))));
    let mut folds = vec![Vec::new(); FOLDS.min(rows.len())];
    for (hand, dealt) in rows.chunks(FOLDS).enumerate() {
        let count = folds.len();
        dealt
            .iter()
            .enumerate()
            .for_each(|(at, &row)| folds[(at + lot(!hand) as usize % count) % count].push(row));
    }
    folds.iter_mut().for_each(|fold| fold.sort_unstable());
    folds
}

pub(super) struct Validation<'a> {
    pub features: &'a Matrix<'a>,
    pub response: &'a Encoded<'a>,
    pub loss: Loss,
    /// The spread of each column.
    pub scales: Vec<f64>,
    /// The fit of all rows, and for each fold its own rows and the fit of the others.
    pub whole: Walk<'a>,
    pub folds: Vec<(Vec<usize>, Walk<'a>)>,
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// The standard error of the mean of `values`.
fn error(values: &[f64]) -> f64 {
    let (centre, count) = (mean(values), values.len() as f64);
    (values.iter().map(|value| (value - centre).powi(2)).sum::<f64>() / (count * (count - 1.0).max(1.0)))
        .sqrt()
}

impl Validation<'_> {
    /// The loss on each fold's own rows. A fold whose other rows have no optimum, being all of one class, drops out.
    fn losses(&mut self, l1: f64, is_first: bool, watch: &mut Watch) -> Result<Option<Vec<f64>>> {
        let Self { features, response, loss, folds, .. } = self;
        let stops = folds.iter_mut().map(|fold| fold.1.to(l1, watch)).collect::<Result<Vec<_>>>()?;
        if is_first {
            let mut has_optimum = stops.iter().map(Option::is_some);
            folds.retain(|_| has_optimum.next() == Some(true));
        }
        let total = folds.iter().flat_map(|fold| &fold.0).map(|&row| response.weight(row)).sum::<f64>()
            / folds.len() as f64;
        let held_out = |((rows, _), stop): (&(Vec<usize>, _), &Stop)| {
            let score = |row: usize| {
                features.row(row).dot(&stop.weights)
                    + stop.intercept
                    + response.offsets.as_ref().map_or(0.0, |all| all[row])
            };
            rows.iter()
                .map(|&row| response.weight(row) * loss.value(score(row), response.targets[row]))
                .sum::<f64>()
                / total
        };
        let losses: Vec<f64> = folds.iter().zip(stops.iter().flatten()).map(held_out).collect();
        Ok((!folds.is_empty() && losses.len() == folds.len() && mean(&losses).is_finite()).then_some(losses))
    }

    /// The penalty of the least held-out loss, the optimum under it, and what the choice rests on.
    /// `None` if not even the first penalty has an optimum.
    pub fn choose(&mut self, watch: &mut Watch) -> Result<Option<(f64, Stop, Selection)>> {
        let count = self.features.cols();
        let Some((top, least)) = self.whole.top(count, watch)? else { return Ok(None) };
        // A column of small numbers enters late, however much it tells. The search must wait for it.
        let slopes = self.whole.slopes(Some(&least.point), count)?;
        let strongest =
            slopes.iter().zip(&self.scales).fold(0.0, |most, (slope, scale)| (slope / scale).abs().max(most));
        let telling = slopes
            .iter()
            .zip(&self.scales)
            .filter(|(slope, scale)| (*slope / *scale).abs() >= 0.3 * strongest);
        let awaited = telling.fold(top, |least, (slope, _)| slope.abs().min(least));
        let floor = DEPTH
            * self
                .scales
                .iter()
                .fold(top, |least, scale| (strongest * scale).min(least))
                .max(f64::EPSILON * top);

        let (mut l1s, mut stops, mut losses, mut best) = (vec![top], vec![least], Vec::<Vec<f64>>::new(), 0);
        losses.extend(self.losses(top, true, watch)?);
        while let Some(l1) =
            l1s.last().map(|last| STEP * last).filter(|&l1| l1 >= floor && !losses.is_empty())
        {
            let Some((own, stop)) = self.losses(l1, false, watch)?.zip(self.whole.to(l1, watch)?) else {
                break;
            };
            let (now, entered) = (mean(&own), stop.weights.iter().filter(|&&weight| weight != 0.0).count());
            let rises: Vec<f64> = own.iter().zip(&losses[best]).map(|(now, best)| now - best).collect();
            best = if now < mean(&losses[best]) { losses.len() } else { best };
            l1s.push(l1);
            stops.push(stop);
            losses.push(own);
            let gain = mean(&losses[0]) - mean(&losses[best]);
            let is_past = mean(&rises) > RISE * gain + 2.0 * error(&rises) && losses.len() > best + LEVEL.0;
            let is_level = losses.len() > LEVEL.0
                && losses.iter().rev().take(LEVEL.0).all(|it| (mean(it) - now).abs() <= LEVEL.1 * gain);
            if l1 < 0.5 * awaited && (is_past || (is_level && entered >= count.min(self.features.rows() / 2)))
            {
                break;
            }
        }

        let effect =
            |col: usize| [best, stops.len() - 1].map(|at| stops[at].weights[col].abs() * self.scales[col]);
        let mut columns: Vec<usize> = (0..count).filter(|&col| effect(col) != [0.0; 2]).collect();
        columns.sort_by(|&a, &b| {
            effect(b)[0].total_cmp(&effect(a)[0]).then(effect(b)[1].total_cmp(&effect(a)[1]))
        });
        columns.truncate(MOST_KEPT);
        l1s.truncate(losses.len());
        let selection = Selection {
            losses: losses.iter().map(|own| [mean(own), error(own)]).collect(),
            counts: stops
                .iter()
                .take(l1s.len())
                .map(|stop| stop.weights.iter().filter(|&&weight| weight != 0.0).count())
                .collect(),
            traces: columns
                .into_iter()
                .map(|col| (col, stops.iter().take(l1s.len()).map(|stop| stop.weights[col]).collect()))
                .collect(),
            l1s,
        };
        Ok(Some((selection.l1s.get(best).copied().unwrap_or(top), stops.swap_remove(best), selection)))
    }
}

impl Selection {
    /// Whether its parts fit each other, and a model of so many `weights`.
    pub(crate) fn is_sound(&self, weights: usize) -> bool {
        let fits = |length: usize| length == self.l1s.len();
        self.l1s.iter().all(|&l1| l1 > 0.0)
            && fits(self.losses.len())
            && fits(self.counts.len())
            && self.traces.iter().all(|(col, trace)| *col < weights && fits(trace.len()))
    }
}
