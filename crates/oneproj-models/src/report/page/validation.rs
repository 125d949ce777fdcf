//! The plots of a validation: calibration, lift, ranking, residuals and drift, and actual against expected by column.

use super::html::{self, escaped, section, table};
use super::parts::{GUTTER, MOST_SHOWN, card, largest};
use super::plot::Plot;
use super::ruler::Ruler;
use crate::report::text::{amount, counted, rounded};
use crate::report::validation::{Breakdown, Group, Sums, Validation};

/// The stability index that is worth a look.
const NOTABLE_DRIFT: f64 = 0.1;
/// A group with less of the exposure may run off its plot, since its noise would flatten the others.
const THIN: f64 = 0.005;

pub fn body(validation: &Validation) -> String {
    let figures = [
        ("actual over expected", validation.balance),
        ("deviance explained", validation.deviance_explained),
        ("AUC", validation.auc),
        ("Gini", validation.gini),
        ("KS", validation.ks),
        ("lift of the top tenth", validation.lift),
    ];
    let figures =
        figures.into_iter().filter_map(|(name, value)| Some((name.into(), format!("{:.3}", value?))));
    let headline = html::headline(&Vec::from_iter(
        [("rows".into(), validation.total.rows.to_string())].into_iter().chain(figures),
    ));
    let warnings = html::warnings(&validation.warnings);

    let legend = format!(
        "Rates are {} over exposure. Dots are actual and the line is expected. Light blue is where 95% of the dots would fall if \
         the model were right, and a dot outside is orange.",
        validation.subject
    );
    let cards = [Some(calibration(&validation.calibration)), ranking(validation), residuals(validation)];
    let columns = validation.columns.iter().map(|column| by_column(column, &validation.total));
    let sections = [
        section("All rows", &legend, cards.into_iter().flatten()),
        section("By column", "Grey is exposure.", drift(validation).into_iter().chain(columns)),
        section("Figures", "", [table("wide", "All rows", validation.facts())]),
    ];
    headline + &warnings + &sections.concat()
}

/// The actual and the expected rate, and the limits of the band.
fn rates(sums: &Sums) -> [f64; 4] {
    let [lower, upper] = [sums.lower, sums.upper].map(|limit| limit.unwrap_or(sums.expected));
    [sums.actual, sums.expected, lower, upper].map(|sum| sum / sums.exposure)
}

fn actual(plot: &mut Plot, group: &Group, point: [f64; 2]) {
    let Sums { actual, expected, exposure, .. } = group.sums;
    let [actual, expected, exposure] = [actual, expected, exposure].map(amount);
    let hint = format!("{}: actual {actual}, expected {expected}, exposure {exposure}", group.label);
    plot.dot(if group.sums.is_outside() { "c1" } else { "" }, point, 3.2, &hint);
}

/// A card whose numbers fold out below its plot.
fn tabled(heading: &str, note: &str, plot: Plot, corner: &str, groups: &[Group]) -> String {
    html::card(
        heading,
        &escaped(note),
        &(plot.finish(heading) + &html::folded(&Group::table(corner, groups))),
    )
}

fn calibration(tenths: &[Group]) -> String {
    let across = Ruler::of_labels(tenths.iter().map(|tenth| tenth.label.clone()).collect());
    let up = Ruler::over(tenths.iter().flat_map(|tenth| rates(&tenth.sums))).titled("rate");
    let mut plot = Plot::new(across.titled("tenth of the exposure"), up);
    let points = |figure: usize| {
        (0..).map(f64::from).zip(tenths).map(move |(x, tenth)| [x, rates(&tenth.sums)[figure]])
    };
    points(2).zip(points(3)).for_each(|(lower, upper)| plot.line("whisker", [lower, upper]));
    plot.line("curve thin", points(1));
    points(0).zip(tenths).for_each(|(point, tenth)| actual(&mut plot, tenth, point));
    tabled("Calibration and lift", "Ranked by predicted rate", plot, "tenth", tenths)
}

fn ranking(validation: &Validation) -> Option<String> {
    let (gini, has_events) = (validation.gini?, validation.auc.is_some());
    let (heading, across, up) = match has_events {
        true => ("ROC curve", "share of other rows", "share of events"),
        false => ("Lorenz curve", "share of exposure", "share of the actual total"),
    };
    let ruler = |title| Ruler::over([0.0, 1.0]).titled(title);
    let mut plot = Plot::new(ruler(across), ruler(up));
    plot.line("guide", [[0.0; 2], [1.0; 2]]);
    plot.line(
        "curve",
        validation.curve.iter().map(|&point| if has_events { point.map(|share| 1.0 - share) } else { point }),
    );
    Some(card(heading, &format!("Gini {gini:.3}; dashed is a random order"), plot))
}

fn residuals(validation: &Validation) -> Option<String> {
    let bars = Some(&validation.residuals.bars).filter(|bars| !bars.is_empty())?;
    let across = Ruler::over(bars.iter().flat_map(|bar| bar.0)).titled("residual");
    let mut plot = Plot::new(across, Ruler::of_counts(bars.iter().map(|bar| bar.1 as f64)).titled("rows"));
    for &([from, to], rows) in bars {
        plot.block("class=\"dot\"", [[from, 0.0], [to, rows as f64]], &counted(rows, "row"));
    }
    let [mean, deviation] =
        [validation.residuals.mean, validation.residuals.deviation].map(|it| rounded(it, 3));
    Some(card("Residuals", &format!("Mean {mean}, standard deviation {deviation}"), plot))
}

fn drift(validation: &Validation) -> Option<String> {
    let columns = validation.columns.iter().filter_map(|column| Some((column.name.clone(), column.drift?)));
    let (names, indices): (Vec<_>, Vec<_>) =
        validation.drift.map(|index| ("(score)".into(), index)).into_iter().chain(columns).unzip();
    let shown = Some(largest(&indices)).filter(|shown| !shown.is_empty())?;
    let across =
        Ruler::over(indices.iter().copied().chain([0.0, NOTABLE_DRIFT])).titled("population stability index");
    let down = Ruler::of_labels(shown.iter().map(|&at| names[at].clone()).collect()).downwards();
    let (ends, mut plot) = (down.range, Plot::new(across, down));
    for (&at, row) in shown.iter().zip((0..).map(f64::from)) {
        let paint = if indices[at] > NOTABLE_DRIFT { "class=\"dot c1\"" } else { "class=\"dot\"" };
        plot.block(
            paint,
            [[0.0, row - 0.3], [indices[at], row + 0.3]],
            &format!("{}: {:.4}", names[at], indices[at]),
        );
    }
    plot.line("guide", ends.map(|end| [NOTABLE_DRIFT, end]));
    Some(card("Drift from the training rows", "Beyond the dashed line, it is worth a look", plot))
}

fn by_column(column: &Breakdown, total: &Sums) -> String {
    let exposures: Vec<f64> = column.groups.iter().map(|group| group.sums.exposure).collect();
    let mut shown = largest(&exposures);
    shown.retain(|&at| exposures[at] > 0.0);
    let rates = |at: usize| rates(&column.groups[at].sums);
    match column.ordered {
        0 => shown.sort_by(|&a, &b| rates(b)[1].total_cmp(&rates(a)[1])),
        _ => shown.sort_unstable(),
    }
    let extent =
        |&at: &usize| if exposures[at] < THIN * total.exposure { [rates(at)[1]; 4] } else { rates(at) };
    let mut across = Ruler::over(shown.iter().flat_map(extent)).titled("rate");
    let down =
        Ruler::of_labels(shown.iter().map(|&at| column.groups[at].label.clone()).collect()).downwards();
    let ([least, most], [left, right]) = (across.range, across.open_gutter(GUTTER));
    let (mut plot, greatest) = (Plot::new(across, down), exposures.iter().copied().fold(0.0, f64::max));
    let rows = || shown.iter().copied().zip((0..).map(f64::from));
    let point = |at: usize, figure: usize, row: f64| [rates(at)[figure].max(least).min(most), row];
    for (at, row) in rows() {
        let end = left + (right - left) * exposures[at] / greatest;
        plot.block("class=\"data\"", [[left, row - 0.35], [end, row + 0.35]], &amount(exposures[at]));
        plot.line("whisker", [2, 3].map(|limit| point(at, limit, row)));
        if at >= column.ordered || column.ordered == 1 {
            let half = (0.04 * shown.len() as f64).min(0.42);
            plot.line("curve thin", [-half, half].map(|side| point(at, 1, row + side)));
        }
    }
    plot.line("curve thin", rows().filter(|row| row.0 < column.ordered).map(|(at, row)| point(at, 1, row)));
    rows().for_each(|(at, row)| actual(&mut plot, &column.groups[at], point(at, 0, row)));
    let is_cut = exposures.iter().filter(|&&exposure| exposure > 0.0).count() > MOST_SHOWN;
    let note = column.verdict() + &if is_cut { format!("; the {MOST_SHOWN} largest") } else { String::new() };
    tabled(&column.name, &note, plot, "", &column.groups)
}
