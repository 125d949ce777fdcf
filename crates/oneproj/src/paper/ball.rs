//! The iterate of the paper's methods: it never leaves a ball, and its mean is the answer.

use super::Problem;
use crate::error::Result;
use crate::linalg::vector::{add_scaled, distance};
use crate::report::{Progress, Status};

/// A mean beyond this share of the radius has been held back by the ball, since its first terms lie inside.
const RIM: f64 = 0.9;

pub struct Walk {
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

impl Walk {
    pub fn new(centre: Vec<f64>, radius: f64, batch: usize) -> Self {
        let (point, next, sum) = (centre.clone(), centre.clone(), vec![0.0; centre.len()]);
        Self { centre, radius, point, next, sum, count: 0, batch, constraint: 0.0 }
    }

    /// The points in the mean.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// `x' = clip(x - step_size (h + weight(g(x)) s))`. Returns a status if that is not finite.
    pub fn step(
        &mut self,
        problem: &mut Problem,
        step_size: f64,
        weight: impl FnOnce(f64) -> f64,
    ) -> Result<Option<Status>> {
        add_scaled(&mut self.sum, 1.0, &self.point);
        self.count += 1;
        self.next.copy_from_slice(&self.point);
        problem.sample_gradient(&self.point, self.batch)?.add_to(-step_size, &mut self.next);
        let cut = problem.oracle(&self.point)?;
        self.constraint = cut.value;
        cut.subgradient.add_to(-step_size * weight(cut.value), &mut self.next);

        let reach = distance(&self.next, &self.centre);
        if !self.constraint.is_finite() {
            return Ok(problem.diverge("the set's oracle returned a value that is not finite"));
        }
        if !reach.is_finite() {
            return Ok(problem.diverge("a gradient or a subgradient was not finite"));
        }
        if reach > self.radius {
            let share = self.radius / reach;
            self.next
                .iter_mut()
                .zip(&self.centre)
                .for_each(|(x, centre)| *x = centre + share * (*x - centre));
        }
        std::mem::swap(&mut self.point, &mut self.next);
        Ok(None)
    }

    /// Goes on from `point`, with a new mean.
    pub fn restart(&mut self, point: &[f64]) {
        self.point.copy_from_slice(point);
        self.sum.fill(0.0);
        self.count = 0;
    }

    pub fn progress(&self) -> Progress {
        Progress { violation: Some(self.constraint.max(0.0)), ..Progress::default() }
    }

    /// Writes the mean of the points that the steps started from.
    pub fn mean(&self, mean: &mut [f64]) {
        match self.count {
            0 => mean.copy_from_slice(&self.point),
            count => mean.iter_mut().zip(&self.sum).for_each(|(mean, sum)| *mean = sum / count as f64),
        }
    }

    /// Writes the mean as the run's answer, with a warning if the ball has held it back.
    pub fn answer(&self, problem: &mut Problem, mean: &mut [f64]) {
        self.mean(mean);
        if distance(mean, &self.centre) > RIM * self.radius {
            problem.warnings.push(format!(
                "the answer ends on the ball of radius {:.3e} around the start; a larger radius may give a better one",
                self.radius
            ));
        }
    }
}
