//! A linear or a shape model as a problem that lacks only its rows.
//!
//! Each kind says once how it is posed and concluded. Memory, passes over files or workers, and a single pass
//! differ only in the [`Objective`] that they bring.

use oneproj::{Context, Loss, Polytope, Settings, Smoothness, Status};

use super::audit::Auditor;
use super::extremes::Extremes;
use super::objective::{Objective, Solved};
use super::outcome::Fit;
use super::record::Record;
use super::watch::Watch;
use crate::error::Result;
use crate::wire::{Design, Joining, LinearOptions};

/// Its model can be had as an `M`.
pub(crate) trait Formulation<M> {
    /// The columns, the roles and the classes.
    fn record(&self) -> &Record;

    /// How a chunk becomes rows of the design.
    fn design(&self) -> Design;

    /// The loss, the plain ridge and the intercept with which those are fitted.
    fn options(&self) -> LinearOptions;

    /// Takes a later estimate of the loss's parameter.
    fn set_loss(&mut self, loss: Loss);

    fn polytope(&self) -> Result<Polytope<'_>>;

    /// Whether its solution will only serve to choose the design.
    fn is_pilot(&self) -> bool {
        false
    }

    /// Changes to the design that the solution of its pilot calls for.
    fn adopt(&mut self, _pilot: &Solved) -> Result<()> {
        Ok(())
    }

    /// Adds any penalty that depends on the rows, and may improve the start in `settings`.
    fn penalise<'o>(
        &mut self,
        loss: Objective<'o>,
        settings: &mut Settings,
        watch: &mut Watch,
    ) -> Result<Objective<'o>>;

    /// Minimises the penalised objective. Constraints that depend on the rows may take several solves, and their `auditor`.
    fn minimise<'o>(
        &mut self,
        mut objective: Objective<'o>,
        _auditor: &mut Auditor,
        settings: Settings,
        watch: &mut Watch,
    ) -> Result<(Objective<'o>, Option<Solved>)> {
        let solved = objective.minimise(&mut self.polytope()?, &settings, watch)?;
        Ok((objective, solved))
    }

    /// Adds its statistics to a solution in `set`, unless they take time that a run which `is_hurried` has not.
    fn infer(
        &self,
        loss: &mut Objective,
        set: &Polytope,
        solved: &mut Solved,
        is_hurried: bool,
        context: &mut Context,
    ) -> Result<()>;

    fn conclude(&self, solved: Solved) -> Result<Fit<M>>;

    /// What its scores stand for if it has several, for classes that the user has put in order if it `has_order`.
    /// Fails on an option that several cannot have.
    fn join(&mut self, joining: Joining, has_order: bool) -> Result<Joining>;

    /// Where its score can be least, if the columns of its design have these `ranges`.
    fn extremes(&self, ranges: &[[f64; 2]]) -> Extremes;

    /// Trades any smoothness that it has chosen for that of an `other` score.
    fn swap_smoothness(&mut self, _other: Option<Smoothness>) -> Option<Smoothness> {
        None
    }

    /// Gives an `objective` the penalty of that smoothness, in place of its own.
    fn resmooth<'o>(&self, objective: Objective<'o>) -> Result<Objective<'o>> {
        Ok(objective)
    }

    /// Whether a part that the scores of all classes have in common is for the fit to take out.
    fn centres_classes(&self) -> bool {
        true
    }

    /// `None` if the rows refused a pass too soon.
    fn solve(
        &mut self,
        loss: Objective,
        auditor: &mut Auditor,
        mut settings: Settings,
        watch: &mut Watch,
    ) -> Result<Option<Solved>> {
        let objective = self.penalise(loss, &mut settings, watch)?;
        let (mut objective, mut solved) = self.minimise(objective, auditor, settings.clone(), watch)?;
        if let Some(solved) =
            solved.as_mut().filter(|solved| solved.coefficients.is_some() && !self.is_pilot())
        {
            let is_hurried = matches!(solved.solution.report.status, Status::TimeLimit | Status::Interrupted);
            self.infer(
                &mut objective,
                &self.polytope()?,
                solved,
                is_hurried,
                &mut Context::new(settings.seed, settings.threads)?,
            )?;
        }
        Ok(solved)
    }
}
