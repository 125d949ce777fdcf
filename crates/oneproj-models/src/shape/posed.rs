//! What a fit needs beside its rows: a start, the penalties, and the way from a solution to a model.

use oneproj::{Matrix, Penalty, Smoothness, Solution};

use super::axis::Combination;
use super::constraints::{self, Constraints};
use super::design::Rows;
use super::layout::Layout;
use super::model::ShapeModel;
use super::options::ShapeOptions;
use super::summary::{Summary, Totals};
use super::{effects, penalty};
use crate::binding::Multipliers;
use crate::columns::Columns;
use crate::error::Result;
use crate::record::Record;

/// The ridge on the caps of a bound, as a share of the loss's curvature. Nothing else gives them any,
/// and the solver's metric needs some.
const CAP_RIDGE: f64 = 1e-9;

pub struct Posed<'a> {
    pub options: &'a ShapeOptions,
    pub columns: &'a Columns,
    pub layout: &'a Layout,
    pub constraints: &'a Constraints,
}

impl Posed<'_> {
    /// The point of a constant `score`, within the bounds.
    pub fn start(&self, score: f64) -> Vec<f64> {
        let mut point = vec![0.0; self.constraints.dim - 1];
        point.push(score.max(self.layout.bounds[0]).min(self.layout.bounds[1]));
        point
    }

    /// The model if there is one, the constraints that conflict, and the warnings.
    pub fn conclude(
        &self,
        solution: &Solution,
        smoothness: &Smoothness,
        totals: impl FnOnce() -> Totals,
        record: Record,
    ) -> (Option<ShapeModel>, Vec<String>, Vec<String>) {
        let Self { options, columns, layout, constraints } = *self;
        let mut shapes = constraints.shapes(layout, options.bounds, &solution.multipliers);
        let describe = |row| constraints.describe(row, layout, columns, &shapes);
        let mut conflict: Vec<String> = solution.conflict.iter().copied().map(describe).collect();
        conflict.dedup();
        let multipliers = Multipliers::new(solution.multipliers.clone(), describe);
        shapes.retain(|shape| shape.column.is_some() || shape.constraints > 0);
        let warnings =
            [&layout.warnings[..], &constraints::warnings(layout, columns), &solution.warnings].concat();

        let model = solution.report.status.has_solution().then(|| {
            let (mut terms, intercept) = effects::of(layout, &solution.point);
            for (at, term) in terms.iter_mut().enumerate() {
                (term.smoothness, term.freedom) = (smoothness.strengths[at], smoothness.freedom[at]);
            }
            let summary = Summary::new(totals(), 1.0 + smoothness.freedom.iter().sum::<f64>(), shapes);
            ShapeModel { terms, intercept, multipliers, summary, options: options.clone(), record }
        });
        (model, conflict, warnings)
    }

    pub fn penalties(&self) -> Result<Vec<Penalty<'static>>> {
        let Layout { terms, starts, smoothness, .. } = self.layout;
        let penalty = |at: usize| {
            let mut rows = Rows::with_capacity(0, 0);
            push_scaled(&mut rows, penalty::rows(&terms[at]), starts[at], 1.0);
            Ok(Penalty::new(rows.finish(self.constraints.dim)?, smoothness[at]))
        };
        (0..terms.len()).map(penalty).collect()
    }

    /// All the penalties in one matrix, at their strengths.
    pub fn penalty(&self, smoothness: &Smoothness) -> Result<Matrix<'static>> {
        let (Layout { terms, starts, .. }, mut rows) = (self.layout, Rows::with_capacity(0, 0));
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
