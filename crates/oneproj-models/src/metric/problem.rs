//! The inputs of a metric's fit, and the way from the solver's solution to a model.

use std::f64::consts::GOLDEN_RATIO;
use std::time::Instant;

use oneproj::metric::{
    Distances, Frame, Labels, Moments, Prior, Tuples, accuracy, choose_l2, plane, transform,
};
use oneproj::{Context, Matrix, Objective, Observer, Psd, Report, Settings, Solution, Status, solve};

use super::labels::Codes;
use super::model::MetricModel;
use crate::data::{Features, Response};
use crate::error::{Error, Result, ensure};
use crate::fit::{Fit, Record, Watch};
use crate::memory;
use crate::wire::{Columns, Lesson, MetricOptions, Quality, Roles, Sample, Source};

/// About how many square matrices the solver holds at once, and how many copies there are of the
/// data and of the components.
const SQUARES: f64 = 24.0;
const COPIES: f64 = 3.0;
/// The bytes that a fit holds for the 30 triplets of a labelled row.
const PER_ANCHOR: f64 = 2500.0;
/// The rows of a [`Sample`]: enough to show classes in a plot, at about 10 kB of a file.
const PLOTTED_ROWS: usize = 300;
const GIVEN: &str = "the given metric";

/// A metric's fit. It needs labels or tuples. Each step of building it checks one input, so that a
/// front end knows which of them an error is about, and hears of it before any long work.
pub struct MetricProblem<'a> {
    values: Matrix<'a>,
    columns: Columns,
    options: MetricOptions,
    codes: Codes,
    labels: Option<Labels>,
    pub(super) roles: Roles,
    /// Of all the rows, if these are a sample.
    pub(super) moments: Option<&'a Moments>,
    /// The labels of the [`Sample`], as they were written.
    sample_labels: Vec<String>,
    tuples: Option<Tuples>,
    prior: Option<Matrix<'a>>,
    earlier: Option<&'a MetricModel>,
    held_out: Option<(Matrix<'a>, Labels)>,
    /// Posing the problem counts toward the time of the fit.
    started: Instant,
}

impl<'a> MetricProblem<'a> {
    /// The rows, with nothing yet known about them.
    pub fn new(features: Features<'a>, options: MetricOptions) -> Result<Self> {
        let started = Instant::now();
        options.validate()?;
        features.check_undated()?;
        let Features { values, columns, .. } = features;
        let (rows, cols, dim) = (values.rows(), values.cols(), options.dim.unwrap_or(0));
        ensure!(rows > 0, "there are no rows");
        ensure!(cols > 0, "there are no features");
        ensure!(dim <= cols, "dim is {dim}, but there are only {cols} features");
        let values = values.compact();
        let side = Frame::largest_side(&values) as f64;
        let copied = values.stored() as f64 + side.max(dim as f64) * cols as f64;
        let bytes = (SQUARES * side * side + COPIES * copied) * size_of::<f64>() as f64;
        memory::check(bytes, format_args!("a metric on {rows} rows of {cols} features"))?;
        Ok(Self {
            values,
            columns,
            options,
            codes: Codes::default(),
            labels: None,
            roles: Roles::default(),
            moments: None,
            sample_labels: Vec::new(),
            tuples: None,
            prior: None,
            earlier: None,
            held_out: None,
            started,
        })
    }

    /// Learns from the rows' classes. Beside tuples, they serve only to judge held-out rows.
    pub fn with_labels(mut self, response: Response) -> Result<Self> {
        let labels = self.codes.encode(&response, self.values.rows())?;
        labels.check_learnable()?;
        let sample_labels =
            plotted_rows(self.values.rows()).into_iter().map(|row| response.targets.label(row)).collect();
        Ok(Self { labels: Some(labels), roles: response.roles(), sample_labels, ..self })
    }

    /// Learns from triplets or pairs of the rows.
    pub fn with_tuples(self, tuples: Tuples) -> Result<Self> {
        tuples.check(&self.values)?;
        Ok(Self { tuples: Some(tuples), ..self })
    }

    /// Starts from the metric with these `components`, stays within their span, and is pulled towards them.
    pub fn with_prior(self, components: Matrix<'a>) -> Result<Self> {
        let (found, wanted) = (components.cols(), self.columns.count());
        ensure!(found == wanted, "the prior has {found} features, but the data has {wanted}");
        ensure!(components.rows() > 0, "the prior has no components");
        Ok(Self { prior: Some(components), ..self })
    }

    /// Starts from an `earlier` metric of the same features. Unlike a prior, it leaves the optimum as it is.
    pub fn starting_from(self, earlier: &'a MetricModel) -> Result<Self> {
        earlier.columns().check_width(self.columns.count())?;
        Ok(Self { earlier: Some(earlier), ..self })
    }

    /// Also measures how well the three nearest labelled rows classify these, before and after.
    /// They have no effect on the model.
    pub fn held_out(mut self, features: Matrix<'a>, response: Response) -> Result<Self> {
        ensure!(
            self.labels.is_some(),
            "held-out rows are judged by the training rows' labels, and there are none"
        );
        self.columns.check_width(features.cols())?;
        let labels = self.codes.encode(&response, features.rows())?;
        Ok(Self { held_out: Some((features, labels)), ..self })
    }

    /// Chooses what the options leave open, and runs the solver.
    pub fn fit(&self, settings: &Settings, observer: &mut dyn Observer) -> Result<Fit<MetricModel>> {
        settings.validate()?;
        let mut watch = Watch::new(observer, settings, self.started);
        let (fit, _) = self.solve(settings, &mut watch)?;
        Ok(watch.finish(fit, settings))
    }

    /// Also says whether the prior rests on the moments of all the rows.
    pub(super) fn solve<M: From<MetricModel>>(
        &self,
        settings: &Settings,
        watch: &mut Watch,
    ) -> Result<(Fit<M>, bool)> {
        ensure!(settings.start.is_none(), "a metric starts from its prior or an earlier metric, not a point");
        let context = &mut Context::new(settings.seed, settings.threads)?;
        let ((frame, mut objective, lesson), is_discriminant) = match (&self.tuples, &self.labels) {
            (Some(tuples), _) => (self.pose_tuples(tuples, context, watch)?, false),
            (None, Some(labels)) => self.pose_labels(labels, context, watch)?,
            (None, None) => return Err(Error::Invalid("a metric needs labels, triplets or pairs".into())),
        };
        let is_summed = is_discriminant && self.moments.is_some();
        let lower = |earlier: &MetricModel| {
            objective.point(&frame.lower(earlier.components(), &self.values, context)?, context)
        };
        let (start, posing) = (self.earlier.map(lower).transpose()?, self.started.elapsed().as_secs_f64());

        let (mut cone, mut search) = (Psd::new(objective.side())?, watch.remaining(settings));
        search.start = start;
        let Solution { warnings, report, .. } = solve(&mut objective, &mut cone, &search, watch)?;
        let mut fit = Fit::new(None, report, Vec::new(), warnings);
        fit.warnings.extend(self.degenerate_tuples());
        fit.report.phases.preconditioner += posing;
        fit.report.seconds += posing;
        if let Some(factor) = cone.factor().filter(|_| fit.report.status.has_solution()) {
            let notes = (&mut fit.report, &mut fit.warnings);
            let components =
                self.components(factor, (&frame, &mut objective), notes, settings.tol, context)?;
            let mut record = Record::new(self.columns.clone(), self.roles.clone(), None);
            record.history.held_out = self.judge(&components, context, watch)?;
            let (sample, threshold) =
                (self.sample(&components, context), self.threshold(&components, context));
            let (options, shares_sample) = (self.options, false);
            fit.model = Some(
                MetricModel { components, lesson, threshold, sample, shares_sample, options, record }.into(),
            );
        }
        Ok((fit, is_summed))
    }

    /// Also says whether the prior is made of discriminants.
    fn pose_labels(
        &self,
        labels: &Labels,
        context: &mut Context,
        watch: &mut Watch,
    ) -> Result<((Frame, Distances, Lesson), bool)> {
        let (rows, has_time) = (self.values.rows(), &mut || watch.has_time());
        memory::check(
            PER_ANCHOR * rows as f64,
            format_args!("without --stream, the triplets of {rows} rows"),
        )?;
        let (prior, mut frame) = match &self.prior {
            Some(components) => (None, Frame::under(components, &self.values, context)?),
            None => Prior::choose_on_sample(&self.values, labels, self.moments, context, has_time)
                .map(|(prior, frame)| (Some(prior), frame))?,
        };
        // The prior already knows which axes matter, and a cut before the fit lets the fit make up for it.
        if let Some(dim) = self.options.dim {
            frame = frame.narrowed(dim, context)?;
        }
        let (tuples, l2) = labels.triplets(frame.points(), context, has_time)?;
        let (l2, name) =
            (self.options.l2.unwrap_or(l2), prior.map_or(GIVEN.into(), |prior| prior.to_string()));
        let lesson = Lesson { source: Source::Labels, tuples: tuples.count(), l2, prior: Some(name) };
        let posed = self.pose(frame.calibrated(&tuples), &tuples, lesson, context)?;
        Ok((posed, prior.is_some_and(Prior::is_discriminant)))
    }

    fn pose_tuples(
        &self,
        tuples: &Tuples,
        context: &mut Context,
        watch: &mut Watch,
    ) -> Result<(Frame, Distances, Lesson)> {
        let (prior, frame) = match (&self.prior, self.options.l2) {
            (Some(components), _) => {
                (Some(GIVEN), Frame::under(components, &self.values, context)?.calibrated(tuples))
            }
            (None, Some(_)) => (None, Frame::as_given(&self.values, context)?),
            (None, None) => (
                Some("Euclidean, each feature divided by its range"),
                Frame::without_units(&self.values, context)?.calibrated(tuples),
            ),
        };
        let choose = || choose_l2(frame.points(), tuples, context, &mut || watch.has_time());
        let l2 = self.options.l2.map_or_else(choose, Ok)?;
        let source = if tuples.are_pairs() { Source::Pairs } else { Source::Triplets };
        let lesson = Lesson { source, tuples: tuples.count(), l2, prior: prior.map(String::from) };
        self.pose(frame, tuples, lesson, context)
    }

    fn pose(
        &self,
        frame: Frame,
        tuples: &Tuples,
        lesson: Lesson,
        context: &mut Context,
    ) -> Result<(Frame, Distances, Lesson)> {
        let objective = Distances::new(frame.points(), tuples, self.options.loss, lesson.l2, context)?;
        Ok((frame, if lesson.prior.is_some() { objective.with_identity_prior() } else { objective }, lesson))
    }

    /// Empty if the rows are too large to draw, which is no reason to lose a model.
    fn sample(&self, components: &Matrix, context: &Context) -> Sample {
        let rows = plotted_rows(self.values.rows());
        let Some((points, share)) = plane(components, &self.values, &rows, context) else {
            return Sample::default();
        };
        Sample { points, labels: self.sample_labels.clone(), share }
    }

    /// The most accurate on the training pairs. The penalty shrinks the metric, so the objective's own can be far off.
    fn threshold(&self, components: &Matrix, context: &Context) -> Option<f64> {
        let pairs = self.tuples.as_ref().filter(|tuples| tuples.are_pairs())?;
        pairs.best_threshold(&transform(components, &self.values, context).ok()?)
    }

    fn degenerate_tuples(&self) -> Option<String> {
        let tuples = self.tuples.as_ref()?;
        let (count, kind) =
            (tuples.degenerate(&self.values), if tuples.are_pairs() { "pairs" } else { "triplets" });
        let total = tuples.count();
        (count > 0).then(|| {
            format!("identical points, which no metric can part, are in {count} of the {total} {kind}")
        })
    }

    /// The projected point as a map of the features, with as many rows as were asked for.
    /// If that cuts its rank, the report is changed to describe what is left.
    fn components(
        &self,
        factor: &Matrix,
        (frame, objective): (&Frame, &mut Distances),
        (report, warnings): (&mut Report, &mut Vec<String>),
        tol: f64,
        context: &mut Context,
    ) -> Result<Matrix<'static>> {
        let (rank, width) = (factor.rows(), self.columns.count());
        let dim = self.options.dim.unwrap_or(rank.max(1));
        if rank == 0 {
            warnings.push(
                "the best metric is zero: the rows that should be near are no nearer in any direction".into(),
            );
            return Ok(Matrix::dense(dim, width, vec![0.0; dim * width])?);
        }
        let mut components = objective.components(factor, context)?;
        if self.options.dim.is_some() {
            components = frame.shorten(&components, dim, context)?;
        }
        if dim < rank {
            let whole = report.objective.unwrap_or(f64::NAN);
            report.objective = objective.value(&objective.point(&components, context)?, context)?;
            let cut = report.objective.unwrap_or(f64::NAN);
            warnings.push(format!(
                "dim cut the rank from {rank} to {dim}, which took the objective from {whole:.6} to {cut:.6}"
            ));
            let gap = report.lower_bound.filter(|&bound| bound > 0.0).map(|bound| (cut - bound) / bound);
            report.gap = gap.filter(|gap| gap.is_finite()).map(|gap| gap.max(0.0));
            if report.status == Status::Converged && report.gap.is_none_or(|gap| gap > tol) {
                report.status = Status::StepLimit;
            }
        }
        let lifted = frame.lift(&components, context)?;
        if dim <= rank {
            return Ok(lifted);
        }
        warnings.push(format!("the metric has rank {rank}, so the rest of its {dim} components are zero"));
        let mut values: Vec<_> =
            (0..rank).flat_map(|row| lifted.row(row).entries()).map(|entry| entry.1).collect();
        values.resize(dim * width, 0.0);
        Ok(Matrix::dense(dim, width, values)?)
    }

    /// `None` without held-out rows, or if the observer stops the search.
    fn judge(&self, components: &Matrix, context: &Context, watch: &mut Watch) -> Result<Option<Quality>> {
        let Some((labels, (features, answers))) = self.labels.as_ref().zip(self.held_out.as_ref()) else {
            return Ok(None);
        };
        let is_wanted = &mut || watch.is_wanted();
        let Some(before) = accuracy((&self.values, labels), (features, answers), context, is_wanted)? else {
            return Ok(None);
        };
        let (known, asked) =
            (transform(components, &self.values, context)?, transform(components, features, context)?);
        let after = accuracy((&known, labels), (&asked, answers), context, is_wanted)?;
        Ok(after.map(|after| Quality {
            rows: features.rows(),
            loss: 1.0 - after,
            accuracy: Some(after),
            accuracy_before: Some(before),
            ..Quality::default()
        }))
    }
}

/// One row from each of equal stretches, so that neither sorted nor alternating classes are missed.
fn plotted_rows(count: usize) -> Vec<usize> {
    let kept = count.min(PLOTTED_ROWS);
    let pick = |at: usize| {
        let (from, to) = (at * count / kept, (at + 1) * count / kept);
        // The fractional parts of its multiples spread evenly and have no period.
        from + ((at as f64 * GOLDEN_RATIO).fract() * (to - from) as f64) as usize
    };
    (0..kept).map(pick).collect()
}
