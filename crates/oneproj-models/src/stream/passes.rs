//! A fit on rows that can be read again: one pass for their schema, and then one for each evaluation.

use std::cell::RefCell;
use std::ops::Range;

use oneproj::stream::{Passes, Place, Request, Scoring, Sums, joint};
use oneproj::{Loss, Settings};

use super::design::{AuditRows, CountClasses, FindRanges, SumLikelihoods};
use super::source::{MapReduce, Stream};
use super::task::Task;
use crate::error::{Error, Result};
use crate::fit::audit::Audit;
use crate::fit::theta::{self, Coefficients, Refit};
use crate::fit::together::{self, Together};
use crate::fit::{Fit, Formulation, Objective, Solved, Watch};
use crate::model::Model;
use crate::wire::{Design, Evaluate, EvaluateClasses, LinearOptions, Schema};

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

impl Rows<'_, '_> {
    /// The answer to a `request`, unless it is of another number of `rows` than the first pass found.
    fn ask<R: MapReduce>(&mut self, request: &R, rows: fn(&R::Answer) -> usize) -> Option<R::Answer> {
        let answer = self.stream.ask(request).map_err(|error| self.failure = Some(error)).ok()??;
        let (then, now) = (self.schema.rows, rows(&answer));
        if now != then {
            let cause = format!("the data changed during the fit: it had {then} rows, and now has {now}");
            self.failure = Some(Error::Invalid(cause));
        }
        (now == then).then_some(answer)
    }
}

impl Passes for Rows<'_, '_> {
    fn pass(&mut self, request: &Request) -> Option<Sums> {
        let request =
            Evaluate { design: self.design.clone(), schema: self.schema.clone(), request: request.clone() };
        let sums = self.ask(&request, Sums::rows)?;
        self.has_told |= request.request.is_telling();
        Some(sums)
    }

    fn place(&self) -> Place {
        if self.stream.is_remote() { Place::Workers } else { Place::Files }
    }
}

/// Rows that audits or other scores read too. Of several classes, those of any event count as +1.
struct Shared<'r, 's, 'a>(&'r RefCell<&'r mut Rows<'s, 'a>>, Option<Range<usize>>);

impl Passes for Shared<'_, '_, '_> {
    fn pass(&mut self, request: &Request) -> Option<Sums> {
        let mut rows = self.0.borrow_mut();
        rows.schema.event.clone_from(&self.1);
        rows.pass(request)
    }

    fn place(&self) -> Place {
        self.0.borrow().place()
    }
}

impl joint::Passes for Shared<'_, '_, '_> {
    fn pass(&mut self, request: &joint::Request) -> Option<joint::Sums> {
        let mut rows = self.0.borrow_mut();
        let (design, schema) = (rows.design.clone(), rows.schema.response());
        rows.ask(&EvaluateClasses { design, schema, request: request.clone() }, joint::Sums::rows)
    }
}

impl Rows<'_, '_> {
    /// The fit of several scores. `None` if the rows refused a pass before it could begin.
    fn fit_together(
        &mut self,
        (formulation, together): (&mut dyn Formulation<Model>, Together),
        settings: &Settings,
        watch: &mut Watch,
    ) -> Result<Option<Fit<Model>>> {
        let (options, scoring) = (formulation.options(), self.scoring.clone());
        let request = FindRanges(self.design.clone(), self.schema.clone(), options.loss);
        let ranges = if together.needs_ranges() { self.stream.ask(&request)? } else { Some(Vec::new()) };
        let request = CountClasses(self.schema.clone());
        let sizes = if self.schema.classes.is_some() { self.stream.ask(&request)? } else { Some(Vec::new()) };
        let Some((ranges, sizes)) = ranges.zip(sizes) else { return Ok(None) };
        let rows = RefCell::new(self);
        let mut views: Vec<_> = together.views.iter().map(|view| Shared(&rows, view.event.clone())).collect();
        let objectives = together.views.iter().zip(&mut views).map(|(view, rows)| {
            Objective::streamed(rows, Scoring { loss: view.loss, ..scoring.clone() }, options.l2)
        });
        let Some(objectives) = objectives.collect::<Result<_>>()? else { return Ok(None) };
        let labelled = joint::Labelled::Read(&mut Shared(&rows, None));
        let fit = together.fit(
            formulation,
            together::Rows { sizes, objectives, labelled, ranges },
            settings,
            watch,
        )?;
        Ok(Some(fit.map(Model::from)))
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
        let solved =
            Objective::streamed(&mut Shared(&rows, None), scoring, options.l2).and_then(|objective| {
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

/// `watch` limits the solver, and the stream's own limits the passes. The model has any `labels` beside those of the rows.
pub(super) fn fit(
    task: &Task,
    stream: &mut Stream,
    labels: Vec<String>,
    watch: &mut Watch,
) -> Result<Ending> {
    let Some(mut schema) = stream.ask(&task.infer_schema(false))? else { return Ok(UNSTARTED) };
    schema.expect(labels, task.signature().0)?;
    schema.check_classes()?;
    let (mut formulation, settings) = (task.pose(&schema, None)?, stream.settings.clone());
    let design = formulation.design();
    let scoring = design.scoring(formulation.options(), &schema)?;
    let mut rows =
        Rows { stream, design, schema: schema.response(), scoring, failure: None, has_told: false };
    if let Some(together) = Together::of(&mut *formulation, &task.quantiles, schema.class_order.is_some())? {
        let fit = rows.fit_together((&mut *formulation, together), &settings, watch);
        let (fit, stop) = (rows.failure.map_or(fit, Err)?, rows.stream.stop);
        let is_early = stop.is_some() && fit.as_ref().is_none_or(|fit| fit.report.steps <= 1);
        return Ok(Ending { fit: fit.map(|fit| fit.cut_short(stop)), is_early });
    }
    let solved = theta::solve(&mut *formulation, &mut rows, settings, watch)?;
    let Rows { stream, has_told, .. } = rows;
    let (Some(solved), stop) = (solved, stream.stop) else { return Ok(UNSTARTED) };
    let fit = formulation.conclude(solved)?;
    let is_early = stop.is_some() && fit.model.is_some() && !has_told && fit.report.steps <= 1;
    Ok(Ending { fit: Some(fit.cut_short(stop)), is_early })
}
