//! Real problems with known optima, through the binary with its default settings.
//!
//! They are too large to keep in the repository. ONEPROJ_SHARED names the folder that holds `problems/`.

mod correlation;
mod metric;
mod qp;
mod sdplib;
mod shape;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use oneproj_io::{Column, Data, ReadOptions, read_data, read_matrix};
use safetensors::SafeTensors;
use serde_json::Value;

const L2: f64 = 1e-6;
const TOL: f64 = 1e-6;

/// Half a unit in the last of the twelve places that the optima are given to, and the error of the
/// interior-point solver that found them, which ran at a tolerance of 1e-11.
const OPTIMUM_ERROR: f64 = 0.5e-12 + 1e-11;

fn shared(file: &str) -> String {
    let folder = env::var_os("ONEPROJ_SHARED")
        .expect("ONEPROJ_SHARED names the folder that holds data/ and problems/");
    PathBuf::from(folder).join(file).to_str().unwrap().to_owned()
}

/// Minimise the mean loss plus `(L2 / 2) |w|^2` under `A w <= 0`, with no intercept.
struct Problem {
    folder: &'static str,
    data: &'static str,
    constraints: &'static str,
    loss: &'static str,
    optimum: f64,
}

impl Problem {
    fn path(&self, file: &str) -> PathBuf {
        shared(&format!("problems/{}/{file}", self.folder)).into()
    }

    /// The report, and the saved weights and multipliers.
    fn fit(&self) -> (Value, Vec<f64>, Vec<f64>) {
        let folder = tempfile::tempdir().unwrap();
        let model = folder.path().join("model");
        let output = Command::new(env!("CARGO_BIN_EXE_oneproj"))
            .arg("linear")
            .arg(self.path(self.data))
            .args(["--loss", self.loss, "--no-intercept", "--l2", &L2.to_string(), "--upper", "0", "--json"])
            .arg("--constraints")
            .arg(self.path(self.constraints))
            .arg("-o")
            .arg(&model)
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        let bytes = fs::read(model).unwrap();
        let tensors = SafeTensors::deserialize(&bytes).unwrap();
        let values = |name| {
            tensors
                .tensor(name)
                .unwrap()
                .data()
                .as_chunks()
                .0
                .iter()
                .copied()
                .map(f64::from_le_bytes)
                .collect()
        };
        (serde_json::from_slice(&output.stdout).unwrap(), values("weights"), values("multipliers"))
    }

    fn objective(&self, weights: &[f64]) -> f64 {
        let data = read_data(&self.path(self.data), &ReadOptions::default()).unwrap();
        let Data::Arrays(arrays) = data else { panic!("the data is a table") };
        let Some(Column::Numbers(targets)) = &arrays.labels else { panic!("the targets are not numbers") };
        let loss = |(row, &target): (usize, &f64)| {
            let score = arrays.features.row(row).dot(weights);
            match self.loss {
                "logistic" => (if target > 0.0 { -score } else { score }).exp().ln_1p(),
                _ => (score - target).powi(2) / 2.0,
            }
        };
        let squares: f64 = weights.iter().map(|weight| weight * weight).sum();
        targets.iter().enumerate().map(loss).sum::<f64>() / targets.len() as f64 + L2 / 2.0 * squares
    }

    fn check(&self) {
        let (report, weights, multipliers) = self.fit();
        assert_eq!(report["status"], "converged", "{report}");
        assert_eq!(report["projections"], 1, "{report}");

        let objective = self.objective(&weights);
        assert!((objective - self.optimum).abs() <= TOL * self.optimum, "{objective}: {report}");
        assert!((report["objective"].as_f64().unwrap() - objective).abs() <= 1e-10 * objective, "{report}");
        let is_below = |bound| bound <= self.optimum + OPTIMUM_ERROR;
        assert!(report["lower_bound"].as_f64().is_some_and(is_below), "{report}");

        let rows = read_matrix(&self.path(self.constraints), &ReadOptions::default()).unwrap().matrix;
        assert_eq!((weights.len(), multipliers.len()), (rows.cols(), rows.rows()));
        assert!(multipliers.iter().all(|&multiplier| multiplier >= 0.0));
        let (mut violation, mut bought) = (0.0_f64, 0.0);
        for (index, multiplier) in multipliers.iter().enumerate() {
            let row = rows.row(index);
            let excess = row.dot(&weights).max(0.0);
            violation =
                violation.max(excess / row.entries().map(|entry| entry.1 * entry.1).sum::<f64>().sqrt());
            bought += multiplier * excess;
        }
        let scale = weights.iter().fold(0.0, |scale, weight| weight.abs().max(scale));
        assert!(violation <= 1e-9 * scale && bought <= TOL * self.optimum, "{violation}, {bought}: {report}");
        assert!(
            (report["violation"].as_f64().unwrap() - violation).abs() <= 1e-14 * scale,
            "{violation}: {report}"
        );
    }
}

#[test]
#[ignore = "needs ONEPROJ_SHARED"]
fn diamonds_lattice() {
    let (folder, optimum) = ("diamonds-lattice", 0.009286995722);
    Problem { folder, data: "data.svm", constraints: "A.mtx", loss: "squared", optimum }.check();
}

#[test]
#[ignore = "needs ONEPROJ_SHARED"]
fn adult_lattice() {
    let (folder, optimum) = ("adult-lattice", 0.330081802615);
    Problem { folder, data: "data.svm", constraints: "A.mtx", loss: "logistic", optimum }.check();
}

#[test]
#[ignore = "needs ONEPROJ_SHARED"]
fn housing_polynomial() {
    let (folder, optimum) = ("housing-polynomial", 0.223316403342);
    Problem { folder, data: "data.npz", constraints: "A.npy", loss: "squared", optimum }.check();
}
