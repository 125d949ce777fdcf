//! Higham and Strabic's invalid correlation matrices, against their published distances.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use oneproj_io::{ReadOptions, read_matrix};
use serde_json::Value;

fn path(file: &str) -> PathBuf {
    let shared = env::var_os("ONEPROJ_SHARED").expect("ONEPROJ_SHARED names the folder that holds problems/");
    PathBuf::from(shared).join("problems/correlation").join(file)
}

fn rows(path: &Path) -> Vec<Vec<f64>> {
    let matrix = read_matrix(path, &ReadOptions::default()).unwrap().matrix;
    let mut rows = vec![vec![0.0; matrix.cols()]; matrix.rows()];
    for (at, row) in rows.iter_mut().enumerate() {
        matrix.row(at).entries().for_each(|(col, value)| row[col] = value);
    }
    rows
}

/// The result, and its distance as computed here, which the report must agree with.
fn project(file: &Path, flags: &[&str]) -> (Vec<Vec<f64>>, f64) {
    let folder = tempfile::tempdir().unwrap();
    let saved = folder.path().join("nearest.npy");
    let mut command = Command::new(env!("CARGO_BIN_EXE_oneproj"));
    command.args(["project", "correlation", "--json"]).arg(file).args(flags).arg("-o").arg(&saved);
    let output = command.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(report["status"], "converged", "{report}");
    assert!(report["violation"].as_f64().unwrap() <= 1e-9, "{report}");

    let (given, nearest) = (rows(file), rows(&saved));
    let moves = given.iter().flatten().zip(nearest.iter().flatten());
    let distance = moves.map(|(from, to)| (to - from).powi(2)).sum::<f64>().sqrt();
    assert!((report["distance"].as_f64().unwrap() / distance - 1.0).abs() < 1e-9, "{distance}: {report}");
    assert!(nearest.iter().enumerate().all(|(at, row)| row[at] == 1.0));
    (nearest, distance)
}

/// The textbook algorithm, with no allowance for rounding.
fn passes_cholesky(mut rows: Vec<Vec<f64>>) -> bool {
    // Eight sums, so that the loop vectorises.
    let dot = |a: &[f64], b: &[f64]| {
        let ((a, a_rest), (b, b_rest), mut sums) = (a.as_chunks::<8>(), b.as_chunks::<8>(), [0.0; 8]);
        a.iter().zip(b).for_each(|(a, b)| (0..8).for_each(|lane| sums[lane] += a[lane] * b[lane]));
        a_rest.iter().zip(b_rest).map(|(a, b)| a * b).chain(sums).sum::<f64>()
    };
    (0..rows.len()).all(|at| {
        let (above, [row, ..]) = rows.split_at_mut(at) else { unreachable!() };
        for (col, done) in above.iter().enumerate() {
            row[col] = (row[col] - dot(&row[..col], &done[..col])) / done[col];
        }
        row[at] = (row[at] - dot(&row[..at], &row[..at])).sqrt();
        row[at] > 0.0
    })
}

#[test]
#[ignore = "needs ONEPROJ_SHARED"]
fn every_correlation_distance_is_matched() {
    let expected = fs::read_to_string(path("expected.csv")).unwrap();
    assert_eq!(expected.lines().count(), 9);
    for line in expected.lines().skip(1) {
        let [name, _, distance] = line.split(',').collect::<Vec<_>>()[..] else { panic!("{line}") };
        let distance: f64 = distance.parse().unwrap();
        let file = path(&format!("{name}.{}", if name == "bccd16" { "npz" } else { "csv" }));
        let found = project(&file, &[]).1;
        assert!((found / distance - 1.0).abs() <= 1e-6, "{name}: {found}, not {distance}");

        let (floored, found) = project(&file, &["--floor", "1e-8"]);
        assert!((found / distance - 1.0).abs() <= 1e-6, "{name} with a floor: {found}, not {distance}");
        assert!(passes_cholesky(floored) && !passes_cholesky(rows(&file)), "{name}");
    }
}

#[test]
#[ignore = "needs ONEPROJ_SHARED"]
fn the_correlations_that_their_owners_fixed_are_kept() {
    // The distances are from cvxpy with SCS at a tolerance of 1e-10.
    for (name, distance) in [("fing97", 0.049_515_794), ("usgs13", 0.063_698_042)] {
        let (file, marks) = (path(&format!("{name}.csv")), path(&format!("{name}-fixed.csv")));
        let (nearest, found) = project(&file, &["--floor", "1e-8", "--fixed", marks.to_str().unwrap()]);
        assert!((found / distance - 1.0).abs() <= 1e-6, "{name}: {found}, not {distance}");
        let [marks, given] = [&marks, &file].map(|path| rows(path).concat());
        assert!(
            marks
                .iter()
                .zip(given)
                .zip(nearest.concat())
                .all(|((&mark, from), to)| mark == 0.0 || from == to)
        );
        assert!(passes_cholesky(nearest), "{name}");
    }
}
