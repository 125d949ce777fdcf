//! `shape`, and what `apply` and `show` do with its models.

use crate::support::{Folder, assert_close, csv, sample};

const FALLING: &str = "x,kind,y\n1,low,1\n2,<b>,3\n3,low,2\n4,,6\n";

fn predictions(folder: &Folder, data: &str) -> Vec<f64> {
    folder.succeed(&format!("apply model {data}")).lines().skip(1).map(|line| line.parse().unwrap()).collect()
}

#[test]
fn without_smoothing_an_increasing_curve_is_the_isotonic_regression() {
    let folder = Folder::with(FALLING);
    let run =
        folder.run("shape data.csv --target y --features x --increasing x --smoothness 0 -o model --json");
    assert_eq!(
        (run.json()["status"].as_str(), run.json()["projections"].as_u64()),
        (Some("converged"), Some(1))
    );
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
fn the_tariff_reproduces_predictions_and_the_page_escapes_names() {
    let folder = Folder::with(FALLING);
    folder.succeed("shape data.csv --target y --loss poisson --interact x,kind --smoothness 0.1 -o model");
    folder.succeed("show model --csv tariff.csv --html page.html");
    let tariff = folder.text("tariff.csv");
    let relativity = |start: &str| -> f64 {
        let line = tariff.lines().find(|line| line.starts_with(start)).expect(start);
        line.rsplit(',').next().unwrap().parse().unwrap()
    };
    let starts = ["(intercept)", "x,x,knot,4,", "kind,kind,missing", "x:kind,x,knot,4,kind,missing"];
    assert_close(&predictions(&folder, "data.csv")[3..], &[starts.map(relativity).iter().product()], 1e-12);
    let page = folder.text("page.html");
    assert!(page.contains("&lt;b&gt;") && !page.contains("<b>") && !page.contains("NaN"));

    folder.write("new.csv", "x,kind\n1,other\n2,other\n");
    assert!(
        folder.run("apply model new.csv").stderr.contains("unseen category, such as \"other\", in 2 rows")
    );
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
