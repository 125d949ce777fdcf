//! A step's projection as a quadratic program in the move from its start.
//!
//! It has unit rows and a unit diagonal, and the move is of about size one, so that a start suits every problem.

use crate::linalg::vector::{dot, max_abs};
use crate::linalg::{Augmented, Matrix, SparseRows};
use crate::subproblem::constraints::Step;

/// Minimise `x' H x / 2 + <linear, x>` where `normals x <= limits`, and the first rows are equalities.
pub struct Program<'a> {
    pub hessian: Augmented<'a>,
    pub linear: Vec<f64>,
    pub normals: Matrix<'static>,
    pub limits: Vec<f64>,
    pub equalities: usize,
    /// The last of the equalities are soft, and have these caps.
    pub caps: Vec<f64>,
    /// Whether rows may be violated, at the cost of half the square. A multiplier then equals its row's violation.
    pub is_elastic: bool,
    /// The size of the numbers that each limit was computed from.
    pub terms: Vec<f64>,
    /// The multipliers of the warm start.
    pub guess: Vec<f64>,
    /// The largest slope or violation at the start.
    pub reach: f64,
    /// The length, in the preconditioner's diagonal, of a move of one.
    pub unit: f64,
    /// The row of the polytope that each one stands for, and the factor on it.
    sources: Vec<(usize, f64)>,
}

impl<'a> Program<'a> {
    /// `None` if there is neither a slope nor a violation. `hessian` is scaled as the step's preconditioner is.
    pub fn new(step: &Step, hessian: Augmented<'a>) -> Option<Self> {
        let (constraints, scales) = (step.constraints, &step.preconditioner.scales);
        let inverse_norms = constraints.inverse_norms_in(scales);
        let (mut normals, mut limits, mut terms) = (SparseRows::default(), Vec::new(), Vec::new());
        let (mut sources, mut guess) = (Vec::new(), Vec::new());
        let rows = (0..constraints.len()).filter(|&row| constraints.restricts(row));
        let (equalities, inequalities): (Vec<_>, Vec<_>) =
            rows.partition(|&row| constraints.limit(row, -1.0) == constraints.limit(row, 1.0));
        let soft = || equalities.iter().copied().filter(|&row| constraints.cap(row).is_finite());
        let caps: Vec<f64> = soft().map(|row| constraints.cap(row) / inverse_norms[row]).collect();

        let slopes: Vec<_> = step.gradient.iter().zip(scales).map(|(slope, scale)| slope / scale).collect();
        let violation = max_abs(
            (0..constraints.len()).map(|row| constraints.excess(row, step.start) * inverse_norms[row]),
        );
        // A soft row pulls no further than to zero, and no harder than its cap.
        let pulls = soft().zip(&caps).map(|(row, cap)| {
            cap.min((constraints.rows.row(row).dot(step.start) * inverse_norms[row]).abs())
        });
        let violation = violation.max(max_abs(pulls));
        let reach = violation.max(max_abs(&slopes));
        let sides = inequalities.iter().flat_map(|&row| [(row, 1.0, 0.0), (row, -1.0, 0.0)]);
        for (row, sign, least) in equalities.iter().map(|&row| (row, 1.0, f64::NEG_INFINITY)).chain(sides) {
            let (entries, limit, factor) =
                (constraints.rows.row(row), constraints.limit(row, sign), sign * inverse_norms[row]);
            // No move reaches a limit that is further off than this.
            if limit.is_finite()
                && let slack = factor * (limit - entries.dot(step.start))
                && (slack * f64::EPSILON.powi(2) <= reach || least < 0.0)
            {
                normals.push_row(entries.nonzeros().map(|(col, value)| (col, factor * value / scales[col])));
                limits.push(slack);
                terms.push(
                    entries
                        .entries()
                        .map(|(col, value)| (factor * value * step.start[col]).abs())
                        .sum::<f64>(),
                );
                guess.push((step.multipliers[row] / factor).max(least));
                sources.push((row, factor));
            }
        }
        let normals = normals.finish(scales.len());

        // What the warm start leaves of the optimality conditions tells the size of the move, unless it is no help.
        let mut residual = slopes.clone();
        normals.add_rows(0..guess.len(), &guess, &mut residual);
        let mut unit = violation
            .max(max_abs(&residual))
            .max(dot(&guess, &limits).abs().sqrt())
            .max(f64::EPSILON * reach);
        if unit >= reach {
            guess.fill(0.0);
            unit = reach;
        }
        let scaled = |values: Vec<f64>| values.into_iter().map(|value| value / unit).collect();
        (unit > 0.0).then(|| Self {
            hessian,
            linear: scaled(slopes),
            normals,
            limits: scaled(limits),
            equalities: equalities.len(),
            caps: scaled(caps),
            is_elastic: false,
            terms: scaled(terms),
            guess: scaled(guess),
            reach: reach / unit,
            unit,
            sources,
        })
    }

    /// Each soft row, with the places of the slacks by which it lies over its limit and under it.
    pub fn pairs(&self) -> impl Iterator<Item = (usize, usize, usize)> + use<> {
        let soft = self.equalities - self.caps.len()..self.equalities;
        soft.zip((self.limits.len()..).step_by(2)).map(|(row, over)| (row, over, over + 1))
    }

    /// Adds the program's `solution` to the `point` at which its `step` starts.
    pub fn shift(&self, solution: &[f64], step: &Step, point: &mut [f64]) {
        for ((value, change), scale) in point.iter_mut().zip(solution).zip(&step.preconditioner.scales) {
            *value += self.unit * change / scale;
        }
    }

    /// Adds up the multipliers of the polytope's rows, from those of the program's.
    pub fn write(&self, own: impl Iterator<Item = f64>, multipliers: &mut [f64]) {
        multipliers.fill(0.0);
        for (&(row, factor), multiplier) in self.sources.iter().zip(own) {
            multipliers[row] += self.unit * factor * multiplier;
        }
    }
}

/// Products with the matrices of a program, in some layout of its coordinates.
pub trait Products {
    /// Where each coordinate stands in a vector, and the length of one.
    fn layout(&self) -> (Vec<usize>, usize);

    /// Writes `A point`.
    fn row_values(&self, point: &[f64], values: &mut [f64]);

    /// Adds `H point` to `sum`.
    fn add_hessian_product(&self, point: &[f64], sum: &mut [f64]);

    /// Adds `A' multipliers` to `sum`, and the magnitudes of its terms to `terms`.
    fn add_normals(&self, multipliers: &[f64], sum: &mut [f64], terms: &mut [f64]);
}

impl Products for Program<'_> {
    fn layout(&self) -> (Vec<usize>, usize) {
        ((0..self.linear.len()).collect(), self.linear.len())
    }

    fn row_values(&self, point: &[f64], values: &mut [f64]) {
        self.normals.dot_rows(0..values.len(), point, values);
    }

    fn add_hessian_product(&self, point: &[f64], sum: &mut [f64]) {
        self.hessian.add_product(point, sum);
    }

    fn add_normals(&self, multipliers: &[f64], sum: &mut [f64], terms: &mut [f64]) {
        for (row, multiplier) in multipliers.iter().enumerate() {
            for (col, value) in self.normals.row(row).entries() {
                sum[col] += multiplier * value;
                terms[col] += (multiplier * value).abs();
            }
        }
    }
}
