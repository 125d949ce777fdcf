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

use super::oracles::{Anchor, Oracles};
use crate::context::Context;
use crate::linalg::vector::{dot, norm, scale};
use crate::linalg::{Hessian, Metric};
use crate::method::timed;
use crate::set::Repair;
use crate::set::polytope::sweeps::knob;

/// Power steps that estimate how far the diagonal must be raised. Steps that find more curvature raise it further.
const POWER_STEPS: usize = 6;
/// The margin by which the metric exceeds the curvature that was seen.
const HEADROOM: f64 = 1.1;

pub struct Accelerated {
    pub hessian: Hessian,
    diagonal: Vec<f64>,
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
    spare: Vec<f64>,
}

impl Accelerated {
    /// Starts at the anchor, and gives the set its metric.
    pub fn new(oracles: &mut Oracles, hessian: Hessian, anchor: &Anchor) -> Self {
        let zeros = || vec![0.0; anchor.point.len()];
        let diagonal = timed(&mut oracles.phases.preconditioner, || bound(&hessian, oracles.context));
        oracles.set.set_metric(Metric::diagonal(&diagonal));
        Self {
            hessian,
            diagonal,
            point: anchor.point.clone(),
            gradient: anchor.gradient.clone(),
            velocity: zeros(),
            acceleration: zeros(),
            streak: 0.0,
            ahead: zeros(),
            gradient_ahead: zeros(),
            next: zeros(),
            spare: Vec::new(),
        }
    }

    /// Takes over the momentum of steps on an earlier model.
    pub fn inherit(&mut self, earlier: Self, context: &Context) {
        (self.velocity, self.streak) = (earlier.velocity, earlier.streak);
        self.hessian.multiply(&self.velocity, &mut self.acceleration, &mut self.spare, &context.threads);
    }

    /// Moves to a new anchor. Momentum only makes sense if that is where the steps had got to.
    pub fn move_to(&mut self, anchor: &Anchor) {
        if self.point != anchor.point {
            self.point.clone_from(&anchor.point);
            self.streak = 0.0;
        }
        self.gradient.clone_from(&anchor.gradient);
    }

    pub fn step(&mut self, oracles: &mut Oracles) -> Repair {
        let momentum = (self.streak / (self.streak + knob("MOM", 3.0))).min(knob("BETA", 1.0));
        for at in 0..self.point.len() {
            self.ahead[at] = self.point[at] + momentum * self.velocity[at];
            self.gradient_ahead[at] = self.gradient[at] + momentum * self.acceleration[at];
        }
        self.next.clone_from(&self.ahead);
        let mut repair = oracles.repair_step(&mut self.next, &self.gradient_ahead);
        repair.work += (self.hessian.product_cost() + 10 * self.point.len()) as f64;

        self.velocity
            .iter_mut()
            .zip(&self.next)
            .zip(&self.point)
            .for_each(|((velocity, next), point)| *velocity = next - point);
        timed(&mut oracles.phases.gradient, || {
            self.hessian.multiply(
                &self.velocity,
                &mut self.acceleration,
                &mut self.spare,
                &oracles.context.threads,
            );
        });
        std::mem::swap(&mut self.point, &mut self.next);

        let (mut length, mut curvature, mut along_momentum) = (0.0, 0.0, 0.0);
        for at in 0..self.point.len() {
            self.gradient[at] += self.acceleration[at];
            let stride = self.point[at] - self.ahead[at];
            length += self.diagonal[at] * stride * stride;
            curvature += stride * (self.gradient[at] - self.gradient_ahead[at]);
            along_momentum += self.diagonal[at] * stride * self.velocity[at];
        }
        self.streak = if along_momentum < 0.0 { 0.0 } else { self.streak + 1.0 };
        // Momentum is stable up to 4/3 of the bound. The margin also keeps rounding from raising it.
        if curvature > 1.2 * length && self.is_beyond_rounding(length) {
            scale(&mut self.diagonal, HEADROOM * curvature / length);
            oracles.set.set_metric(Metric::diagonal(&self.diagonal));
            if knob("TRACE", 0.0) > 0.0 {
                eprintln!("raise {}", curvature / length);
            }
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

/// The Hessian's diagonal. A coordinate without curvature still needs a unit, and borrows a small one.
pub fn positive_diagonal(hessian: &Hessian) -> Vec<f64> {
    let mut diagonal = hessian.diagonal();
    let mut positive: Vec<f64> = diagonal.iter().copied().filter(|&entry| entry > 1e-290).collect();
    let decile = positive.len() / 10;
    let small =
        if positive.is_empty() { 1.0 } else { *positive.select_nth_unstable_by(decile, f64::total_cmp).1 };
    diagonal.iter_mut().filter(|entry| **entry <= 1e-290).for_each(|entry| *entry = small);
    diagonal
}

/// A multiple of the Hessian's diagonal that bounds the Hessian.
fn bound(hessian: &Hessian, context: &mut Context) -> Vec<f64> {
    let mut diagonal = positive_diagonal(hessian);
    let (mut product, mut spare) = (vec![0.0; diagonal.len()], Vec::new());
    let lump = knob("LUMP", 0.0);
    if lump > 0.0 {
        let v: Vec<f64> = diagonal.iter().map(|d| if lump == 1.0 { 1.0 } else { d.sqrt().recip() }).collect();
        hessian.multiply(&v, &mut product, &mut spare, &context.threads);
        for j in 0..v.len() {
            diagonal[j] = diagonal[j].max(product[j] / v[j]);
        }
    }
    // Data are often positive, and then so is the top eigenvector.
    let mut vector: Vec<f64> = diagonal.iter().map(|_| 0.5 + context.uniform()).collect();
    let mut largest = 0.0;
    for _ in 0..POWER_STEPS {
        let length = norm(&vector).max(f64::MIN_POSITIVE);
        vector.iter_mut().zip(&diagonal).for_each(|(value, entry)| *value /= length * entry.sqrt());
        hessian.multiply(&vector, &mut product, &mut spare, &context.threads);
        largest = dot(&vector, &product);
        vector
            .iter_mut()
            .zip(&product)
            .zip(&diagonal)
            .for_each(|((value, product), entry)| *value = product / entry.sqrt());
    }
    if knob("TRACE", 0.0) > 0.0 {
        eprintln!("largest {largest}");
    }
    scale(&mut diagonal, HEADROOM * largest.max(0.5));
    let floor = knob("FLOOR", 0.0) * diagonal.iter().sum::<f64>() / diagonal.len() as f64;
    diagonal.iter_mut().for_each(|d| *d = d.max(floor));
    diagonal
}
