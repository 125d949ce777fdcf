//! The inputs of a metric's fit, and the way from the solver's solution to a model.

use std::time::{Duration, Instant};

use oneproj::metric::{Frame, Labels, Moments, Tuples, accuracy, plane, transform};
use oneproj::{Context, Matrix, Objective, Observer, Psd, Report, Settings, Solution, Status, solve};

use super::labels::Codes;
use super::pose::{Posed, Poser};
use super::sample::{self, Sample};
use super::{MetricModel, MetricOptions};
use crate::columns::Columns;
use crate::error::{Error, Result, ensure};
use crate::fit::Fit;
use crate::linear::Features;
use crate::memory;
use crate::quality::Quality;
use crate::record::Record;
use crate::response::{Response, Roles};
use crate::watch::Watch;

/// About how many square matrices the solver holds at once, and how many copies there are of the
/// data and of the components.
const SQUARES: f64 = 24.0;
const COPIES: f64 = 3.0;

/// A metric's fit. It needs labels or tuples. Each step of building it checks one input, so that a
/// front end knows which of them an error is about, and hears of it before any long work.
pub struct MetricProblem<'a> {
    values: Matrix<'a>,
    columns: Columns,
    options: MetricOptions,
    codes: Codes,
    labels: Option<Labels>,
    roles: Roles,
    /// Of all the rows, if these are a sample.
    moments: Option<&'a Moments>,
    /// The labels of the [`Sample`], as they were written.
    sample_labels: Vec<String>,
    tuples: Option<Tuples>,
    prior: Option<Matrix<'a>>,
    earlier: Option<&'a MetricModel>,
    held_out: Option<(Matrix<'a>, Labels)>,
    /// The time that building has taken, which counts toward the fit's.
    building: Duration,
}

impl<'a> MetricProblem<'a> {
    /// The rows, with nothing yet known about them.
    pub fn new(features: Features<'a>, options: MetricOptions) -> Result<Self> {
        let clock = Instant::now();
        options.validate()?;
        let Features { values, columns } = features;
        let (rows, cols, dim) = (values.rows(), values.cols(), options.dim.unwrap_or(0));
        ensure!(rows > 0, "there are no rows");
        ensure!(cols > 0, "there are no features");
        ensure!(dim <= cols, "dim is {dim}, but there are only {cols} features");
        let values = values.compact();
        let side = Frame::largest_side(&values) as f64;
        let copied = values.stored() as f64 + side.max(dim as f64) * cols as f64;
        let bytes = (SQUARES * side * side + COPIES * copied) * size_of::<f64>() as f64;
        memory::check(bytes, format_args!("a metric on {rows} rows of {cols} features"))?;
        let (codes, building) = (Codes::default(), clock.elapsed());
        Ok(Self {
            values,
            columns,
            options,
            codes,
            labels: None,
            roles: Roles::default(),
            moments: None,
            sample_labels: Vec::new(),
            tuples: None,
            prior: None,
            earlier: None,
            held_out: None,
            building,
        })
    }

    /// Learns from the rows' classes. Beside tuples, they serve only to judge held-out rows.
    pub fn with_labels(mut self, response: Response) -> Result<Self> {
        let labels = self.codes.encode(&response, self.values.rows())?;
        labels.check_learnable()?;
        let sample_labels =
            sample::rows(self.values.rows()).into_iter().map(|row| response.targets.label(row)).collect();
        Ok(Self { labels: Some(labels), roles: response.roles(), sample_labels, ..self })
    }

    /// The same, for labelled rows that are a sample of those with these `roles` and `moments`.
    pub(super) fn standing_for(self, roles: Roles, moments: Option<&'a Moments>) -> Self {
        Self { roles, moments, ..self }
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
        ensure!(settings.start.is_none(), "a metric starts from its prior or an earlier metric, not a point");
        let mut watch = Watch::new(observer, settings, self.building);
        let mut context = Context::new(settings.seed, settings.threads)?;
        let poser = Poser {
            features: &self.values,
            prior: self.prior.as_ref(),
            options: self.options,
            context: &mut context,
        };
        let mut posed = match (&self.tuples, &self.labels) {
            (Some(tuples), _) => poser.tuples(tuples, &mut watch)?,
            (None, Some(labels)) => poser.labels(labels, self.moments, &mut watch)?,
            (None, None) => return Err(Error::Invalid("a metric needs labels, triplets or pairs".into())),
        };
        let start = self.earlier.map(|earlier| {
            let components = posed.frame.lower(earlier.components(), &self.values, &context)?;
            posed.objective.point(&components, &context)
        });
        let posing = watch.seconds();

        let (mut cone, mut search) = (Psd::new(posed.objective.side())?, watch.remaining(settings));
        search.start = start.transpose()?;
        let Solution { mut warnings, mut report, .. } =
            solve(&mut posed.objective, &mut cone, &search, &mut watch)?;
        warnings.extend(self.degenerate_tuples());
        let factor = cone.factor().filter(|_| report.status.has_solution());
        let components = factor
            .map(|factor| {
                self.components(factor, &mut posed, (&mut report, &mut warnings), settings.tol, &mut context)
            })
            .transpose()?;
        report.phases.preconditioner += posing;
        report.seconds += posing;
        let model = components.map(|components| -> Result<_> {
            let mut record = Record::new(&self.columns, &self.roles, None, settings, &report);
            record.history.held_out = self.judge(&components, &context, &mut watch)?;
            let sample = self.sample(&components, &context);
            let threshold = self.threshold(&components, &context);
            Ok(MetricModel {
                components,
                lesson: posed.lesson,
                threshold,
                sample,
                options: self.options,
                record,
            })
        });
        let model = model.transpose()?;
        Ok(watch.finish(model, report, Vec::new(), warnings))
    }

    /// Empty if the rows are too large to draw, which is no reason to lose a model.
    fn sample(&self, components: &Matrix, context: &Context) -> Sample {
        let rows = sample::rows(self.values.rows());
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
        Posed { frame, objective, .. }: &mut Posed,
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
