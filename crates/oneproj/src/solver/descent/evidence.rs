//! What a residual `r`, the gradient plus a normal of the set, says of the gap.
//!
//! With a modulus `beta` of strong convexity, the gap is at most `|r|^2 / (2 beta)`, and on a set of diameter
//! `D` at most `|r| D`. Both are proofs. In any case
//! it is at most `|r| |x - x*|`, and the size of the point stands in for that distance. A nearly flat direction
//! could hide a long way to go behind a tiny slope. So that estimate counts only if the proof would also hold for
//! `beta = eps L`, the least curvature that double precision can show beside `L`, or if `r` is only noise.

use crate::gap;
use crate::linalg::vector::dot;
use crate::solver::fista::ROUNDING;
use crate::solver::termination::Termination;

/// The entries of a long vector that stay in the nearest cache between two loops over them.
pub const CHUNK: usize = 512;

fn bound(length: f64, modulus: f64) -> f64 {
    if modulus > 0.0 { length * length / (2.0 * modulus) } else { f64::INFINITY }
}

pub struct Evidence {
    strong_convexity: f64,
    diameter: f64,
    /// The largest magnitude that each coordinate of the gradient has had.
    slopes: Vec<f64>,
    /// Their norm.
    pub steepest: f64,
}

/// The gaps of one residual, before they are divided by their scale.
pub struct Gaps {
    pub scale: f64,
    /// Infinite without a modulus or a diameter.
    pub proven: f64,
    pub estimated: f64,
    /// What a nearly flat direction could hide.
    hidden: f64,
    /// Whether every coordinate has lost most of its slope. One in tiny units can be flatter than any direction.
    /// It is not looked into while the estimate is too large anyway.
    is_even: bool,
}

impl Evidence {
    pub fn new(dim: usize, strong_convexity: f64, diameter: f64) -> Self {
        Self { strong_convexity, diameter, slopes: vec![0.0; dim], steepest: 0.0 }
    }

    pub fn note(&mut self, gradient: &[f64]) {
        let larger = |most: f64, slope: f64| if slope > most { slope } else { most };
        let mut squares = 0.0;
        for (slopes, gradient) in self.slopes.chunks_mut(CHUNK).zip(gradient.chunks(CHUNK)) {
            slopes.iter_mut().zip(gradient).for_each(|(most, slope)| *most = larger(*most, slope.abs()));
            squares += dot(slopes, slopes);
        }
        self.steepest = squares.sqrt();
    }

    /// The gap that a residual of this `length` proves.
    pub fn proven(&self, length: f64) -> f64 {
        bound(length, self.strong_convexity).min(length * self.diameter)
    }

    /// For a `residual` of this `length`, at a point of this `size` and `value`, near which the steps have met this `curvature`.
    pub fn gaps(
        &self,
        (length, residual): (f64, impl Iterator<Item = f64>),
        (size, value): (f64, Option<f64>),
        curvature: f64,
        termination: &Termination,
    ) -> Gaps {
        let (share, steepest) = (termination.tol.sqrt(), self.steepest);
        let rounding = ROUNDING * steepest;
        // The objective has never depended on a coordinate without a slope, so what is left there is the set's doing.
        let is_spent = |(left, most): (f64, &f64)| *most == 0.0 || left.abs() <= share * most + rounding;
        // Without values the optimum may as well be zero, where the gap is at its strictest.
        let strictest = gap::scale(0.0, steepest * size);
        let scale = value.map_or(strictest, |value| termination.scale(value));
        let is_even = length * size <= termination.tol * scale && residual.zip(&self.slopes).all(is_spent);
        Gaps {
            scale,
            proven: self.proven(length),
            estimated: length * size,
            hidden: bound(length, f64::EPSILON * curvature),
            is_even,
        }
    }
}

impl Gaps {
    /// The relative gap that there is proof or evidence of.
    pub fn supported(&self, hides_nothing: bool) -> f64 {
        let evident = if hides_nothing { self.estimated } else { self.estimated.max(self.hidden) };
        let gap = if self.is_even { self.proven.min(evident) } else { self.proven };
        if gap == 0.0 { 0.0 } else { gap / self.scale }
    }

    /// The relative gap to show while the run goes on.
    pub fn predicted(&self) -> f64 {
        self.proven.min(self.estimated) / self.scale
    }

    /// Puts the gaps of an exact projection with this `value` to the test. The steps have ruled out a flat
    /// direction, which the projection's own noise would bring back in doubt.
    pub fn test(&self, value: Option<f64>, termination: &mut Termination) -> bool {
        let bound = value.map(|value| value - self.proven - ROUNDING * value.abs());
        termination.test(value, bound) || self.supported(true) <= termination.tol
    }
}
