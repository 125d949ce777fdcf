//! Products with many rows of data at once. They are gathered into blocks, a column a row, for GEMM.
//!
//! A linear map is `outputs x inputs`, so that a sparse entry adds one contiguous column of it.

use faer::linalg::matmul::matmul;
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::{Accum, Mat, MatMut, MatRef};

use super::eigen::Real;
use super::vector::vectorised;
use super::{Matrix, Row, Threads};

/// The rows of a block: enough for GEMM to near its peak, and few enough to stay in cache.
const BLOCK: usize = 512;

/// `out = left * right`.
pub fn multiply<T: Real>(out: MatMut<T>, left: MatRef<T>, right: MatRef<T>, threads: &Threads) {
    let work = left.nrows() as f64 * left.ncols() as f64 * right.ncols() as f64;
    threads.faer(work, |par| matmul(out, Accum::Replace, left, right, T::of(1.0), par));
}

/// `left * right`.
pub fn product<T: Real>(left: MatRef<T>, right: MatRef<T>, threads: &Threads) -> Mat<T> {
    let mut out = Mat::zeros(left.nrows(), right.ncols());
    multiply(out.as_mut(), left, right, threads);
    out
}

/// `sum += left * right'`.
pub fn add_product(sum: MatMut<f64>, left: MatRef<f64>, right: MatRef<f64>, threads: &Threads) {
    let work = sum.nrows() as f64 * sum.ncols() as f64 * left.ncols() as f64;
    threads.faer(work, |par| matmul(sum, Accum::Add, left, right.transpose(), 1.0, par));
}

/// Adds the lower triangle of `factor * left * right'` to `sum`.
pub fn add_lower<T: Real>(
    sum: &mut Mat<T>,
    factor: f64,
    left: MatRef<T>,
    right: MatRef<T>,
    threads: &Threads,
) {
    let (lower, whole) = (BlockStructure::TriangularLower, BlockStructure::Rectangular);
    let work = (left.nrows() as f64).powi(2) * left.ncols() as f64 / 2.0;
    threads.faer(work, |par| {
        let (right, factor) = (right.transpose(), T::of(factor));
        triangular::matmul(sum.as_mut(), lower, Accum::Add, left, whole, right, whole, factor, par);
    });
}

/// Copies the lower triangle onto the upper.
pub fn mirror<T: Real>(matrix: &mut Mat<T>) {
    for_each_pair(matrix.nrows(), |row, col| matrix[(col, row)] = matrix[(row, col)]);
}

/// Visits every `(row, col)` of a lower triangle, in tiles, so that a matrix and its transpose stay in cache.
#[inline(always)]
pub fn for_each_pair(side: usize, mut visit: impl FnMut(usize, usize)) {
    const TILE: usize = 16;
    for left in (0..side).step_by(TILE) {
        for top in (left..side).step_by(TILE) {
            for col in left..side.min(left + TILE) {
                (top.max(col)..side.min(top + TILE)).for_each(|row| visit(row, col));
            }
        }
    }
}

/// The sum of `v v'` over `count` vectors, each of which `write` fills in.
pub fn gram<T: Real>(
    side: usize,
    count: usize,
    threads: &Threads,
    write: impl Fn(usize, &mut [T]),
) -> Mat<T> {
    let (mut sum, mut block) = (Mat::zeros(side, side), Mat::zeros(side, BLOCK.min(count)));
    for first in (0..count).step_by(BLOCK) {
        let width = BLOCK.min(count - first);
        (0..width).for_each(|col| write(first + col, block.col_as_slice_mut(col)));
        add_lower(&mut sum, 1.0, block.subcols(0, width), block.subcols(0, width), threads);
    }
    mirror(&mut sum);
    sum
}

/// The lower triangle of `matrix' * matrix`.
pub fn column_products(matrix: &Matrix, threads: &Threads) -> Mat<f64> {
    let mut lower = Mat::zeros(matrix.cols(), matrix.cols());
    match matrix.as_dense() {
        Some(dense) => add_lower(&mut lower, 1.0, dense.transpose(), dense.transpose(), threads),
        None => matrix.add_gram(&mut lower),
    }
    lower
}

/// The lower triangle of `matrix * matrix'`.
pub fn row_products(matrix: &Matrix, threads: &Threads) -> Mat<f64> {
    let Some(dense) = matrix.as_dense() else { return column_products(&matrix.transposed(), threads) };
    let mut lower = Mat::zeros(matrix.rows(), matrix.rows());
    add_lower(&mut lower, 1.0, dense, dense, threads);
    lower
}

/// Writes every coordinate of `row`.
pub fn write_row<T: Real>(row: Row, out: &mut [T]) {
    if row.indices.is_none() {
        return out.iter_mut().zip(row.values).for_each(|(out, &value)| *out = T::of(value));
    }
    out.fill(T::of(0.0));
    row.entries().for_each(|(col, value)| out[col] = T::of(value));
}

/// The chosen `rows` of `matrix`, as columns.
pub fn gather<T: Real>(matrix: &Matrix, rows: &[usize]) -> Mat<T> {
    let mut block = Mat::zeros(matrix.cols(), rows.len());
    rows.iter().enumerate().for_each(|(col, &row)| write_row(matrix.row(row), block.col_as_slice_mut(col)));
    block
}

/// `sum += factor * term`, for loops that are already compiled for the processor.
#[inline(always)]
pub fn add_multiple<T: Real>(sum: &mut [T], factor: T, term: &[T]) {
    sum.iter_mut().zip(term).for_each(|(sum, &term)| *sum += factor * term);
}

/// `out = map * row`, reading only the columns of `map` that the row has.
pub fn map_sparse<T: Real>(map: &Mat<T>, row: Row, out: &mut [T]) {
    out.fill(T::of(0.0));
    vectorised(
        #[inline(always)]
        || {
            for (col, value) in row.entries() {
                add_multiple(out, T::of(value), map.col_as_slice(col));
            }
        },
    );
}

/// The chosen `rows` of `matrix` under `map`, as columns.
pub fn image<T: Real>(map: &Mat<T>, matrix: &Matrix, rows: &[usize], threads: &Threads) -> Mat<T> {
    let mut out = Mat::zeros(map.nrows(), rows.len());
    if matrix.is_sparse() {
        rows.iter()
            .enumerate()
            .for_each(|(col, &row)| map_sparse(map, matrix.row(row), out.col_as_slice_mut(col)));
        return out;
    }
    for (at, rows) in rows.chunks(BLOCK).enumerate() {
        multiply(
            out.subcols_mut(at * BLOCK, rows.len()),
            map.as_ref(),
            gather(matrix, rows).as_ref(),
            threads,
        );
    }
    out
}

/// Every row of `matrix` under `map`.
pub fn map_rows(map: &Mat<f64>, matrix: &Matrix, threads: &Threads) -> Matrix<'static> {
    let mut values = Vec::with_capacity(matrix.rows() * map.nrows());
    for rows in (0..matrix.rows()).collect::<Vec<_>>().chunks(BLOCK) {
        let block = image(map, matrix, rows, threads);
        (0..rows.len()).for_each(|col| values.extend_from_slice(block.col_as_slice(col)));
    }
    Matrix::dense_unchecked(map.nrows(), values)
}

/// A map from a matrix with one row an output.
pub fn to_map(rows: &Matrix) -> Mat<f64> {
    gather::<f64>(rows, &(0..rows.rows()).collect::<Vec<_>>()).transpose().to_owned()
}

/// The inverse of [`to_map`].
pub fn from_map(map: MatRef<f64>) -> Matrix<'static> {
    let mut values = vec![0.0; map.nrows() * map.ncols()];
    MatMut::from_row_major_slice_mut(&mut values, map.nrows(), map.ncols()).copy_from(map);
    Matrix::dense_unchecked(map.ncols(), values)
}

/// The same numbers in another precision.
pub fn cast<T: Real, U: Real>(matrix: MatRef<T>) -> Mat<U> {
    Mat::from_fn(matrix.nrows(), matrix.ncols(), |row, col| U::of(matrix[(row, col)].into()))
}

/// The mean row.
pub fn mean_row(matrix: &Matrix) -> Vec<f64> {
    let (mut mean, share) = (vec![0.0; matrix.cols()], 1.0 / matrix.rows() as f64);
    (0..matrix.rows()).for_each(|row| matrix.row(row).add_to(share, &mut mean));
    mean
}

/// The chosen `rows`, each entry moved to the column and given the value that `entry` returns, or dropped.
/// The columns must keep their order, and of a dense matrix `cols` must remain.
pub fn remap(
    matrix: &Matrix,
    rows: impl ExactSizeIterator<Item = usize>,
    cols: usize,
    entry: impl Fn(usize, f64) -> Option<(usize, f64)>,
) -> Matrix<'static> {
    let entries = |row| matrix.row(row).entries().filter_map(|(col, value)| entry(col, value));
    if matrix.is_sparse() {
        let mut builder = super::SparseRows::default();
        rows.for_each(|row| builder.push_row(entries(row)));
        return builder.finish(cols);
    }
    let mut values = Vec::with_capacity(rows.len() * cols);
    rows.for_each(|row| values.extend(entries(row).map(|entry| entry.1)));
    Matrix::dense_unchecked(cols, values)
}
