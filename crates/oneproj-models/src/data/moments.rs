//! The spread of each column, from rows in any number of parts.

use oneproj::Matrix;

use crate::wire::{Columns, Moments};

impl Moments {
    pub fn of(features: &Matrix, columns: &Columns, weights: Option<&[f64]>) -> Self {
        let first = columns.first_index().unwrap_or(0);
        let (mut total, mut stored) = (0.0, vec![[0.0; 3]; first + features.cols()]);
        for row in 0..features.rows() {
            let weight = weights.map_or(1.0, |weights| weights[row]);
            total += weight;
            features
                .row(row)
                .entries()
                .for_each(|(col, value)| pool(&mut stored[first + col], [weight, value, 0.0]));
        }
        Self { weight: total, stored }
    }

    pub fn merge(&mut self, later: Self) {
        self.weight += later.weight;
        self.stored.resize(self.stored.len().max(later.stored.len()), [0.0; 3]);
        self.stored.iter_mut().zip(later.stored).for_each(|(own, later)| pool(own, later));
    }

    /// Each column's standard deviation. Without centring, or where that is zero, its root mean square, or else 1.
    pub fn scales(&self, columns: &Columns, is_centred: bool) -> Vec<f64> {
        let scale = |index: usize| {
            let mut all = self.stored.get(index).copied().unwrap_or_default();
            let zeros = [self.weight - all[0], 0.0, 0.0];
            pool(&mut all, zeros);
            let deviation = (all[2] / all[0]).sqrt();
            let scale = if is_centred && deviation > 0.0 { deviation } else { deviation.hypot(all[1]) };
            if scale.is_normal() { scale } else { 1.0 }
        };
        (columns.first_index().unwrap_or(0)..).take(columns.count()).map(scale).collect()
    }
}

/// Pools two sets of a weight, a mean and squares about it. Equal values leave exactly no squares.
fn pool([weight, mean, squares]: &mut [f64; 3], other: [f64; 3]) {
    if other[0] > 0.0 {
        let (shift, share) = (other[1] - *mean, other[0] / (*weight + other[0]));
        *squares += other[2] + *weight * share * shift * shift;
        (*weight, *mean) = (*weight + other[0], *mean + share * shift);
    }
}
