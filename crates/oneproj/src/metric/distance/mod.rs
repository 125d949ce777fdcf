//! The mean loss of tuples' margins under `d(a, b) = (x_a - x_b)' M (x_a - x_b)`, plus
//! `(l2 / 2) |M - prior I|^2`.
//!
//! The solver's point is not `M` but `N`, with `M = T' N T`. The cone is the same, and `T` evens out
//! the curvature. Along the principal axes of the tuples' differences, with variances `c`, entry
//! `(i, j)` of `M` has a curvature near `k^2 c_i c_j + l2`. So `T` turns to those axes and divides
//! each by the root of `k c_i + sqrt(l2)`. Sparse rows keep their own axes, and stay sparse.

mod hinge;
mod pass;
mod tuples;

pub(super) use self::tuples::squared_length;
use faer::Mat;
pub use tuples::Tuples;

use self::pass::{Graph, Pass, Points};
use self::tuples::{Comparison, FIXED};
use crate::context::Context;
use crate::error::{Error, Result, check_length, ensure};
use crate::glm::family::Loss;
use crate::linalg::blocks::{cast, from_map, gather, gram, image, mean_row, product, remap, to_map};
use crate::linalg::eigen::Eigen;
use crate::linalg::vector::{add_scaled, dot, max_abs};
use crate::linalg::{Direction, Matrix};
use crate::objective::{Evaluation, MatrixLoss, Objective, Structure};

/// The `k` above: the root of a typical curvature of the loss, times the four ways that an entry meets a tuple.
const BEND: f64 = 0.5;
/// The tuples that estimate the variances, for each axis. Errors only slow the steps.
const TUPLES_PER_AXIS: usize = 16;
/// An axis with less than this share of the largest variance is rounding, and is stretched no further.
const FLAT: f64 = 1e-13;

/// The objective of metric learning. Solve it over the [`Psd`](crate::Psd) cone of its [`side`](Self::side).
///
/// ```
/// use oneproj::metric::{Distances, Tuples};
/// use oneproj::{Context, Loss, Matrix, Psd, Settings, solve};
///
/// // Row 0 is like row 1 and unlike row 2, so the first feature should not count.
/// let rows = Matrix::dense(3, 2, vec![0.0, 0.0, 1.0, 0.0, 0.0, 1.0])?;
/// let tuples = Tuples::triplets(3, &[[0, 1, 2]], None)?;
/// let context = Context::new(0, 1)?;
/// let mut objective = Distances::new(&rows, &tuples, Loss::Logistic, 0.1, &context)?;
/// let mut cone = Psd::new(objective.side())?;
/// solve(&mut objective, &mut cone, &Settings::default(), &mut ())?;
///
/// let components = objective.components(cone.factor().expect("a run projects"), &context)?;
/// assert!(components.row(0).dot(&[1.0, 0.0]).abs() < 1e-3);
/// assert!(components.row(0).dot(&[0.0, 1.0]).abs() > 1.0);
/// # Ok::<(), oneproj::Error>(())
/// ```
pub struct Distances {
    pass: Pass,
    loss: Loss,
    /// The orthonormal rows of `T`, unless they are the features' own, and the squares of their lengths.
    axes: Option<Mat<f64>>,
    stretches: Vec<f64>,
    l2: f64,
    prior: f64,
    /// The running sum of the tuples' weights, once any are drawn.
    cumulative: Vec<f64>,
    gradient: Vec<f64>,
    passes: f64,
}

impl Distances {
    /// The objective with a prior of zero. The loss is the logistic or the hinge, and `l2` is positive.
    pub fn new(features: &Matrix, tuples: &Tuples, loss: Loss, l2: f64, context: &Context) -> Result<Self> {
        ensure!(
            loss.is_classification(),
            "a metric takes the logistic or the hinge loss, not {}",
            loss.name()
        );
        ensure!(l2 > 0.0 && l2.is_finite(), "a metric needs an l2 that is positive and finite, not {l2}");
        ensure!(features.cols() > 0, "there are no features");
        tuples.check(features)?;

        let graph = Graph::new(&tuples.comparisons);
        let (axes, variances) = principal_axes(features, tuples, context)?;
        let floor = FLAT * max_abs(&variances);
        let stretches: Vec<_> = variances.iter().map(|c| (BEND * c.max(floor) + l2.sqrt()).recip()).collect();
        let points = place(features, &graph.rows, axes.as_ref(), &stretches, context);
        let (pass, cumulative, gradient) = (Pass::new(graph, points), Vec::new(), Vec::new());
        Ok(Self { pass, loss, axes, stretches, l2, prior: 0.0, cumulative, gradient, passes: 0.0 })
    }

    /// Pulls `M` towards the identity instead of zero, and starts there.
    pub fn with_identity_prior(self) -> Self {
        Self { prior: 1.0, ..self }
    }

    /// The rows and columns of a point.
    pub fn side(&self) -> usize {
        self.stretches.len()
    }

    /// The `L` with `M = L' L`, from the `F` with `F' F` equal to a point.
    pub fn components(&self, factor: &Matrix, context: &Context) -> Result<Matrix<'static>> {
        let side = self.side();
        ensure!(factor.cols() == side, "the factor has {} columns, not {side}", factor.cols());
        let stretched = remap(factor, 0..factor.rows(), side, |col, value| {
            Some((col, self.stretches[col].sqrt() * value))
        });
        Ok(match &self.axes {
            None => stretched,
            Some(axes) => {
                from_map(product(to_map(&stretched).as_ref(), axes.as_ref(), &context.threads).as_ref())
            }
        })
    }

    /// The point of the metric with these `components`.
    pub fn point(&self, components: &Matrix, context: &Context) -> Result<Vec<f64>> {
        let (side, threads) = (self.side(), &context.threads);
        ensure!(components.cols() == side, "the components have {} columns, not {side}", components.cols());
        let all: Vec<_> = (0..components.rows()).collect();
        let turned = self
            .axes
            .as_ref()
            .map_or_else(|| gather(components, &all), |axes| image(axes, components, &all, threads));
        let point = gram(side, all.len(), threads, |row, out: &mut [f64]| {
            (0..side).for_each(|at| out[at] = turned[(at, row)] / self.stretches[at].sqrt());
        });
        Ok((0..side).flat_map(|col| point.col_as_slice(col)).copied().collect())
    }

    /// The mean loss of other `tuples` of the same `features` at `point`, without the penalty.
    pub(crate) fn loss_on(
        &self,
        features: &Matrix,
        tuples: &Tuples,
        point: &[f64],
        context: &Context,
    ) -> f64 {
        let graph = Graph::new(&tuples.comparisons);
        let points = place(features, &graph.rows, self.axes.as_ref(), &self.stretches, context);
        Pass::new(graph, points).evaluate(point, self.loss, 0.0, &context.threads).value
    }

    /// The penalty, whose gradient is added to `gradient`.
    fn penalise(&self, point: &[f64], mut gradient: Option<&mut [f64]>) -> f64 {
        let (side, root) = (self.side(), self.l2.sqrt());
        let weights: Vec<_> = self.stretches.iter().map(|stretch| root * stretch).collect();
        let (mut total, mut offsets, mut slopes) = (0.0, vec![0.0; side], vec![0.0; side]);
        for (row, entries) in point.chunks_exact(side).enumerate() {
            offsets.copy_from_slice(entries);
            offsets[row] -= self.prior / self.stretches[row];
            for ((slope, offset), weight) in slopes.iter_mut().zip(&offsets).zip(&weights) {
                *slope = weights[row] * weight * offset;
            }
            total += dot(&slopes, &offsets) / 2.0;
            if let Some(gradient) = &mut gradient {
                add_scaled(&mut gradient[row * side..][..side], 1.0, &slopes);
            }
        }
        total
    }

    /// `batch` comparisons, each drawn with the chance of its weight, over the rows of the whole pass.
    fn draw(&mut self, batch: usize, context: &mut Context) -> Vec<Comparison> {
        let Graph { edges, terms, .. } = &self.pass.graph;
        if self.cumulative.is_empty() {
            let mut sum = 0.0;
            self.cumulative.extend(terms.iter().map(|term| {
                sum += term.1;
                sum
            }));
        }
        let edge = |place: u32| edges.get(place as usize).map_or(FIXED, |edge| edge.map(|row| row as u32));
        let draw = |_| {
            let level = context.uniform();
            let ([near, far], _) =
                terms[self.cumulative.partition_point(|&sum| sum <= level).min(terms.len() - 1)];
            Comparison { near: edge(near), far: edge(far), weight: 1.0 / batch as f64 }
        };
        (0..batch).map(draw).collect()
    }
}

/// `T x` for the chosen rows. Dense ones are centred first, so that single precision keeps their differences.
fn place(
    features: &Matrix,
    rows: &[usize],
    axes: Option<&Mat<f64>>,
    stretches: &[f64],
    context: &Context,
) -> Points {
    let (side, roots) = (stretches.len(), stretches.iter().map(|stretch| stretch.sqrt()).collect::<Vec<_>>());
    let Some(axes) = axes else {
        return Points::Sparse(remap(features, rows.iter().copied(), side, |col, value| {
            Some((col, roots[col] * value))
        }));
    };
    let mean = mean_row(features);
    let centred = remap(features, rows.iter().copied(), side, |col, value| Some((col, value - mean[col])));
    let map = Mat::from_fn(side, side, |row, col| roots[row] * axes[(row, col)]);
    let all: Vec<_> = (0..rows.len()).collect();
    Points::Dense(cast(image(&map, &centred, &all, &context.threads).as_ref()))
}

/// The axes of the tuples' differences, as rows, and their mean squares along each. Sparse rows keep their own.
fn principal_axes(
    features: &Matrix,
    tuples: &Tuples,
    context: &Context,
) -> Result<(Option<Mat<f64>>, Vec<f64>)> {
    let side = features.cols();
    let sample = tuples.spread((TUPLES_PER_AXIS * side).max(4096));
    let sides = sample.flat_map(|tuple| [(tuple.near, tuple.weight), (tuple.far, tuple.weight)]);
    let edges: Vec<_> = sides.filter(|side| side.0 != FIXED).collect();
    let total: f64 = edges.iter().map(|edge| edge.1).sum();
    let add_difference = |at: usize, out: &mut [f64]| {
        let (rows, root) = (edges[at].0.map(|row| features.row(row as usize)), (edges[at].1 / total).sqrt());
        rows[0].add_to(root, out);
        rows[1].add_to(-root, out);
        rows
    };
    let too_large = || Error::Invalid("the features are too large to square; scale them down".into());
    if features.is_sparse() {
        let (mut variances, mut difference) = (vec![0.0; side], vec![0.0; side]);
        for at in 0..edges.len() {
            for (col, _) in add_difference(at, &mut difference).into_iter().flat_map(|row| row.entries()) {
                variances[col] += std::mem::take(&mut difference[col]).powi(2);
            }
        }
        return max_abs(&variances).is_finite().then_some((None, variances)).ok_or_else(too_large);
    }
    let moments = gram(side, edges.len(), &context.threads, |at, out: &mut [f64]| {
        out.fill(0.0);
        add_difference(at, out);
    });
    let eigen = Eigen::new(moments.as_ref(), &context.threads).ok_or_else(too_large)?;
    Ok((Some(eigen.vectors.transpose().to_owned()), eigen.values))
}

impl Objective for Distances {
    fn dim(&self) -> usize {
        self.side() * self.side()
    }

    fn sample_gradient(
        &mut self,
        point: &[f64],
        batch: usize,
        context: &mut Context,
    ) -> Result<Direction<'_>> {
        check_length("objective", self.dim(), point)?;
        ensure!(batch > 0, "batch must be at least 1");
        let (mut gradient, count) = (std::mem::take(&mut self.gradient), self.pass.graph.terms.len());
        gradient.resize(point.len(), 0.0);
        if batch >= count {
            self.evaluate(point, 0.0, &mut gradient, context);
        } else {
            let graph = Graph::new(&self.draw(batch, context));
            let points = self.pass.points.select(&graph.rows);
            let mut pass = Pass::new(graph, points);
            pass.evaluate(point, self.loss, 0.0, &context.threads);
            pass.write_gradient(&mut gradient, &context.threads);
            self.penalise(point, Some(&mut gradient));
            self.passes += batch as f64 / count as f64;
        }
        self.gradient = gradient;
        Ok(Direction::Dense(&self.gradient))
    }

    fn exact_batch(&self) -> Option<usize> {
        Some(self.pass.graph.terms.len())
    }

    fn value(&mut self, point: &[f64], context: &mut Context) -> Result<Option<f64>> {
        check_length("objective", self.dim(), point)?;
        self.passes += 1.0;
        Ok(Some(
            self.pass.evaluate(point, self.loss, 0.0, &context.threads).value + self.penalise(point, None),
        ))
    }

    fn strong_convexity(&self) -> f64 {
        (self.l2.sqrt() * self.stretches.iter().copied().fold(f64::INFINITY, f64::min)).powi(2)
    }

    fn start(&self) -> Vec<f64> {
        let mut point = vec![0.0; self.dim()];
        let diagonal = point.iter_mut().step_by(self.side() + 1);
        diagonal.zip(&self.stretches).for_each(|(entry, stretch)| *entry = self.prior / stretch);
        point
    }

    fn passes(&self) -> f64 {
        self.passes
    }

    fn has_kinks(&self) -> bool {
        self.loss == Loss::Hinge
    }

    fn structure(&mut self) -> Structure<'_> {
        Structure::Matrix(self)
    }
}

impl MatrixLoss for Distances {
    fn has_prior(&self) -> bool {
        self.prior > 0.0
    }

    fn reset_kinks(&mut self) {
        self.pass.centres.clear();
    }

    fn recentre(&mut self, width: f64) -> f64 {
        self.pass.recentre(width)
    }

    fn evaluate(&mut self, point: &[f64], width: f64, gradient: &mut [f64], context: &Context) -> Evaluation {
        self.passes += 1.0;
        let mut evaluation = self.pass.evaluate(point, self.loss, width, &context.threads);
        self.pass.write_gradient(gradient, &context.threads);
        let penalty = self.penalise(point, Some(gradient));
        evaluation.value += penalty;
        evaluation.smoothed += penalty;
        evaluation
    }

    fn possible_fall(&self, residual: &[f64]) -> f64 {
        let slack: Vec<_> = self.stretches.iter().map(|stretch| (self.l2.sqrt() * stretch).recip()).collect();
        let row = |entries: &[f64]| {
            entries.iter().zip(&slack).map(|(entry, slack)| entry * entry * slack).sum::<f64>()
        };
        residual
            .chunks_exact(self.side())
            .zip(&slack)
            .map(|(entries, slack)| slack * row(entries))
            .sum::<f64>()
            / 2.0
    }
}
