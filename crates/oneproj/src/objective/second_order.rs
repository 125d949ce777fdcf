//! What Newton's method needs of an objective.

use crate::context::{Context, Stopped};
use crate::linalg::two_level::Split;
use crate::linalg::vector::dot;
use crate::linalg::{Basis, Hessian, Matrix};

/// An objective with exact gradients, a Hessian and a conjugate.
///
/// One with kinks is seen through a smoothing, whose width the solver drives towards zero.
pub trait SecondOrder {
    /// Takes stock at the start of a run.
    fn profile(&mut self, context: &Context) -> Profile;

    /// The value at `point`, and the gradient of the function smoothed over `width`.
    fn evaluate(
        &mut self,
        point: &[f64],
        width: f64,
        gradient: &mut [f64],
        context: &mut Context,
    ) -> Result<Evaluation, Stopped>;

    /// The Hessian at the point last evaluated, from all rows or from a sample of at most about `rows`.
    fn hessian(
        &mut self,
        dense: bool,
        rows: Option<usize>,
        context: &mut Context,
    ) -> Result<Hessian, Stopped>;

    /// Gives each term of the next Hessian at least this `share` of the curvature at which its own step would use up
    /// its value. That holds back terms far out on a straight tail, which have a slope but no curvature.
    /// False if it cannot.
    fn damp(&mut self, _share: f64) -> bool {
        false
    }

    /// The number of blocks, if the Hessian is block-diagonal and each is cheapest to form as a dense matrix.
    fn dense_blocks(&self) -> Option<usize> {
        None
    }

    /// Whether it is an additive model, whose Hessian can be [split](Self::split).
    fn has_terms(&self) -> bool {
        false
    }

    /// As [`hessian`](Self::hessian), with what a [two-level inverse](crate::linalg::two_level) needs.
    fn split(
        &mut self,
        _profile: &Profile,
        _rows: Option<usize>,
        _context: &mut Context,
    ) -> Result<Parts, Stopped> {
        unreachable!("the objective has no terms")
    }

    /// The same from near the start, if one has been left there. Of a quadratic that `is_exact`, it is of all rows.
    fn inherit(&mut self, _is_exact: bool) -> Option<Parts> {
        None
    }

    /// Moves the dual point of the last evaluation as the last Hessian says that `step` would, as far as the domain of
    /// the conjugate allows. Adds the change of the gradient that it stands for to `residual`.
    fn correct(
        &mut self,
        step: &[f64],
        residual: &mut [f64],
        context: &mut Context,
    ) -> Result<Correction, Stopped>;

    /// For each weight, the multiple of `|w|` in the value. Empty if there are none. Gradients, Hessians and the
    /// smoothed value leave those terms out.
    fn l1(&self) -> Vec<f64> {
        Vec::new()
    }

    /// As [`hessian`](Self::hessian), but only its diagonal. `None` unless [`columns`](Self::columns) can give the rest.
    fn diagonal(&mut self, _rows: Option<usize>, _context: &mut Context) -> Option<Vec<f64>> {
        None
    }

    /// Of that Hessian, `R' R + diag(shift)`: some columns of `R`, as rows, and their shifts.
    fn columns(&mut self, _which: &[usize], _context: &Context) -> Option<(Matrix<'static>, Vec<f64>)> {
        None
    }

    /// The rows of a loss with kinks, if every weight has a ridge and no penalty ties weights together.
    fn kinks(&mut self) -> Option<Kinks> {
        None
    }

    /// For each coordinate, a modulus of strong convexity that holds along it whatever the others do.
    fn moduli(&self) -> Vec<f64>;

    /// For each coordinate, a value that would have an ordinary effect on an ordinary row. Zero where none is known.
    fn sizes(&mut self, context: &Context) -> Vec<f64>;

    /// Whether the objective falls for ever along `direction`, and so has no minimum.
    fn escapes(&mut self, direction: &[f64], context: &mut Context) -> Result<bool, Stopped>;

    /// Coordinates in which the Hessian keeps its digits, if the present ones will not do under these `constraints`.
    /// Columns that agree to some twelve digits count as dependent, unless the data are to be taken literally.
    fn condition(
        &mut self,
        _constraints: &Matrix,
        _is_literal: bool,
        _context: &mut Context,
    ) -> Result<Option<Basis>, Stopped> {
        Ok(None)
    }

    /// How many columns seem to depend on others, if nothing else would call for new coordinates.
    fn dependent(&mut self, _context: &Context) -> usize {
        0
    }

    /// Works in the coordinates of a basis from [`condition`](Self::condition), or in the original ones again.
    fn rebase(&mut self, _basis: Option<&Basis>) {}

    /// The rows read so far, in multiples of the data.
    fn passes(&self) -> f64 {
        0.0
    }
}

/// The Hessian of an additive model.
pub struct Parts {
    /// All of it.
    pub hessian: Hessian,
    /// The loss's part.
    pub split: Split,
    /// The penalties' part, as a `Root`.
    pub penalty: Hessian,
}

/// Losses that each have one kink, in the terms of their conjugates.
pub struct Kinks {
    /// The features, without any intercept, each divided by the root of its ridge.
    pub rows: Matrix<'static>,
    /// For each row: its slopes on either side, the score at its kink, and the curvature of its conjugate.
    pub slopes: Vec<[f64; 2]>,
    pub places: Vec<f64>,
    pub bowls: Vec<f64>,
}

impl Kinks {
    /// About the condition number of the dual: one, plus the move of a typical row's score that its own slope can
    /// make, against the distances between kinks.
    pub fn condition(&self) -> f64 {
        let count = self.places.len() as f64;
        let middle = self.places.iter().sum::<f64>() / count;
        let spread = (self.places.iter().map(|place| (place - middle).powi(2)).sum::<f64>() / count).sqrt();
        let share = |row: usize| {
            let (values, [least, most]) = (self.rows.row(row).values, self.slopes[row]);
            dot(values, values) / (self.bowls[row] + spread / (most - least))
        };
        1.0 + (0..self.places.len()).map(share).sum::<f64>() / count
    }
}

/// What a solver plans by.
#[derive(Clone, Copy, Debug)]
pub struct Profile {
    /// The terms that the objective sums, or zero if it is no such sum.
    pub rows: usize,
    /// The numbers that one gradient reads.
    pub entries: f64,
    /// The multiplications that form the whole Hessian.
    pub hessian_products: f64,
    /// Whether the data are compressed, and so read through indices.
    pub is_sparse: bool,
    /// The Hessians on offer.
    pub hessians: Hessians,
    /// Whether the Hessian is the same everywhere.
    pub is_quadratic: bool,
    /// Whether the function has kinks, and so needs smoothing.
    pub is_kinked: bool,
    /// A value that the function never goes below.
    pub floor: f64,
    /// The value at zero, which gives the gap its scale when the optimum is near zero.
    pub value_at_zero: f64,
}

/// The forms in which an objective can give its Hessian.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hessians {
    /// Dense or not, from all rows or from a sample.
    Any,
    /// Only the dense one of all rows.
    Dense,
    /// Only an approximation that is not dense.
    Sketch,
}

/// The objective at one point.
#[derive(Clone, Copy, Debug, Default)]
pub struct Evaluation {
    /// The true value.
    pub value: f64,
    /// The value of the smoothed function.
    pub smoothed: f64,
    /// The smoothed gradient `g` is a `slack`-subgradient: `f(y) >= value - slack + <g, y - x>` for all `y`.
    pub slack: f64,
    /// The mean distance of the scores from their kinks: a width that smooths them all.
    pub spread: f64,
    /// What a gap is relative to: the size of the value, with each far-out target counted as an ordinary one.
    pub scale: f64,
}

impl std::ops::AddAssign for Evaluation {
    fn add_assign(&mut self, other: Self) {
        self.value += other.value;
        self.smoothed += other.smoothed;
        self.slack += other.slack;
        self.spread += other.spread;
        self.scale += other.scale;
    }
}

/// What a move of the dual point did.
#[derive(Clone, Copy, Debug, Default)]
pub struct Correction {
    /// The growth of the [slack](Evaluation::slack).
    pub gap: f64,
    /// Whether the step took a long stride down a term that falls for ever.
    pub is_on_tail: bool,
}
