//! What a fit leaves for its report: how well it fits, and where its shapes hold it back.

use crate::wire::{Shape, Summary, Totals};

impl Shape {
    pub(super) fn new(text: String, column: Option<usize>) -> Self {
        Self { text, column, constraints: 0, binding: 0, spans: Vec::new() }
    }

    /// Counts a constraint. They must come in order along the column.
    pub(super) fn record(&mut self, span: Option<[usize; 2]>, binds: bool) {
        self.constraints += 1;
        self.binding += usize::from(binds);
        match (span.filter(|_| binds), self.spans.last_mut()) {
            (Some([from, to]), Some(last)) if from <= last[1] => last[1] = to,
            (span, _) => self.spans.extend(span),
        }
    }
}

impl Summary {
    pub(super) fn new(Totals { rows, losses, pearson }: Totals, freedom: f64, shapes: Vec<Shape>) -> Self {
        let spare = rows as f64 - freedom;
        Self {
            rows,
            freedom,
            deviance: Some(2.0 * losses).filter(|sum| sum.is_finite()),
            dispersion: Some(pearson / spare).filter(|dispersion| spare >= 1.0 && dispersion.is_finite()),
            shapes,
        }
    }
}
