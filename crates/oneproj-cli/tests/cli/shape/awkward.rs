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
fn shapes_hold_in_any_units() {
    for (features, targets) in [(1e6, 1e-6), (1e-6, 1e6)] {
        let scaled = |[a, b, _, y]: [f64; 4]| [a * features, b * features, y * targets];
        let folder = Folder::with(csv("a,b,y", sample(300).into_iter().map(scaled)));
        // The data fall along `b`, so the limit binds.
        fit(&folder, &format!("data.csv --target y --slope 'b >= {}'", 0.5 * targets / features));
        folder.write("line.csv", csv("a,b", (-20..=20).map(|at| [0.0, f64::from(at) / 10.0 * features])));
        let line = predictions(&folder, "line.csv");
        assert!(line.is_sorted_by(|low, high| (high - low) / targets >= 0.05 - 1e-9), "{line:?}");
    }
}

#[test]
fn dependent_columns_and_repeated_rows_fit_normally() {
    let plain = fitted("a,b,c,y", sample(300), "--smoothness 0.01 --knots 5");
    assert_close(
        &fitted("a,b,c,y", sample(300).repeat(3), "--smoothness 0.01 --knots 5"),
        &plain.repeat(3),
        1e-3,
    );
    // With straight lines for curves, a column that mixes two free ones adds nothing.
    let [plain, mixed] = ["a,b,c", "a,b,c,mix"].map(|features| {
        let rows = sample(300).into_iter().map(|[a, b, c, y]| [a, b, c, y, a - 2.0 * c + 1.0]);
        fitted("a,b,c,y,mix", rows, &format!("--features {features} --smoothness 0 --knots 2"))
    });
    assert_close(&mixed, &plain, 1e-3);
}

#[test]
fn repeated_shapes_equalities_and_infinite_limits_are_solved() {
    let folder = Folder::with("x,y\n1,1\n2,3\n3,2\n4,6\n");
    for (flags, expected, optimum) in [
        ("--increasing x,x --increasing x[2:3] --slope 'x >= 0'", [1.0, 2.5, 2.5, 6.0], 0.5 / 8.0),
        ("--increasing x --bounds -inf,inf", [1.0, 2.5, 2.5, 6.0], 0.5 / 8.0),
        ("--increasing x --bounds ,5", [1.0, 2.5, 2.5, 5.0], 1.5 / 8.0),
        ("--increasing x --decreasing x", [3.0; 4], 14.0 / 8.0),
        ("--convex x --concave x", [0.9, 2.3, 3.7, 5.1], 4.2 / 8.0),
        ("--slope 'x = 2'", [0.0, 2.0, 4.0, 6.0], 6.0 / 8.0),
    ] {
        let report = fit(&folder, &format!("data.csv --target y --smoothness 0 --tol 1e-10 {flags}"));
        assert_close(&predictions(&folder, "data.csv"), &expected, 1e-4);
        assert!(report["lower_bound"].as_f64().is_some_and(|bound| bound <= optimum), "{flags}: {report}");
    }
}

#[test]
fn every_mark_of_a_missing_value_has_the_one_level_of_its_own() {
    for mark in ["", "NA", "NaN", "null", "?"] {
        let folder = Folder::with(format!("x,kind,y\n1,van,1\n2,van,2\n{mark},van,9\n1,{mark},-4\n"));
        fit(&folder, "data.csv --target y --increasing x --smoothness 0 --tol 1e-10");
        folder.write("new.csv", "x,kind\n,van\n2,\n?,NA\n");
        assert_close(&predictions(&folder, "new.csv"), &[9.0, -3.0, 4.0], 1e-4);
        assert_eq!(folder.run("apply model new.csv").stderr, "");
    }
}

#[test]
fn separable_classes_are_unbounded_without_smoothing() {
    let line = "shape data.csv --target y --loss logistic --increasing x --smoothness 0 -o model";
    Folder::with("x,y\n-2,no\n-1,no\n1,yes\n2,yes\n").fail(line, 4, &["unbounded", "--smoothness"]);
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
    let rows: String = (0..1_000_000).map(|at| row(at % 1000)).collect();
    // A dense basis of its 64 knots would take 512 MB.
    let folder = Folder::with(format!("x,y\n{rows}")).within_megabytes(300);
    fit(&folder, "data.csv --target y --loss logistic --increasing x --knots 64 --threads 2");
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
        ("x,y\n1,1\nn.a.,2\n3,3\n4,4\n", "", &["line 3", "\"n.a.\"", "--missing"]),
    ] {
        Folder::with(table).refuse(&format!("shape data.csv --target y {flags} -o model"), words);
    }
}
