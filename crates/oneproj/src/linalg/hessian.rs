//! A positive semidefinite matrix, in whichever form is cheapest to build and to multiply by.

use faer::Mat;

use super::vector::{add_scaled, dot};
use super::{Augmented, Matrix, Row, SparseRows, Threads};
use crate::cost::MOST_NEIGHBOURS;

/// The most entries of a row that can be part of a narrow band, one of them in a dense column.
pub const SHORT_ROW: usize = 9;

/// The curvature of an objective at one point.
#[derive(Clone)]
pub enum Hessian {
    /// Its lower triangle.
    Dense(Mat<f64>),
    /// Both of its triangles.
    Sparse(Matrix<'static>),
    /// `diag(shift)` plus the sum of `R' R` over the parts, of which each thread takes one.
    Root {
        /// The matrices `R`.
        parts: Vec<Matrix<'static>>,
        /// The added diagonal.
        shift: Vec<f64>,
    },
}

impl Hessian {
    pub(crate) fn dim(&self) -> usize {
        match self {
            Self::Dense(lower) => lower.nrows(),
            Self::Sparse(matrix) => matrix.rows(),
            Self::Root { shift, .. } => shift.len(),
        }
    }

    /// The multiplications of one product.
    pub(crate) fn product_cost(&self) -> usize {
        match self {
            Self::Dense(lower) => lower.nrows().pow(2),
            Self::Sparse(matrix) => matrix.stored(),
            Self::Root { parts, .. } => parts.iter().map(|part| 2 * part.stored()).sum(),
        }
    }

    pub(crate) fn diagonal(&self) -> Vec<f64> {
        match self {
            Self::Dense(lower) => (0..lower.nrows()).map(|at| lower[(at, at)]).collect(),
            Self::Sparse(matrix) => (0..matrix.rows()).map(|row| matrix.row(row).at(row)).collect(),
            Self::Root { parts, shift } => {
                let mut diagonal = shift.clone();
                for part in parts {
                    (0..part.rows())
                        .flat_map(|row| part.row(row).entries())
                        .for_each(|(col, value)| diagonal[col] += value * value);
                }
                diagonal
            }
        }
    }

    /// Whether it is assembled, and is a diagonal with no entry at or below `least`.
    pub(crate) fn is_diagonal_above(&self, least: f64) -> bool {
        matches!(self, Self::Sparse(matrix)
            if matrix.stored() == matrix.rows() && (0..matrix.rows()).all(|at| matrix.row(at).at(at) > least))
    }

    /// `out = H vector`. `spare` is workspace for the threads.
    pub(crate) fn multiply(&self, vector: &[f64], out: &mut [f64], spare: &mut Vec<f64>, threads: &Threads) {
        let dim = vector.len();
        match self {
            Self::Dense(lower) => {
                out.fill(0.0);
                for col in 0..dim {
                    let column = &lower.col_as_slice(col)[col..];
                    out[col] += dot(column, &vector[col..]);
                    add_scaled(&mut out[col + 1..], vector[col], &column[1..]);
                }
            }
            Self::Sparse(matrix) => {
                let length = dim.div_ceil(threads.share(matrix.stored() as f64));
                threads.for_each(out.chunks_mut(length).enumerate(), |(part, out)| {
                    matrix.dot_rows(part * length..part * length + out.len(), vector, out);
                });
            }
            Self::Root { parts, shift } => {
                spare.resize(dim * parts.len(), 0.0);
                threads.for_each(parts.iter().zip(spare.chunks_exact_mut(dim)), |(part, sum)| {
                    sum.fill(0.0);
                    part.add_gram_product(vector, sum);
                });
                out.iter_mut().zip(shift).zip(vector).for_each(|((out, shift), value)| *out = shift * value);
                spare.chunks_exact(dim).for_each(|sum| add_scaled(out, 1.0, sum));
            }
        }
    }

    /// The matrix entry by entry, unless that takes more than `most` of them.
    pub(crate) fn to_sparse(&self, most: usize) -> Option<Matrix<'static>> {
        match self {
            Self::Sparse(matrix) => Some(matrix.clone()),
            Self::Root { parts, shift } if parts.iter().all(Matrix::is_sparse) => gram(parts, shift, most),
            _ => None,
        }
    }

    /// `D^-1 H D^-1 + ridge I` for the diagonal `D` of `scales`, unless more than `most` entries would be assembled.
    ///
    /// Rows of more than [`SHORT_ROW`] entries stay apart, provided that they are fewer than the columns, and few
    /// enough for the dense block of the factor in which they mostly end up.
    pub(crate) fn augmented(&self, scales: &[f64], ridge: f64, most: usize) -> Option<Augmented<'static>> {
        let (dim, mut long) = (scales.len(), SparseRows::default());
        let assembled = match self {
            Self::Dense(_) => return None,
            Self::Sparse(matrix) => matrix.view(),
            Self::Root { parts, shift } => {
                let rows = || parts.iter().flat_map(|part| (0..part.rows()).map(|at| part.row(at)));
                let is_long = |row: &Row| row.nonzeros().nth(SHORT_ROW).is_some();
                let lengths = rows().filter(is_long).take(dim).map(|row| row.nonzeros().count());
                let (count, entries) = lengths.fold((0, 0), |(count, sum), length| (count + 1, sum + length));
                if (1..dim).contains(&count) && count * count <= MOST_NEIGHBOURS * (dim + entries) {
                    let mut short = SparseRows::default();
                    for row in rows() {
                        match is_long(&row) {
                            true => {
                                long.push_row(row.nonzeros().map(|(col, value)| (col, value / scales[col])))
                            }
                            false => short.push_row(row.nonzeros()),
                        }
                    }
                    gram(&[short.finish(dim)], shift, most)?
                } else {
                    gram(parts, shift, most)?
                }
            }
        };
        let mut upper = SparseRows::default();
        for (at, scale) in scales.iter().enumerate() {
            let entries = assembled.row(at).nonzeros().skip_while(|entry| entry.0 < at);
            let mut entries = entries.map(|(col, value)| (col, value / (scale * scales[col]))).peekable();
            upper.push(at, ridge + entries.next_if(|entry| entry.0 == at).map_or(0.0, |entry| entry.1));
            upper.push_row(entries);
        }
        Some(Augmented { upper: upper.finish(dim), rows: long.finish(dim) })
    }
}

/// Both triangles of `diag(shift)` plus the sum of `R' R` over `parts`, unless they have more than `most` entries.
fn gram(parts: &[Matrix], shift: &[f64], most: usize) -> Option<Matrix<'static>> {
    // Row j of R' R is the sum of the rows of R that hold column j, each times that entry.
    let transposes: Vec<_> = parts.iter().map(Matrix::transposed).collect();
    let dim = shift.len();
    let (mut sums, mut seen_in, mut found) = (vec![0.0; dim], vec![usize::MAX; dim], vec![0; dim + 1]);
    let mut product = SparseRows::default();
    for col in 0..dim {
        (sums[col], seen_in[col], found[0]) = (shift[col], col, col);
        let mut count = 1;
        for (part, transpose) in parts.iter().zip(&transposes) {
            for (row, factor) in transpose.row(col).nonzeros() {
                for (other, value) in part.row(row).entries() {
                    sums[other] += factor * value;
                    found[count] = other;
                    count += usize::from(std::mem::replace(&mut seen_in[other], col) != col);
                }
            }
        }
        found[..count].sort_unstable();
        product.push_row(found[..count].iter().map(|&other| (other, std::mem::take(&mut sums[other]))));
        if product.stored() > most {
            return None;
        }
    }
    Some(product.finish(dim))
}
