//! A fit on rows that can be read again: one pass for their schema, and then one for each evaluation.

use std::cell::RefCell;

use oneproj::stream::{Passes, Place, Request, Scoring, Sums};
use oneproj::{Loss, Settings};

use super::design::{AuditRows, SumLikelihoods};
use super::source::Stream;
use super::task::Task;
use crate::error::{Error, Result};
use crate::fit::audit::Audit;
use crate::fit::theta::{self, Coefficients, Refit};
use crate::fit::{Fit, Formulation, Objective, Solved, Watch};
use crate::model::Model;
use crate::wire::{Design, Evaluate, LinearOptions, Schema};

/// A stream, as the solver's objective sees it.
struct Rows<'s, 'a> {
    stream: &'s mut Stream<'a>,
    design: Design,
    schema: Schema,
    scoring: Scoring,
    failure: Option<Error>,
    /// Whether a request that [is telling](Request::is_telling) has been answered.
    has_told: bool,
}

/// What the passes led to.
pub(super) struct Ending {
    pub fit: Option<Fit<Model>>,
    /// Whether they were stopped before the run had an iterate. Any fit is then the projected start.
    pub is_early: bool,
}

const UNSTARTED: Ending = Ending { fit: None, is_early: true };

impl Passes for Rows<'_, '_> {
    fn pass(&mut self, request: &Request) -> Option<Sums> {
        let request =
            Evaluate { design: self.design.clone(), schema: self.schema.clone(), request: request.clone() };
        let sums = self.stream.ask(&request).map_err(|error| self.failure = Some(error)).ok()??;
        let (then, now) = (self.schema.rows, sums.rows());
        if now != then {
            let cause = format!("the data changed during the fit: it had {then} rows, and now has {now}");
            self.failure = Some(Error::Invalid(cause));
        }
        self.has_told |= request.request.is_telling();
        (now == then).then_some(sums)
    }

    fn place(&self) -> Place {
        if self.stream.is_remote() { Place::Workers } else { Place::Files }
    }
}

/// Rows that audits read too, between the solver's runs.
struct Shared<'r, R>(&'r RefCell<&'r mut R>);

impl<R: Passes> Passes for Shared<'_, R> {
    fn pass(&mut self, request: &Request) -> Option<Sums> {
        self.0.borrow_mut().pass(request)
    }

    fn place(&self) -> Place {
        self.0.borrow().place()
    }
}

impl Refit<Model> for Rows<'_, '_> {
    fn solve(
        &mut self,
        formulation: &mut dyn Formulation<Model>,
        settings: Settings,
        watch: &mut Watch,
    ) -> Result<Option<Solved>> {
        let options = formulation.options();
        let scoring = Scoring { loss: options.loss, ..self.scoring.clone() };
        let rows = RefCell::new(&mut *self);
        let auditor = &mut |audit: &Audit| {
            let Rows { stream, design, schema, .. } = &mut **rows.borrow_mut();
            stream.ask(&AuditRows(design.clone(), schema.clone(), audit.clone()))
        };
        let solved = Objective::streamed(&mut Shared(&rows), scoring, options.l2).and_then(|objective| {
            objective.map_or(Ok(None), |loss| formulation.solve(loss, auditor, settings, watch))
        });
        self.failure.take().map_or(solved, Err)
    }

    fn redesign(&mut self, design: Design) -> Result<()> {
        let options = LinearOptions { loss: self.scoring.loss, intercept: false, ..LinearOptions::default() };
        (self.scoring, self.design) = (design.scoring(options, &self.schema)?, design);
        Ok(())
    }

    fn log_likelihoods(&mut self, coefficients: &Coefficients, losses: &[Loss]) -> Result<Option<Vec<f64>>> {
        self.stream.ask(&SumLikelihoods(
            self.design.clone(),
            self.schema.clone(),
            losses.to_vec(),
            coefficients.clone(),
        ))
    }
}

/// `watch` limits the solver, and the stream's own limits the passes.
pub(super) fn fit(task: &Task, stream: &mut Stream, watch: &mut Watch) -> Result<Ending> {
    let Some(schema) = stream.ask(&task.infer_schema(false))? else { return Ok(UNSTARTED) };
    schema.check_classes()?;
    let (mut formulation, settings) = (task.pose(&schema, None)?, stream.settings.clone());
    let design = formulation.design();
    let scoring = design.scoring(formulation.options(), &schema)?;
    let mut rows =
        Rows { stream, design, schema: schema.response(), scoring, failure: None, has_told: false };
    let solved = theta::solve(&mut *formulation, &mut rows, settings, watch)?;
    let Rows { stream, has_told, .. } = rows;
    let (Some(solved), stop) = (solved, stream.stop) else { return Ok(UNSTARTED) };
    let fit = formulation.conclude(solved)?;
    let is_early = stop.is_some() && fit.model.is_some() && !has_told && fit.report.steps <= 1;
    Ok(Ending { fit: Some(fit.cut_short(stop)), is_early })
}
