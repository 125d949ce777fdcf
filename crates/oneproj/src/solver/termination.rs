//! The termination criteria of the first-order solvers.
//!
//! Steps only predict the gap, since their points need not be feasible. Once the prediction reaches the
//! [`aim`](Termination::aim), a projection puts it to the test. If that fails, the aim tightens and the steps go on.

use crate::gap;
use crate::report::Status;
use crate::run::{Answer, Outcome};
use crate::settings::Settings;

/// The share of the tolerance that a prediction must reach. Less wastes steps, and more risks a projection.
const AIM: f64 = 0.6;
/// A gap or an error has made progress once it has fallen to this share.
pub const PROGRESS: f64 = 0.5;

pub struct Termination {
    pub tol: f64,
    pub value_at_zero: f64,
    pub steps: u64,
    most_steps: u64,
    /// The predicted gap when it last made progress, and that step.
    least: f64,
    pub last_progress: u64,
    /// The projections that have tested a prediction.
    pub tests: i32,
    /// The best that has been proved.
    pub lower_bound: Option<f64>,
}

impl Termination {
    /// A run that sets no limit of its own ends after `default_steps`.
    pub fn new(settings: &Settings, value_at_zero: f64, default_steps: u64) -> Self {
        let is_limited = settings.steps.is_some() || settings.max_time.is_some();
        Self {
            tol: settings.tol,
            value_at_zero,
            steps: 0,
            most_steps: if is_limited { u64::MAX } else { default_steps },
            least: f64::INFINITY,
            last_progress: 0,
            tests: 0,
            lower_bound: None,
        }
    }

    pub fn scale(&self, value: f64) -> f64 {
        gap::scale(value, self.value_at_zero)
    }

    /// The predicted relative gap at which to project.
    pub fn aim(&self) -> f64 {
        AIM * self.tol * PROGRESS.powi(2 * self.tests)
    }

    /// Notes a predicted gap.
    pub fn record(&mut self, gap: f64) {
        if gap < PROGRESS * self.least {
            (self.least, self.last_progress) = (gap, self.steps);
        }
    }

    /// The steps since the predicted gap last made progress.
    pub fn idle_steps(&self) -> u64 {
        self.steps - self.last_progress
    }

    /// Measures progress anew, after a change of the steps or of the objective.
    pub fn reset(&mut self) {
        (self.least, self.last_progress) = (f64::INFINITY, self.steps);
    }

    /// Notes the `value` at a projection and the `bound` that it proved. Returns whether the tolerance is proven.
    pub fn test(&mut self, value: Option<f64>, bound: Option<f64>) -> bool {
        self.lower_bound =
            bound.into_iter().chain(self.lower_bound).filter(|bound| bound.is_finite()).reduce(f64::max);
        self.tests += 1;
        self.reset();
        self.proven_gap(value).is_some_and(|gap| gap <= self.tol)
    }

    fn proven_gap(&self, value: Option<f64>) -> Option<f64> {
        Some(gap::relative(value?, self.lower_bound?, self.value_at_zero)).filter(|gap| gap.is_finite())
    }

    /// The end of a step, which is the last if the default steps have run out.
    pub fn limit(&self, outcome: Outcome) -> Outcome {
        let is_spent = outcome == Outcome::Continue && self.steps >= self.most_steps;
        if is_spent { Outcome::Stop(Status::StepLimit) } else { outcome }
    }

    /// Adds to `answer` what ran, and what was proved.
    pub fn sign(&self, answer: Answer, algorithm: String) -> Answer {
        let lower_bound = answer.objective.and(self.lower_bound);
        Answer { algorithm, lower_bound, gap: self.proven_gap(answer.objective), ..answer }
    }
}
