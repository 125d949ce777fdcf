//! Monotone lattices without a penalty, whose corners the data never reach.

use oneproj::{Context, Loss};

use crate::planted::{Constraint, Planted, one_thread};
use crate::{assert_all, seeds};

const SIDE: usize = 12;
const STRIDES: [usize; 3] = [1, SIDE, SIDE * SIDE];

/// Three correlated features under simplex interpolation, with shares that are rounded to five decimals as in a file.
fn lattice(loss: Loss, seed: u64) -> Planted {
    let (mut random, cols) = (Context::new(seed, 1).unwrap(), SIDE.pow(3));
    let (mut features, mut targets) = (Vec::new(), Vec::new());
    for _ in 0..10_000 {
        let shared = random.normal();
        let mut axes = STRIDES
            .map(|stride| ((SIDE - 1) as f64 * Loss::Logistic.mean(shared + 0.4 * random.normal()), stride));
        let mut node: usize = axes.iter().map(|&(place, stride)| place as usize * stride).sum();
        axes.sort_by(|a, b| b.0.fract().total_cmp(&a.0.fract()));
        let (mut shares, mut left) = (Vec::new(), 1.0);
        for (place, stride) in axes.into_iter().chain([(0.0, 0)]) {
            shares.push((node, (1e5 * (left - place.fract())).round() / 1e5));
            (node, left) = (node + stride, place.fract());
        }
        let target = shared + random.normal();
        features.push(shares);
        targets.push(if loss.is_classification() { target.signum() } else { target });
    }
    let edges = STRIDES.into_iter().flat_map(|stride| {
        let lows = (0..cols).filter(move |node| node / stride % SIDE < SIDE - 1);
        lows.map(move |node| Constraint::at_most(vec![(node, 1.0), (node + stride, -1.0)], 0.0))
    });
    Planted { constraints: edges.collect(), ..Planted::of_rows(loss, cols, features, targets) }
}

/// The intercept adds only what the shares lack of one. As a column of its own, that gives the optimum another way.
#[test]
fn an_intercept_beside_rounded_shares_is_proven_optimal() {
    let cases = seeds(1).flat_map(|seed| [(seed, Loss::Squared), (seed, Loss::Logistic)]);
    assert_all(cases.map(|(seed, loss)| {
        let given = lattice(loss, seed);
        let mut tame = Planted { cols: given.cols + 1, has_intercept: false, ..given.clone() };
        for row in &mut tame.features {
            row.push((given.cols, 1e5 * (1.0 - row.iter().map(|entry| entry.1).sum::<f64>())));
        }
        let mut settings = one_thread();
        settings.tol = 1e-7;
        let optimum = tame.value(&tame.solve(&settings).1, 0.0);
        (format!("seed {seed}, {loss:?}"), Planted { optimum, ..given }.check())
    }));
}
