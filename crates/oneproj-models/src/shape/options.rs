//! What a user asks of a shape-constrained model.

use oneproj::Loss;
use serde::{Deserialize, Serialize};

use crate::error::{Result, ensure};

/// The terms, shapes and loss of a fit. Columns are given by name.
///
/// A shape holds on the scale of the score. `x[0:5]`, `x[:5]` or `x[0:]` in place of `x` confines it to a range.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ShapeOptions {
    /// The loss of each row.
    pub loss: Loss,
    /// The columns along which the score never falls.
    pub increasing: Vec<String>,
    /// The columns along which it never rises.
    pub decreasing: Vec<String>,
    /// The columns along which its slope never falls.
    pub convex: Vec<String>,
    /// The columns along which its slope never rises.
    pub concave: Vec<String>,
    /// Limits on its slope, such as `x >= 0.5` or `0 <= x[1:2] <= 3`.
    pub slopes: Vec<String>,
    /// The least and the greatest prediction, at unit exposure and zero offset.
    pub bounds: [Option<f64>; 2],
    /// Ordered categories: a column, and all its levels in order.
    pub orders: Vec<(String, Vec<String>)>,
    /// Columns whose numbers are codes of categories.
    pub categorical: Vec<String>,
    /// Groups of columns that each get a lattice.
    pub interactions: Vec<Vec<String>>,
    /// The most knots of a column, or with no name of all other columns.
    pub knots: Vec<(Option<String>, usize)>,
    /// The strength of the penalty of a [term](super::Term::name), or with no name of all other terms.
    /// Those that are not given are chosen from the training rows.
    pub smoothness: Vec<(Option<String>, f64)>,
}

impl ShapeOptions {
    /// Checks what can be checked without the data, as [`ShapeProblem::new`](super::ShapeProblem::new) does.
    pub fn validate(&self) -> Result<()> {
        self.loss.validate()?;
        for &(_, knots) in &self.knots {
            ensure!(knots >= 2, "a curve needs at least 2 knots, not {knots}");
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
        ensure!(
            self.loss != Loss::Hinge || self.bounds == [None; 2],
            "the hinge loss predicts a label, which has no bounds; the logistic loss bounds a probability"
        );
        let (link, range): (fn(f64) -> f64, _) = match self.loss {
            Loss::Logistic => {
                (|chance| (chance.clamp(0.0, 1.0) / (1.0 - chance).max(0.0)).ln(), "lie between 0 and 1")
            }
            loss if loss.has_log_link() => (|mean| mean.max(0.0).ln(), "are positive"),
            _ => (|score| score, "are finite"),
        };
        ensure!(
            link(least) < f64::INFINITY && link(most) > f64::NEG_INFINITY,
            "the bounds {least} and {most} leave no room: the predictions of the {} loss {range}",
            self.loss.name()
        );
        Ok([link(least), link(most)])
    }
}
