//! Exact steps under a diagonal preconditioner, where every row compares two coordinates or bounds one.
//!
//! The coordinates that tight rows tie together get one value, so the order and the bounds hold without rounding.

mod chains;
mod grid;
mod isotonic;
mod network;
mod partition;
#[cfg(test)]
mod tests;

use self::chains::{Chains, Links};
use self::grid::Grid;
use self::isotonic::{FREE, Isotonic};
use self::network::Network;
use super::constraints::{Constraints, Step};
use super::rounding::interval;
use crate::context::{Context, Stopped};
use crate::linalg::vector::norm;

/// No coordinate, or no row.
const NONE: u32 = u32::MAX;

/// A row that keeps the first of its ends from exceeding the second.
#[derive(Clone, Copy)]
struct Edge {
    ends: [u32; 2],
    row: u32,
}

enum Shape {
    Chains(Chains),
    Graph(Vec<Edge>, Option<Grid>),
}

/// The tightest bounds of each coordinate, and their rows. Both are empty if there are none.
#[derive(Default)]
struct Bounds {
    limits: Vec<[f64; 2]>,
    rows: Vec<[u32; 2]>,
}

impl Bounds {
    fn add(&mut self, constraints: &Constraints, row: usize, (col, factor): (usize, f64)) {
        self.limits.resize(constraints.rows.cols(), FREE);
        self.rows.resize(constraints.rows.cols(), [NONE; 2]);
        let (least, most) = interval(factor, constraints.lower[row], constraints.upper[row]);
        for (side, sign, limit) in [(0, -1.0, least), (1, 1.0, most)] {
            if sign * limit < sign * self.limits[col][side] {
                (self.limits[col][side], self.rows[col][side]) = (limit, row as u32);
            }
        }
    }
}

/// Hands the edges of `constraints` to `visit`, and returns their bounds. `None` at a row of another kind, or an edge
/// that is refused.
fn read(constraints: &Constraints, mut visit: impl FnMut(Edge) -> bool) -> Option<Bounds> {
    let mut bounds = Bounds::default();
    for (row, (&lower, &upper)) in constraints.lower.iter().zip(&constraints.upper).enumerate() {
        let own = constraints.rows.row(row);
        let [(first, factor), (second, opposite)] = match own.pair() {
            _ if lower == FREE[0] && upper == FREE[1] => continue,
            Some(pair) if pair[0].1 != 0.0 && pair[1].1 != 0.0 => pair,
            _ => match own.nonzeros().take(3).collect::<Vec<_>>()[..] {
                [] => continue,
                [entry] => {
                    bounds.add(constraints, row, entry);
                    continue;
                }
                [first, second] => [first, second],
                _ => return None,
            },
        };
        let [low, high] = if factor > 0.0 { [first, second] } else { [second, first] }.map(|col| col as u32);
        let is_edge = factor == -opposite
            && (upper.is_infinite() || (upper == 0.0 && visit(Edge { ends: [low, high], row: row as u32 })))
            && (lower.is_infinite() || (lower == 0.0 && visit(Edge { ends: [high, low], row: row as u32 })));
        if !is_edge {
            return None;
        }
    }
    Some(bounds)
}

/// Turns the forces on edges and bounds into the multipliers of their rows.
struct Multipliers<'a> {
    constraints: &'a Constraints<'a>,
    bounds: &'a Bounds,
    values: &'a mut [f64],
}

impl Multipliers<'_> {
    /// `row` pushes `node` up with this `force`.
    #[inline(always)]
    fn tie(&mut self, row: u32, node: usize, force: f64) {
        self.values[row as usize] -= force / self.constraints.rows.row(row as usize).at(node);
    }

    /// Lets a bound of `node` hold it at `level` against this upward `pull`, and says whether one can.
    fn hold(&mut self, node: usize, level: f64, pull: f64) -> bool {
        let side = usize::from(pull > 0.0);
        let is_tight = self.bounds.limits[node][side] == level;
        if is_tight {
            self.tie(self.bounds.rows[node][side], node, -pull);
        }
        is_tight
    }
}

pub struct Order {
    shape: Shape,
    bounds: Bounds,
}

impl Order {
    /// The order that `constraints` are, if they are one. No row may be impossible by itself.
    pub fn of(constraints: &Constraints) -> Option<Self> {
        if !constraints.caps.is_empty() || constraints.len() >= NONE as usize / 4 {
            return None;
        }
        let (nodes, mut is_ordered) = (constraints.rows.cols(), false);
        let mut links = Links::new(nodes);
        let bounds = read(
            constraints,
            #[inline(always)]
            |edge| {
                is_ordered = true;
                links.add(edge)
            },
        );
        if let Some((bounds, chains)) = bounds.and_then(|bounds| Some((bounds, links.finish()?))) {
            return is_ordered.then_some(Self { shape: Shape::Chains(chains), bounds });
        }
        let mut edges = Vec::new();
        let bounds = read(constraints, |edge| {
            edges.push(edge);
            true
        })?;
        let grid = Grid::of(edges.iter().map(|edge| edge.ends), nodes);
        Some(Self { shape: Shape::Graph(edges, grid), bounds })
    }

    /// Whether a step takes one pass, which is less than a repair by sweeps.
    pub fn is_chains(&self) -> bool {
        matches!(self.shape, Shape::Chains(_))
    }

    /// Writes the end of `step` into `point`, and sets its multipliers. False if the bounds contradict the order, or
    /// the numbers overflow.
    pub fn project(&self, step: &mut Step, point: &mut [f64], context: &Context) -> Result<bool, Stopped> {
        let (problem, nodes) = (Isotonic::new(step, &self.bounds.limits), step.constraints.rows.cols());
        if !problem.is_in_range() {
            return Ok(false);
        }
        (nodes..point.len()).for_each(|node| point[node] = problem.target(node));
        step.multipliers.fill(0.0);
        let mut multipliers =
            Multipliers { constraints: step.constraints, bounds: &self.bounds, values: step.multipliers };
        let is_solved = match &self.shape {
            Shape::Chains(chains) => chains.project(&problem, point, &mut multipliers),
            Shape::Graph(edges, grid) => {
                let mut network = Network::new(nodes, edges.iter().map(|edge| edge.ends));
                let is_solved = partition::project(&problem, &mut network, grid.as_ref(), point, context)?;
                for (edge, &flow) in edges.iter().zip(&network.flows).filter(|edge| *edge.1 > 0.0) {
                    multipliers.tie(edge.row, edge.ends[1] as usize, flow);
                }
                for node in (0..self.bounds.limits.len()).filter(|_| is_solved) {
                    multipliers.hold(node, point[node], network.excess[node]);
                }
                is_solved
            }
        };
        Ok(is_solved && norm(step.multipliers).is_finite() && norm(point).is_finite())
    }
}
