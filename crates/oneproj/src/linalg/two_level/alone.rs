//! A term by itself beside an intercept, to which it hands its mean.
//!
//! With its own block `S = H + P`, the shares `q = H 1` and `g = S^-1 P 1`, its centred effects have the covariance
//!
//! ```text
//! S^-1 - 1 1' / (q' 1) + g g' / (q' g)
//! ```

use super::inverse::{factor, upper_triangle};
use super::partition::Partition;
use super::split::own_blocks;
use crate::context::Context;
use crate::linalg::ldl::Ldl;
use crate::linalg::vector::{add_scaled, dot};
use crate::linalg::{Hessian, Matrix};

/// Its vectors have an entry for each of its columns.
pub struct Alone {
    upper: Matrix<'static>,
    factor: Ldl,
    /// `q`, `P 1` and `g`.
    shares: Vec<f64>,
    pulls: Vec<f64>,
    yields: Vec<f64>,
    /// The diagonal of the covariance, and the trace of its product with `H`.
    pub variances: Vec<f64>,
    pub freedom: f64,
}

/// Zero where there is nothing to divide by.
fn inverse(value: f64) -> f64 {
    if value.is_normal() && value > 0.0 { value.recip() } else { 0.0 }
}

impl Alone {
    /// Each of some `terms`. `None` if a factor is too large, or the run was stopped.
    pub fn each(
        (hessian, penalty): (&Hessian, &Matrix),
        partition: &Partition,
        terms: &[usize],
        context: &Context,
    ) -> Option<Vec<Self>> {
        let (own, places) = (own_blocks(hessian, partition), &partition.places);
        let alone = |&term: &usize| {
            let columns = &partition.blocks[term].columns;
            let upper = upper_triangle([&own, penalty], columns, places);
            let factor = factor(Ldl::new(&upper)?, &upper, context).ok()?;
            let sums = |matrix: &Matrix| -> Vec<f64> {
                columns.iter().map(|&col| matrix.row(col).values.iter().sum()).collect()
            };
            let (shares, pulls, mut yields) = (sums(&own), sums(penalty), sums(penalty));
            factor.solve(&mut yields);
            let (less, more) = (inverse(shares.iter().sum()), inverse(dot(&shares, &yields)));
            let selected = factor.selected_inverse();
            let entry =
                |row: usize, col: usize| selected.at(row, col) - less + more * yields[row] * yields[col];
            let influence = |(at, &col): (usize, &usize)| -> f64 {
                own.row(col).entries().map(|(other, value)| value * entry(at, places[other].1)).sum()
            };
            let variances = (0..columns.len()).map(|at| entry(at, at).max(0.0)).collect();
            let freedom = columns.iter().enumerate().map(influence).sum();
            Some(Self { upper, factor, shares, pulls, yields, variances, freedom })
        };
        terms.iter().map(alone).collect()
    }

    /// Turns a force on the effects into the move of the centred ones.
    pub fn solve(&self, vector: &mut [f64]) {
        let along = vector.iter().sum::<f64>() - dot(&self.yields, vector);
        self.factor.solve(vector);
        add_scaled(vector, -along * inverse(dot(&self.shares, &self.yields)), &self.yields);
        let mean = dot(&self.shares, vector) * inverse(self.shares.iter().sum());
        vector.iter_mut().for_each(|entry| *entry -= mean);
    }

    /// Of centred `effects`, in the inverse of their covariance.
    pub fn square(&self, effects: &[f64]) -> f64 {
        let part = |(at, effect): (usize, &f64)| {
            let row = self.upper.row(at);
            effect * (row.values[0] * effect + 2.0 * row.from(1).dot(effects))
        };
        let of_mean = dot(&self.pulls, effects).powi(2) * inverse(self.pulls.iter().sum());
        (effects.iter().enumerate().map(part).sum::<f64>() - of_mean).max(0.0)
    }
}
