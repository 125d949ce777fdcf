//! The public face of a generalised linear model on rows in memory.

use std::borrow::Cow;

use super::family::Loss;
use super::memory::Memory;
use super::objective::Glm;
use super::source::Source;
use crate::context::Context;
use crate::error::Result;
use crate::linalg::{Direction, Matrix};
use crate::objective::{Objective, SecondOrder, Structure};

/// The weighted mean of a [`Loss`] over linear scores, plus penalties.
pub struct Linear<'a> {
    pub(crate) glm: Glm<Memory<'a>>,
    gradient: Vec<f64>,
}

impl<'a> Linear<'a> {
    /// The mean `loss` of `features * w` against `targets`, with no intercept and no penalty.
    pub fn new(features: Matrix<'a>, targets: &'a [f64], loss: Loss) -> Result<Self> {
        Ok(Self { glm: Glm::of(Memory::new(features, targets, loss)?), gradient: Vec::new() })
    }

    /// Weights the rows. Only the ratios of the weights matter.
    pub fn with_weights(mut self, weights: &[f64]) -> Result<Self> {
        self.glm.source.set_weights(weights).map(|()| self)
    }

    /// Adds a fixed part to each row's score.
    pub fn with_offsets(mut self, offsets: impl Into<Cow<'a, [f64]>>) -> Result<Self> {
        self.glm.source.set_offsets(offsets.into()).map(|()| self)
    }

    /// Adds the penalty `l2 |w|^2 / 2`.
    pub fn with_l2(self, l2: f64) -> Result<Self> {
        Ok(Self { glm: self.glm.with_l2(l2)?, ..self })
    }

    /// Adds the penalty `l1 sum |w|`. On a [`Polytope`](crate::Polytope), the default method makes its zeros exact.
    pub fn with_l1(mut self, l1: f64) -> Result<Self> {
        self.glm.set_l1(l1).map(|()| self)
    }

    /// Adds the penalty `|rows * w|^2 / 2`, such as the roughness of a curve, in place of any earlier one.
    pub fn with_penalty(self, rows: Matrix<'a>) -> Result<Self> {
        Ok(Self { glm: self.glm.with_penalty(rows)?, ..self })
    }

    /// Adds an intercept, which is not penalised. It takes one more coordinate, the last, which the
    /// set must leave free. Read it with [`coefficients`](Self::coefficients).
    pub fn with_intercept(mut self) -> Self {
        let rows = &mut self.glm.source;
        rows.set_centre(Some(rows.medians_of_full_columns()));
        self
    }

    /// For the statistics of a fit.
    #[doc(hidden)]
    pub fn glm(&mut self) -> &mut Glm<impl Source + use<'a>> {
        &mut self.glm
    }

    /// The weights and the intercept that `point` stands for.
    pub fn coefficients(&self, point: &[f64]) -> (Vec<f64>, f64) {
        let (weights, intercept) = self.glm.source.split(point);
        (weights.to_vec(), intercept)
    }
}

impl Objective for Linear<'_> {
    fn dim(&self) -> usize {
        self.glm.source.shape().1
    }

    fn sample_gradient(
        &mut self,
        point: &[f64],
        batch: usize,
        context: &mut Context,
    ) -> Result<Direction<'_>> {
        self.gradient.resize(point.len(), 0.0);
        self.glm.source.sample_gradient(point, batch, &mut self.gradient, context);
        self.glm.penalise(point, &mut self.gradient);
        let terms =
            self.gradient.iter_mut().zip(point).zip(self.glm.l1()).filter(|((_, weight), _)| **weight != 0.0);
        terms.for_each(|((slope, weight), l1)| *slope += l1.copysign(*weight));
        Ok(Direction::Dense(&self.gradient))
    }

    fn exact_batch(&self) -> Option<usize> {
        Some(self.glm.source.rows())
    }

    fn value(&mut self, point: &[f64], context: &mut Context) -> Result<Option<f64>> {
        let loss = self.glm.source.pass(point, 0.0, None, &context.threads).value;
        Ok(Some(loss + self.glm.penalise(point, &mut vec![0.0; point.len()]).value))
    }

    fn strong_convexity(&self) -> f64 {
        self.glm.moduli().into_iter().reduce(f64::min).unwrap_or(0.0)
    }

    fn start(&self) -> Vec<f64> {
        let rows = &self.glm.source;
        let mut point = vec![0.0; rows.shape().0];
        point.extend(rows.centre().map(|_| rows.targets().typical_score(rows.loss())));
        point
    }

    fn passes(&self) -> f64 {
        SecondOrder::passes(&self.glm)
    }

    fn has_kinks(&self) -> bool {
        self.glm.source.loss().kink().is_some() || !self.glm.l1().is_empty()
    }

    fn falls_for_ever(&mut self, direction: &[f64]) -> bool {
        self.glm.source.all_escape(&self.glm.unheld(direction))
    }

    fn structure(&mut self) -> Structure<'_> {
        Structure::SecondOrder(&mut self.glm)
    }
}
