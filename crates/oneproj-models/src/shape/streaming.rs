//! A shape problem whose rows are not in memory.

use std::collections::HashMap;
use std::ops::ControlFlow;

use oneproj::stream::{Scoring, Streamed};
use oneproj::{Context, Loss, Matrix, Polytope, Smoothness, Solution};
use serde::{Deserialize, Serialize};

use super::axis::{Axis, Node, Scale};
use super::constraints::Constraints;
use super::design;
use super::layout::Layout;
use super::options::ShapeOptions;
use super::posed::Posed as Shapes;
use super::summary::Totals;
use super::tally::Tally;
use super::term::unravel;
use crate::columns::Columns;
use crate::error::{Error, Result, ensure};
use crate::record::Record;
use crate::stream::{Chunk, Design, Ending, Posed, Question, Stock, Stream};

/// The share of a column's values that may lie beyond its knots without a warning.
const MOST_BEYOND: f64 = 0.01;

pub(crate) struct Streaming {
    options: ShapeOptions,
    basis: Basis,
    constraints: Constraints,
    stock: Stock,
    smoothness: Option<Smoothness>,
}

/// All that turns a chunk into rows of the design.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Basis {
    columns: Columns,
    layout: Layout,
    dim: usize,
}

impl Streaming {
    pub fn new(
        options: ShapeOptions,
        columns: Columns,
        stock: &Stock,
        earlier: Option<&Basis>,
    ) -> Result<Self> {
        let frame = Tally::frame(&stock.tallies, &columns)?;
        let mut layout = Layout::of_tallies(&frame, &stock.tallies, stock.rows, &options)?;
        if let Some(earlier) = earlier {
            ensure!(
                earlier.columns == columns,
                "a feature first occurs after the knots have been placed; give --width, or read the rows more than once"
            );
            layout.keep_knots(&earlier.layout);
            let beyond =
                layout.axes().zip(&stock.tallies).filter_map(|(axis, tally)| beyond(axis, tally, &columns));
            let beyond: Vec<String> = beyond.collect();
            layout.warnings.extend(beyond);
        }
        let constraints = Constraints::new(&layout)?;
        let basis = Basis { columns, layout, dim: constraints.dim };
        Ok(Self { options, basis, constraints, stock: stock.terms(), smoothness: None })
    }

    fn shapes(&self) -> Shapes<'_> {
        let Self { options, basis: Basis { columns, layout, .. }, constraints, .. } = self;
        Shapes { options, columns, layout, constraints }
    }
}

/// A warning, if many rows came after the knots were placed and lie beyond them.
fn beyond(axis: &Axis, tally: &Tally, columns: &Columns) -> Option<String> {
    let Scale::Knots { knots, .. } = &axis.scale else { return None };
    let (range, runs) = (knots[0]..=knots[knots.len() - 1], tally.runs());
    let outside: usize = runs.iter().filter(|run| !range.contains(&run.0)).map(|run| run.1).sum();
    let share = outside as f64 / runs.iter().map(|run| run.1).sum::<usize>() as f64;
    (share > MOST_BEYOND).then(|| {
        format!(
            "the first rows placed the knots of \"{}\", from {} to {}, and {:.0}% of all rows lie beyond them; shuffle the \
             rows, or let the fit read them more than once",
            columns.name(axis.column),
            range.start(),
            range.end(),
            100.0 * share
        )
    })
}

impl Posed for Streaming {
    fn design(&self) -> Design {
        Design::Shape(self.basis.clone())
    }

    fn scoring(&self) -> (Scoring, f64) {
        (Scoring { loss: self.options.loss, cols: self.basis.dim, centre: None }, 0.0)
    }

    fn polytope(&self) -> Result<Polytope<'_>> {
        self.constraints.polytope()
    }

    fn prepare<'o>(
        &mut self,
        mut objective: Streamed<'o>,
        start: &mut Option<Vec<f64>>,
        context: &mut Context,
    ) -> Result<Streamed<'o>> {
        self.basis.layout.weigh(&objective.column_means());
        let shapes = self.shapes();
        let from = start.take().unwrap_or_else(|| shapes.start(objective.typical_score()));
        let found = objective
            .choose_smoothness(&shapes.penalties()?, from, context, &mut || ControlFlow::Continue(()))?;
        let objective = objective.with_penalty(shapes.penalty(&found)?)?;
        *start = Some(self.smoothness.insert(found).point.clone());
        Ok(objective)
    }

    fn conclude(&self, solution: Solution, _: &Scoring, stream: &mut Stream) -> Result<Ending> {
        let smoothness =
            self.smoothness.as_ref().ok_or_else(|| Error::Invalid("no smoothness has been chosen".into()))?;
        let (basis, stock) = (self.basis.clone(), self.stock.clone());
        let misfit = Misfit { basis, stock, loss: self.options.loss, point: solution.point.clone() };
        let totals = if solution.report.status.has_solution() { stream.ask(&misfit)? } else { None };
        let Stock { roles, classes, rows, .. } = &self.stock;
        let record =
            Record::new(&self.basis.columns, roles, classes.as_ref(), stream.settings, &solution.report);
        let totals = || totals.unwrap_or(Totals::unknown(*rows));
        let (model, conflict, warnings) = self.shapes().conclude(&solution, smoothness, totals, record);
        Ok((model.map(Into::into), conflict, warnings))
    }
}

impl Basis {
    pub fn matrix(&self, chunk: &Chunk, weights: Option<&[f64]>) -> Result<Matrix<'static>> {
        let frame = chunk.frame(&self.columns)?;
        design::matrix(
            &self.layout,
            &frame.cells(&self.columns, self.layout.axes())?,
            weights,
            frame.rows,
            self.dim,
        )
    }

    /// Where each coordinate of an `earlier` basis is in this one, which has its knots and at least its levels.
    pub fn places_of(&self, earlier: &Self) -> Vec<Option<usize>> {
        let mut places = Vec::new();
        for ((now, old), start) in
            self.layout.terms.iter().zip(&earlier.layout.terms).zip(&self.layout.starts)
        {
            let nodes: Vec<_> = now.axes.iter().zip(&old.axes).map(|(now, old)| nodes_of(old, now)).collect();
            let sizes = old.fitted_sizes();
            places.extend((0..old.width()).map(|index| {
                let mut along = unravel(index, &sizes).into_iter().zip(&nodes).zip(&now.axes);
                along
                    .try_fold(0, |index, ((node, nodes), axis)| Some(index * axis.fitted() + nodes[node]?))
                    .map(|index| start + index)
            }));
        }
        // No row holds the caps of a bound.
        places.resize(earlier.dim - 1, None);
        places.push(Some(self.dim - 1));
        places
    }
}

/// Where each fitted node of `old` is on the axis `now`.
fn nodes_of(old: &Axis, now: &Axis) -> Vec<Option<usize>> {
    let key = |node: Node| match node {
        Node::Level(level) => {
            level.parse::<f64>().map_or_else(|_| format!("={level}"), |number| number.to_string())
        }
        node => node.to_string(),
    };
    let keyed = |by: &dyn Fn(Node) -> String| {
        (0..now.fitted()).map(|node| (by(now.node(node)), node)).collect::<HashMap<_, _>>()
    };
    let exact = |node: Node| format!("{node:?}");
    let (by_spelling, by_value) = (keyed(&exact), keyed(&key));
    let find = |node| by_spelling.get(&exact(node)).or_else(|| by_value.get(&key(node))).copied();
    (0..old.fitted()).map(|node| find(old.node(node))).collect()
}

impl Layout {
    /// Takes the knots of an `earlier` layout, since the sums of its rows are in terms of those.
    fn keep_knots(&mut self, earlier: &Self) {
        for (term, old) in self.terms.iter_mut().zip(&earlier.terms) {
            for (axis, old) in term.axes.iter_mut().zip(&old.axes) {
                if let (Scale::Knots { .. }, Scale::Knots { .. }) = (&axis.scale, &old.scale) {
                    axis.scale = old.scale.clone();
                    axis.shares = vec![(axis.fitted() as f64).recip(); axis.fitted()];
                }
            }
        }
        self.starts = super::layout::starts(&self.terms);
    }

    /// Gives each axis its exact shares, which are the margins of the `means` of the design's columns.
    fn weigh(&mut self, means: &[f64]) {
        for (term, &start) in self.terms.iter_mut().zip(&self.starts) {
            let (sizes, width) = (term.fitted_sizes(), term.width());
            term.axes.iter_mut().for_each(|axis| axis.shares.fill(0.0));
            for (index, mean) in means[start..start + width].iter().enumerate() {
                term.axes
                    .iter_mut()
                    .zip(unravel(index, &sizes))
                    .for_each(|(axis, node)| axis.shares[node] += mean);
            }
        }
    }
}

/// How far the rows are from a model's predictions.
#[derive(Serialize, Deserialize)]
pub(crate) struct Misfit {
    basis: Basis,
    stock: Stock,
    loss: Loss,
    point: Vec<f64>,
}

impl Question for Misfit {
    const NAME: &str = "misfit";
    type Answer = Totals;

    fn add(&self, chunk: &Chunk, totals: &mut Totals, _: &mut Context) -> Result<()> {
        let response = chunk.encoded(self.loss, &self.stock)?;
        let design = self.basis.matrix(chunk, response.weights.as_deref())?;
        self.merge(totals, Totals::of(&design, &self.point, &response, self.loss))
    }

    fn merge(&self, totals: &mut Totals, later: Totals) -> Result<()> {
        totals.add(later);
        Ok(())
    }
}
