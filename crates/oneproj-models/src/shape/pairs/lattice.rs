//! A trial lattice, fitted to a table under a penalty on its steps, and what it gains on held-out rows.

use oneproj::vectorised;

use super::banded::Banded;
use super::column::Resolution;
use super::folds::Folds;
use super::table::{Cell, Split};

pub struct Lattice<'a> {
    axes: [&'a Resolution; 2],
    /// The shorter axis runs fastest, for the narrowest band.
    strides: [usize; 2],
}

/// The normal equations of some cells, without the penalty.
pub struct Equations(Banded, Vec<Folds>);

/// The fall of the held-out loss, and the dispersion of the rows that the lattice moves.
#[derive(Clone, Copy)]
pub struct Gain {
    pub fall: f64,
    pub dispersion: f64,
}

impl<'a> Lattice<'a> {
    pub fn new(axes: [&'a Resolution; 2]) -> Self {
        let [one, other] = axes.map(|it| it.axis.fitted());
        Self { axes, strides: if one >= other { [other, 1] } else { [1, one] } }
    }

    pub fn size(&self) -> usize {
        self.axes.iter().map(|it| it.axis.fitted()).product()
    }

    #[inline(always)]
    fn corners(&self, codes: [usize; 2]) -> [(usize, f64); 4] {
        let ([a, b], [c, d]) = (self.axes[0].stencils[codes[0]], self.axes[1].stencils[codes[1]]);
        let corner = |one: (usize, f64), other: (usize, f64)| {
            (one.0 * self.strides[0] + other.0 * self.strides[1], one.1 * other.1)
        };
        [corner(a, c), corner(a, d), corner(b, c), corner(b, d)]
    }

    #[inline(always)]
    pub fn at(&self, effects: &[Folds], codes: [usize; 2]) -> Folds {
        let [a, b, c, d] = self.corners(codes);
        let part = |(node, share): (usize, f64)| Folds::all(share) * effects[node];
        (part(a) + part(b)) + (part(c) + part(d))
    }

    pub fn equations(&self, cells: &[Cell]) -> Equations {
        let reach = self.strides[0] + self.strides[1];
        let (mut matrix, mut right) =
            (Banded::zeros(self.size(), reach), vec![Folds::default(); self.size()]);
        vectorised(
            #[inline(always)]
            || {
                for cell in cells {
                    let corners = self.corners(cell.codes);
                    for at in 0..4 {
                        let (node, share) = corners[at];
                        right[node] += Folds::all(share) * cell.residual;
                        for &(other, factor) in &corners[..=at] {
                            matrix.add(node, other, Folds::all(share * factor) * cell.weight);
                        }
                    }
                }
            },
        );
        Equations(matrix, right)
    }

    /// The effects, when each squared step along an ordered axis costs `strength`, and each squared effect a part of that.
    pub fn solve(&self, Equations(matrix, right): &Equations, strength: f64) -> Vec<Folds> {
        let (mut matrix, axes) = (matrix.clone(), self.axes.map(|it| &it.axis));
        let longest = axes.iter().filter(|axis| axis.is_ordered()).map(|axis| axis.count()).max();
        let ridge = strength / (longest.unwrap_or(1).max(1) as f64).powi(2);
        for index in 0..self.size() {
            matrix.add(index, index, Folds::all(ridge));
            for (axis, stride) in axes.into_iter().zip(self.strides) {
                if axis.is_ordered() && index / stride % axis.fitted() + 1 < axis.count() {
                    matrix.add(index, index, Folds::all(strength));
                    matrix.add(index + stride, index + stride, Folds::all(strength));
                    matrix.add(index, index + stride, Folds::all(-strength));
                }
            }
        }
        matrix.solve(right.clone())
    }

    /// Over all folds of a `split`, whose fitted cells have these `equations`.
    pub fn gain(&self, split: &Split, equations: &Equations, strength: f64) -> Gain {
        let (effects, [mut slope, mut curvature, mut before, mut after]) =
            (self.solve(equations, strength), [Folds::default(); 4]);
        for (cell, &squares) in split.held_out.iter().zip(&split.squares) {
            let effect = self.at(&effects, cell.codes);
            slope += cell.residual * effect;
            curvature += cell.weight * effect * effect;
            before += squares * effect * effect;
            let left = (cell.residual - cell.weight * effect) * effect;
            after += left * left;
        }
        // The rows' residuals hold the pair's effect beside their noise, and what it leaves of the cells' holds its misfit.
        let variance = before.sum().min(after.sum());
        Gain { fall: slope.sum() - curvature.sum() / 2.0, dispersion: variance / curvature.sum() }
    }
}
