//! Draws tables and shapes, and probes each fitted model along its constrained columns, far outside the data too.

use oneproj::{Loss, Settings};
use oneproj_models::shape::{Frame, ShapeModel, ShapeOptions, ShapeProblem, Values};
use oneproj_models::{Columns, Offsets, Response, Targets};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const NAMES: [&str; 4] = ["a", "b", "c", "kind"];
const ROUNDING: f64 = 1e-9;
const LOSSES: [Loss; 8] = [
    Loss::Squared,
    Loss::Logistic,
    Loss::Hinge,
    Loss::Poisson,
    Loss::Gamma,
    Loss::Tweedie { power: 1.5 },
    Loss::Huber { delta: 0.5 },
    Loss::Quantile { level: 0.7 },
];
/// An order of `kind` that is not that of its codes. No row has the level 7.
const ORDER: [f64; 4] = [2.0, 0.0, 7.0, 1.0];
const GROUPS: [&str; 4] = ["a b", "a kind", "b c", "a b c"];

/// Whether a shape limits the change of slope, the limits, and the range.
type Promise = (bool, [f64; 2], [f64; 2]);

fn frame(rows: &[[f64; 4]]) -> Frame<'static> {
    let values = (0..4).map(|at| Values::Numbers(rows.iter().map(|row| row[at]).collect()));
    Frame::new(Columns::Named(NAMES.map(String::from).into()), values.collect()).unwrap()
}

/// Asks for the shape numbered `choice`. None of them contradicts a bound or another column's.
fn ask(options: &mut ShapeOptions, name: &str, choice: u8) -> Vec<Promise> {
    const INF: f64 = f64::INFINITY;
    let (rising, falling, all) = ([0.0, INF], [-INF, 0.0], [-INF, INF]);
    let mut promises = Vec::new();
    let mut add = |list: &mut Vec<String>, text: String, promise| {
        list.push(text);
        promises.push(promise);
    };
    match choice {
        0 => add(&mut options.increasing, name.into(), (false, rising, all)),
        1 => add(&mut options.decreasing, format!("{name}[0.2:]"), (false, falling, [0.2, INF])),
        2 => add(&mut options.convex, name.into(), (true, rising, all)),
        3 => {
            add(&mut options.increasing, name.into(), (false, rising, all));
            add(&mut options.concave, name.into(), (true, falling, all));
        }
        4 => {
            add(&mut options.convex, format!("{name}[:0.5]"), (true, rising, [-INF, 0.5]));
            add(&mut options.concave, format!("{name}[0.5:]"), (true, falling, [0.5, INF]));
        }
        5 => add(&mut options.slopes, format!("0.1 <= {name} <= 0.5"), (false, [0.1, 0.5], all)),
        _ => {}
    }
    promises
}

/// The largest miss of a promise along `column` through `base`, as a share of the scores there.
fn miss(
    model: &ShapeModel,
    base: [f64; 4],
    column: usize,
    (is_bend, [least, most], [from, to]): Promise,
) -> f64 {
    let near = (0..=100).map(|at| f64::from(at) / 100.0);
    let line = [-1e3, -30.0, -1.0].into_iter().chain(near).chain([2.0, 30.0, 1e3]);
    let line: Vec<f64> = line.filter(|x| (from..=to).contains(x)).collect();
    let rows: Vec<[f64; 4]> =
        line.iter().map(|&x| std::array::from_fn(|at| if at == column { x } else { base[at] })).collect();
    let z = model.scores(&frame(&rows), &Offsets::default()).unwrap();
    let miss = |at: usize| {
        let length = line[at + 1] - line[at];
        let value = match (is_bend, at) {
            (true, 0) => 0.0,
            (true, _) => {
                z[at - 1] + (z[at + 1] - z[at - 1]) * (1.0 - length / (line[at + 1] - line[at - 1])) - z[at]
            }
            (false, _) => z[at + 1] - z[at],
        };
        (least * length - value).max(value - most * length)
    };
    (0..line.len() - 1).map(miss).fold(0.0, f64::max) / z.iter().fold(1.0, |most, z| z.abs().max(most))
}

/// Orders `kind` and asks for the shape numbered `choice`, unless that is too large. Returns which
/// differences along the order it limits, and their sign.
fn ask_of_levels(options: &mut ShapeOptions, choice: usize) -> Option<(usize, f64)> {
    let shapes = [
        (&mut options.increasing, 1, 1.0),
        (&mut options.decreasing, 1, -1.0),
        (&mut options.convex, 2, 1.0),
        (&mut options.concave, 2, -1.0),
    ];
    let Some((list, degree, sign)) = shapes.into_iter().nth(choice) else {
        options.categorical.push("kind".into());
        return None;
    };
    list.push("kind".into());
    options.orders.push(("kind".into(), ORDER.map(|level| level.to_string()).into()));
    Some((degree, sign))
}

/// As [`miss`], along the order of `kind`.
fn miss_of_levels(model: &ShapeModel, [a, b, c, _]: [f64; 4], (degree, sign): (usize, f64)) -> f64 {
    let z = model.scores(&frame(&ORDER.map(|kind| [a, b, c, kind])), &Offsets::default()).unwrap();
    let differences =
        (0..degree).fold(z.clone(), |z, _| z.windows(2).map(|pair| pair[1] - pair[0]).collect());
    differences.iter().map(|difference| -sign * difference).fold(0.0, f64::max)
        / z.iter().fold(1.0, |most, z| z.abs().max(most))
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 200, rng_seed: RngSeed::Fixed(5), failure_persistence: None, max_shrink_iters: 0, ..ProptestConfig::default()
    })]

    #[test]
    fn no_shape_or_bound_is_broken_anywhere(
        draws in prop::collection::vec(prop::array::uniform5(0.0..1.0f64), 12..150),
        choices in prop::array::uniform3(0..7u8),
        of_levels in 0..6usize,
        groups in prop::sample::subsequence(&GROUPS[..], 0..=2),
        loss in prop::sample::select(&LOSSES[..]),
        is_bounded in prop::bool::weighted(0.25),
    ) {
        // `b` is mostly zeros, `c` is sometimes missing, and the first two rows span the unit cube.
        let mut rows: Vec<[f64; 4]> = draws.iter().map(|&[a, b, c, kind, _]| {
            [a, (4.0 * b - 3.0).max(0.0), if c < 0.1 { f64::NAN } else { c }, (3.0 * kind).floor()]
        }).collect();
        (rows[0], rows[1]) = ([0.0; 4], [1.0; 4]);
        let targets = draws.iter().enumerate().map(|(row, &[a, b, c, kind, noise])| {
            let y = 2.0 + (7.0 * a).sin() * (kind - b) + c * c + noise;
            if loss.is_classification() { f64::from(row == 0 || (row > 1 && y > 2.8)) } else { y }
        });
        let (mut options, is_bounded) = (ShapeOptions::default(), is_bounded && loss != Loss::Hinge);
        let bounds = if loss == Loss::Logistic { [0.2, 0.7] } else { [2.0, 3.0] };
        (options.loss, options.bounds) = (loss, bounds.map(|bound| is_bounded.then_some(bound)));
        let of_levels = ask_of_levels(&mut options, of_levels);
        options.knots.push((None, 5));
        options.interactions = groups.iter().map(|group| group.split(' ').map(String::from).collect()).collect();
        let promises = [0, 1, 2].map(|column| ask(&mut options, NAMES[column], choices[column]));

        let response = Response::new(Targets::Numbers(targets.collect()));
        let fit = ShapeProblem::new(frame(&rows), response, options).unwrap().fit(&Settings::default(), &mut ()).unwrap();
        prop_assert!(fit.model.is_some(), "{:?} {:?}", fit.report, fit.warnings);
        let model = fit.model.unwrap();

        let nan = f64::NAN;
        let odd = [[nan; 4], [-50.0, 50.0, -50.0, 9.0], [50.0, -50.0, 50.0, 0.0], [50.0, 50.0, nan, 2.0]];
        for &base in odd.iter().chain(&rows[..8]) {
            let along_levels = of_levels.map_or(0.0, |promise| miss_of_levels(&model, base, promise));
            prop_assert!(along_levels <= ROUNDING, "{along_levels:e} along the levels through {base:?}");
            for (column, promises) in promises.iter().enumerate() {
                for &(is_bend, limits, [from, to]) in promises {
                    // Under bounds the tails are flat, which only a direction survives.
                    let is_confined = is_bounded && choices[column] > 1;
                    let range = if is_confined { [from.max(0.0), to.min(1.0)] } else { [from, to] };
                    let miss = miss(&model, base, column, (is_bend, limits, range));
                    prop_assert!(miss <= ROUNDING, "{miss:e} along {column} through {base:?}");
                }
            }
        }
        for score in model.scores(&frame(&[&odd[..], &rows].concat()), &Offsets::default()).unwrap() {
            prop_assert!(!is_bounded || (bounds[0] - 1e-13..=bounds[1] + 1e-13).contains(&loss.mean(score)));
        }
    }
}
