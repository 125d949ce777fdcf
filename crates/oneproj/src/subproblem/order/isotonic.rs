//! A step on an order as isotonic regression: the least `sum weight (x - target)^2` within the order and the bounds.

use crate::linalg::vector::dot;
use crate::subproblem::constraints::Step;

/// The bounds of a coordinate that has none.
pub const FREE: [f64; 2] = [f64::NEG_INFINITY, f64::INFINITY];

pub struct Isotonic<'a> {
    scales: &'a [f64],
    start: &'a [f64],
    gradient: &'a [f64],
    /// Empty if there are none.
    bounds: &'a [[f64; 2]],
}

impl<'a> Isotonic<'a> {
    pub fn new(step: &Step<'a>, bounds: &'a [[f64; 2]]) -> Self {
        Self { scales: &step.preconditioner.scales, start: step.start, gradient: step.gradient, bounds }
    }

    /// Whether the numbers are far from overflow.
    pub fn is_in_range(&self) -> bool {
        let [start, gradient, scales] =
            [self.start, self.gradient, self.scales].map(|vector| dot(vector, vector));
        (start * scales + gradient).is_finite()
    }

    #[inline]
    pub fn weight(&self, node: usize) -> f64 {
        self.scales[node] * self.scales[node]
    }

    #[inline]
    pub fn target(&self, node: usize) -> f64 {
        self.start[node] - self.gradient[node] / self.weight(node)
    }

    /// The force with which `node` pulls upwards at `level`.
    #[inline]
    pub fn pull(&self, node: usize, level: f64) -> f64 {
        self.weight(node) * (self.start[node] - level) - self.gradient[node]
    }

    #[inline]
    pub fn bounds(&self, node: usize) -> [f64; 2] {
        self.bounds.get(node).copied().unwrap_or(FREE)
    }
}

#[inline]
pub fn intersection(a: [f64; 2], b: [f64; 2]) -> [f64; 2] {
    [if a[0] > b[0] { a[0] } else { b[0] }, if a[1] < b[1] { a[1] } else { b[1] }]
}

/// Of some `[weight, target]`. A second pass corrects the rounding of the first, so equal targets are their own mean.
pub fn mean(terms: impl Iterator<Item = [f64; 2]> + Clone) -> f64 {
    let about = |base: f64| {
        let add = |(sum, total), [weight, target]: [f64; 2]| (sum + weight * (target - base), total + weight);
        let (sum, total): (f64, f64) = terms.clone().fold((0.0, 0.0), add);
        base + sum / total
    };
    about(about(0.0))
}
