//! The paper's lemmas and theorems, on a polytope and on the PSD cone, in its own symbols.
//!
//! The ball is the unit one, and `G2 = C2 = beta = 1`. Every parameter is worked out here anew.

use std::f64::consts::LN_2;

use oneproj::{Context, Method};

use crate::planted::{NOISE, Planted, Shape, dot, mean_error, minus, slope};
use crate::record::{Record, Step, mean};

const SHAPES: [Shape; 2] = [Shape::Chain(4), Shape::Cone];
const DELTA: f64 = 0.05;
const SEEDS: u64 = 200;
const ROUNDING: f64 = 1e-12;

fn square(vector: &[f64]) -> f64 {
    dot(vector, vector)
}

struct Run {
    problem: Planted,
    record: Record,
    t: f64,
    g1: f64,
    /// `Lam = G1 / rho`.
    lam: f64,
}

/// The runs of `method` with seeds from zero.
fn runs(method: Method, shape: Shape, steps: u64, seeds: u64) -> impl Iterator<Item = Run> {
    (0..seeds).map(move |seed| {
        let problem = Planted::new(shape);
        let record =
            Record::of(&mut problem.objective(), &mut *problem.set(), &problem.settings(method, steps, seed));
        let g1 = problem.gradient_bound(method);
        Run { lam: g1 / problem.sharpness, problem, record, t: steps as f64, g1 }
    })
}

/// A few runs of several lengths, for a statement that holds of every run.
fn every_run(method: Method) -> impl Iterator<Item = Run> {
    SHAPES.into_iter().flat_map(move |shape| {
        [10, 300, 5000].into_iter().flat_map(move |steps| runs(method, shape, steps, 3))
    })
}

/// Asserts that `holds` fails on at most a share `DELTA` of the seeds, on each shape.
fn assert_likely(method: Method, holds: impl Fn(&Run) -> bool) {
    for shape in SHAPES {
        let failures = runs(method, shape, 500, SEEDS).filter(|run| !holds(run)).count();
        assert!(failures as f64 <= DELTA * SEEDS as f64, "{shape:?}: {failures} failures");
    }
}

impl Run {
    fn gradient(&self, step: &Step) -> Vec<f64> {
        minus(&step.x, &self.problem.target)
    }

    fn delta(&self, step: &Step) -> f64 {
        square(&minus(&step.h, &self.gradient(step)))
    }

    fn zeta(&self, step: &Step, x: &[f64]) -> f64 {
        dot(&minus(x, &step.x), &minus(&step.h, &self.gradient(step)))
    }

    fn sum(&self, term: impl Fn(&Step) -> f64) -> f64 {
        self.record.steps.iter().map(term).sum()
    }

    fn sum_of_zetas(&self) -> f64 {
        self.sum(|step| self.zeta(step, &self.problem.optimum))
    }

    /// `D`.
    fn spread(&self) -> f64 {
        self.sum(|step| square(&minus(&step.x, &self.problem.optimum)))
    }

    fn constraint(&self, point: &[f64]) -> f64 {
        self.problem.set().oracle(point, &mut Context::new(0, 1).unwrap()).unwrap().value
    }

    /// `err`, which means nothing unless the answer is feasible.
    fn error(&self) -> f64 {
        assert!(self.constraint(&self.record.solution.point) <= ROUNDING);
        self.problem.error(&self.record.solution.point)
    }

    fn assert_reports(&self, bound: f64) {
        let reported = self.record.solution.report.parameters.as_ref().unwrap().error_bound.unwrap();
        assert!((reported / bound - 1.0).abs() < ROUNDING, "{reported} is not {bound}");
    }

    /// Algorithm 1's `gamma` and `eta`.
    fn gamma_and_eta(&self) -> (f64, f64) {
        let gamma =
            ((self.g1.powi(2) + 1.0 + (1.0 + (2.0 / DELTA).ln()) * NOISE.powi(2)) * self.t).sqrt().recip();
        (gamma, gamma / 2.0)
    }

    /// Lemma 2's `mu` and `Q`.
    fn mu_and_q(&self) -> (f64, f64) {
        let (gamma, eta) = self.gamma_and_eta();
        let noise = (2.0 * eta * self.sum(|step| self.delta(step)) + self.sum_of_zetas()) / self.t;
        (
            gamma + 1.0 / (eta * self.t),
            1.0 / (2.0 * eta * self.t) + 2.0 * eta * (self.g1.powi(2) + 1.0) + noise,
        )
    }

    /// Algorithm 2's `gamma` and `lam0`.
    fn gamma_and_penalty(&self) -> (f64, f64) {
        let penalty = self.record.solution.report.parameters.as_ref().unwrap().penalty.unwrap();
        assert!(penalty > self.lam);
        (self.t.ln() / self.t, penalty)
    }
}

#[test]
fn lemma_1_holds_at_every_step() {
    for run in every_run(Method::PrimalDual) {
        let ((gamma, eta), mut lam_t) = (run.gamma_and_eta(), 0.0);
        let dim = run.problem.optimum.len();
        let rivals = [run.problem.optimum.clone(), vec![0.0; dim], vec![-(dim as f64).sqrt().recip(); dim]];
        for [now, next] in run.record.steps.array_windows() {
            for x in &rivals {
                let left =
                    dot(&minus(&now.x, x), &run.gradient(now)) + lam_t * dot(&minus(&now.x, x), &now.s);
                let approach = (square(&minus(&now.x, x)) - square(&minus(&next.x, x))) / (2.0 * eta);
                let rest =
                    eta * (2.0 * run.g1.powi(2) + lam_t * lam_t + 2.0 * run.delta(now)) + run.zeta(now, x);
                assert!(left <= approach + rest + ROUNDING);
            }
            for lam in [0.0, 1.0, run.lam, 1.0 / gamma] {
                let approach = ((lam_t - lam).powi(2) - (now.multiplier - lam).powi(2)) / (2.0 * eta);
                assert!((lam - lam_t) * (now.g - gamma * lam_t) <= approach + 2.0 * eta + ROUNDING);
            }
            lam_t = now.multiplier;
            assert!((0.0..=1.0 / gamma).contains(&lam_t) && square(&next.x) <= 1.0 + ROUNDING);
        }
    }
}

#[test]
fn lemma_2_holds_of_every_run() {
    for run in every_run(Method::PrimalDual) {
        let ((mu, q), mean) = (run.mu_and_q(), mean(&run.record.steps));
        assert!(run.problem.error(&mean) + run.constraint(&mean).max(0.0).powi(2) / (2.0 * mu) <= q);
    }
}

#[test]
fn algorithm_1_keeps_its_bound_on_every_run() {
    for run in every_run(Method::PrimalDual) {
        let (mu, q) = run.mu_and_q();
        assert!(run.error() <= q + mu * run.lam.powi(2) / 2.0);
    }
}

#[test]
fn algorithm_1_keeps_its_reported_bound_with_high_probability() {
    assert_likely(Method::PrimalDual, |run| {
        let (eta, l, t) = (run.gamma_and_eta().1, (2.0 / DELTA).ln(), run.t);
        let m = 2.0 * (run.g1.powi(2) + 1.0 + NOISE.powi(2)) + run.lam.powi(2);
        let luck = 2.0 * eta * NOISE.powi(2) * l / t + 2.0 * NOISE * (3.0 * l / t).sqrt();
        let bound = (1.0 + run.lam.powi(2)) / (2.0 * eta * t) + eta * m + luck;
        run.assert_reports(bound);
        run.error() <= bound
    });
}

#[test]
fn lemma_3_holds_of_every_run() {
    for run in every_run(Method::Smoothed) {
        let (gamma, penalty) = run.gamma_and_penalty();
        let effort = run.record.steps.iter().zip(1..).map(|(step, t)| {
            let weight = penalty / (1.0 + (-penalty * step.g / gamma).exp());
            let direction: Vec<_> = step.h.iter().zip(&step.s).map(|(h, s)| h + weight * s).collect();
            2.0 / f64::from(t) * square(&direction) / 2.0
        });
        assert!(
            run.error()
                <= (effort.sum::<f64>() + run.sum_of_zetas() - run.spread() / 4.0) / run.t + gamma * LN_2
        );
    }
}

#[test]
fn lemma_4_holds_with_high_probability() {
    assert_likely(Method::Smoothed, |run| {
        let log = ((2.0 * run.t.log2()).ceil() / DELTA).ln();
        run.spread() <= 4.0 / run.t
            || run.sum_of_zetas() <= 4.0 * run.g1 * ((run.spread() * log).sqrt() + log)
    });
}

#[test]
fn algorithm_2_keeps_its_reported_bound_with_high_probability() {
    assert_likely(Method::Smoothed, |run| {
        let (gamma, penalty) = run.gamma_and_penalty();
        let luck = 2.0 * run.g1.powi(2) * DELTA.recip().ln();
        let bound = ((run.g1 + penalty).powi(2) * (1.0 + run.t.ln()) + luck) / run.t + gamma * LN_2;
        run.assert_reports(bound);
        run.error() <= bound
    });
}

/// The bounds above are loose. The example `rates` measures what this does, up to a million steps.
#[test]
fn the_errors_fall_at_the_proven_rates() {
    let problem = Planted::new(Shape::Chain(4));
    for (method, needed) in [(Method::PrimalDual, -0.45), (Method::Smoothed, -0.75), (Method::Epoch, -0.9)] {
        let curve =
            [10_000, 100_000].map(|steps| (steps as f64, mean_error(&problem, method, steps, 4).unwrap()));
        assert!(slope(&curve) <= needed, "{method}: {curve:?}");
    }
}
