//! A fit that sees each row once.
//!
//! Rows wait until they fill a batch. A few repaired steps then find the point at which that batch joins the
//! [`Running`] model of all earlier ones. Nothing is projected until the model is asked for.

use std::time::Instant;

use oneproj::stream::{Batch, Running};
use oneproj::{Context, Link, Observer, Settings};

use super::passes;
use super::schema::no_rows;
use super::source::{MapReduce, Stream};
use super::task::{Kind, Task};
use crate::data::Chunk;
use crate::error::{Error, Result, ensure};
use crate::fit::{Fit, Formulation, Objective, Watch};
use crate::model::Model;
use crate::wire::{Classes, Design, Drift, OwnedChunk, Partial, Past, Schema, decode, encode};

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

impl Partial {
    /// Names a classifier's labels before rows have shown all, so that it can be read meanwhile.
    pub fn expect_labels(&mut self, task: &Task, labels: Vec<String>) -> Result<()> {
        let mut schema = self.schema.clone();
        schema.expect(labels, task.signature().0)?;
        ensure!(self.past.is_none() || !schema.has_several_classes(), "{SEVERAL}");
        self.set_schema(schema);
        Ok(())
    }

    /// Learns from `chunk`. After an error, the state is as it was.
    ///
    /// From call to call, `task` may differ only in a linear model's ridge and constraints, or in a metric's options.
    pub fn push(&mut self, task: &Task, chunk: &Chunk, settings: &Settings) -> Result<()> {
        task.check_one_pass()?;
        self.learn(task, chunk, settings)
    }

    pub(super) fn learn(&mut self, task: &Task, chunk: &Chunk, settings: &Settings) -> Result<()> {
        self.check(task, settings)?;
        if chunk.is_weightless() {
            return Ok(());
        }
        if let Some(request) = task.summarise() {
            return request.add(chunk, &mut self.digest, &mut Context::new(settings.seed, settings.threads)?);
        }
        let mut schema = self.schema.clone();
        task.infer_schema(true).add(chunk, &mut schema, &mut Context::new(settings.seed, 1)?)?;
        if self.signature.is_none() {
            task.pose_so_far(&schema, None)?;
        }
        let owned = OwnedChunk::of(chunk);
        let sizes = self.waiting.iter().chain([&owned]).map(OwnedChunk::size);
        let (rows, cells) =
            sizes.fold((0, 0), |sums, size| (sums.0 + size.0, sums.1 + size.1.max(LEAST_CHUNK)));
        let is_joint = schema.has_several_classes() || !task.quantiles.is_empty();
        ensure!(
            !is_joint || (self.past.is_none() && (cells < BATCH[1] || self.waiting.is_empty())),
            "{SEVERAL}"
        );
        if is_joint || cells < BATCH[usize::from(rows < ROWS_PER_COLUMN * schema.columns()?.count())] {
            self.set_schema(schema);
            self.waiting.push(owned);
        } else {
            let mut next = self.without_rows();
            next.set_schema(schema);
            next.absorb(task, self.waiting.iter().chain([&owned]), settings, false)?;
            *self = next;
        }
        self.signature = Some(task.signature());
        Ok(())
    }

    /// The feasible model of all rows so far, by one projection. The state stays as it is, ready for more.
    ///
    /// Rows that all fit in one batch get the exact fit. Beyond that the report has no objective, and it says
    /// `converged` only for the squared loss, whose sums lose nothing.
    pub fn fit(&self, task: &Task, settings: &Settings, observer: &mut dyn Observer) -> Result<Fit<Model>> {
        self.check(task, settings)?;
        let mut watch = Watch::new(observer, settings, Instant::now());
        let mut fit = self.solve(task, settings, &mut watch)?;
        fit.report.passes = 1.0;
        Ok(watch.finish(fit, settings))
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
            self.signature.as_ref().is_none_or(|signature| *signature == task.signature()),
            "the loss, the intercept and the shapes cannot change once rows have been learned; start afresh"
        );
        let is_other_kind =
            if task.summarise().is_some() { self.signature.is_some() } else { self.digest.is_some() };
        ensure!(!is_other_kind, "the kind of model cannot change once rows have been learned; start afresh");
        task.validate(settings)
    }

    fn without_rows(&self) -> Self {
        Self { waiting: Vec::new(), ..self.clone() }
    }

    /// Takes a later `schema`. If that has the second label, it says which the first one was.
    fn set_schema(&mut self, schema: Schema) {
        if let Some(label) = self.schema.lone_label().filter(|_| schema.lone_label().is_none()) {
            let if_negative = self.if_negative.take();
            if schema.classes.as_ref().is_some_and(|classes| classes.negative == *label) {
                self.past = if_negative;
            }
        }
        self.schema = schema;
    }

    fn absorb<'k>(
        &mut self,
        task: &Task,
        owned: impl Iterator<Item = &'k OwnedChunk>,
        settings: &Settings,
        is_last: bool,
    ) -> Result<()> {
        let mut formulation = task.pose_so_far(&self.schema, self.past.as_ref().map(|past| &past.design))?;
        let (design, chunks) =
            (formulation.design(), owned.map(OwnedChunk::chunk).collect::<Result<Vec<_>>>()?);
        let batches =
            chunks.iter().map(|chunk| design.batch(chunk, formulation.options().loss, &self.schema));
        let mut batches = batches.collect::<Result<Vec<_>>>().map_err(Error::without_row)?;
        let rows = if is_last { usize::MAX } else { self.schema.rows };
        Past::absorb(&mut self.past, (&mut *formulation, &self.schema), &batches, rows, settings)?;
        if self.schema.lone_label().is_some() {
            batches.iter_mut().for_each(|batch| batch.targets.to_mut().fill(-1.0));
            Past::absorb(&mut self.if_negative, (&mut *formulation, &self.schema), &batches, rows, settings)?;
        }
        Ok(())
    }

    pub(super) fn solve(&self, task: &Task, settings: &Settings, watch: &mut Watch) -> Result<Fit<Model>> {
        if let Kind::Metric(options, prior) = &task.kind {
            let digest = self.digest.as_ref().ok_or_else(no_rows)?;
            return digest.fit((*options, prior.as_ref(), task.width), settings, watch);
        }
        self.schema.check_classes()?;
        // The rows at hand refuse no pass. The limits are the solver's.
        let (mut settings, watch) = (settings.clone(), &mut watch.overtime());
        settings.max_time = None;
        let is_joint = self.schema.has_several_classes() || !task.quantiles.is_empty();
        ensure!(!is_joint || self.past.is_none(), "{SEVERAL}");
        if is_joint || self.has_every_row(task)? {
            let (rows, unobserved) = (&mut &self.waiting[..], &mut ());
            let labels =
                self.schema.classes.as_ref().filter(|_| is_joint).map(Classes::labels).unwrap_or_default();
            return passes::fit(task, &mut Stream::of_chunks(rows, &settings, unobserved)?, labels, watch)?
                .fit
                .ok_or_else(no_rows);
        }
        let mut last = self.without_rows();
        if !self.waiting.is_empty() {
            last.absorb(task, self.waiting.iter(), &settings, true)?;
        }
        last.project(task, settings, watch)
    }

    /// Whether all rows are still here, and make a problem by themselves.
    fn has_every_row(&self, task: &Task) -> Result<bool> {
        let (mut own, mut context) = (Schema::default(), Context::new(0, 1)?);
        for owned in
            self.waiting.iter().filter(|_| self.past.is_none() && task.signature().0.is_classification())
        {
            task.infer_schema(true).add(&owned.chunk()?, &mut own, &mut context)?;
        }
        Ok(self.past.is_none() && own.lone_label().is_none())
    }

    fn project(self, task: &Task, mut settings: Settings, watch: &mut Watch) -> Result<Fit<Model>> {
        let mut past = self.past.ok_or_else(no_rows)?;
        let mut formulation = task.pose(&self.schema, Some(&past.design))?;
        let design = formulation.design();
        let cols = design.scoring(formulation.options(), &self.schema)?.cols;
        past.adopt(design, cols)?;
        let Past { design, running, drift, .. } = &past;
        let scoring = running.scoring();
        let mut rows = running.with(&[], Context::new(settings.seed, settings.threads)?);
        let loss =
            Objective::streamed(&mut rows, scoring.clone(), formulation.options().l2)?.ok_or_else(no_rows)?;
        settings.start = running.point().map(<[f64]>::to_vec);
        let solved = formulation.solve(loss, &mut |_| Ok(None), settings, watch)?.ok_or_else(no_rows)?;
        let mut fit = formulation.conclude(solved)?;
        fit.void_objective(scoring.is_quadratic() && design.is_exact());
        fit.warnings.extend((drift.is_harmful() && !scoring.is_quadratic()).then(|| SORTED.into()));
        fit.warnings.extend(scoring.is_wide().then(|| WIDE.into()));
        Ok(fit)
    }
}

const SEVERAL: &str = "a single pass cannot sum up rows of several classes or quantiles, and there are too many to hold; \
     let the fit read them more than once (from files, or with fit or oneproj.dask.fit in Python)";
const SORTED: &str = "the targets drift from chunk to chunk, as in rows that are sorted, and a single pass may fit \
    such rows worse than shuffled ones; shuffle them, or let the fit read them more than once";
const WIDE: &str = "with so many features, a single pass remembers each of them apart from the others, which is \
    rough where they are correlated; let the fit read the rows more than once";

impl Past {
    /// Changes to a later `design` of so many columns. Says whether a weight has changed its meaning, and by more than
    /// a new extreme value nudges the last knot.
    fn adopt(&mut self, design: Design, cols: usize) -> Result<bool> {
        let weights = design.combinations_for(&self.design)?;
        let keeps = |least: f64| {
            let is_kept = |(old, entries): (usize, &Vec<(usize, f64)>)| {
                entries.iter().any(|&(new, share)| new == old && share >= least)
            };
            weights.len() == cols && weights.iter().enumerate().all(is_kept)
        };
        if !keeps(1.0) {
            self.running.substitute(&weights, cols);
        }
        self.design = design;
        Ok(!keeps(0.5))
    }

    /// Adds `batches`, which bring the rows to this count.
    fn absorb(
        past: &mut Option<Self>,
        (formulation, schema): (&mut dyn Formulation<Model>, &Schema),
        batches: &[Batch],
        rows: usize,
        settings: &Settings,
    ) -> Result<()> {
        let (design, options) = (formulation.design(), formulation.options());
        let scoring = design.scoring(options, schema)?;
        let (loss, cols) = (scoring.loss, scoring.cols);
        let new = || Self {
            design: design.clone(),
            running: Running::new(scoring),
            drift: Drift::default(),
            stepped_at: 0,
        };
        let past = past.get_or_insert_with(new);
        let has_grown = past.adopt(design, cols)?;

        let has_shifted = past.drift.add(Drift::of(batches));
        let (running, context) = (&past.running, || Context::new(settings.seed, settings.threads));
        let mut point = running.point().map(<[f64]>::to_vec);
        let is_wide = running.scoring().is_wide();
        // One class, or counts that are all zero, would send the point off for ever.
        let can_escape = match loss.link() {
            Link::Logit | Link::Sign => true,
            Link::Log => past.drift.mean == 0.0,
            Link::Identity => false,
        };
        if can_escape && past.drift.is_uniform() {
            point = None;
        } else if has_shifted || has_grown || is_wide || rows as f64 >= GROWTH * past.stepped_at as f64 {
            let mut recent = running.with(batches, context()?);
            let objective = Objective::streamed(&mut recent, running.scoring().clone(), options.l2)?;
            let objective =
                objective.ok_or_else(|| Error::Invalid("the rows do not fit the earlier ones".into()))?;
            let mut settings = settings.clone();
            (settings.tol, settings.start) = (settings.tol.max(TOL), point);
            let objective = formulation.penalise(objective, &mut settings, &mut Watch::unlimited())?;
            point = Some(objective.approach(
                &mut formulation.polytope()?,
                &settings,
                STEPS[usize::from(is_wide)],
            )?);
            past.stepped_at = rows;
        }
        Ok(past.running.absorb(batches, point, &mut context()?)?)
    }
}
