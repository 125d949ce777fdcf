//! The path of an L1 penalty, and the cross-validation that chose a point on it.

use super::html::section;
use super::parts::card;
use super::plot::Plot;
use super::ruler::Ruler;
use crate::linear::{FOLDS, LinearModel};
use crate::report::text::{counted, rounded};
use crate::wire::Selection;

pub fn body(model: &LinearModel) -> Option<String> {
    let Selection { l1s, losses, counts, traces } = model.selection.as_ref().filter(|it| it.l1s.len() > 1)?;
    let (places, chosen) = (l1s.iter().map(|l1| l1.ln()), model.options().l1);
    let frame = |up: Ruler| {
        let (ends, mut plot) = (up.range, Plot::new(Ruler::of_logarithms(places.clone()).titled("l1"), up));
        plot.line("guide", ends.map(|end| [chosen.ln(), end]));
        plot
    };

    let values = traces.iter().flat_map(|trace| trace.1.iter().copied());
    let mut path = frame(Ruler::over(values.chain([0.0])).titled("weight"));
    let at = l1s.iter().position(|&l1| l1 == chosen)?;
    for (column, trace) in traces {
        path.line("trace", places.clone().zip(trace).map(|(place, &weight)| [place, weight]));
        path.dot(
            "",
            [chosen.ln(), trace[at]],
            2.5,
            &format!("{}: {}", model.names().name(*column), rounded(trace[at], 4)),
        );
    }

    let ends = losses.iter().flat_map(|[loss, error]| [loss - error, loss + error]);
    let mut validation = frame(Ruler::over(ends).titled("held-out loss"));
    for ((place, &[loss, error]), &count) in places.clone().zip(losses).zip(counts) {
        validation.line("trace", [[place, loss - error], [place, loss + error]]);
        let hint = format!(
            "l1 {}: loss {}, {}",
            rounded(place.exp(), 3),
            rounded(loss, 5),
            counted(count, "weight")
        );
        validation.dot("", [place, loss], 2.0, &hint);
    }
    let cards = [
        card(
            "Path",
            &format!("The {} that matter most; dashed is the choice", counted(traces.len(), "weight")),
            path,
        ),
        card(
            "Cross-validation",
            &format!("The mean over {FOLDS} folds, with its standard error"),
            validation,
        ),
    ];
    Some(section("The L1 penalty", "The larger the penalty, the more weights are exactly zero.", cards))
}
