//! The thin singular value decomposition, without the directions that rounding cannot tell from null.
//!
//! The eigenvectors `Q` of `A' A` leave the columns of `A Q` all but orthogonal. Jacobi's rotations
//! finish that work, and so win back the digits that squaring `A` lost.

use faer::Mat;

use super::blocks::product;
use super::eigen::Eigen;
use super::vector::{add_scaled, dot, max_abs, norm};
use super::{Matrix, Threads};

/// The cosine below which two columns are orthogonal.
const ORTHOGONAL: f64 = 1e-13;
/// Rotations converge quadratically, so this is never met.
const MOST_SWEEPS: usize = 30;

/// `A = left * diag(values) * right'`, with positive values in no order.
pub(crate) struct Singular {
    left: Mat<f64>,
    pub values: Vec<f64>,
    pub right: Mat<f64>,
}

impl Singular {
    /// The most entries of `A`, which is decomposed as a dense matrix: 2 GB of them.
    pub const MOST_ENTRIES: usize = 1 << 28;
    /// The share of a vector's length that rounding may leave outside the range of `A`.
    pub const ROUNDING: f64 = 1e-12;

    /// `left' vector`, and the length of the part of `vector` outside the range of `A`.
    pub fn split(&self, vector: &[f64]) -> (Vec<f64>, f64) {
        let (mut rest, mut parts) = (vector.to_vec(), Vec::new());
        for direction in (0..self.values.len()).map(|at| self.left.col_as_slice(at)) {
            let part = dot(direction, &rest);
            add_scaled(&mut rest, -part, direction);
            parts.push(part);
        }
        (parts, norm(&rest))
    }

    pub fn new(matrix: &Matrix, threads: &Threads) -> Option<Self> {
        let (rows, cols) = (matrix.rows(), matrix.cols());
        let unit = max_abs((0..rows).flat_map(|row| matrix.row(row).values));
        if unit == 0.0 {
            return Some(Self { left: Mat::zeros(rows, 0), values: Vec::new(), right: Mat::zeros(cols, 0) });
        }
        let mut tall = Mat::zeros(rows.max(cols), rows.min(cols));
        for row in 0..rows {
            for (col, value) in matrix.row(row).entries() {
                tall[if rows >= cols { (row, col) } else { (col, row) }] = value / unit;
            }
        }
        let gram = Eigen::new(product(tall.transpose(), tall.as_ref(), threads).as_ref(), threads)?;
        let noise = 4.0 * f64::EPSILON * (tall.nrows() as f64 * gram.spectral_norm()).sqrt();
        let mut short = gram.vectors;
        tall = product(tall.as_ref(), short.as_ref(), threads);
        (0..MOST_SWEEPS).find(|_| !sweep(&mut tall, &mut short, noise, threads));

        let lengths = (0..tall.ncols()).map(|col| (col, norm(tall.col_as_slice(col))));
        let kept: Vec<_> = lengths.filter(|column| column.1 > noise).collect();
        let tall = Mat::from_fn(tall.nrows(), kept.len(), |row, at| tall[(row, kept[at].0)] / kept[at].1);
        let short = Mat::from_fn(short.nrows(), kept.len(), |row, at| short[(row, kept[at].0)]);
        let (left, right) = if rows >= cols { (tall, short) } else { (short, tall) };
        Some(Self { left, values: kept.iter().map(|column| unit * column.1).collect(), right })
    }
}

/// Rotates the pairs of columns of `tall` that are not orthogonal, and `short` alike. False if there were none.
fn sweep(tall: &mut Mat<f64>, short: &mut Mat<f64>, noise: f64, threads: &Threads) -> bool {
    let gram = product(tall.transpose(), tall.as_ref(), threads);
    let mut has_rotated = false;
    for (first, second) in (0..gram.ncols()).flat_map(|second| (0..second).map(move |first| (first, second)))
    {
        let (one, other) = (gram[(first, first)].sqrt(), gram[(second, second)].sqrt());
        if one.min(other) <= noise || gram[(first, second)].abs() <= ORTHOGONAL * one * other {
            continue;
        }
        let (one, other) = (tall.col_as_slice(first), tall.col_as_slice(second));
        let (overlap, excess) = (dot(one, other), 0.5 * (dot(other, other) - dot(one, one)));
        if overlap == 0.0 {
            continue;
        }
        let tangent = overlap / (excess + excess.hypot(overlap).copysign(excess));
        let cosine = tangent.hypot(1.0).recip();
        for matrix in [&mut *tall, &mut *short] {
            for row in 0..matrix.nrows() {
                let (one, other) = (matrix[(row, first)], matrix[(row, second)]);
                matrix[(row, first)] = cosine * (one - tangent * other);
                matrix[(row, second)] = cosine * (other + tangent * one);
            }
        }
        has_rotated = true;
    }
    has_rotated
}
