//! Shape-constrained models of public data, with default settings.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use serde_json::Value;

fn data(name: &str) -> PathBuf {
    PathBuf::from(env::var_os("ONEPROJ_SHARED").expect("ONEPROJ_SHARED names the folder that holds data/"))
        .join("data")
        .join(name)
}

/// The report of a fit in `folder` that converges with one projection.
fn fit(folder: &Path, table: &Path, flags: &str, more: &[&str]) -> Value {
    let mut command = Command::new(env!("CARGO_BIN_EXE_oneproj"));
    command.current_dir(folder).arg("shape").arg(table).args(["-o", "model", "--json"]);
    let output = command.args(flags.split_whitespace()).args(more).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!((report["status"].as_str(), report["projections"].as_u64()), (Some("converged"), Some(1)));
    report
}

#[test]
#[ignore = "needs ONEPROJ_SHARED"]
fn adult_is_predicted_well() {
    let (folder, table) = (tempfile::tempdir().unwrap(), fs::read_to_string(data("adult.csv")).unwrap());
    for (name, other) in [("train", ",test"), ("test", ",train")] {
        let lines: Vec<&str> = table.lines().filter(|line| !line.ends_with(other)).collect();
        fs::write(folder.path().join(name), lines.join("\n")).unwrap();
    }
    let flags = "--target income --loss logistic --test test --increasing education_num,capital_gain,capital_loss,hours_per_week";
    let features = "age,workclass,education_num,marital_status,occupation,relationship,race,sex,capital_gain,\
                    capital_loss,hours_per_week,native_country";
    let report = fit(folder.path(), Path::new("train"), flags, &["--features", features]);
    assert_eq!(report["test"]["rows"], 16_281);
    assert!(report["test"]["loss"].as_f64().unwrap() <= 0.3000, "{report}");
}

#[test]
#[ignore = "needs ONEPROJ_SHARED"]
fn a_poisson_tariff_has_the_optimum_that_cvxpy_finds() {
    /// From `benchmarks/shape.py`, which builds the design and the penalty itself.
    const OPTIMUM: f64 = 0.187232177761;
    let flags = "--target ClaimNb --exposure Exposure --loss poisson --increasing DrivAge --smoothness 1e-3 \
                 --features VehValue,VehAge,VehBody,Gender,DrivAge --order";
    let order =
        "DrivAge=youngest people,young people,working people,older work. people,old people,oldest people";
    let report = fit(tempfile::tempdir().unwrap().path(), &data("ausprivauto0405.csv"), flags, &[order]);
    assert!((report["objective"].as_f64().unwrap() / OPTIMUM - 1.0).abs() <= 1e-6, "{report}");
}
