//! Square matrices that lie in a flat slice, row after row.

use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::{Accum, MatMut, MatRef};

use crate::linalg::vector::{add_scaled, dot};
use crate::linalg::{Threads, blocks};

/// Visits the places of entries `(i, j)` and `(j, i)`, for every `i >= j`.
#[inline(always)]
pub fn for_each_pair(side: usize, mut visit: impl FnMut(usize, usize)) {
    blocks::for_each_pair(side, |row, col| visit(row * side + col, col * side + row));
}

/// Replaces a matrix with its symmetric part.
pub fn symmetrise(matrix: &mut [f64], side: usize) {
    for_each_pair(side, |lower, upper| {
        // Most matrices are symmetric already, and reading costs less than writing.
        if matrix[lower] != matrix[upper] {
            matrix[lower] = matrix[lower].midpoint(matrix[upper]);
            matrix[upper] = matrix[lower];
        }
    });
}

/// `product = (matrix + matrix') vector / 2`, in one pass over the matrix.
pub fn multiply_symmetric(matrix: &[f64], vector: &[f64], product: &mut [f64]) {
    product.fill(0.0);
    for (at, row) in matrix.chunks_exact(vector.len()).enumerate() {
        product[at] += 0.5 * dot(row, vector);
        add_scaled(product, 0.5 * vector[at], row);
    }
}

/// Adds `sign * factor factor'` to a symmetric matrix, which stays symmetric bit for bit.
pub fn add_gram(matrix: &mut [f64], sign: f64, factor: MatRef<f64>, threads: &Threads) {
    let (side, lower, whole) = (factor.nrows(), BlockStructure::TriangularLower, BlockStructure::Rectangular);
    // Read by columns, the lower triangle is the upper one of the rows.
    let columns = MatMut::from_column_major_slice_mut(matrix, side, side);
    threads.faer((side * side * factor.ncols()) as f64 / 2.0, |par| {
        matmul(columns, lower, Accum::Add, factor, whole, factor.transpose(), whole, sign, par);
    });
    for_each_pair(side, |lower, upper| matrix[lower] = matrix[upper]);
}
