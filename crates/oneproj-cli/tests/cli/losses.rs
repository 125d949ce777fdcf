//! Every loss, with weights, offset and any exposure, against a search over the documented objective.

use crate::support::{Folder, csv};

type Loss = fn(f64, f64) -> f64;

const L2: f64 = 0.05;
const LIMIT: f64 = 0.25;

/// Rows of `x,y,weight,offset,exposure`. The free slope is well above [`LIMIT`].
fn rows(target: fn(f64) -> f64) -> Vec<[f64; 5]> {
    let mut random = fastrand::Rng::with_seed(2);
    let row = |_| {
        let [x, noise, weight, offset, exposure] = [(); 5].map(|()| random.f64());
        [2.0 * x, target(4.0 * x + 3.0 * noise - 3.5), 3.0 * weight, offset - 0.5, 0.5 + exposure]
    };
    (0..80).map(row).collect()
}

fn objective(rows: &[[f64; 5]], loss: Loss, slope: f64, intercept: f64) -> f64 {
    let term = |&[x, y, weight, offset, exposure]: &[f64; 5]| {
        weight * loss(slope * x + intercept + offset + exposure.ln(), y)
    };
    rows.iter().map(term).sum::<f64>() / rows.iter().map(|row| row[2]).sum::<f64>() + L2 / 2.0 * slope * slope
}

/// The least value of a convex function on an interval, by ternary search.
fn minimum(mut low: f64, mut high: f64, function: impl Fn(f64) -> f64) -> f64 {
    for _ in 0..80 {
        let (left, right) = ((2.0 * low + high) / 3.0, (low + 2.0 * high) / 3.0);
        if function(left) < function(right) { high = right } else { low = left }
    }
    function(low)
}

fn check(flags: &str, target: fn(f64) -> f64, loss: Loss) {
    let mut rows = rows(target);
    let has_exposure =
        ["poisson", "gamma", "tweedie", "negative-binomial"].iter().any(|name| flags.contains(name));
    let exposure = if has_exposure { "--exposure e" } else { "--features x" };
    rows.iter_mut().filter(|_| !has_exposure).for_each(|row| (row[3], row[4]) = (row[3] + row[4].ln(), 1.0));
    let folder = Folder::with(csv("x,y,w,o,e", &rows));
    folder.succeed(&format!(
        "linear data.csv --target y --weight w --offset o {exposure} --l2 {L2} --require 'x <= {LIMIT}' \
         {flags} --test data.csv -o model"
    ));
    let model = folder.saved("model");
    let optimum = minimum(-5.0, LIMIT, |slope| minimum(-9.0, 9.0, |b| objective(&rows, loss, slope, b)));
    let found = objective(&rows, loss, model.weights[0], model.intercept);
    let report = model.json("report");
    assert_eq!(report["status"], "converged", "{report}");
    assert!((found - optimum).abs() <= 2e-6 * optimum, "{found} against {optimum}: {report}");
    assert!((model.objective() - found).abs() <= 1e-10 * found, "{found}: {report}");
    assert!(report["lower_bound"].as_f64().is_some_and(|bound| bound <= optimum * (1.0 + 1e-12)), "{report}");
    assert!(model.weights[0] <= LIMIT && model.multipliers[0] > 0.0, "{:?}", model.multipliers);
}

fn count(value: f64) -> f64 {
    value.exp().floor()
}

#[test]
fn squared() {
    check("", |y| y, |z, y| (z - y).powi(2) / 2.0);
}

#[test]
fn huber() {
    fn loss(miss: f64, delta: f64) -> f64 {
        if miss <= delta { miss * miss / 2.0 } else { delta * (miss - delta / 2.0) }
    }
    check("--loss huber", |y| y, |z, y| loss((z - y).abs(), 1.0));
    check("--loss huber --delta 0.3", |y| y, |z, y| loss((z - y).abs(), 0.3));
}

#[test]
fn quantile() {
    check("--loss quantile", |y| y, |z, y| (z - y).abs() / 2.0);
    check("--loss quantile --quantile 0.8", |y| y, |z, y| (0.8 * (y - z)).max(0.2 * (z - y)));
}

#[test]
fn logistic() {
    check("--loss logistic", f64::signum, |z, y| (-y * z).exp().ln_1p());
}

#[test]
fn hinge() {
    check("--loss hinge", f64::signum, |z, y| (1.0 - y * z).max(0.0));
}

#[test]
fn poisson() {
    check("--loss poisson", count, |z, y| z.exp() - y + if y > 0.0 { y * (y.ln() - z) } else { 0.0 });
}

fn relative_entropy(y: f64, mean: f64) -> f64 {
    if y > 0.0 { y * (y / mean).ln() } else { 0.0 }
}

#[test]
fn binomial() {
    let loss = |z: f64, y| {
        relative_entropy(y, 1.0 / (1.0 + (-z).exp())) + relative_entropy(1.0 - y, 1.0 / (1.0 + z.exp()))
    };
    check("--loss binomial", |y| (y / 4.0 + 0.5).clamp(0.0, 1.0), loss);
}

#[test]
fn negative_binomial() {
    let loss = |z: f64, y| relative_entropy(y, z.exp()) - relative_entropy(y + 2.0, z.exp() + 2.0);
    check("--loss negative-binomial --theta 2", count, loss);
}

#[test]
fn gamma() {
    check("--loss gamma", f64::exp, |z, y| z - y.ln() + y / z.exp() - 1.0);
}

#[test]
fn tweedie() {
    fn loss(mean: f64, y: f64, p: f64) -> f64 {
        y.powf(2.0 - p) / ((1.0 - p) * (2.0 - p)) - y * mean.powf(1.0 - p) / (1.0 - p)
            + mean.powf(2.0 - p) / (2.0 - p)
    }
    check("--loss tweedie", count, |z, y| loss(z.exp(), y, 1.5));
    check("--loss tweedie --power 1.2", count, |z, y| loss(z.exp(), y, 1.2));
}
