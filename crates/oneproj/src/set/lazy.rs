//! A polytope with too many rows to write down. `g(x)` is the most by which a row is broken, or zero.

use super::{Cut, Geometry, Projection, Set, check_finite};
use crate::context::Context;
use crate::error::{Result, check_length, ensure};
use crate::linalg::{Direction, Matrix};
use crate::subproblem::cuts::{Cuts, Plane, Separator};

type Separate<'a> = Box<dyn FnMut(&[f64]) -> Result<(Matrix<'static>, Vec<f64>)> + 'a>;

/// The polytope `A x <= b`, known through a function that finds the rows which a point breaks.
///
/// Only the rows that have mattered lately are kept.
///
/// ```
/// use oneproj::{Context, Lazy, Matrix, Set};
///
/// // The 2^40 faces of an L1 ball. The worst for a point has the signs of that point.
/// let mut ball = Lazy::new(40, |point| {
///     let signs: Vec<_> = point.iter().map(|value| value.signum()).collect();
///     Ok((Matrix::dense(1, 40, signs)?, vec![1.0]))
/// });
/// let mut point = [3.0; 40];
/// ball.project(&mut point, &mut Context::new(0, 1)?)?;
/// assert!((point[0] - 0.025).abs() < 1e-9);
/// # Ok::<(), oneproj::Error>(())
/// ```
pub struct Lazy<'a> {
    source: Source<'a>,
    cuts: Cuts,
    subgradient: Vec<f64>,
}

struct Source<'a> {
    dim: usize,
    separate: Separate<'a>,
}

impl<'a> Lazy<'a> {
    /// `separate(point)` returns some rows of `A` with their entries of `b`. If `point` breaks any row, the worst
    /// must be among them. Rows that hold are ignored.
    pub fn new(dim: usize, separate: impl FnMut(&[f64]) -> Result<(Matrix<'static>, Vec<f64>)> + 'a) -> Self {
        let source = Source { dim, separate: Box::new(separate) };
        Self { source, cuts: Cuts::default(), subgradient: vec![0.0; dim] }
    }
}

impl Source<'_> {
    fn rows(&mut self, point: &[f64]) -> Result<(Matrix<'static>, Vec<f64>)> {
        check_length("polytope", self.dim, point)?;
        let (rows, limits) = (self.separate)(point)?;
        let (count, cols, dim) = (rows.rows(), rows.cols(), self.dim);
        ensure!(count == limits.len(), "separate returned {count} rows but {} limits", limits.len());
        ensure!(
            count == 0 || cols == dim,
            "separate returned {cols} columns, but the point has {dim} coordinates"
        );
        ensure!(!limits.iter().any(|limit| limit.is_nan()), "separate returned a limit that is NaN");
        Ok((rows, limits))
    }
}

impl Separator for Source<'_> {
    fn separate(&mut self, point: &[f64], _: &mut Context) -> Result<Vec<Plane>> {
        let (rows, limits) = self.rows(point)?;
        let broken = (0..limits.len()).filter(|&row| rows.row(row).dot(point) > limits[row]);
        Ok(broken.map(|row| Plane::new(rows.row(row), limits[row])).collect())
    }
}

impl Set for Lazy<'_> {
    fn dim(&self) -> usize {
        self.source.dim
    }

    fn oracle(&mut self, point: &[f64], _: &mut Context) -> Result<Cut<'_>> {
        let (rows, limits) = self.source.rows(point)?;
        let excesses = limits.iter().enumerate().map(|(row, limit)| (row, rows.row(row).dot(point) - limit));
        let worst = excesses.filter(|entry| entry.1 > 0.0).max_by(|a, b| a.1.total_cmp(&b.1));
        self.subgradient.fill(0.0);
        if let Some((row, _)) = worst {
            rows.row(row).add_to(1.0, &mut self.subgradient);
        }
        Ok(Cut::new(worst.map_or(0.0, |entry| entry.1), Direction::Dense(&self.subgradient)))
    }

    fn project(&mut self, point: &mut [f64], context: &mut Context) -> Result<Projection> {
        check_length("polytope", self.dim(), point)?;
        check_finite(point)?;
        self.cuts.project(&mut self.source, point, false, context)
    }

    fn track(&mut self, point: &mut [f64], _: bool, context: &mut Context) -> Result<bool> {
        check_length("polytope", self.dim(), point)?;
        self.cuts.track(&mut self.source, point, context)
    }

    fn can_track(&self) -> bool {
        true
    }

    /// The largest distance to the half-space of a row that `separate` returns.
    fn violation(&mut self, point: &[f64], context: &mut Context) -> Result<f64> {
        Ok(self.source.separate(point, context)?.iter().map(|plane| plane.excess(point)).fold(0.0, f64::max))
    }

    fn projection_algorithm(&self) -> &'static str {
        "cutting-planes"
    }

    fn geometry(&mut self) -> Geometry<'_> {
        Geometry::Planes(&mut self.source)
    }
}
