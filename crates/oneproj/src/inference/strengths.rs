//! The update of the penalties' strengths towards the greatest marginal likelihood.
//!
//! Read `strength_j |P_j w|^2 / 2` as a Gaussian prior, and the mean loss as a log-likelihood times the
//! [noise](super::noise). Under Laplace's approximation the evidence is stationary where (MacKay; Fellner and Schall)
//!
//! ```text
//! strength_j |P_j w|^2 = noise * freedom_j
//! ```
//!
//! A penalty that a shape holds against the data takes its effects and its freedom from the face on which they then lie.

use super::prior::{Prior, Roughness, Spring};
use crate::glm::family::Form;
use crate::linalg::two_level::{LONGEST_ROW, Variances};
use crate::subproblem::Constraints;

/// The range of a strength, relative to the one at which the penalty curves as much as the loss. Beyond
/// it the fit no longer changes, and the Hessian only loses digits. It takes nearly the most to remove a fine curve's line.
const WEAKEST: f64 = 1e-7;
const STRONGEST: f64 = 1e10;
/// The most that one update multiplies or divides a strength by.
const LONGEST_UPDATE: f64 = 100.0;
/// The most by which an update's multiple of the step of scoring exceeds the last one's, the largest multiple, and the
/// longest step in the logarithm that one may make.
const HASTE: f64 = 2.0;
const MOST_HASTE: f64 = 8.0;
const LONGEST_STRIDE: f64 = 2.5;
/// Where the evidence is only Laplace's approximation, which overrates that of few rows, a term must earn up to this many
/// degrees of freedom more, over the number of rows.
const PARSIMONY: f64 = 24.0;
/// A penalty that leaves less freedom than this grows no stronger.
const NO_FREEDOM: f64 = 0.01;
/// At this multiple of the fourth power of its knots, in the same unit, a curve's gentlest bend is nearly free, and its next half so.
const FIRST_BEND: f64 = 0.0025;
/// At this one, its line is half free.
const LINE: f64 = 8.0;
/// A category with fewer rows a level starts with about one degree of freedom.
const SPARSE_LEVELS: f64 = 4.0;
/// Only rows that repeat a level tell its effect from their noise. With fewer, a category is a key, and gets no effect.
const FEWEST_REPEATS: f64 = 3.0;
/// The standard errors by which a fit must break a constraint before its term is smoothed under its shapes.
const AGAINST: f64 = 4.0;
/// The broken constraints of a term that are put to that test, the worst first. Each costs a solve.
const MOST_TESTS: usize = 32;
/// The curvature that holds a constraint, relative to the model's own.
const STIFFNESS: f64 = 1e3;

pub struct Strengths<'a> {
    pub prior: Prior<'a>,
    /// Of each penalty's columns, when they were last counted.
    pub freedom: Vec<f64>,
    /// For each penalty, a strength that frees the first direction for which there is no evidence. At the likeliest
    /// strength, such a term would seem to be known to be zero, and such a curve to be straight.
    pub doubtful: Vec<f64>,
    pars: Vec<f64>,
    paces: Vec<Pace>,
    rows: f64,
    form: Form,
    /// Whether the last update went far towards freeing a term, which its freedom may not show yet.
    pub is_recovering: bool,
    shapes: &'a Constraints<'a>,
    /// Whether the data run against the shapes of each penalty's columns.
    is_held: Vec<bool>,
}

/// The last update of one strength, in its logarithm: what scoring asked for, and the multiple of that which was taken.
#[derive(Clone, Copy, Default)]
struct Pace {
    asked: f64,
    multiple: f64,
}

impl Pace {
    /// Scoring converges only linearly, and slowly where terms overlap. The secant through two of its steps says how slowly.
    fn hasten(&mut self, growth: f64) -> f64 {
        let (asked, longest) = (growth.ln(), LONGEST_UPDATE.ln());
        let ratio = asked / self.asked;
        let multiple = match ratio > 0.0 && ratio.is_finite() {
            true => (self.multiple / (1.0 - ratio).max(HASTE.recip())).min(MOST_HASTE),
            false => 1.0,
        };
        *self = Self { asked, multiple: multiple.min(LONGEST_STRIDE / asked.abs()).max(1.0) };
        (self.multiple * asked).clamp(-longest, longest).exp()
    }
}

fn is_key(penalty: &Roughness, rows: f64) -> bool {
    penalty.is_ridge && rows - (penalty.columns.len() as f64) < FEWEST_REPEATS
}

impl<'a> Strengths<'a> {
    /// The first guess, for a loss of this `form` and `diagonal` over so many `rows` of this mean `curvature`.
    pub fn new(
        penalties: &'a [Roughness<'a>],
        shapes: &'a Constraints<'a>,
        (form, diagonal): (Form, &[f64]),
        (rows, curvature): (f64, f64),
    ) -> Self {
        let pars: Vec<f64> = penalties.iter().map(|penalty| penalty.par(diagonal)).collect();
        let first =
            |(penalty, par): (&Roughness, &f64)| match (penalty.strength, penalty.columns.len() as f64) {
                // A strength of zero may leave the Hessian singular.
                (Some(strength), _) => strength.max(WEAKEST * par),
                (None, _) if let Some(guess) = penalty.guess => guess,
                (None, levels) if is_key(penalty, rows) => levels * par / NO_FREEDOM,
                (None, levels) if penalty.is_ridge && rows < SPARSE_LEVELS * levels => levels * par,
                (None, _) => 0.1 * par,
            };
        let (strengths, count): (Vec<f64>, _) =
            (penalties.iter().zip(&pars).map(first).collect(), penalties.len());
        let prior = Prior { penalties, strengths: strengths.clone(), curvature, face: Vec::new() };
        Self {
            prior,
            freedom: vec![0.0; count],
            doubtful: strengths,
            pars,
            paces: vec![Pace::default(); count],
            rows,
            form,
            is_recovering: false,
            shapes,
            is_held: vec![false; count],
        }
    }

    pub fn are_open(&self) -> bool {
        self.prior.penalties.iter().any(|penalty| penalty.strength.is_none())
    }

    /// The strength that leaves a curve half of its line.
    pub fn of_line(&self, at: usize) -> f64 {
        LINE / FIRST_BEND * self.of_first_bend(at)
    }

    /// The one that nearly frees its gentlest bend.
    pub fn of_first_bend(&self, at: usize) -> f64 {
        FIRST_BEND * (self.prior.penalties[at].columns.len() as f64).powi(4) * self.pars[at]
    }

    /// The one that frees about half of all its bends.
    pub fn of_all_bends(&self, at: usize) -> f64 {
        self.pars[at]
    }

    /// Makes the search for one strength begin anew.
    pub fn restart(&mut self, at: usize, strength: f64) {
        (self.prior.strengths[at], self.paces[at]) = (strength, Pace::default());
    }

    /// Counts the degrees of freedom, given each coordinate's under the present prior.
    pub fn count(&mut self, influences: &[f64]) {
        let sum =
            |penalty: &Roughness| penalty.columns.iter().map(|&col| influences[col]).sum::<f64>().max(0.0);
        self.freedom = self.prior.penalties.iter().map(sum).collect();
        for (at, (&strength, &freedom)) in self.prior.strengths.iter().zip(&self.freedom).enumerate() {
            if self.is_held[at] {
                self.doubtful[at] = self.doubtful[at].min(strength);
            } else if self.prior.penalties[at].strength.is_none() {
                let odds = if freedom < 0.5 { freedom / (1.0 - freedom) } else { 1.0 };
                self.doubtful[at] = (strength * odds).max(strength.min(0.1 * self.pars[at]));
                if self.prior.penalties[at].steps.is_some() && freedom >= 0.5 {
                    self.doubtful[at] = strength.min(self.of_first_bend(at));
                }
            }
        }
    }

    /// One step of Fisher's scoring on each prior variance, from the minimum `point` under the present prior. A term
    /// pays any [`toll`](super::crowd::Crowd::toll).
    pub fn update(&mut self, point: &[f64], noise: f64, diagonal: &[f64], toll: f64) {
        let parsimony = match self.form {
            Form::Quadratic => 0.0,
            // A row of large counts is worth many.
            Form::Smooth => PARSIMONY / self.rows.max(self.prior.curvature / noise),
            Form::Kinked(_) => PARSIMONY / self.rows,
        };
        let Prior { penalties, strengths, .. } = &mut self.prior;
        self.is_recovering = false;
        for (at, penalty) in penalties.iter().enumerate().filter(|pair| pair.1.strength.is_none()) {
            let (strength, freedom) = (strengths[at], self.freedom[at]);
            if is_key(penalty, self.rows) {
                continue;
            }
            // It is for entering, and fades once a term is in.
            let toll = toll / (1.0 + freedom).powi(2);
            let price = freedom * (1.0 + toll.max(parsimony / (freedom + 0.5)));
            let excess = strength * penalty.at(point) / (noise * price) - 1.0;
            // The freedom's mean share in each of its directions, from above: `tr F^2 / tr F`.
            let mut share = freedom.clamp(NO_FREEDOM, 1.0);
            if penalty.is_ridge {
                let shares = penalty.columns.iter().map(|&col| diagonal[col] / (diagonal[col] + strength));
                let (sum, squares) = shares.fold((0.0, 0.0), |sums, it| (sums.0 + it, sums.1 + it * it));
                share = share.min(2.0 * squares / sum);
            }
            let growth = (1.0 + excess / share).clamp(LONGEST_UPDATE.recip(), LONGEST_UPDATE);
            self.is_recovering |= growth > 2.0 && freedom < 0.5 && strength > WEAKEST * self.pars[at];
            if growth > 1.0 || (growth < 1.0 && freedom > NO_FREEDOM) {
                let growth = self.paces[at].hasten(growth);
                strengths[at] = (strength / growth).clamp(WEAKEST * self.pars[at], STRONGEST * self.pars[at]);
            }
        }
    }

    /// Holds the constraints that `point` breaks, of the terms whose data run against their shapes. One that is held
    /// stays slightly broken for as long as it presses, so this is a step of a primal-dual active-set method.
    pub fn hold(&mut self, point: &[f64], noise: f64, diagonal: &[f64], variances: &Variances) {
        let (shapes, owners) = (self.shapes, self.prior.owners(point.len()));
        let holders = |at: usize| shapes.rows.row(at).nonzeros().map(|entry| owners[entry.0]);
        let broken: Vec<(usize, f64)> = (0..shapes.len())
            .map(|at| (at, shapes.excess(at, point)))
            .filter(|&(at, excess)| excess != 0.0 && holders(at).nth(LONGEST_ROW).is_none())
            .filter(|&(at, _)| holders(at).all(|holder| holder.is_some()))
            .collect();
        let diagonal = self.prior.diagonal(diagonal);
        let suspect = |&(at, excess): &(usize, f64)| {
            (Spring::holding(shapes, at, excess, 1.0, &diagonal).strength * excess * excess, at, excess)
        };
        let (mut suspects, mut tests) =
            (Vec::from_iter(broken.iter().map(suspect)), vec![0; self.is_held.len()]);
        suspects.sort_by(|a, b| b.0.total_cmp(&a.0));
        for (_, at, excess) in suspects {
            if holders(at).flatten().any(|holder| !self.is_held[holder] && tests[holder] < MOST_TESTS) {
                let is_against =
                    excess * excess > AGAINST.powi(2) * noise * variances.of(shapes.rows.row(at));
                let mut own: Vec<usize> = holders(at).flatten().collect();
                own.dedup();
                for holder in own {
                    self.is_held[holder] |= is_against;
                    tests[holder] += 1;
                }
            }
        }
        let held =
            broken.into_iter().filter(|&(at, _)| holders(at).flatten().all(|holder| self.is_held[holder]));
        self.prior.face =
            held.map(|(at, excess)| Spring::holding(shapes, at, excess, STIFFNESS, &diagonal)).collect();
    }
}
