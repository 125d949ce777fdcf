//! From columns and constraints to the solver's problem, and from its solution to a model.

use std::ops::Range;

use oneproj::{Context, Errors, Loss, Matrix, Polytope, Settings, Solution};

use super::model::LinearModel;
use super::uncertainty::Uncertainty;
use crate::constraints::{Constraints, Stack};
use crate::error::{Result, ensure};
use crate::fit::extremes::Extremes;
use crate::fit::{Fit, Formulation, Objective, Record, Solved, Watch, with_glm};
use crate::memory;
use crate::require::Requirement;
use crate::wire::{
    Category, Coding, Columns, Design, Joining, LevelCounts, LinearOptions, Moments, Multipliers, Summary,
};

/// About how many vectors, each as long as the weights, the solver and the model hold at once.
const WORKING_VECTORS: usize = 32;

/// The weights of a category, and its column.
type Centred = (Range<usize>, usize);

pub(crate) struct LinearFormulation<'a> {
    pub(super) options: LinearOptions,
    pub(super) record: Record,
    pub(super) coding: Coding,
    /// Of the weights.
    pub(super) names: Columns,
    /// The user's rows, and after those one for each category whose weights sum to zero.
    constraints: Stack<'a>,
    user_rows: usize,
    centred: Vec<Centred>,
    /// Whether those sums are left out of the constraints, and are made zero in the solution.
    centres_afterwards: bool,
    /// Of each weight, if the ridge is on standardised columns.
    scales: Option<Vec<f64>>,
    warnings: Vec<String>,
}

impl<'a> LinearFormulation<'a> {
    /// Without constraints. The `moments` are those of the columns, with zeros for the categories.
    pub fn new(
        mut options: LinearOptions,
        record: Record,
        levels: &LevelCounts,
        moments: impl FnOnce() -> Result<Moments>,
    ) -> Result<Self> {
        let (columns, coding) = (&record.columns, levels.coding(&record));
        ensure!(columns.count() > 0 || options.intercept, "there are no features and no intercept to fit");
        check_memory(coding.width())?;
        options.standardise &= options.l2 > 0.0;
        let moments = options.standardise.then(moments).transpose()?;
        let scales = moments.map(|moments| coding.spread(&moments.scales(columns, options.intercept)));
        let names = coding.names();
        let (constraints, warnings) = (Constraints::default().over(&names)?, Vec::new());
        Self {
            options,
            record,
            coding,
            names,
            constraints,
            user_rows: 0,
            centred: Vec::new(),
            centres_afterwards: false,
            scales,
            warnings,
        }
        .subject_to(Constraints::default())
    }

    /// Under `constraints`, in place of any earlier ones.
    pub fn subject_to(self, constraints: Constraints<'a>) -> Result<Self> {
        let own = constraints.over(&self.names)?;
        let centred = self.centred_under(&own);
        let sums = centred.iter().map(|(weights, column)| Requirement {
            text: format!("the weights of \"{}\" sum to 0", self.record.columns.name(*column)),
            terms: weights.clone().map(|at| (at, 1.0)).collect(),
            lower: 0.0,
            upper: 0.0,
        });
        let (user_rows, constraints) = (own.rows(), own.and(sums.collect())?);
        Ok(Self { user_rows, constraints, centred, ..self })
    }

    /// Under those `constraints` that need no level which is yet to come.
    pub fn subject_to_those_known(self, mut constraints: Constraints<'a>) -> Result<Self> {
        if !self.coding.is_plain() {
            let is_awaited =
                |name: &str| self.coding.may_name_a_level(name) && self.names.find(name).is_err();
            constraints = constraints.so_far(&self.names, is_awaited);
        }
        self.subject_to(constraints)
    }

    /// Checks the categories, given that there are so many `rows` in all.
    pub fn for_rows(self, rows: usize) -> Result<Self> {
        Ok(Self {
            warnings: self
                .coding
                .check(rows, self.options.l2 + self.options.l1 > 0.0 || self.options.chooses_l1)?,
            ..self
        })
    }

    /// The categories whose weights sum to zero, since the intercept could take up any shift of them all.
    /// Under an L1 penalty, bounds or a base level that is not so, and the sum would change the optimum.
    fn centred_under(&self, constraints: &Stack) -> Vec<Centred> {
        let LinearOptions { intercept, l1, chooses_l1, .. } = self.options;
        let may_shift = intercept && l1 == 0.0 && !chooses_l1;
        let categories = self.coding.blocks().filter_map(|(own, category)| Some((own, category?.column)));
        categories
            .filter(|(own, _)| may_shift && !constraints.bounds_any(own) && !constraints.anchors(own))
            .collect()
    }

    pub fn describe(&self, row: usize) -> String {
        self.constraints.describe(row, &self.names)
    }

    /// Adds the L1 penalty, and any ridge on standardised columns.
    pub fn with_penalties<'o>(&self, mut loss: Objective<'o>) -> Result<Objective<'o>> {
        with_glm!(&mut loss, glm => glm.set_l1(self.options.l1))?;
        let Some(scales) = &self.scales else { return Ok(loss) };
        let diagonal =
            scales.iter().enumerate().map(|(col, scale)| (col, col, self.options.l2.sqrt() * scale));
        loss.with_penalty(Matrix::from_triplets(scales.len(), scales.len(), diagonal.collect())?)
    }

    /// A warning for each category that the constraints leave no weights but zeros, as one sign for all does.
    fn flattened(&self, weights: &[f64], multipliers: &[f64]) -> impl Iterator<Item = String> {
        let each = self.centred.iter().zip(multipliers.iter().skip(self.user_rows));
        each.filter_map(|((own, column), &multiplier)| {
            let is_flat = own.len() > 1 && weights[own.clone()].iter().all(|&weight| weight == 0.0);
            let presses = |row: usize| multipliers[row] != 0.0 && self.constraints.holds_any(row, own);
            (is_flat && multiplier != 0.0 && (0..self.user_rows).any(presses)).then(|| {
                format!(
                    "every weight of \"{}\" is 0: beside an intercept they sum to 0, so constrain their differences, \
                     or fix one level at 0 as the base",
                    self.record.columns.name(*column)
                )
            })
        })
    }
}

impl<M: From<LinearModel>> Formulation<M> for LinearFormulation<'_> {
    fn record(&self) -> &Record {
        &self.record
    }

    fn design(&self) -> Design {
        self.coding.design()
    }

    fn options(&self) -> LinearOptions {
        LinearOptions { l2: if self.scales.is_some() { 0.0 } else { self.options.l2 }, ..self.options }
    }

    fn set_loss(&mut self, loss: Loss) {
        self.options.loss = loss;
    }

    fn polytope(&self) -> Result<Polytope<'_>> {
        Ok(self.constraints.polytope(&self.names)?.with_free_coordinates(self.options.intercept.into()))
    }

    fn penalise<'o>(
        &mut self,
        loss: Objective<'o>,
        _: &mut Settings,
        _: &mut Watch,
    ) -> Result<Objective<'o>> {
        self.with_penalties(loss)
    }

    fn infer(
        &self,
        loss: &mut Objective,
        set: &Polytope,
        solved: &mut Solved,
        is_hurried: bool,
        context: &mut Context,
    ) -> Result<()> {
        if !is_hurried {
            solved.errors = with_glm!(loss, glm => glm.errors(set, &solved.solution, context));
        }
        Ok(())
    }

    /// A ridge does that itself. An L1 penalty or a constraint may need such a part.
    fn centres_classes(&self) -> bool {
        self.user_rows == 0 && self.options.l1 + self.options.l2 == 0.0
    }

    fn join(&mut self, joining: Joining, _: bool) -> Result<Joining> {
        ensure!(
            !self.options.chooses_l1,
            "a path of l1, and its choice by cross-validation, are for one score a row; with several classes or \
             quantiles, give l1 a value"
        );
        // Free weights take far quicker steps, and a shift afterwards gives the same sums.
        if joining == Joining::Classes && self.user_rows == 0 {
            (self.constraints, self.centres_afterwards) = (Constraints::default().over(&self.names)?, true);
        }
        Ok(joining)
    }

    /// A number may lie anywhere in its range, and a category be at any of its levels.
    fn extremes(&self, ranges: &[[f64; 2]]) -> Extremes {
        let vertices =
            |(own, category): (Range<usize>, Option<&Category>)| match (category, ranges[own.start]) {
                (Some(_), _) => own.map(|col| vec![(col, 1.0)]).collect(),
                (None, [least, most]) if least == most => vec![vec![(own.start, least)]],
                (None, ends) => ends.map(|end| vec![(own.start, end)]).into(),
            };
        let intercept = self.options.intercept.then(|| self.coding.width());
        Extremes { parts: self.coding.blocks().map(vertices).collect(), rays: Vec::new(), intercept }
    }

    fn conclude(&self, solved: Solved) -> Result<Fit<M>> {
        let Solution { mut multipliers, conflict, mut warnings, report, .. } = solved.solution;
        let describe = |row| self.describe(row);
        warnings.extend_from_slice(&self.warnings);
        let model = solved.coefficients.map(|(mut weights, mut intercept)| {
            for (own, _) in self.centred.iter().filter(|_| self.centres_afterwards) {
                let mean = weights[own.clone()].iter().sum::<f64>() / own.len() as f64;
                weights[own.clone()].iter_mut().for_each(|weight| *weight -= mean);
                intercept += mean;
            }
            warnings.extend(self.flattened(&weights, &multipliers));
            multipliers.truncate(self.user_rows);
            let (multipliers, record) = (Multipliers::new(multipliers, describe), self.record.clone());
            let (coding, names) = (self.coding.clone(), self.names.clone());
            let (options, errors) = (self.options, solved.errors.as_ref());
            let summary = errors.map(|it| Summary::new(it.goodness, it.freedom, options.loss, Vec::new()));
            let uncertainty = errors.and_then(|Errors { root, aliases, spare, .. }| {
                Some(Uncertainty { root: root.clone()?, aliases: aliases.clone(), spare: *spare })
            });
            LinearModel {
                weights,
                intercept,
                coding,
                names,
                multipliers,
                summary,
                uncertainty,
                selection: None,
                options,
                record,
            }
            .into()
        });
        Ok(Fit::new(model, report, conflict.into_iter().map(describe).collect(), warnings))
    }
}

pub(crate) fn check_memory(features: usize) -> Result<()> {
    let bytes = features as f64 * (WORKING_VECTORS * size_of::<f64>()) as f64;
    memory::check(bytes, format_args!("a model of {features} features"))
}
