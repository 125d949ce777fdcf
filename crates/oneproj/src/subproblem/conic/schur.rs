//! The matrix `P + sum G' T' T G` of an interior-point step. Forming it is most of the work.

use faer::linalg::triangular_solve::{solve_lower_triangular_in_place, solve_upper_triangular_in_place};
use faer::{Mat, MatMut, MatRef, Par};

use super::cone::Cone;
use super::packed::{congruences, factors, halves};
use super::scaling::Map;
use crate::linalg::Threads;
use crate::linalg::blocks::{add_lower, mirror, product};
use crate::linalg::eigen::is_positive_definite;
use crate::linalg::vector::{add_scaled, dot};

/// The shares of its diagonal that are added to the matrix until it has a factor.
const RIDGES: [f64; 4] = [1e-15, 1e-13, 1e-11, 1e-8];
/// The dense rows of one rank update.
const PANEL: usize = 256;
/// The multiplications inside GEMM that one pair of sparse entries costs.
const PRICE_OF_PAIR: usize = 30;

/// Adds the lower triangle of `factor factor'`.
fn add_square(factor: MatRef<f64>, lower: &mut Mat<f64>, threads: &Threads) {
    add_lower(lower, 1.0, factor, factor, threads);
}

/// Adds the lower triangle of `G' diag(weights)^2 G`.
fn add_rows(cone: &Cone, weight: impl Fn(usize) -> f64, lower: &mut Mat<f64>, threads: &Threads) {
    let rows = &cone.map;
    if rows.is_sparse() {
        for (row, square) in (0..rows.rows()).map(|at| (rows.row(at), weight(at).powi(2))) {
            for (at, (col, value)) in row.entries().enumerate() {
                row.from(at).add_to(square * value, lower.col_as_slice_mut(col));
            }
        }
        return;
    }
    for first in (0..rows.rows()).step_by(PANEL) {
        let mut panel = Mat::zeros(rows.cols(), PANEL.min(rows.rows() - first));
        (0..panel.ncols())
            .for_each(|at| rows.row(first + at).add_to(weight(first + at), panel.col_as_slice_mut(at)));
        add_square(panel.as_ref(), lower, threads);
    }
}

/// The lower triangle of `<F_i, W F_j W>` for sparse terms: entry by entry, or through `W F_j W` where that is cheaper.
fn sparse_overlaps(cone: &Cone, root: &Mat<f64>, threads: &Threads) -> Mat<f64> {
    let (side, count) = (root.nrows(), cone.variables.len());
    let weight = product(root.as_ref(), root.transpose(), threads);
    let terms: Vec<_> = (0..count).map(|at| halves(cone.map.row(at))).collect();
    let (mut overlaps, mut entries_left) = (Mat::zeros(count, count), cone.map.stored());
    for (first, term) in terms.iter().enumerate() {
        let mut fill = |image: &dyn Fn(usize, usize) -> f64| {
            for (second, other) in terms.iter().enumerate().skip(first) {
                overlaps[(second, first)] =
                    other.iter().map(|&(p, q, value)| 2.0 * value * image(p, q)).sum();
            }
        };
        if PRICE_OF_PAIR * term.len() * entries_left
            <= side * side * (term.len().min(side) + PRICE_OF_PAIR / 4)
        {
            fill(&|p, q| {
                let (p, q) = (weight.col_as_slice(p), weight.col_as_slice(q));
                term.iter().map(|&(row, col, value)| value * (p[row] * q[col] + q[row] * p[col])).sum()
            });
        } else {
            let (left, right) = factors(weight.as_ref(), term);
            let half = product(left.as_ref(), right.transpose(), threads);
            fill(&|p, q| half[(p, q)] + half[(q, p)]);
        }
        entries_left -= term.len();
    }
    overlaps
}

/// Adds one cone's part of the lower triangle.
pub fn add_cone(cone: &Cone, map: &Map, lower: &mut Mat<f64>, threads: &Threads) {
    match map {
        Map::Diagonal(weights) => add_rows(cone, |row| weights[row], lower, threads),
        Map::Rotation { axis, gain } => {
            // The first row of G is zero, which leaves gain^2 (G' G + 2 G' axis axis' G).
            add_rows(cone, |_| *gain, lower, threads);
            let mut normal = Mat::zeros(lower.nrows(), 1);
            cone.add_adjoint(axis, normal.col_as_slice_mut(0));
            normal *= faer::Scale(std::f64::consts::SQRT_2 * gain);
            add_square(normal.as_ref(), lower, threads);
        }
        Map::Congruence(root) => {
            let count = cone.variables.len();
            let overlaps = if cone.map.is_sparse() {
                sparse_overlaps(cone, root, threads)
            } else {
                let (scaled, mut overlaps) =
                    (congruences(root.as_ref(), &cone.map, threads), Mat::zeros(count, count));
                let scaled = MatRef::from_column_major_slice(&scaled, cone.offset.len(), count);
                add_square(scaled.transpose(), &mut overlaps, threads);
                overlaps
            };
            for (first, &col) in cone.variables.iter().enumerate() {
                (first..count)
                    .for_each(|second| lower[(cone.variables[second], col)] += overlaps[(second, first)]);
            }
        }
    }
}

/// The Cholesky factor of the matrix, within the directions that equalities leave free.
pub struct Factor<'a> {
    lower: Mat<f64>,
    free: Option<&'a Mat<f64>>,
}

impl<'a> Factor<'a> {
    pub fn new(mut matrix: Mat<f64>, free: Option<&'a Mat<f64>>, threads: &Threads) -> Option<Self> {
        if let Some(free) = free {
            mirror(&mut matrix);
            let half = product(matrix.as_ref(), free.as_ref(), threads);
            matrix = product(free.transpose(), half.as_ref(), threads);
        }
        let largest = (0..matrix.nrows()).map(|at| matrix[(at, at)]).fold(0.0, f64::max);
        RIDGES.into_iter().find_map(|ridge| {
            let mut lower = matrix.clone();
            for at in 0..lower.nrows() {
                let own = lower[(at, at)];
                let unit = [own, largest, 1.0].into_iter().find(|&unit| unit > 0.0)?;
                lower[(at, at)] = own.max(0.0) + ridge * unit;
            }
            is_positive_definite(&mut lower, threads).then_some(Self { lower, free })
        })
    }

    pub fn solve(&self, vector: &[f64]) -> Vec<f64> {
        let solve = |mut vector: Vec<f64>| {
            let mut column = MatMut::from_column_major_slice_mut(&mut vector, self.lower.nrows(), 1);
            solve_lower_triangular_in_place(self.lower.as_ref(), column.as_mut(), Par::Seq);
            solve_upper_triangular_in_place(self.lower.transpose(), column, Par::Seq);
            vector
        };
        within(self.free, vector, solve)
    }
}

/// `N act(N' vector)`, for the basis `N` of the free directions.
pub fn within(free: Option<&Mat<f64>>, vector: &[f64], act: impl FnOnce(Vec<f64>) -> Vec<f64>) -> Vec<f64> {
    let Some(free) = free else { return act(vector.to_vec()) };
    let (parts, mut sum) =
        ((0..free.ncols()).map(|at| dot(free.col_as_slice(at), vector)), vec![0.0; vector.len()]);
    act(parts.collect())
        .iter()
        .enumerate()
        .for_each(|(at, &part)| add_scaled(&mut sum, part, free.col_as_slice(at)));
    sum
}
