//! The sum of several one-score objectives, which only constraints tie together.

use super::blocks::{Score, block_diagonal, columns_of, joined};
use crate::context::{Context, Stopped};
use crate::cost;
use crate::linalg::{Basis, Hessian, Matrix};
use crate::objective::{Correction, Evaluation, Profile, SecondOrder};

/// The curvature that a step sees along an auxiliary coordinate, over that of an ordinary row. It keeps the Hessian
/// definite, as a proximal term would, and is no part of the objective.
const PROXIMAL: f64 = 1e-8;

/// A point holds the scores' coordinates, and then auxiliary ones that only the constraints read.
pub struct Stack<'a> {
    scores: Vec<Score<'a>>,
    width: usize,
    auxiliary: usize,
    unit: f64,
    is_rebased: bool,
}

impl<'a> Stack<'a> {
    /// Of at least one score. All have the same columns, and the `auxiliary` coordinates are in the unit of a score.
    pub fn new(scores: Vec<Score<'a>>, auxiliary: usize) -> Self {
        Self { width: scores[0].width(), unit: scores[0].0.unit(), scores, auxiliary, is_rebased: false }
    }
}

impl SecondOrder for Stack<'_> {
    fn profile(&mut self, context: &Context) -> Profile {
        let each = self.scores.iter_mut().map(|score| score.0.profile(context));
        let add = |sum: Profile, own: Profile| Profile {
            rows: sum.rows + own.rows,
            entries: sum.entries + own.entries,
            hessian_products: sum.hessian_products + own.hessian_products,
            floor: sum.floor + own.floor,
            value_at_zero: sum.value_at_zero + own.value_at_zero,
            ..sum
        };
        each.reduce(add).expect("there is a score")
    }

    fn evaluate(
        &mut self,
        point: &[f64],
        width: f64,
        gradient: &mut [f64],
        context: &mut Context,
    ) -> Result<Evaluation, Stopped> {
        let mut sum = Evaluation::default();
        gradient.fill(0.0);
        let blocks = point.chunks(self.width).zip(gradient.chunks_mut(self.width));
        for (score, (point, gradient)) in self.scores.iter_mut().zip(blocks) {
            sum += score.0.evaluate(point, width, gradient, context)?;
        }
        Ok(Evaluation { spread: sum.spread / self.scores.len() as f64, ..sum })
    }

    fn hessian(
        &mut self,
        dense: bool,
        rows: Option<usize>,
        context: &mut Context,
    ) -> Result<Hessian, Stopped> {
        let (count, by_dense) = (self.scores.len(), dense || self.dense_blocks().is_some());
        let each = self
            .scores
            .iter_mut()
            .map(|score| score.0.hessian(by_dense, rows.map(|rows| rows / count), context));
        let blocks = each.collect::<Result<Vec<_>, _>>()?;
        // A constant column would borrow a share of the least curvature, too little to hold the rounding of its slope.
        let diagonal = blocks.iter().flat_map(Hessian::diagonal).zip(self.sizes(context));
        let is_constant = diagonal.map(|(entry, size)| entry == 0.0 && size == 0.0 && !self.is_rebased);
        let is_held = is_constant.chain(std::iter::repeat_n(true, self.auxiliary));
        let shift = is_held.map(|is_held| if is_held { PROXIMAL / self.unit } else { 0.0 }).collect();
        Ok(block_diagonal(blocks, shift, dense))
    }

    fn dense_blocks(&self) -> Option<usize> {
        (self.width <= cost::ALWAYS_DENSE).then_some(self.scores.len())
    }

    fn correct(
        &mut self,
        step: &[f64],
        residual: &mut [f64],
        context: &mut Context,
    ) -> Result<Correction, Stopped> {
        let (mut sum, blocks) =
            (Correction::default(), step.chunks(self.width).zip(residual.chunks_mut(self.width)));
        for (score, (step, residual)) in self.scores.iter_mut().zip(blocks) {
            sum.gap += score.0.correct(step, residual, context)?.gap;
        }
        Ok(sum)
    }

    fn l1(&self) -> Vec<f64> {
        let strengths = joined(self.scores.iter().map(|score| score.0.l1()), self.width);
        if strengths.iter().any(|&strength| strength > 0.0) { strengths } else { Vec::new() }
    }

    fn moduli(&self) -> Vec<f64> {
        [joined(self.scores.iter().map(|score| score.0.moduli()), self.width), vec![0.0; self.auxiliary]]
            .concat()
    }

    fn sizes(&mut self, context: &Context) -> Vec<f64> {
        let sizes = joined(self.scores.iter_mut().map(|score| score.0.sizes(context)), self.width);
        [sizes, vec![self.unit; self.auxiliary]].concat()
    }

    fn escapes(&mut self, direction: &[f64], context: &mut Context) -> Result<bool, Stopped> {
        let mut each = self.scores.iter_mut().zip(direction.chunks(self.width));
        each.try_fold(true, |all, (score, direction)| Ok(all && score.0.escapes(direction, context)?))
    }

    fn condition(
        &mut self,
        constraints: &Matrix,
        is_literal: bool,
        context: &mut Context,
    ) -> Result<Option<Basis>, Stopped> {
        let (width, mut each) = (self.width, Vec::new());
        for (at, score) in self.scores.iter_mut().enumerate() {
            let own = columns_of(constraints, at * width..(at + 1) * width);
            each.push(score.0.condition(&own, is_literal, context)?);
        }
        let is_needed = each.iter().any(Option::is_some);
        Ok(is_needed.then(|| Basis::of_scores(each.into_iter().map(Option::unwrap_or_default), width)))
    }

    fn rebase(&mut self, basis: Option<&Basis>) {
        self.is_rebased = basis.is_some();
        for (at, score) in self.scores.iter_mut().enumerate() {
            score.0.rebase(basis.map(|basis| basis.of_score(at, self.width)).as_ref());
        }
    }

    fn passes(&self) -> f64 {
        self.scores.iter().map(|score| score.0.passes()).sum()
    }
}
