//! Rows in memory, which the solver borrows and may sample.

use std::time::Instant;

use oneproj::stream::Batch;
use oneproj::stream::joint::Labelled;
use oneproj::{Loss, Matrix, Observer, Settings};

use super::audit::Audited;
use super::extremes;
use super::formulation::Formulation;
use super::joint::Joint;
use super::objective::{Objective, Solved};
use super::outcome::Fit;
use super::record::{Predictor, Record};
use super::theta::{self, Coefficients, Refit};
use super::together::{self, Together};
use super::training::complete;
use super::watch::Watch;
use crate::data::{Chunk, Encoded, Response, RuleColumns, Series, counted};
use crate::error::{Result, ensure};
use crate::wire::{Columns, Design, LinearOptions, Training};

/// All of them but their features.
pub(crate) struct InMemory<'a> {
    pub response: Encoded<'a>,
    /// What an audit needs beside that.
    rule_columns: RuleColumns<'a>,
    offset: Option<Series<'a>>,
    held_out: Option<Chunk<'a>>,
    /// The levels of a fit of several quantiles, and whether any classes were put in order.
    pub quantiles: Vec<f64>,
    has_order: bool,
    /// Posing the problem counts toward the time of the fit.
    started: Instant,
}

/// The matrix of the rows in a design.
type Assemble<'a> = dyn Fn(Design) -> Result<Matrix<'a>> + 'a;

/// The rows of a running fit.
struct Rows<'a> {
    design: Matrix<'a>,
    assemble: &'a Assemble<'a>,
    held: &'a InMemory<'a>,
}

impl<'a> InMemory<'a> {
    pub fn new(
        mut response: Response<'a>,
        rows: usize,
        columns: Columns,
        loss: Loss,
    ) -> Result<(Self, Record)> {
        let (started, roles) = (Instant::now(), response.roles());
        let (rule_columns, offset) = (std::mem::take(&mut response.rules), response.offsets.offset.clone());
        let has_order = response.class_order.is_some();
        let response = response.encode(rows, loss, &roles, None)?;
        let record = Record::new(columns, roles, response.classes.clone());
        Ok((
            Self {
                response,
                rule_columns,
                offset,
                held_out: None,
                quantiles: Vec::new(),
                has_order,
                started,
            },
            record,
        ))
    }

    pub fn audited(&self) -> Audited<'_> {
        Audited { response: &self.response, columns: &self.rule_columns, offset: self.offset.as_ref() }
    }

    /// Checks the response of `rows` now, so that a fault in it costs no fit.
    pub fn hold_out<M>(&mut self, rows: Chunk<'a>, formulation: &dyn Formulation<M>) -> Result<()> {
        let Record { roles, classes, .. } = formulation.record();
        rows.encoded(formulation.options().loss, roles, classes.as_ref())?;
        self.held_out = Some(rows);
        Ok(())
    }

    /// The clock of the whole fit.
    pub fn watch<'o>(&self, observer: &'o mut dyn Observer, settings: &Settings) -> Result<Watch<'o>> {
        settings.validate()?;
        Ok(Watch::new(observer, settings, self.started))
    }

    pub fn fit<M: Predictor>(
        &self,
        formulation: &mut dyn Formulation<M>,
        design: &Matrix,
        settings: &Settings,
        observer: &mut dyn Observer,
    ) -> Result<Fit<M>> {
        self.fit_designs(formulation, &|_| Ok(design.view()), settings, observer)
    }

    /// The same for a formulation whose design may change.
    pub fn fit_designs<'s, M: Predictor>(
        &'s self,
        formulation: &mut dyn Formulation<M>,
        assemble: &'s Assemble<'s>,
        settings: &Settings,
        observer: &mut dyn Observer,
    ) -> Result<Fit<M>> {
        ensure!(self.together(formulation)?.is_none(), "these rows need a model of several scores");
        let mut watch = self.watch(observer, settings)?;
        let mut rows = Rows { design: assemble(formulation.design())?, assemble, held: self };

        let solved = theta::solve(formulation, &mut rows, settings.clone(), &mut watch)?;
        let mut fit = formulation.conclude(solved.expect("memory refuses no pass"))?;
        if let Some((model, rows)) = fit.model.as_mut().zip(self.held_out.as_ref()) {
            fit.warnings.extend(model.judge(rows)?);
        }
        Ok(watch.finish(fit, settings))
    }

    /// The fit of several scores, unless the rows have one.
    pub fn together<M>(&self, formulation: &mut dyn Formulation<M>) -> Result<Option<Together>> {
        Together::of(formulation, &self.quantiles, self.has_order)
    }

    /// Runs that fit. `aggregate` gives what each part keeps of the rows, as its score sees them.
    pub fn fit_together<M: Predictor>(
        &self,
        (formulation, together): (&mut dyn Formulation<M>, Together),
        design: &Matrix,
        settings: &Settings,
        observer: &mut dyn Observer,
        aggregate: &dyn Fn(&mut M, &Encoded) -> Result<Training>,
    ) -> Result<Fit<Joint<M>>> {
        let (mut watch, Encoded { targets, weights, classes, .. }) =
            (self.watch(observer, settings)?, &self.response);
        let responses: Vec<_> =
            together.views.iter().map(|view| self.response.of_event(view.event.as_ref())).collect();
        let objectives = together.views.iter().zip(&responses).map(|(view, response)| {
            Objective::in_memory(
                design.view(),
                response,
                LinearOptions { loss: view.loss, ..formulation.options() },
            )
        });
        let (targets, weights) = (&**targets, weights.as_deref());
        let ranges =
            together.needs_ranges().then(|| extremes::ranges(design, counted(targets.len(), weights)));
        let batch = Batch {
            features: design.view(),
            targets: targets.into(),
            weights: weights.map(Into::into),
            offsets: None,
        };
        let rows = together::Rows {
            sizes: self.response.class_sizes(),
            objectives: objectives.collect::<Result<_>>()?,
            labelled: Labelled::Held(batch),
            ranges: ranges.unwrap_or_default(),
        };
        let mut fit = together.fit(formulation, rows, settings, &mut watch)?;
        if let Some((model, rows)) = fit.model.as_mut().zip(self.held_out.as_ref()) {
            fit.warnings.extend(model.judge(rows)?);
        }
        complete(watch.finish(fit, settings), |joint| {
            for (part, view) in joint.parts.iter_mut().zip(joint.joining.views(classes.as_ref())) {
                part.record_mut().history.training =
                    Some(aggregate(part, &self.response.of_event(view.event.as_ref()))?);
            }
            Ok(())
        })
    }
}

impl<M> Refit<M> for Rows<'_> {
    fn solve(
        &mut self,
        formulation: &mut dyn Formulation<M>,
        settings: Settings,
        watch: &mut Watch,
    ) -> Result<Option<Solved>> {
        let objective = Objective::in_memory(self.design.view(), &self.held.response, formulation.options())?;
        formulation.solve(
            objective,
            &mut |audit| audit.findings(&self.design, &self.held.audited()).map(Some),
            settings,
            watch,
        )
    }

    fn redesign(&mut self, design: Design) -> Result<()> {
        (self.assemble)(design).map(|matrix| self.design = matrix)
    }

    fn log_likelihoods(&mut self, coefficients: &Coefficients, losses: &[Loss]) -> Result<Option<Vec<f64>>> {
        Ok(Some(theta::log_likelihoods(&self.design, &self.held.response, coefficients, losses)))
    }
}
