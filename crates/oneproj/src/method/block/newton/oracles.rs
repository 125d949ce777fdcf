//! The problem as Newton's method sees it: exact gradients, a Hessian, and multipliers.

use crate::context::Context;
use crate::method::{Problem, timed};
use crate::objective::{Curved, Evaluation};
use crate::report::Phases;
use crate::set::{Preconditioned, Repair, Support};

pub struct Oracles<'a> {
    pub objective: &'a mut dyn Curved,
    pub set: &'a mut dyn Preconditioned,
    pub context: &'a mut Context,
    pub phases: &'a mut Phases,
    pub warnings: &'a mut Vec<String>,
}

/// A point at which the objective was evaluated on all the data.
#[derive(Clone)]
pub struct Anchor {
    pub point: Vec<f64>,
    pub gradient: Vec<f64>,
    pub evaluation: Evaluation,
}

impl Anchor {
    pub fn is_finite(&self) -> bool {
        self.evaluation.smoothed.is_finite() && self.gradient.iter().all(|slope| slope.is_finite())
    }
}

impl<'a> Oracles<'a> {
    /// `None` unless both the objective and the set offer what this method needs.
    pub fn of(problem: &'a mut Problem) -> Option<Self> {
        let Problem { objective, set, context, phases, warnings, .. } = problem;
        Some(Self {
            objective: crate::method::curved(*objective)?,
            set: crate::method::preconditioned(*set)?,
            context,
            phases,
            warnings,
        })
    }

    pub fn evaluate(&mut self, point: Vec<f64>, width: f64) -> Anchor {
        let mut gradient = vec![0.0; point.len()];
        let evaluation = timed(&mut self.phases.gradient, || {
            self.objective.evaluate(&point, width, &mut gradient, self.context)
        });
        Anchor { point, gradient, evaluation }
    }

    pub fn repair_step(&mut self, point: &mut [f64], gradient: &[f64], effort: usize) -> Repair {
        timed(&mut self.phases.repair, || self.set.repair_step(point, gradient, effort, self.context))
    }

    /// Writes the gradient of the Lagrangian at `point`, where the objective's is `gradient`.
    pub fn residual(&mut self, point: &[f64], gradient: &[f64], residual: &mut [f64]) -> Support {
        let support = timed(&mut self.phases.repair, || self.set.support(point, residual));
        residual.iter_mut().zip(gradient).for_each(|(residual, slope)| *residual += slope);
        support
    }
}
