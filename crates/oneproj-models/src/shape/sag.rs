//! The error of straight pieces, which is most of a fit's error where the rows have little noise.
//!
//! At the share `t` of a segment of length `h`, a smooth curve lies `f'' h^2 t (1 - t) / 2` below its chord, and a knot's
//! [bend] is about `f'' h^2 / 2`. Least squares moves the knot by the mean of that sag over its rows, which is a sixth
//! of the bend if they spread evenly, and nothing if they all lie on knots. The information that neighbouring knots share
//! is a sum of `t (1 - t)`, so it says which.

use oneproj::Uncertainty;

use super::penalty::{bend, bends};
use super::term::unravel;
use crate::wire::Term;

/// The square of that move for each fitted effect of a `term`, whose coordinates begin at `start`.
pub fn squares(term: &Term, start: usize, uncertainty: &Uncertainty) -> Vec<f64> {
    let (fitted, sizes) = (term.fitted_sizes(), term.sizes());
    let along = |nodes: &[usize], side: usize| {
        let (axis, own) = (&term.axes[side], nodes[side]);
        let moved = |to: usize, sizes: &[usize]| {
            (0..nodes.len()).fold(0, |index, at| index * sizes[at] + if at == side { to } else { nodes[at] })
        };
        // An end has no bend of its own.
        let near = [own, own + 1, own.saturating_sub(1)];
        let bent = near.into_iter().find(|&node| own < axis.count() && bends(axis, node))?;
        let depth: f64 =
            bend(axis, bent).iter().map(|&(node, share)| share * term.effects[moved(node, &sizes)]).sum();
        let with = |node| uncertainty.information(start + moved(own, &fitted), start + moved(node, &fitted));
        let shared = with(axis.after(own)) + with(own.checked_sub(1).unwrap_or(axis.count() - 1));
        (shared > 0.0).then(|| depth / 2.0 * shared / (shared + with(own)))
    };
    let square = |index| {
        let nodes = unravel(index, &fitted);
        (0..nodes.len()).filter_map(|side| along(&nodes, side)).map(f64::abs).sum::<f64>().powi(2)
    };
    (0..term.width()).map(square).collect()
}
