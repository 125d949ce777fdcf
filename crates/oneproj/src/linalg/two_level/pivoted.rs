//! Cholesky's factor with diagonal pivots, which finds the rank of a positive semidefinite matrix.

use faer::linalg::triangular_solve::solve_lower_triangular_in_place;
use faer::{Mat, MatMut, MatRef, Par};

use crate::linalg::blocks::add_multiple;
use crate::linalg::vector::vectorised;

pub struct Pivoted {
    pub pivots: Vec<usize>,
    /// `L L'` is the matrix, but for what was left. Its rows at the pivots are a lower triangle.
    pub factor: Mat<f64>,
}

impl Pivoted {
    /// Ends when each entry of the diagonal has at most its `floor` left.
    pub fn new(matrix: MatRef<f64>, floor: impl Fn(usize) -> f64) -> Self {
        let side = matrix.nrows();
        let mut left: Vec<f64> = (0..side).map(|at| matrix[(at, at)]).collect();
        let (mut pivots, mut columns) = (Vec::new(), Vec::with_capacity(side * side));
        let units: Vec<f64> = (0..side).map(|at| floor(at).recip()).collect();
        let best = |left: &[f64]| {
            let sizes =
                left.iter().zip(&units).map(|(left, unit)| if *left > 0.0 { left * unit } else { 0.0 });
            sizes
                .enumerate()
                .fold((None, 1.0), |best, (at, size)| if size > best.1 { (Some(at), size) } else { best })
                .0
        };
        while let Some(pivot) = best(&left) {
            columns.extend(matrix.col(pivot).iter());
            let (earlier, column) = columns.split_at_mut(pivots.len() * side);
            vectorised(
                #[inline(always)]
                || {
                    for earlier in earlier.chunks_exact(side) {
                        add_multiple::<f64>(column, -earlier[pivot], earlier);
                    }
                },
            );
            let inverse = left[pivot].sqrt().recip();
            for (entry, left) in column.iter_mut().zip(&mut left) {
                *entry *= inverse;
                *left -= *entry * *entry;
            }
            (column[pivot], left[pivot]) = (inverse.recip(), f64::NEG_INFINITY);
            pivots.push(pivot);
        }
        Self { factor: MatRef::from_column_major_slice(&columns, side, pivots.len()).to_owned(), pivots }
    }

    /// Makes the vectors whose products the matrix holds orthonormal, given a row for each pivot.
    pub fn whiten(&self, rows: MatMut<f64>) {
        let rank = self.pivots.len();
        let triangle = Mat::from_fn(rank, rank, |row, col| self.factor[(self.pivots[row], col)]);
        solve_lower_triangular_in_place(triangle.as_ref(), rows, Par::Seq);
    }

    /// The same, given so many `columns` with an entry for each vector.
    pub fn whitened<'c>(&self, columns: usize, column: impl Fn(usize) -> &'c [f64]) -> Mat<f64> {
        let mut chosen = Mat::zeros(self.pivots.len(), columns);
        for (col, given) in (0..columns).map(column).enumerate() {
            chosen
                .col_as_slice_mut(col)
                .iter_mut()
                .zip(&self.pivots)
                .for_each(|(entry, &pivot)| *entry = given[pivot]);
        }
        self.whiten(chosen.as_mut());
        chosen
    }
}
