//! A run that resumes from an old checkpoint ends where an unbroken one does.

use std::fs::File;

use serde_json::{Value, json};

use super::fixture;
use crate::support::{Folder, Run, assert_close};

/// The checkpoints know these rows by their checksum, so they come from arithmetic and not from a generator.
fn table(rows: usize) -> String {
    let line = |row: usize| {
        let (a, b, kind) = (row % 5, row % 3, ["van", "car", "", "bus"][row % 4]);
        let (gappy, y) = (if row % 7 == 6 { String::new() } else { b.to_string() }, a * a + 2 * b + row % 4);
        format!(
            "{a},{b},{gappy},{kind},{},{},{y},{}\n",
            1 + row % 2,
            row % 6,
            ["no", "yes"][usize::from(y > 8)]
        )
    };
    format!("a,b,gappy,kind,w,o,y,label\n{}", (0..rows).map(line).collect::<String>())
}

/// Only the rows from `mixed` on have both labels.
fn libsvm(rows: usize, mixed: usize) -> String {
    let line = |row: usize| {
        let label = u8::from(row >= mixed && row % 5 + row % 3 > 2);
        format!("{label} {}:1 {}:{}\n", 1 + row % 5, 12 + row % 2, 1 + row % 3)
    };
    (0..rows).map(line).collect()
}

/// Asserts that the run `line` on `data` predicts the same from the checkpoint `name` as it does afresh.
/// Returns the warnings that only the checkpoint brings.
#[track_caller]
fn resume(name: &str, data: &str, line: &str, tolerance: f64) -> Value {
    let folder = Folder::with(data);
    folder.write("saved", fixture(&format!("{name}-version-1.checkpoint")));
    folder.write("new.csv", data.split_inclusive('\n').take(20).collect::<String>());
    let [(expected, usual), (found, mut warnings)] = ["", "--checkpoint saved"].map(|flag| {
        let mut command = folder.command(&format!("{line} {flag} -o model --json --threads 1"));
        let run = Run::from(command.stdin(File::open(folder.path("data.csv")).unwrap()).output().unwrap());
        assert_eq!(run.code, Some(0), "{line} {flag}: {run:?}");
        (folder.numbers("apply model new.csv"), run.json()["warnings"].as_array().unwrap().clone())
    });
    assert_close(&found, &expected, tolerance);
    warnings.retain(|warning| !usual.contains(warning));
    warnings.into()
}

const SHAPE: &str =
    "--features a,gappy,kind,b --increasing a --order b=0,1,2 --interact a,kind --knots 3 --tol 1e-10";

/// The file holds every pass of its run. The first two precede the solver's first step, so they must be used.
#[test]
fn a_shape_model_in_passes() {
    let line = format!(
        "shape data.csv --target label --loss logistic --weight w {SHAPE} --smoothness 0.1 --chunk-rows 16"
    );
    for warning in resume("shape", &table(40), &line, 1e-4).as_array().unwrap() {
        let used = warning.as_str().unwrap().split(' ').find_map(|word| word.parse::<usize>().ok());
        assert!(used.is_some_and(|passes| passes >= 2), "{warning}");
    }
}

/// Stopped after 4,100 rows: a batch of 4,096 is summed, and four wait. Least squares loses nothing to either.
#[test]
fn one_pass_over_a_table() {
    let (data, roles) = (table(4200), "- --target y --weight w --offset o --chunk-rows 1");
    let linear = format!("linear {roles} --features a,b --require 'b >= a' --tol 1e-10");
    assert_eq!(resume("once-dense", &data, &linear, 1e-3), json!([]));
    assert_eq!(
        resume("once-shape", &data, &format!("shape {roles} {SHAPE} --smoothness 0.1"), 1e-3),
        json!([])
    );
}

/// Stopped as above, before the second label, so the batch is summed for either meaning of the first.
#[test]
fn one_pass_over_libsvm_rows_of_one_class() {
    let line = "linear - --loss logistic --l2 0.01 --chunk-rows 1 --tol 1e-10";
    assert_eq!(resume("once-sparse", &libsvm(6000, 4200), line, 1e-3), json!([]));
}

/// Each was stopped after its first chunk. The table's is of the default size, which must therefore stay as it is.
#[test]
fn a_metric() {
    let line = "metric data.csv --target label --features a,b --weight w --stream";
    assert_eq!(resume("metric-dense", &table(40_000), line, 1e-3), json!([]));
    assert_eq!(resume("metric-sparse", &libsvm(60, 0), "metric data.csv --chunk-rows 20", 1e-3), json!([]));
}
