//! How far a point is from optimal.
//!
//! For multipliers `y`, the Lagrangian `L(x) = f(x) - <y, b - A x>` lies below `f` on the set, so
//! `f* >= min L`. The gap of `x` is thus at most its miss of complementarity, plus the *fall*
//! `L(x) - min L`, plus the slack of any smoothing. With `r` the gradient of `L`, the fall is
//!
//! - at most `|r|^2 / (2 l2)`, under a penalty on every coordinate. This is a proof.
//! - about `r' H^-1 r / 2`, the Newton decrement, where the Hessian has been factored.
//! - at most `|r| |x - x*|`, with the distance still to go taken from the distance already come.

use super::model::Intercept;
use super::oracles::Oracles;
use crate::linalg::Coupling;
use crate::linalg::vector::{difference, dot};
use crate::objective::{Evaluation, Survey};

/// The distance still to go, as a share of the distance from the start. Even if the two are equal,
/// the true fall is then within five times the estimate.
const DISTANCE_LEFT: f64 = 0.1;
/// How much flatter than the ridge a direction is taken to be, if the ridge is all its curvature.
const HIDDEN: f64 = 1e4;
/// The share of a value by which a bound gives way to the rounding of the sums behind it.
const ROUNDING: f64 = 1e-10;

/// The parts of a gap, in the objective's units.
#[derive(Clone, Copy, Debug)]
pub struct Gap {
    /// The fall and the miss of complementarity: what more steps can remove.
    pub of_steps: f64,
    /// The miss of complementarity alone: what better repairs can remove.
    pub unsettled: f64,
    /// The whole gap, smoothing included.
    pub total: f64,
    /// The denominator of the relative gap.
    pub scale: f64,
    /// The length of `r`, in the diagonal of the metric.
    pub residual: f64,
    /// The estimate of `min L`, and its proven counterpart.
    pub lower_estimate: f64,
    pub lower_bound: Option<f64>,
}

impl Gap {
    /// Whether the value is so near the least that the objective can take that this is the better bound.
    pub fn is_at_floor(&self) -> bool {
        self.total < self.of_steps
    }
}

pub struct Gauge {
    survey: Survey,
    start: Vec<f64>,
    residual: Vec<f64>,
}

impl Gauge {
    pub fn new(survey: Survey, start: &[f64]) -> Self {
        Self { survey, start: start.to_vec(), residual: vec![0.0; start.len()] }
    }

    /// The gap of `point` under the set's multipliers.
    pub fn measure(
        &mut self,
        oracles: &mut Oracles,
        point: &[f64],
        gradient: &[f64],
        evaluation: Evaluation,
        intercept: Option<&Intercept>,
    ) -> Gap {
        let Evaluation { value, slack, .. } = evaluation;
        let scale = value.abs().max(1e-6 * self.survey.value_at_zero);
        let support = oracles.residual(point, gradient, &mut self.residual);
        let proven = oracles.objective.possible_fall(&self.residual);

        // With the intercept at its best, a penalty on the other coordinates bounds the fall too.
        let of_intercept = intercept.map_or(0.0, |intercept| intercept.minimise(&mut self.residual).1);
        let penalised =
            if intercept.is_some() { oracles.objective.possible_fall(&self.residual) } else { proven };

        let metric = oracles.set.metric();
        let (mut residual, mut travelled) = (0.0, 0.0);
        for (((slope, value), start), unit) in
            self.residual.iter().zip(point).zip(&self.start).zip(&metric.scales)
        {
            residual += (slope / unit).powi(2);
            travelled += ((value - start) * unit).powi(2);
        }
        let residual = (residual + 2.0 * of_intercept).sqrt();
        let estimated = if let Coupling::Factored(_, ridge) = metric.coupling {
            // Twice the decrement, since the Hessian is that of the point before.
            metric.whiten(&mut self.residual);
            let decrement = dot(&self.residual, &self.residual);
            // Two more solves keep just the part of it that the ridge, not the data, holds down.
            metric.unwhiten(&mut self.residual);
            self.residual
                .iter_mut()
                .zip(&metric.scales)
                .for_each(|(step, unit)| *step *= ridge * unit * unit);
            metric.whiten(&mut self.residual);
            decrement + HIDDEN * dot(&self.residual, &self.residual)
        } else {
            DISTANCE_LEFT * residual * (travelled.sqrt() + (2.0 * scale).sqrt())
        };

        let fall = (penalised + of_intercept).min(estimated);
        let of_steps = fall + support.unsettled;
        let bound = value - slack - support.slack - proven - ROUNDING * scale;
        Gap {
            of_steps,
            unsettled: support.unsettled,
            total: (of_steps + slack)
                .min(value - self.survey.floor + support.unsettled.min(-support.slack).max(0.0)),
            scale,
            residual,
            lower_estimate: (value - slack - support.slack - fall).max(self.survey.floor),
            lower_bound: bound.is_finite().then(|| bound.max(self.survey.floor)),
        }
    }

    /// The way that `point` has come.
    pub fn journey(&self, point: &[f64]) -> Vec<f64> {
        difference(point, &self.start)
    }
}
