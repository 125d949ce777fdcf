//! Metrics with default settings: their accuracy on real labels, and their gap on triplets with known optima.

use std::fs;
use std::path::Path;
use std::process::Command;

use oneproj::Matrix;
use oneproj_io::{Data, ReadOptions, read_data, read_matrix};
use safetensors::SafeTensors;
use serde_json::Value;

use crate::shared;

/// The report and the components of a fit, which must converge.
fn fit(arguments: &[&str]) -> (Value, Matrix<'static>) {
    let folder = tempfile::tempdir().unwrap();
    let model = folder.path().join("model");
    let mut command = Command::new(env!("CARGO_BIN_EXE_oneproj"));
    let output = command
        .arg("metric")
        .args(arguments)
        .args(["--json", "--threads", "1", "-o"])
        .arg(&model)
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    let (report, bytes): (Value, _) =
        (serde_json::from_slice(&output.stdout).unwrap(), fs::read(model).unwrap());
    assert_eq!(report["status"], "converged", "{report}");
    let tensor = SafeTensors::deserialize(&bytes).unwrap().tensor("components").unwrap();
    let values: Vec<_> = tensor.data().as_chunks().0.iter().copied().map(f64::from_le_bytes).collect();
    (report, Matrix::dense(tensor.shape()[0], tensor.shape()[1], values).unwrap())
}

/// Fits the rows of a text file whose index is not `fold` modulo five, and tests on the others.
fn fit_fold(file: &str, header_lines: usize, fold: usize, flags: &[&str]) -> Value {
    let (text, folder) = (fs::read_to_string(shared(file)).unwrap(), tempfile::tempdir().unwrap());
    let [training, test] = [false, true].map(|is_test| {
        let is_kept = |at: usize| at.checked_sub(header_lines).is_none_or(|row| (row % 5 == fold) == is_test);
        let lines: Vec<_> =
            text.lines().enumerate().filter(|line| is_kept(line.0)).map(|line| line.1).collect();
        let path = folder.path().join(is_test.to_string());
        fs::write(&path, lines.join("\n")).unwrap();
        path.to_str().unwrap().to_owned()
    });
    fit(&[&[&training, "--test", &test], flags].concat()).0
}

fn percent(report: &Value, key: &str) -> f64 {
    100.0 * report["test"][key].as_f64().unwrap()
}

/// `euclidean` is scikit-learn's figure. It breaks ties in another way, and `slack` allows for that.
fn check_labels(report: &Value, (euclidean, slack): (f64, f64), floor: f64) {
    assert!((percent(report, "accuracy_before") - euclidean).abs() <= slack, "{report}");
    assert!(percent(report, "accuracy") >= floor && report["projections"] == 1, "{report}");
}

#[test]
#[ignore = "needs ONEPROJ_SHARED"]
fn cora_labels() {
    // Distances between binary rows are whole numbers, so ties abound.
    check_labels(&fit_fold("data/cora.svm", 0, 0, &["--width", "1433"]), (38.4, 8.0), 76.0);
}

#[test]
#[ignore = "needs ONEPROJ_SHARED"]
fn embedding_labels() {
    for (name, euclidean, floor) in [("banking77", 92.4, 92.8), ("clinc150", 88.9, 93.3)] {
        let [training, test] = ["train", "test"].map(|part| shared(&format!("data/{name}-{part}.npz")));
        check_labels(&fit(&[&training, "--test", &test]).0, (euclidean, 0.8), floor);
    }
}

/// The peer is the better of scikit-learn's NCA and the standardised Euclidean distance on the same five
/// folds, as `benchmarks/metric.py small` measures it.
#[test]
#[ignore = "needs ONEPROJ_SHARED"]
fn small_tables() {
    for (file, target, peer) in [("data/wine.csv", "class", 98.30), ("data/digits.csv", "digit", 98.66)] {
        let accuracy = |fold| percent(&fit_fold(file, 1, fold, &["--target", target]), "accuracy");
        let mean = (0..5).map(accuracy).sum::<f64>() / 5.0;
        assert!(mean >= peer - 1.0, "{file}: {mean}");
    }
}

/// Recomputes the objective from the saved components in double precision. `error` is that of the optimum.
fn check_triplets(data: &str, folder: &str, l2: f64, (optimum, error): (f64, f64)) {
    let (data, triplets) = (shared(data), shared(&format!("problems/{folder}/triplets.csv")));
    let (report, components) =
        fit(&[&data, "--triplets", &triplets, "--loss", "logistic", "--l2", &l2.to_string()]);
    let Data::Arrays(arrays) = read_data(Path::new(&data), &ReadOptions::default()).unwrap() else {
        panic!("a table")
    };
    let triplets = read_matrix(Path::new(&triplets), &ReadOptions::default()).unwrap().matrix;

    let axes: Vec<Vec<f64>> = (0..components.rows())
        .map(|row| components.row(row).entries().map(|entry| entry.1).collect())
        .collect();
    let images = |rows: &Matrix| -> Vec<Vec<f64>> {
        (0..rows.rows()).map(|row| axes.iter().map(|axis| rows.row(row).dot(axis)).collect()).collect()
    };
    let points = images(&arrays.features);
    let distance =
        |a: usize, b: usize| points[a].iter().zip(&points[b]).map(|(a, b)| (a - b).powi(2)).sum::<f64>();
    let loss = |row| {
        let [a, p, n] = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]]
            .map(|pick| triplets.row(row).dot(&pick) as usize);
        (distance(a, p) - distance(a, n)).exp().ln_1p()
    };
    let penalty = l2 / 2.0 * images(&components).iter().flatten().map(|entry| entry * entry).sum::<f64>();
    let objective = (0..triplets.rows()).map(loss).sum::<f64>() / triplets.rows() as f64 + penalty;

    assert!((objective / optimum - 1.0).abs() <= 1e-3 && report["projections"] == 1, "{objective}: {report}");
    assert!((report["objective"].as_f64().unwrap() / objective - 1.0).abs() <= 1e-6, "{objective}: {report}");
    assert!(report["lower_bound"].as_f64().unwrap() <= optimum + error, "{report}");
}

#[test]
#[ignore = "needs ONEPROJ_SHARED"]
fn cora_triplets() {
    check_triplets("data/cora.svm", "cora-triplets", 1e-2, (0.433647932, 1e-9));
}

#[test]
#[ignore = "needs ONEPROJ_SHARED"]
fn banking77_triplets() {
    check_triplets("data/banking77-train.npz", "banking77-triplets", 1e-5, (0.157879, 1e-6));
}
