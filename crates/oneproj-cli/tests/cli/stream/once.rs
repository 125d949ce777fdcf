//! Rows that are read only once.

use std::fs::File;

use super::*;
use crate::support::Run;

/// Enough for several batches.
const ROWS: usize = 300_000;

/// The report of one pass over standard input, whose `test` is of the same rows.
fn piped(folder: &Folder, line: &str) -> Value {
    let mut command =
        folder.command(&format!("{line} - --stream --test data.csv -o model --json --threads 1"));
    let run = Run::from(command.stdin(File::open(folder.path("data.csv")).unwrap()).output().unwrap());
    assert_eq!(run.code, Some(0), "{line}: {run:?}");
    let report = run.json();
    assert!(report["passes"] == 1.0 && report["projections"] == 1, "{line}: {report}");
    assert!(report["violation"].as_f64().unwrap() <= 1e-9);
    report
}

fn gap_of(folder: &Folder, line: &str, report: &Value) -> f64 {
    gap(&report["test"]["loss"], &fit(folder, &format!("{line} data.csv --test data.csv"))["test"]["loss"])
}

#[test]
fn one_pass_over_shuffled_rows_comes_within_a_thousandth() {
    let folder = Folder::with(table(&lines(ROWS)));
    for (model, task) in
        [(LINEAR, "label --loss logistic"), (LINEAR, "y --loss quantile"), (SHAPE, "count --loss poisson")]
    {
        let line = format!("{model} --target {task}");
        let report = piped(&folder, &line);
        assert!(report["objective"].is_null() && report["status"] == "step_limit", "{report}");
        assert_eq!(report["warnings"], serde_json::json!([]));
        assert!(gap_of(&folder, &line, &report) < 1e-3, "{line}");
    }
}

#[test]
fn sorted_rows_are_exact_for_least_squares_and_else_get_a_warning() {
    // The last rows also bring a level, and the first missing value.
    let mut lines = sorted(lines(ROWS));
    lines[ROWS - 3000..]
        .iter_mut()
        .for_each(|line| *line = line.replace("van", "boat").replace(",0.50,", ",,"));
    let folder = Folder::with(table(&lines));
    let line = format!("{SHAPE} --target y");
    let report = piped(&folder, &line);
    assert!(report["status"] == "converged" && gap_of(&folder, &line, &report) < 1e-3, "{report}");
    assert_eq!(report["warnings"], serde_json::json!([]));

    let report = piped(&folder, "linear --features a,c --target label --loss logistic");
    assert!(report["warnings"][0].as_str().unwrap().contains("sorted"), "{report}");
    assert!(report["test"]["auc"].as_f64().unwrap() > 0.85, "{report}");
}

#[test]
fn few_rows_get_the_exact_fit() {
    let folder = Folder::with(table(&sorted(lines(500))));
    let line = format!("{LINEAR} --target label --loss logistic");
    let report = piped(&folder, &line);
    assert!(report["status"] == "converged" && gap_of(&folder, &line, &report) < 1e-6, "{report}");
}

#[test]
fn libsvm_rows_may_widen_the_model_as_they_come() {
    let folder = Folder::with(passes::libsvm(150_000, 40));
    let line = "linear --require 'x1 + x2 <= 0.5'";
    assert!(gap_of(&folder, line, &piped(&folder, line)) < 1e-6);
}

#[cfg(target_os = "linux")]
#[test]
fn memory_does_not_grow_with_the_rows() {
    use std::io::Write;
    use std::process::Stdio;

    let (folder, rows) = (Folder::with(""), lines(ROWS).concat());
    for model in [LINEAR, SHAPE] {
        let mut command =
            folder.command(&format!("{model} - --stream --target label --loss logistic -o model"));
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let mut input = child.stdin.take().unwrap();
        input.write_all(HEADER.as_bytes()).unwrap();
        let mut peak_after = |repeats| -> f64 {
            (0..repeats).for_each(|_| input.write_all(rows.as_bytes()).unwrap());
            let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
            status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap()
        };
        let (early, late) = (peak_after(2), peak_after(4));
        drop(input);
        assert!(child.wait().unwrap().success());
        assert!(late <= 1.1 * early && late < 200e3, "{model}: {early} kB, then {late} kB");
    }
}
