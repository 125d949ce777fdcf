//! The matrices whose singular values sum to at most a radius.
//!
//! `g(X) = sum sigma(X) - radius`, with the subgradient `U V'`. A projection lowers all singular values alike, and
//! drops those that reach zero.

use faer::{Mat, MatRef};

use super::rectangle::{Rectangle, gram};
use crate::context::Context;
use crate::error::Result;
use crate::linalg::Direction;
use crate::linalg::blocks::{add_product, multiply, product};
use crate::linalg::tracker::{Demand, Tracker};
use crate::linalg::vector::{max_abs, scale};
use crate::set::psd::{Spectrum, decompose, rounding};
use crate::set::{Cut, Geometry, Projection, Set};

/// A Gram matrix resolves the singular values down to this share of the largest. The rest get one of their own.
const RESOLVED: f64 = 1e-3;

/// The `rows` x `cols` matrices with a nuclear norm of at most a radius. A point is the whole matrix,
/// row after row.
///
/// ```
/// use oneproj::{Context, NuclearBall, Set};
///
/// // The singular values are 5 and 0.5.
/// let mut matrix = [3.0, 4.0, 0.0, 0.0, 0.0, 0.5];
/// NuclearBall::new(2, 3, 1.0)?.project(&mut matrix, &mut Context::new(0, 1)?)?;
/// let nearest = [0.6, 0.8, 0.0, 0.0, 0.0, 0.0];
/// assert!(matrix.iter().zip(nearest).all(|(entry, nearest)| (entry - nearest).abs() < 1e-12));
/// # Ok::<(), oneproj::Error>(())
/// ```
pub struct NuclearBall {
    shape: Rectangle,
    tracker: Tracker,
    /// The right singular vectors that the last projection kept.
    kept: Mat<f64>,
    subgradient: Vec<f64>,
}

/// `T V`, and the lengths of its columns, for the right singular vectors `V`. The smallest come first.
struct Factors {
    images: Mat<f64>,
    values: Vec<f64>,
    right: Mat<f64>,
}

impl Factors {
    /// Those of the singular values that are not `negligible` are accurate. It is given the values so far.
    fn new(tall: MatRef<f64>, negligible: &dyn Fn(&[f64]) -> f64, context: &Context) -> Result<Self> {
        let (side, threads) = (tall.ncols(), &context.threads);
        let mut this = Self { images: tall.to_owned(), values: vec![0.0; side], right: Mat::new() };
        let mut count = side;
        while count > 0 {
            let unit = this.images.subcols(0, count).norm_max().max(f64::MIN_POSITIVE);
            let turn =
                decompose(gram(this.images.subcols(0, count), unit, threads).as_ref(), context)?.vectors;
            let turned = |matrix: &mut Mat<f64>| {
                let columns = product(matrix.subcols(0, count), turn.as_ref(), threads);
                matrix.subcols_mut(0, count).copy_from(columns);
            };
            turned(&mut this.images);
            if count == side {
                this.right = turn
            } else {
                turned(&mut this.right)
            }
            (0..count).for_each(|col| this.values[col] = this.images.col(col).norm_l2());
            let blurred = RESOLVED * max_abs(&this.values[..count]);
            count = this.values[..count].iter().take_while(|&&value| value < blurred).count();
            if max_abs(&this.values[..count]) <= negligible(&this.values) {
                break;
            }
        }
        Ok(this)
    }
}

/// The size under which a singular value is rounding.
fn noise(values: &[f64]) -> f64 {
    rounding(values.len(), max_abs(values))
}

fn within(radius: f64) -> Spectrum {
    Spectrum { most_sum: radius, ..Spectrum::CONE }
}

impl NuclearBall {
    /// The ball of this `radius` around zero.
    pub fn new(rows: usize, cols: usize, radius: f64) -> Result<Self> {
        let shape = Rectangle::new(rows, cols, radius)?;
        Ok(Self {
            shape,
            tracker: shape.tracker(),
            kept: Mat::zeros(rows.min(cols), 0),
            subgradient: Vec::new(),
        })
    }

    /// The largest nuclear norm that is within the radius but for rounding.
    fn limit(&self) -> f64 {
        let Rectangle { rows, cols, radius } = self.shape;
        radius + rows.min(cols) as f64 * rounding(rows.max(cols), radius)
    }

    /// A bound on the nuclear norm, which is tight for the last projection and needs no decomposition.
    fn bound(&self, tall: MatRef<f64>, context: &Context) -> f64 {
        let (images, mut rest) = (product(tall, self.kept.as_ref(), &context.threads), -tall);
        add_product(rest.as_mut(), images.as_ref(), self.kept.as_ref(), &context.threads);
        images.col_iter().chain(rest.col_iter()).map(|column| column.norm_l2()).sum()
    }
}

impl Set for NuclearBall {
    fn dim(&self) -> usize {
        self.shape.rows * self.shape.cols
    }

    fn oracle(&mut self, point: &[f64], context: &mut Context) -> Result<Cut<'_>> {
        self.shape.check(point)?;
        self.subgradient = vec![0.0; point.len()];
        if point.iter().all(|&entry| entry == 0.0) {
            return Ok(Cut::new(-self.shape.radius, Direction::Dense(&self.subgradient)));
        }
        let Factors { mut images, values, right } = Factors::new(self.shape.tall(point), &noise, context)?;
        let least = noise(&values);
        for (col, &value) in values.iter().enumerate() {
            scale(images.col_as_slice_mut(col), if value > least { value.recip() } else { 0.0 });
        }
        add_product(
            self.shape.tall_mut(&mut self.subgradient),
            images.as_ref(),
            right.as_ref(),
            &context.threads,
        );
        Ok(Cut::new(values.iter().sum::<f64>() - self.shape.radius, Direction::Dense(&self.subgradient)))
    }

    /// A point that is already feasible comes back bit for bit.
    fn project(&mut self, point: &mut [f64], context: &mut Context) -> Result<Projection> {
        self.shape.check(point)?;
        let spectrum = within(self.shape.radius);
        let dropped = |values: &[f64]| noise(values).max(-0.5 * spectrum.shift(values));
        let Factors { images, values, right } = Factors::new(self.shape.tall(point), &dropped, context)?;
        let mut lowered = values.clone();
        spectrum.project(&mut lowered);
        let least = noise(&lowered);
        let first = lowered.iter().take_while(|&&value| value <= least).count();
        let count = values.len() - first;
        self.kept = right.subcols(first, count).to_owned();
        self.tracker.resume([None, Some(count)], Some(right.as_ref()));
        if values.iter().sum::<f64>() > self.limit() {
            let share = |at: usize| lowered[at] / values[at].max(f64::MIN_POSITIVE);
            let left = Mat::from_fn(images.nrows(), count, |row, col| {
                images[(row, first + col)] * share(first + col)
            });
            multiply(self.shape.tall_mut(point), left.as_ref(), self.kept.transpose(), &context.threads);
        }
        Ok(Projection::Exact)
    }

    /// Follows the singular values that survive.
    fn track(&mut self, point: &mut [f64], is_noisy: bool, context: &mut Context) -> Result<bool> {
        self.shape.check(point)?;
        let lower = |values: &mut [f64], radius: f64| within(radius).project(values);
        let Some([left, right]) =
            self.shape.follow(&mut self.tracker, point, lower, Demand::new(is_noisy, true), context)
        else {
            return Ok(false);
        };
        multiply(self.shape.tall_mut(point), left.as_ref(), right.transpose(), &context.threads);
        Ok(true)
    }

    fn can_track(&self) -> bool {
        true
    }

    /// How far the sum of the singular values is above the radius.
    fn violation(&mut self, point: &[f64], context: &mut Context) -> Result<f64> {
        self.shape.check(point)?;
        let tall = self.shape.tall(point);
        if self.bound(tall, context) <= self.limit() {
            return Ok(0.0);
        }
        let sum: f64 = Factors::new(tall, &noise, context)?.values.iter().sum();
        Ok(if sum <= self.limit() { 0.0 } else { sum - self.shape.radius })
    }

    fn diameter(&self) -> f64 {
        2.0 * self.shape.radius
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
