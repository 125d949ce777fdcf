//! Accelerated, repaired steps on one quadratic model, in a diagonal metric `D` that bounds it.
//!
//! ```text
//! z  = x + beta (x - x_before)
//! x' = repair(z - D^-1 (g + H (z - anchor)))
//! ```
//!
//! `g` is the exact gradient at the anchor. When `H` comes from a sample of the rows, this is a
//! variance-reduced mini-batch step: its noise vanishes as the anchors close in on the optimum.
//! Momentum restarts when it points uphill (O'Donoghue and Candes), and outlives a change of anchor.

use super::gap::Gap;
use super::model::Model;
use super::oracles::{Anchor, Oracles};
use crate::linalg::vector::{add_scaled, scale};
use crate::linalg::{Hessian, Preconditioner};
use crate::method::timed;
use crate::set::Repair;

/// The margin by which the metric exceeds the curvature that was seen.
const HEADROOM: f64 = 1.1;
/// The shares of the gap that, owed to the repairs, mean they lag behind the steps or wait for them.
const LAGGING: f64 = 0.7;
const WAITING: f64 = 0.1;
/// Keeps a repair cheap and bounded. Constraints that need more need another metric.
const MOST_EFFORT: usize = 8;

pub struct Accelerated {
    pub model: Model,
    diagonal: Vec<f64>,
    /// The multiple of the Hessian's own diagonal that bounds it.
    multiple: f64,
    /// How hard each repair works.
    effort: usize,
    pub point: Vec<f64>,
    /// The model's gradient at `point`.
    pub gradient: Vec<f64>,
    /// The last change of the point, and of the model's gradient.
    velocity: Vec<f64>,
    acceleration: Vec<f64>,
    /// The steps since momentum last restarted.
    streak: f64,
    ahead: Vec<f64>,
    gradient_ahead: Vec<f64>,
    next: Vec<f64>,
}

impl Accelerated {
    /// Starts at the anchor, with what the steps on an `earlier` model had learnt, and gives the set its metric.
    pub fn new(oracles: &mut Oracles, hessian: Hessian, anchor: &Anchor, earlier: Option<Self>) -> Self {
        let Oracles { set, context, phases, .. } = oracles;
        timed(&mut phases.preconditioner, || {
            let zeros = || vec![0.0; anchor.point.len()];
            let mut model = Model::new(hessian, anchor.point.len(), set.size().free > 0, context);
            let mut diagonal = model.diagonal();
            set.even_out(&mut diagonal);
            let (multiple, effort, mut velocity, streak) = match earlier {
                Some(earlier) => (earlier.multiple, earlier.effort, earlier.velocity, earlier.streak),
                None => (HEADROOM * model.largest_eigenvalue(&diagonal, context).max(0.5), 1, zeros(), 0.0),
            };
            scale(&mut diagonal, multiple);
            set.set_metric(Preconditioner::diagonal(&diagonal));
            let mut acceleration = zeros();
            if streak > 0.0 {
                model.multiply(&mut velocity, &mut acceleration, context);
            }
            let (point, gradient) = (anchor.point.clone(), zeros());
            let (ahead, gradient_ahead, next) = (zeros(), zeros(), zeros());
            let mut steps = Self {
                model,
                diagonal,
                multiple,
                effort,
                point,
                gradient,
                velocity,
                acceleration,
                streak,
                ahead,
                gradient_ahead,
                next,
            };
            steps.move_to(anchor);
            steps
        })
    }

    /// Sweeps more while the repairs lag behind the steps, and less while they wait for them.
    pub fn balance(&mut self, gap: &Gap) {
        let share = gap.unsettled / gap.of_steps;
        if share > LAGGING {
            self.effort = (2 * self.effort).min(MOST_EFFORT);
        } else if share < WAITING {
            self.effort = self.effort.div_ceil(2);
        }
    }

    /// Moves to a new anchor. Momentum only makes sense if that is where the steps had got to.
    pub fn move_to(&mut self, anchor: &Anchor) {
        if self.point != anchor.point {
            self.point.clone_from(&anchor.point);
            self.streak = 0.0;
        }
        self.gradient.clone_from(&anchor.gradient);
        if let (Some(intercept), Some(last)) = (&self.model.intercept, self.point.last_mut()) {
            *last += intercept.minimise(&mut self.gradient).0;
        }
    }

    /// The change of the model's value from `anchor`, and `s' H s` for that step `s`.
    pub fn change_from(&self, anchor: &Anchor) -> (f64, f64) {
        (0..self.point.len()).fold((0.0, 0.0), |(change, bend), at| {
            let (step, from, to) =
                (self.point[at] - anchor.point[at], anchor.gradient[at], self.gradient[at]);
            (change + 0.5 * (to + from) * step, bend + (to - from) * step)
        })
    }

    pub fn step(&mut self, oracles: &mut Oracles) -> Repair {
        let momentum = self.streak / (self.streak + 3.0);
        for at in 0..self.point.len() {
            self.ahead[at] = self.point[at] + momentum * self.velocity[at];
            self.gradient_ahead[at] = self.gradient[at] + momentum * self.acceleration[at];
        }
        self.next.clone_from(&self.ahead);
        let mut repair = oracles.repair_step(&mut self.next, &self.gradient_ahead, self.effort);
        repair.work += (self.model.hessian.product_cost() + 10 * self.point.len()) as f64;

        self.velocity
            .iter_mut()
            .zip(&self.next)
            .zip(&self.point)
            .for_each(|((velocity, next), point)| *velocity = next - point);
        timed(&mut oracles.phases.gradient, || {
            self.model.multiply(&mut self.velocity, &mut self.acceleration, oracles.context)
        });
        add_scaled(&mut self.point, 1.0, &self.velocity);

        let (mut length, mut curvature, mut along_momentum) = (0.0, 0.0, 0.0);
        for at in 0..self.point.len() {
            self.gradient[at] += self.acceleration[at];
            let stride = self.next[at] - self.ahead[at];
            length += self.diagonal[at] * stride * stride;
            curvature += stride * (self.gradient[at] - self.gradient_ahead[at]);
            along_momentum += self.diagonal[at] * stride * self.velocity[at];
        }
        self.streak = if along_momentum < 0.0 { 0.0 } else { self.streak + 1.0 };
        // Momentum is stable up to 4/3 of the bound. The margin also keeps rounding from raising it.
        if curvature > 1.2 * length && self.is_beyond_rounding(length) {
            scale(&mut self.diagonal, HEADROOM * curvature / length);
            self.multiple *= HEADROOM * curvature / length;
            oracles.set.set_metric(Preconditioner::diagonal(&self.diagonal));
        }
        repair
    }

    fn is_beyond_rounding(&self, squared_length: f64) -> bool {
        let terms = self.point.iter().zip(&self.gradient).zip(&self.diagonal);
        squared_length
            > 1e-28
                * terms
                    .map(|((value, slope), entry)| entry * value * value + slope * slope / entry)
                    .sum::<f64>()
    }
}
