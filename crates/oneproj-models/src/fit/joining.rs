//! What the scores of a model that has several stand for: their names, their losses, and their predictions.

use std::ops::Range;

use oneproj::Loss;
use oneproj::stream::joint::Softmax;

use crate::error::{Result, ensure};
use crate::wire::{Classes, Joining};

/// Each adds its coordinates to a Hessian that is factored whole.
const MOST_QUANTILES: usize = 100;

/// A problem of one score, which chooses the smoothness of one of several.
pub(crate) struct View {
    pub loss: Loss,
    /// The positions of the classes that count as its event.
    pub event: Option<Range<usize>>,
}

impl Joining {
    /// That of a fit of these `quantiles`, or else of these `classes`, unless it has one score.
    pub(crate) fn of(quantiles: &[f64], loss: Loss, classes: Option<&Classes>) -> Result<Option<Self>> {
        let joining = match classes {
            _ if !quantiles.is_empty() => {
                Self::Quantiles { levels: quantiles.to_vec(), everywhere: false, from_above: false }
            }
            Some(classes) if classes.count() > 2 => Self::Classes,
            _ => return Ok(None),
        };
        joining.validate(loss, classes).map(|()| Some(joining))
    }

    /// Fails unless it suits a model of this `loss` and these `classes`.
    pub(crate) fn validate(&self, loss: Loss, classes: Option<&Classes>) -> Result<()> {
        let (Self::Quantiles { levels, .. }, name) = (self, loss.name()) else {
            let has_several = classes.is_some_and(|classes| classes.count() > 2);
            ensure!(has_several && loss == Loss::Logistic, "more than two classes go with the logistic loss");
            return Ok(());
        };
        ensure!(
            matches!(loss, Loss::Quantile { .. }),
            "several quantiles need the quantile loss, not {name}"
        );
        let count = levels.len();
        ensure!(
            (1..=MOST_QUANTILES).contains(&count),
            "a fit takes 1 to {MOST_QUANTILES} quantiles, not {count}"
        );
        for (at, &level) in levels.iter().enumerate() {
            Loss::Quantile { level }.validate()?;
            ensure!(!levels[..at].contains(&level), "the quantile {level} is given twice");
        }
        Ok(())
    }

    /// The problem of each score. That of an ordered class sets it and the later ones against the earlier ones: unlike
    /// its two classes alone, that has all the rows, so a rare class does not flatten the step between its neighbours.
    pub(crate) fn views(&self, classes: Option<&Classes>) -> Vec<View> {
        let count = classes.map_or(0, Classes::count);
        let of_event = |event| View { loss: Loss::Logistic, event: Some(event) };
        match self {
            Self::Quantiles { levels, .. } => {
                levels.iter().map(|&level| View { loss: Loss::Quantile { level }, event: None }).collect()
            }
            Self::Classes => (0..count).map(|class| of_event(class..class + 1)).collect(),
            Self::OrderedClasses => (1..count).map(|class| of_event(class..count)).collect(),
        }
    }

    pub(crate) fn softmax(&self, classes: Option<&Classes>) -> Option<Softmax> {
        classes.map(|classes| Softmax { classes: classes.count(), is_ordered: *self == Self::OrderedClasses })
    }

    /// What each score is called.
    pub(crate) fn names(&self, classes: Option<&Classes>) -> Vec<String> {
        let labels = classes.map(Classes::labels).unwrap_or_default();
        match self {
            Self::Quantiles { levels, .. } => levels.iter().map(f64::to_string).collect(),
            Self::Classes => labels,
            Self::OrderedClasses => {
                labels.array_windows().map(|[low, high]| format!("{high} vs {low}")).collect()
            }
        }
    }

    /// The positions of each two quantiles with none between them, the lower first, from the lowest two on.
    pub(crate) fn neighbours(&self) -> Vec<[usize; 2]> {
        let Self::Quantiles { levels, .. } = self else { return Vec::new() };
        let mut order: Vec<usize> = (0..levels.len()).collect();
        order.sort_by(|&a, &b| levels[a].total_cmp(&levels[b]));
        order.array_windows().copied().collect()
    }

    /// The positions of each quantile that bounds another and of that other, in turn, and whether it does so from above.
    pub(crate) fn carries(&self) -> (Vec<[usize; 2]>, bool) {
        match self {
            Self::Quantiles { everywhere: true, from_above: false, .. } => (self.neighbours(), false),
            Self::Quantiles { everywhere: true, from_above: true, .. } => {
                (self.neighbours().into_iter().rev().map(|[lower, upper]| [upper, lower]).collect(), true)
            }
            _ => (Vec::new(), false),
        }
    }

    /// From each score of all rows to each quantile, or to each class's score.
    pub(crate) fn combine(&self, mut columns: Vec<Vec<f64>>) -> Vec<Vec<f64>> {
        let carry = |columns: &mut [Vec<f64>], [from, to]: [usize; 2], join: fn(f64, f64) -> f64| {
            columns[to] =
                columns[from].iter().zip(&columns[to]).map(|(&from, &own)| join(from, own)).collect();
        };
        match self {
            // Straight tails can cross beyond the knots, and rounding can swap two quantiles that touch.
            Self::Quantiles { .. } => {
                let (pairs, from_above) = self.carries();
                let join = if from_above { f64::min } else { f64::max };
                pairs.into_iter().for_each(|pair| carry(&mut columns, pair, join));
            }
            Self::Classes => {}
            Self::OrderedClasses => {
                (1..columns.len()).for_each(|score| carry(&mut columns, [score - 1, score], |a, b| a + b));
                columns.insert(0, vec![0.0; columns[0].len()]);
            }
        }
        columns
    }
}
