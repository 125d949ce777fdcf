//! The matrices whose singular values are at most a radius.
//!
//! `g(X) = sigma_max(X) - radius`, with the subgradient `u v'` for the leading singular vectors.
//! All work is on the Gram matrix of the shorter side, so a long, thin matrix is cheap.

use faer::linalg::matmul::matmul;
use faer::prelude::{Reborrow, ReborrowMut};
use faer::{Accum, Mat, MatMut, MatRef};

use super::psd::{SMALL_SIDE, clears, decompose, push_orthonormal, repair_search, rounding};
use super::{Cut, Projection, Set};
use crate::context::Context;
use crate::error::{Result, ensure};
use crate::linalg::blocks::{add_lower, mirror, product};
use crate::linalg::eigen::{Krylov, Lanczos, Real};
use crate::linalg::vector::{add_scaled, dot, is_finite, max_abs, norm, scale};
use crate::linalg::{Direction, Threads};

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
    rows: usize,
    cols: usize,
    radius: f64,
    lanczos: Lanczos,
    krylov: Krylov<f32>,
    /// The singular vector of the longer side.
    image: Vec<f64>,
}

impl SpectralBall {
    /// The ball of this `radius` around zero.
    pub fn new(rows: usize, cols: usize, radius: f64) -> Result<Self> {
        ensure!(
            rows.checked_mul(cols).is_some_and(|entries| entries > 0),
            "a matrix cannot have {rows} rows and {cols} columns"
        );
        ensure!(radius > 0.0 && radius.is_normal(), "the radius must be positive and finite, not {radius}");
        let (lanczos, krylov) = (Lanczos::default(), repair_search(rows.min(cols)));
        Ok(Self { rows, cols, radius, lanczos, krylov, image: Vec::new() })
    }

    fn check(&self, point: &[f64]) -> Result<()> {
        let Self { rows, cols, .. } = self;
        ensure!(point.len() == self.dim(), "{} values do not fill a {rows} x {cols} matrix", point.len());
        Ok(())
    }

    /// The point or its transpose, whichever has no more columns than rows.
    fn tall<'a>(&self, point: &'a [f64]) -> MatRef<'a, f64> {
        let matrix = MatRef::from_row_major_slice(point, self.rows, self.cols);
        if self.rows < self.cols { matrix.transpose() } else { matrix }
    }

    fn tall_mut<'a>(&self, point: &'a mut [f64]) -> MatMut<'a, f64> {
        let matrix = MatMut::from_row_major_slice_mut(point, self.rows, self.cols);
        if self.rows < self.cols { matrix.transpose_mut() } else { matrix }
    }

    /// The size to divide by, so that squares neither overflow nor vanish.
    fn unit(&self, tall: MatRef<f64>) -> f64 {
        tall.norm_max().max(self.radius)
    }

    /// Lowers the singular values of `tall` to the radius. Clipping at one level and then at a lower is
    /// the same as clipping at the lower, so a huge matrix comes down in accurate stages.
    fn clip(&self, mut tall: MatMut<f64>, context: &Context) -> Result<Projection> {
        let side = tall.ncols();
        loop {
            let unit = self.unit(tall.rb());
            let gram = gram::<f64>(tall.rb(), unit, &context.threads);
            let eigen = decompose(gram.as_ref(), context)?;
            let (largest, radius) = (eigen.spectral_norm().sqrt(), self.radius / unit);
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

/// `tall' tall / unit^2`.
fn gram<T: Real>(tall: MatRef<f64>, unit: f64, threads: &Threads) -> Mat<T> {
    let scaled = Mat::from_fn(tall.ncols(), tall.nrows(), |row, col| T::of(tall[(col, row)] / unit));
    let mut gram = Mat::zeros(tall.ncols(), tall.ncols());
    add_lower(&mut gram, 1.0, scaled.as_ref(), scaled.as_ref(), threads);
    mirror(&mut gram);
    gram
}

/// `sum += left * right'`.
fn add_product(sum: MatMut<f64>, left: MatRef<f64>, right: MatRef<f64>, threads: &Threads) {
    let work = sum.nrows() as f64 * sum.ncols() as f64 * left.ncols() as f64;
    threads.faer(work, |par| matmul(sum, Accum::Add, left, right.transpose(), 1.0, par));
}

impl Set for SpectralBall {
    fn dim(&self) -> usize {
        self.rows * self.cols
    }

    fn oracle(&mut self, point: &[f64], context: &mut Context) -> Result<Cut<'_>> {
        self.check(point)?;
        let (is_wide, unit) = (self.rows < self.cols, max_abs(point).max(self.radius));
        let (short, long) = (self.rows.min(self.cols), self.rows.max(self.cols));
        let rows = || point.chunks_exact(self.cols);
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
        Ok(Cut::new(unit * length - self.radius, Direction::Outer { scale, left, right }))
    }

    /// A point that is already feasible comes back bit for bit.
    fn project(&mut self, point: &mut [f64], context: &mut Context) -> Result<Projection> {
        self.check(point)?;
        self.clip(self.tall_mut(point), context)
    }

    /// Projects onto `{X : |X V| <= radius}`, which contains the ball. The orthonormal `V` holds the
    /// directions of too much gain that a block Krylov basis finds, in single precision.
    fn repair(&mut self, point: &mut [f64], context: &mut Context) -> Result<()> {
        self.check(point)?;
        if !is_finite(point) {
            return Ok(());
        }
        let tall = self.tall_mut(point);
        let (side, unit) = (tall.ncols(), self.unit(tall.rb()));
        let mut room = gram::<f32>(tall.rb(), unit, &context.threads);
        let (limit, size) = ((self.radius / unit).powi(2) as f32, room.norm_max().max(f32::MIN_POSITIVE));
        room *= faer::Scale(-1.0 / size.max(limit));
        (0..side).for_each(|at| room[(at, at)] += limit / size.max(limit));
        let mut basis = Vec::new();
        for column in self.krylov.negative_factor(room.as_ref(), context).col_iter() {
            push_orthonormal(&mut basis, column.iter().map(|&entry| entry.into()).collect(), 0.5);
        }
        if !basis.is_empty() {
            let basis = MatRef::from_column_major_slice(&basis, side, basis.len() / side);
            let image = product(tall.rb(), basis, &context.threads);
            let mut change = image.clone();
            self.clip(change.as_mut(), context)?;
            change -= image;
            add_product(tall, change.as_ref(), basis, &context.threads);
        }
        Ok(())
    }

    /// How far the largest singular value is above the radius.
    fn violation(&mut self, point: &[f64], context: &mut Context) -> Result<f64> {
        self.check(point)?;
        let tall = self.tall(point);
        let unit = self.unit(tall);
        let gram = gram::<f64>(tall, unit, &context.threads);
        if clears(gram.as_ref(), -1.0, (self.radius / unit).powi(2), context) {
            return Ok(0.0);
        }
        Ok((unit * decompose(gram.as_ref(), context)?.spectral_norm().sqrt() - self.radius).max(0.0))
    }

    fn projection_algorithm(&self) -> &'static str {
        "eigendecomposition"
    }

    fn is_cheap_to_project(&self) -> bool {
        self.rows.min(self.cols) < SMALL_SIDE
    }
}
