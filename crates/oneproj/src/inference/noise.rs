//! How much the rows can be trusted: their dispersion over their total weight, which is called the *noise*.
//!
//! The mean loss is a log-likelihood times the noise, so a fit's covariance is the noise times the inverse Hessian.
//! The estimate is the variance of the mean slope over the mean curvature. As a ratio of sums it serves every loss, and
//! precisions and survey weights in any unit. It does not serve weights that count repeated rows. Those show
//! themselves twice: no two rows are the same, and the residuals of rows with the same features cancel.

use crate::glm::family::Loss;
use crate::glm::moments::{BUCKETS, Moments, Pooled};

/// The residual degrees of freedom below which an estimate is not worth having.
const FEW: f64 = 10.0;
/// The standard errors by which an estimate must differ from the family's own dispersion to refute it.
const REFUTING: f64 = 3.0;
/// Residuals cancel within their cells if pooling leaves less than this share of their variance.
const CANCELLED: f64 = 0.25;
/// The rows' worth of doubt that a fit explains anything.
const WARY_ROWS: f64 = 3.0;
/// On distinct rows, whole weights are likelier to be a survey's than counts if they are typically larger than this.
const MOST_REPEATS: f64 = 10.0;
/// Weights are a survey's if that gives more than this multiple of the noise of precisions, plus so many times a bound on
/// the ratio's standard error. Normal errors under precisions pass that in fewer than one fit of a hundred.
const SURVEY: [f64; 2] = [1.1, 1.5];

/// What a fit has taken from its rows.
#[derive(Clone, Copy, Default)]
pub struct Spent {
    /// The effective degrees of freedom, with the intercept's.
    pub freedom: f64,
    /// As many, but with every level of a category counted in full, and at least a line for each curve.
    pub parameters: f64,
}

#[derive(Clone, Copy)]
pub struct Noise {
    pub estimate: f64,
    /// The residual degrees of freedom behind it. Infinite for labels, whose variance follows from their mean.
    pub spare: f64,
    /// That of a dispersion of one, if the family has it and the rows do not refute it.
    pub nominal: Option<f64>,
    /// Whether the weights count repeated rows.
    pub has_counts: bool,
}

impl Noise {
    pub fn of(moments: &Moments, loss: Loss, spent: Spent) -> Self {
        let from = |variance: f64, count: f64, accounted: f64| {
            let inflation = if loss.has_labels() { 1.0 } else { inflation(count, spent.freedom - accounted) };
            let spare = if loss.has_labels() { f64::INFINITY } else { (count - spent.freedom).max(0.5) };
            Self {
                estimate: variance / moments.curvature * inflation,
                spare,
                nominal: None,
                has_counts: false,
            }
        };
        let mut noise = from(moments.variance, moments.rows, moments.left_out);
        if let Some(pooled) = moments.pooled.as_ref().filter(|it| it.range[1] > it.range[0] * (1.0 + 1e-9)) {
            let mut variance = pooled.variance;
            if loss.has_labels() && variance > 0.0 {
                // A weight may depend on its row's label, as where one class was sampled more thinly.
                (noise.estimate, variance) = (pooled.separate / variance, moments.curvature);
            }
            let repeated = Self { has_counts: true, ..from(variance / moments.weight, moments.weight, 0.0) };
            noise = noise.pool(repeated, pooled, moments.rows, spent);
        }

        let nominal = moments.weight.recip();
        let relative_variance = moments.kurtosis / moments.variance.powi(2) - moments.rows.recip();
        let error = if noise.has_counts { 0.0 } else { relative_variance }.max(2.0 / noise.spare).sqrt();
        let stands = (noise.estimate / nominal).ln().abs() <= REFUTING * error;
        Self {
            nominal: (loss.has_unit_dispersion() && !loss.has_labels() && stands).then_some(nominal),
            ..noise
        }
    }

    /// Chooses between this noise of separate `rows`, that of `repeated` ones, and that of their cells.
    fn pool(self, repeated: Self, pooled: &Pooled, rows: f64, spent: Spent) -> Self {
        let cells = distinct(pooled.buckets.iter().map(|&sum| sum != 0.0)).min(rows);
        let may_count = pooled.is_whole && distinct(pooled.kinds.iter().copied()) > 0.9 * rows;
        if cells - spent.parameters < FEW {
            // The residuals cannot tell. Whole numbers are counts, as in R and scikit-learn, unless each row is a cell of
            // its own and some are to spare.
            return if may_count && (cells < 0.9 * rows || cells < spent.parameters) {
                repeated
            } else {
                self
            };
        }
        let kept = pooled.buckets.iter().map(|sum| sum * sum).sum::<f64>() / pooled.separate
            * inflation(cells, spent.freedom)
            / inflation(rows, spent.freedom);
        if may_count && kept < CANCELLED.max((repeated.estimate / self.estimate).sqrt()) {
            repeated
        } else if kept < CANCELLED {
            Self { estimate: kept * self.estimate, spare: cells - spent.freedom, ..self }
        } else {
            self
        }
    }

    /// Without the risk of a slight overdispersion that goes unrefuted.
    pub fn cautious(self) -> Self {
        Self { nominal: self.nominal.filter(|&nominal| self.estimate < nominal || self.spare < FEW), ..self }
    }

    /// By the conventions of generalised linear models: Pearson's estimate, and on labels, small whole weights are counts.
    pub fn classical(self, moments: &Moments, loss: Loss, freedom: f64) -> Self {
        let (nominal, pooled) = (moments.weight.recip(), moments.pooled.as_ref());
        let are_small = pooled.is_none_or(|it| it.is_whole && it.range[0] < 1.5);
        match moments
            .totals
            .map(|totals| totals.pearson)
            .filter(|sum| sum.is_finite() && loss.kink().is_none())
        {
            _ if loss.has_labels() => Self {
                nominal: (are_small && self.estimate <= MOST_REPEATS * nominal).then_some(nominal),
                ..self
            },
            Some(pearson) => {
                let spare = if self.has_counts { moments.weight } else { moments.rows } - freedom;
                let conventional = Self { estimate: pearson / spare * nominal, spare, ..self };
                self.of_survey(moments, conventional).unwrap_or(conventional)
            }
            None => self,
        }
    }

    /// This noise, if the residuals refute the `conventional` one, which takes weights for precisions. Under those,
    /// `w s^2` does not grow with `w`, so its mean is the same whether or not it is weighted.
    fn of_survey(self, moments: &Moments, conventional: Self) -> Option<Self> {
        let pooled = moments.pooled.as_ref().filter(|_| !self.has_counts)?;
        // The first ratio alone would blame the weights for a wrong variance function, and the second for going with the mean.
        let ratios = [
            self.estimate / conventional.estimate.max(conventional.value()),
            moments.rows * pooled.separate / pooled.variance,
        ];
        let error = moments.kurtosis.sqrt() / moments.variance;
        // A few heavy rows make most of the estimate. Satterthwaite's count of them is exact for equal weights.
        let spare = self.spare.min(3.0 / (error * error));
        let is_refuted = ratios.iter().all(|&ratio| ratio > SURVEY[0] + SURVEY[1] * error);
        is_refuted.then_some(Self { spare, nominal: None, ..self })
    }

    /// The value, drawn towards that of a `constant` fit as if a few rows had shown that. Otherwise a fit that nearly
    /// interpolates takes its small residuals for a reason to go further.
    pub fn wary_of(self, constant: f64) -> f64 {
        let share = WARY_ROWS / (WARY_ROWS + self.spare);
        self.value().powf(1.0 - share) * constant.powf(share)
    }

    pub fn value(self) -> f64 {
        self.nominal.unwrap_or(self.estimate)
    }

    /// The degrees of freedom of Student's distribution, unless the noise is known.
    pub fn uncertain(self) -> Option<f64> {
        (self.nominal.is_none() && self.spare.is_finite()).then_some(self.spare)
    }
}

/// About how many distinct things were hashed, given which buckets they filled. Infinite if all.
fn distinct(filled: impl Iterator<Item = bool>) -> f64 {
    -(BUCKETS as f64) * (filled.filter(|&is_filled| !is_filled).count() as f64 / BUCKETS as f64).ln()
}

/// About how much a fit with this `freedom` shrinks the squared residuals of so many `rows`.
pub fn inflation(rows: f64, freedom: f64) -> f64 {
    rows / f64::max(rows - freedom.max(1.0), 0.5)
}
