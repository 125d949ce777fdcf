//! How much the rows can be trusted: their dispersion over their total weight, which is called the *noise*.
//!
//! The mean loss is a log-likelihood times the noise, so a fit's covariance is the noise times the inverse Hessian.
//! The estimate is the variance of the mean slope over the mean curvature. As a ratio of sums it serves every loss, and
//! precisions and survey weights in any unit. It does not serve weights that count repeated rows, which show
//! themselves when rows with the same features are pooled: their residuals then cancel.

use crate::glm::family::Loss;
use crate::glm::moments::{BUCKETS, Moments};

/// The residual degrees of freedom below which an estimate is not worth having.
const FEW: f64 = 10.0;
/// The standard errors by which an estimate must differ from the family's own dispersion to refute it.
const REFUTING: f64 = 3.0;
/// A lack of fit can make pooled rows vary this many times as much as their counts say.
const MISFIT: f64 = 10.0;

/// The rows' worth of doubt that a fit explains anything.
const WARY_ROWS: f64 = 3.0;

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
}

impl Noise {
    pub fn of(moments: &Moments, loss: Loss, spent: Spent) -> Self {
        let is_label = loss.has_labels();
        let from = |variance: f64, count: f64, accounted: f64| {
            let inflation = if is_label { 1.0 } else { inflation(count, spent.freedom - accounted) };
            let spare = if is_label { f64::INFINITY } else { (count - spent.freedom).max(0.5) };
            Self { estimate: variance / moments.curvature * inflation, spare, nominal: None }
        };
        let mut noise = from(moments.variance, moments.rows, moments.left_out);

        if let Some(pooled) = moments.pooled.as_ref().filter(|it| it.range[1] > it.range[0] * (1.0 + 1e-9)) {
            let repeated = from(pooled.variance / moments.weight, moments.weight, 0.0);
            let empty = pooled.buckets.iter().filter(|&&sum| sum == 0.0).count() as f64 / BUCKETS as f64;
            let cells = (-(BUCKETS as f64) * empty.ln()).min(moments.rows);
            let cancelled = pooled.buckets.iter().map(|sum| sum * sum).sum::<f64>() / pooled.separate;
            let estimate = noise.estimate * cancelled * inflation(cells, spent.freedom)
                / inflation(moments.rows, spent.freedom);
            if cells - spent.parameters < FEW {
                // The cells cannot tell. Whole numbers are counts, as in R and scikit-learn, unless each row is a cell of
                // its own and some are to spare.
                let are_counts = pooled.is_whole && (cells < 0.9 * moments.rows || cells < spent.parameters);
                noise = if are_counts { repeated } else { noise };
            } else if pooled.is_whole
                && estimate < (repeated.estimate * noise.estimate).sqrt().min(MISFIT * repeated.estimate)
            {
                noise = repeated;
            } else if estimate < noise.estimate / 4.0 {
                noise = Self { estimate, spare: cells - spent.freedom, nominal: None };
            }
        }

        let nominal = moments.weight.recip();
        let relative_variance = moments.kurtosis / moments.variance.powi(2) - moments.rows.recip();
        let error = relative_variance.max(2.0 / noise.spare).sqrt();
        let stands = (noise.estimate / nominal).ln().abs() <= REFUTING * error;
        Self { nominal: (loss.has_unit_dispersion() && !is_label && stands).then_some(nominal), ..noise }
    }

    /// Without the risk of a slight overdispersion that goes unrefuted.
    pub fn cautious(self) -> Self {
        Self { nominal: self.nominal.filter(|&nominal| self.estimate < nominal || self.spare < FEW), ..self }
    }

    /// By the conventions of generalised linear models: Pearson's estimate, and on labels, weights that could be counts
    /// are taken for them.
    pub fn classical(self, moments: &Moments, loss: Loss, freedom: f64) -> Self {
        let are_counts = moments.pooled.as_ref().is_none_or(|it| it.is_whole && it.range[0] < 1.5);
        match moments
            .totals
            .map(|totals| totals.pearson)
            .filter(|sum| sum.is_finite() && loss.kink().is_none())
        {
            _ if loss.has_labels() => Self { nominal: are_counts.then_some(moments.weight.recip()), ..self },
            Some(pearson) => {
                let spare = moments.rows - freedom;
                Self { estimate: pearson / spare / moments.weight, spare, ..self }
            }
            None => self,
        }
    }

    /// The value, drawn towards that of a `constant` fit as if a few rows had shown that. Otherwise a fit that nearly
    /// interpolates takes its small residuals for a reason to go further.
    pub fn wary_of(self, constant: f64) -> f64 {
        let share = self.uncertain().map_or(0.0, |spare| WARY_ROWS / (WARY_ROWS + spare));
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

/// About how much a fit with this `freedom` shrinks the squared residuals of so many `rows`.
pub fn inflation(rows: f64, freedom: f64) -> f64 {
    rows / f64::max(rows - freedom.max(1.0), 0.5)
}
