//! The Burer-Monteiro phase, after the repairs are given up: when a step on the [`Factor`] stands, when the
//! gap is estimated, and when the factor gains columns.

use super::factor::{Factor, Flaws};
use super::iterates::Iterates;
use crate::objective::MatrixLoss;
use crate::run::{Run, timed};
use crate::solver::fista::Fista;

/// Under a prior of zero, the rows for each column of the first factor. About half the optimum's
/// eigenvalues are zero, and the smallest of the others hardly count.
const SIDE_PER_COLUMN: usize = 3;
/// So few columns cost nothing beside a pass.
const FEWEST_COLUMNS: usize = 128;
/// The share of its promise that a step must keep, and the relative rounding in the value.
const SUFFICIENT: f64 = 1e-4;
const NOISE: f64 = 3e-7;
/// The most steps between two inspections.
const STEPS_PER_INSPECTION: u32 = 5;
/// The whole negative part of the gradient is taken to be this many times what was found of it.
const UNSEEN: f64 = 3.0;
/// How fast a curvature that was met is forgotten.
const RELAXATION: f64 = 0.8;

pub struct BurerMonteiro {
    factor: Factor,
    /// The largest curvature of the last few steps.
    pub curvature: f64,
    /// Whether the base of the iterates is the factor's point yet.
    has_base: bool,
    /// At the last inspection, the gap for each unit of a step's promise, and whether columns were missing.
    gap_per_promise: f64,
    is_narrow: bool,
    uninspected: u32,
}

impl BurerMonteiro {
    /// Starts near the base of `fista`.
    pub fn new(fista: &Fista, objective: &dyn MatrixLoss, run: &mut Run) -> Self {
        let (side, curvature) = (objective.dim().isqrt(), fista.curvature);
        let rank =
            if objective.has_prior() { side } else { (side / SIDE_PER_COLUMN).max(FEWEST_COLUMNS).min(side) };
        let factor = timed(&mut run.phases.repair, || {
            Factor::near(&fista.base, side, rank, curvature, &mut run.context)
        });
        Self { factor, curvature, has_base: false, gap_per_promise: 1.0, is_narrow: false, uninspected: 0 }
    }

    /// Makes one pass, and moves the base if the step stands. Every few steps, and sooner if it seems
    /// to be near `aim`, returns the gap that the last step would leave.
    pub fn step(
        &mut self,
        iterates: &mut Iterates,
        objective: &mut dyn MatrixLoss,
        aim: f64,
        run: &mut Run,
    ) -> Option<f64> {
        let Run { context, phases, .. } = run;
        let factor = &mut self.factor;
        timed(&mut phases.repair, || factor.aim(&mut iterates.fista.next, &context.threads));
        let here = timed(&mut phases.gradient, || iterates.evaluate_next(objective, context));
        let allowed = NOISE * iterates.at_base.value - SUFFICIENT * factor.promise.unwrap_or(0.0);
        if self.has_base {
            let stands = here.smoothed <= iterates.at_base.smoothed + allowed;
            if !stands {
                factor.retreat();
                return None;
            }
            let secant = iterates.fista.secant();
            if secant.cross > 0.0 {
                self.curvature = (secant.change / secant.cross).max(RELAXATION * self.curvature);
            }
        }
        iterates.fista.settle();
        iterates.at_base = here;
        timed(&mut phases.repair, || factor.advance(&iterates.fista.gradient, &context.threads));
        (self.has_base, self.uninspected) = (true, self.uninspected + 1);

        let promise = factor.promise.unwrap_or(0.0);
        if self.uninspected < STEPS_PER_INSPECTION && self.gap_per_promise * promise > 2.0 * aim - here.slack
        {
            return None;
        }
        let Flaws { within, negative } = timed(&mut phases.repair, || {
            factor.inspect(objective, &mut iterates.fista.next_gradient, context)
        });
        let gap = within + UNSEEN * negative;
        // What is negative within the factor's range shows in both flaws, and the steps will mend it.
        self.is_narrow = negative > within && gap > aim / 2.0;
        (self.gap_per_promise, self.uninspected) = (gap / promise, 0);
        Some(gap)
    }

    /// Acts on an inspection, after which the hinge may have been sharpened.
    pub fn go_on(&mut self, gradient: &[f64], is_sharpened: bool, run: &mut Run) {
        if is_sharpened {
            timed(&mut run.phases.repair, || self.factor.replan(gradient, &run.context.threads));
        } else if self.is_narrow {
            self.factor.widen(self.curvature);
        }
    }
}
