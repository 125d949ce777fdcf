//! What a user asks of a shape-constrained model.

use oneproj::Link;

use crate::error::{Result, ensure};
use crate::fit::audit;
use crate::require;
use crate::wire::{Pairs, ShapeOptions};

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
        ensure!(
            self.near.is_none() || !self.chooses_pairs(),
            "a chosen pair that the earlier model lacks would be free of the most change from it; with --near, name the \
             pairs with --interact (interact= in Python)"
        );
        self.validate_rules()?;
        self.score_bounds().map(|_| ())
    }

    fn validate_rules(&self) -> Result<()> {
        let (name, link) = (self.loss.name(), self.loss.link());
        let has_ratios = matches!(link, Link::Log | Link::Logit);
        self.require.iter().try_for_each(|text| require::parse_effects(text, has_ratios).map(drop))?;
        ensure!(
            self.near.is_some() == self.max_change.is_some(),
            "an earlier model and the most change from it go together: give both --near and --max-change (near= and \
             max_change= in Python)"
        );
        ensure!(
            self.parity.is_some() == self.max_disparity.is_some(),
            "a column of groups and the most that they may differ go together: give both --parity and --max-disparity \
             (parity= of fit, and max_disparity=, in Python)"
        );
        if let Some((earlier, change)) = self.near.as_ref().zip(self.max_change) {
            ensure!(
                (0.0..1.0).contains(&change),
                "the most change is a share below 1, such as 0.1 for 10%, not {change}"
            );
            ensure!(
                has_ratios,
                "the {name} loss has no relativities to keep near; they need a log or logit link"
            );
            ensure!(
                earlier.loss.link() == link,
                "the earlier model has the {} loss, whose effects are not on the scale of the {name} loss",
                earlier.loss.name()
            );
            earlier.terms()?;
        }
        if let Some(most) = self.max_disparity {
            ensure!(
                (0.0..f64::INFINITY).contains(&most),
                "the most disparity must be finite and not negative, not {most}"
            );
        }
        ensure!(
            link != Link::Sign || !(self.balance || self.row_lower.is_some() || self.row_upper.is_some()),
            "the {name} loss predicts a label, which has no total and no limits; the logistic loss predicts a probability"
        );
        Ok(())
    }

    pub(super) fn chooses_pairs(&self) -> bool {
        self.pairs.is_some_and(|pairs| pairs != Pairs::Most(0))
    }

    /// Whether a rule is about the training rows.
    pub(crate) fn has_row_rules(&self) -> bool {
        self.balance || [&self.row_lower, &self.row_upper, &self.parity].iter().any(|name| name.is_some())
    }

    /// Whether a rule is about the effects that the tariff shows.
    pub(super) fn has_tariff_rules(&self) -> bool {
        !self.require.is_empty() || self.near.is_some()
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
        let ([floor, ceiling], range) = audit::predictions(link);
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
