//! The convex quadratic constraint `|A x - b| <= t`.
//!
//! With `A = U S V'` it reads `|S V' x - c| <= r`, where `c = U' b`, and `r` is what is left of `t`
//! once the part of `b` that no `x` reaches has had its share. `g(x)` is `|S V' x - c| - r`. The
//! projection divides each residual by `1 + y s^2`, for the one multiplier `y` that leaves them `r` long.

use std::sync::Arc;

use faer::Mat;

use super::{Cut, Geometry, Projection, Set};
use crate::context::Context;
use crate::error::{Error, Result, check_length, ensure};
use crate::linalg::vector::{add_scaled, dot, is_finite, max_abs, norm, scale};
use crate::linalg::{Direction, Matrix, Singular, Threads};
use crate::subproblem::conic::{Cone, Cones};

/// The points that keep `|rows * x - target| <= radius`: an ellipsoid, or a cylinder over one.
///
/// The rows may be dependent. A radius of zero makes them equalities. For several such constraints,
/// take their [`Intersection`](crate::Intersection).
///
/// ```
/// use oneproj::{Context, Ellipsoid, Matrix, Set};
///
/// // |x + y - 1| <= 1
/// let mut slab = Ellipsoid::new(&Matrix::dense(1, 2, vec![1.0, 1.0])?, &[1.0], 1.0)?;
/// let mut point = [3.0, 1.0];
/// slab.project(&mut point, &mut Context::new(0, 1)?)?;
/// assert!((point[0] - 2.0).abs() < 1e-12 && point[1].abs() < 1e-12);
/// # Ok::<(), oneproj::Error>(())
/// ```
pub struct Ellipsoid {
    /// `V`, `S` and `c`.
    axes: Mat<f64>,
    gains: Vec<f64>,
    centre: Vec<f64>,
    /// `r`, or `None` if the set is empty.
    radius: Option<f64>,
    subgradient: Vec<f64>,
}

impl Ellipsoid {
    /// Decomposes `rows`, once and as a dense matrix. The set may be empty.
    pub fn new(rows: &Matrix, target: &[f64], radius: f64) -> Result<Self> {
        let (count, dim) = (rows.rows(), rows.cols());
        ensure!(target.len() == count, "the constraint has {count} rows but {} targets", target.len());
        ensure!(
            norm(target).is_finite(),
            "the constraint's target must be finite, and small enough to square"
        );
        ensure!(
            radius >= 0.0 && radius.is_finite(),
            "the radius must be finite and not negative, not {radius}"
        );
        ensure!(
            count.saturating_mul(dim) <= Singular::MOST_ENTRIES,
            "a quadratic constraint is decomposed as a dense matrix, and {count} x {dim} is too large for that"
        );
        let singular = Singular::new(rows, &Threads::one())
            .ok_or_else(|| Error::Invalid("the constraint's rows could not be decomposed".into()))?;
        let (centre, least) = singular.split(target);
        let radius = (radius >= least - Singular::ROUNDING * norm(target))
            .then(|| (radius - least).max(0.0).sqrt() * (radius + least).sqrt());
        Ok(Self { axes: singular.right, gains: singular.values, centre, radius, subgradient: vec![0.0; dim] })
    }

    /// `S V' x - c`.
    fn residuals(&self, point: &[f64]) -> Result<Vec<f64>> {
        check_length("ellipsoid", self.dim(), point)?;
        let residual = |at| self.gains[at] * dot(self.axes.col_as_slice(at), point) - self.centre[at];
        Ok((0..self.gains.len()).map(residual).collect())
    }

    /// Adds `V weights` to `sum`.
    fn add_axes(axes: &Mat<f64>, weights: impl Iterator<Item = f64>, sum: &mut [f64]) {
        weights.enumerate().for_each(|(at, weight)| add_scaled(sum, weight, axes.col_as_slice(at)));
    }

    /// The `y` for gains in multiples of `unit`, by Newton's method on the concave `1 / |residuals(y)|`.
    /// Its steps rise monotonically, and mostly number under ten.
    fn multiplier(&self, residuals: &[f64], radius: f64, unit: f64) -> f64 {
        let (mut multiplier, size) = (0.0, max_abs(residuals));
        loop {
            let (mut squares, mut slope) = (0.0, 0.0);
            for (residual, gain) in residuals.iter().zip(&self.gains) {
                let weight = (gain / unit).powi(2);
                let square = (residual / size / (1.0 + multiplier * weight)).powi(2);
                squares += square;
                slope += square * weight / (1.0 + multiplier * weight);
            }
            let step = (squares.sqrt() * (size / radius) - 1.0) * (squares / slope);
            if step.is_nan() || step <= f64::EPSILON * multiplier {
                return multiplier;
            }
            multiplier += step;
        }
    }

    fn cones(&self) -> Option<Cones> {
        let (dim, rank) = (self.dim(), self.gains.len());
        let rows = |first: usize, gain: &dyn Fn(usize) -> f64| {
            let mut values = vec![0.0; first * dim];
            for at in 0..rank {
                values.extend(self.axes.col_as_slice(at));
                scale(&mut values[(first + at) * dim..], gain(at));
            }
            Matrix::dense(first + rank, dim, values).ok()
        };
        let cone = match self.radius {
            None => Cone::impossible(dim),
            Some(0.0) => {
                let offset = self.centre.iter().zip(&self.gains).map(|(centre, gain)| -centre / gain);
                Cone::zero(rows(0, &|_| 1.0)?, offset.collect())
            }
            Some(radius) => {
                let offset = std::iter::once(radius).chain(self.centre.iter().map(|centre| -centre));
                Cone::lorentz(rows(1, &|at| self.gains[at])?, offset.collect())
            }
        };
        Some(vec![(0, Arc::new(cone))])
    }
}

impl Set for Ellipsoid {
    fn dim(&self) -> usize {
        self.subgradient.len()
    }

    fn oracle(&mut self, point: &[f64], _: &mut Context) -> Result<Cut<'_>> {
        let residuals = self.residuals(point)?;
        self.subgradient.fill(0.0);
        // Any positive constant is the g of an empty set.
        let Some(radius) = self.radius else { return Ok(Cut::new(1.0, Direction::Dense(&self.subgradient))) };
        let length = norm(&residuals);
        if length > 0.0 {
            let weights =
                residuals.iter().zip(&self.gains).map(|(residual, gain)| gain * (residual / length));
            Self::add_axes(&self.axes, weights, &mut self.subgradient);
        }
        Ok(Cut::new(length - radius, Direction::Dense(&self.subgradient)))
    }

    fn project(&mut self, point: &mut [f64], _: &mut Context) -> Result<Projection> {
        super::check_finite(point)?;
        let unit = max_abs(&self.gains);
        // The second round removes the rounding that a far point leaves.
        for _ in 0..2 {
            let residuals = self.residuals(point)?;
            let Some(radius) = self.radius else { return Ok(Projection::Empty { conflict: Vec::new() }) };
            if norm(&residuals) <= radius {
                break;
            }
            let inverse = if radius > 0.0 { self.multiplier(&residuals, radius, unit).recip() } else { 0.0 };
            let change = |(residual, gain): (&f64, &f64)| -residual / (gain + inverse * unit * (unit / gain));
            Self::add_axes(&self.axes, residuals.iter().zip(&self.gains).map(change), point);
        }
        Ok(if is_finite(point) { Projection::Exact } else { Projection::Inexact })
    }

    /// The distance to the half-space that the oracle returns.
    fn violation(&mut self, point: &[f64], context: &mut Context) -> Result<f64> {
        let value = self.oracle(point, context)?.value;
        Ok(if value <= 0.0 { 0.0 } else { value / norm(&self.subgradient) })
    }

    fn projection_algorithm(&self) -> &'static str {
        "secular-equation"
    }

    fn is_cheap_to_project(&self) -> bool {
        true
    }

    fn geometry(&mut self) -> Geometry<'_> {
        self.cones().map_or(Geometry::Oracles, Geometry::Cones)
    }
}
