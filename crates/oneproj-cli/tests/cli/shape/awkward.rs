//! Valid data of the kinds that break solvers, and data that is not valid.

use super::{fit, predictions};
use crate::support::{Folder, assert_close, csv, npy, sample};

const FLAGS: &str = "data.csv --target y --increasing a,b --concave c --tol 1e-9";

/// The predictions for the rows that were fitted.
fn fitted<Row: AsRef<[f64]>>(header: &str, rows: impl IntoIterator<Item = Row>, flags: &str) -> Vec<f64> {
    let folder = Folder::with(csv(header, rows));
    fit(&folder, &format!("{FLAGS} {flags}"));
    predictions(&folder, "data.csv")
}

#[test]
fn the_units_of_features_targets_and_weights_do_not_matter() {
    let plain = fitted("a,b,c,y", sample(300), "");
    for (features, targets) in [(1e6, 1e-6), (1e-6, 1e6)] {
        let scaled = |[a, b, c, y]: [f64; 4]| [a * features, b * features, c * features, y * targets, 1e6];
        let found = fitted("a,b,c,y,w", sample(300).into_iter().map(scaled), "--weight w");
        assert_close(&found.iter().map(|value| value / targets).collect::<Vec<_>>(), &plain, 1e-3);
    }
}

#[test]
fn sorted_rows_and_constant_or_repeated_columns_fit_as_clean_ones_do() {
    let mut rows: Vec<_> = sample(1000).into_iter().zip(fitted("a,b,c,y", sample(1000), "")).collect();
    rows.sort_by(|one, other| one.0[3].total_cmp(&other.0[3]));
    let (rows, plain): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
    assert_close(&fitted("a,b,c,y", &rows, ""), &plain, 1e-3);
    let padded = rows.iter().map(|&[a, b, c, y]| [a, b, c, y, 7.0, a]);
    assert_close(&fitted("a,b,c,y,constant,again", padded, "--convex constant"), &plain, 0.15);
}

#[test]
fn libsvm_and_numpy_files_give_the_table_s_model() {
    let rows = sample(60);
    let folder = Folder::with(csv("a,b,c,y", &rows));
    folder.write(
        "data.svm",
        rows.iter().map(|[a, b, c, y]| format!("{y} 1:{a} 2:{b} 3:{c}\n")).collect::<String>(),
    );
    let (features, targets): (Vec<_>, Vec<_>) = rows.iter().map(|&[a, b, c, y]| ([a, b, c], y)).unzip();
    let arrays = [("X", npy("(60, 3)", features.as_flattened())), ("y", npy("(60,)", &targets))];
    folder.write_npz("data.npz", &arrays);
    fit(&folder, "data.csv --target y --increasing b");
    let expected = predictions(&folder, "data.csv");
    for (file, column) in [("data.svm", "x2"), ("data.npz", "x1")] {
        fit(&folder, &format!("{file} --increasing {column} --test {file}"));
        assert_eq!(predictions(&folder, file), expected, "{file}");
    }
    // A last column that never occurs is constant, so it changes nothing.
    fit(&folder, "data.svm --increasing x2,x4 --width 4");
    assert_close(&predictions(&folder, "data.svm"), &expected, 1e-3);
}

#[test]
fn separable_classes_and_a_level_without_claims_have_finite_effects() {
    let folder = Folder::with(csv("x,kind,y", (0..60).map(|at| [at, at / 20, at / 30].map(f64::from))));
    fit(&folder, "data.csv --target y --loss logistic --features x --increasing x");
    let chances = predictions(&folder, "data.csv");
    assert!(chances[25] < 0.5 && chances[35] > 0.5, "{chances:?}");
    fit(&folder, "data.csv --target y --loss poisson --features kind --categorical kind");
    let rate = predictions(&folder, "data.csv")[0];
    assert!(0.0 < rate && rate < 0.2, "{rate}");
}

#[test]
fn a_million_rows_with_rare_positives() {
    let mut random = fastrand::Rng::with_seed(3);
    let mut row =
        |x: u32| format!("{x},{}\n", u8::from(random.f64() < 0.001 + 0.004 * f64::from(x) / 1000.0));
    let folder =
        Folder::with("x,y\n".to_owned() + &(0..1_000_000).map(|at| row(at % 1000)).collect::<String>());
    fit(&folder, "data.csv --target y --loss logistic --increasing x");
    folder.write("new.csv", "x\n250\n500\n750\n");
    assert_close(&predictions(&folder, "new.csv"), &[0.002, 0.003, 0.004], 3e-4);
}

#[test]
fn bad_rows_are_located() {
    for (table, flags, words) in [
        ("x,y\n", "", &["no rows"][..]),
        ("x,y\n1,a\n2,a\n", "--loss logistic", &["one class only"]),
        ("x,y\n1,1\n2,-1\n", "--loss poisson", &["line 3", "-1"]),
        ("x,y,w\n1,1,1\n2,1,-2\n", "--weight w", &["line 3", "weight"]),
        ("x,y\n1,1\ninf,2\n", "", &["line 3", "inf"]),
        ("x,y\n1,1\n2,\n", "", &["line 3", "missing"]),
        ("x,y\n1,1\nn/a,2\n3,3\n4,4\n", "", &["line 3", "\"n/a\"", "empty the cell"]),
    ] {
        Folder::with(table).refuse(&format!("shape data.csv --target y {flags} -o model"), words);
    }
}
