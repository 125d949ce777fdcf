//! The penalised Hessian of a smooth model: its Newton step, and the traces of its [inverse](crate::linalg::two_level).

use super::prior::Prior;
use crate::context::{Context, Stopped};
use crate::linalg::two_level::{Alone, Inverse, Partition, Split, Variances};
use crate::linalg::vector::{add_scaled, difference, is_finite};
use crate::linalg::{ConjugateGradients, Hessian};
use crate::solver::newton::Iterate;

/// The conjugate gradient steps. They end at this share of the first squared residual, or of the noise if that is more.
const MOST_ITERATIONS: usize = 100;
const SOLVED: [f64; 2] = [1e-8, 0.03];

/// The Hessian of the loss alone.
pub struct System {
    hessian: Hessian,
    split: Split,
    pub diagonal: Vec<f64>,
    /// Whether the inverse that it last made is its own, and so has parts to pass on.
    has_inverse: bool,
}

impl System {
    pub fn new((hessian, split): (Hessian, Split)) -> Self {
        Self { diagonal: hessian.diagonal(), hessian, split, has_inverse: false }
    }

    pub fn into_parts(self) -> (Hessian, Split) {
        (self.hessian, self.split)
    }

    /// The inverse under `prior` in place of the `last` one, and each coordinate's degrees of freedom. `None` if the numbers
    /// break down.
    pub fn inverse(
        &mut self,
        prior: &Prior,
        last: Option<Variances>,
        context: &Context,
    ) -> Result<Option<(Variances, Vec<f64>)>, Stopped> {
        let (penalty, is_own) =
            (prior.hessian(self.diagonal.len()), std::mem::replace(&mut self.has_inverse, true));
        let inverse =
            Inverse::new(&self.split, &penalty, last.filter(|_| is_own).map(|last| last.inverse), context)?;
        Ok(inverse.map(|inverse| Variances::new(inverse, context)).map(|variances| {
            let influences = variances.influences(&penalty, context);
            (variances, influences)
        }))
    }

    /// Each of some `terms` as if the others were known, or none if the numbers break down.
    pub fn alone(
        &self,
        prior: &Prior,
        partition: &Partition,
        terms: &[usize],
        context: &Context,
    ) -> Vec<Alone> {
        let penalty = prior.hessian(self.diagonal.len());
        Alone::each((&self.hessian, &penalty), partition, terms, context).unwrap_or_default()
    }

    /// The minimum of the penalised quadratic model at `iterate`, sought from `start`, or `None` if the numbers break down.
    /// `inverse` only guides the steps, so it may be that of an earlier Hessian.
    pub fn minimise(
        &self,
        (iterate, start): (&Iterate, Option<&[f64]>),
        (prior, inverse): (&Prior, &Inverse),
        noise: f64,
        context: &Context,
    ) -> Option<Vec<f64>> {
        let (mut point, mut spare) = (start.unwrap_or(&iterate.point).to_vec(), Vec::new());
        let mut gradient = vec![0.0; point.len()];
        if start.is_some() {
            self.hessian.multiply(
                &difference(&point, &iterate.point),
                &mut gradient,
                &mut spare,
                &context.threads,
            );
        }
        add_scaled(&mut gradient, 1.0, &iterate.gradient);
        prior.evaluate(&point, 1.0, &mut gradient);
        let mut multiply = |direction: &[f64], product: &mut [f64]| {
            self.hessian.multiply(direction, product, &mut spare, &context.threads);
            prior.multiply(direction, product);
        };
        let (mut solver, mut least) = (ConjugateGradients::new(gradient), 0.0);
        for _ in (0..MOST_ITERATIONS).take_while(|_| context.check().is_ok()) {
            if !solver.iterate(|residual| inverse.solve(residual), &mut multiply, least) {
                break;
            }
            least = least.max(SOLVED[0] * solver.size).max(SOLVED[1] * noise);
        }
        add_scaled(&mut point, 1.0, &solver.step);
        is_finite(&point).then_some(point)
    }
}
