//! From data and constraints to the solver's problem, and from its solution to a model.

use std::time::{Duration, Instant};

use oneproj::{Linear, Matrix, Observer, Settings, Solution, solve};

use super::model::LinearModel;
use super::{Features, LinearOptions};
use crate::binding::Multipliers;
use crate::columns::Columns;
use crate::constraints::{Constraints, Stack};
use crate::error::{Result, ensure};
use crate::fit::Fit;
use crate::memory;
use crate::record::Record;
use crate::response::{Encoded, Response, Roles};
use crate::watch::Watch;

/// About how many vectors, each as long as the weights, the solver and the model hold at once.
const WORKING_VECTORS: usize = 32;

/// A linear fit that is ready to run. Each step of building it checks one input, so that a front end
/// knows which of them an error is about, and hears of it before any long work.
pub struct LinearProblem<'a> {
    features: Features<'a>,
    response: Encoded<'a>,
    roles: Roles,
    options: LinearOptions,
    constraints: Stack<'a>,
    held_out: Option<(Matrix<'a>, Encoded<'a>)>,
    /// The time that building has taken, which counts toward the fit's.
    building: Duration,
}

impl<'a> LinearProblem<'a> {
    /// A fit without constraints.
    pub fn new(features: Features<'a>, response: Response<'a>, options: LinearOptions) -> Result<Self> {
        let clock = Instant::now();
        options.validate()?;
        let Features { values, columns } = features;
        let roles = response.roles();
        let response = response.encode(values.rows(), options.loss, &roles, None)?;
        check_size(values.cols(), options)?;
        let constraints = Constraints::default().over(&columns)?;
        let features = Features { values: values.compact(), columns };
        Ok(Self {
            features,
            response,
            roles,
            options,
            constraints,
            held_out: None,
            building: clock.elapsed(),
        })
    }

    /// The same fit under `constraints`, in place of any earlier ones.
    pub fn subject_to(self, constraints: Constraints<'a>) -> Result<Self> {
        let clock = Instant::now();
        let constraints = constraints.over(self.columns())?;
        Ok(Self { constraints, building: self.building + clock.elapsed(), ..self })
    }

    /// The same fit, which then also measures its quality on these rows. They have no effect on the model.
    pub fn held_out(self, features: Matrix<'a>, response: Response<'a>) -> Result<Self> {
        let clock = Instant::now();
        self.columns().check_width(features.cols())?;
        let classes = self.response.classes.as_ref();
        let response = response.encode(features.rows(), self.options.loss, &self.roles, classes)?;
        Ok(Self { held_out: Some((features, response)), building: self.building + clock.elapsed(), ..self })
    }

    fn columns(&self) -> &Columns {
        &self.features.columns
    }

    /// Runs the solver. [`Settings::start`] holds the weights, and then the intercept if there is one.
    pub fn fit(&self, settings: &Settings, observer: &mut dyn Observer) -> Result<Fit<LinearModel>> {
        settings.validate()?;
        let mut watch = Watch::new(observer, settings, self.building);
        let mut objective = self.objective()?;
        let mut set =
            self.constraints.polytope(self.columns())?.with_free_coordinates(self.options.intercept.into());
        let Solution { point, multipliers, conflict, warnings, report, .. } =
            solve(&mut objective, &mut set, &watch.remaining(settings), &mut watch)?;

        let describe = |row| self.constraints.describe(row, self.columns());
        let mut model = report.status.has_solution().then(|| {
            let (weights, intercept) = objective.coefficients(&point);
            let classes = self.response.classes.as_ref();
            LinearModel {
                weights,
                intercept,
                multipliers: Multipliers::new(multipliers, describe),
                options: self.options,
                record: Record::new(self.columns(), &self.roles, classes, settings, &report),
            }
        });
        if let Some((model, (features, response))) = model.as_mut().zip(self.held_out.as_ref()) {
            let scores = model.scores_from(features, response.offsets.as_deref());
            model.record.history.judge(&scores, response, self.options.loss);
        }
        Ok(watch.finish(model, report, conflict.into_iter().map(describe).collect(), warnings))
    }

    fn objective(&self) -> Result<Linear<'_>> {
        let LinearOptions { loss, l2, intercept } = self.options;
        let objective = self.response.objective(self.features.values.view(), loss)?.with_l2(l2)?;
        Ok(if intercept { objective.with_intercept() } else { objective })
    }
}

pub(super) fn check_size(features: usize, options: LinearOptions) -> Result<()> {
    ensure!(features > 0 || options.intercept, "there are no features and no intercept to fit");
    check_memory(features)
}

pub(crate) fn check_memory(features: usize) -> Result<()> {
    let bytes = features as f64 * (WORKING_VECTORS * size_of::<f64>()) as f64;
    memory::check(bytes, format_args!("a model of {features} features"))
}
