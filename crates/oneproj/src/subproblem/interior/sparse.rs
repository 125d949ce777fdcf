//! The system of an interior-point step as it stands, for any sparsity.
//!
//! It is quasi-definite, so it has a factor `L D L'` in any order (Vanderbei), and the order is chosen once,
//! for the least fill. Small pivots cost digits, which rounds of refinement win back.

use super::path::{Path, System};
use super::{Optimum, Program, TOLERANCE, first_force};
use crate::linalg::SparseRows;
use crate::linalg::ldl::Ldl;
use crate::linalg::vector::{add_scaled, max_abs};

/// The most rounds of refinement, and the share of the right-hand side that they may leave.
const MOST_ROUNDS: usize = 4;
const REFINED: f64 = 1e-8;

/// `None` if the path stalls, as it does on a program without a feasible point.
pub fn solve(program: &Program) -> Option<Optimum> {
    let lengths = (program.equalities..program.limits.len()).map(|row| program.normals.row(row).values.len());
    // Rows may form chains in some order, but in most graphs no multiplier holds more than all the forces.
    let dim = program.linear.len();
    let force = first_force(dim, lengths.max().unwrap_or(1)).min(dim as f64);
    Path::new(program, Sparse::new(program)?, force).follow(TOLERANCE)
}

struct Sparse<'a> {
    program: &'a Program,
    /// That of `H`, and then `-1 / w`.
    diagonal: Vec<f64>,
    factor: Ldl,
    given: Vec<f64>,
    found: Vec<f64>,
    left: Vec<f64>,
}

impl<'a> Sparse<'a> {
    /// `None` if the factor is too large to lay out.
    fn new(program: &'a Program) -> Option<Self> {
        let (dim, columns) = (program.linear.len(), program.normals.transposed());
        let (side, mut upper) = (dim + program.limits.len(), SparseRows::default());
        for at in 0..dim {
            let normals = columns.row(at).entries().map(|(row, value)| (dim + row, value));
            upper.push_row(program.hessian.row(at).entries().chain(normals));
        }
        (dim..side).for_each(|at| upper.push_row([(at, -1.0)].into_iter()));
        let upper = upper.finish(side);
        let diagonal = (0..side).map(|at| upper.row(at).values[0]).collect();
        let [given, found, left] = [(); 3].map(|()| vec![0.0; side]);
        Some(Self { program, diagonal, factor: Ldl::new(&upper)?, given, found, left })
    }

    /// Writes what `found` leaves of `given`, and returns its size.
    fn check(&mut self) -> f64 {
        let dim = self.program.linear.len();
        let ((point, multipliers), (forces, values)) =
            (self.found.split_at(dim), self.left.split_at_mut(dim));
        forces.fill(0.0);
        self.program.add_forces(point, multipliers, forces);
        self.program.measure(point, values);
        let diagonal = &self.diagonal[dim..];
        values.iter_mut().zip(diagonal).zip(multipliers).for_each(|((value, entry), y)| *value += entry * y);
        self.left.iter_mut().zip(&self.given).for_each(|(left, given)| *left = given - *left);
        max_abs(&self.left)
    }
}

impl System for Sparse<'_> {
    const PADDING: usize = 0;
    // Beyond this, the pivots of dependent rows are lost to rounding.
    const RIGID: f64 = 1e12;
    const PATIENCE: usize = 12;

    fn measure(&self, point: &[f64], values: &mut [f64]) {
        self.program.measure(point, values);
    }

    fn add_forces(&self, point: &[f64], multipliers: &[f64], sum: &mut [f64]) -> f64 {
        self.program.add_forces(point, multipliers, sum)
    }

    fn factor(&mut self, weights: impl Iterator<Item = f64>) -> bool {
        let of_rows = &mut self.diagonal[self.program.linear.len()..];

        of_rows.iter_mut().zip(weights).for_each(|(entry, weight)| *entry = -weight.recip());
        self.factor.factor(&self.diagonal);
        true
    }

    fn solve(&mut self, forces: &mut [f64], targets: &mut [f64]) {
        let dim = forces.len();
        self.given[..dim].copy_from_slice(forces);
        self.given[dim..].copy_from_slice(targets);
        self.left.copy_from_slice(&self.given);
        self.found.fill(0.0);
        let (size, mut least) = (max_abs(&self.given), f64::INFINITY);
        for _ in 0..=MOST_ROUNDS {
            self.factor.solve(&mut self.left);
            add_scaled(&mut self.found, 1.0, &self.left);
            let miss = self.check();
            if miss < least {
                forces.copy_from_slice(&self.found[..dim]);
                targets.copy_from_slice(&self.found[dim..]);
            }
            if miss <= REFINED * size || miss > 0.5 * std::mem::replace(&mut least, miss) {
                break;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::general;
    use super::*;
    use crate::context::Context;
    use crate::linalg::Matrix;
    use crate::linalg::vector::difference;

    /// Flows on the edges of a torus that balance at every node, of which one follows from the others.
    /// None may be below `floor`.
    fn flows(side: usize, floor: f64, random: &mut Context) -> Program {
        let (nodes, edges) = (side * side, 2 * side * side);
        let head = |edge: usize| (edge / 2 + if edge.is_multiple_of(2) { 1 } else { side }) % nodes;
        let entries = |edge| [(edge / 2, edge, 0.5), (head(edge), edge, -0.5), (nodes + edge, edge, -1.0)];
        Program {
            hessian: Matrix::from_triplets(edges, edges, (0..edges).map(|at| (at, at, 1.0)).collect())
                .unwrap(),
            linear: (0..edges).map(|_| random.normal()).collect(),
            normals: Matrix::from_triplets(nodes + edges, edges, (0..edges).flat_map(entries).collect())
                .unwrap(),
            limits: [vec![0.0; nodes], vec![-floor; edges]].concat(),
            equalities: nodes,
            sources: Vec::new(),
            unit: 1.0,
        }
    }

    #[test]
    fn the_path_ends_where_clarabel_does() {
        for seed in 0..6 {
            let program = flows(3 + 4 * seed, 0.1, &mut Context::new(seed as u64, 1).unwrap());
            let (ours, Ok(theirs)) = (solve(&program).unwrap(), general::solve(&program)) else { panic!() };
            assert!(max_abs(difference(&ours.point, &theirs.point)) < 1e-5, "seed {seed}");
        }
    }

    #[test]
    fn a_program_without_a_feasible_point_is_given_up() {
        let mut program = flows(6, 0.0, &mut Context::new(0, 1).unwrap());
        program.limits[0] = 1e-3;
        assert!(solve(&program).is_none());
    }
}
