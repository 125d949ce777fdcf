//! The matrices whose singular values are at most a radius.
//!
//! `g(X) = sigma_max(X) - radius`, with the subgradient `u v'` for the leading singular vectors.

use faer::MatMut;
use faer::prelude::{Reborrow, ReborrowMut};

use super::rectangle::{Rectangle, gram};
use crate::context::Context;
use crate::error::Result;
use crate::linalg::Direction;
use crate::linalg::blocks::{add_product, product};
use crate::linalg::eigen::Lanczos;
use crate::linalg::tracker::{Demand, Tracker};
use crate::linalg::vector::{add_scaled, dot, max_abs, norm, scale};
use crate::set::psd::{clears, decompose, rounding};
use crate::set::{Cut, Geometry, Projection, Set};

/// The most that one clipping shrinks a matrix. A Gram matrix loses the square of this in accuracy.
const DEEPEST_CUT: f64 = 128.0;

/// The `rows` x `cols` matrices with a spectral norm of at most a radius. A point is the whole matrix,
/// row after row.
///
/// ```
/// use oneproj::{Context, Set, SpectralBall};
///
/// // The singular values are 5 and 0.5.
/// let mut matrix = [3.0, 4.0, 0.0, 0.0, 0.0, 0.5];
/// SpectralBall::new(2, 3, 1.0)?.project(&mut matrix, &mut Context::new(0, 1)?)?;
/// let nearest = [0.6, 0.8, 0.0, 0.0, 0.0, 0.5];
/// assert!(matrix.iter().zip(nearest).all(|(entry, nearest)| (entry - nearest).abs() < 1e-12));
/// # Ok::<(), oneproj::Error>(())
/// ```
pub struct SpectralBall {
    shape: Rectangle,
    lanczos: Lanczos,
    tracker: Tracker,
    /// The singular vector of the longer side.
    image: Vec<f64>,
}

impl SpectralBall {
    /// The ball of this `radius` around zero.
    pub fn new(rows: usize, cols: usize, radius: f64) -> Result<Self> {
        let shape = Rectangle::new(rows, cols, radius)?;
        Ok(Self { shape, lanczos: Lanczos::default(), tracker: shape.tracker(), image: Vec::new() })
    }

    /// Lowers the singular values of `tall` to the radius. Clipping at one level and then at a lower is
    /// the same as clipping at the lower, so a huge matrix comes down in accurate stages.
    fn clip(&mut self, mut tall: MatMut<f64>, context: &Context) -> Result<Projection> {
        let side = tall.ncols();
        loop {
            let unit = self.shape.unit(tall.rb());
            let gram = gram(tall.rb(), unit, &context.threads);
            let eigen = decompose(gram.as_ref(), context)?;
            let (largest, radius) = (eigen.spectral_norm().sqrt(), self.shape.radius / unit);
            if largest <= DEEPEST_CUT * radius {
                let clipped = side - eigen.values.partition_point(|&square| square <= radius * radius);
                self.tracker.resume([None, Some(clipped)], Some(eigen.vectors.as_ref()));
            }
            if largest <= radius + rounding(side, radius) {
                return Ok(Projection::Exact);
            }
            let level = radius.max(largest / DEEPEST_CUT);
            let first = eigen.values.partition_point(|&square| square <= level * level);
            let vectors = eigen.vectors.subcols(first, side - first);
            let mut excess = product(tall.rb(), vectors, &context.threads);
            for (col, square) in eigen.values[first..].iter().enumerate() {
                scale(excess.col_as_slice_mut(col), level / square.sqrt() - 1.0);
            }
            add_product(tall.rb_mut(), excess.as_ref(), vectors, &context.threads);
            if level == radius {
                return Ok(Projection::Exact);
            } else if context.check().is_err() {
                return Ok(Projection::Inexact);
            }
        }
    }
}

impl Set for SpectralBall {
    fn dim(&self) -> usize {
        self.shape.rows * self.shape.cols
    }

    fn oracle(&mut self, point: &[f64], context: &mut Context) -> Result<Cut<'_>> {
        self.shape.check(point)?;
        let (is_wide, unit) = (self.shape.rows < self.shape.cols, max_abs(point).max(self.shape.radius));
        let (short, long) = (self.shape.rows.min(self.shape.cols), self.shape.rows.max(self.shape.cols));
        let rows = || point.chunks_exact(self.shape.cols);
        // `out = factor * X vector`, or the same with the transpose.
        let apply = |is_transposed: bool, factor: f64, vector: &[f64], out: &mut [f64]| {
            if is_transposed {
                out.fill(0.0);
                rows().zip(vector).for_each(|(row, weight)| add_scaled(out, factor * weight, row));
            } else {
                rows().zip(out).for_each(|(row, out)| *out = factor * dot(row, vector));
            }
        };
        self.image.resize(long, 0.0);
        let image = std::cell::RefCell::new(&mut self.image);
        let negated_gram = |vector: &[f64], product: &mut [f64]| {
            apply(is_wide, unit.recip(), vector, &mut image.borrow_mut());
            apply(!is_wide, -unit.recip(), &image.borrow(), product);
        };
        self.lanczos.lowest(short, negated_gram, context);
        let vector = self.lanczos.vector();
        apply(is_wide, unit.recip(), vector, &mut self.image);
        let length = norm(&self.image);
        let (left, right) = if is_wide { (vector, &self.image[..]) } else { (&self.image[..], vector) };
        let scale = if length.is_normal() { length.recip() } else { 0.0 };
        Ok(Cut::new(unit * length - self.shape.radius, Direction::Outer { scale, left, right }))
    }

    /// A point that is already feasible comes back bit for bit.
    fn project(&mut self, point: &mut [f64], context: &mut Context) -> Result<Projection> {
        self.shape.check(point)?;
        self.clip(self.shape.tall_mut(point), context)
    }

    /// Follows the singular values that are above the radius.
    fn track(&mut self, point: &mut [f64], is_noisy: bool, context: &mut Context) -> Result<bool> {
        self.shape.check(point)?;
        let excess = |values: &mut [f64], radius: f64| {
            values.iter_mut().for_each(|value| *value = (radius - *value).min(0.0));
        };
        let Some([left, right]) =
            self.shape.follow(&mut self.tracker, point, excess, Demand::new(is_noisy, false), context)
        else {
            return Ok(false);
        };
        add_product(self.shape.tall_mut(point), left.as_ref(), right.as_ref(), &context.threads);
        Ok(true)
    }

    fn can_track(&self) -> bool {
        true
    }

    /// How far the largest singular value is above the radius.
    fn violation(&mut self, point: &[f64], context: &mut Context) -> Result<f64> {
        self.shape.check(point)?;
        let tall = self.shape.tall(point);
        let unit = self.shape.unit(tall);
        let gram = gram(tall, unit, &context.threads);
        if clears(gram.as_ref(), -1.0, (self.shape.radius / unit).powi(2), context) {
            return Ok(0.0);
        }
        Ok((unit * decompose(gram.as_ref(), context)?.spectral_norm().sqrt() - self.shape.radius).max(0.0))
    }

    fn diameter(&self) -> f64 {
        2.0 * self.shape.radius * (self.shape.rows.min(self.shape.cols) as f64).sqrt()
    }

    fn projection_algorithm(&self) -> &'static str {
        "eigendecomposition"
    }

    fn is_cheap_to_project(&self) -> bool {
        self.tracker.is_crowded()
    }

    fn geometry(&mut self) -> Geometry<'_> {
        self.tracker = self.shape.tracker();
        Geometry::Oracles
    }
}
