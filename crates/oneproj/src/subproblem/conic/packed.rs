//! Symmetric matrices as vectors: the lower triangle row after row, with the entries off the
//! diagonal times `sqrt(2)`, so that inner products carry over.

use std::f64::consts::{FRAC_1_SQRT_2, SQRT_2};

use faer::{Mat, MatRef};

use crate::linalg::blocks::{add_lower, product};
use crate::linalg::{Matrix, Row, Threads};

pub fn length(side: usize) -> usize {
    side * (side + 1) / 2
}

/// The place of entry `(row, col)`, with `row >= col`.
pub fn place(row: usize, col: usize) -> usize {
    length(row) + col
}

/// The factor on an entry.
pub fn weight(row: usize, col: usize) -> f64 {
    if row == col { 1.0 } else { SQRT_2 }
}

pub fn pack(side: usize, entry: impl Fn(usize, usize) -> f64) -> Vec<f64> {
    let mut packed = Vec::with_capacity(length(side));
    for row in 0..side {
        packed.extend((0..row).map(|col| SQRT_2 * entry(row, col)));
        packed.push(entry(row, row));
    }
    packed
}

pub fn unpack(side: usize, packed: &[f64]) -> Mat<f64> {
    let mut matrix = Mat::zeros(side, side);
    for row in 0..side {
        let entries = &packed[length(row)..length(row + 1)];
        for (col, entry) in entries[..row].iter().enumerate() {
            (matrix[(row, col)], matrix[(col, row)]) = (FRAC_1_SQRT_2 * entry, FRAC_1_SQRT_2 * entry);
        }
        matrix[(row, row)] = entries[row];
    }
    matrix
}

/// A packed matrix as a sum of terms `value (e_row e_col' + e_col e_row')`, by rising row.
pub fn halves(packed: Row) -> Vec<(usize, usize, f64)> {
    let half = |(at, value): (usize, f64)| {
        let row = ((8 * at + 1).isqrt() - 1) / 2;
        let col = at - length(row);
        (row, col, 0.5 * weight(row, col) * value)
    };
    packed.entries().map(half).collect()
}

/// `basis' X basis`, for a packed `X`.
pub fn congruence(basis: MatRef<f64>, packed: &[f64], threads: &Threads) -> Vec<f64> {
    let half = product(unpack(basis.nrows(), packed).as_ref(), basis, threads);
    let mut lower = Mat::zeros(basis.ncols(), basis.ncols());
    add_lower(&mut lower, 1.0, basis.transpose(), half.transpose(), threads);
    pack(basis.ncols(), |row, col| lower[(row, col)])
}

/// The [`congruence`] of every row of `terms`, laid end to end.
pub fn congruences(basis: MatRef<f64>, terms: &Matrix, threads: &Threads) -> Vec<f64> {
    let (width, count) = (basis.ncols(), terms.rows());
    let one = |term: Row| {
        if term.indices.is_none() {
            return congruence(basis, term.values, &Threads::one());
        }
        let (left, right) = factors(basis.transpose(), &halves(term));
        let half = product(left.as_ref(), right.transpose(), &Threads::one());
        pack(width, |row, col| half[(row, col)] + half[(col, row)])
    };
    let ranges = threads.ranges(count, (terms.stored() * width) as f64 / 10.0);
    let mut parts = threads.map(ranges, |range| {
        let mut part = Vec::with_capacity(range.len() * length(width));
        range.for_each(|at| part.extend(one(terms.row(at))));
        part
    });
    if parts.len() == 1 { parts.swap_remove(0) } else { parts.concat() }
}

/// The thin `U` and `V` with `map X map' = U V' + V U'`, for the `X` with these [`halves`].
pub fn factors(map: MatRef<f64>, halves: &[(usize, usize, f64)]) -> (Mat<f64>, Mat<f64>) {
    let rows: Vec<_> = halves.chunk_by(|a, b| a.0 == b.0).collect();
    let left = Mat::from_fn(map.nrows(), rows.len(), |at, row| map[(at, rows[row][0].0)]);
    let mut right = Mat::zeros(map.nrows(), rows.len());
    for (at, row) in rows.iter().enumerate() {
        for &(_, col, value) in *row {
            let sums = right.col_as_slice_mut(at).iter_mut();
            sums.zip(map.col(col).iter()).for_each(|(sum, entry)| *sum += value * entry);
        }
    }
    (left, right)
}
