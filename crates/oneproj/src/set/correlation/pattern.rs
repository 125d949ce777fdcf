//! Symmetric matrices that are zero outside some entries, as vectors with the same inner product.
//!
//! An entry off the diagonal stands for two, so its coordinate is `sqrt 2` times its value.

use std::f64::consts::SQRT_2;

use faer::{Mat, MatRef};

use crate::linalg::Threads;
use crate::linalg::blocks::product;

/// A dense product multiplies about this many times as fast as one that gathers its entries.
const DENSE_SPEED: usize = 32;

pub struct Pattern {
    pub side: usize,
    /// `(row, col)`, each pair at most once.
    pub entries: Vec<(usize, usize)>,
}

/// An entry's coordinate, over its value.
pub fn stretch(row: usize, col: usize) -> f64 {
    if row == col { 1.0 } else { SQRT_2 }
}

impl Pattern {
    fn is_dense(&self) -> bool {
        self.entries.len() > self.side && DENSE_SPEED * self.entries.len() > self.side * self.side
    }

    /// The coordinates of the matrix with these values.
    pub fn read(&self, value: impl Fn(usize, usize) -> f64) -> Vec<f64> {
        self.entries.iter().map(|&(row, col)| stretch(row, col) * value(row, col)).collect()
    }

    /// `(row, col, value)` for each coordinate.
    pub fn values(&self, coordinates: &[f64]) -> impl Iterator<Item = (usize, usize, f64)> {
        let entries = self.entries.iter().zip(coordinates);
        entries.map(|(&(row, col), coordinate)| (row, col, coordinate / stretch(row, col)))
    }

    /// Adds the matrix with these coordinates to both triangles of `sum`.
    pub fn add_to(&self, coordinates: &[f64], sum: &mut Mat<f64>) {
        for (row, col, value) in self.values(coordinates) {
            sum[(row, col)] += value;
            sum[(col, row)] = sum[(row, col)];
        }
    }

    /// The matrix with these coordinates, times `right`.
    pub fn times(&self, coordinates: &[f64], right: MatRef<f64>, threads: &Threads) -> Mat<f64> {
        if self.is_dense() {
            let mut left = Mat::zeros(self.side, self.side);
            self.add_to(coordinates, &mut left);
            return product(left.as_ref(), right, threads);
        }
        let values: Vec<_> = self.values(coordinates).collect();
        let mut out = Mat::zeros(self.side, right.ncols());
        for (at, right) in right.col_iter().enumerate() {
            let out = out.col_as_slice_mut(at);
            for &(row, col, value) in &values {
                out[row] += value * right[col];
                if row != col {
                    out[col] += value * right[row];
                }
            }
        }
        out
    }

    /// The coordinates of the symmetric part of `left * right'`.
    pub fn read_product(&self, left: MatRef<f64>, right: MatRef<f64>, threads: &Threads) -> Vec<f64> {
        if self.is_dense() {
            let whole = product(left, right.transpose(), threads);
            return self.read(|row, col| whole[(row, col)].midpoint(whole[(col, row)]));
        }
        let mut sums = vec![0.0; self.entries.len()];
        for (left, right) in left.col_iter().zip(right.col_iter()) {
            for (sum, &(row, col)) in sums.iter_mut().zip(&self.entries) {
                *sum += left[row] * right[col] + left[col] * right[row];
            }
        }
        sums.iter().zip(&self.entries).map(|(sum, &(row, col))| 0.5 * stretch(row, col) * sum).collect()
    }
}
