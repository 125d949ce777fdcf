//! A method's view of the problem: the two oracles, with every call timed and counted.

use super::Review;
use crate::constants::Parameters;
use crate::context::Context;
use crate::error::Result;
use crate::objective::Objective;
use crate::report::{Phases, Status};
use crate::run::timed;
use crate::set::{Projection, Set};

pub(crate) struct Problem<'a> {
    pub objective: &'a mut dyn Objective,
    pub set: &'a mut dyn Set,
    pub context: Context,
    pub phases: Phases,
    pub projections: u64,
    /// The proof of emptiness, once a projection has found one.
    pub conflict: Vec<usize>,
    pub warnings: Vec<String>,
    pub parameters: Option<Parameters>,
}

impl<'a> Problem<'a> {
    pub fn new(objective: &'a mut dyn Objective, set: &'a mut dyn Set, context: Context) -> Self {
        if let Some(set) = crate::method::preconditioned(set) {
            set.reset();
        }
        let phases = Phases::default();
        Self {
            objective,
            set,
            context,
            phases,
            projections: 0,
            conflict: Vec::new(),
            warnings: Vec::new(),
            parameters: None,
        }
    }

    /// Gives up on the run, and says why.
    pub fn diverge(&mut self, cause: &str) -> Option<Status> {
        self.warnings.push(cause.into());
        Some(Status::Diverged)
    }

    pub fn value(&mut self, point: &[f64]) -> Result<Option<f64>> {
        timed(&mut self.phases.gradient, || self.objective.value(point, &mut self.context))
    }

    pub fn violation(&mut self, point: &[f64]) -> Result<f64> {
        timed(&mut self.phases.repair, || self.set.violation(point, &mut self.context))
    }

    /// The one door to the set's exact projection, so that the count is true.
    pub fn project(&mut self, point: &mut [f64], gradient: Option<&[f64]>) -> Result<Projection> {
        self.projections += 1;
        let outcome = timed(&mut self.phases.projection, || {
            match (gradient, crate::method::preconditioned(self.set)) {
                (Some(gradient), Some(set)) => Ok(set.project_step(point, gradient, &self.context)),
                _ => self.set.project(point, &mut self.context),
            }
        })?;
        if let Projection::Empty { conflict } = &outcome {
            self.conflict.clone_from(conflict);
        }
        let is_broken = outcome == Projection::Exact && !point.iter().all(|value| value.is_finite());
        Ok(if is_broken { Projection::Inexact } else { outcome })
    }

    /// A projection in mid-run, which need not be exact. Returns a status if the run cannot go on from it.
    pub fn project_on_the_way(&mut self, point: &mut [f64]) -> Result<Option<Status>> {
        Ok(match self.project(point, None)? {
            Projection::Empty { .. } => Some(Status::Infeasible),
            _ if point.iter().all(|value| value.is_finite()) => None,
            _ => self.diverge("a projection returned a point that is not finite"),
        })
    }

    /// Describes a feasible point for a method that keeps no multiplier per row and proves no bound.
    pub fn describe(&mut self, point: &[f64]) -> Result<Review> {
        let mut gradient = vec![0.0; point.len()];
        if let (Some(objective), Some(set)) =
            (crate::method::curved(self.objective), crate::method::preconditioned(self.set))
        {
            let evaluation = timed(&mut self.phases.gradient, || {
                objective.evaluate(point, 0.0, &mut gradient, &self.context)
            });
            let multipliers = set.estimate_multipliers(point, &gradient);
            return Ok(Review { objective: Some(evaluation.value), multipliers, ..Review::default() });
        }
        Ok(Review { objective: self.value(point)?, ..Review::default() })
    }
}
