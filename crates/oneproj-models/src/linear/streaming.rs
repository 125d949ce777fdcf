//! A linear problem whose rows are not in memory.

use oneproj::stream::Scoring;
use oneproj::{Polytope, Solution};

use super::LinearOptions;
use super::model::LinearModel;
use super::problem::check_size;
use crate::binding::Multipliers;
use crate::columns::Columns;
use crate::constraints::{Constraints, Stack};
use crate::error::Result;
use crate::record::Record;
use crate::stream::{Design, Ending, Posed, Stock, Stream};

pub(crate) struct Streaming<'a> {
    options: LinearOptions,
    constraints: Stack<'a>,
    columns: Columns,
    centre: Vec<f64>,
    stock: Stock,
}

impl<'a> Streaming<'a> {
    pub fn new(
        options: LinearOptions,
        constraints: Constraints<'a>,
        columns: Columns,
        stock: &Stock,
    ) -> Result<Self> {
        check_size(columns.count(), options)?;
        let mut centre = vec![0.0; columns.count()];
        if let Some((own, values)) = &stock.centre {
            centre[own.offset_in(&columns)?..][..values.len()].copy_from_slice(values);
        }
        Ok(Self { options, constraints: constraints.over(&columns)?, columns, centre, stock: stock.terms() })
    }
}

impl Posed for Streaming<'_> {
    fn design(&self) -> Design {
        Design::Linear(self.columns.clone())
    }

    fn scoring(&self) -> (Scoring, f64) {
        let LinearOptions { loss, l2, intercept } = self.options;
        (Scoring { loss, cols: self.columns.count(), centre: intercept.then(|| self.centre.clone()) }, l2)
    }

    fn polytope(&self) -> Result<Polytope<'_>> {
        Ok(self.constraints.polytope(&self.columns)?.with_free_coordinates(self.options.intercept.into()))
    }

    fn conclude(&self, solution: Solution, scoring: &Scoring, stream: &mut Stream) -> Result<Ending> {
        let Solution { point, multipliers, conflict, warnings, report, .. } = solution;
        let describe = |row| self.constraints.describe(row, &self.columns);
        let model = report.status.has_solution().then(|| {
            let ((weights, intercept), Stock { roles, classes, .. }) =
                (scoring.coefficients(&point), &self.stock);
            let record = Record::new(&self.columns, roles, classes.as_ref(), stream.settings, &report);
            let multipliers = Multipliers::new(multipliers, describe);
            LinearModel { weights, intercept, multipliers, options: self.options, record }.into()
        });
        Ok((model, conflict.into_iter().map(describe).collect(), warnings))
    }
}
