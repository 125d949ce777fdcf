//! The search for the strengths of quadratic penalties, from the training rows.
//!
//! [Their update](super::strengths) alternates with the solver's line search along a Newton step. Where the search
//! heeds a constraint it does so by a penalty, so it makes no projection.

use std::ops::ControlFlow;

use super::crowd::Crowd;
use super::noise::{Noise, Spent, inflation};
use super::prior::{Prior, Roughness};
use super::strengths::Strengths;
use super::system::System;
use crate::context::{Context, Stopped};
use crate::cost;
use crate::error::{Result, ensure};
use crate::glm::family::{Form, Loss};
use crate::glm::moments::{Inquiry, Moments};
use crate::glm::{Glm, Source};
use crate::linalg::two_level::Partition;
use crate::linalg::vector::{difference, dot};
use crate::objective::{Hessians, Profile, SecondOrder};
use crate::set::Polytope;
use crate::solver::newton::{Iterate, backtrack};

/// The Newton steps of the search. Most settle in half as many.
const MOST_STEPS: usize = 16;
/// The updates of the strengths on one quadratic model. Each costs an inverse, but no pass.
const UPDATES_PER_STEP: usize = 2;
/// The search ends when no penalty's freedom moves by more than this share of two plus itself, and this of the whole
/// model's.
const SETTLED: [f64; 2] = [0.02, 0.001];
/// The Hessian is renewed after a step that gains more log-likelihood than this for each degree of freedom.
/// Noise alone is worth a half.
const STALE: f64 = 0.2;
/// The width over which kinks are smoothed, as a share of the rows' mean distance from them.
pub(super) const KINK_WIDTH: f64 = 0.5;
/// The fewest rows a column in a sampled Hessian. With these, a step still gains a digit or more.
const FEWEST_ROWS_PER_COLUMN: usize = 40;
/// Beside other columns, a term with a node for each of more rows than this is an identifier.
const TABLE_ROWS: f64 = 50.0;
/// With more rows than this, the residuals tell effects from overdispersion wherever the search starts.
const SMALL_TABLE: f64 = 200.0;
/// At the likeliest strength, a penalty is worth its degrees of freedom. One that constraints have stretched is brought back
/// to this multiple of those and one more, once it has passed the square of it.
const STRETCHED: f64 = 2.0;

/// A smooth model, but for its rows.
pub struct Smooth<'a> {
    /// One for each term.
    pub penalties: &'a [Roughness<'a>],
    /// The shapes and bounds.
    pub shapes: &'a Polytope<'a>,
}

/// What the search found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Smoothness {
    /// The strength of each penalty, given or chosen.
    pub strengths: Vec<f64>,
    /// That of each curve's steps, which follows from it.
    pub tensions: Vec<f64>,
    /// The effective degrees of freedom of each penalty's columns, as if no shape bound.
    pub freedom: Vec<f64>,
    /// The terms that the caller has since shrunk to nothing.
    pub erased: Vec<usize>,
    /// Nearly the minimum under these penalties: a warm start.
    pub point: Vec<f64>,
    /// The mean second derivative of the rows' losses at the start: the scale of a strength.
    pub curvature: f64,
    /// The diagonal of the mean loss's Hessian, as last formed. Empty if the search was stopped before that.
    pub information: Vec<f64>,
    /// The dispersion over the total weight, as last estimated.
    pub noise: f64,
    /// The strengths of the search, none of which is zero, and [weaker ones](Strengths::doubtful) for the covariance.
    pub(super) searched: [Vec<f64>; 2],
    /// The last [`Inquiry::levels`].
    pub(super) levels: Vec<Option<[f64; 2]>>,
}

impl Smoothness {
    /// Weakens the chosen strengths of the terms to which constraints have given far more of an effect at `point` than the
    /// rows showed. Such a penalty would outweigh the loss. Says whether there were any.
    pub fn yield_to(&mut self, penalties: &[Roughness], point: &[f64]) -> bool {
        let mut has_yielded = false;
        for (at, penalty) in penalties.iter().enumerate().filter(|pair| pair.1.strength.is_none()) {
            let strength = STRETCHED * self.noise * (1.0 + self.freedom[at]) / penalty.at(point);
            if strength > 0.0 && self.strengths[at] > STRETCHED * strength {
                (self.strengths[at], self.tensions[at]) =
                    (strength, penalty.tension(strength, self.curvature));
                self.searched.iter_mut().for_each(|strengths| strengths[at] = strengths[at].min(strength));
                self.erased.retain(|&term| term != at);
                has_yielded = true;
            }
        }
        has_yielded
    }
}

impl Smooth<'_> {
    /// Whether the `rows` are a table with one for each level, so that no residual tells noise from effects.
    fn is_table(&self, rows: f64, loss: Loss) -> bool {
        let is_small = loss.has_unit_dispersion() && rows <= TABLE_ROWS;
        let mut saturating = self.penalties.iter().filter(|penalty| penalty.columns.len() as f64 >= rows);
        saturating.any(|penalty| is_small || (penalty.is_ridge && self.penalties.len() == 1))
    }

    /// After a fit that gave each term this `freedom`.
    pub(super) fn noise(&self, moments: &Moments, loss: Loss, freedom: &[f64]) -> Noise {
        let count = |(penalty, &freedom): (&Roughness, &f64)| match penalty.is_ridge {
            true => penalty.columns.len() as f64 - 1.0,
            false => freedom.max(1.0),
        };
        let parameters = 1.0 + self.penalties.iter().zip(freedom).map(count).sum::<f64>();
        let noise =
            Noise::of(moments, loss, Spent { freedom: 1.0 + freedom.iter().sum::<f64>(), parameters });
        match (self.is_table(moments.rows, loss), loss.has_unit_dispersion()) {
            (false, _) => noise.cautious(),
            (true, true) => Noise { nominal: Some(moments.weight.recip()), ..noise },
            (true, false) => Noise { estimate: 0.0, ..noise },
        }
    }
}

/// The rows of a Hessian that costs about two passes, if that is much less than all of them.
fn sample(profile: &Profile, dim: usize) -> Option<usize> {
    // A sample would miss the rows near a kink, and they are all of it.
    let cheap =
        if profile.is_kinked { f64::INFINITY } else { 8.0 * (profile.rows as f64).powi(2) / profile.entries };
    let rows = (cheap as usize).clamp(FEWEST_ROWS_PER_COLUMN * dim, cost::DENSE_ROWS_PER_COLUMN * dim);
    Some(rows).filter(|&rows| 3 * rows < 2 * profile.rows && profile.hessians == Hessians::Any)
}

impl<S: Source> Glm<S> {
    /// Chooses the strengths that `model` leaves open, for an objective with no penalty matrix yet.
    ///
    /// `proceed` is asked after each step, and may end the search with the strengths so far. So may the rows.
    pub fn choose_smoothness(
        &mut self,
        model: &Smooth,
        start: Vec<f64>,
        context: &mut Context,
        proceed: &mut dyn FnMut() -> ControlFlow<()>,
    ) -> Result<Smoothness> {
        let ((cols, dim), count) = (self.source.shape(), model.penalties.len());
        ensure!(start.len() == dim, "the objective has {dim} coordinates, but the start has {}", start.len());
        for Roughness { rows, strength, .. } in model.penalties {
            ensure!(rows.cols() == cols, "there are {cols} features, but a penalty has {}", rows.cols());
            if let Some(strength) = strength {
                ensure!(
                    (0.0..f64::INFINITY).contains(strength),
                    "a penalty's strength must be finite and not negative, not {strength}"
                );
            }
        }
        let mut found = Smoothness {
            strengths: Vec::new(),
            tensions: Vec::new(),
            freedom: vec![0.0; count],
            erased: Vec::new(),
            point: start,
            curvature: 1.0,
            information: Vec::new(),
            noise: f64::INFINITY,
            searched: [vec![1.0; count], vec![1.0; count]],
            levels: Vec::new(),
        };
        self.partition = Some(Partition::new(model.penalties.iter().map(Roughness::table), dim).into());
        self.source.inquire(Some(Inquiry::default()));
        self.search(model, &mut found, context, proceed).ok();
        self.source.inquire(None);
        // Without its penalty a term may be singular, which takes the damping of a dense factor.
        self.partition
            .take_if(|_| model.penalties.iter().any(|it| it.strength == Some(0.0) && it.columns.len() > 2));
        let strengths = model.penalties.iter().zip(&found.searched[0]);
        found.strengths = strengths.map(|(given, &found)| given.strength.unwrap_or(found)).collect();
        let strengths = model.penalties.iter().zip(&found.strengths);
        found.tensions =
            strengths.map(|(penalty, &strength)| penalty.tension(strength, found.curvature)).collect();
        Ok(found)
    }

    fn search(
        &mut self,
        model: &Smooth,
        found: &mut Smoothness,
        context: &mut Context,
        proceed: &mut dyn FnMut() -> ControlFlow<()>,
    ) -> Result<(), Stopped> {
        let (profile, dim, loss) = (self.profile(context), found.point.len(), self.source.loss());
        let sample = sample(&profile, dim);
        let mut iterate = Iterate::at(self, found.point.clone(), 0.0, context)?;
        let exact = (iterate.evaluation.value == profile.floor).then(|| found.point.clone());
        let first_width =
            Some(KINK_WIDTH * iterate.evaluation.spread).filter(|&width| width > 0.0).unwrap_or(1.0);
        if profile.is_kinked {
            iterate = Iterate::at(self, iterate.point, first_width, context)?;
        }
        let mut moments = self.source.moments();
        found.curvature = Some(moments.curvature).filter(|curvature| curvature.is_normal()).unwrap_or(1.0);
        let mut system = System::new(self.split_loss(&profile, sample, context)?);
        let rows = if model.is_table(moments.rows, loss) { f64::INFINITY } else { moments.rows };
        let mut strengths = Strengths::new(
            model.penalties,
            model.shapes.constraints(),
            (loss.form(), &system.diagonal),
            (rows, found.curvature),
        );
        let constant = model.noise(&moments, loss, &strengths.freedom);
        let mut crowd =
            Crowd::new(&mut strengths, if constant.has_counts { rows.max(moments.weight) } else { rows });
        // A small table of counts is first fitted as if it had no overdispersion, for which its effects could pass.
        let mut is_trusting = loss.has_unit_dispersion() && !loss.has_labels() && moments.rows <= SMALL_TABLE;
        let (first_noise, mut inverse) = (constant.value(), None);

        for step in 0..MOST_STEPS {
            let before = strengths.freedom.clone();
            let noise = model.noise(&moments, loss, &before);
            // Under a quadratic loss the evidence is exact, and counts have a dispersion to fall back on.
            let is_safe = loss.form() == Form::Quadratic || loss.has_unit_dispersion();
            let noise = if is_safe { noise.value() } else { noise.wary_of(first_noise) };
            let noise = if is_trusting { noise.min(moments.weight.recip()) } else { noise };
            let noise =
                crowd.as_ref().filter(|_| step > 0).map_or(noise, |it| it.noise(found.noise, noise, &before));
            found.noise = noise;
            found.information.clone_from(&system.diagonal);
            // The noise at the start still holds all the signal.
            let updates = if strengths.are_open() && step > 0 { UPDATES_PER_STEP } else { 0 };
            let mut target: Option<Vec<f64>> = None;
            for update in 0..=updates {
                if let Some((target, inverse)) = target.as_ref().zip(inverse.as_ref()) {
                    let toll = crowd.as_ref().map_or(0.0, |crowd| crowd.toll(&strengths.freedom));
                    strengths.update(target, noise, &system.diagonal, toll);
                    strengths.hold(target, noise, &system.diagonal, inverse);
                }
                if update > 0 || inverse.is_none() {
                    let Some((renewed, influences)) =
                        system.inverse(&strengths.prior, inverse.take(), context)?
                    else {
                        break;
                    };
                    strengths.count(&influences);
                    inverse = Some(renewed);
                }
                let solved = inverse.as_ref().and_then(|it| {
                    system.minimise(
                        (&iterate, target.as_deref()),
                        (&strengths.prior, &it.inverse),
                        noise,
                        context,
                    )
                });
                target = solved.or(target);
            }
            let Strengths { prior, freedom, doubtful, .. } = &strengths;
            (found.searched, found.freedom) = ([prior.strengths.clone(), doubtful.clone()], freedom.clone());
            let Some(target) = target else { break };

            found.levels = prior.levels(&system.diagonal, moments.weight);
            self.source.inquire(Some(Inquiry { levels: found.levels.clone(), ..Inquiry::default() }));
            let (share, fall);
            (iterate, share, fall) = self.line_search(iterate, target, prior, context)?;
            found.point.clone_from(&iterate.point);

            // A fall of `noise` is one unit of log-likelihood.
            let total: f64 = freedom.iter().sum();
            let is_settled = |(now, before): (&f64, &f64)| {
                (now - before).abs() <= SETTLED[0] * (2.0 + now) + SETTLED[1] * total
            };
            let is_settled = fall <= noise
                && !is_trusting
                && !strengths.is_recovering
                && freedom.iter().zip(&before).all(is_settled);
            let has_revived =
                crowd.as_mut().zip(self.partition.as_ref()).is_some_and(|(crowd, partition)| {
                    crowd.revive(&mut strengths, (&system, partition), (&iterate.gradient, noise), context)
                });
            if has_revived {
                inverse = None;
            }
            if ((share == 0.0 || is_settled) && !has_revived) || proceed().is_break() {
                break;
            }
            is_trusting &= step < 2 || (fall > noise && step < MOST_STEPS / 2);
            // Narrowing with the training rows' own spread would reward each step towards interpolating them.
            let spread = iterate.evaluation.spread * inflation(moments.rows, 1.0 + total);
            let width = (KINK_WIDTH * spread).max(1e-6 * first_width);
            let is_narrowed = width < 0.8 * iterate.width;
            if is_narrowed {
                iterate = Iterate::at(self, iterate.point, width, context)?;
            }
            moments = self.source.moments();
            if loss.form() != Form::Quadratic && (fall > noise * (1.0 + STALE * total) || is_narrowed) {
                system = System::new(self.split_loss(&profile, sample, context)?);
                // Updates of the strengths will renew it anyway.
                inverse = inverse.filter(|_| strengths.are_open());
            }
        }
        // Smoothed kinks lead away from a start that meets every row.
        if let Some(start) = exact {
            found.point = start;
        }
        if profile.hessians == Hessians::Any && !profile.is_kinked {
            let (hessian, split) = system.into_parts();
            self.searched = Some((hessian, split, sample.is_none()));
        }
        Ok(())
    }

    /// Steps towards `target`. Returns the new iterate, its share of the way, and the fall of the penalised loss.
    fn line_search(
        &mut self,
        from: Iterate,
        target: Vec<f64>,
        prior: &Prior,
        context: &mut Context,
    ) -> Result<(Iterate, f64, f64), Stopped> {
        // The prior changes, so an iterate carries it only for the length of a line search.
        let penalised = |mut iterate: Iterate, sign: f64| {
            iterate.evaluation.smoothed += sign * prior.evaluate(&iterate.point, sign, &mut iterate.gradient);
            iterate
        };
        let from = penalised(from, 1.0);
        let mut evaluate = |point| Ok(penalised(Iterate::at(self, point, from.width, context)?, 1.0));
        let promised = dot(&from.gradient, &difference(&from.point, &target));
        let (to, share) = backtrack(&from, evaluate(target)?, promised, &mut evaluate)?;
        let fall = from.evaluation.smoothed - to.evaluation.smoothed;
        Ok((penalised(to, -1.0), share, fall))
    }
}
