//! How much each term moves the score.

use super::model::ShapeModel;
use super::placed::Placed;
use crate::data::{Encoded, Frame, counted};
use crate::error::Result;
use crate::fit::sample;
use crate::wire::Term;

/// The most training rows on which a lattice is measured.
const MEASURED: usize = 1 << 13;

impl Term {
    /// The standard deviation of its effect over the training rows, on the scale of the score.
    ///
    /// A curve's rows count at its knots. A lattice that was not fitted in memory takes its columns to be independent.
    pub fn importance(&self) -> f64 {
        let share = |index: usize| -> f64 {
            let shares = self.axes.iter().zip(self.nodes(index)).map(|(axis, node)| axis.shares.get(node));
            shares.map(|share| share.copied().unwrap_or(0.0)).product()
        };
        let weighted = || self.effects.iter().enumerate().map(|(index, &effect)| (effect, share(index)));
        self.deviation.unwrap_or_else(|| deviation(&weighted().collect::<Vec<_>>()))
    }
}

impl ShapeModel {
    /// The columns of a lattice may go together, and then most of its nodes have no rows.
    pub(super) fn measure_lattices(&mut self, (frame, response): (&Frame, &Encoded)) -> Result<()> {
        let own = self.columns().count();
        if self.terms.len() == own {
            return Ok(());
        }
        let placed = Placed::new(frame, self.columns(), &self.terms)?;
        let rows: Vec<usize> = counted(frame.rows, response.weights.as_deref()).collect();
        for term in &mut self.terms[own..] {
            let weighted = |at: usize| (placed.effect(term, rows[at]), response.weight(rows[at]));
            let effects: Vec<_> = sample(rows.len(), MEASURED).map(weighted).collect();
            term.deviation = Some(deviation(&effects)).filter(|it| it.is_finite());
        }
        Ok(())
    }
}

/// Of pairs of a value and its weight.
fn deviation(values: &[(f64, f64)]) -> f64 {
    let total: f64 = values.iter().map(|pair| pair.1).sum();
    let mean: f64 = values.iter().map(|(value, weight)| weight / total * value).sum();
    values.iter().map(|(value, weight)| weight / total * (value - mean).powi(2)).sum::<f64>().sqrt()
}
