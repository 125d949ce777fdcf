//! `oneproj metric`, and what `apply`, `show` and `demo` do with a metric.

mod awkward;
mod labels;
mod refusals;
mod stream;
mod tuples;

use fastrand::Rng;
use safetensors::SafeTensors;
use serde_json::Value;

use crate::support::{Folder, csv, doubles};

type Rows = Vec<Vec<f64>>;

struct Metric {
    components: Rows,
    report: Value,
}

impl Metric {
    /// Fits the file `model`, which must be finite.
    #[track_caller]
    fn fit(folder: &Folder, arguments: &str) -> Self {
        let report: Value = folder.succeed(&format!("metric {arguments} -o model --json")).parse().unwrap();
        let bytes = folder.read("model");
        let tensor = SafeTensors::deserialize(&bytes).unwrap().tensor("components").unwrap();
        let components: Rows =
            doubles(tensor.data()).chunks(tensor.shape()[1]).map(<[f64]>::to_vec).collect();
        assert!(components.iter().flatten().all(|value| value.is_finite()));
        Self { components, report }
    }

    #[track_caller]
    fn converged(folder: &Folder, arguments: &str) -> Self {
        let metric = Self::fit(folder, arguments);
        assert_eq!(metric.report["status"], "converged", "{arguments}: {}", metric.report);
        metric
    }

    /// The squared distance, over as many columns as the metric has.
    fn distance(&self, a: &[f64], b: &[f64]) -> f64 {
        let along =
            |axis: &Vec<f64>| axis.iter().zip(a).zip(b).map(|((weight, a), b)| weight * (a - b)).sum::<f64>();
        self.components.iter().map(|axis| along(axis).powi(2)).sum()
    }

    fn number(&self, key: &str) -> f64 {
        self.report
            .pointer(key)
            .and_then(Value::as_f64)
            .unwrap_or_else(|| panic!("no {key}: {}", self.report))
    }

    fn accuracies(&self) -> (f64, f64) {
        (self.number("/test/accuracy_before"), self.number("/test/accuracy"))
    }

    fn warnings(&self) -> String {
        self.report["warnings"].to_string()
    }
}

fn normal(random: &mut Rng) -> f64 {
    (0..12).map(|_| random.f64()).sum::<f64>() - 6.0
}

/// Rows with their class last. Class `c` is `gap` along feature `c`, and the later features are five times as noisy.
fn blobs(rows: usize, cols: usize, classes: usize, gap: f64, seed: u64) -> Rows {
    let mut random = Rng::with_seed(seed);
    let row = |row: usize| {
        let class = row % classes;
        let cell = |col| {
            normal(&mut random) * if col < classes { 1.0 } else { 5.0 } + if col == class { gap } else { 0.0 }
        };
        (0..cols).map(cell).chain([class as f64]).collect()
    };
    (0..rows).map(row).collect()
}

/// A table of `x0`, `x1`, ... and `y`.
fn table(rows: &Rows) -> String {
    csv(&((0..rows[0].len() - 1).map(|col| format!("x{col},")).collect::<String>() + "y"), rows)
}

const LABELLED: &str = "data.csv --target y --test test.csv";

fn split(training: &Rows, test: &Rows) -> Folder {
    let folder = Folder::with(table(training));
    folder.write("test.csv", table(test));
    folder
}
