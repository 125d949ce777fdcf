//! The Hessian `R' R + diag(shift)` of some coordinates, laid out so that one of them can move cheaply.
//!
//! The *image* of a step `s` is `R s`, or `R' R s` once the Gram matrix is known. A move adds one column to it.

use faer::{Mat, MatMut};

use crate::cost::{self, VECTOR};
use crate::linalg::blocks::{mirror, multiply, row_products};
use crate::linalg::vector::dot;
use crate::linalg::{Matrix, Threads};

pub struct Block {
    /// Row `j` is column `j` of `R`. It has no entries if only the Gram matrix was given.
    pub columns: Matrix<'static>,
    pub gram: Option<Matrix<'static>>,
    pub shift: Vec<f64>,
}

impl Block {
    pub fn of_columns(columns: Matrix<'static>, shift: Vec<f64>) -> Self {
        Self { columns, gram: None, shift }
    }

    /// From the lower triangle of the whole Hessian.
    pub fn of_gram(mut lower: Mat<f64>) -> Self {
        mirror(&mut lower);
        let count = lower.nrows();
        let values = (0..count).flat_map(|col| lower.col_as_slice(col)).copied().collect();
        let gram = Some(Matrix::dense_unchecked(count, values));
        Self { columns: Matrix::empty(count), gram, shift: vec![0.0; count] }
    }

    pub fn len(&self) -> usize {
        self.shift.len()
    }

    /// Adds the coordinates of `more`, whose Gram matrix is not known.
    pub fn extend(&mut self, more: Self, threads: &Threads) {
        let known = self.len();
        self.columns.append(&more.columns);
        self.shift.extend(more.shift);
        let (count, old) = (self.len(), self.gram.take().filter(|_| self.suits_gram()));
        let Some((old, columns)) = old.zip(self.columns.as_dense()) else {
            return;
        };
        let mut values = old.bordered(count);
        let gram = MatMut::from_column_major_slice_mut(&mut values, count, count);
        let (left, mut right) = gram.split_at_col_mut(known);
        multiply(right.as_mut(), columns, columns.get(known.., ..).transpose(), threads);
        left.get_mut(known.., ..).copy_from(right.as_ref().get(..known, ..).transpose());
        self.gram = Some(Matrix::dense_unchecked(count, values));
    }

    /// Whether the Gram matrix is smaller than the columns.
    fn suits_gram(&self) -> bool {
        self.len() <= cost::MOST_DENSE && self.len().pow(2) <= self.columns.stored()
    }

    /// Forms the Gram matrix, if that makes moves cheaper and costs at most this much `work`.
    pub fn form_gram_within(&mut self, work: f64, threads: &Threads) -> bool {
        let pays = self.gram.is_none()
            && self.suits_gram()
            && self.gram_cost(self.len(), self.columns.stored()) <= work;
        if pays {
            self.gram = Self::of_gram(row_products(&self.columns, threads)).gram;
        }
        pays
    }

    /// That of the products of `count` columns with so many `entries` in all.
    pub fn gram_cost(&self, count: usize, entries: usize) -> f64 {
        match self.gram {
            Some(_) => (count * count) as f64,
            None => cost::gram(count, self.columns.cols(), entries, self.columns.is_sparse()),
        }
    }

    /// The matrix whose rows make up an image.
    #[inline(always)]
    pub fn moves(&self) -> &Matrix<'static> {
        self.gram.as_ref().unwrap_or(&self.columns)
    }

    /// Entry `at` of `R' R s`, from the `image` of `s`.
    #[inline(always)]
    pub fn slope(&self, at: usize, image: &[f64]) -> f64 {
        if self.gram.is_some() { image[at] } else { self.columns.dot_row(at, image) }
    }

    /// `s' H s`, from the `image` of the `step`.
    pub fn curvature(&self, step: &[f64], image: &[f64]) -> f64 {
        let shifted: f64 = step.iter().zip(&self.shift).map(|(step, shift)| shift * step * step).sum();
        shifted + dot(if self.gram.is_some() { step } else { image }, image)
    }

    /// The cost of reading coordinate `at`, and that of moving it.
    #[inline(always)]
    pub fn costs(&self, at: usize) -> [f64; 2] {
        let length =
            self.moves().row(at).values.len() as f64 * if self.moves().is_sparse() { 1.0 } else { VECTOR };
        [cost::PER_COORDINATE + if self.gram.is_some() { 0.0 } else { length }, length]
    }

    /// Entry `at` of the diagonal of `R' R`.
    pub fn square(&self, at: usize) -> f64 {
        let values = self.moves().row(at).values;
        if self.gram.is_some() { values[at] } else { dot(values, values) }
    }
}
