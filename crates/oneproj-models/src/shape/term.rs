//! A table of effects over one or more axes.

use oneproj::Side;

use super::axis::{Combination, Spot};
use crate::error::{Result, ensure};
use crate::wire::{Axis, Columns, Scale, Tariff, Term};

impl Term {
    pub(crate) fn over(axes: Vec<Axis>) -> Self {
        Self {
            axes,
            smoothness: 0.0,
            tension: 0.0,
            freedom: 0.0,
            p_value: None,
            deviation: None,
            effects: Vec::new(),
        }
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

    /// Those, as the solver sees them.
    pub(super) fn sides(&self) -> Vec<Side> {
        let side = |axis: &Axis| Side {
            nodes: axis.fitted(),
            ordered: if axis.is_ordered() { axis.count() } else { 0 },
        };
        self.axes.iter().map(side).collect()
    }

    /// The coordinates that the term has in a fit.
    pub(super) fn width(&self) -> usize {
        self.axes.iter().map(Axis::fitted).product()
    }

    /// The sum of the effects under the product of one combination for each axis.
    pub(crate) fn contract(&self, along: impl FnMut(&Axis) -> Combination) -> f64 {
        let combination = product(&self.sizes(), self.axes.iter().map(along));
        combination.iter().map(|&(index, coefficient)| coefficient * self.effects[index]).sum()
    }

    /// The effect of a row, given the `spot` of each of its columns.
    #[inline]
    pub(super) fn at(&self, spot: impl Fn(usize) -> Spot) -> f64 {
        interpolate(&self.effects, &self.axes, &spot)
    }

    /// Appends the weight of each fitted effect in that, with the first at `start`. The columns rise.
    #[inline]
    pub(super) fn push_weights(&self, spot: impl Fn(usize) -> Spot, start: usize, weights: &mut Combination) {
        let (first, mut stride) = (weights.len(), 1);
        weights.push((start, 1.0));
        for axis in self.axes.iter().rev() {
            let ((node, along), count) = (axis.locate(spot(axis.column)), weights.len());
            if node >= axis.fitted() {
                return weights.truncate(first);
            }
            let after = axis.after(node);
            for at in first..count {
                let (index, weight) = weights[at];
                weights[at] = (index + node * stride, weight * (1.0 - along));
                weights.extend((along != 0.0).then_some((index + after * stride, weight * along)));
            }
            // The last segment of a cycle leads back.
            if along != 0.0 && after < node {
                weights[first..].rotate_left(count - first);
            }
            stride *= axis.fitted();
        }
    }
}

impl Tariff {
    /// Its terms with their effects.
    pub(super) fn terms(&self) -> Result<Vec<Term>> {
        let filled = |(term, effects): &(Term, Vec<f64>)| Term { effects: effects.clone(), ..term.clone() };
        let mut terms: Vec<Term> = self.terms.iter().map(filled).collect();
        let is_full = |term: &Term| {
            term.sizes().into_iter().try_fold(1, usize::checked_mul) == Some(term.effects.len())
        };
        let is_sound = are_sound(&terms, self.columns.count()) && terms.iter().all(is_full);
        ensure!(is_sound, "the earlier model is damaged: its terms and columns do not fit together");
        for axis in terms.iter_mut().flat_map(|term| &mut term.axes) {
            axis.kind = self.types.get(axis.column).copied().unwrap_or_default();
        }
        Ok(terms)
    }
}

/// The axis of each column's own term.
pub fn own_axes(terms: &[Term]) -> impl Iterator<Item = &Axis> {
    terms.iter().take_while(|term| term.axes.len() == 1).map(|term| &term.axes[0])
}

/// Whether terms from a file are safe to use on so many `columns`.
pub fn are_sound(terms: &[Term], columns: usize) -> bool {
    let own: Vec<&Axis> = own_axes(terms).collect();
    let agrees = |axis: &Axis| {
        axis.is_sound()
            && own.get(axis.column).is_some_and(|own| match (&own.scale, &axis.scale) {
                _ if own.specials != axis.specials => false,
                (Scale::Knots { .. }, Scale::Knots { .. }) | (Scale::Cycle { .. }, Scale::Cycle { .. }) => {
                    true
                }
                (own, other) => own == other,
            })
    };
    own.iter().map(|axis| axis.column).eq(0..columns)
        && terms.iter().all(|term| !term.axes.is_empty() && term.axes.iter().all(agrees))
        && terms[own.len()..].iter().flat_map(|term| &term.axes).all(|axis| axis.base.is_none())
}

/// In this form, unlike a weighted sum, a flat stretch is flat to the last bit.
fn interpolate(effects: &[f64], axes: &[Axis], spot: &impl Fn(usize) -> Spot) -> f64 {
    let Some((axis, rest)) = axes.split_first() else { return effects[0] };
    let ((node, along), stride) =
        (axis.locate(spot(axis.column)), rest.iter().map(Axis::size).product::<usize>());
    let at = |node: usize| interpolate(&effects[node * stride..], rest, spot);
    let here = at(node);
    if along == 0.0 { here } else { here + along * (at(axis.after(node)) - here) }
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
