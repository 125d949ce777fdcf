//! The accelerated gradient method: FISTA, with O'Donoghue and Candes's restarts and a measured curvature.
//!
//! ```text
//! x' = restore(y - (L D)^-1 grad f(y)),   y' = x' + momentum (x' - x),   momentum = k / (k + 3)
//! ```
//!
//! `k` counts the steps since momentum last pointed uphill. `L`, the `curvature`, follows the change of the
//! gradient from `y` to `y'`, so no value of `f` is needed. `D` is a diagonal preconditioner, or the identity.
//! `L (y - x')` is the *residual*: what is left of the gradient once the set has pushed back.
//!
//! The caller owns the two oracles, and takes a step so:
//!
//! 1. Write `x'` into `next`, as by [`descend`](Fista::descend) and then a repair or a projection.
//! 2. [`extrapolate`](Fista::extrapolate), which moves `x'` to `point` and leaves `y'` in `next`.
//! 3. Write the gradient at `y'` into `next_gradient`, and [`advance`](Fista::advance).
//!
//! On a quadratic with the Hessian `H`, set `is_quadratic` and `diagonal`. No step is then taken back, and `L`
//! changes only by a rare rise, after which the set needs its new preconditioner `L D`. In 1, copy `base` and let
//! the set take the step along `gradient`. Before 2, form `a = H (next - point)`, the step's one product, and add
//! it to the gradient `g` that the caller keeps for `point`. The gradient in 3 is then `g + momentum a`. To go on
//! under another model, rewrite `gradient` for `base` and set the fields anew, which keeps the momentum.

use std::mem::swap;

/// The share of a point's length under which a move is rounding.
pub const ROUNDING: f64 = 1e-13;
/// Momentum is stable while no curvature exceeds `4/3 L`. This is the margin kept, or allowed on a quadratic.
const SAFETY: f64 = 1.3;
/// How `L` falls in a step that meets less curvature.
const RELAXATION: f64 = 0.95;
/// A curvature this many times `L`, or as far below it, shows `L` to be no more than a guess.
const FAR: f64 = 6.0;

pub struct Fista {
    /// `x`.
    pub point: Vec<f64>,
    /// `y`, and its gradient.
    pub base: Vec<f64>,
    pub gradient: Vec<f64>,
    /// In turn `x'` and `y'`, and the gradient at `y'`. Between steps both are free for scratch.
    pub next: Vec<f64>,
    pub next_gradient: Vec<f64>,
    /// `L`.
    pub curvature: f64,
    /// `D`, or empty for the identity.
    pub diagonal: Vec<f64>,
    pub is_quadratic: bool,
    /// `k`.
    streak: f64,
    /// How often `L` has had to rise. `None` before the first step.
    rises: Option<u32>,
}

/// The inner products of a step `s` and the change `d` of the gradient along it.
#[derive(Clone, Copy, Default)]
pub struct Secant {
    /// `s' D s`, `s' d` and `d' D^-1 d`.
    pub step: f64,
    pub cross: f64,
    pub change: f64,
    /// The rise of `f`, by the trapezoid rule.
    rise: f64,
    /// `y' D y` at the start of the step.
    length: f64,
}

impl Fista {
    /// Stands at `start`, which is in `next`. Write its gradient and [`settle`](Self::settle) before the first step.
    pub fn new(start: Vec<f64>, curvature: f64) -> Self {
        let [gradient, next_gradient] = [(); 2].map(|()| vec![0.0; start.len()]);
        Self {
            base: start.clone(),
            next: start.clone(),
            point: start,
            gradient,
            next_gradient,
            curvature,
            diagonal: Vec::new(),
            is_quadratic: false,
            streak: 0.0,
            rises: None,
        }
    }

    fn weight(&self, at: usize) -> f64 {
        self.diagonal.get(at).copied().unwrap_or(1.0)
    }

    /// Writes the gradient step from `y` for this `curvature` into `next`, where `D` is the identity.
    pub fn descend(&mut self, curvature: f64) {
        let size = curvature.recip();
        let steps = self.next.iter_mut().zip(&self.base).zip(&self.gradient);
        steps.for_each(|((next, base), slope)| *next = base - size * slope);
    }

    /// Takes `next` as `x'` and leaves `y'` there. Returns the momentum, which is at most `most`.
    pub fn extrapolate(&mut self, most: f64) -> f64 {
        let slope =
            |at: usize| self.weight(at) * (self.base[at] - self.next[at]) * (self.next[at] - self.point[at]);
        if (0..self.next.len()).map(slope).sum::<f64>() > 0.0 {
            self.restart();
        }
        let momentum = (self.streak / (self.streak + 3.0)).min(most);
        self.streak += 1.0;
        for (new, old) in self.next.iter_mut().zip(&mut self.point) {
            (*new, *old) = (*new + momentum * (*new - *old), *new);
        }
        momentum
    }

    /// Drops the momentum of the next step.
    pub fn restart(&mut self) {
        self.streak = 0.0;
    }

    /// From `base` to `next`.
    pub fn secant(&self) -> Secant {
        (0..self.next.len()).fold(Secant::default(), |sum, at| {
            let (step, change) = (self.next[at] - self.base[at], self.next_gradient[at] - self.gradient[at]);
            Secant {
                step: sum.step + step * step * self.weight(at),
                cross: sum.cross + step * change,
                change: sum.change + change * change / self.weight(at),
                rise: sum.rise + step * (self.gradient[at] + 0.5 * change),
                length: sum.length + self.base[at].powi(2) * self.weight(at),
            }
        })
    }

    /// Makes `next` the base.
    pub fn settle(&mut self) {
        swap(&mut self.base, &mut self.next);
        swap(&mut self.gradient, &mut self.next_gradient);
    }

    /// Adapts `L`, and settles on `y'` unless the way there went uphill through more curvature than `L`.
    /// Returns the secant of a step that stands.
    pub fn advance(&mut self) -> Option<Secant> {
        let secant @ Secant { step, cross, change, rise, length } = self.secant();
        let (allowed, met) = (self.curvature, (change / step).sqrt());
        if !self.is_quadratic && (!change.is_finite() || (rise > 0.0 && cross > allowed * step)) {
            // An exponential's curvature out there says little of that nearby.
            self.adapt(met.min(FAR * allowed));
            self.point.copy_from_slice(&self.base);
            self.restart();
            return None;
        }
        if step > ROUNDING * ROUNDING * length {
            self.adapt(met);
        }
        self.settle();
        Some(secant)
    }

    /// `met` lies between the mean curvature along a step and the largest, to which it leans as a
    /// stiff direction starts to swing. Each such swing makes `L` slower to fall again.
    fn adapt(&mut self, met: f64) {
        let allowed = self.curvature;
        (self.curvature, self.rises) = match self.rises {
            _ if self.is_quadratic => (if met > SAFETY * allowed { met } else { allowed }, None),
            // The first gradient leans to the stiff directions already, so it needs no margin.
            None => (met.max(RELAXATION * allowed), Some(0)),
            Some(rises) if SAFETY * met > allowed => (SAFETY * met, Some(rises + 1)),
            Some(0) if FAR * met < allowed => (allowed / 2.0, Some(0)),
            Some(rises) => (RELAXATION.powf(f64::from(rises + 1).recip()) * allowed, Some(rises)),
        };
    }
}

#[cfg(test)]
mod tests {
    use super::Fista;
    use crate::linalg::vector::{add_scaled, difference, distance};

    /// A chain of springs in uneven units, where `x >= 0` holds every third coordinate at zero.
    #[test]
    fn a_preconditioned_quadratic_takes_one_product_a_step_from_too_low_a_curvature() {
        let dim = 60;
        let unit = |at: usize| 10f64.powi(at as i32 % 4);
        let multiply = |vector: &[f64]| -> Vec<f64> {
            let scaled = |at: usize| vector.get(at).map_or(0.0, |value| unit(at) * value);
            (0..dim)
                .map(|at| unit(at) * (2.0 * scaled(at) - scaled(at + 1) - scaled(at.wrapping_sub(1))))
                .collect()
        };
        let optimum: Vec<_> = (0..dim).map(|at| (at % 3) as f64 / unit(at)).collect();
        let normal: Vec<_> = (0..dim).map(|at| f64::from(at % 3 == 0) * unit(at)).collect();
        let mut gradient = difference(&normal, &multiply(&optimum));

        let mut fista = Fista::new(vec![0.0; dim], 0.3);
        (fista.is_quadratic, fista.diagonal) = (true, (0..dim).map(|at| 2.0 * unit(at).powi(2)).collect());
        fista.gradient.clone_from(&gradient);
        for _ in 0..100 {
            let step = |at: usize| fista.gradient[at] / (fista.curvature * fista.diagonal[at]);
            fista.next = (0..dim).map(|at| (fista.base[at] - step(at)).max(0.0)).collect();
            let change = multiply(&difference(&fista.next, &fista.point));
            add_scaled(&mut gradient, 1.0, &change);
            let momentum = fista.extrapolate(1.0);
            fista.next_gradient.clone_from(&gradient);
            add_scaled(&mut fista.next_gradient, momentum, &change);
            assert!(fista.advance().is_some());
        }
        assert!(distance(&fista.point, &optimum) < 1e-9 && fista.curvature <= 2.0, "{}", fista.curvature);
    }
}
