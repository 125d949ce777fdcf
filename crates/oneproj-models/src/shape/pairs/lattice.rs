//! A trial lattice, fitted to a table under a penalty on its steps, and what it gains on held-out rows.

use super::banded::Banded;
use super::column::Resolution;
use super::table::{Cell, Split};

pub struct Lattice<'a> {
    axes: [&'a Resolution; 2],
    /// The shorter axis runs fastest, for the narrowest band.
    strides: [usize; 2],
}

/// The normal equations of some cells, without the penalty.
pub struct Equations(Banded, Vec<f64>);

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

    #[inline]
    fn corners(&self, codes: [usize; 2]) -> [(usize, f64); 4] {
        let (ones, others) = (&self.axes[0].stencils[codes[0]], &self.axes[1].stencils[codes[1]]);
        [(0, 0), (0, 1), (1, 0), (1, 1)].map(|(one, other)| {
            let (one, other) = (ones[one], others[other]);
            (one.0 * self.strides[0] + other.0 * self.strides[1], one.1 * other.1)
        })
    }

    #[inline]
    pub fn at(&self, effects: &[f64], codes: [usize; 2]) -> f64 {
        self.corners(codes).iter().map(|&(node, share)| share * effects[node]).sum()
    }

    pub fn equations(&self, cells: &[Cell]) -> Equations {
        let reach = self.strides[0] + self.strides[1];
        let (mut matrix, mut right) = (Banded::zeros(self.size(), reach), vec![0.0; self.size()]);
        for cell in cells {
            let corners = self.corners(cell.codes);
            for (at, &(node, share)) in corners.iter().enumerate() {
                right[node] += share * cell.residual;
                corners[..=at]
                    .iter()
                    .for_each(|other| matrix.add(node, other.0, cell.weight * share * other.1));
            }
        }
        Equations(matrix, right)
    }

    /// The effects, when each squared step along an ordered axis costs `strength`, and each squared effect a part of that.
    pub fn solve(&self, Equations(matrix, right): &Equations, strength: f64) -> Vec<f64> {
        let (mut matrix, axes) = (matrix.clone(), self.axes.map(|it| &it.axis));
        let longest = axes.iter().filter(|axis| axis.is_ordered()).map(|axis| axis.count()).max();
        let ridge = strength / (longest.unwrap_or(1).max(1) as f64).powi(2);
        for index in 0..self.size() {
            matrix.add(index, index, ridge);
            for (axis, stride) in axes.into_iter().zip(self.strides) {
                if axis.is_ordered() && index / stride % axis.fitted() + 1 < axis.count() {
                    matrix.add(index, index, strength);
                    matrix.add(index + stride, index + stride, strength);
                    matrix.add(index, index + stride, -strength);
                }
            }
        }
        matrix.solve(right.clone())
    }

    /// Over all the `splits`, whose fitted cells have these `equations`.
    pub fn gain(&self, splits: &[Split], equations: &[Equations], strength: f64) -> Gain {
        let (mut slope, mut curvature, mut variance) = (0.0, 0.0, 0.0);
        for (split, equations) in splits.iter().zip(equations) {
            let effects = self.solve(equations, strength);
            for cell in &split.held_out {
                let effect = self.at(&effects, cell.codes);
                slope += cell.residual * effect;
                curvature += cell.weight * effect * effect;
                variance += cell.squares * effect * effect;
            }
        }
        Gain { fall: slope - curvature / 2.0, dispersion: variance / curvature }
    }
}
