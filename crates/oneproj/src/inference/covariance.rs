//! The covariance of a smooth model's coordinates, in a size that does not grow with the square of its levels.

use faer::Mat;

use crate::linalg::blocks::mirror;
use crate::linalg::vector::{add_scaled, dot};

/// A coordinate is `factor` times the variable at its `place` in the core, plus independent noise of variance `own`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub struct Loading {
    pub place: usize,
    pub factor: f64,
    pub own: f64,
}

/// Exact among the coordinates that have a place to themselves. The others all load on the last place.
#[derive(Clone, Debug, PartialEq)]
pub struct Covariance {
    pub(super) core: Mat<f64>,
    pub(super) loadings: Vec<Loading>,
}

/// A change of coordinates that changes no score: `w += to * <from, w>`, as when a term hands its mean to the intercept.
#[allow(missing_docs)]
pub struct Transfer {
    pub from: Vec<(usize, f64)>,
    pub to: Vec<(usize, f64)>,
}

impl Transfer {
    /// Changes the coordinates of `point`.
    pub fn apply(&self, point: &mut [f64]) {
        let amount: f64 = self.from.iter().map(|&(col, share)| share * point[col]).sum();
        self.to.iter().for_each(|&(col, share)| point[col] += share * amount);
    }
}

impl Covariance {
    /// From the lower triangle of the core, column after column. `None` unless the parts fit together.
    pub fn new(triangle: &[f64], loadings: Vec<Loading>) -> Option<Self> {
        let side = (2 * triangle.len()).isqrt();
        let entry = |row: usize, col: usize| triangle[col * side - col * (col + 1) / 2 + row];
        let fits = side * (side + 1) == 2 * triangle.len() && loadings.iter().all(|it| it.place < side);
        fits.then(|| Self { core: Mat::from_fn(side, side, |a, b| entry(a.max(b), a.min(b))), loadings })
    }

    /// As [`new`](Self::new) takes it.
    pub fn triangle(&self) -> Vec<f64> {
        (0..self.core.ncols()).flat_map(|col| &self.core.col_as_slice(col)[col..]).copied().collect()
    }

    /// One for each coordinate.
    pub fn loadings(&self) -> &[Loading] {
        &self.loadings
    }

    /// With independent noise of these `variances` on its first coordinates, as far as it stays finite.
    #[must_use]
    pub fn with_noise(mut self, variances: impl Iterator<Item = f64>) -> Self {
        let loadings = self.loadings.iter_mut().zip(variances);
        loadings.for_each(|(loading, variance)| loading.own = (loading.own + variance).min(f64::MAX));
        self
    }

    /// Of two combinations of the coordinates, each a list of positions and coefficients.
    pub fn between(&self, one: &[(usize, f64)], other: &[(usize, f64)]) -> f64 {
        let with = |&(col, coefficient): &(usize, f64)| {
            let Loading { place, factor, own } = self.loadings[col];
            let column = self.core.col_as_slice(place);
            let entry = |row: usize| {
                let loading = self.loadings[row];
                factor * loading.factor * column[loading.place] + if row == col { own } else { 0.0 }
            };
            coefficient * other.iter().map(|&(row, value)| value * entry(row)).sum::<f64>()
        };
        one.iter().map(with).sum()
    }

    /// The place of a coordinate that has one to itself.
    pub(super) fn place(&self, col: usize) -> Option<usize> {
        Some(self.loadings[col].place).filter(|place| place + 1 < self.core.ncols())
    }

    /// Makes the last place that of the combination `latent` of the others.
    pub(super) fn border(&mut self, latent: &[f64]) {
        let last = latent.len();
        for col in 0..=last {
            let entry = dot(&self.core.col_as_slice(col)[..last], latent);
            (self.core[(last, col)], self.core[(col, last)]) = (entry, entry);
        }
    }

    /// The covariance times `vector`.
    pub(super) fn times(&self, vector: &[f64]) -> Vec<f64> {
        let mut image = vec![0.0; self.core.nrows()];
        for (loading, value) in self.loadings.iter().zip(vector).filter(|pair| *pair.1 != 0.0) {
            add_scaled(&mut image, loading.factor * value, self.core.col_as_slice(loading.place));
        }
        self.loadings
            .iter()
            .zip(vector)
            .map(|(it, value)| it.factor * image[it.place] + it.own * value)
            .collect()
    }

    /// Changes the coordinates by those of `transfers` that stay within the core.
    pub(super) fn transfer(&mut self, transfers: &[Transfer]) {
        let placed = |entries: &[(usize, f64)]| -> Option<Vec<_>> {
            entries.iter().map(|&(col, share)| Some((self.place(col)?, share))).collect()
        };
        let transfers: Vec<_> = transfers
            .iter()
            .filter_map(|it| Some(Transfer { from: placed(&it.from)?, to: placed(&it.to)? }))
            .collect();
        let mut amount = vec![0.0; self.core.nrows()];
        for Transfer { from, to } in &transfers {
            amount.fill(0.0);
            from.iter().for_each(|&(col, share)| add_scaled(&mut amount, share, self.core.col_as_slice(col)));
            to.iter().for_each(|&(col, share)| add_scaled(self.core.col_as_slice_mut(col), share, &amount));
        }
        for col in 0..self.core.ncols() {
            transfers.iter().for_each(|transfer| transfer.apply(self.core.col_as_slice_mut(col)));
        }
        mirror(&mut self.core);
    }

    /// `None` if it is not finite.
    pub(super) fn scaled(mut self, factor: f64) -> Option<Self> {
        self.core *= faer::Scale(factor);
        self.loadings.iter_mut().for_each(|loading| loading.own *= factor);
        let is_finite =
            self.core.is_all_finite() && self.loadings.iter().all(|it| (it.factor + it.own).is_finite());
        is_finite.then_some(self)
    }
}
