//! `--stream` gives what a fit in memory gives, and `--checkpoint` what an unbroken run gives.

#[cfg(unix)]
mod checkpoint;
mod once;
mod passes;

use std::collections::BTreeMap;

use safetensors::SafeTensors;
use serde_json::Value;

use crate::support::Folder;

const LINEAR: &str = "linear --features a,b,c --require 'a <= 1' --require 'b + c >= 0'";
const SHAPE: &str = "shape --features a,b,kind --increasing a --decreasing b";
const HEADER: &str = "a,b,c,kind,w,y,label,count\n";

/// Lines under the [`HEADER`], in which `y`, `label` and `count` all follow one score.
fn lines(rows: usize) -> Vec<String> {
    let mut random = fastrand::Rng::with_seed(3);
    let line = |_| {
        let [a, b, c, noise] = [(); 4].map(|()| 2.0 * random.f64() - 1.0);
        let (kind, weight) = (random.usize(..3), random.usize(..4));
        let y = 2.0 * a - b + c / 2.0 + a * a * a + 0.3 * kind as f64 + 2.0 * noise;
        let (label, count) = (if y > 0.5 { "yes" } else { "no" }, (y / 2.0).exp().floor());
        format!("{a:.5},{b:.2},{c:.4},{},{weight},{y:.4},{label},{count}\n", ["van", "car", "bus"][kind])
    };
    (0..rows).map(line).collect()
}

fn table(lines: &[String]) -> String {
    HEADER.to_owned() + &lines.concat()
}

/// The same rows, with all of one label first.
fn sorted(mut lines: Vec<String>) -> Vec<String> {
    lines.sort_by_key(|line| line.contains(",no,"));
    lines
}

/// The report of a fit, which writes the file `model`.
#[track_caller]
fn fit(folder: &Folder, line: &str) -> Value {
    folder.succeed(&format!("{line} -o model --json --threads 1")).parse().unwrap()
}

fn gap(found: &Value, best: &Value) -> f64 {
    (found.as_f64().unwrap() / best.as_f64().unwrap() - 1.0).abs()
}

/// The bits of all numbers of the file `model`.
fn bits(folder: &Folder) -> BTreeMap<String, Vec<u8>> {
    let bytes = folder.read("model");
    SafeTensors::deserialize(&bytes)
        .unwrap()
        .iter()
        .map(|(name, it)| (name.into(), it.data().to_vec()))
        .collect()
}
