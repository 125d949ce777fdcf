//! [Accelerated](Fista), repaired steps on one quadratic model, under a diagonal preconditioner that bounds it.
//!
//! The gradient is exact at the iterate. When the Hessian comes from a sample of the rows, these are
//! variance-reduced mini-batch steps: their noise vanishes as the iterates close in on the optimum.

use super::line_search::Iterate;
use super::model::{Model, NO_CURVATURE};
use crate::context::{Context, Stopped};
use crate::linalg::Preconditioner;
use crate::linalg::vector::{add_scaled, difference, dot, norm};
use crate::run::{Run, timed};
use crate::solver::fista::Fista;
use crate::subproblem::{Exchangeable, Projector, Repair};

/// Keeps a repair cheap and bounded. Constraints that need more need another preconditioner.
const MOST_EFFORT: usize = 8;

pub struct Accelerated {
    fista: Fista,
    exchangeable: Exchangeable,
    /// How hard each repair works.
    effort: usize,
    /// The model's gradient at the point.
    pub gradient: Vec<f64>,
    /// The last step, and its product with the Hessian.
    step: Vec<f64>,
    change: Vec<f64>,
}

/// The largest curvature of `model` relative to `diagonal`, from below, by a few steps of the power method.
fn largest_eigenvalue(model: &mut Model, diagonal: &[f64], context: &mut Context) -> f64 {
    // Data are often positive, and then so is the top eigenvector.
    let mut vector: Vec<f64> = diagonal.iter().map(|_| 0.5 + context.uniform()).collect();
    let mut product = vec![0.0; diagonal.len()];
    (0..5).fold(0.0, |_, _| {
        let length = norm(&vector).max(NO_CURVATURE.sqrt());
        vector.iter_mut().zip(diagonal).for_each(|(value, entry)| *value /= length * entry.sqrt());
        model.multiply(&mut vector, &mut product, context);
        let largest = dot(&vector, &product);
        vector
            .iter_mut()
            .zip(&product)
            .zip(diagonal)
            .for_each(|((value, product), entry)| *value = product / entry.sqrt());
        largest
    })
}

impl Accelerated {
    pub fn new(projector: &Projector, start: &[f64]) -> Self {
        let (mut fista, [gradient, step, change]) =
            (Fista::new(start.to_vec(), 0.0), [(); 3].map(|()| vec![0.0; start.len()]));
        fista.is_quadratic = true;
        Self {
            fista,
            exchangeable: Exchangeable::of(&projector.constraints),
            effort: 1,
            gradient,
            step,
            change,
        }
    }

    pub fn point(&self) -> &[f64] {
        &self.fista.point
    }

    /// Goes on under a new `model`, whose preconditioner it raises to bound the Hessian.
    pub fn adopt(&mut self, model: &mut Model, iterate: &Iterate, context: &mut Context) {
        let fista = &mut self.fista;
        fista.diagonal = model.preconditioner.scales.iter().map(|scale| scale * scale).collect();
        self.exchangeable.even_out(&mut fista.diagonal);
        if fista.curvature == 0.0 {
            fista.curvature = 1.1 * largest_eigenvalue(model, &fista.diagonal, context).max(0.5);
        } else {
            let mut ahead = difference(&fista.base, &fista.point);
            model.multiply(&mut ahead, &mut fista.gradient, context);
            fista
                .base
                .iter_mut()
                .zip(&fista.point)
                .zip(ahead)
                .for_each(|((base, point), ahead)| *base = point + ahead);
            self.gradient.fill(0.0);
        }
        self.precondition(model);
        self.move_to(model, iterate);
    }

    fn precondition(&self, model: &mut Model) {
        let diagonal: Vec<f64> =
            self.fista.diagonal.iter().map(|entry| self.fista.curvature * entry).collect();
        model.preconditioner = Preconditioner::diagonal(&diagonal);
    }

    /// Sweeps more while complementarity is most of the gap, and less while it is a small `share`.
    pub fn balance(&mut self, share: f64) {
        if share > 0.7 {
            self.effort = (2 * self.effort).min(MOST_EFFORT);
        } else if share < 0.1 {
            self.effort = self.effort.div_ceil(2);
        }
    }

    /// Moves to a new iterate. Momentum only makes sense if that is where the steps had got to, but for the intercept.
    pub fn move_to(&mut self, model: &Model, iterate: &Iterate) {
        let (Fista { point, base, gradient: at_base, .. }, last) =
            (&self.fista, iterate.point.len() - usize::from(model.intercept.is_some()));
        let ahead = (point[..last] == iterate.point[..last])
            .then(|| (difference(base, point), difference(at_base, &self.gradient)));
        let fista = &mut self.fista;
        fista.point.clone_from(&iterate.point);
        self.gradient.clone_from(&iterate.gradient);
        model.settle_intercept(&mut fista.point, &mut self.gradient);
        fista.base.clone_from(&fista.point);
        fista.gradient.clone_from(&self.gradient);
        match ahead {
            Some((step, change)) => {
                add_scaled(&mut fista.base, 1.0, &step);
                add_scaled(&mut fista.gradient, 1.0, &change);
            }
            None => fista.restart(),
        }
    }

    /// The change of the model's value from `iterate`, and `s' H s` for that step `s`.
    pub fn change_from(&self, iterate: &Iterate) -> (f64, f64) {
        (0..self.gradient.len()).fold((0.0, 0.0), |(change, bend), at| {
            let (step, from, to) =
                (self.point()[at] - iterate.point[at], iterate.gradient[at], self.gradient[at]);
            (change + 0.5 * (to + from) * step, bend + (to - from) * step)
        })
    }

    pub fn step(
        &mut self,
        model: &mut Model,
        projector: &mut Projector,
        run: &mut Run,
    ) -> Result<Repair, Stopped> {
        let Self { fista, gradient, step, change, .. } = self;
        fista.next.copy_from_slice(&fista.base);
        let mut repair = timed(&mut run.phases.repair, || {
            projector.repair(
                &model.preconditioner,
                &mut fista.next,
                &fista.gradient,
                self.effort,
                &run.context,
            )
        })?;
        repair.work += (model.hessian.product_cost() + 10 * step.len()) as f64;

        step.iter_mut()
            .zip(&fista.next)
            .zip(&fista.point)
            .for_each(|((step, next), point)| *step = next - point);
        timed(&mut run.phases.gradient, || model.multiply(step, change, &run.context));
        // The intercept only follows. Counted as a move, it would hide a swing of the others, which then diverge.
        let follower = model.intercept.as_ref().map(|_| step.len() - 1);
        if let Some(last) = follower {
            fista.next[last] = fista.point[last] + step[last];
            fista.base[last] = fista.next[last];
        }
        add_scaled(gradient, 1.0, change);
        let (momentum, curvature) = (fista.extrapolate(1.0), fista.curvature);
        fista.next_gradient.copy_from_slice(gradient);
        add_scaled(&mut fista.next_gradient, momentum, change);
        follower.into_iter().for_each(|last| fista.base[last] = fista.next[last]);
        fista.advance();
        if fista.curvature != curvature {
            projector.restart();
            self.precondition(model);
        }
        Ok(repair)
    }
}
