//! An earlier model as a start, on knots and levels that may have changed since.

use super::axis::Spot;
use super::model::ShapeModel;
use super::term::unravel;
use crate::wire::{Layout, Term};

/// Writes the effects and the intercept that give nearly the scores of `earlier`. A new term gets zeros.
pub fn write(earlier: &ShapeModel, layout: &Layout, point: &mut [f64]) {
    let columns = |term: &Term| term.axes.iter().map(|axis| axis.column).collect::<Vec<_>>();
    for (term, &start) in layout.terms.iter().zip(&layout.starts) {
        let (effects, sizes) = (&mut point[start..][..term.width()], term.fitted_sizes());
        let Some(old) = earlier.terms().iter().find(|old| columns(old) == columns(term)) else {
            effects.fill(0.0);
            continue;
        };
        let spots: Vec<_> = term.axes.iter().zip(&old.axes).map(|(new, old)| new.spots_on(old)).collect();
        for (index, effect) in effects.iter_mut().enumerate() {
            let mut each = spots.iter().zip(unravel(index, &sizes)).map(|(spots, node)| spots[node]);
            *effect = old.contract(|axis| axis.combine(&[(each.next().unwrap_or(Spot::Missing), 1.0)]));
        }
    }
    point[point.len() - 1] = earlier.intercept();
}
