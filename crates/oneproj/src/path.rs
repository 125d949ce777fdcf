//! The optima of a linear model along a sequence of L1 penalties.

use crate::error::Result;
use crate::glm::family::Form;
use crate::glm::{Linear, Source};
use crate::report::{Observer, Solution};
use crate::set::Polytope;
use crate::settings::Settings;
use crate::solve::solve_warm;
use crate::solver::newton::Warm;

/// Solves one problem under one L1 penalty after another. Each solve starts from the last, and keeps its Hessian.
///
/// ```
/// use oneproj::{Linear, Loss, Matrix, Path, Polytope, Settings};
///
/// let features = Matrix::dense(2, 2, vec![1.0, 0.0, 0.0, 1.0])?;
/// let objective = Linear::new(features, &[3.0, 1.0], Loss::Squared)?;
/// let everywhere = Polytope::new(Matrix::dense(0, 2, vec![])?, vec![], vec![])?;
/// let mut path = Path::new(objective, everywhere);
/// let first = path.solve(1.0, &Settings::default(), &mut ())?.point;
/// assert!((first[0] - 1.0).abs() < 1e-9 && first[1] == 0.0);
/// let second = path.solve(0.25, &Settings::default(), &mut ())?.point;
/// assert!((second[1] - 0.5).abs() < 1e-9);
/// # Ok::<(), oneproj::Error>(())
/// ```
pub struct Path<'a> {
    objective: Linear<'a>,
    set: Polytope<'a>,
    /// The last two penalties, the latest first, with their optima.
    known: Vec<(f64, Vec<f64>)>,
    warm: Warm,
}

impl<'a> Path<'a> {
    /// Any L1 penalty that `objective` has will be replaced.
    pub fn new(objective: Linear<'a>, set: Polytope<'a>) -> Self {
        Self { objective, set, known: Vec::new(), warm: Warm::default() }
    }

    /// As [`solve`](crate::solve), under the penalty `l1 * sum |w|`. Only the first call heeds [`Settings::start`].
    pub fn solve(&mut self, l1: f64, settings: &Settings, observer: &mut dyn Observer) -> Result<Solution> {
        self.objective.glm.set_l1(l1)?;
        let settings =
            Settings { start: self.start(l1).or_else(|| settings.start.clone()), ..settings.clone() };
        let solution =
            solve_warm(&mut self.objective, &mut self.set, &settings, Some(&mut self.warm), observer)?;
        if solution.report.status.has_solution() {
            self.known.truncate(1);
            self.known.insert(0, (l1, solution.point.clone()));
        }
        Ok(solution)
    }

    /// The last optimum. Unless one exact step will do from there, it is carried on along the path, but not past zero.
    fn start(&self, l1: f64) -> Option<Vec<f64>> {
        let ([(last, point), earlier @ ..], source) = (&self.known[..], &self.objective.glm.source) else {
            return None;
        };
        let Some((before, from)) = earlier.first().filter(|_| source.loss().form() == Form::Smooth) else {
            return Some(point.clone());
        };
        let share = Some((l1 / last).ln() / (last / before).ln())
            .filter(|share| (0.0..=2.0).contains(share))
            .unwrap_or(0.0);
        let next = |(at, (&value, from)): (usize, (&f64, &f64))| match value + share * (value - from) {
            next if at < source.shape().0 && next * value <= 0.0 => 0.0,
            next => next,
        };
        Some(point.iter().zip(from).enumerate().map(next).collect())
    }

    /// The objective, for its [coefficients](Linear::coefficients).
    pub fn objective(&mut self) -> &mut Linear<'a> {
        &mut self.objective
    }
}
