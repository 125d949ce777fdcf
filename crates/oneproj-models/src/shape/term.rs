//! A table of effects over one or more axes.

use super::axis::Combination;
use super::cells::Cells;
use crate::wire::{Axis, Columns, Term};

impl Term {
    pub(super) fn over(axes: Vec<Axis>) -> Self {
        Self { axes, smoothness: 0.0, freedom: 0.0, effects: Vec::new() }
    }

    /// The names of its columns, joined by colons.
    pub fn name(&self, columns: &Columns) -> String {
        self.axes.iter().map(|axis| columns.name(axis.column)).collect::<Vec<_>>().join(":")
    }

    /// The node of each axis that the effect at `index` belongs to.
    pub fn nodes(&self, index: usize) -> Vec<usize> {
        unravel(index, &self.sizes())
    }

    pub(super) fn axis(&self, column: usize) -> Option<&Axis> {
        self.axes.iter().find(|axis| axis.column == column)
    }

    pub(super) fn sizes(&self) -> Vec<usize> {
        self.axes.iter().map(Axis::size).collect()
    }

    /// The nodes of each axis that a fit solves for.
    pub(super) fn fitted_sizes(&self) -> Vec<usize> {
        self.axes.iter().map(Axis::fitted).collect()
    }

    /// The coordinates that the term has in a fit.
    pub(super) fn width(&self) -> usize {
        self.axes.iter().map(Axis::fitted).product()
    }

    /// The sum of the effects under the product of one combination for each axis.
    pub(super) fn contract(&self, along: impl FnMut(&Axis) -> Combination) -> f64 {
        let combination = product(&self.sizes(), self.axes.iter().map(along));
        combination.iter().map(|&(index, coefficient)| coefficient * self.effects[index]).sum()
    }

    /// Adds each row's effect to its score.
    pub(super) fn add_to(&self, cells: &[Cells], scores: &mut [f64]) {
        let mut places = vec![(0, 0.0, 0); self.axes.len()];
        for (row, score) in scores.iter_mut().enumerate() {
            let mut stride = 1;
            for (axis, place) in self.axes.iter().zip(&mut places).rev() {
                let (node, along) = axis.locate(cells[axis.column].spot(row));
                *place = (node * stride, along, stride);
                stride *= axis.size();
            }
            *score += interpolate(&self.effects, &places);
        }
    }
}

/// Each place is an offset, a share of the way to the next node, and a stride. In this form, unlike a
/// weighted sum, a flat stretch is flat to the last bit.
fn interpolate(effects: &[f64], places: &[(usize, f64, usize)]) -> f64 {
    let Some((&(offset, along, stride), rest)) = places.split_first() else { return effects[0] };
    let here = interpolate(&effects[offset..], rest);
    if along == 0.0 { here } else { here + along * (interpolate(&effects[offset + stride..], rest) - here) }
}

/// The outer product of one combination for each axis of a table of these `sizes`.
pub(super) fn product(sizes: &[usize], combinations: impl Iterator<Item = Combination>) -> Combination {
    sizes.iter().zip(combinations).fold(vec![(0, 1.0)], |outer, (size, inner)| {
        let times =
            |&(index, a): &(usize, f64)| inner.iter().map(move |(node, b)| (index * size + node, a * b));
        outer.iter().flat_map(times).collect()
    })
}

/// The position along each axis of entry `index` of a table of these `sizes`.
pub(super) fn unravel(mut index: usize, sizes: &[usize]) -> Vec<usize> {
    let mut positions = vec![0; sizes.len()];
    for (position, size) in positions.iter_mut().zip(sizes).rev() {
        (*position, index) = (index % size, index / size);
    }
    positions
}
