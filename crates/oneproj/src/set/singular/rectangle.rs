//! A matrix that lies in a flat slice, row after row, seen as a tall one `T`.

use faer::{Mat, MatMut, MatRef, Scale};

use crate::context::Context;
use crate::error::{Result, ensure};
use crate::linalg::Threads;
use crate::linalg::blocks::{add_lower, mirror, product};
use crate::linalg::tracker::{Demand, Tracker};
use crate::linalg::vector::{norm, scale};

/// The shape and the radius of a ball.
#[derive(Clone, Copy)]
pub struct Rectangle {
    pub rows: usize,
    pub cols: usize,
    pub radius: f64,
}

impl Rectangle {
    pub fn new(rows: usize, cols: usize, radius: f64) -> Result<Self> {
        ensure!(
            rows.checked_mul(cols).is_some_and(|entries| entries > 0),
            "a matrix cannot have {rows} rows and {cols} columns"
        );
        ensure!(radius > 0.0 && radius.is_normal(), "the radius must be positive and finite, not {radius}");
        Ok(Self { rows, cols, radius })
    }

    pub fn check(self, point: &[f64]) -> Result<()> {
        let Self { rows, cols, .. } = self;
        ensure!(point.len() == rows * cols, "{} values do not fill a {rows} x {cols} matrix", point.len());
        Ok(())
    }

    pub fn tracker(self) -> Tracker {
        Tracker::new(self.rows.min(self.cols))
    }

    /// The point or its transpose, whichever has no more columns than rows.
    pub fn tall(self, point: &[f64]) -> MatRef<'_, f64> {
        let matrix = MatRef::from_row_major_slice(point, self.rows, self.cols);
        if self.rows < self.cols { matrix.transpose() } else { matrix }
    }

    pub fn tall_mut(self, point: &mut [f64]) -> MatMut<'_, f64> {
        let matrix = MatMut::from_row_major_slice_mut(point, self.rows, self.cols);
        if self.rows < self.cols { matrix.transpose_mut() } else { matrix }
    }

    /// The size to divide by, so that squares neither overflow nor vanish.
    pub fn unit(self, tall: MatRef<f64>) -> f64 {
        tall.norm_max().max(self.radius)
    }

    /// Follows the largest singular values. `weigh` is given them and the radius in one unit, and replaces each
    /// with a weight. Returns the left singular vectors times their weights, and the right ones.
    pub fn follow(
        self,
        tracker: &mut Tracker,
        point: &[f64],
        weigh: fn(&mut [f64], f64),
        demand: Demand,
        context: &mut Context,
    ) -> Option<[Mat<f64>; 2]> {
        if tracker.is_new() {
            tracker.guess([false, true]);
        }
        let (tall, unit) = (self.tall(point), norm(point).max(self.radius));
        let multiply = |block: MatRef<f64>, context: &Context| {
            let image = product(tall, block, &context.threads) * Scale(unit.recip());
            product(tall.transpose(), image.as_ref(), &context.threads) * Scale(unit.recip())
        };
        let in_squares = |squares: &[f64]| {
            let values: Vec<_> = squares.iter().map(|square| square.max(0.0).sqrt()).collect();
            let mut weights = values.clone();
            weigh(&mut weights, self.radius / unit);
            Some(weights.iter().zip(values).map(|(weight, value)| weight * value).collect())
        };
        let part = tracker.follow(&multiply, &in_squares, demand, context)?;
        let mut left = product(tall, part.vectors.as_ref(), &context.threads);
        for (col, (weight, square)) in part.weights.iter().zip(&part.values).enumerate() {
            scale(left.col_as_slice_mut(col), weight / square);
        }
        Some([left, part.vectors])
    }
}

/// `tall' tall / unit^2`.
pub fn gram(tall: MatRef<f64>, unit: f64, threads: &Threads) -> Mat<f64> {
    let scaled = Mat::from_fn(tall.ncols(), tall.nrows(), |row, col| tall[(col, row)] / unit);
    let mut gram = Mat::zeros(tall.ncols(), tall.ncols());
    add_lower(&mut gram, 1.0, scaled.as_ref(), scaled.as_ref(), threads);
    mirror(&mut gram);
    gram
}
