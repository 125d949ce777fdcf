//! Sums over the rows' residuals, from which their dispersion is estimated.
//!
//! A row's residual is its loss's slope `s`. With `c` the curvature that the fit expects of it, `s^2 / c` is the square of
//! Pearson's residual. Checkpoints hold these structs by the names of their fields.

use serde::{Deserialize, Serialize};

use crate::linalg::vector::add_scaled;

/// The buckets among which distinct rows are hashed. The sum of their squares is then good to 4%.
pub const BUCKETS: usize = 1024;

/// What is asked of the rows beside their plain moments.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Inquiry {
    /// For each column that stands for a level of a category, the curvatures of the summed loss and of the penalty. A row
    /// then counts with the residual that it would have if those levels were fitted without it.
    pub levels: Vec<Option<[f64; 2]>>,
    /// Whether the point is the optimum. Hessians are then Fisher's expected information, and the moments have [`Totals`].
    pub is_final: bool,
    /// Asks for their likelihood, at this dispersion.
    pub dispersion: Option<f64>,
}

/// Sums over the rows that have any weight `w`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Moments {
    /// Of `w^2 v`, where `v` estimates the variance of the slope. That of a label follows from its mean.
    pub variance: f64,
    /// Of `w c`.
    pub curvature: f64,
    pub rows: f64,
    /// Of `(w^2 v)^2`.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub kurtosis: f64,
    /// Of the leverages that the [levels](Inquiry::levels) account for.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub left_out: f64,
    /// If the rows have weights.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pooled: Option<Pooled>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub totals: Option<Totals>,
    /// Of the weights as they were given. The other sums take weights that add up to one.
    #[serde(skip)]
    pub weight: f64,
}

/// What tells counts from other weights. A *cell* is all the rows that have the same features.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pooled {
    /// Of `w s` with a random sign for each cell. The buckets' squares add up to about the cells' (Alon, Matias and Szegedy 1996).
    pub buckets: Vec<f64>,
    /// Which buckets the rows fill when their targets are hashed too.
    pub kinds: Vec<bool>,
    /// Of `(w s)^2`, which is that sum if no two rows share a cell.
    pub separate: f64,
    /// Of `w s^2`.
    pub variance: f64,
    /// The least and the greatest weight, as given.
    pub range: [f64; 2],
    /// Whether all weights and targets are whole numbers.
    pub is_whole: bool,
}

/// How well the rows are fitted, under the weights as they were given.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Totals {
    pub deviance: f64,
    pub pearson: f64,
    /// NaN if the loss is no likelihood.
    pub log_likelihood: f64,
    /// Only under a quadratic loss, whose likelihood follows from this and the deviance.
    pub log_weights: f64,
}

fn is_zero(sum: &f64) -> bool {
    *sum == 0.0
}

impl Moments {
    /// Adds the sums of `other` rows, whose weights are multiplied by `factor`.
    pub fn add(&mut self, factor: f64, other: &Self) {
        let square = factor * factor;
        if self.rows == 0.0 {
            self.pooled = other.pooled.as_ref().map(|_| Pooled::default());
            self.totals = Some(Totals::default());
        }
        self.variance += square * other.variance;
        self.curvature += factor * other.curvature;
        self.rows += other.rows;
        self.kurtosis += square * square * other.kurtosis;
        self.left_out += other.left_out;
        self.pooled = self.pooled.take().zip(other.pooled.as_ref()).map(|(mut own, other)| {
            add_scaled(&mut own.buckets, factor, &other.buckets);
            own.kinds.iter_mut().zip(&other.kinds).for_each(|(own, other)| *own |= other);
            own.separate += square * other.separate;
            own.variance += factor * other.variance;
            own.range = [own.range[0].min(other.range[0]), own.range[1].max(other.range[1])];
            own.is_whole &= other.is_whole;
            own
        });
        self.totals = self.totals.zip(other.totals).map(|(own, other)| Totals {
            deviance: own.deviance + other.deviance,
            pearson: own.pearson + other.pearson,
            log_likelihood: own.log_likelihood + other.log_likelihood,
            log_weights: own.log_weights + other.log_weights,
        });
    }
}

impl Default for Pooled {
    fn default() -> Self {
        let (buckets, range) = (vec![0.0; BUCKETS], [f64::MAX, 0.0]);
        Self { buckets, kinds: vec![false; BUCKETS], separate: 0.0, variance: 0.0, range, is_whole: true }
    }
}
