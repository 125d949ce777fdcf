//! A fit that sees each row once.
//!
//! Rows wait until they fill a batch. A few repaired steps then find the point at which that batch joins the
//! [`Running`] model of all earlier ones. Nothing is projected until the model is asked for.

use oneproj::stream::{Batch, Running, Streamed, approach};
use oneproj::{Context, Observer, Report, Settings, Status};
use serde::{Deserialize, Serialize};

use super::chunk::Chunk;
use super::drift::Drift;
use super::kept::Kept;
use super::passes;
use super::question::{Design, Question, decode, encode};
use super::source::Stream;
use super::survey::Stock;
use super::task::{self, Ending, Posed, Task};
use crate::error::{Error, Result, ensure};
use crate::fit::Fit;
use crate::metric::Digest;
use crate::model::Model;
use crate::record::Recorded;
use crate::shape::ShapeOptions;

/// The numbers of a batch. It grows towards the second until it has so many rows for each feature.
const BATCH: [usize; 2] = [1 << 19, 1 << 22];
const ROWS_PER_COLUMN: usize = 20;
/// What a chunk counts for at least, so that lone rows do not pile up.
const LEAST_CHUNK: usize = 128;
/// The factor by which the rows must grow before the point is worth moving, if nothing else has changed.
const GROWTH: f64 = 1.25;
/// The most steps for one batch in a dense metric and in a diagonal one, and the gap at which they end.
const STEPS: [usize; 2] = [30, 60];
const TOL: f64 = 1e-4;

/// The unprojected state of a fit whose rows come once, chunk by chunk. Its size does not grow with them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Partial {
    essence: Option<(oneproj::Loss, bool, Option<ShapeOptions>)>,
    stock: Stock,
    waiting: Vec<Kept>,
    past: Option<Past>,
    /// While a classifier has seen one label, `past` takes it for the positive one, and this for the other.
    if_negative: Option<Past>,
    /// All that a metric keeps.
    digest: Digest,
}

/// The batches so far.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Past {
    design: Design,
    running: Running,
    drift: Drift,
    /// The rows that had been seen when the point last moved.
    stepped_at: usize,
}

impl Partial {
    /// Names a classifier's labels before rows have shown both, so that it can be read meanwhile.
    pub fn expect_labels(&mut self, labels: Vec<String>) -> Result<()> {
        let mut stock = self.stock.clone();
        stock.expect(labels)?;
        self.restock(stock);
        Ok(())
    }

    /// Learns from `chunk`. After an error, the state is as it was.
    ///
    /// From call to call, `task` may differ only in a linear model's ridge and constraints, or in a metric's options.
    pub fn push(&mut self, task: &Task, chunk: &Chunk, settings: &Settings) -> Result<()> {
        self.check(task, settings)?;
        if chunk.is_weightless() {
            return Ok(());
        }
        if let Some(metric) = task.as_metric() {
            return metric.push(&mut self.digest, chunk, settings);
        }
        let mut stock = self.stock.clone();
        task.survey().add(chunk, &mut stock, &mut Context::new(settings.seed, 1)?)?;
        if self.essence.is_none() {
            task.pose(&stock, None)?;
        }
        let kept = Kept::of(chunk);
        let sizes = self.waiting.iter().chain([&kept]).map(Kept::size);
        let (rows, cells) =
            sizes.fold((0, 0), |sums, size| (sums.0 + size.0, sums.1 + size.1.max(LEAST_CHUNK)));
        if cells < BATCH[usize::from(rows < ROWS_PER_COLUMN * stock.columns()?.count())] {
            self.restock(stock);
            self.waiting.push(kept);
        } else {
            let mut next = self.without_rows();
            next.restock(stock);
            next.absorb(task, self.waiting.iter().chain([&kept]), settings, false)?;
            *self = next;
        }
        self.essence = Some(task.essence());
        Ok(())
    }

    /// The feasible model of all rows so far, by one projection. The state stays as it is, ready for more.
    ///
    /// Rows that all fit in one batch get the exact fit. Beyond that the report has no objective, and it says
    /// [`Converged`](Status::Converged) only for the squared loss, whose sums lose nothing.
    pub fn fit(&self, task: &Task, settings: &Settings, observer: &mut dyn Observer) -> Result<Fit<Model>> {
        self.check(task, settings)?;
        if let Some(metric) = task.as_metric() {
            return metric.read(&self.digest, settings, observer);
        }
        let mut nothing: &[Kept] = &[];
        let mut stream = Stream::of_chunks(&mut nothing, settings, observer)?;
        stream.progress.passes = 1.0;
        let (report, ending) = self.solve(task, &mut stream)?;
        task::finish(stream, report, ending)
    }

    /// The state, for this version of oneproj to take up again.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        encode(self)
    }

    /// The state that [`to_bytes`](Self::to_bytes) gave.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        decode(bytes)
    }

    fn check(&self, task: &Task, settings: &Settings) -> Result<()> {
        ensure!(
            self.essence.as_ref().is_none_or(|essence| *essence == task.essence()),
            "the loss, the intercept and the shapes cannot change once rows have been learned; start afresh"
        );
        let is_other_kind =
            if task.as_metric().is_some() { self.essence.is_some() } else { self.digest.seen() > 0 };
        ensure!(!is_other_kind, "the kind of model cannot change once rows have been learned; start afresh");
        task.validate(settings)
    }

    fn without_rows(&self) -> Self {
        Self { waiting: Vec::new(), ..self.clone() }
    }

    /// Takes a later `stock`. If that has the second label, it says which the first one was.
    fn restock(&mut self, stock: Stock) {
        if let Some(label) = self.stock.lone_label().filter(|_| stock.lone_label().is_none()) {
            let if_negative = self.if_negative.take();
            if stock.classes.as_ref().is_some_and(|classes| classes.negative == *label) {
                self.past = if_negative;
            }
        }
        self.stock = stock;
    }

    fn absorb<'k>(
        &mut self,
        task: &Task,
        kept: impl Iterator<Item = &'k Kept>,
        settings: &Settings,
        is_last: bool,
    ) -> Result<()> {
        let mut posed = task.pose(&self.stock, self.past.as_ref().map(|past| &past.design))?;
        let (design, chunks) = (posed.design(), kept.map(Kept::chunk).collect::<Result<Vec<_>>>()?);
        let batches = chunks.iter().map(|chunk| design.batch(chunk, task.loss(), &self.stock));
        let mut batches = batches.collect::<Result<Vec<_>>>().map_err(Error::without_row)?;
        let rows = if is_last { usize::MAX } else { self.stock.rows };
        Past::absorb(&mut self.past, &mut *posed, &batches, rows, settings)?;
        if self.stock.lone_label().is_some() {
            batches.iter_mut().for_each(|batch| batch.targets.to_mut().fill(-1.0));
            Past::absorb(&mut self.if_negative, &mut *posed, &batches, rows, settings)?;
        }
        Ok(())
    }

    /// The model, for a `stream` that has no more rows to give.
    pub(super) fn solve(&self, task: &Task, stream: &mut Stream) -> Result<(Report, Ending)> {
        self.stock.check_classes()?;
        let (mut settings, mut unobserved) = (stream.settings.clone(), ());
        (settings.max_time, settings.start) = (None, None);
        let (mut report, mut ending) = if self.has_every_row(task)? {
            let solved = passes::solve(
                task,
                &mut Stream::of_chunks(&mut &self.waiting[..], &settings, &mut unobserved)?,
            )?;
            solved.ok_or_else(|| Error::Invalid("the fit was stopped".into()))?
        } else {
            let mut last = self.without_rows();
            if !self.waiting.is_empty() {
                last.absorb(task, self.waiting.iter(), &settings, true)?;
            }
            last.project(task, settings)?
        };
        ending.0.iter_mut().for_each(|model| model.record_mut().settings = stream.settings.clone());
        if let Some(stop) = stream.stop.filter(|_| report.status.has_solution()) {
            (report.status, report.objective, report.lower_bound, report.gap) = (stop, None, None, None);
            ending.2.push(format!("the model rests on the first {} rows only", self.stock.rows));
        }
        Ok((report, ending))
    }

    /// Whether all rows are still here, and make a problem by themselves.
    fn has_every_row(&self, task: &Task) -> Result<bool> {
        let (mut own, mut context) = (Stock::default(), Context::new(0, 1)?);
        for kept in self.waiting.iter().filter(|_| self.past.is_none() && task.loss().is_classification()) {
            task.survey().add(&kept.chunk()?, &mut own, &mut context)?;
        }
        Ok(self.past.is_none() && own.lone_label().is_none())
    }

    fn project(&self, task: &Task, mut settings: Settings) -> Result<(Report, Ending)> {
        let nothing = || Error::Invalid("no rows have been learned".into());
        let Past { design, running, drift, .. } = self.past.as_ref().ok_or_else(nothing)?;
        let (mut posed, context) =
            (task.pose(&self.stock, Some(design))?, || Context::new(settings.seed, settings.threads));
        let (mut rows, mut context) = (running.with(&[], context()?), context()?);
        let objective =
            Streamed::new(&mut rows, running.scoring().clone(), posed.scoring().1)?.ok_or_else(nothing)?;
        settings.start = running.point().map(<[f64]>::to_vec);
        let mut objective = posed.prepare(objective, &mut settings.start, &mut context)?;
        let mut solution = oneproj::solve(&mut objective, &mut posed.polytope()?, &settings, &mut ())?;

        let report = &mut solution.report;
        (report.objective, report.lower_bound, report.gap) = (None, None, None);
        if report.status == Status::Converged && !running.scoring().is_quadratic() {
            report.status = Status::StepLimit;
        }
        solution
            .warnings
            .extend((drift.is_harmful() && !running.scoring().is_quadratic()).then(|| SORTED.into()));
        solution.warnings.extend(running.scoring().is_wide().then(|| WIDE.into()));
        let (report, mut no_rows, mut unobserved) = (solution.report.clone(), &[] as &[Kept], ());
        let mut spent = Stream::of_chunks(&mut no_rows, &settings, &mut unobserved)?;
        spent.stop = Some(Status::StepLimit);
        Ok((report, posed.conclude(solution, running.scoring(), &mut spent)?))
    }
}

const SORTED: &str = "the targets drift from chunk to chunk, as in rows that are sorted, and a single pass cannot \
    fit such rows well; shuffle them, or let the fit read them more than once";
const WIDE: &str = "with so many features, a single pass remembers each of them apart from the others, which is \
    rough where they are correlated; let the fit read the rows more than once";

impl Past {
    /// Adds `batches`, which bring the rows to this count.
    fn absorb(
        past: &mut Option<Self>,
        posed: &mut dyn Posed,
        batches: &[Batch],
        rows: usize,
        settings: &Settings,
    ) -> Result<()> {
        let ((scoring, l2), design) = (posed.scoring(), posed.design());
        let (loss, cols) = (scoring.loss, scoring.cols);
        let new = || Self {
            design: design.clone(),
            running: Running::new(scoring),
            drift: Drift::default(),
            stepped_at: 0,
        };
        let past = past.get_or_insert_with(new);
        let places = design.places_of(&past.design)?;
        let has_grown = !places.iter().copied().eq((0..cols).map(Some));
        if has_grown {
            past.running.widen(&places, cols);
        }
        past.design = design;

        let has_shifted = past.drift.add(Drift::of(batches));
        let (running, context) = (&past.running, || Context::new(settings.seed, settings.threads));
        let mut point = running.point().map(<[f64]>::to_vec);
        let is_wide = running.scoring().is_wide();
        // One class, or counts that are all zero, would send the point off for ever.
        if past.drift.is_uniform()
            && (loss.is_classification() || (loss.has_log_link() && past.drift.mean == 0.0))
        {
            point = None;
        } else if has_shifted || has_grown || is_wide || rows as f64 >= GROWTH * past.stepped_at as f64 {
            let mut recent = running.with(batches, context()?);
            let objective = Streamed::new(&mut recent, running.scoring().clone(), l2)?;
            let objective =
                objective.ok_or_else(|| Error::Invalid("the rows do not fit the earlier ones".into()))?;
            let mut objective = posed.prepare(objective, &mut point, &mut context()?)?;
            let mut settings = settings.clone();
            (settings.tol, settings.start) = (settings.tol.max(TOL), point);
            point = Some(approach(
                &mut objective,
                &mut posed.polytope()?,
                &settings,
                STEPS[usize::from(is_wide)],
            )?);
            past.stepped_at = rows;
        }
        Ok(past.running.absorb(batches, point, &mut context()?)?)
    }
}
