//! Mehrotra's predictor and corrector, over any [`System`] that can solve its steps.
//!
//! It proves nothing about emptiness, and gives up on what it cannot solve.

use super::{Optimum, Program};
use crate::linalg::vector::{add_scaled, dot, max_abs};

const MOST_ITERATIONS: usize = 100;
/// The share of the way to the boundary that a step goes.
const BOLDNESS: f64 = 0.995;
/// The share of the tolerance that is left for what only rounding can miss: large multipliers magnify it.
const STRICTER: f64 = 1e-2;

/// The equations of a step, `[H A'; A -1/w] [x; y] = [f; h]`.
pub trait System {
    /// The zeros that stand before the last coordinate of its vectors.
    const PADDING: usize;
    /// The weight of an equality, and the most of any row.
    const RIGID: f64;
    /// The iterations in which the error must halve.
    const PATIENCE: usize = MOST_ITERATIONS;

    /// Writes `A point`.
    fn measure(&self, point: &[f64], values: &mut [f64]);

    /// Adds `H point + A' multipliers` to `sum`, and returns `point' H point`.
    fn add_forces(&self, point: &[f64], multipliers: &[f64], sum: &mut [f64]) -> f64;

    /// Factors the system with these weights `w`. False if that broke down.
    fn factor(&mut self, weights: impl Iterator<Item = f64>) -> bool;

    /// Turns `forces` and `targets`, which are `f` and `h`, into `x` and `y`.
    fn solve(&mut self, forces: &mut [f64], targets: &mut [f64]);
}

/// The central path `H x + q + A' y = 0`, `A x + s = b`, `s y = mu`. An equality keeps `s = 0`.
pub struct Path<'a, S> {
    program: &'a Program,
    system: S,
    linear: Vec<f64>,
    at: Optimum,
    step: Optimum,
    /// The misses of the first two equations, negated.
    forces: Vec<f64>,
    gaps: Vec<f64>,
    /// The change that a step should make to each `s y`.
    aims: Vec<f64>,
}

impl<'a, S: System> Path<'a, S> {
    /// Starts with multipliers of about `force`. Too little costs many more steps than too much.
    pub fn new(program: &'a Program, system: S, force: f64) -> Self {
        let (mut linear, rows) = (program.linear.clone(), program.limits.len());
        let border = linear.len() - 1;
        linear.splice(border..border, std::iter::repeat_n(0.0, S::PADDING));
        let zeros = || Optimum {
            point: vec![0.0; linear.len()],
            slacks: vec![0.0; rows],
            multipliers: vec![0.0; rows],
        };
        let (mut at, step) = (zeros(), zeros());
        for row in program.equalities..rows {
            at.slacks[row] = program.limits[row].max(1.0);
            at.multipliers[row] = force / at.slacks[row];
        }

        let (forces, gaps, aims) = (linear.clone(), vec![0.0; rows], vec![0.0; rows]);
        Self { program, system, at, step, linear, forces, gaps, aims }
    }

    pub fn follow(mut self, tolerance: f64) -> Option<Optimum> {
        let (free, rows) = (self.program.equalities, self.gaps.len());
        let (mut best, mut waited) = (f64::INFINITY, 0);
        for _ in 0..MOST_ITERATIONS {
            let error = self.assess();
            (best, waited) = if error < 0.5 * best { (error, 0) } else { (best, waited + 1) };
            if !error.is_finite() || waited > S::PATIENCE {
                break;
            } else if error <= tolerance {
                let border = self.program.linear.len() - 1;
                self.at.point.drain(border..border + S::PADDING);
                return Some(self.at);
            }
            let Optimum { slacks, multipliers, .. } = &self.at;
            let weights = multipliers.iter().zip(slacks).skip(free).map(|(y, s)| (y / s).min(S::RIGID));
            if !self.system.factor(std::iter::repeat_n(S::RIGID, free).chain(weights)) {
                break;
            }

            let duality = dot(slacks, multipliers);
            (free..rows).for_each(|row| self.aims[row] = -slacks[row] * multipliers[row]);
            let share = self.direct().min(1.0);
            let step = &self.step;
            let left = (1.0 - share) * duality + share * share * dot(&step.slacks, &step.multipliers);
            let centre = (left / duality).clamp(0.0, 1.0).powi(3) * duality / (rows - free) as f64;
            (free..rows).for_each(|row| self.aims[row] += centre - step.slacks[row] * step.multipliers[row]);
            let share = (BOLDNESS * self.direct()).min(1.0);
            add_scaled(&mut self.at.point, share, &self.step.point);
            add_scaled(&mut self.at.slacks, share, &self.step.slacks);
            add_scaled(&mut self.at.multipliers, share, &self.step.multipliers);
        }
        None
    }

    /// Measures the misses, and returns their sum with the duality gap, each in its own scale.
    fn assess(&mut self) -> f64 {
        let Optimum { point, slacks, multipliers } = &self.at;
        self.forces.copy_from_slice(&self.linear);
        let curvature = self.system.add_forces(point, multipliers, &mut self.forces);
        self.forces.iter_mut().for_each(|force| *force = -*force);
        self.system.measure(point, &mut self.gaps);
        let (size, mut infeasibility) = (max_abs(point).max(1.0), 0.0_f64);
        for ((gap, limit), slack) in self.gaps.iter_mut().zip(&self.program.limits).zip(slacks) {
            *gap = limit - slack - *gap;
            infeasibility = infeasibility.max(gap.abs() / (size + slack));
        }
        let imbalance = max_abs(&self.forces) / (size + STRICTER * max_abs(multipliers));
        let duality = dot(slacks, multipliers) / (0.5 * curvature + dot(&self.linear, point)).abs().max(1.0);
        infeasibility / STRICTER + imbalance + duality
    }

    /// Finds the Newton step towards the aims, and returns the multiple of it that reaches the boundary.
    fn direct(&mut self) -> f64 {
        let (free, at, step) = (self.program.equalities, &self.at, &mut self.step);
        step.point.copy_from_slice(&self.forces);
        step.multipliers.copy_from_slice(&self.gaps);
        (free..self.gaps.len()).for_each(|row| step.multipliers[row] -= self.aims[row] / at.multipliers[row]);
        self.system.solve(&mut step.point, &mut step.multipliers);
        let mut fastest = 0.0_f64;
        for row in free..self.gaps.len() {
            let (slack, multiplier) = (at.slacks[row], at.multipliers[row]);
            step.slacks[row] = (self.aims[row] - slack * step.multipliers[row]) / multiplier;
            fastest = fastest.max(-step.slacks[row] / slack).max(-step.multipliers[row] / multiplier);
        }
        fastest.recip()
    }
}
