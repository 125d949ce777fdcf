//! The strengths of quadratic penalties, chosen from the training rows by marginal likelihood.
//!
//! Read `strength_j |P_j w|^2 / 2` as a Gaussian prior, and the mean loss as a log-likelihood times
//! `noise`. Under Laplace's approximation, with `H` the penalised Hessian, the evidence is stationary at
//!
//! ```text
//! strength_j = noise * freedom_j / |P_j w|^2,    freedom_j = rank P_j - strength_j tr(H^-1 P_j' P_j)
//! ```
//!
//! That update (MacKay's, or Fellner and Schall's) alternates with Newton steps on `w`. The search sees
//! no constraints, so it makes no projection.

mod rows;
mod system;

use std::ops::ControlFlow;

pub(super) use self::rows::{Moments, Searched};
use self::system::System;
use super::Linear;
use crate::context::Context;
use crate::error::{Result, ensure};
use crate::glm::family::Loss;
use crate::linalg::Matrix;
use crate::linalg::vector::dot;
use crate::objective::Evaluation;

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
/// The halvings of a Newton step before the search gives up on it.
const MOST_HALVINGS: usize = 30;

/// The penalty `strength |rows * w|^2 / 2`.
///
/// The rows must have full rank on the columns that they touch, and no other penalty may touch those.
#[derive(Clone, Debug)]
pub struct Penalty<'a> {
    rows: Matrix<'a>,
    strength: Option<f64>,
    columns: Vec<usize>,
}

impl<'a> Penalty<'a> {
    /// A penalty of a given strength, or of one that is to be chosen.
    pub fn new(rows: Matrix<'a>, strength: Option<f64>) -> Self {
        let entries = (0..rows.rows()).flat_map(|row| rows.row(row).entries());
        let mut columns: Vec<usize> = entries.filter(|entry| entry.1 != 0.0).map(|entry| entry.0).collect();
        columns.sort_unstable();
        columns.dedup();
        Self { rows, strength, columns }
    }

    fn rows(&self) -> impl Iterator<Item = crate::linalg::Row<'_>> {
        (0..self.rows.rows()).map(|row| self.rows.row(row))
    }

    /// `|rows * point|^2`.
    fn roughness(&self, point: &[f64]) -> f64 {
        self.rows().map(|row| row.dot(point).powi(2)).sum()
    }

    /// The strength at which the penalty has the trace that the loss has on its columns.
    fn par(&self, diagonal: &[f64]) -> f64 {
        let of_loss: f64 = self.columns.iter().map(|&col| diagonal[col]).sum();
        let own: f64 = self.rows().map(|row| dot(row.values, row.values)).sum();
        Some(of_loss / own).filter(|par| par.is_normal()).unwrap_or(1.0)
    }
}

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
}

/// The loss at one point.
struct Anchor {
    point: Vec<f64>,
    gradient: Vec<f64>,
    evaluation: Evaluation,
    width: f64,
}

impl Anchor {
    fn new(rows: &mut dyn Searched, point: Vec<f64>, width: f64, context: &Context) -> Self {
        let mut gradient = vec![0.0; point.len()];
        let evaluation = rows.evaluate(&point, width, &mut gradient, context);
        Self { point, gradient, evaluation, width }
    }
}

impl Linear<'_> {
    /// Chooses the strengths that `penalties` leave open, for an objective with no penalty matrix yet.
    ///
    /// `proceed` is asked after each step, and may end the search with the strengths so far.
    #[doc(hidden)]
    pub fn choose_smoothness(
        &mut self,
        penalties: &[Penalty],
        start: Vec<f64>,
        context: &mut Context,
        proceed: &mut dyn FnMut() -> ControlFlow<()>,
    ) -> Result<Smoothness> {
        choose(self, penalties, start, context, proceed)
    }
}

/// [`Linear::choose_smoothness`], wherever the rows are.
pub(super) fn choose(
    rows: &mut dyn Searched,
    penalties: &[Penalty],
    start: Vec<f64>,
    context: &mut Context,
    proceed: &mut dyn FnMut() -> ControlFlow<()>,
) -> Result<Smoothness> {
    let (dim, cols) = (rows.dim(), rows.cols());
    ensure!(start.len() == dim, "the objective has {dim} coordinates, but the start has {}", start.len());
    for Penalty { rows, strength, .. } in penalties {
        ensure!(rows.cols() == cols, "there are {cols} features, but a penalty has {}", rows.cols());
        if let Some(strength) = strength {
            ensure!(
                (0.0..f64::INFINITY).contains(strength),
                "a penalty's strength must be finite and not negative, not {strength}"
            );
        }
    }
    let mut anchor = Anchor::new(rows, start, 0.0, context);
    let first_width = Some(KINK_WIDTH * anchor.evaluation.spread).filter(|&width| width > 0.0);
    if rows.loss().kink().is_some() {
        anchor = Anchor::new(rows, anchor.point, first_width.unwrap_or(1.0), context);
    }
    let curvature = Some(rows.moments().curvature).filter(|curvature| curvature.is_normal()).unwrap_or(1.0);
    let mut system = System::new(rows.search_hessian(context), penalties);
    let pars: Vec<f64> = penalties.iter().map(|penalty| penalty.par(system.diagonal())).collect();
    // A strength of zero may leave the Hessian singular, so the search uses its weakest instead.
    let first = |(penalty, par): (&Penalty, &f64)| {
        penalty.strength.map_or(0.1 * par, |strength| strength.max(WEAKEST * par))
    };
    let mut strengths: Vec<f64> = penalties.iter().zip(&pars).map(first).collect();
    let (mut freedom, mut inverse) = (vec![0.0; penalties.len()], None);
    let is_open = penalties.iter().any(|penalty| penalty.strength.is_none());

    for step in 0..MOST_STEPS {
        let (moments, before) = (rows.moments(), freedom.clone());
        let noise = moments.noise(rows.loss(), freedom.iter().sum());
        let mut solve = |strengths: &[f64], freedom: &mut Vec<f64>, is_stale: bool| {
            if is_stale || inverse.is_none() {
                *freedom = inverse.insert(system.inverse(strengths, context)?).freedom(penalties, strengths);
            }
            system.minimise(&anchor, strengths, inverse.as_ref()?, context)
        };
        let Some(mut target) = solve(&strengths, &mut freedom, false) else { break };
        // The noise at the start still holds all the signal.
        for _ in 0..if is_open && step > 0 { UPDATES_PER_STEP } else { 0 } {
            for (at, penalty) in penalties.iter().enumerate().filter(|pair| pair.1.strength.is_none()) {
                let factor = noise * freedom[at] / (strengths[at] * penalty.roughness(&target));
                if !factor.is_nan() {
                    let strength = strengths[at] * factor.clamp(LONGEST_UPDATE.recip(), LONGEST_UPDATE);
                    strengths[at] = strength.clamp(WEAKEST * pars[at], STRONGEST * pars[at]);
                }
            }
            target = solve(&strengths, &mut freedom, true).unwrap_or(target);
        }
        let Some(fall) = descend(rows, &mut anchor, target, penalties, &strengths, context) else { break };
        // A fall of `noise` is one unit of log-likelihood.
        let is_settled = |(now, before): (&f64, &f64)| (now - before).abs() <= SETTLED * (2.0 + now);
        if (fall <= noise && freedom.iter().zip(&before).all(is_settled)) || proceed().is_break() {
            break;
        }
        // Narrowing with the training rows' own spread would reward each step towards interpolating them.
        let spread = anchor.evaluation.spread * moments.inflation(freedom.iter().sum());
        let width = (KINK_WIDTH * spread).max(1e-6 * first_width.unwrap_or(1.0));
        let is_narrowed = width < 0.8 * anchor.width;
        if is_narrowed {
            anchor = Anchor::new(rows, anchor.point, width, context);
        }
        let has_moved = fall > noise * (1.0 + STALE * freedom.iter().sum::<f64>());
        if rows.loss() != Loss::Squared && (has_moved || is_narrowed) {
            system = System::new(rows.search_hessian(context), penalties);
            // Updates of the strengths will renew it anyway.
            inverse = inverse.filter(|_| is_open);
        }
    }
    let strengths = penalties.iter().zip(strengths).map(|(given, found)| given.strength.unwrap_or(found));
    Ok(Smoothness { strengths: strengths.collect(), freedom, point: anchor.point, curvature })
}

/// Moves `anchor` to `target`, or as far towards it as lowers the objective. Returns the fall.
fn descend(
    rows: &mut dyn Searched,
    anchor: &mut Anchor,
    mut target: Vec<f64>,
    penalties: &[Penalty],
    strengths: &[f64],
    context: &Context,
) -> Option<f64> {
    let value = |at: &Anchor| {
        let each = penalties.iter().zip(strengths);
        each.fold(at.evaluation.smoothed, |sum, (penalty, strength)| {
            sum + 0.5 * strength * penalty.roughness(&at.point)
        })
    };
    let before = value(anchor);
    for _ in 0..MOST_HALVINGS {
        let trial = Anchor::new(rows, target, anchor.width, context);
        let fall = before - value(&trial);
        if fall >= -1e-12 * before.abs() {
            *anchor = trial;
            return Some(fall);
        }
        target = trial.point.iter().zip(&anchor.point).map(|(to, from)| 0.5 * (to + from)).collect();
    }
    None
}
