//! Accelerated proximal gradient steps on a multinomial loss, in the metric of each score's own block of the Hessian.
//!
//! The constraints and the L1 terms are each score's own too, so a step is one small projection for each. The gradient
//! is extrapolated along with the point, so it takes one pass.

use super::line_search::Iterate;
use super::trial::Halt;
use crate::glm::joint::Multinomial;
use crate::linalg::vector::{add_scaled, difference, dot};
use crate::report::Status;
use crate::run::{Run, timed};
use crate::subproblem::rounding::FEASIBLE;
use crate::subproblem::{Constraints, Projection, Projector};

/// The first multiple of the blocks. Where each class has a score, twice them bounds the Hessian at their own point.
const FIRST_STIFFNESS: f64 = 1.5;
/// The range of its growth after a step that met more curvature than the metric has.
const GROWTH: [f64; 2] = [1.3, 8.0];
/// A rise of the objective by less than this share may be rounding.
const NOISE: f64 = 1e-12;
const MOST_TRIALS: usize = 40;

pub struct Proximal<'a> {
    each: &'a Constraints<'a>,
    projectors: Vec<Projector<'a>>,
    width: usize,
    /// The iterate before this one, and the steps since momentum last began.
    behind: Option<(Iterate, f64)>,
    /// Whether the iterate is.
    pub is_feasible: bool,
}

impl<'a> Proximal<'a> {
    /// At zero, for so many scores of `dim` coordinates in all.
    pub fn new(each: &'a Constraints<'a>, count: usize, dim: usize) -> Self {
        let (projectors, width) = ((0..count).map(|_| Projector::new(each.view())).collect(), dim / count);
        Self { each, projectors, width, behind: None, is_feasible: each.admit(&vec![0.0; width]) }
    }

    pub fn step(
        &mut self,
        objective: &mut Multinomial,
        from: &Iterate,
        is_renewed: bool,
        run: &mut Run,
    ) -> Result<Iterate, Halt> {
        if is_renewed {
            self.stiffen(objective, FIRST_STIFFNESS);
        }
        if !self.is_feasible {
            let to = self.project(objective, from.point.clone(), &vec![0.0; from.point.len()], run)?;
            self.is_feasible = true;
            return Ok(to);
        }
        for _ in 0..MOST_TRIALS {
            let (mut base, mut slope, mut count) = (from.point.clone(), from.gradient.clone(), 0.0);
            if let Some((behind, steps)) = self.behind.take() {
                count = steps;
                add_scaled(&mut base, count / (count + 3.0), &difference(&from.point, &behind.point));
                add_scaled(&mut slope, count / (count + 3.0), &difference(&from.gradient, &behind.gradient));
            }
            let to = self.project(objective, base.clone(), &slope, run)?;
            // The metric times the step is minus this residual.
            let (step, (residual, _)) =
                (difference(&to.point, &base), self.residual(objective, &to.point, &slope));
            let excess = dot(&difference(&to.gradient, &slope), &step) / -dot(&residual, &step);
            let has_fallen = to.is_finite() && to.evaluation.value <= (1.0 + NOISE) * from.evaluation.value;
            if excess > GROWTH[0] || (!has_fallen && count == 0.0) {
                self.stiffen(objective, if excess < GROWTH[1] { excess.max(GROWTH[0]) } else { GROWTH[1] });
            } else if has_fallen && dot(&residual, &difference(&to.point, &from.point)) < 0.0 {
                self.behind = Some((from.clone(), count + 1.0));
            }
            if has_fallen {
                return Ok(to);
            }
        }
        Err(Halt::Stalled)
    }

    fn stiffen(&mut self, objective: &mut Multinomial, factor: f64) {
        self.projectors.iter_mut().for_each(Projector::restart);
        objective.stiffen(factor);
        self.behind = None;
    }

    /// The end of the step from `point` along `slope`.
    fn project(
        &mut self,
        objective: &mut Multinomial,
        mut point: Vec<f64>,
        slope: &[f64],
        run: &mut Run,
    ) -> Result<Iterate, Halt> {
        run.projections += 1;
        let blocks = point.chunks_mut(self.width).zip(slope.chunks(self.width)).zip(objective.blocks());
        for (projector, ((point, slope), metric)) in self.projectors.iter_mut().zip(blocks) {
            match timed(&mut run.phases.projection, || projector.project(metric, point, slope, &run.context))?
            {
                Projection::Exact => {}
                Projection::Empty { conflict } if !self.is_feasible => {
                    run.conflict = conflict;
                    return Err(Halt::With(Status::Infeasible));
                }
                _ => return Err(Halt::Stalled),
            }
        }
        Ok(timed(&mut run.phases.gradient, || Iterate::at(objective, point, 0.0, &mut run.context))?)
    }

    /// The `gradient` plus the normal of the last multipliers, and their slack at `point`.
    pub fn residual(&mut self, objective: &Multinomial, point: &[f64], gradient: &[f64]) -> (Vec<f64>, f64) {
        let mut residual = vec![0.0; point.len()];
        let blocks = point.chunks(self.width).zip(residual.chunks_mut(self.width)).zip(objective.blocks());
        let each = self.projectors.iter_mut().zip(blocks);
        let slack = each
            .map(|(projector, ((point, normal), metric))| projector.support(metric, point, normal).slack)
            .sum();
        add_scaled(&mut residual, 1.0, gradient);
        (residual, slack)
    }

    /// Whether the constraints allow any multiple of `direction`.
    pub fn recedes(&self, direction: &[f64]) -> bool {
        let cone = self.each.recession_cone();
        direction.chunks(self.width).all(|own| cone.violation(own) <= FEASIBLE * cone.scale(own))
    }

    pub fn violation(&self, point: &[f64]) -> f64 {
        point.chunks(self.width).map(|own| self.each.violation(own)).fold(0.0, f64::max)
    }

    /// Those of each score's own rows in turn.
    pub fn multipliers(&mut self) -> Vec<f64> {
        let rows = self.each.soft().start;
        self.projectors.iter_mut().flat_map(|projector| projector.multipliers()[..rows].to_vec()).collect()
    }
}
