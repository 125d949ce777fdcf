//! Rows in memory, which the solver borrows and may sample.

use std::time::Instant;

use oneproj::{Loss, Matrix, Observer, Settings};

use super::audit::Audited;
use super::formulation::Formulation;
use super::objective::{Objective, Solved};
use super::outcome::Fit;
use super::record::{Predictor, Record};
use super::theta::{self, Coefficients, Refit};
use super::watch::Watch;
use crate::data::{Chunk, Encoded, Response, RuleColumns, Series};
use crate::error::Result;
use crate::wire::{Columns, Design};

/// All of them but their features.
pub(crate) struct InMemory<'a> {
    pub response: Encoded<'a>,
    /// What an audit needs beside that.
    rule_columns: RuleColumns<'a>,
    offset: Option<Series<'a>>,
    held_out: Option<Chunk<'a>>,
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
        let response = response.encode(rows, loss, &roles, None)?;
        let record = Record::new(columns, roles, response.classes.clone());
        Ok((Self { response, rule_columns, offset, held_out: None, started }, record))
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
        let mut watch = self.watch(observer, settings)?;
        let mut rows = Rows { design: assemble(formulation.design())?, assemble, held: self };

        let solved = theta::solve(formulation, &mut rows, settings.clone(), &mut watch)?;
        let mut fit = formulation.conclude(solved.expect("memory refuses no pass"))?;
        if let Some((model, rows)) = fit.model.as_mut().zip(self.held_out.as_ref()) {
            fit.warnings.extend(model.judge(rows)?);
        }
        Ok(watch.finish(fit, settings))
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
