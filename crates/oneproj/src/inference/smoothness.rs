//! The strengths of quadratic penalties, chosen from the training rows by marginal likelihood.
//!
//! Read `strength_j |P_j w|^2 / 2` as a Gaussian prior, and the mean loss as a log-likelihood times
//! `noise`. Under Laplace's approximation, with `H` the penalised Hessian, the evidence is stationary at
//!
//! ```text
//! strength_j = noise * freedom_j / |P_j w|^2,    freedom_j = rank P_j - strength_j tr(H^-1 P_j' P_j)
//! ```
//!
//! That update (MacKay's, or Fellner and Schall's) alternates with the solver's line search along a Newton step. The search sees
//! no constraints, so it makes no projection.

use std::ops::ControlFlow;

use super::roughness::Roughness;
use super::system::{MOST_DENSE, System};
use crate::context::{Context, Stopped};
use crate::cost;
use crate::error::{Result, ensure};
use crate::glm::family::Form;
use crate::glm::{Glm, Linear, Source};
use crate::linalg::vector::{add_scaled, difference, dot};
use crate::objective::{Hessians, SecondOrder};
use crate::solver::newton::{Iterate, backtrack};

/// The Newton steps of the search. Most settle in half as many.
const MOST_STEPS: usize = 16;
/// The updates of the strengths on one quadratic model. Each costs an inverse, but no pass.
const UPDATES_PER_STEP: usize = 2;
/// The range of a strength, relative to the one at which the penalty curves as much as the loss. Beyond
/// it the fit no longer changes, and the Hessian only loses digits.
const WEAKEST: f64 = 1e-7;
const STRONGEST: f64 = 1e7;
/// The most that one update multiplies or divides a strength by.
const LONGEST_UPDATE: f64 = 100.0;
/// The search ends when no penalty's freedom moves by more than this share of two plus itself.
const SETTLED: f64 = 0.02;
/// The Hessian is renewed after a step that gains more log-likelihood than this for each degree of freedom.
/// Noise alone is worth a half.
const STALE: f64 = 0.2;
/// The width over which kinks are smoothed, as a share of the rows' mean distance from them.
const KINK_WIDTH: f64 = 0.5;
/// The fewest rows a column in a sampled Hessian. With these, a step still gains a digit or more.
const FEWEST_ROWS_PER_COLUMN: usize = 40;

/// What [`Linear::choose_smoothness`] found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Smoothness {
    /// The strength of each penalty, given or chosen.
    pub strengths: Vec<f64>,
    /// The effective degrees of freedom of each penalty's columns.
    pub freedom: Vec<f64>,
    /// Nearly the minimum under these penalties: a warm start.
    pub point: Vec<f64>,
    /// The mean second derivative of the rows' losses at the start: the scale of a strength.
    pub curvature: f64,
    /// The variance of the rows' mean slope over their mean curvature, as last estimated.
    pub noise: f64,
}

impl Linear<'_> {
    /// As [`Glm::choose_smoothness`].
    #[doc(hidden)]
    pub fn choose_smoothness(
        &mut self,
        penalties: &[Roughness],
        start: Vec<f64>,
        context: &mut Context,
        proceed: &mut dyn FnMut() -> ControlFlow<()>,
    ) -> Result<Smoothness> {
        self.glm.choose_smoothness(penalties, start, context, proceed)
    }
}

impl<S: Source> Glm<S> {
    /// Chooses the strengths that `penalties` leave open, for an objective with no penalty matrix yet.
    ///
    /// `proceed` is asked after each step, and may end the search with the strengths so far. So may the rows.
    pub fn choose_smoothness(
        &mut self,
        penalties: &[Roughness],
        start: Vec<f64>,
        context: &mut Context,
        proceed: &mut dyn FnMut() -> ControlFlow<()>,
    ) -> Result<Smoothness> {
        let (cols, dim) = self.source.shape();
        ensure!(start.len() == dim, "the objective has {dim} coordinates, but the start has {}", start.len());
        for Roughness { rows, strength, .. } in penalties {
            ensure!(rows.cols() == cols, "there are {cols} features, but a penalty has {}", rows.cols());
            if let Some(strength) = strength {
                ensure!(
                    (0.0..f64::INFINITY).contains(strength),
                    "a penalty's strength must be finite and not negative, not {strength}"
                );
            }
        }
        let (strengths, freedom) = (vec![1.0; penalties.len()], vec![0.0; penalties.len()]);
        let mut found = Smoothness { strengths, freedom, point: start, curvature: 1.0, noise: f64::INFINITY };
        self.source.keep_moments(true);
        self.search(penalties, &mut found, context, proceed).ok();
        self.source.keep_moments(false);
        penalties
            .iter()
            .zip(&mut found.strengths)
            .for_each(|(given, found)| *found = given.strength.unwrap_or(*found));
        Ok(found)
    }

    fn search(
        &mut self,
        penalties: &[Roughness],
        found: &mut Smoothness,
        context: &mut Context,
        proceed: &mut dyn FnMut() -> ControlFlow<()>,
    ) -> Result<(), Stopped> {
        let (Smoothness { strengths, freedom, point, curvature, noise: last_noise }, loss) =
            (found, self.source.loss());
        let (profile, dim) = (self.profile(context), point.len());
        // A Hessian may cost about two passes. A sample would miss the rows near a kink, though, and they are all of it.
        let cheap = if profile.is_kinked {
            f64::INFINITY
        } else {
            8.0 * (profile.rows as f64).powi(2) / profile.entries
        };
        let rows = (cheap as usize).clamp(FEWEST_ROWS_PER_COLUMN * dim, cost::DENSE_ROWS_PER_COLUMN * dim);
        let rows =
            Some(rows).filter(|&rows| 3 * rows < 2 * profile.rows && profile.hessians == Hessians::Any);

        let mut iterate = Iterate::at(self, point.clone(), 0.0, context)?;
        let first_width =
            Some(KINK_WIDTH * iterate.evaluation.spread).filter(|&width| width > 0.0).unwrap_or(1.0);
        if profile.is_kinked {
            iterate = Iterate::at(self, iterate.point, first_width, context)?;
        }
        *curvature =
            Some(self.source.moments().curvature).filter(|curvature| curvature.is_normal()).unwrap_or(1.0);
        let mut system = System::new(self.hessian(dim <= MOST_DENSE, rows, context)?, penalties);
        let pars: Vec<f64> = penalties.iter().map(|penalty| penalty.par(system.diagonal())).collect();
        // A strength of zero may leave the Hessian singular, so the search uses its weakest instead.
        for ((strength, penalty), par) in strengths.iter_mut().zip(penalties).zip(&pars) {
            *strength = penalty.strength.map_or(0.1 * par, |strength| strength.max(WEAKEST * par));
        }
        let (mut inverse, is_open) = (None, penalties.iter().any(|penalty| penalty.strength.is_none()));

        for step in 0..MOST_STEPS {
            let (moments, before) = (self.source.moments(), freedom.clone());
            let noise = moments.noise(loss, freedom.iter().sum());
            *last_noise = noise;
            let mut solve = |strengths: &[f64], freedom: &mut Vec<f64>, is_stale: bool| {
                if is_stale || inverse.is_none() {
                    *freedom =
                        inverse.insert(system.inverse(strengths, context)?).freedom(penalties, strengths);
                }
                system.minimise(&iterate, strengths, inverse.as_ref()?, context)
            };
            let Some(mut target) = solve(strengths, freedom, false) else { break };
            // The noise at the start still holds all the signal.
            for _ in 0..if is_open && step > 0 { UPDATES_PER_STEP } else { 0 } {
                for (at, penalty) in penalties.iter().enumerate().filter(|pair| pair.1.strength.is_none()) {
                    let factor = noise * freedom[at] / (strengths[at] * penalty.at(&target));
                    if !factor.is_nan() {
                        let strength = strengths[at] * factor.clamp(LONGEST_UPDATE.recip(), LONGEST_UPDATE);
                        strengths[at] = strength.clamp(WEAKEST * pars[at], STRONGEST * pars[at]);
                    }
                }
                target = solve(strengths, freedom, true).unwrap_or(target);
            }

            // The strengths change, so an iterate carries the penalties only for the length of a line search.
            let penalised = |mut iterate: Iterate, sign: f64| {
                let mut pull = vec![0.0; dim];
                system.add_penalties(strengths, &iterate.point, &mut pull);
                iterate.evaluation.smoothed += sign * 0.5 * dot(&pull, &iterate.point);
                add_scaled(&mut iterate.gradient, sign, &pull);
                iterate
            };
            let from = penalised(iterate, 1.0);
            let mut evaluate = |point| Ok(penalised(Iterate::at(self, point, from.width, context)?, 1.0));
            let promised = dot(&from.gradient, &difference(&from.point, &target));
            let (to, share) = backtrack(&from, evaluate(target)?, promised, &mut evaluate)?;
            let fall = from.evaluation.smoothed - to.evaluation.smoothed;
            iterate = penalised(to, -1.0);
            point.clone_from(&iterate.point);

            // A fall of `noise` is one unit of log-likelihood.
            let is_settled = |(now, before): (&f64, &f64)| (now - before).abs() <= SETTLED * (2.0 + now);
            if share == 0.0
                || (fall <= noise && freedom.iter().zip(&before).all(is_settled))
                || proceed().is_break()
            {
                break;
            }
            // Narrowing with the training rows' own spread would reward each step towards interpolating them.
            let spread = iterate.evaluation.spread * moments.inflation(freedom.iter().sum());
            let width = (KINK_WIDTH * spread).max(1e-6 * first_width);
            let is_narrowed = width < 0.8 * iterate.width;
            if is_narrowed {
                iterate = Iterate::at(self, iterate.point, width, context)?;
            }
            let has_moved = fall > noise * (1.0 + STALE * freedom.iter().sum::<f64>());
            if loss.form() != Form::Quadratic && (has_moved || is_narrowed) {
                system = System::new(self.hessian(dim <= MOST_DENSE, rows, context)?, penalties);
                // Updates of the strengths will renew it anyway.
                inverse = inverse.filter(|_| is_open);
            }
        }
        Ok(())
    }
}
