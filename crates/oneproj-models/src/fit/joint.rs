//! A fitted model of several scores a row: one model of one score for each, and the rule that joins them.

use oneproj::Loss;

use super::outcome::without_nan;
use super::record::{Predictor, Record, Recorded};
use crate::data::{Chunk, Encoded, counted};
use crate::error::Result;
use crate::memory;
use crate::wire::{Joining, Links, Quality, Scale};

/// Each score is held by column, by row, and as a probability.
const SCORE_BYTES: f64 = 24.0;

/// Several classes or quantiles. Each part is a linear or a shape model of the same columns.
#[derive(Clone, Debug)]
pub struct Joint<M> {
    pub(crate) joining: Joining,
    pub(crate) parts: Vec<M>,
    pub(crate) links: Links,
    pub(crate) record: Record,
}

/// What a joint model makes of some rows.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Scores {
    /// The number of quantiles or classes.
    pub width: usize,
    /// Each quantile or each class's score, row after row.
    pub values: Vec<f64>,
    /// For each column that holds what the fit never saw, a sentence that counts those rows.
    pub warnings: Vec<String>,
}

impl<M> Recorded for Joint<M> {
    fn record(&self) -> &Record {
        &self.record
    }

    fn record_mut(&mut self) -> &mut Record {
        &mut self.record
    }
}

impl<M> Joint<M> {
    /// What its scores stand for.
    pub fn joining(&self) -> &Joining {
        &self.joining
    }

    /// The model of each score.
    pub fn parts(&self) -> &[M] {
        &self.parts
    }

    /// What each score is called: a level, a label, or `high vs low`.
    pub fn names(&self) -> Vec<String> {
        self.joining.names(self.record.classes.as_ref())
    }

    pub(crate) fn map<N>(self, convert: impl FnMut(M) -> N) -> Joint<N> {
        let Self { joining, parts, links, record } = self;
        Joint { joining, parts: parts.into_iter().map(convert).collect(), links, record }
    }

    /// Gives all parts the same axes. If only some ended a curve flat, their order beyond it would be lost.
    pub(crate) fn align_tails(&mut self)
    where
        M: Predictor,
    {
        let mut tails: Vec<[bool; 2]> = Vec::new();
        for _ in 0..2 {
            for terms in self.parts.iter_mut().map(M::terms_mut) {
                tails.resize(terms.len(), [false; 2]);
                for (term, any) in terms.iter_mut().zip(&mut tails) {
                    if let Scale::Knots { straight, .. } = &mut term.axes[0].scale {
                        *any = [any[0] || straight[0], any[1] || straight[1]];
                        *straight = *any;
                    }
                }
            }
        }
    }

    pub(crate) fn scores_from(&self, rows: &Chunk, offsets: Option<&[f64]>) -> Result<Scores>
    where
        M: Predictor,
    {
        let (count, width) = (rows.rows(), self.parts.len() + 1);
        memory::check(
            SCORE_BYTES * count as f64 * width as f64,
            format_args!("{width} predictions of {count} rows"),
        )?;
        let (mut columns, mut warnings) = (Vec::new(), Vec::new());
        for part in &self.parts {
            let scores;
            (scores, warnings) = part.assess(rows)?;
            columns.push(without_nan(scores)?);
        }
        let (columns, mut values) = (self.joining.combine(columns), Vec::new());
        for row in 0..rows.rows() {
            values.extend(columns.iter().map(|column| column[row] + offsets.map_or(0.0, |all| all[row])));
        }
        let scores = Scores { width: columns.len(), values, warnings };
        if self.record.classes.is_some() {
            without_nan(scores.rows().map(log_sum).collect())?;
        }
        Ok(scores)
    }

    /// The scores of `rows`, and their response.
    pub(crate) fn compare<'r>(&self, rows: &'r Chunk) -> Result<(Scores, Encoded<'r>)>
    where
        M: Predictor,
    {
        let response =
            rows.encoded(self.parts[0].loss(), &self.record.roles, self.record.classes.as_ref())?;
        Ok((self.scores_from(rows, response.offsets.as_deref())?, response))
    }

    /// Its loss is the multinomial one, or the sum of the quantiles'.
    pub(crate) fn quality(&self, scores: &Scores, response: &Encoded) -> Quality {
        let rows: Vec<usize> = counted(response.targets.len(), response.weights.as_deref()).collect();
        let total: f64 = rows.iter().map(|&row| response.weight(row)).sum();
        let mean = |measure: &dyn Fn(&[f64], f64) -> f64| {
            let own = |row: usize| {
                measure(&scores.values[row * scores.width..][..scores.width], response.targets[row])
            };
            rows.iter().map(|&row| response.weight(row) / total * own(row)).sum()
        };
        let (loss, accuracy) = match &self.joining {
            Joining::Quantiles { levels, .. } => {
                let pinball = |own: &[f64], target| {
                    levels
                        .iter()
                        .zip(own)
                        .map(|(&level, &score)| Loss::Quantile { level }.value(score, target))
                        .sum()
                };
                (mean(&pinball), None)
            }
            Joining::Classes | Joining::OrderedClasses => (
                mean(&|own, class| log_sum(own) - own[class as usize]),
                Some(mean(&|own, class| f64::from(likeliest(own) == class as usize))),
            ),
        };
        Quality { rows: rows.len(), loss, accuracy, ..Quality::default() }
    }

    /// Records its quality on held-out `rows`, and returns the warnings.
    pub(crate) fn judge(&mut self, rows: &Chunk) -> Result<Vec<String>>
    where
        M: Predictor,
    {
        let (scores, response) = self.compare(rows)?;
        self.record.history.held_out = Some(self.quality(&scores, &response));
        Ok(scores.warnings.iter().map(|warning| format!("of the held-out rows, {warning}")).collect())
    }
}

impl Scores {
    fn rows(&self) -> impl Iterator<Item = &[f64]> {
        self.values.chunks(self.width)
    }

    /// Of classes: the probability of each, row after row.
    pub fn probabilities(&self) -> Vec<f64> {
        let mut all = Vec::with_capacity(self.values.len());
        for own in self.rows() {
            let (first, top) = (all.len(), own[likeliest(own)]);
            all.extend(own.iter().map(|score| (score - top).exp()));
            let total: f64 = all[first..].iter().sum();
            all[first..].iter_mut().for_each(|share| *share /= total);
        }
        all
    }

    /// Of classes: the position of each row's likeliest. A tie goes to the first.
    pub fn likeliest(&self) -> Vec<usize> {
        self.rows().map(likeliest).collect()
    }

    /// Of classes: each row's log-odds of one against all the others.
    pub(crate) fn log_odds(&self, class: usize) -> Vec<f64> {
        self.rows().map(|own| own[class] - log_sum(&[&own[..class], &own[class + 1..]].concat())).collect()
    }
}

fn likeliest(scores: &[f64]) -> usize {
    (0..scores.len()).fold(0, |best, class| if scores[class] > scores[best] { class } else { best })
}

/// `ln sum exp(scores)`.
fn log_sum(scores: &[f64]) -> f64 {
    let top = scores[likeliest(scores)];
    top + scores.iter().map(|score| (score - top).exp()).sum::<f64>().ln()
}
