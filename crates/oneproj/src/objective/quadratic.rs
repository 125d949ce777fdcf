//! The quadratic `x' P x / 2 + q' x + r`.

use faer::Mat;

use super::{Correction, Evaluation, Hessians, Objective, Profile, SecondOrder, Structure};
use crate::context::{Context, Stopped};
use crate::error::{Result, check_length, ensure};
use crate::linalg::eigen::Lanczos;
use crate::linalg::vector::{add_scaled, dot, is_finite, max_abs, norm};
use crate::linalg::{Direction, Hessian, Matrix, SparseRows};

/// The asymmetry and the negative curvature, relative to the diagonal, that rounding may have left in `P`.
const SLACK: f64 = 1e-8;
/// A row of `P` whose product is below this share of its size is flat along a direction.
const FLAT: f64 = 1e-12;

/// A convex quadratic, `x' P x / 2 + q' x + r`. On a [`Polytope`](crate::Polytope), it makes a QP.
///
/// ```
/// use oneproj::{Matrix, Polytope, Quadratic, Settings, solve};
///
/// // x^2 + y^2 - 2 x, where x + y >= 3.
/// let mut objective = Quadratic::new(Matrix::dense(2, 2, vec![2.0, 0.0, 0.0, 2.0])?, vec![-2.0, 0.0])?;
/// let mut set = Polytope::new(Matrix::dense(1, 2, vec![1.0, 1.0])?, vec![3.0], vec![f64::INFINITY])?;
/// let solution = solve(&mut objective, &mut set, &Settings::default(), &mut ())?;
/// assert!((solution.point[0] - 2.0).abs() < 1e-9 && (solution.point[1] - 1.0).abs() < 1e-9);
/// # Ok::<(), oneproj::Error>(())
/// ```
pub struct Quadratic<'a> {
    hessian: Matrix<'a>,
    linear: Vec<f64>,
    constant: f64,
    /// Gershgorin's bound on the lowest eigenvalue, or zero.
    strong_convexity: f64,
    gradient: Vec<f64>,
}

impl<'a> Quadratic<'a> {
    /// From `P`, dense or sparse with both triangles, and `q`. A short search for negative
    /// curvature refuses most `P` that are not positive semidefinite, but cannot vouch for the rest.
    pub fn new(hessian: Matrix<'a>, linear: Vec<f64>) -> Result<Self> {
        let (dim, rows, cols) = (linear.len(), hessian.rows(), hessian.cols());
        ensure!(dim > 0, "there is nothing to solve for: q is empty");
        ensure!(
            (rows, cols) == (dim, dim),
            "q has {dim} entries, so P must be {dim} x {dim}, not {rows} x {cols}"
        );
        ensure!(is_finite(&linear), "q must be finite");
        check_convexity(&hessian)?;
        let margin = |row| {
            hessian
                .row(row)
                .entries()
                .map(|(col, value)| if col == row { value } else { -value.abs() })
                .sum::<f64>()
        };
        let strong_convexity = (0..dim).map(margin).fold(f64::INFINITY, f64::min).max(0.0);
        Ok(Self { hessian, linear, constant: 0.0, strong_convexity, gradient: vec![0.0; dim] })
    }

    /// Adds `r`. It moves no optimum, but the gap is relative to the value.
    pub fn with_constant(mut self, constant: f64) -> Result<Self> {
        ensure!(constant.is_finite(), "the constant must be finite, not {constant}");
        self.constant = constant;
        Ok(self)
    }

    /// Leaves the gradient at `point` in the workspace, and returns the value.
    fn at(&mut self, point: &[f64]) -> f64 {
        self.hessian.dot_rows(0..point.len(), point, &mut self.gradient);
        let value = 0.5 * dot(&self.gradient, point) + dot(&self.linear, point) + self.constant;
        add_scaled(&mut self.gradient, 1.0, &self.linear);
        value
    }
}

/// Works on `P` scaled to a unit diagonal, so that the units of the coordinates do not matter.
fn check_convexity(hessian: &Matrix) -> Result<()> {
    let dim = hessian.rows();
    let roots: Vec<_> = (0..dim).map(|at| hessian.row(at).at(at).max(0.0).sqrt()).collect();
    for row in 0..dim {
        for (col, value) in hessian.row(row).entries() {
            let (mirror, most) = (hessian.row(col).at(row), roots[row] * roots[col]);
            ensure!(
                (value - mirror).abs() <= SLACK * most,
                "P must be symmetric, with both triangles given, but has {value} at ({row}, {col}) and {mirror} at ({col}, {row})"
            );
            ensure!(
                value.abs() <= (1.0 + SLACK) * most,
                "P is not positive semidefinite: see its entry ({row}, {col})"
            );
        }
    }
    let inverses: Vec<_> = roots.iter().map(|&root| if root > 0.0 { root.recip() } else { 0.0 }).collect();
    let multiply = |vector: &[f64], product: &mut [f64]| {
        let scaled: Vec<_> = vector.iter().zip(&inverses).map(|(value, inverse)| value * inverse).collect();
        (0..dim).for_each(|row| product[row] = inverses[row] * hessian.row(row).dot(&scaled));
    };
    let lowest = Lanczos::default().lowest(dim, multiply, &mut Context::new(0, 1)?);
    ensure!(lowest >= -SLACK * dim as f64, "P is not positive semidefinite, so the objective is not convex");
    Ok(())
}

impl Objective for Quadratic<'_> {
    fn dim(&self) -> usize {
        self.linear.len()
    }

    fn sample_gradient(&mut self, point: &[f64], _: usize, _: &mut Context) -> Result<Direction<'_>> {
        check_length("objective", self.dim(), point)?;
        self.at(point);
        Ok(Direction::Dense(&self.gradient))
    }

    fn exact_batch(&self) -> Option<usize> {
        Some(1)
    }

    fn value(&mut self, point: &[f64], _: &mut Context) -> Result<Option<f64>> {
        check_length("objective", self.dim(), point)?;
        Ok(Some(self.at(point)))
    }

    fn strong_convexity(&self) -> f64 {
        self.strong_convexity
    }

    fn falls_for_ever(&mut self, direction: &[f64]) -> bool {
        let slight = FLAT * max_abs(direction);
        let is_flat =
            |row| self.hessian.row(row).dot(direction).abs() <= slight * norm(self.hessian.row(row).values);
        dot(&self.linear, direction) < -SLACK * norm(&self.linear) * norm(direction)
            && (0..self.dim()).all(is_flat)
    }

    fn structure(&mut self) -> Structure<'_> {
        Structure::SecondOrder(self)
    }
}

impl SecondOrder for Quadratic<'_> {
    fn profile(&mut self, _: &Context) -> Profile {
        Profile {
            rows: 0,
            entries: (self.hessian.stored() + self.dim()) as f64,
            hessian_products: self.hessian.stored() as f64,
            is_sparse: self.hessian.is_sparse(),
            hessians: Hessians::Any,
            is_quadratic: true,
            is_kinked: false,
            floor: f64::NEG_INFINITY,
            value_at_zero: self.constant,
        }
    }

    fn evaluate(
        &mut self,
        point: &[f64],
        _: f64,
        gradient: &mut [f64],
        _: &mut Context,
    ) -> Result<Evaluation, Stopped> {
        let value = self.at(point);
        gradient.copy_from_slice(&self.gradient);
        // A value that is zero by cancellation is no scale.
        let scale = value.abs().max(1e-6 * dot(&self.linear, point).abs());
        Ok(Evaluation { value, smoothed: value, scale, ..Evaluation::default() })
    }

    fn hessian(&mut self, dense: bool, _: Option<usize>, _: &mut Context) -> Result<Hessian, Stopped> {
        let (dim, rows) = (self.dim(), (0..self.dim()).map(|row| self.hessian.row(row).entries()));
        if dense {
            let mut lower = Mat::zeros(dim, dim);
            for (col, entries) in rows.enumerate() {
                entries.filter(|entry| entry.0 >= col).for_each(|(row, value)| lower[(row, col)] = value);
            }
            return Ok(Hessian::Dense(lower));
        }
        // The diagonal is stored even where it is zero, since a preconditioner adds its ridge there.
        let mut sparse = SparseRows::with_capacity(dim, self.hessian.stored());
        for (row, entries) in rows.enumerate() {
            let entries = entries.filter(|entry| entry.1 != 0.0);
            let zero = entries.clone().next().is_none().then_some((row, 0.0));
            sparse.push_row(entries.chain(zero));
        }
        Ok(Hessian::Sparse(sparse.finish(dim)))
    }

    fn correct(
        &mut self,
        step: &[f64],
        residual: &mut [f64],
        _: &mut Context,
    ) -> Result<Correction, Stopped> {
        self.hessian.dot_rows(0..step.len(), step, &mut self.gradient);
        add_scaled(residual, 1.0, &self.gradient);
        // Far along a flat direction, `step' P step` is all rounding, and may even be negative.
        let terms: f64 = step
            .iter()
            .enumerate()
            .map(|(at, step)| step.abs() * self.hessian.row(at).at(at).max(0.0).sqrt())
            .sum();
        Ok(Correction {
            gap: 0.5 * dot(&self.gradient, step).abs() + f64::EPSILON * terms * terms,
            is_on_tail: false,
        })
    }

    fn moduli(&self) -> Vec<f64> {
        vec![self.strong_convexity; self.dim()]
    }

    fn sizes(&mut self, _: &Context) -> Vec<f64> {
        vec![0.0; self.dim()]
    }

    fn escapes(&mut self, direction: &[f64], _: &mut Context) -> Result<bool, Stopped> {
        Ok(self.falls_for_ever(direction))
    }
}
