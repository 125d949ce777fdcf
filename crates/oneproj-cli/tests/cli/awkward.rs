//! Valid data of the kinds that break solvers. Each must give the answer of its well-behaved twin.

use crate::support::{Folder, Saved, assert_close, csv, npy, sample};

const FLAGS: &str = "data.csv --target y --require 'b >= 0' --require 'a <= c'";

fn fit<Row: AsRef<[f64]>>(header: &str, rows: impl IntoIterator<Item = Row>, flags: &str) -> Saved {
    let model = Folder::with(csv(header, rows)).fit(&format!("{FLAGS} {flags}"));
    let (weights, rounding) = (&model.weights, 1e-9 * model.weights[0].abs());
    assert!(weights[1] >= -rounding && weights[0] <= weights[2] + rounding, "{weights:?}");
    model
}

#[track_caller]
fn assert_same_objective(found: f64, expected: &Saved) {
    assert_close(&[found / expected.objective()], &[1.0], 2e-6);
}

fn labelled(rows: usize) -> Vec<[f64; 4]> {
    sample(rows).into_iter().map(|[a, b, c, y]| [a, b, c, f64::from(y > 1.0)]).collect()
}

#[test]
fn the_scale_of_features_and_targets_does_not_matter() {
    let plain = fit("a,b,c,y", sample(300), "");
    for (features, targets) in [(1e6, 1.0), (1e-6, 1.0), (1.0, 1e6), (1.0, 1e-6), (1e-6, 1e6)] {
        let scaled = |[a, b, c, y]: [f64; 4]| [a * features, b * features, c * features, y * targets];
        let model = fit("a,b,c,y", sample(300).into_iter().map(scaled), "");
        assert_same_objective(model.objective() / (targets * targets), &plain);
        let weights: Vec<f64> = model.weights.iter().map(|weight| weight * features / targets).collect();
        assert_close(&weights, &plain.weights, 1e-2);
    }
}

#[test]
fn only_the_proportions_of_weights_matter() {
    let flags = "--loss logistic --l2 0.01";
    let plain = fit("a,b,c,y", labelled(300), flags);
    let heavy = labelled(300).into_iter().map(|[a, b, c, y]| [a, b, c, y, 1e6]);
    let ignored = [[9.0, -9.0, 9.0, 0.0, 0.0]];
    assert_same_objective(
        fit("a,b,c,y,w", heavy.chain(ignored), &format!("{flags} --weight w")).objective(),
        &plain,
    );
}

#[test]
fn sorted_or_repeated_rows_fit_as_shuffled_ones_do() {
    for (mut rows, flags) in [(sample(5000), ""), (labelled(5000), "--loss logistic")] {
        let plain = fit("a,b,c,y", &rows, flags);
        rows.sort_by(|one, other| one[3].total_cmp(&other[3]));
        assert_same_objective(fit("a,b,c,y", &rows, flags).objective(), &plain);
        assert_same_objective(fit("a,b,c,y", rows.repeat(3), flags).objective(), &plain);
    }
}

#[test]
fn constant_repeated_and_dependent_columns_fit_normally() {
    for (rows, flags) in [(sample(300), ""), (labelled(300), "--loss logistic")] {
        let plain = fit("a,b,c,y,d", rows.iter().map(|&[a, b, c, y]| [a, b, c, y, a * b]), flags);
        let padded = rows.iter().map(|&[a, b, c, y]| [a, b, c, y, a * b, a * b, 7.0, 0.0, 2.0 * a * b - 1.0]);
        assert_same_objective(fit("a,b,c,y,d,twin,seven,zero,mix", padded, flags).objective(), &plain);
    }
}

#[test]
fn separable_classes_are_unbounded_until_a_penalty_or_a_constraint_stops_them() {
    let folder = Folder::with("x,y\n-2,no\n-1,no\n1,yes\n2,yes\n");
    let flags = "data.csv --target y --loss logistic";
    let run = folder.fail(&format!("linear {flags} -o model --json"), 4, &["unbounded", "--l2"]);
    assert_eq!(run.json()["status"], "unbounded");
    assert!(folder.fit(&format!("{flags} --l2 0.1")).weights[0] > 0.0);
    assert_close(&folder.fit(&format!("{flags} --require 'x <= 3'")).weights, &[3.0], 1e-5);
}

#[test]
fn separable_classes_get_the_same_advice_from_a_stream() {
    let folder = Folder::with("x,y\n-2,no\n-1,no\n1,yes\n2,yes\n");
    for flag in ["--stream", "--one-pass"] {
        folder.fail(
            &format!("linear data.csv --target y --loss logistic {flag} -o model"),
            4,
            &["unbounded", "--l2"],
        );
    }
}

/// A square matrix of this width would take 800 MB. With so many features, the targets can be met exactly.
#[test]
fn few_rows_of_many_dense_features_need_no_square_matrix() {
    let (mut random, folder) = (fastrand::Rng::with_seed(2), Folder::with("").within_megabytes(200));
    let cells: Vec<f64> = (0..200 * 10_001).map(|_| random.f64() - 0.5).collect();
    let (targets, features) = cells.split_at(200);
    folder.write_npz("data.npz", &[("X", npy("(200, 10000)", features)), ("y", npy("(200,)", targets))]);
    assert!(folder.fit("data.npz --l2 1e-3 --require 'x0 >= 1' --threads 2").weights[0] >= 1.0 - 1e-9);
    assert_close(&folder.numbers("apply model data.npz"), targets, 5e-3);
}

#[test]
fn a_table_without_features_fits_its_intercept() {
    let model = Folder::with("y\n1\n2\n6\n").fit("data.csv --target y");
    assert_close(&[model.intercept], &[3.0], 1e-2);
}

/// Only two weights meet any data, and neither a dense copy nor a square matrix of this width would fit.
#[test]
fn few_rows_of_very_many_features_stay_sparse() {
    let folder = Folder::with("").within_megabytes(200);
    folder.write("data.svm", "3 1:1\n1 200000:1\n".repeat(10_000));
    let model = folder.fit("data.svm --no-intercept --require 'x1 <= x200000' --threads 2");
    assert_close(&[model.weights[0], model.weights[1], model.weights[199_999]], &[2.0, 0.0, 2.0], 1e-2);
}

/// The rates of the two groups are out of order, so the constraint pools them.
#[test]
fn a_million_rows_with_rare_positives() {
    let group = |name, positives: usize| {
        format!("1 {name}:1\n").repeat(positives) + &format!("0 {name}:1\n").repeat(500_000 - positives)
    };
    let folder = Folder::with("");
    folder.write("data.svm", group(1, 2000) + &group(2, 1000));
    let model = folder.fit("data.svm --loss logistic --no-intercept --require 'x1 <= x2'");
    assert_close(&model.weights, &[(0.003_f64 / 0.997).ln(); 2], 1e-2);
}
