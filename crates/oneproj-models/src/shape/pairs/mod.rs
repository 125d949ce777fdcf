//! The choice of the pairs of columns that get a lattice, and of the knots of each.
//!
//! The model is first fitted without them. Its loss is then replaced by a quadratic in each row's score, so that all
//! there is to know of a pair is one [table] of sums. The [search] works on those alone, and the model is
//! fitted once more, with the lattices that it found and under all its shapes and rules.

mod banded;
mod column;
mod copies;
mod folds;
mod lattice;
mod residuals;
mod search;
mod table;

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use oneproj::{Observer, Progress, Settings, Status};

use self::column::Column;
use self::residuals::Residuals;
use super::formulation::ShapeFormulation;
use super::model::ShapeModel;
use super::plan::Plan;
use crate::data::{Encoded, Frame};
use crate::error::Result;
use crate::fit::Fit;
use crate::wire::{Axis, Layout, Pairs};

/// The most pairs, unless their number is given.
const MOST: usize = 16;

/// Fits a formulation as it stands.
type Fitter<'f> = dyn Fn(&mut ShapeFormulation, &mut dyn Observer) -> Result<Fit<ShapeModel>> + 'f;

/// The best model with the pairs that the options allow. A run that is stopped returns the model without them.
pub(super) fn fit(
    formulation: &mut ShapeFormulation,
    (frame, response): (&Frame, &Encoded),
    settings: &Settings,
    observer: &mut dyn Observer,
    fitter: &Fitter,
) -> Result<Fit<ShapeModel>> {
    let mut relay = Relay { observer, is_searching: true, is_interrupted: false };
    let mut pilot = fitter(formulation, &mut relay)?;
    let Some(model) = pilot.model.as_mut().filter(|_| !is_stopped(pilot.report.status)) else {
        return Ok(pilot);
    };
    let (started, earlier, mut stop) = (Instant::now(), pilot.report.seconds, None);
    let seconds = || earlier + started.elapsed().as_secs_f64();
    let proceed = &mut || {
        let mut progress = Progress::default();
        progress.seconds = seconds();
        stop = match relay.observe(&progress) {
            ControlFlow::Break(()) => Some(Status::Interrupted),
            _ => settings.max_time.filter(|&limit| progress.seconds >= limit).map(|_| Status::TimeLimit),
        };
        stop.is_none()
    };
    let most = if let Some(Pairs::Most(most)) = model.options.pairs { most } else { MOST };
    let lattices =
        choose((model, &formulation.basis.layout), (frame, response), most, settings.seed, proceed)?;
    if stop.is_none() && !lattices.is_empty() {
        formulation.add_lattices(lattices, frame.rows)?;
        relay.is_searching = false;
        let fit = fitter(formulation, &mut relay)?;
        if !is_stopped(fit.report.status) {
            return Ok(fit);
        }
        stop = Some(fit.report.status);
    }
    if let Some(status) = stop {
        pilot.report.status = status;
        pilot.warnings.push("the run ended before any pair had been fitted, so the model has none".into());
    }
    pilot.report.seconds = seconds();
    pilot.report.phases.other += pilot.report.seconds - earlier;
    model.record.report = pilot.report.clone();
    Ok(pilot)
}

fn is_stopped(status: Status) -> bool {
    matches!(status, Status::TimeLimit | Status::Interrupted)
}

/// The axes of the lattices that `model` lacks on its training rows.
///
/// They come from its `layout`. The model may have levelled a straight tail, which it cannot do beside a lattice.
fn choose(
    (model, layout): (&ShapeModel, &Layout),
    (frame, response): (&Frame, &Encoded),
    most: usize,
    seed: u64,
    proceed: &mut dyn FnMut() -> bool,
) -> Result<Vec<Vec<Axis>>> {
    let scores = model.scores_from(frame, response.offsets.clone())?;
    let Some((rows, residuals)) = Residuals::new(model, (frame, response), &scores, seed) else {
        return Ok(Vec::new());
    };
    let (own, given) = layout.terms.split_at(model.columns().count());
    let (cells, plans) = (
        frame.cells(model.columns(), own.iter().map(|term| &term.axes[0]))?,
        Plan::all(&model.options, model.columns())?,
    );
    let column = |at: usize| {
        let axis = &own[at].axes[0];
        let finest = given.iter().find_map(|term| term.axis(at)).unwrap_or(axis);
        Column::new(axis, finest, plans[at].breaks.is_some(), (&cells[at], &rows))
    };
    let columns: Vec<Column> = (0..own.len()).filter_map(column).collect();
    let is_given = |pair: [&Column; 2]| {
        given.iter().any(|term| pair.iter().all(|column| term.axis(column.position()).is_some()))
    };
    Ok(search::forward(&columns, &is_given, residuals, most, proceed))
}

/// Shows an observer all that comes before the last fit as step 0, and remembers that it has asked to stop.
struct Relay<'o> {
    observer: &'o mut dyn Observer,
    is_searching: bool,
    is_interrupted: bool,
}

impl Observer for Relay<'_> {
    fn observe(&mut self, progress: &Progress) -> ControlFlow<()> {
        let mut shown = if self.is_searching { Progress::default() } else { *progress };
        shown.seconds = progress.seconds;
        self.is_interrupted |= self.observer.observe(&shown).is_break()
            || self.interrupt().is_some_and(|flag| flag.load(Ordering::Relaxed));
        if self.is_interrupted { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn interrupt(&self) -> Option<Arc<AtomicBool>> {
        self.observer.interrupt()
    }
}
