//! The iterate of the paper's methods: it never leaves a ball, and its mean is the answer.

use crate::error::Result;
use crate::linalg::vector::{add_scaled, distance};
use crate::problem::Problem;
use crate::report::{Progress, Status};
use crate::run::{Answer, Outcome, Run};
use crate::settings::Method;

/// A mean beyond this share of the radius has been held back by the ball, since its first terms lie inside.
const RIM: f64 = 0.9;

pub struct Walk<'a> {
    pub problem: Problem<'a>,
    /// The steps of the whole run.
    steps: u64,
    centre: Vec<f64>,
    radius: f64,
    point: Vec<f64>,
    next: Vec<f64>,
    /// The sum of the points that the last `count` steps started from.
    sum: Vec<f64>,
    count: u64,
    batch: usize,
    /// `g` at the point that the last step started from.
    pub constraint: f64,
}

impl<'a> Walk<'a> {
    pub fn new(problem: Problem<'a>, centre: Vec<f64>, radius: f64, batch: usize, steps: u64) -> Self {
        let (point, next, sum) = (centre.clone(), centre.clone(), vec![0.0; centre.len()]);
        Self { problem, steps, centre, radius, point, next, sum, count: 0, batch, constraint: 0.0 }
    }

    /// The points in the mean.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// `x' = clip(x - step_size (h + weight(g(x)) s))`.
    pub fn step(
        &mut self,
        step_size: f64,
        weight: impl FnOnce(f64) -> f64,
        run: &mut Run,
    ) -> Result<Outcome> {
        add_scaled(&mut self.sum, 1.0, &self.point);
        self.count += 1;
        self.next.copy_from_slice(&self.point);
        self.problem.sample_gradient(&self.point, self.batch, run)?.add_to(-step_size, &mut self.next);
        let cut = self.problem.oracle(&self.point, run)?;
        self.constraint = cut.value;
        cut.subgradient.add_to(-step_size * weight(cut.value), &mut self.next);

        let reach = distance(&self.next, &self.centre);
        if !self.constraint.is_finite() {
            return Ok(run.give_up(Status::Diverged, "the set's oracle returned a value that is not finite"));
        }
        if !reach.is_finite() {
            return Ok(run.give_up(Status::Diverged, "a gradient or a subgradient was not finite"));
        }
        if reach > self.radius {
            let share = self.radius / reach;
            self.next
                .iter_mut()
                .zip(&self.centre)
                .for_each(|(x, centre)| *x = centre + share * (*x - centre));
        }
        std::mem::swap(&mut self.point, &mut self.next);
        Ok(Outcome::Continue)
    }

    /// Goes on from `point`, with a new mean.
    pub fn restart(&mut self, point: &[f64]) {
        self.point.copy_from_slice(point);
        self.sum.fill(0.0);
        self.count = 0;
    }

    pub fn progress(&self) -> Progress {
        Progress {
            planned_steps: Some(self.steps),
            passes: self.problem.objective.passes(),
            violation: Some(self.constraint.max(0.0)),
            ..Progress::default()
        }
    }

    /// The mean of the points that the steps started from.
    pub fn mean(&self) -> Vec<f64> {
        match self.count {
            0 => self.point.clone(),
            count => self.sum.iter().map(|sum| sum / count as f64).collect(),
        }
    }

    /// The projected mean, with a warning if the ball has held it back, or a feasible start that is known to be better.
    pub fn answer(&mut self, method: Method, status: Status, run: &mut Run) -> Result<Answer> {
        let mean = self.mean();
        if distance(&mean, &self.centre) > RIM * self.radius {
            run.warnings.push(format!(
                "the answer ends on the ball of radius {:.3e} around the start; a larger radius may give a better one",
                self.radius
            ));
        }
        let (problem, start) = (&mut self.problem, &self.centre);
        let mut answer = problem.conclude(status, mean, run)?;
        if let Some(value) = answer.objective
            && problem.violation(start, run)? == 0.0
            && problem.value(start, run)?.is_some_and(|at_start| at_start < value)
        {
            run.warnings
                .push("the steps ended above the start, so the start is returned; try more steps".into());
            answer = problem.conclude(status, start.clone(), run)?;
        }
        Ok(Answer { algorithm: method.to_string(), ..answer })
    }
}
