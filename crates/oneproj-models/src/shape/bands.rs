//! Confidence bands of a shape model's terms.
//!
//! The band of a column's own term includes the uncertainty of the intercept (Marra and Wood 2012). Otherwise a curve
//! that is nearly straight would seem to be known exactly where it crosses zero. With a base, it is the band
//! of the difference from that.

use super::axis::{Combination, collected};
use super::constraints::stencils;
use super::layout::starts;
use super::model::ShapeModel;
use super::rule::Rule;
use super::term::product;
use crate::error::Result;
use crate::fit::confidence;
use crate::wire::Axis;

/// The most updates that tighten one band. A convex one settles in about the cube of its nodes.
const MOST_UPDATES: usize = 1 << 20;
/// A band has settled when no edge moves by more than this share of its width.
const SETTLED: f64 = 1e-12;

impl ShapeModel {
    /// The lower and the upper limit of each effect of a term, at this confidence `level`. `None` if the model has no
    /// covariance.
    pub fn band(&self, term: usize, level: f64) -> Result<Option<Vec<[f64; 2]>>> {
        let Some(uncertainty) = &self.uncertainty else { return Ok(None) };
        let (start, term) = (starts(&self.terms)[term], &self.terms[term]);
        let (reach, is_own) = (confidence::reach(level, uncertainty.spare)?, term.axes.len() == 1);
        let (axis, base) = (&term.axes[0], term.axes[0].base_spot());
        let origin: Combination = match base {
            Some(spot) => {
                axis.combine(&[(spot, -1.0)]).into_iter().map(|(node, share)| (start + node, share)).collect()
            }
            None => Vec::from_iter(is_own.then(|| uncertainty.intercept())),
        };
        let limits = |(index, effect): (usize, &f64)| {
            let nodes = term.axes.iter().zip(term.nodes(index));
            let along =
                nodes.map(|(axis, node)| Vec::from_iter((node < axis.fitted()).then_some((node, 1.0))));
            let own = product(&term.fitted_sizes(), along);
            let unseen = if is_own && own.is_empty() { uncertainty.of_unseen(term, start) } else { 0.0 };
            let entries = own.into_iter().map(|(index, share)| (start + index, share));
            let combination = collected(entries.chain(origin.iter().copied()).collect());
            let half = reach * (uncertainty.variance(&combination) + unseen).sqrt();
            let middle = effect + uncertainty.shift_of(&combination);
            [effect.min(middle - half), effect.max(middle + half)]
        };
        let mut band: Vec<[f64; 2]> = term.effects.iter().enumerate().map(limits).collect();
        if is_own && base.is_none() {
            let [least, most] = self.options.score_bounds()?.map(|bound| bound - self.intercept);
            band.iter_mut().for_each(|[lower, upper]| (*lower, *upper) = (lower.max(least), upper.min(most)));
        }
        if is_own {
            tighten(&mut band, axis, &Rule::all(&self.options, self.columns())?);
        }
        // The effects obey all of that, but for rounding.
        let around = |([lower, upper], &effect): ([f64; 2], &f64)| [lower.min(effect), upper.max(effect)];
        Ok(Some(band.into_iter().zip(&term.effects).map(around).collect()))
    }
}

/// Cuts from `band` the values that no curve can take while it stays in the band and obeys the `rules`.
fn tighten(band: &mut [[f64; 2]], axis: &Axis, rules: &[Rule]) {
    let own = rules.iter().filter(|rule| rule.column == axis.column);
    let mut rows: Vec<_> = own.flat_map(|rule| stencils(axis, rule)).collect();
    for _ in 0..2 + MOST_UPDATES / rows.len().max(1) {
        let mut has_moved = false;
        for (stencil, [least, most]) in &rows {
            for &(node, coefficient) in stencil {
                let others = stencil.iter().filter(|entry| entry.0 != node);
                let [low, high] = others.fold([0.0; 2], |[low, high], &(other, factor)| {
                    let [one, another] = band[other].map(|edge| factor * edge);
                    [low + one.min(another), high + one.max(another)]
                });
                let ([one, another], [lower, upper]) =
                    ([least - high, most - low].map(|it| it / coefficient), band[node]);
                band[node] = [lower.max(one.min(another)), upper.min(one.max(another))];
                has_moved |=
                    band[node][1] - band[node][0] < (upper - lower) - SETTLED * (upper - lower).abs();
            }
        }
        if !has_moved {
            break;
        }
        rows.reverse();
    }
}
