//! The two precisions in which an active set can work.
//!
//! Let `w0 <= w1 <= w2`, where the outer columns are timestamps and the middle one is a dummy. In the Hessian's norm
//! the two rows are opposite to within 1e-10, and all that they say about `w0` and `w2` lies in that remainder. No
//! choice of coordinates suits both the data and such rows, so they get [`Extended`] precision.

use std::ops::{Add, AddAssign, Div, Mul, Neg, Sub};

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef};

use crate::linalg::vector::{self, vectorised};
use crate::linalg::{Coupling, Extended, Preconditioner, Row, Threads};

/// A real number, with the vector kernels over it.
pub trait Precision:
    Copy
    + Default
    + PartialOrd
    + From<f64>
    + Into<f64>
    + AddAssign
    + Add<Output = Self>
    + Sub<Output = Self>
    + Neg<Output = Self>
    + Div<Output = Self>
    + Mul<Output = Self>
    + Mul<f64, Output = Self>
{
    /// The unit of rounding.
    const EPSILON: f64;

    fn root(self) -> Self;

    fn dot(a: &[Self], b: &[Self]) -> Self;

    /// `sum += factor * term`.
    fn add_scaled(sum: &mut [Self], factor: Self, term: &[Self]);

    fn dot_row(row: Row, vector: &[Self]) -> Self;

    fn add_row(sum: &mut [Self], factor: Self, row: Row);

    /// [`Preconditioner::whiten`], for vectors laid end to end.
    fn whiten(preconditioner: &Preconditioner, vectors: &mut [Self], threads: &Threads);

    fn unwhiten(preconditioner: &Preconditioner, vector: &mut [Self]);

    /// Removes from `vectors` their parts along the orthonormal `columns`, all of length `dim` and laid end to end.
    /// Adds the lengths of those parts to `along`, vector after vector.
    fn remove_span(columns: &[Self], dim: usize, vectors: &mut [Self], along: &mut [Self], _: &Threads) {
        remove_each(columns, dim, vectors, along);
    }

    fn norm(vector: &[Self]) -> Self {
        Self::dot(vector, vector).root()
    }

    /// The nearest double.
    fn rounded(self) -> f64 {
        self.into()
    }
}

fn remove_each<T: Precision>(columns: &[T], dim: usize, vectors: &mut [T], along: &mut [T]) {
    let mut along = along.iter_mut();
    for vector in vectors.chunks_exact_mut(dim) {
        for (column, along) in columns.chunks_exact(dim).zip(&mut along) {
            let part = T::dot(column, vector);
            T::add_scaled(vector, -part, column);
            *along += part;
        }
    }
}

impl Precision for f64 {
    const EPSILON: f64 = 1e-16;

    fn root(self) -> Self {
        self.sqrt()
    }

    fn dot(a: &[Self], b: &[Self]) -> Self {
        vector::dot(a, b)
    }

    fn add_scaled(sum: &mut [Self], factor: Self, term: &[Self]) {
        vector::add_scaled(sum, factor, term);
    }

    #[inline]
    fn dot_row(row: Row, vector: &[Self]) -> Self {
        row.dot(vector)
    }

    fn add_row(sum: &mut [Self], factor: Self, row: Row) {
        row.add_to(factor, sum);
    }

    fn whiten(preconditioner: &Preconditioner, vectors: &mut [Self], threads: &Threads) {
        match vectors.len() == preconditioner.scales.len() {
            true => preconditioner.whiten(vectors),
            false => preconditioner.whiten_many(vectors, threads),
        }
    }

    fn unwhiten(preconditioner: &Preconditioner, vector: &mut [Self]) {
        preconditioner.unwhiten(vector);
    }

    fn remove_span(
        columns: &[Self],
        dim: usize,
        vectors: &mut [Self],
        along: &mut [Self],
        threads: &Threads,
    ) {
        let (held, count) = (columns.len() / dim, vectors.len() / dim);
        if count == 1 {
            return remove_each(columns, dim, vectors, along);
        }
        let columns = MatRef::from_column_major_slice(columns, dim, held);
        let vectors = MatMut::from_column_major_slice_mut(vectors, dim, count);
        let parts = crate::linalg::blocks::product(columns.transpose(), vectors.as_ref(), threads);
        threads
            .faer((dim * held * count) as f64, |par| matmul(vectors, Accum::Add, columns, &parts, -1.0, par));
        (0..count)
            .for_each(|at| vector::add_scaled(&mut along[at * held..][..held], 1.0, parts.col_as_slice(at)));
    }
}

/// `<a, b>`, in separate sums that let the loop vectorise.
fn dot<T: Copy + Into<Extended>>(a: &[Extended], b: &[T]) -> Extended {
    vectorised(
        #[inline(always)]
        || {
            let mut sums = [Extended::default(); 4];
            for (a, b) in a.chunks(4).zip(b.chunks(4)) {
                sums.iter_mut().zip(a).zip(b).for_each(|((sum, &a), &b)| *sum += a * b);
            }
            (sums[0] + sums[1]) + (sums[2] + sums[3])
        },
    )
}

fn add_scaled<T: Copy + Into<Extended>>(sum: &mut [Extended], factor: Extended, term: &[T]) {
    vectorised(
        #[inline(always)]
        || sum.iter_mut().zip(term).for_each(|(sum, &term)| *sum += factor * term),
    );
}

impl Precision for Extended {
    const EPSILON: f64 = 1e-32;

    fn root(self) -> Self {
        self.sqrt()
    }

    fn dot(a: &[Self], b: &[Self]) -> Self {
        dot(a, b)
    }

    fn add_scaled(sum: &mut [Self], factor: Self, term: &[Self]) {
        add_scaled(sum, factor, term);
    }

    fn dot_row(row: Row, vector: &[Self]) -> Self {
        row.entries()
            .filter(|entry| entry.1 != 0.0)
            .fold(Self::default(), |sum, (col, value)| sum + vector[col] * value)
    }

    fn add_row(sum: &mut [Self], factor: Self, row: Row) {
        row.entries().for_each(|(col, value)| sum[col] += factor * value);
    }

    fn whiten(preconditioner: &Preconditioner, vectors: &mut [Self], _: &Threads) {
        for vector in vectors.chunks_exact_mut(preconditioner.scales.len()) {
            vector
                .iter_mut()
                .zip(&preconditioner.scales)
                .for_each(|(value, &scale)| *value = *value / scale.into());
            let Coupling::Factored(factor) = &preconditioner.coupling else { continue };
            for col in 0..vector.len() {
                let (column, pivot) = (&factor.col_as_slice(col)[col..], vector[col]);
                if pivot != Self::default() {
                    vector[col] = pivot / column[0].into();
                    let (pivot, below) = vector[col..].split_at_mut(1);
                    add_scaled(below, -pivot[0], &column[1..]);
                }
            }
        }
    }

    fn unwhiten(preconditioner: &Preconditioner, vector: &mut [Self]) {
        if let Coupling::Factored(factor) = &preconditioner.coupling {
            for col in (0..vector.len()).rev() {
                let column = &factor.col_as_slice(col)[col..];
                vector[col] = (vector[col] - dot(&vector[col + 1..], &column[1..])) / column[0].into();
            }
        }
        vector
            .iter_mut()
            .zip(&preconditioner.scales)
            .for_each(|(value, &scale)| *value = *value / scale.into());
    }
}
