//! A caller's gradient over a polytope whose rows are found as they are broken.
//!
//! Least squares with weights, and linear costs, have a diagonal Hessian that two more gradients reveal. Those take
//! the steps of [`Planes`], which need no projection. If a gradient belies that Hessian, or the steps stall,
//! [`Descent`] takes over. It has every other objective from the start.

use super::descent::Descent;
use super::planes::{AFFINE, ALGORITHM, Planes};
use crate::error::Result;
use crate::linalg::vector::{is_finite, max_abs};
use crate::linalg::{Matrix, SparseRows};
use crate::problem::{Problem, or_one};
use crate::report::{Progress, Status};
use crate::run::{Answer, Outcome, Run, Solver};
use crate::settings::Settings;

pub struct Separable<'a> {
    /// One of the two.
    planes: Option<Planes<'a>>,
    descent: Option<Descent<'a>>,
    settings: &'a Settings,
    start: Vec<f64>,
}

impl<'a> Separable<'a> {
    pub fn new(
        mut problem: Problem<'a>,
        settings: &'a Settings,
        start: Vec<f64>,
        run: &mut Run,
    ) -> Result<Self> {
        let (planes, descent) = match diagonal_hessian(&mut problem, &start, run)? {
            Some(hessian) => (Some(Planes::new(problem, hessian, settings, start.clone(), run)?), None),
            None => (None, Some(Descent::new(problem, settings, start.clone()))),
        };
        Ok(Self { planes, descent, settings, start })
    }

    fn solver(&mut self) -> &mut dyn Solver {
        match &mut self.planes {
            Some(planes) => planes,
            None => self.descent.as_mut().expect("one solver is at work"),
        }
    }
}

/// The Hessian, if it is diagonal and the same on the ways to two random points.
fn diagonal_hessian(problem: &mut Problem, start: &[f64], run: &mut Run) -> Result<Option<Matrix<'static>>> {
    if problem.objective.exact_batch() != Some(1) || problem.objective.has_kinks() {
        return Ok(None);
    }
    let (dim, unit) = (start.len(), or_one(max_abs(start)));
    let [mut first, mut second, mut third] = std::array::from_fn(|_| vec![0.0; dim]);
    problem.gradient(start, 1, &mut first, run)?;
    let ways: [Vec<_>; 2] =
        std::array::from_fn(|_| (0..dim).map(|_| unit * (0.5 + run.context.uniform())).collect());
    for (way, change) in ways.iter().zip([&mut second, &mut third]) {
        let point: Vec<_> = start.iter().zip(way).map(|(at, way)| at + way).collect();
        problem.gradient(&point, 1, change, run)?;
        change
            .iter_mut()
            .zip(&first)
            .zip(way)
            .for_each(|((slope, first), way)| *slope = (*slope - first) / way);
    }
    let agrees = |(one, other): (&f64, &f64)| (one - other).abs() <= AFFINE * one;
    if !(is_finite(&second) && second.iter().zip(&third).all(agrees)) {
        return Ok(None);
    }
    let mut rows = SparseRows::with_capacity(dim, dim);
    second.into_iter().enumerate().for_each(|entry| rows.push_row([entry].into_iter()));
    Ok(Some(rows.finish(dim)))
}

impl Solver for Separable<'_> {
    fn step(&mut self, run: &mut Run) -> Result<Outcome> {
        let (warnings, outcome) = (run.warnings.len(), self.solver().step(run)?);
        let has_failed = matches!(outcome, Outcome::Stop(Status::StepLimit | Status::Diverged));
        let is_over = |planes: &mut Planes| has_failed || (planes.is_refuted && outcome == Outcome::Continue);
        let Some(Planes { problem, point, is_refuted, .. }) = self.planes.take_if(is_over) else {
            return Ok(outcome);
        };
        run.warnings.truncate(warnings);
        let point = if is_refuted || !is_finite(&point) { self.start.clone() } else { point };
        self.descent =
            Some(Descent::new(problem, self.settings, self.start.clone()).resuming(point, ALGORITHM));
        Ok(Outcome::Continue)
    }

    fn progress(&self) -> Progress {
        let planes = self.planes.as_ref().map(Solver::progress);
        planes.or(self.descent.as_ref().map(Solver::progress)).unwrap_or_default()
    }

    fn finish(&mut self, status: Status, run: &mut Run) -> Result<Answer> {
        self.solver().finish(status, run)
    }
}
