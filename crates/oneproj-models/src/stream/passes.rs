//! A fit on rows that can be read again: a survey, and then `block`, with one pass for each evaluation.

use std::cell::Cell;

use oneproj::stream::{Passes, Place, Request, Streamed, Sums, salvage};
use oneproj::{Context, Observer, Progress, Report, Settings, Solution};

use super::question::{Design, Evaluate};
use super::source::Stream;
use super::survey::Stock;
use super::task::{Ending, Posed, Task};
use crate::error::{Error, Result};
use crate::watch::Relay;

/// A stream, as the solver's objective sees it.
struct Rows<'s, 'a> {
    stream: &'s mut Stream<'a>,
    design: Design,
    stock: Stock,
    /// The solver's last word, which the stream shows to its observer.
    progress: &'s Cell<Progress>,
    failure: Option<Error>,
}

impl Passes for Rows<'_, '_> {
    fn pass(&mut self, request: &Request) -> Option<Sums> {
        let passes = std::mem::replace(&mut self.stream.progress, self.progress.get()).passes;
        self.stream.progress.passes = passes;
        let question =
            Evaluate { design: self.design.clone(), stock: self.stock.terms(), request: request.clone() };
        let answer = self.stream.ask(&question).and_then(|sums| match sums {
            Some(sums) if sums.rows() != self.stock.rows => Err(Error::Invalid(format!(
                "the data changed during the fit: it had {} rows, and now has {}",
                self.stock.rows,
                sums.rows()
            ))),
            sums => Ok(sums),
        });
        answer.map_err(|error| self.failure = Some(error)).ok().flatten()
    }

    fn place(&self) -> Place {
        if self.stream.is_remote() { Place::Workers } else { Place::Files }
    }
}

/// `None` if the run was stopped before it had a model.
pub(super) fn solve(task: &Task, stream: &mut Stream) -> Result<Option<(Report, Ending)>> {
    let Some(stock) = stream.ask(&task.survey())? else { return Ok(None) };
    stock.check_classes()?;
    let (mut posed, progress, settings) = (task.pose(&stock, None)?, Cell::default(), stream.settings);
    let mut rows = Rows { stream, design: posed.design(), stock, progress: &progress, failure: None };
    let solution = minimise(&mut *posed, &mut rows, settings, &progress);
    rows.failure.map_or(Ok(()), Err)?;
    let Some((mut solution, is_whole)) = solution? else { return Ok(None) };
    if let Some(stop) = stream.stop.filter(|_| !is_whole && solution.report.status.has_solution()) {
        let report = &mut solution.report;
        (report.status, report.objective, report.lower_bound, report.gap) = (stop, None, None, None);
    }
    let report = solution.report.clone();
    Ok(Some((report, posed.conclude(solution, &posed.scoring().0, stream)?)))
}

/// The solution, and whether it came without a pass being refused.
fn minimise(
    posed: &mut dyn Posed,
    rows: &mut Rows,
    settings: &Settings,
    progress: &Cell<Progress>,
) -> Result<Option<(Solution, bool)>> {
    let ((scoring, l2), mut settings) = (posed.scoring(), rows.stream.watch.remaining(settings));
    let (clock, mut note) =
        (std::time::Instant::now(), Relay { interrupt: rows.stream.watch.interrupt(), progress });
    settings.start = None;
    let Some(objective) = Streamed::new(rows, scoring, l2)? else { return Ok(None) };
    let mut objective =
        posed.prepare(objective, &mut settings.start, &mut Context::new(settings.seed, settings.threads)?)?;
    settings.max_time = settings.max_time.map(|left| (left - clock.elapsed().as_secs_f64()).max(0.0));
    let mut set = posed.polytope()?;
    let solution = oneproj::solve(&mut objective, &mut set, &settings, &mut note)?;
    if !objective.is_abandoned() {
        return Ok(Some((solution, true)));
    }
    Ok(salvage(objective, &mut set, &settings)?.map(|mut last| {
        last.report.projections += solution.report.projections;
        last.report.steps += solution.report.steps;
        last.warnings.clear();
        (last, false)
    }))
}
