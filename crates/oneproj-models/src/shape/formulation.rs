//! From columns and their shapes to the solver's problem, and from its solution to a model.
//!
//! The smoothness is chosen without the constraints, and the solver then runs once under them.

use oneproj::{Loss, Matrix, Method, Polytope, Roughness, Settings, Smoothness};

use super::axis::Combination;
use super::constraints::{self, Constraints};
use super::design::Rows;
use super::model::ShapeModel;
use super::rule::Rule;
use super::{contrary, effects, layout, penalty, warm};
use crate::error::{Result, ensure};
use crate::fit::{Fit, Formulation, Objective, Record, Solved, Summing, Watch};
use crate::wire::{Basis, Design, Layout, LinearOptions, Multipliers, ShapeOptions, Summary, Tally};

/// The ridge on the caps of a bound, as a share of the loss's curvature. Nothing else gives them any,
/// and the solver's metric needs some.
const CAP_RIDGE: f64 = 1e-9;

pub(crate) struct ShapeFormulation<'a> {
    options: ShapeOptions,
    record: Record,
    pub(super) basis: Basis,
    constraints: Constraints,
    warnings: Vec<String>,
    /// A model to start from.
    pub(super) earlier: Option<&'a ShapeModel>,
    smoothness: Option<Smoothness>,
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
        LinearOptions { loss: self.options.loss, l2: 0.0, standardise: false, intercept: false }
    }

    fn set_loss(&mut self, loss: Loss) {
        self.options.loss = loss;
    }

    fn polytope(&self) -> Result<Polytope<'_>> {
        self.constraints.polytope()
    }

    fn penalise<'o>(
        &mut self,
        mut loss: Objective<'o>,
        settings: &mut Settings,
        watch: &mut Watch,
    ) -> Result<Objective<'o>> {
        loss.column_means().inspect(|means| self.basis.layout.weigh(means));
        let Basis { layout, dim, .. } = &self.basis;
        let mut start = settings.start.take().unwrap_or_default();
        if start.len() != *dim {
            start = vec![0.0; dim - 1];
            start.push(loss.typical_score(self.options.loss)?.max(layout.bounds[0]).min(layout.bounds[1]));
        }
        let smoothness = loss.choose_smoothness(&self.penalties()?, start.clone(), settings, watch)?;
        // The paper's methods stay in a ball around their start, which should be feasible.
        if settings.method == Method::Block {
            start.clone_from(&smoothness.point);
        }
        self.earlier.inspect(|earlier| warm::write(earlier, layout, &mut start));
        let penalty = self.penalty(&smoothness)?;
        (settings.start, self.smoothness) = (Some(start), Some(smoothness));
        loss.with_penalty(penalty)
    }

    fn conclude(&self, Solved { solution, coefficients }: Solved, totals: &mut Summing) -> Result<Fit<M>> {
        let Self { options, basis: Basis { columns, layout, .. }, constraints, .. } = self;
        let mut shapes = constraints.shapes(options.bounds, &solution.multipliers);
        let describe = |row| constraints.describe(row, layout, columns, &shapes);
        let mut conflict: Vec<String> = solution.conflict.iter().copied().map(describe).collect();
        conflict.dedup();
        let found = self.smoothness.as_ref().filter(|_| coefficients.is_some());
        let contrary = found.map_or(Vec::new(), |found| {
            contrary::warnings(
                (layout, constraints),
                (&shapes, &solution),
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
            [self.warnings.clone(), solution.warnings, contrary].concat(),
        );
        if let Some(((mut point, _), smoothness)) = coefficients.zip(self.smoothness.as_ref()) {
            constraints.confine(layout.bounds, &mut point);
            let (mut terms, intercept) = effects::of(layout, &constraints.rules, &point);
            for (at, term) in terms.iter_mut().enumerate() {
                (term.smoothness, term.freedom) = (smoothness.strengths[at], smoothness.freedom[at]);
            }
            let summary = Summary::new(totals(&point)?, 1.0 + smoothness.freedom.iter().sum::<f64>(), shapes);
            let (options, record) = (options.clone(), self.record.clone());
            fit.model = Some(ShapeModel { terms, intercept, multipliers, summary, options, record }.into());
        }
        Ok(fit)
    }
}

impl ShapeFormulation<'_> {
    pub(super) fn new(
        options: ShapeOptions,
        record: Record,
        (layout, rules, mut warnings): (Layout, Vec<Rule>, Vec<String>),
    ) -> Result<Self> {
        warnings.extend(constraints::warnings(&layout, &rules, &record.columns));
        let constraints = Constraints::new(&layout, rules)?;
        let basis = Basis { columns: record.columns.clone(), layout, dim: constraints.dim };
        Ok(Self { options, record, basis, constraints, warnings, earlier: None, smoothness: None })
    }

    /// For so many rows, which are known by their tallies. If more may come or there is an `earlier` design, its knots
    /// are those of a single pass.
    pub fn of_tallies(
        options: ShapeOptions,
        record: Record,
        tallied: (&[Tally], usize),
        earlier: Option<&Design>,
        is_final: bool,
    ) -> Result<Self> {
        let (columns, tallies) = (&record.columns, tallied.0);
        let frame = Tally::frame(tallies, columns)?.with_types(record.types.clone());
        let (mut layout, rules, warnings) = Layout::new(&frame, None, Some(tallied), &options)?;
        let earlier = if let Some(Design::Shape(earlier)) = earlier { Some(earlier) } else { None };
        if earlier.is_some() || !is_final {
            ensure!(
                earlier.is_none_or(|earlier| earlier.columns == *columns),
                "a feature first occurs after the knots have been placed; give --width, or read the rows more than once"
            );
            let breaks = layout::breaks(&options, columns)?.into_iter();
            let mut fixed: Vec<Vec<f64>> = breaks.map(|breaks| breaks.unwrap_or_default().to_vec()).collect();
            rules.iter().for_each(|rule| fixed[rule.column].extend(rule.range));
            layout.follow(earlier.map(|earlier| &earlier.layout), tallies, &fixed);
        }
        Self::new(options, record, (layout, rules, warnings))
    }

    fn penalties(&self) -> Result<Vec<Roughness<'static>>> {
        let Layout { terms, starts, smoothness, .. } = &self.basis.layout;
        let penalty = |at: usize| {
            let mut rows = Rows::with_capacity(0, 0);
            push_scaled(&mut rows, penalty::rows(&terms[at]), starts[at], 1.0);
            Ok(Roughness::new(rows.finish(self.constraints.dim)?, smoothness[at]))
        };
        (0..terms.len()).map(penalty).collect()
    }

    /// All the penalties in one matrix, at their strengths.
    fn penalty(&self, smoothness: &Smoothness) -> Result<Matrix<'static>> {
        let (Layout { terms, starts, .. }, mut rows) = (&self.basis.layout, Rows::with_capacity(0, 0));
        for ((term, &start), &strength) in terms.iter().zip(starts).zip(&smoothness.strengths) {
            if strength > 0.0 {
                push_scaled(&mut rows, penalty::rows(term), start, strength);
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
