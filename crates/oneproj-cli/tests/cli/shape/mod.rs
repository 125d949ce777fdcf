//! `shape`, and what `apply` and `show` do with its models.

mod awkward;
mod losses;
mod tariff;

use serde_json::Value;

use crate::support::{Folder, assert_close, csv, sample};

const FALLING: &str = "x,kind,y\n1,low,1\n2,<b>,3\n3,low,2\n4,,6\n";

/// The report of a fit of the file `model`, which must converge with one projection.
#[track_caller]
fn fit(folder: &Folder, arguments: &str) -> Value {
    let report: Value = folder.succeed(&format!("shape {arguments} -o model --json")).parse().unwrap();
    assert!(report["status"] == "converged" && report["projections"] == 1, "{arguments}: {report}");
    report
}

/// The last column of what `model` predicts: the value or the probability.
fn predictions(folder: &Folder, data: &str) -> Vec<f64> {
    let printed = folder.succeed(&format!("apply model {data}"));
    printed.lines().skip(1).map(|line| line.rsplit(',').next().unwrap().parse().unwrap()).collect()
}

#[test]
fn without_smoothing_an_increasing_curve_is_the_isotonic_regression() {
    let folder = Folder::with(FALLING);
    fit(&folder, "data.csv --target y --features x --increasing x --smoothness 0");
    folder.write("new.csv", "X\n-9\n2\n3\n3.5\n99\nNA\n");
    assert_close(&predictions(&folder, "new.csv"), &[1.0, 2.5, 2.5, 4.25, 6.0, 3.0], 1e-9);
    assert!(folder.succeed("show model").contains("binds in 1 of 3 constraints, from 2 to 3"));
}

#[test]
fn the_chosen_smoothness_finds_lines_through_noise() {
    let folder = Folder::with(csv("a,b,c,y", sample(3000)));
    folder.succeed("shape data.csv --target y -o model");
    folder.write("new.csv", "a,b,c\n0.5,0.5,0\n-0.5,0,0.8\n0.9,-0.9,0\n");
    assert_close(&predictions(&folder, "new.csv"), &[1.5, 0.4, 3.7], 0.2);
}

#[test]
fn ranges_slopes_and_bounds_hold_against_the_data() {
    // Concave and then convex, with a fall in the middle: the opposite of all that is asked.
    let folder =
        Folder::with(csv("x,y", (0..=40).map(|at| f64::from(at) / 4.0).map(|x| [x, (0.6 * x).sin()])));
    folder.write("line.csv", csv("x", (-20..=60).map(|at| [f64::from(at) / 4.0])));
    let steps = |values: &[f64]| values.windows(2).map(|pair| pair[1] - pair[0]).collect::<Vec<_>>();

    fit(&folder, "data.csv --target y --slope 'x >= 0.5'");
    let rises = steps(&predictions(&folder, "line.csv"));
    assert!(rises.iter().all(|&rise| rise >= 0.125 - 1e-9), "{rises:?}");

    fit(&folder, "data.csv --target y --convex x[:5] --concave x[5:]");
    let bends = steps(&steps(&predictions(&folder, "line.csv")));
    assert!(bends[..39].iter().all(|&bend| bend >= -1e-9) && bends[40..].iter().all(|&bend| bend <= 1e-9));

    let report = fit(&folder, "data.csv --target y --bounds -0.5,0.25 --concave x[:5]");
    let bounded = predictions(&folder, "line.csv");
    let ends = [f64::min, f64::max].map(|pick| bounded.iter().copied().reduce(pick).unwrap());
    assert_close(&ends, &[-0.5, 0.25], 1e-9);
    assert!(report["warnings"].to_string().contains("training range only"));
}

#[test]
fn a_lattice_of_thousands_of_effects_is_monotone_and_one_of_a_trillion_is_refused() {
    let rows = sample(4000).into_iter().map(|[a, b, c, y]| [a, b, c, a * b, y + 3.0 * a * b]);
    let folder = Folder::with(csv("a,b,c,d,y", rows));
    fit(
        &folder,
        "data.csv --target y --features a,b,c --interact a,b,c --knots 12 --increasing a,b --tol 1e-4",
    );
    let lines = (0..400).map(|at| [at / 100, at / 20 % 5, at % 20].map(f64::from));
    folder.write(
        "grid.csv",
        csv("c,a,b", lines.map(|[c, a, b]| [c / 2.0 - 0.8, a / 2.0 - 1.1, b / 8.0 - 1.2])),
    );
    let grid = predictions(&folder, "grid.csv");
    assert!(
        grid.chunks(20).all(|line| line.is_sorted_by(|a, b| *a <= b + 1e-9)) && grid[99] > grid[80] + 0.5
    );
    folder
        .refuse("shape data.csv --target y --interact a,b,c,d --knots 1000 -o model", &["e12 effects", "GB"]);
}

#[test]
fn wrong_shapes_are_refused_with_their_cause() {
    let (folder, fit) = (Folder::with(FALLING), "shape data.csv --target y -o model");
    for (flags, words) in [
        ("--increasing kidn", "did you mean \"kind\""),
        ("--increasing kind", "needs an order"),
        ("--order kind=low", "line 3"),
        ("--convex x[3:1]", "two rising numbers"),
        ("--bounds 3,1", "the lower one first"),
        ("--interact x", "two or more"),
        ("--knots x=1", "at least 2"),
    ] {
        folder.refuse(&format!("{fit} {flags}"), &[words]);
    }
    folder.fail(&format!("{fit} --decreasing x --slope 'x >= 1'"), 3, &["x decreasing", "x slope >= 1"]);
}
