//! Balance: the predictions of the training rows sum to their targets.
//!
//! With `g(w)` the score of the mean prediction, the rule is `g(w) = goal`. That is linear only under the identity link,
//! so each round asks it of a tangent, `g(v) + a . (w - v) = goal`, at the last solution `v`. Once `w = v`, the rule holds,
//! and `w` is stationary for the penalised loss under it and all the other rules.
//!
//! A tangent lacks the curvature of `g`, which is up to `pull` times the loss's, where `pull` is the multiplier over the
//! loss's mean second derivative. So the gradient `a` moves a share of the way that Aitken's rule finds, and at least
//! `1 / (1 + pull)`.
//!
//! If a tangent cannot hold beside the other rules, the search aims at part of the way from a point that keeps them.

use oneproj::{Link, Loss};

use crate::error::{Result, ensure};
use crate::fit::audit::{Findings, slope};
use crate::require::Requirement;

pub const TEXT: &str = "predictions balance the targets";
/// The error that is left of the total, as a share of it.
const BALANCED: f64 = 1e-10;
/// With less of the way than this in reach, the total is as near as the other rules let it come.
const LEAST_SHARE: f64 = 1.0 / 64.0;
/// The most that the gradient moves, in multiples of its change.
const LONGEST: f64 = 2.0;
/// A tangent that is this far below `g` cuts off enough to be worth keeping.
const DEEP: f64 = 1e-4;
/// A point that keeps only some of the limits may be wild in other rows. Past this error of the tangent, it gives no new one.
const TRUSTED: f64 = 0.05;
/// After so many tangents the gradient stays as it is, and the rounds only settle the total.
const MOST_TANGENTS: usize = 60;

/// `g` near a point.
#[derive(Clone, PartialEq)]
pub struct Tangent {
    point: Vec<f64>,
    level: f64,
    gradient: Vec<f64>,
}

pub struct Balance {
    loss: Loss,
    /// The loss's mean second derivative.
    curvature: f64,
    goal: f64,
    tangent: Tangent,
    tangents: usize,
    /// The share of the way to the goal that the row asks for. At 0, there is no row.
    share: f64,
    /// At the last point that kept all other rules.
    feasible: Option<Tangent>,
    pull: f64,
    /// The last change that the gradient was due, and the share of that by which it moved.
    last_move: Option<(Vec<f64>, f64)>,
}

/// What a solution leaves to do.
pub enum Verdict {
    /// Adding this to the intercept removes what is left of the error.
    Balanced { shift: f64, is_stationary: bool, is_convex: bool },
    /// With any inequality that the rule implies, and that the solution breaks.
    Again(Option<Requirement>),
}

impl Tangent {
    fn at(point: &[f64], found: &Findings, link: Link) -> Self {
        let mean = found.predictions / found.weight;
        let gradient = found.gradient.iter().map(|sum| sum / (found.weight * slope(link, mean))).collect();
        Self { point: point.to_vec(), level: link.score(mean), gradient }
    }

    fn value(&self, point: &[f64]) -> f64 {
        let changes = point.iter().zip(&self.point).map(|(now, then)| now - then);
        self.level + changes.zip(&self.gradient).map(|(change, slope)| change * slope).sum::<f64>()
    }

    /// The row that keeps it within these `limits`.
    fn within(&self, limits: [f64; 2]) -> Requirement {
        let [lower, upper] = limits.map(|limit| limit - self.value(&vec![0.0; self.point.len()]));
        let terms = self.gradient.iter().copied().enumerate().filter(|entry| entry.1 != 0.0).collect();
        Requirement { text: TEXT.into(), terms, lower, upper }
    }

    /// From its gradient to the `other`. The squares sum to about the variance of the change of scores that would do that.
    fn change_to(&self, other: &Self) -> Vec<f64> {
        let change = |(a, b): (&f64, &f64)| if a == b { 0.0 } else { (b - a) / a.abs().max(b.abs()).sqrt() };
        self.gradient.iter().zip(&other.gradient).map(change).collect()
    }
}

impl Balance {
    pub fn new(loss: Loss, curvature: f64, point: &[f64], found: &Findings) -> Result<Self> {
        let (link, mean) = (loss.link(), found.targets / found.weight);
        let (goal, tangent) = (link.score(mean), Tangent::at(point, found, link));
        ensure!(
            goal.is_finite(),
            "the targets average {mean}, which no predictions of the {} loss balance",
            loss.name()
        );
        ensure!(
            tangent.level.is_finite(),
            "the predictions overflow, so they cannot be balanced; check the offsets"
        );
        Ok(Self {
            loss,
            curvature,
            goal,
            tangent,
            tangents: 0,
            share: 1.0,
            feasible: None,
            pull: 0.0,
            last_move: None,
        })
    }

    pub fn row(&self) -> Option<Requirement> {
        let aim = self.goal + (1.0 - self.share) * (self.tangent.level - self.goal);
        (self.share > 0.0).then(|| self.tangent.within([aim; 2]))
    }

    /// Takes the solution `point` under the last row, with its `multiplier`. It `is_feasible` if it keeps all other rules.
    pub fn solved(
        &mut self,
        (point, multiplier): (&[f64], f64),
        found: &Findings,
        is_feasible: bool,
        tol: f64,
    ) -> Verdict {
        let link = self.loss.link();
        let exact = Tangent::at(point, found, link);
        let (error, is_whole) = (exact.level - self.tangent.value(point), self.share == 1.0);
        let is_near = error.abs() <= TRUSTED;
        if !(is_feasible || is_near) {
            return Verdict::Again(None);
        }
        self.pull = match link {
            Link::Log => multiplier / self.curvature,
            Link::Logit => multiplier.abs() / self.curvature,
            Link::Identity | Link::Sign => 0.0,
        };
        let distance: f64 = self.tangent.change_to(&exact).iter().map(|change| change * change).sum();
        let is_stationary = self.pull.powi(2) / (1.0 + self.pull.abs()) * distance <= 0.1 * tol;
        let is_settled = is_stationary || self.tangents >= MOST_TANGENTS;
        let is_balanced = link == Link::Identity || (exact.level - self.goal).abs() <= BALANCED;
        if is_feasible && is_whole && is_settled && is_balanced {
            return Verdict::Balanced {
                shift: (self.goal - exact.level) / exact.gradient[point.len() - 1],
                is_stationary,
                is_convex: self.is_convex(),
            };
        }
        // Under a log link `g` is convex, so no tangent may pass the goal.
        let cut = (link == Link::Log && is_whole && self.pull > 1.0 && error > DEEP)
            .then(|| exact.within([f64::NEG_INFINITY, self.goal]));
        let step = match is_whole {
            true if self.tangents >= MOST_TANGENTS => 0.0,
            true => self.aitken(&exact),
            false => 1.0,
        };
        let relaxed = self
            .tangent
            .gradient
            .iter()
            .zip(&exact.gradient)
            .map(|(old, new)| new + (1.0 - step) * (old - new));
        self.tangent = Tangent { gradient: relaxed.collect(), ..exact.clone() };
        self.tangents += usize::from(is_feasible && is_whole);
        if is_feasible {
            self.share = if self.share == 0.0 { 1.0 } else { (2.0 * self.share).min(1.0) };
            self.feasible = Some(exact);
        }
        Verdict::Again(cut)
    }

    /// The share of the way to the `exact` gradient.
    fn aitken(&mut self, exact: &Tangent) -> f64 {
        let due = self.tangent.change_to(exact);
        let secant = |(last, step): &(Vec<f64>, f64)| {
            let falls = || last.iter().zip(&due).map(|(last, due)| (last, last - due));
            step * falls().map(|(last, fall)| last * fall).sum::<f64>()
                / falls().map(|it| it.1 * it.1).sum::<f64>()
        };
        let step = self.last_move.as_ref().map(secant).filter(|&step| step > 0.0).unwrap_or(1.0);
        let step =
            step.max((1.0 + self.pull.max(0.0)).recip()).min(if self.pull < 0.0 { LONGEST } else { 1.0 });
        self.last_move = Some((due, step));
        step
    }

    /// After the last row was found to conflict with other rules. Says whether another is worth trying.
    pub fn retreat(&mut self) -> bool {
        let link = self.loss.link();
        self.last_move = None;
        match &self.feasible {
            _ if link == Link::Identity => return false,
            None => self.share = 0.0,
            Some(feasible) if *feasible != self.tangent => self.tangent = feasible.clone(),
            // The tangent is above the goal wherever the other rules hold, and `g` is no lower.
            Some(feasible) if link == Link::Log && feasible.level > self.goal => return false,
            Some(_) if self.share > LEAST_SHARE => self.share /= 2.0,
            Some(_) => return false,
        }
        true
    }

    /// Whether the Lagrangian is convex at the last multiplier, so that a stationary point is the best of all.
    fn is_convex(&self) -> bool {
        match self.loss.link() {
            Link::Log => self.pull >= if self.loss == Loss::Poisson { -1.0 } else { 0.0 },
            Link::Logit => self.pull <= 1.0,
            Link::Identity | Link::Sign => true,
        }
    }
}
