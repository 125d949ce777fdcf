//! One step of Mehrotra's predictor and corrector, on the homogeneous embedding of
//!
//! ```text
//! min x' P x / 2 + q' x,   s = G x + h in K
//! ```
//!
//! (Goulart and Chen, "Clarabel", 2024). Each step starts from `tau = 1` and takes the iterate as
//! its origin. Then `T h` is as small as `lambda`, and the last digits are not lost to cancellation.

use faer::Mat;

use super::scaling::Scaling;
use super::schur::{Factor, add_cone};
use super::{Model, Program};
use crate::context::Context;
use crate::linalg::Threads;
use crate::linalg::vector::{add_scaled, difference, dot, is_finite};

/// The share of the way to the boundary that a step takes: after a short predictor, and after a whole one.
const FRACTION_TO_BOUNDARY: (f64, f64) = (0.9, 0.99);
/// Step lengths rest on estimated eigenvalues. One that leaves a cone is cut by this share, so many times.
const BACKTRACK: f64 = 0.7;
const MOST_BACKTRACKS: i32 = 8;

/// One vector for each cone.
pub type Parts = Vec<Vec<f64>>;

pub fn inner(a: &Parts, b: &Parts) -> f64 {
    a.iter().zip(b).map(|(a, b)| dot(a, b)).sum()
}

/// `a + factor b`.
fn plus(a: &Parts, factor: f64, b: &Parts) -> Parts {
    let mut sum = a.clone();
    sum.iter_mut().zip(b).for_each(|(sum, term)| add_scaled(sum, factor, term));
    sum
}

fn times(factor: f64, vector: &[f64]) -> Vec<f64> {
    vector.iter().map(|entry| factor * entry).collect()
}

#[derive(Clone)]
pub struct Iterate {
    /// `x`: the way from the model's origin.
    pub way: Vec<f64>,
    pub scalings: Vec<Scaling>,
    pub kappa: f64,
    /// What `tau` would be, had it never been divided out. It vanishes if there is no solution.
    pub tau: f64,
}

/// What an iterate leaves to do.
pub struct Residuals {
    pub lambda: Parts,
    /// `G x + h`, and its image under `T`.
    pub slacks: Parts,
    pub scaled: Parts,
    /// `z` and `G' z`.
    pub duals: Parts,
    pub normal: Vec<f64>,
    /// `P x + q`.
    pub gradient: Vec<f64>,
}

impl Iterate {
    pub fn residuals(
        &self,
        program: &Program,
        model: &Model,
        offsets: &Parts,
        threads: &Threads,
    ) -> Residuals {
        let lambda: Parts = self.scalings.iter().map(|scaling| scaling.lambda.clone()).collect();
        let mut slacks = offsets.clone();
        program.cones.iter().zip(&mut slacks).for_each(|(cone, slack)| cone.add_image(&self.way, slack));
        let (duals, mut gradient) =
            (self.unscale(&lambda, threads), model.hessian_product(&self.way, threads));
        add_scaled(&mut gradient, 1.0, model.gradient);
        Residuals {
            lambda,
            scaled: self.scale(&slacks, threads),
            slacks,
            normal: program.adjoint(&duals),
            duals,
            gradient,
        }
    }

    /// The mean of the complementary products.
    fn mu(&self, left: &Residuals) -> f64 {
        let degree: usize = self.scalings.iter().map(Scaling::degree).sum();
        (inner(&left.lambda, &left.lambda) + self.kappa) / (degree + 1) as f64
    }

    /// The sum of the scaled steps to the central path at `mu`.
    fn centring(&self, mu: f64, threads: &Threads) -> Parts {
        let aim = |scaling: &Scaling| scaling.aim(mu, &times(0.0, &scaling.lambda), &scaling.lambda, threads);
        self.scalings.iter().map(aim).collect()
    }

    /// The relative distance from the central path.
    pub fn eccentricity(&self, left: &Residuals, threads: &Threads) -> f64 {
        let mu = self.mu(left);
        let way = self.centring(mu, threads);
        (inner(&way, &way) / mu).sqrt()
    }

    fn scale(&self, slacks: &Parts, threads: &Threads) -> Parts {
        self.scalings.iter().zip(slacks).map(|(scaling, slack)| scaling.apply(slack, threads)).collect()
    }

    fn unscale(&self, scaled: &Parts, threads: &Threads) -> Parts {
        self.scalings.iter().zip(scaled).map(|(scaling, part)| scaling.adjoint(part, threads)).collect()
    }
}

/// The steps of `x`, of the scaled `s` and `z`, and of the embedding's two scalars.
struct Change {
    way: Vec<f64>,
    slack: Parts,
    dual: Parts,
    tau: f64,
    kappa: f64,
}

/// Newton's equations at one iterate.
pub struct Equations<'a> {
    program: &'a Program,
    model: &'a Model<'a>,
    at: &'a Iterate,
    left: &'a Residuals,
    factor: Factor<'a>,
    refinements: usize,
}

impl<'a> Equations<'a> {
    pub fn new(
        program: &'a Program,
        model: &'a Model<'a>,
        at: &'a Iterate,
        left: &'a Residuals,
        refinements: usize,
        threads: &Threads,
    ) -> Option<Self> {
        let dim = at.way.len();
        let mut lower = model.lower().map_or_else(|| Mat::zeros(dim, dim), Mat::clone);
        (0..dim).for_each(|at| lower[(at, at)] += model.ridge);
        for (cone, scaling) in program.cones.iter().zip(&at.scalings) {
            add_cone(cone, &scaling.map, &mut lower, threads);
        }
        let factor = Factor::new(lower, program.null_space(), threads)?;
        Some(Self { program, model, at, left, factor, refinements })
    }

    /// The model's steepest descent in the norm of these equations.
    pub fn descent(&self) -> Vec<f64> {
        self.factor.solve(&times(-1.0, self.model.gradient))
    }

    /// The `x` and `z` with `P x - G' T' z = target` and `T G x + z = sum`.
    fn solve(&self, target: &[f64], sum: Parts, threads: &Threads) -> (Vec<f64>, Parts) {
        let (mut way, mut dual) = (vec![0.0; target.len()], sum);
        for _ in 0..=self.refinements {
            let mut left = difference(target, &self.model.hessian_product(&way, threads));
            add_scaled(&mut left, 1.0, &self.program.adjoint(&self.at.unscale(&dual, threads)));
            let change = self.factor.solve(&left);
            dual = plus(&dual, -1.0, &self.at.scale(&self.program.image(&change), threads));
            add_scaled(&mut way, 1.0, &change);
        }
        (way, dual)
    }

    /// The change that removes the share `gain` of the residuals, and aims at the central path at `mu`.
    /// `along` is the change for each unit of `tau`, and `trial` an earlier change, whose curvature is allowed for.
    fn change(
        &self,
        along: &(Vec<f64>, Parts),
        gain: f64,
        mu: f64,
        trial: Option<&Change>,
        threads: &Threads,
    ) -> Change {
        let Residuals { lambda, scaled, normal, gradient, .. } = self.left;
        let sum: Parts = match trial {
            Some(trial) => {
                let cones = self.at.scalings.iter().zip(&trial.slack).zip(&trial.dual);
                cones.map(|((scaling, slack), dual)| scaling.aim(mu, slack, dual, threads)).collect()
            }
            None if mu == 0.0 => lambda.iter().map(|part| times(-1.0, part)).collect(),
            None => self.at.centring(mu, threads),
        };
        let (kappa, target) = (self.at.kappa, times(gain, &difference(normal, gradient)));
        let of_scalars = mu - kappa - trial.map_or(0.0, |trial| trial.tau * trial.kappa);
        let (mut way, dual) = self.solve(&target, plus(&sum, -gain, &plus(scaled, -1.0, lambda)), threads);

        // The two forms agree, but only the first is safe from cancellation, and only the second sees the ridge.
        let squares =
            dot(&along.0, &self.model.hessian_product(&along.0, threads)) + inner(&along.1, &along.1);
        let denominator = kappa + squares.max(-dot(gradient, &along.0) - inner(scaled, &along.1));
        let numerator =
            gain * (kappa + inner(scaled, lambda)) + of_scalars + dot(gradient, &way) + inner(scaled, &dual);
        let tau = numerator / denominator;
        add_scaled(&mut way, tau, &along.0);
        let dual = plus(&dual, tau, &along.1);
        Change { way, slack: plus(&sum, -1.0, &dual), dual, tau, kappa: of_scalars - kappa * tau }
    }

    /// The length at which `change` meets a boundary.
    fn step_to_boundary(&self, change: &Change, context: &mut Context) -> f64 {
        let mut rate = f64::max(-change.tau, -change.kappa / self.at.kappa).max(0.0);
        for (at, scaling) in self.at.scalings.iter().enumerate() {
            rate = rate.max(scaling.closing_rate(&change.slack[at], context));
            rate = rate.max(scaling.closing_rate(&change.dual[at], context));
        }
        rate.abs().recip()
    }

    fn take(&self, change: &Change, length: f64, threads: &Threads) -> Option<Iterate> {
        let (tau, mut way) = (1.0 + length * change.tau, self.at.way.clone());
        add_scaled(&mut way, length / tau, &change.way);
        is_finite(&way).then_some(())?;
        let [slack, dual] = [&change.slack, &change.dual].map(|part| plus(&self.left.lambda, length, part));
        let moved = |(at, scaling): (usize, &Scaling)| {
            scaling.moved(&times(tau.recip(), &slack[at]), &times(tau.recip(), &dual[at]), threads)
        };
        let scalings = self.at.scalings.iter().enumerate().map(moved).collect::<Option<_>>()?;
        Some(Iterate {
            way,
            scalings,
            kappa: (self.at.kappa + length * change.kappa) / tau,
            tau: self.at.tau * tau,
        })
    }

    /// The next iterate. A step that only centres leaves the gap as it is.
    pub fn step(&self, only_centres: bool, context: &mut Context) -> Option<Iterate> {
        let Residuals { scaled, gradient, .. } = self.left;
        let mu = self.at.mu(self.left);
        let negated = scaled.iter().map(|part| times(-1.0, part)).collect();
        let along = self.solve(&times(-1.0, gradient), negated, &context.threads);
        let (change, fraction) = if only_centres {
            (self.change(&along, 0.0, mu, None, &context.threads), FRACTION_TO_BOUNDARY.0)
        } else {
            let trial = self.change(&along, 1.0, 0.0, None, &context.threads);
            let reach = self.step_to_boundary(&trial, context).min(1.0);
            let kept = (1.0 - reach).powi(3);
            let change = self.change(&along, 1.0 - kept, kept * mu, Some(&trial), &context.threads);
            (change, FRACTION_TO_BOUNDARY.0 + reach * (FRACTION_TO_BOUNDARY.1 - FRACTION_TO_BOUNDARY.0))
        };
        let length = (fraction * self.step_to_boundary(&change, context)).min(1.0);
        (0..MOST_BACKTRACKS)
            .find_map(|count| self.take(&change, length * BACKTRACK.powi(count), &context.threads))
    }
}
