//! A run that resumes from an old checkpoint ends where it should.

use std::fs::File;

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

/// Runs `line` on `data`, from the checkpoint `name`, or afresh. Returns what the model makes of the
/// first 20 lines, row by row, and the warning that the checkpoint was not used whole.
#[track_caller]
fn fit(name: Option<&str>, data: &str, line: &str) -> (Vec<Vec<f64>>, Option<String>) {
    let folder = Folder::with(data);
    name.into_iter().for_each(|name| folder.write("saved", fixture(&format!("{name}-version-1.checkpoint"))));
    let mut command = folder.command(&format!("{line} --checkpoint saved -o model --threads 1"));
    let run = Run::from(command.stdin(File::open(folder.path("data.csv")).unwrap()).output().unwrap());
    assert_eq!(run.code, Some(0), "{line}: {run:?}");
    folder.write("new.csv", data.split_inclusive('\n').take(20).collect::<String>());
    let numbers = |line: &str| line.split(',').filter_map(|cell| cell.parse().ok()).collect();
    let rows = folder.succeed("apply model new.csv").lines().skip(1).map(numbers).collect();
    (rows, run.stderr.lines().find(|line| line.contains("checkpoint")).map(String::from))
}

#[track_caller]
fn resume_whole(name: &str, data: &str, line: &str) -> Vec<Vec<f64>> {
    let (rows, warning) = fit(Some(name), data, line);
    assert_eq!(warning, None, "{name}");
    rows
}

const SHAPE: &str = "--features a,gappy,kind,b --increasing a --order b=0,1,2 --interact a,kind --knots 3 --smoothness 0.1 \
    --tol 1e-10";

/// The file holds every pass of its run. The first two precede the solver's first step, so they must be used.
#[test]
fn a_shape_model_in_passes() {
    let line = format!("shape data.csv --target label --loss logistic --weight w {SHAPE} --chunk-rows 16");
    let [(found, warning), (expected, _)] = [Some("shape"), None].map(|name| fit(name, &table(40), &line));
    assert_close(&found.concat(), &expected.concat(), 1e-4);
    if let Some(warning) = warning {
        let used = warning.split(' ').find_map(|word| word.parse::<usize>().ok());
        assert!(used.is_some_and(|passes| passes >= 2), "{warning}");
    }
}

/// Stopped after 4,100 rows: a batch of 4,096 is summed, and four wait. Least squares loses nothing to either.
#[test]
fn one_pass_over_a_table() {
    let (data, roles) = (table(4200), "- --target y --weight w --offset o --chunk-rows 1");
    for (name, line) in [
        ("once-dense", format!("linear {roles} --features a,b --require 'b >= a' --tol 1e-10")),
        ("once-shape", format!("shape {roles} {SHAPE}")),
    ] {
        assert_close(&resume_whole(name, &data, &line).concat(), &fit(None, &data, &line).0.concat(), 1e-3);
    }
}

/// Stopped as above, before the second label, so the batch is summed for either meaning of the first. The expected
/// probabilities are from Newton's method in NumPy, with the loss of that batch expanded at zero.
#[test]
fn one_pass_over_libsvm_rows_of_one_class() {
    let line = |row: usize| {
        let label = u8::from(row >= 4200 && row % 5 + row % 3 > 2);
        format!("{label} {}:1 {}:{}\n", 1 + row % 5, 12 + row % 2, 1 + row % 3)
    };
    let data: String = (0..6000).map(line).collect();
    let rows =
        resume_whole("once-sparse", &data, "linear - --loss logistic --l2 0.01 --chunk-rows 1 --tol 1e-10");
    let chances: Vec<f64> = rows[..5].iter().map(|row| row[1]).collect();
    assert_close(&chances, &[0.0946, 0.163, 0.2635, 0.2413, 0.2873], 2e-3);
}

/// Each was stopped after its first chunk. The table's is of the default size, which must therefore stay as it is.
#[test]
fn a_metric() {
    // 29 points, with none midway between two others, so that rounding does not choose the neighbours.
    let point = |row: usize| {
        let at = row % 29;
        (at % 2, 1 + (at * at * at * 37) % 1009 + 700 * (at % 2), 1 + (at * at * 53 + at * at * at) % 997)
    };
    let dense = (0..70_000).map(point).map(|(y, a, b)| format!("{y},{a},{b},{}\n", 1 + a % 3));
    let sparse = (0..40).map(point).map(|(y, a, b)| format!("{y} 1:{a} {}:{b}\n", 2 + b % 2));
    for (name, data, flags) in [
        ("metric-dense", format!("y,a,b,w\n{}", dense.collect::<String>()), "--target y --weight w --stream"),
        ("metric-sparse", sparse.collect(), "--chunk-rows 20"),
    ] {
        let line = format!("metric data.csv {flags}");
        let (found, expected) = (resume_whole(name, &data, &line), fit(None, &data, &line).0);
        // A metric's components are fixed only up to a rotation.
        let length = |row: &Vec<f64>| row.iter().copied().fold(0.0, f64::hypot);
        let ratios: Vec<f64> =
            found.iter().zip(&expected).map(|(found, expected)| length(found) / length(expected)).collect();
        assert_close(&ratios[..19], &[1.0; 19], 1e-2);
    }
}
