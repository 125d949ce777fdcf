//! L-BFGS on a multinomial loss, under an inverse of each score's own block of the Hessian.

use super::line_search::{Iterate, backtrack};
use super::trial::Halt;
use crate::context::Context;
use crate::glm::joint::Multinomial;
use crate::linalg::vector::{difference, dot};
use crate::run::{Run, timed};
use crate::solver::lbfgs::Secants;

/// The steps for which the blocks keep a scale. Measuring it costs as much as using them.
const STEPS_PER_SCALE: u32 = 4;

#[derive(Default)]
pub struct QuasiNewton {
    secants: Secants,
    /// The factor that makes the blocks' inverse match a recent secant, and the steps since it was measured.
    scale: Option<(f64, u32)>,
}

fn single(vector: &[f64]) -> Vec<f32> {
    vector.iter().map(|&value| value as f32).collect()
}

fn double(vector: &[f32]) -> Vec<f64> {
    vector.iter().map(|&value| f64::from(value)).collect()
}

impl QuasiNewton {
    pub fn step(
        &mut self,
        objective: &mut Multinomial,
        from: &Iterate,
        is_renewed: bool,
        run: &mut Run,
    ) -> Result<Iterate, Halt> {
        self.scale = self
            .scale
            .map(|(scale, age)| (scale, age + 1))
            .filter(|it| it.1 < STEPS_PER_SCALE && !is_renewed);
        let descent =
            timed(&mut run.phases.preconditioner, || self.descent(objective, &from.gradient, &run.context));
        let promised = dot(&from.gradient, &descent);
        let mut evaluate = |point| Iterate::at(objective, point, 0.0, &mut run.context);
        let (to, share) = timed(&mut run.phases.gradient, || {
            let full = evaluate(difference(&from.point, &descent))?;
            backtrack(from, full, promised, &mut evaluate)
        })?;
        let [step, change] =
            [(&to.point, &from.point), (&to.gradient, &from.gradient)].map(|(to, from)| difference(to, from));
        self.secants.push(single(&step), single(&change), 0.0);
        if share > 0.0 && promised >= 0.0 { Ok(to) } else { Err(Halt::Stalled) }
    }

    /// The `gradient` times the inverse Hessian that the secants imply.
    fn descent(&mut self, objective: &Multinomial, gradient: &[f64], context: &Context) -> Vec<f64> {
        let solved = |vector: &[f32]| objective.precondition(double(vector), context);
        let measure = |(change, cross): (&[f32], f64)| (cross / dot(&double(change), &solved(change)), 0);
        self.scale = self.scale.or_else(|| self.secants.newest().map(measure));
        let (scale, mut descent) = (self.scale.map_or(1.0, |it| it.0), single(gradient));
        self.secants.solve(&mut descent, |vector| {
            let solved = solved(vector);
            vector.iter_mut().zip(solved).for_each(|(value, solved)| *value = (scale * solved) as f32);
        });
        double(&descent)
    }
}
