//! From columns and their shapes to the solver's problem, and from its solution to a model.
//!
//! Any bins are chosen by a pilot fit, then the smoothness, and the solver then runs under the constraints.

use std::ops::ControlFlow;

use oneproj::{Context, Goodness, Loss, Matrix, Method, Polytope, Roughness, Settings, Smooth, Smoothness};

use super::axis::Combination;
use super::constraints::{self, Constraints};
use super::design::Rows;
use super::layout::Tallied;
use super::model::ShapeModel;
use super::plan::Plan;
use super::requirements::{Ending, Requirements, Rounds};
use super::rule::{Kind, Rule};
use super::uncertainty::Uncertainty;
use super::{bins, contrary, effects, penalty, warm};
use crate::error::{Error, Result, ensure};
use crate::fit::audit::Auditor;
use crate::fit::extremes::Extremes;
use crate::fit::{Fit, Formulation, Objective, Record, Solved, Watch, confidence, with_glm};
use crate::wire::{
    Axis, Basis, Columns, Design, Joining, Layout, LinearOptions, Multipliers, ShapeOptions, Summary, Tally,
};

/// The ridge on the caps of a bound, as a share of the loss's curvature. Nothing else gives them any,
/// and the solver's metric needs some.
const CAP_RIDGE: f64 = 1e-9;
/// A line with fewer degrees of freedom is within two standard errors of nothing, and this multiple of its strength
/// leaves it none.
const NO_EFFECT: f64 = 0.7;
const ERASING: f64 = 1e14;

pub(crate) struct ShapeFormulation<'a> {
    pub(super) options: ShapeOptions,
    record: Record,
    /// The number of rows that have any weight.
    rows: usize,
    pub(super) basis: Basis,
    constraints: Constraints,
    requirements: Requirements,
    /// Whether all rows have been seen, and with them all levels.
    is_final: bool,
    /// Of a fit with requirements, the solution without them.
    unruled: Option<Solved>,
    warnings: Vec<String>,
    /// A model to start from.
    pub(super) earlier: Option<&'a ShapeModel>,
    smoothness: Option<Smoothness>,
    /// Once lattices have been added: the point and the strengths that were found without them.
    resumed: Option<(Vec<f64>, Vec<f64>)>,
    /// While a pilot fit chooses bins: the whole layout, all its shapes, and the number of rows.
    postponed: Option<(Layout, Vec<Rule>, usize)>,
}

impl<M: From<ShapeModel>> Formulation<M> for ShapeFormulation<'_> {
    fn record(&self) -> &Record {
        &self.record
    }

    fn design(&self) -> Design {
        Design::Shape(self.basis.clone())
    }

    /// The design has a column for the intercept, since a bound constrains it.
    fn options(&self) -> LinearOptions {
        LinearOptions { loss: self.options.loss, intercept: false, ..LinearOptions::default() }
    }

    fn set_loss(&mut self, loss: Loss) {
        self.options.loss = loss;
    }

    fn polytope(&self) -> Result<Polytope<'_>> {
        self.constraints.polytope_with(self.requirements.rows())
    }

    fn is_pilot(&self) -> bool {
        self.postponed.is_some()
    }

    fn adopt(&mut self, pilot: &Solved) -> Result<()> {
        let Some(((mut layout, rules, rows), found)) = self.postponed.take().zip(self.smoothness.take())
        else {
            return Ok(());
        };
        let point = pilot.coefficients.as_ref().map_or(&found.point, |solution| &solution.0);
        let merged = |(column, plan): (usize, &Plan)| {
            let Layout { terms, starts, .. } = &self.basis.layout;
            let is_in_lattice = layout.terms[terms.len()..].iter().any(|term| term.axis(column).is_some());
            bins::Pilot {
                axis: &terms[column].axes[0],
                start: starts[column],
                most: plan.most,
                is_in_lattice,
            }
            .merged(point, &found, rows)
        };
        let plans = Plan::all(&self.options, &self.record.columns)?;
        let axes: Vec<_> = plans.iter().enumerate().filter(|pair| pair.1.is_open()).map(merged).collect();
        layout.replace(&axes)?;
        self.constraints = Constraints::new(&layout, rules)?;
        (self.basis.layout, self.basis.dim) = (layout, self.constraints.dim);
        Ok(())
    }

    fn penalise<'o>(
        &mut self,
        mut loss: Objective<'o>,
        settings: &mut Settings,
        watch: &mut Watch,
    ) -> Result<Objective<'o>> {
        loss.column_means().inspect(|means| self.basis.layout.weigh(means));
        if self.postponed.is_none() {
            self.requirements = self.tariff_rules()?;
        }
        let Basis { layout, dim, .. } = &self.basis;
        let mut start =
            settings.start.take().or_else(|| Some(self.resumed.as_ref()?.0.clone())).unwrap_or_default();
        if start.len() != *dim {
            start = vec![0.0; dim - 1];
            start.push(loss.typical_score(self.options.loss)?.max(layout.bounds[0]).min(layout.bounds[1]));
        }
        let mut smoothness = {
            let model = Smooth {
                penalties: &self.penalties()?,
                shapes: &self.constraints.polytope_with(self.requirements.rows())?,
            };
            let context = &mut Context::new(settings.seed, settings.threads)?;
            let proceed =
                &mut || if watch.has_time() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) };
            with_glm!(&mut loss, glm => glm.choose_smoothness(&model, start.clone(), context, proceed))?
        };
        // The paper's methods stay in a ball around their start, which should be feasible.
        if settings.method == Method::Block {
            start.clone_from(&smoothness.point);
        }
        // A rule may need the effect that the data do not show.
        if !(self.options.has_tariff_rules()
            || self.options.row_lower.is_some()
            || self.options.row_upper.is_some())
        {
            self.erase_tails(&mut smoothness, &mut start);
        }
        self.earlier.inspect(|earlier| warm::write(earlier, layout, &mut start));
        let penalty = self.penalty(&smoothness)?;
        (settings.start, self.smoothness) = (Some(start), Some(smoothness));
        loss.with_penalty(penalty)
    }

    fn minimise<'o>(
        &mut self,
        mut objective: Objective<'o>,
        auditor: &mut Auditor,
        settings: Settings,
        watch: &mut Watch,
    ) -> Result<(Objective<'o>, Option<Solved>)> {
        let is_ruled = self.has_rules() && self.postponed.is_none();
        let Some(mut smoothness) = self.smoothness.take_if(|_| is_ruled) else {
            let solved = objective.minimise(&mut self.constraints.polytope()?, &settings, watch)?;
            return Ok((objective, solved));
        };
        let (mut rules, penalties) = (std::mem::take(&mut self.requirements), self.penalties()?);
        let curvature = smoothness.curvature;
        let soften = &mut |point: &[f64]| {
            smoothness.yield_to(&penalties, point).then(|| self.penalty(&smoothness)).transpose()
        };
        let rounds = Rounds {
            options: &self.options,
            shapes: &self.constraints,
            rules: &mut rules,
            curvature,
            soften,
        };
        let Ending { objective, ruled, unruled } = rounds.solve(objective, auditor, settings, watch)?;
        (self.requirements, self.smoothness, self.unruled) = (rules, Some(smoothness), unruled);
        Ok((objective, ruled))
    }

    fn infer(
        &self,
        loss: &mut Objective,
        set: &Polytope,
        solved: &mut Solved,
        is_hurried: bool,
        context: &mut Context,
    ) -> Result<()> {
        let (model, transfers) =
            (Smooth { penalties: &self.penalties()?, shapes: set }, effects::transfers(&self.basis));
        let centre = &self.unruled.as_ref().unwrap_or(solved).solution.point.clone();
        solved.posterior = self.smoothness.as_ref().map(|found| {
            with_glm!(loss, glm => glm.posterior((&model, found), (&solved.solution, centre), &transfers, is_hurried, context))
        });
        Ok(())
    }

    fn join(&mut self, joining: Joining, has_order: bool) -> Result<Joining> {
        let (options, several) = (&self.options, "with several classes or quantiles");
        ensure!(
            !self.has_rules(),
            "requirements, nearness to a tariff, limits on rows, balance and parity are for one score a row; {several}, \
             leave them out"
        );
        ensure!(
            !options.chooses_pairs(),
            "pairs are chosen for one score a row; {several}, name them with --interact (interact= in Python)"
        );
        ensure!(
            self.postponed.is_none(),
            "bins are chosen for one score a row; {several}, give their edges with --breaks (breaks= in Python)"
        );
        let Some(classes) = &self.record.classes else {
            let Joining::Quantiles { levels, .. } = joining else { return Ok(joining) };
            return Ok(Joining::Quantiles {
                levels,
                everywhere: true,
                from_above: self.bends() == [false, true],
            });
        };
        ensure!(
            options.bounds == [None; 2],
            "bounds are on the probability of one event, which more than two classes do not have; leave them out"
        );
        let Some(rule) = self.constraints.rules.first() else {
            return Ok(if has_order { Joining::OrderedClasses } else { joining });
        };
        ensure!(
            has_order || classes.as_numbers().is_some(),
            "\"{}\" needs an order of the classes, which are {}; list them from low to high with --class-order \
             (class_order in Python)",
            rule.text,
            Columns::Named(classes.labels()).excerpt()
        );
        Ok(Joining::OrderedClasses)
    }

    fn extremes(&self, _: &[[f64; 2]]) -> Extremes {
        let mut extremes = constraints::extremes(&self.basis.layout, self.basis.dim);
        // An order along both tails would make lines parallel. A running maximum keeps all shapes but a concave one,
        // and a minimum all but a convex one, so those take over beyond the knots if they can.
        if self.bends() != [true; 2] {
            extremes.rays.clear();
        }
        extremes
    }

    fn swap_smoothness(&mut self, other: Option<Smoothness>) -> Option<Smoothness> {
        std::mem::replace(&mut self.smoothness, other)
    }

    fn resmooth<'o>(&self, objective: Objective<'o>) -> Result<Objective<'o>> {
        self.smoothness
            .iter()
            .try_fold(objective, |objective, own| objective.with_penalty(self.penalty(own)?))
    }

    fn conclude(&self, Solved { mut solution, coefficients, posterior, .. }: Solved) -> Result<Fit<M>> {
        let Self { options, basis: Basis { columns, layout, .. }, constraints, requirements, .. } = self;
        let mut shapes = constraints.shapes(options.bounds, &solution.multipliers);
        let describe = |row: usize| match row.checked_sub(constraints.len()) {
            Some(row) => requirements.describe(row),
            None => constraints.describe(row, layout, columns, &shapes),
        };
        requirements.sort_conflict(&mut solution.conflict, constraints.len());
        let mut conflict: Vec<String> = solution.conflict.iter().copied().map(describe).collect();
        conflict.dedup();
        // A rule may press on a shape that the data do not.
        let (found, unruled) =
            (self.smoothness.as_ref().filter(|_| coefficients.is_some()), self.unruled.as_ref());
        let unruled = unruled.map_or(&solution, |unruled| &unruled.solution);
        let added =
            solution.report.objective.zip(unruled.report.objective).map(|(with, without)| with - without);
        let contrary = found.map_or(Vec::new(), |found| {
            contrary::warnings(
                (layout, constraints),
                (&constraints.shapes(options.bounds, &unruled.multipliers), unruled),
                found,
                self.record.classes.as_ref(),
            )
        });
        let multipliers = Multipliers::new(solution.multipliers, describe);
        shapes.retain(|shape| shape.column.is_some() || shape.constraints > 0);

        let mut fit = Fit::new(
            None,
            solution.report,
            conflict,
            [self.warnings.clone(), requirements.warnings.clone(), solution.warnings, contrary].concat(),
        );
        let (Some((mut point, _)), Some(smoothness)) = (coefficients, &self.smoothness) else {
            return Ok(fit);
        };
        constraints.confine(layout.bounds, &mut point);
        let (mut terms, intercept) =
            effects::of(&self.basis, &constraints.rules, options.has_tariff_rules(), point);
        // One of several scores has no statistics of its own but those of the search.
        let mut bare = Goodness::default();
        bare.rows = self.rows;
        let (goodness, freedom, uncertainty) = match &posterior {
            Some(posterior) => (&posterior.goodness, &posterior.freedom, &posterior.uncertainty),
            None => (&bare, &smoothness.freedom, &None),
        };
        for (at, term) in terms.iter_mut().enumerate() {
            (term.smoothness, term.tension, term.freedom) =
                (smoothness.strengths[at], smoothness.tensions[at], freedom[at]);
            term.p_value = uncertainty.as_ref().and_then(|it| confidence::p_value(it.tests[at], it.spare));
        }
        let summary = Summary {
            rules: requirements
                .costs(multipliers.values.get(constraints.len()..).unwrap_or_default(), goodness.weight),
            cost_of_rules: self
                .unruled
                .as_ref()
                .and(added)
                .map(|added| 2.0 * goodness.weight * added.max(0.0))
                .filter(|cost| cost.is_finite()),
            ..Summary::new(*goodness, 1.0 + freedom.iter().sum::<f64>(), options.loss, shapes)
        };
        let uncertainty = uncertainty.as_ref().map(|it| Uncertainty::new(it, &terms));
        let (options, record) = (options.clone(), self.record.clone());
        fit.model =
            Some(ShapeModel { terms, intercept, multipliers, summary, uncertainty, options, record }.into());
        Ok(fit)
    }
}

impl ShapeFormulation<'_> {
    pub(super) fn new(
        options: ShapeOptions,
        record: Record,
        (mut layout, mut rules, mut warnings): (Layout, Vec<Rule>, Vec<String>),
        rows: usize,
    ) -> Result<Self> {
        warnings.extend(constraints::warnings(&layout, &rules, &record.columns));
        let (plans, mut postponed) = (Plan::all(&options, &record.columns)?, None);
        if plans.iter().any(Plan::is_open) {
            postponed = Some((layout.clone(), rules.clone(), rows));
            layout = layout.additive();
            // A bend or a slope between fine bins says nothing of those between the final ones.
            rules.retain(|rule| rule.kind == Kind::Direction || !plans[rule.column].is_open());
        }
        let constraints = Constraints::new(&layout, rules)?;
        let basis = Basis { columns: record.columns.clone(), layout, dim: constraints.dim };
        Ok(Self {
            options,
            record,
            rows,
            basis,
            constraints,
            requirements: Requirements::default(),
            is_final: false,
            unruled: None,
            warnings,
            earlier: None,
            smoothness: None,
            resumed: None,
            postponed,
        })
    }

    /// For all the rows that there are. Fails on a level that the options name and those lack.
    pub(super) fn checked(mut self) -> Result<Self> {
        for axis in self.basis.layout.axes() {
            let name = self.record.columns.name(axis.column);
            let wrong = |cause| Error::Invalid(format!("the base of \"{name}\": {cause}"));
            axis.base.iter().try_for_each(|base| axis.find(base).map(drop).map_err(wrong))?;
        }
        self.is_final = true;
        self.tariff_rules()?;
        Ok(self)
    }

    /// After a fit of so many `rows`, for the next.
    pub(super) fn add_lattices(&mut self, lattices: Vec<Vec<Axis>>, rows: usize) -> Result<()> {
        let (layout, rules) = (&mut self.basis.layout, self.constraints.rules.clone());
        let effects = layout.starts[layout.terms.len()];
        layout.add(lattices, &self.options, rows)?;
        let mut warnings = constraints::warnings(layout, &rules, &self.record.columns);
        warnings.retain(|warning| !self.warnings.contains(warning));
        self.warnings.extend(warnings);
        self.constraints = Constraints::new(layout, rules)?;
        self.basis.dim = self.constraints.dim;
        self.resumed =
            self.smoothness.take().map(|Smoothness { mut point, mut strengths, erased, .. }| {
                point.splice(effects..point.len() - 1, vec![0.0; self.basis.dim - 1 - effects]);
                erased.into_iter().for_each(|term| strengths[term] /= ERASING);
                (point, strengths)
            });
        Ok(())
    }

    /// Whether any shape is convex, and whether any is concave.
    fn bends(&self) -> [bool; 2] {
        [&self.options.convex, &self.options.concave].map(|columns| !columns.is_empty())
    }

    fn has_rules(&self) -> bool {
        self.options.has_tariff_rules() || self.options.has_row_rules()
    }

    /// They depend on the shares of the rows, which a stream knows only once it has been weighed.
    fn tariff_rules(&self) -> Result<Requirements> {
        Requirements::of_tariff(&self.options, &self.basis.layout, &self.record, self.is_final)
    }

    /// For so many rows, which are known by their tallies. If more may come or there is an `earlier` design, its knots
    /// are those of a single pass.
    pub fn of_tallies(
        options: ShapeOptions,
        record: Record,
        (tallies, rows): (&[Tally], usize),
        earlier: Option<&Design>,
        is_final: bool,
    ) -> Result<Self> {
        ensure!(
            !options.chooses_pairs(),
            "choosing pairs needs the rows in memory; choose them on a sample, and name them with --interact \
             (interact= in Python)"
        );
        let columns = &record.columns;
        let frame = Tally::frame(tallies, columns)?.with_types(record.types.clone());
        let earlier = if let Some(Design::Shape(earlier)) = earlier { Some(earlier) } else { None };
        ensure!(
            earlier.is_none_or(|earlier| earlier.columns == *columns),
            "a feature first occurs after the knots have been placed; give --width, or read the rows more than once"
        );
        let (are_fleeting, earlier) = (earlier.is_some() || !is_final, earlier.map(|basis| &basis.layout));
        let tallied = Tallied { tallies, rows, are_fleeting, earlier };
        let (mut layout, rules, warnings) =
            Layout::new(&frame, None, Some(tallied), &options, &Context::new(0, 1)?)?;
        if are_fleeting {
            let plans = Plan::all(&options, columns)?;
            if let Some(name) = plans.iter().position(Plan::is_open).map(|column| columns.name(column)) {
                return Err(Error::Invalid(format!(
                    "choosing the bins of \"{name}\" takes several passes over the rows; give their edges (--breaks, \
                     or breaks= in Python), or let the fit read them more than once"
                )));
            }
            let mut fixed: Vec<_> =
                plans.iter().map(|plan| plan.breaks.unwrap_or_default().to_vec()).collect();
            rules.iter().for_each(|rule| fixed[rule.column].extend(rule.range));
            layout.follow(earlier, tallies, &fixed);
        }
        let formulation = Self::new(options, record, (layout, rules, warnings), rows)?;
        if is_final { formulation.checked() } else { Ok(formulation) }
    }

    /// Shrinks to nothing the terms that show no effect and have a straight tail, along which noise would grow.
    fn erase_tails(&self, smoothness: &mut Smoothness, start: &mut [f64]) {
        let Layout { terms, starts, smoothness: given, .. } = &self.basis.layout;
        for (at, term) in terms.iter().enumerate().filter(|&(at, _)| given[at].is_none()) {
            let is_sloped = |rule: &Rule| rule.kind == Kind::Slope && term.axis(rule.column).is_some();
            if smoothness.freedom[at] < NO_EFFECT
                && term.axes.iter().any(|axis| axis.straight().contains(&true) && !axis.is_line)
                && !self.constraints.rules.iter().any(is_sloped)
            {
                smoothness.strengths[at] *= ERASING;
                start[starts[at]..starts[at + 1]].fill(0.0);
                smoothness.erased.push(at);
            }
        }
    }

    fn penalties(&self) -> Result<Vec<Roughness<'static>>> {
        let Layout { terms, starts, smoothness, .. } = &self.basis.layout;
        let penalty = |at: usize| {
            let matrix = |combinations| {
                let mut rows = Rows::with_capacity(0, 0);
                push_scaled(&mut rows, combinations, starts[at], 1.0);
                rows.finish(self.constraints.dim)
            };
            let guess = self.resumed.as_ref().and_then(|resumed| resumed.1.get(at).copied());
            let roughness = Roughness::new(matrix(penalty::rows(&terms[at]))?, smoothness[at])
                .on_table(terms[at].sides())
                .near(guess);
            penalty::steps(&terms[at])
                .into_iter()
                .try_fold(roughness, |it, steps| Ok(it.of_curve(matrix(steps)?)))
        };
        (0..terms.len()).map(penalty).collect()
    }

    /// All the penalties in one matrix, at their strengths.
    fn penalty(&self, smoothness: &Smoothness) -> Result<Matrix<'static>> {
        let (Layout { terms, starts, .. }, mut rows) = (&self.basis.layout, Rows::with_capacity(0, 0));
        for (at, (term, &start)) in terms.iter().zip(starts).enumerate() {
            if smoothness.strengths[at] > 0.0 {
                push_scaled(&mut rows, penalty::rows(term), start, smoothness.strengths[at]);
                push_scaled(
                    &mut rows,
                    penalty::steps(term).unwrap_or_default(),
                    start,
                    smoothness.tensions[at],
                );
            } else {
                push_scaled(&mut rows, vec![penalty::pin(term)], start, smoothness.curvature);
            }
        }
        let caps = (starts[terms.len()]..self.constraints.dim - 1).map(|cap| vec![(cap, 1.0)]);
        push_scaled(&mut rows, caps.collect(), 0, CAP_RIDGE * smoothness.curvature);
        rows.finish(self.constraints.dim)
    }
}

fn push_scaled(rows: &mut Rows, combinations: Vec<Combination>, start: usize, strength: f64) {
    for entries in combinations {
        rows.push(entries.into_iter().map(|(index, value)| (start + index, strength.sqrt() * value)));
    }
}
