//! Coordinates for the rows, and the way from a metric in them back to one on the features.

use faer::linalg::triangular_solve::{solve_lower_triangular_in_place, solve_upper_triangular_in_place};
use faer::{Mat, MatRef};

use super::Tuples;
use super::moments::{Moments, Spread};
use crate::context::Context;
use crate::error::{Error, Result, ensure};
use crate::linalg::blocks::{
    add_lower, from_map, gather, gram, map_rows, mean_row, mirror, product, remap, to_map, write_row,
};
use crate::linalg::eigen::{Eigen, is_positive_definite};
use crate::linalg::vector::add_scaled;
use crate::linalg::{Matrix, Threads};

/// The mean squared distance between rows that should be near, in a calibrated frame. The losses bend
/// over a margin of about one: less makes them nearly linear, and more lets a few tuples decide.
const NEAR: f64 = 4.0;
/// The ridge that lets the Gram matrix of dependent rows be factored, as a share of its largest entry.
const RIDGE: f64 = 1e-11;
/// Sparse rows stay sparse under a prior of zero until there are this many features for each. The
/// optimum lies in their span in any case, and dense coordinates would cost far more than they save.
const SPARSE_WIDTH: f64 = 1.25;

/// The rows of a data set under a linear map. Distances do not see a shift, so full columns are centred.
pub struct Frame {
    points: Matrix<'static>,
    /// The features that vary, each with its factor, out of `width`.
    kept: Vec<(usize, f64)>,
    width: usize,
    span: Option<Span>,
    /// What follows the scaling and the span.
    map: Option<Mat<f64>>,
    scale: f64,
}

/// The orthonormal basis `lower^-1 rows` of the span of the rows.
struct Span {
    rows: Matrix<'static>,
    lower: Mat<f64>,
}

impl Frame {
    /// The features as they are, for an objective whose prior is zero. Distances do not change.
    pub fn as_given(features: &Matrix, context: &Context) -> Result<Self> {
        let frame = Self::columns(features, |_, _| 1.0)?;
        let allowed = if features.is_sparse() { SPARSE_WIDTH } else { 1.0 };
        frame.within_span(allowed, &context.threads)
    }

    /// Each feature divided by its range, so that its unit does not matter. Unlike the standard
    /// deviation, the range does not inflate a rare word or a pixel that is nearly always dark.
    pub fn without_units(features: &Matrix, context: &Context) -> Result<Self> {
        Self::columns(features, |range, _| range.recip())?.within_span(1.0, &context.threads)
    }

    /// The features in their own units, all divided by the largest range.
    pub(super) fn with_units(features: &Matrix) -> Result<Self> {
        Self::columns(features, |_, largest| largest.recip())
    }

    /// The features under the `components` of another metric.
    pub fn under(components: &Matrix, features: &Matrix, context: &Context) -> Result<Self> {
        let (wanted, found) = (components.cols(), features.cols());
        ensure!(found == wanted, "there are {found} features, but the prior has {wanted}");
        let frame = Self::columns(features, |_, _| 1.0)?;
        let whole = to_map(components);
        let map = Mat::from_fn(whole.nrows(), frame.kept.len(), |row, col| whole[(row, frame.kept[col].0)]);
        Ok(frame.then(map, &context.threads))
    }

    /// The side of the largest square matrix that a frame of these features can lead to.
    pub fn largest_side(features: &Matrix) -> usize {
        let (rows, cols) = (features.rows(), features.cols());
        if cols as f64 > SPARSE_WIDTH * rows as f64 { rows } else { cols }
    }

    /// Drops constant features, and multiplies the others by `factor(range, largest range)`.
    fn columns(features: &Matrix, factor: impl Fn(f64, f64) -> f64) -> Result<Self> {
        let (rows, width) = (features.rows(), features.cols());
        let mut limits = vec![(f64::INFINITY, f64::NEG_INFINITY, 0); width];
        for (col, value) in (0..rows).flat_map(|row| features.row(row).entries()) {
            let (least, most, count) = limits[col];
            limits[col] = (
                if value < least { value } else { least },
                if value > most { value } else { most },
                count + 1,
            );
        }
        let range = |&(least, most, count): &(f64, f64, usize)| {
            if count < rows { most.max(0.0) - least.min(0.0) } else { most - least }
        };
        // Values that differ only by the rounding of their last digits are one value.
        let varies = |limits: &(f64, f64, usize)| {
            range(limits) > (4.0 * f64::EPSILON * limits.0.abs()).max(f64::MIN_POSITIVE)
        };
        let largest = limits.iter().map(range).fold(0.0, f64::max);
        ensure!(largest.is_finite(), "the features are too large to subtract; scale them down");
        let (mut kept, mut places) = (Vec::new(), vec![None; width]);
        for (col, limits) in limits.iter().enumerate().filter(|(_, limits)| varies(limits)) {
            places[col] = Some(kept.len());
            kept.push((col, factor(range(limits), largest)));
        }
        ensure!(!kept.is_empty(), "no feature varies, so every distance is zero");
        // Centring keeps the differences' digits in single precision, but would fill a column that has zeros.
        let mut mean = mean_row(features);
        mean.iter_mut().zip(&limits).filter(|(_, limits)| limits.2 < rows).for_each(|(mean, _)| *mean = 0.0);
        let entry =
            |col: usize, value: f64| places[col].map(|place| (place, (value - mean[col]) * kept[place].1));
        let points = remap(features, 0..rows, kept.len(), entry);
        Ok(Self { points, kept, width, span: None, map: None, scale: 1.0 })
    }

    /// With more than `allowed` features for each row, moves to an orthonormal basis of the rows' span.
    pub(super) fn within_span(self, allowed: f64, threads: &Threads) -> Result<Self> {
        let count = self.points.rows();
        if self.points.cols() as f64 <= allowed * count as f64 {
            return Ok(self);
        }
        let mut products = inner_products(&self.points, threads);
        let (mut lower, ridge) = (products.clone(), RIDGE * products.norm_max());
        (0..count).for_each(|at| lower[(at, at)] += ridge);
        ensure!(
            is_positive_definite(&mut lower, threads),
            "the features are too large or too small to square; scale them"
        );
        threads.faer((count as f64).powi(3), |par| {
            solve_lower_triangular_in_place(lower.as_ref(), products.as_mut(), par)
        });
        let points = from_map(products.transpose());
        Ok(Self { span: Some(Span { rows: self.points, lower }), points, ..self })
    }

    /// The `moments` of all the rows, of which the frame has some, in its coordinates. It must have no map yet.
    pub(super) fn spread_of(&self, moments: &Moments) -> Option<Spread<f32>> {
        moments.spread(&self.kept).filter(|_| !self.is_span())
    }

    pub(super) fn is_span(&self) -> bool {
        self.span.is_some()
    }

    /// These coordinates under one more map.
    pub(super) fn then(self, map: Mat<f64>, threads: &Threads) -> Self {
        let points = map_rows(&map, &self.points, threads);
        let map =
            self.map.map_or_else(|| map.clone(), |first| product(map.as_ref(), first.as_ref(), threads));
        Self { points, map: Some(map), ..self }
    }

    /// The rows in these coordinates.
    pub fn points(&self) -> &Matrix<'static> {
        &self.points
    }

    /// The same frame at the one scale where the identity is a sensible metric for `tuples`.
    pub fn calibrated(self, tuples: &Tuples) -> Self {
        let [near, far] = tuples.mean_distances(&self.points);
        // The floor serves rows that coincide, and classes so far apart that single precision would lose them.
        let square = if tuples.are_pairs() {
            Tuples::THRESHOLD / near.midpoint(far)
        } else {
            NEAR / near.max(1e-4 * far)
        };
        let scale = if square.is_normal() { square.sqrt() } else { 1.0 };
        let (rows, cols) = (self.points.rows(), self.points.cols());
        let points = remap(&self.points, 0..rows, cols, |col, value| Some((col, scale * value)));
        Self { points, scale: scale * self.scale, ..self }
    }

    /// The `dim` principal axes of these coordinates, if there are more.
    pub fn narrowed(self, dim: usize, context: &Context) -> Result<Self> {
        if dim >= self.points.cols() {
            return Ok(self);
        }
        let axes = leading_axes(&self.points, dim, &context.threads)?;
        Ok(self.then(axes, &context.threads))
    }

    /// The `dim` combinations of `components` along which the rows vary most, the most first.
    pub fn shorten(&self, components: &Matrix, dim: usize, context: &Context) -> Result<Matrix<'static>> {
        let (map, threads) = (to_map(components), &context.threads);
        let axes = leading_axes(&map_rows(&map, &self.points, threads), dim.min(map.nrows()), threads)?;
        Ok(from_map(product(axes.as_ref(), map.as_ref(), threads).as_ref()))
    }

    /// The components on the features of the metric that has `components` in these coordinates.
    pub fn lift(&self, components: &Matrix, context: &Context) -> Result<Matrix<'static>> {
        let (found, wanted, threads) = (components.cols(), self.points.cols(), &context.threads);
        ensure!(found == wanted, "the components have {found} columns, not {wanted}");
        let mut map = to_map(components);
        if let Some(first) = &self.map {
            map = product(map.as_ref(), first.as_ref(), threads);
        }
        if let Some(span) = &self.span {
            map = span.lift(map, threads);
        }
        let mut values = vec![0.0; map.nrows() * self.width];
        for (row, out) in values.chunks_exact_mut(self.width).enumerate() {
            for (place, &(col, factor)) in self.kept.iter().enumerate() {
                out[col] = self.scale * factor * map[(row, place)];
            }
        }
        Matrix::dense(map.nrows(), self.width, values).map_err(|_| {
            Error::Invalid("the features are so small that their metric overflows; scale them up".into())
        })
    }
}

impl Span {
    fn lift(&self, mut map: Mat<f64>, threads: &Threads) -> Mat<f64> {
        let (count, upper) = (self.rows.rows(), self.lower.transpose());
        let work = (count * count * map.nrows()) as f64;
        threads.faer(work, |par| solve_upper_triangular_in_place(upper, map.as_mut().transpose_mut(), par));
        if !self.rows.is_sparse() {
            let rows = gather::<f64>(&self.rows, &(0..count).collect::<Vec<_>>());
            return product(map.as_ref(), rows.transpose(), threads);
        }
        let mut lifted = Mat::zeros(map.nrows(), self.rows.cols());
        for row in 0..count {
            for (col, value) in self.rows.row(row).entries() {
                add_scaled(lifted.col_as_slice_mut(col), value, map.col_as_slice(row));
            }
        }
        lifted
    }
}

/// `X X'`.
fn inner_products(rows: &Matrix, threads: &Threads) -> Mat<f64> {
    let count = rows.rows();
    let mut products = Mat::zeros(count, count);
    if rows.is_sparse() {
        let columns = rows.transposed();
        for row in 0..count {
            rows.row(row)
                .entries()
                .for_each(|(col, value)| columns.row(col).add_to(value, products.col_as_slice_mut(row)));
        }
    } else {
        let columns = gather::<f64>(rows, &(0..count).collect::<Vec<_>>());
        add_lower(&mut products, 1.0, columns.transpose(), columns.transpose(), threads);
        mirror(&mut products);
    }
    products
}

/// The `count` principal axes of `points`, as rows.
fn leading_axes(points: &Matrix, count: usize, threads: &Threads) -> Result<Mat<f64>> {
    let (side, mean) = (points.cols(), mean_row(points));
    let scatter = gram(side, points.rows(), threads, |row, out: &mut [f64]| {
        write_row(points.row(row), out);
        add_scaled(out, -1.0, &mean);
    });
    let eigen = Eigen::new(scatter.as_ref(), threads)
        .ok_or_else(|| Error::Invalid("the features are too large to square; scale them down".into()))?;
    let leading: MatRef<f64> = eigen.vectors.subcols(side - count, count);
    Ok(leading.reverse_cols().transpose().to_owned())
}

/// Each row of `features` multiplied by `components`.
pub fn transform(components: &Matrix, features: &Matrix, context: &Context) -> Result<Matrix<'static>> {
    let (wanted, found) = (components.cols(), features.cols());
    ensure!(
        found == wanted && components.rows() > 0,
        "there are {found} features, but the metric has {wanted}"
    );
    let images = map_rows(&to_map(components), features, &context.threads);
    match (0..images.rows()).find(|&row| images.row(row).values.iter().any(|value| !value.is_finite())) {
        Some(row) => {
            Err(Error::Row { row, cause: "its values are so large that the metric overflows".into() })
        }
        None => Ok(images),
    }
}
