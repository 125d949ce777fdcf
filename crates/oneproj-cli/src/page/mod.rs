//! `show --html`: one page that needs no script and no other file.

mod plot;
mod shape;

use oneproj::Report;
use oneproj_models::linear::LinearModel;
use oneproj_models::metric::MetricModel;
use oneproj_models::{Binding, History, Model};
use plot::{Plot, Ruler};

use crate::commands::{metric, show};
use crate::fitting::report;
use crate::text::rounded;

/// The most weights, levels or labels in one plot, and the most constraints in a table.
const MOST_SHOWN: usize = 20;
const MOST_LISTED: usize = 10;

pub fn of(model: &Model) -> String {
    let (title, body) = match model {
        Model::Shape(model) => (title("Shape-constrained model", &model.roles().target), shape::body(model)),
        Model::Linear(model) => (title("Linear model", &model.roles().target), of_linear(model)),
        Model::Metric(model) => ("Learned metric".into(), of_metric(model)),
    };
    format!(
        "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\
         <title>{title}</title><style>{}</style></head>\n<body><h1>{title}</h1>\n{body}</body></html>\n",
        include_str!("style.css")
    )
}

fn title(kind: &str, target: &Option<String>) -> String {
    target.as_ref().map_or(kind.into(), |target| format!("{kind} of {}", escaped(target)))
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

fn section(heading: &str, note: &str, cards: impl IntoIterator<Item = String>) -> String {
    let cards: String = cards.into_iter().collect();
    if cards.is_empty() {
        return cards;
    }
    format!("<h2>{heading}</h2><p>{}</p><div class=\"cards\">\n{cards}</div>\n", escaped(note))
}

fn card(heading: &str, note: &str, plot: Plot) -> String {
    format!(
        "<div class=\"card\"><h3>{}</h3><p>{}</p>{}</div>\n",
        escaped(heading),
        escaped(note),
        plot.finish()
    )
}

fn table(heading: &str, pairs: impl IntoIterator<Item = (impl AsRef<str>, String)>) -> String {
    let row = |(left, right): (_, String)| {
        format!("<tr><th>{}</th><td>{}</td></tr>", escaped(AsRef::as_ref(&left)), escaped(&right))
    };
    let rows: String = pairs.into_iter().map(row).collect();
    if rows.is_empty() {
        rows
    } else {
        format!("<div class=\"card\"><h3>{heading}</h3><table>{rows}</table></div>\n")
    }
}

fn strongest(binding: Vec<Binding>) -> String {
    let row = |binding: Binding| (binding.text, rounded(binding.multiplier, 3));
    table("Binding constraints, by multiplier", binding.into_iter().take(MOST_LISTED).map(row))
}

/// The facts of a model, and what is known of its run and of held-out rows.
fn fit(facts: Vec<(&str, String)>, report: &Report, history: &History) -> String {
    let mut cards = vec![table("Model", facts), table("Run", report::of_model(report, history))];

    let gaps = history.steps.iter().filter_map(|step| Some([step.step as f64, step.gap?.log10()]));
    let gaps: Vec<[f64; 2]> = gaps.filter(|point| point[1].is_finite()).collect();
    if !gaps.is_empty() {
        let mut across = Ruler::over(gaps.iter().map(|point| point[0]).chain([0.0]));
        let mut up = Ruler::over(gaps.iter().map(|point| point[1].floor()).chain([0.0]));
        [&mut across, &mut up].into_iter().for_each(|ruler| ruler.ticks.retain(|tick| !tick.1.contains('.')));
        up.ticks.iter_mut().for_each(|tick| tick.1.insert_str(0, "1e"));
        let mut plot = Plot::new(across, up);
        plot.line("curve", gaps.iter().copied());
        gaps.iter().for_each(|&point| plot.dot(point, 2.0, &format!("step {}", point[0])));
        cards.push(card(
            "Convergence",
            "The estimated relative gap at each step, before the projection",
            plot,
        ));
    }
    if !history.calibration.is_empty() {
        let ruler = || Ruler::over(history.calibration.iter().flatten().copied());
        let mut plot = Plot::new(ruler(), ruler());
        plot.line("guide", ruler().range.map(|end| [end; 2]));
        for &[predicted, observed] in &history.calibration {
            let hint = format!("predicted {}, observed {}", rounded(predicted, 4), rounded(observed, 4));
            plot.dot([predicted, observed], 3.5, &hint);
        }
        cards.push(card(
            "Held-out rows",
            "Mean target (up) against mean prediction, by tenths of the prediction",
            plot,
        ));
    }
    section("Fit", "", cards)
}

/// The positions of the largest `sizes`, the largest first.
fn largest(sizes: &[f64]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..sizes.len()).collect();
    order.sort_by(|&a, &b| sizes[b].abs().total_cmp(&sizes[a].abs()));
    order.truncate(MOST_SHOWN);
    order
}

fn of_linear(model: &LinearModel) -> String {
    let (weights, shown) = (model.weights(), largest(model.weights()));
    let names = shown.iter().map(|&column| model.columns().name(column).into_owned()).collect();
    let mut plot =
        Plot::new(Ruler::over(weights.iter().copied().chain([0.0])), Ruler::of_labels(names).downwards());
    for (&column, row) in shown.iter().zip((0..).map(f64::from)) {
        plot.block(
            "class=\"dot\"",
            [[0.0, row - 0.3], [weights[column], row + 0.3]],
            &rounded(weights[column], 6),
        );
    }
    let note = format!(
        "The {} largest of {}; the intercept is {}",
        shown.len(),
        weights.len(),
        rounded(model.intercept(), 6)
    );
    section("Weights and constraints", "", [card("Weights", &note, plot), strongest(model.binding())])
        + &fit(show::linear_facts(model), model.report(), model.history())
}

fn of_metric(model: &MetricModel) -> String {
    let (map, loadings) = (model.components(), metric::show::loadings(model));
    let length = |row| map.row(row).entries().map(|entry| entry.1).fold(0.0, f64::hypot);
    let lengths: Vec<[f64; 2]> = (0..map.rows()).map(|row| [row as f64 + 1.0, length(row)]).collect();
    let mut across = Ruler::over(lengths.iter().map(|point| point[0]));
    across.ticks.retain(|tick| !tick.1.contains('.'));
    let mut spectrum = Plot::new(across, Ruler::over(lengths.iter().map(|point| point[1]).chain([0.0])));
    spectrum.line("curve", lengths.iter().copied());
    lengths.iter().for_each(|&point| spectrum.dot(point, 2.0, &rounded(point[1], 4)));

    let points: Vec<[f64; 2]> =
        loadings.iter().map(|values| [0, 1].map(|at| values.get(at).copied().unwrap_or(0.0))).collect();
    let [across, up] = [0, 1].map(|at| Ruler::over(points.iter().map(|point| point[at]).chain([0.0])));
    let mut view = Plot::new(across, up);
    let longest = largest(&points.iter().map(|[x, y]| x.hypot(*y)).collect::<Vec<_>>());
    for (rank, &feature) in longest.iter().enumerate() {
        view.line("guide", [[0.0; 2], points[feature]]);
        view.dot(points[feature], 3.0, &model.columns().name(feature));
        if rank < MOST_SHOWN / 4 {
            view.label(points[feature], &model.columns().name(feature));
        }
    }
    let cards = [
        card("Components", "Their lengths, in the unit of the features", spectrum),
        card(
            "The first two components",
            "Where one unit of each of the strongest features moves a row",
            view,
        ),
    ];
    section("The map", "", cards) + &fit(metric::show::facts(model), model.report(), model.history())
}
