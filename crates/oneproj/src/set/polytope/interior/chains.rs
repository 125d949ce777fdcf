//! Mehrotra's predictor and corrector, for chains: programs whose rows and Hessian form a narrow [`Band`].
//!
//! A step then costs a few sweeps. It proves nothing about emptiness, and gives up on what it cannot solve.

use super::band::{Band, WIDEST};
use super::{Optimum, Program, TOLERANCE};
use crate::linalg::vector::{add_scaled, dot, max_abs};

const MOST_ITERATIONS: usize = 200;
/// The share of the way to the boundary that a step goes.
const BOLDNESS: f64 = 0.995;
/// The weight of an equality, and the most of any row. The rounding of a dependent row, squared, must
/// vanish beside its inverse, which in turn must vanish beside the `n^-4` of a chain's flattest bend.
const RIGID: f64 = 1e24;

/// The share of the tolerance that is left for what only rounding can miss: large multipliers magnify it.
const STRICTER: f64 = 1e-2;
/// The share of their worst case at which the multipliers start. Too few cost many more steps than too many.
const FIRST_FORCE: f64 = 1e-2;

pub fn solve(program: &Program, width: usize) -> Option<Optimum> {
    // Along k-th differences, the multipliers are k-fold sums of the forces.
    let force = (FIRST_FORCE * (program.linear.len() as f64).powi(width.min(4) as i32 - 1)).max(1.0);
    match width {
        ..=2 => Path::<2>::new(program, force).follow(),
        3 => Path::<3>::new(program, force).follow(),
        4 => Path::<4>::new(program, force).follow(),
        _ => Path::<WIDEST>::new(program, force).follow(),
    }
}

/// The central path `H x + q + A' y = 0`, `A x + s = b`, `s y = mu`. An equality keeps `s = 0`.
struct Path<'a, const W: usize> {
    program: &'a Program,
    band: Band<W>,
    linear: Vec<f64>,
    at: Optimum,
    step: Optimum,
    /// The misses of the first two equations, negated.
    forces: Vec<f64>,
    gaps: Vec<f64>,
    /// The change that a step should make to each `s y`.
    aims: Vec<f64>,
}

impl<'a, const W: usize> Path<'a, W> {
    fn new(program: &'a Program, force: f64) -> Self {
        let (mut linear, rows) = (program.linear.clone(), program.limits.len());
        let border = linear.len() - 1;
        linear.splice(border..border, [0.0; W]);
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
        let band = Band::new(&program.normals, &program.hessian);
        let (forces, gaps, aims) = (linear.clone(), vec![0.0; rows], vec![0.0; rows]);
        Self { program, band, at, step, linear, forces, gaps, aims }
    }

    fn follow(mut self) -> Option<Optimum> {
        let (free, rows) = (self.program.equalities, self.gaps.len());
        for _ in 0..MOST_ITERATIONS {
            let error = self.assess();
            if !error.is_finite() {
                break;
            } else if error <= TOLERANCE {
                let border = self.program.linear.len() - 1;
                self.at.point.drain(border..border + W);
                return Some(self.at);
            }
            let Optimum { slacks, multipliers, .. } = &self.at;
            let weights = multipliers.iter().zip(slacks).skip(free).map(|(y, s)| (y / s).min(RIGID));
            self.band.factor(std::iter::repeat_n(RIGID, free).chain(weights));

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
        let curvature = self.band.add_forces(point, multipliers, &mut self.forces);
        self.forces.iter_mut().for_each(|force| *force = -*force);
        self.band.measure(point, &mut self.gaps);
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
        self.band.solve(&mut step.point, &mut step.multipliers);
        let mut fastest = 0.0_f64;
        for row in free..self.gaps.len() {
            let (slack, multiplier) = (at.slacks[row], at.multipliers[row]);
            step.slacks[row] = (self.aims[row] - slack * step.multipliers[row]) / multiplier;
            fastest = fastest.max(-step.slacks[row] / slack).max(-step.multipliers[row] / multiplier);
        }
        fastest.recip()
    }
}
