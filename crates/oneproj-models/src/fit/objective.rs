//! The loss of a formulation's rows, wherever they are. Linear and shape models call the solver only from here.

use oneproj::stream::{Passes, Scoring, Streamed, approach};
use oneproj::{Errors, Linear, Loss, Matrix, Polytope, Posterior, Settings, Solution, Status, solve};

use super::watch::Watch;
use crate::data::Encoded;
use crate::error::Result;
use crate::wire::LinearOptions;

pub(crate) enum Objective<'a> {
    InMemory(Box<Linear<'a>>, &'a Encoded<'a>),
    Streamed(Box<Streamed<'a>>, Scoring),
}

/// Evaluates `$body` with `$glm` bound to the model of the rows, whatever their source.
macro_rules! with_glm {
    ($objective:expr, $glm:ident => $body:expr) => {
        match $objective {
            Objective::InMemory(linear, _) => {
                let $glm = linear.glm();
                $body
            }
            Objective::Streamed($glm, _) => $body,
        }
    };
}
pub(crate) use with_glm;

pub(crate) struct Solved {
    pub solution: Solution,
    /// The weights and the intercept, if the status has a solution.
    pub coefficients: Option<(Vec<f64>, f64)>,
    /// The statistics of a linear model, or of a shape model.
    pub errors: Option<Errors>,
    pub posterior: Option<Posterior>,
}

/// No loss or penalty is negative, so a feasible point that leaves none is an optimum. Where all targets are zero the
/// solver's steps cannot show that, since its tolerance has nothing to be relative to.
pub(super) fn proven_if_exact(mut solution: Solution) -> Solution {
    let report = &mut solution.report;
    if report.status == Status::StepLimit && report.objective == Some(0.0) {
        (report.status, report.lower_bound, report.gap) = (Status::Converged, Some(0.0), Some(0.0));
        solution.warnings.clear();
    }
    solution
}

fn linear<'a>(design: Matrix<'a>, response: &'a Encoded, loss: Loss) -> Result<Linear<'a>> {
    let linear = Linear::new(design, &response.targets, loss)?;
    let linear = response.weights.iter().try_fold(linear, |linear, weights| linear.with_weights(weights))?;
    Ok(response.offsets.iter().try_fold(linear, |linear, offsets| linear.with_offsets(offsets))?)
}

impl<'a> Objective<'a> {
    pub fn in_memory(design: Matrix<'a>, response: &'a Encoded, options: LinearOptions) -> Result<Self> {
        let linear = linear(design, response, options.loss)?.with_l2(options.l2)?;
        Ok(Self::InMemory(
            Box::new(if options.intercept { linear.with_intercept() } else { linear }),
            response,
        ))
    }

    /// Takes one pass. `None` if the rows refuse it.
    pub fn streamed(rows: &'a mut dyn Passes, scoring: Scoring, l2: f64) -> Result<Option<Self>> {
        Ok(Streamed::new(rows, scoring.clone(), l2)?
            .map(|streamed| Self::Streamed(Box::new(streamed), scoring)))
    }

    /// Adds `|rows * w|^2 / 2`.
    pub fn with_penalty(self, rows: Matrix<'a>) -> Result<Self> {
        Ok(match self {
            Self::InMemory(linear, response) => Self::InMemory(linear.with_penalty(rows)?.into(), response),
            Self::Streamed(streamed, scoring) => Self::Streamed(streamed.with_penalty(rows)?.into(), scoring),
        })
    }

    /// Where the solver would start.
    pub fn start(&self) -> Vec<f64> {
        match self {
            Self::InMemory(linear, _) => oneproj::Objective::start(&**linear),
            Self::Streamed(streamed, _) => oneproj::Objective::start(&**streamed),
        }
    }

    /// The weights and the intercept that `point` stands for.
    pub fn coefficients(&self, point: &[f64]) -> (Vec<f64>, f64) {
        match self {
            Self::InMemory(linear, _) => linear.coefficients(point),
            Self::Streamed(_, scoring) => scoring.coefficients(point),
        }
    }

    /// The constant score that the solver would start an intercept at.
    pub fn typical_score(&self, loss: Loss) -> Result<f64> {
        match self {
            Self::InMemory(_, response) => {
                let nothing = Matrix::dense(response.targets.len(), 0, Vec::new())?;
                Ok(oneproj::Objective::start(&linear(nothing, response, loss)?.with_intercept())[0])
            }
            Self::Streamed(streamed, _) => Ok(streamed.typical_score()),
        }
    }

    /// The weighted mean of each column of the design, for rows that could not be weighed beforehand.
    pub fn column_means(&self) -> Option<Vec<f64>> {
        if let Self::Streamed(streamed, _) = self { Some(streamed.column_means()) } else { None }
    }

    /// At most `steps` repaired steps, and no projection.
    pub fn approach(self, set: &mut Polytope, settings: &Settings, steps: usize) -> Result<Vec<f64>> {
        let Self::Streamed(mut streamed, _) = self else {
            unreachable!("rows in memory are fitted outright")
        };
        Ok(approach(&mut streamed, set, settings, steps)?)
    }

    /// `None` if the rows refused a pass before the solver could begin.
    pub fn minimise(
        &mut self,
        set: &mut Polytope,
        settings: &Settings,
        watch: &mut Watch,
    ) -> Result<Option<Solved>> {
        let settings = watch.remaining(settings);
        let solution = match self {
            Self::InMemory(linear, _) => Some(solve(&mut **linear, set, &settings, watch)?),
            Self::Streamed(streamed, _) => {
                Some(solve(&mut **streamed, set, &settings, watch)?).filter(|it| it.report.steps > 0)
            }
        };
        Ok(solution.map(proven_if_exact).map(|solution| Solved {
            coefficients: solution.report.status.has_solution().then(|| self.coefficients(&solution.point)),
            solution,
            errors: None,
            posterior: None,
        }))
    }
}
