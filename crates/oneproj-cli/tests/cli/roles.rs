//! Rows that are left out, exposures, break points and the order of two classes, in memory and in chunks.

use crate::support::Folder;

const MODES: [&str; 3] = ["", "--chunk-rows 1", "--one-pass --chunk-rows 2"];

/// The `idle` rows, among the `clean` ones, change no prediction.
fn assert_left_out(flags: &str, header: &str, clean: [&str; 2], idle: &str) {
    let folder = Folder::with([header, idle, clean[0], idle, clean[1]].concat());
    folder.write("clean.csv", [header, clean[0], clean[1]].concat());
    for (command, mode) in
        ["linear", "shape --smoothness 0.1"].into_iter().flat_map(|it| MODES.map(|mode| (it, mode)))
    {
        let [with, without] = ["data.csv", "clean.csv"].map(|file| {
            folder.succeed(&format!("{command} {file} --target y {flags} {mode} --test {file} -o model"));
            folder.numbers("apply model clean.csv")
        });
        assert_eq!(with.len(), 4);
        assert!(with.iter().zip(without).all(|(a, b)| (a - b).abs() <= 1e-3 * b), "{command} {flags} {mode}");
    }
}

#[test]
fn rows_that_carry_no_information_are_left_out() {
    let (header, clean) = ("x,w,y\n", ["1,1,1\n2,2,3\n", "3,1,2\n4,1,6\n"]);
    assert_left_out("--weight w --loss gamma", header, clean, "9,0,\n9,0,0\n");
    assert_left_out("--exposure w --loss poisson", header, clean, "9,0,\n9,0,0\n");
    let labels = ["1,1,no\n2,2,yes\n", "3,1,no\n4,1,yes\n"];
    assert_left_out("--weight w --loss logistic", header, labels, "9,0,\n9,0,unknown\n");
    let exposed = ["1,1,1,1\n2,2,2,3\n", "3,1,1,2\n4,1,3,6\n"];
    assert_left_out("--weight w --exposure e --loss poisson", "x,w,e,y\n", exposed, "9,0,,\n");
}

#[test]
fn rows_that_count_must_be_whole() {
    let folder = Folder::with("x,w,y,z\n1,1,1,1\n2,0,3,\n3,1,2,\n");
    for mode in MODES {
        let line = |flags| format!("shape data.csv --features x {flags} {mode} -o model");
        folder.refuse(&line("--target z --weight w"), &["line 4", "missing"]);
        folder.refuse(
            &line("--target y --exposure w --loss poisson"),
            &["line 3", "is 0, yet the target is 3"],
        );
        folder.refuse(&line("--target w --exposure y"), &["log link", "poisson"]);
    }
}

#[test]
fn break_points_go_to_breaks_and_not_to_knots() {
    let folder = Folder::with("x,y\n0,4\n1,2\n2,0\n3,1\n4,2\n");
    for knots in ["x=1,2,3", "x=2,3", "2,3", "x=2.5"] {
        folder.refuse(&format!("shape data.csv --target y --knots {knots} -o model"), &["--breaks"]);
    }
    folder.refuse("shape data.csv --target y --breaks 1,2 -o model", &["age=25,30,60"]);
    folder.succeed("shape data.csv --target y --knots 3,x=4 -o model");
    for mode in MODES {
        folder.succeed(&format!("shape data.csv --target y --breaks x=2 --smoothness 0 {mode} -o model"));
        let fitted = folder.numbers("apply model data.csv");
        assert!(
            fitted.iter().zip([4.0, 2.0, 0.0, 1.0, 2.0]).all(|(a, b)| (a - b).abs() < 1e-6),
            "{fitted:?}"
        );
    }
}

#[test]
fn the_last_of_the_class_order_is_the_event() {
    let folder = Folder::with("x,y\n1,Good\n2,Good\n3,Bad\n4,Good\n5,Bad\n6,Bad\n");
    for command in ["linear --require 'x >= 0'", "shape --increasing x --smoothness 0.1"] {
        let line = |flags: &str| format!("{command} data.csv --target y {flags} -o model");
        for mode in MODES {
            folder.succeed(&line(&format!("--loss logistic --class-order 'Good, Bad' {mode}")));
            let (text, chances) =
                (folder.succeed("apply model data.csv"), folder.numbers("apply model data.csv"));
            assert!(text.lines().last().unwrap().starts_with("Bad,") && chances[5] > 0.6, "{text}");
            folder.refuse(
                &line(&format!("--loss hinge --class-order Good,Poor {mode}")),
                &["line 4", "\"Bad\""],
            );
        }
        folder.refuse(&line("--class-order Good,Bad"), &["--loss logistic"]);
        folder.refuse(&line("--loss logistic --class-order Bad"), &["two labels"]);
    }
}
