//! One pass over some tuples, in single precision.
//!
//! Tuples share edges and edges share points. So each point is multiplied by the matrix once, each
//! edge is measured once, and the gradient `sum s (z_i - z_j)(z_i - z_j)'` is formed as `Z W'`,
//! where `W` sums the pulls `s (z_i - z_j)` on each point.

use faer::Mat;

use super::hinge;
use super::tuples::{Comparison, Edge, FIXED, Tuples};
use crate::glm::family::{BLOCK, Block, Loss};
use crate::linalg::blocks::{add_lower, add_multiple, for_each_pair, map_sparse, multiply, remap};
use crate::linalg::vector::vectorised;
use crate::linalg::{Matrix, Threads};
use crate::objective::Evaluation;

/// The relative error that is allowed for in every distance at once, when a bound is claimed. Single
/// roundings are a few times larger, but they are independent and largely cancel.
const ROUNDING: f64 = f32::EPSILON as f64;

pub(super) enum Points {
    /// A column a point.
    Dense(Mat<f32>),
    Sparse(Matrix<'static>),
}

impl Points {
    pub fn select(&self, rows: &[usize]) -> Self {
        match self {
            Self::Dense(points) => {
                Self::Dense(Mat::from_fn(points.nrows(), rows.len(), |at, col| points[(at, rows[col])]))
            }
            Self::Sparse(points) => {
                Self::Sparse(remap(points, rows.iter().copied(), points.cols(), |col, value| {
                    Some((col, value))
                }))
            }
        }
    }
}

/// Comparisons over the rows that they use, renumbered from zero.
pub(super) struct Graph {
    /// The number that each row had.
    pub rows: Vec<usize>,
    /// Distinct and in order. [`FIXED`] has the place after the last.
    pub edges: Vec<[usize; 2]>,
    /// The places of each comparison's near and far edge, and its weight.
    pub terms: Vec<([u32; 2], f64)>,
}

impl Graph {
    pub fn new(comparisons: &[Comparison]) -> Self {
        let key = |[first, second]: Edge| u64::from(first) << 32 | u64::from(second);
        let sides = comparisons.iter().flat_map(|comparison| [comparison.near, comparison.far]);
        let mut sides: Vec<(u64, usize)> = sides.map(key).zip(0..).collect();
        sides.sort_unstable_by_key(|side| side.0);
        let mut terms: Vec<_> = comparisons.iter().map(|comparison| ([0; 2], comparison.weight)).collect();
        let mut edges = Vec::new();
        for shared in sides.chunk_by(|a, b| a.0 == b.0) {
            shared.iter().for_each(|&(_, side)| terms[side / 2].0[side % 2] = edges.len() as u32);
            let edge = shared[0].0;
            edges.extend((edge != key(FIXED)).then_some([(edge >> 32) as usize, edge as u32 as usize]));
        }
        let mut rows = edges.as_flattened().to_vec();
        rows.sort_unstable();
        rows.dedup();
        edges.as_flattened_mut().iter_mut().for_each(|row| *row = rows.partition_point(|other| other < row));
        Self { rows, edges, terms }
    }
}

pub(super) struct Pass {
    pub graph: Graph,
    pub points: Points,
    /// The point, and later the gradient.
    square: Mat<f32>,
    /// For dense points: their images, and later their pulls.
    images: Mat<f32>,
    /// For each edge, its squared length, and the loss's derivative by that.
    distances: Vec<f64>,
    slopes: Vec<f64>,
    /// For each term, the centre of its smoothed hinge. Empty while all are zero.
    pub centres: Vec<f64>,
}

impl Pass {
    pub fn new(graph: Graph, points: Points) -> Self {
        let (side, images) = match &points {
            Points::Dense(points) => (points.nrows(), Mat::zeros(points.nrows(), points.ncols())),
            Points::Sparse(points) => (points.cols(), Mat::new()),
        };
        let distances = vec![Tuples::THRESHOLD; graph.edges.len() + 1];
        Self {
            square: Mat::zeros(side, side),
            images,
            slopes: distances.clone(),
            distances,
            centres: Vec::new(),
            graph,
            points,
        }
    }

    /// The mean loss under the symmetric part of `point`, with kinks smoothed over `width`.
    pub fn evaluate(&mut self, point: &[f64], loss: Loss, width: f64, threads: &Threads) -> Evaluation {
        let side = self.square.nrows();
        for_each_pair(side, |row, col| {
            let mean = (0.5 * (point[row * side + col] + point[col * side + row])) as f32;
            (self.square[(row, col)], self.square[(col, row)]) = (mean, mean);
        });
        self.measure(threads);

        self.slopes.fill(0.0);
        let (mut total, mut block, mut margins) = (Evaluation::default(), Block::new(), [0.0; BLOCK]);
        for (first, terms) in (0..).step_by(BLOCK).zip(self.graph.terms.chunks(BLOCK)) {
            for (margin, &([near, far], _)) in margins.iter_mut().zip(terms) {
                *margin = self.distances[far as usize] - self.distances[near as usize];
            }
            if loss == Loss::Hinge {
                for (at, &margin) in margins[..terms.len()].iter().enumerate() {
                    let here = hinge::at(margin, self.centres.get(first + at).copied().unwrap_or(0.0), width);
                    (block.value[at], block.slope[at]) = (here.value, here.slope);
                    (block.smoothing[at], block.slack[at]) = (here.smoothing, here.slack);
                }
            } else {
                loss.at_block(&margins[..terms.len()], &[1.0; BLOCK], 0.0, &mut block);
            }
            for (at, &([near, far], weight)) in terms.iter().enumerate() {
                total.value += weight * block.value[at];
                total.smoothed += weight * (block.value[at] + block.smoothing[at]);
                total.slack += weight * block.slack[at];
                self.slopes[far as usize] += weight * block.slope[at];
                self.slopes[near as usize] -= weight * block.slope[at];
            }
        }
        let stakes =
            self.slopes.iter().zip(&self.distances).map(|(slope, distance)| (slope * distance).abs());
        total.slack += ROUNDING * stakes.sum::<f64>();
        total
    }

    /// Centres each smoothed hinge on its multiplier at the point last evaluated. Returns the typical
    /// size of those that are not zero.
    pub fn recentre(&mut self, width: f64) -> f64 {
        let (mut sum, mut squares) = (0.0, 0.0);
        self.centres.resize(self.graph.terms.len(), 0.0);
        for (centre, &([near, far], weight)) in self.centres.iter_mut().zip(&self.graph.terms) {
            *centre = hinge::multiplier(
                self.distances[far as usize] - self.distances[near as usize],
                *centre,
                width,
            );
            (sum, squares) = (sum + weight * *centre, squares + weight * *centre * *centre);
        }
        if sum > 0.0 { squares / sum } else { 1.0 }
    }

    fn measure(&mut self, threads: &Threads) {
        let (edges, side) = (&self.graph.edges, self.square.nrows());
        let share = edges.len().div_ceil(threads.share((edges.len() * side) as f64));
        let parts = edges.chunks(share).zip(self.distances[..edges.len()].chunks_mut(share));
        match &self.points {
            Points::Dense(points) => {
                multiply(self.images.as_mut(), self.square.as_ref(), points.as_ref(), threads);
                threads.for_each(parts, |(edges, distances)| {
                    measure_dense(points, &self.images, edges, distances)
                });
            }
            Points::Sparse(points) => {
                let square = &self.square;
                // Each point's `z' M z`, from the few entries of the matrix that it meets.
                let own = |row| {
                    let inner = |(col, value)| value * sparse_dot(points, row, square.col_as_slice(col));
                    points.row(row).entries().map(inner).sum::<f64>()
                };
                let own: Vec<f64> = (0..points.rows()).map(own).collect();
                threads.for_each(parts, |(edges, distances)| {
                    let (mut image, mut mapped) = (vec![0.0; side], None);
                    for (&[first, second], distance) in edges.iter().zip(distances) {
                        if mapped.replace(first) != Some(first) {
                            map_sparse(square, points.row(first), &mut image);
                        }
                        *distance = own[first] + own[second] - 2.0 * sparse_dot(points, second, &image);
                    }
                });
            }
        }
    }

    /// Writes the gradient of the mean loss at the point last evaluated.
    pub fn write_gradient(&mut self, gradient: &mut [f64], threads: &Threads) {
        // Slopes near zero would give subnormal products, which are very slow and change nothing.
        let largest = crate::linalg::vector::max_abs(&self.slopes).max(f64::MIN_POSITIVE);
        let relative =
            |slope: f64| if slope.abs() > 1e-12 * largest { (slope / largest) as f32 } else { 0.0 };
        let pulls: Vec<_> = self
            .graph
            .edges
            .iter()
            .zip(&self.slopes)
            .map(|(&edge, &slope)| (edge, relative(slope)))
            .collect();
        let side = self.square.nrows();
        self.square.fill(0.0);
        let is_lower = match &self.points {
            Points::Dense(points) => {
                pull_dense(points, &pulls, &mut self.images);
                add_lower(&mut self.square, 1.0, points.as_ref(), self.images.as_ref(), threads);
                true
            }
            Points::Sparse(points) => {
                pull_sparse(points, &pulls, &mut self.square);
                false
            }
        };
        for_each_pair(side, |row, col| {
            let (lower, upper) = (self.square[(row, col)], self.square[(col, row)]);
            let entry = largest * f64::from(if is_lower { lower } else { 0.5 * (lower + upper) });
            (gradient[row * side + col], gradient[col * side + row]) = (entry, entry);
        });
    }
}

fn sparse_dot(points: &Matrix, row: usize, vector: &[f32]) -> f64 {
    points.row(row).entries().map(|(col, value)| value * f64::from(vector[col])).sum()
}

/// `(z_i - z_j)' (M z_i - M z_j)`. Taking differences first keeps the digits of points that are close.
fn measure_dense(points: &Mat<f32>, images: &Mat<f32>, edges: &[[usize; 2]], distances: &mut [f64]) {
    const LANES: usize = 16;
    vectorised(
        #[inline(always)]
        || {
            for (&[first, second], distance) in edges.iter().zip(distances) {
                let (a, b) = (
                    points.col_as_slice(first).as_chunks::<LANES>(),
                    points.col_as_slice(second).as_chunks::<LANES>(),
                );
                let (c, d) = (
                    images.col_as_slice(first).as_chunks::<LANES>(),
                    images.col_as_slice(second).as_chunks::<LANES>(),
                );
                let mut sums = [0.0f32; LANES];
                for (((a, b), c), d) in a.0.iter().zip(b.0).zip(c.0).zip(d.0) {
                    for lane in 0..LANES {
                        sums[lane] += (a[lane] - b[lane]) * (c[lane] - d[lane]);
                    }
                }
                let rest = a.1.iter().zip(b.1).zip(c.1).zip(d.1).map(|(((a, b), c), d)| (a - b) * (c - d));
                *distance = f64::from(sums.iter().sum::<f32>() + rest.sum::<f32>());
            }
        },
    );
}

fn pull_dense(points: &Mat<f32>, pulls: &[([usize; 2], f32)], sums: &mut Mat<f32>) {
    sums.fill(0.0);
    let mut difference = vec![0.0; points.nrows()];
    vectorised(
        #[inline(always)]
        || {
            for &([first, second], slope) in pulls.iter().filter(|pull| pull.1 != 0.0) {
                for ((out, a), b) in
                    difference.iter_mut().zip(points.col_as_slice(first)).zip(points.col_as_slice(second))
                {
                    *out = a - b;
                }
                add_multiple(sums.col_as_slice_mut(first), slope, &difference);
                add_multiple(sums.col_as_slice_mut(second), -slope, &difference);
            }
        },
    );
}

/// Adds a matrix whose symmetric part is the gradient: `sum s (z_i z_i' + z_j z_j' - 2 z_j z_i')`.
fn pull_sparse(points: &Matrix, pulls: &[([usize; 2], f32)], sum: &mut Mat<f32>) {
    let mut degrees = vec![0.0; points.rows()];
    for &(edge, slope) in pulls {
        edge.iter().for_each(|&row| degrees[row] += slope);
    }
    let (mut pull, mut rest) = (vec![0.0f32; points.cols()], pulls);
    for (row, &degree) in degrees.iter().enumerate() {
        let own;
        (own, rest) = rest.split_at(rest.partition_point(|pull| pull.0[0] == row));
        pull.fill(0.0);
        for (other, factor) in
            own.iter().map(|&([_, second], slope)| (second, -2.0 * slope)).chain([(row, degree)])
        {
            points.row(other).entries().for_each(|(col, value)| pull[col] += factor * value as f32);
        }
        vectorised(
            #[inline(always)]
            || {
                for (col, value) in points.row(row).entries() {
                    add_multiple(sum.col_as_slice_mut(col), value as f32, &pull);
                }
            },
        );
    }
}
