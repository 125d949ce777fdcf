//! Rows as some terms see them: for reports, and for what a model keeps of its training rows.

use oneproj::Context;

use super::axis::Spot;
use super::cells::{Cells, Locator};
use super::design::LOCATING;
use super::layout::own_axes;
use super::model::ShapeModel;
use crate::data::{Encoded, Frame};
use crate::error::Result;
use crate::fit::sample;
use crate::wire::{Axis, Columns, Histogram, Profile, Term, Totals, Training};

/// The most training rows whose scores are kept as a histogram.
const SCORED: usize = 1 << 13;

/// The columns of a frame, matched to the axes of their own terms.
pub(crate) struct Placed<'a>(Vec<Cells<'a>>);

impl<'a> Placed<'a> {
    /// For `terms` that begin with one for each of the `columns`.
    pub fn new(frame: &'a Frame, columns: &Columns, terms: &[Term]) -> Result<Self> {
        frame.cells(columns, own_axes(terms)).map(Self)
    }

    /// What a term adds to the score of a row.
    pub fn effect(&self, term: &Term, row: usize) -> f64 {
        term.at(|column| self.0[column].spot(row))
    }

    /// The row's node. Between two knots it is the lower one.
    pub fn node(&self, axis: &Axis, row: usize) -> usize {
        lower(axis, axis.locate(self.0[axis.column].spot(row)))
    }

    /// The row's number, unless it has a level or a special code, or is missing.
    pub fn number(&self, axis: &Axis, row: usize) -> Option<f64> {
        match self.0[axis.column].spot(row) {
            Spot::Number(number) => Some(number),
            _ => None,
        }
    }
}

#[inline]
fn lower(axis: &Axis, (node, along): (usize, f64)) -> usize {
    node + usize::from(along >= 1.0 && node + 1 < axis.count())
}

impl ShapeModel {
    /// The aggregates of its training rows.
    pub(super) fn aggregate(&self, frame: &Frame, response: &Encoded, context: &Context) -> Result<Training> {
        let placed = Placed::new(frame, self.columns(), &self.terms)?;
        let rows = Totals::of_rows(response, self.options.loss);
        let profile = |column: usize| {
            let axis = &self.terms[column].axes[0];
            let (mut nodes, locator) =
                (vec![Totals::default(); axis.size()], Locator::new(&placed.0[column], axis));
            rows.iter().for_each(|(row, totals)| nodes[lower(axis, locator.locate(*row))].add(totals));
            let mut numbers = Vec::with_capacity(if axis.is_numeric() { rows.len() } else { 0 });
            if axis.is_numeric() {
                numbers.extend(
                    rows.iter()
                        .filter_map(|&(row, _)| Some((placed.number(axis, row)?, response.weight(row)))),
                );
            }
            Profile::new(Histogram::of(&numbers), nodes)
        };
        let score =
            |row: usize| self.terms.iter().fold(self.intercept, |sum, term| sum + placed.effect(term, row));
        let scores: Vec<_> =
            sample(rows.len(), SCORED).map(|at| (score(rows[at].0), response.weight(rows[at].0))).collect();
        let columns = context.map(placed.0.len(), LOCATING * (rows.len() * placed.0.len()) as f64, profile);
        Ok(Training { scores: Histogram::of(&scores), columns })
    }
}
