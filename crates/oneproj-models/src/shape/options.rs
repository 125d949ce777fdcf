//! What a user asks of a shape-constrained model.

use oneproj::Link;

use crate::error::{Result, ensure};
use crate::wire::ShapeOptions;

impl ShapeOptions {
    /// Checks what can be checked without the data, as [`ShapeProblem::new`](super::ShapeProblem::new) does.
    pub fn validate(&self) -> Result<()> {
        self.loss.validate()?;
        for &(_, knots) in &self.knots {
            ensure!(knots >= 2, "a curve needs at least 2 knots, not {knots}");
        }
        for (name, breaks) in &self.breaks {
            ensure!(
                breaks.iter().all(|point| point.is_finite()) && breaks.is_sorted_by(|a, b| a < b),
                "the breaks of \"{name}\" must be finite and rise, unlike {breaks:?}"
            );
        }
        for (name, [start, end]) in &self.cyclic {
            ensure!(
                start < end && (end - start).is_finite(),
                "the cycle of \"{name}\" must run between two finite, rising values, not from {start} to {end}"
            );
        }
        for (name, codes) in &self.special {
            let are_finite = codes.iter().all(|code| code.is_finite());
            ensure!(are_finite, "the special codes of \"{name}\" must be finite, unlike {codes:?}");
        }
        for (_, strength) in &self.smoothness {
            ensure!(
                (0.0..f64::INFINITY).contains(strength),
                "a smoothness must be finite and not negative, not {strength}"
            );
        }
        self.score_bounds().map(|_| ())
    }

    /// Whether the column of this name was declared to hold categories, whatever its cells look like.
    pub fn declares_categories(&self, column: &str) -> bool {
        let mut declared = self.categorical.iter().chain(self.orders.iter().map(|order| &order.0));
        declared.any(|name| name.trim().to_lowercase() == column.to_lowercase())
    }

    /// The bounds on the scale of the score. One that every score obeys is infinite.
    pub(super) fn score_bounds(&self) -> Result<[f64; 2]> {
        let (least, most) =
            (self.bounds[0].unwrap_or(f64::NEG_INFINITY), self.bounds[1].unwrap_or(f64::INFINITY));
        ensure!(least <= most, "the bounds must be numbers, the lower one first, not {least} and {most}");
        let (name, link) = (self.loss.name(), self.loss.link());
        let (floor, ceiling, range) = match link {
            Link::Identity | Link::Sign => (f64::NEG_INFINITY, f64::INFINITY, "are finite"),
            Link::Log => (0.0, f64::INFINITY, "are positive"),
            Link::Logit => (0.0, 1.0, "lie between 0 and 1"),
        };
        ensure!(
            link != Link::Sign || self.bounds == [None; 2],
            "the {name} loss predicts a label, which has no bounds; the logistic loss bounds a probability"
        );
        ensure!(
            least < ceiling && most > floor,
            "the bounds {least} and {most} leave no room: the predictions of the {name} loss {range}"
        );
        Ok([least, most].map(|bound| link.score(bound.clamp(floor, ceiling))))
    }
}
