//! Entries and traces of the inverse.

use faer::Mat;

use super::inverse::{Group, Inverse};
use crate::context::Context;
use crate::linalg::blocks::product;
use crate::linalg::vector::{add_scaled, dot};
use crate::linalg::{Matrix, Row};

/// An inverse, read as a covariance.
pub struct Variances {
    pub inverse: Inverse,
    /// The lower triangular `R` with `R' R = N^-1`.
    root: Mat<f64>,
}

impl Variances {
    pub fn new(inverse: Inverse, context: &Context) -> Self {
        Self { root: inverse.coupling.inverse_root(context), inverse }
    }

    /// The diagonal of `I - M^-1 P`, for the `penalty` that this is the inverse under: each coordinate's degrees of freedom.
    pub fn influences(&self, penalty: &Matrix, context: &Context) -> Vec<f64> {
        let (Inverse { groups, firsts, places, .. }, mut influences) =
            (&self.inverse, vec![1.0; penalty.rows()]);
        for (Group { columns, factor, modes, .. }, span) in groups.iter().zip(firsts.windows(2)) {
            let root = self.root.get(span[0].., span[0]..span[1]);
            let mut change = product(root.transpose(), root, &context.threads);
            (0..change.nrows()).for_each(|at| change[(at, at)] -= 1.0);
            let changed = product(change.as_ref(), modes.as_ref(), &context.threads);
            let selected = factor.selected_inverse();
            for (at, &col) in columns.iter().enumerate() {
                for (other, value) in penalty.row(col).nonzeros().map(|entry| (places[entry.0].1, entry.1)) {
                    let entry =
                        selected.at(at, other) + dot(changed.col_as_slice(at), modes.col_as_slice(other));
                    influences[col] -= value * entry;
                }
            }
        }
        influences
    }

    /// `row' M^-1 row`.
    pub fn of(&self, row: Row) -> f64 {
        let Inverse { groups, firsts, places, .. } = &self.inverse;
        let mut entries: Vec<_> = row.nonzeros().map(|(col, value)| (places[col], value)).collect();
        entries.sort_unstable_by_key(|entry| entry.0);
        let (mut variance, mut image) = (0.0, vec![0.0; self.root.nrows()]);
        for entries in entries.chunk_by(|a, b| a.0.0 == b.0.0) {
            let (Group { columns, factor, modes, .. }, first) =
                (&groups[entries[0].0.0], firsts[entries[0].0.0]);
            let (mut own, mut along) = (vec![0.0; columns.len()], vec![0.0; modes.nrows()]);
            for &((_, at), value) in entries {
                own[at] = value;
                add_scaled(&mut along, value, modes.col_as_slice(at));
            }
            factor.solve(&mut own);
            variance +=
                entries.iter().map(|&((_, at), value)| value * own[at]).sum::<f64>() - dot(&along, &along);
            for (col, &value) in (first..).zip(&along) {
                add_scaled(&mut image[col..], value, &self.root.col_as_slice(col)[col..]);
            }
        }
        variance + dot(&image, &image)
    }
}
