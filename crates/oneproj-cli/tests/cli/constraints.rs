//! Constraints in each form. On [`UNIT`], a fit is the projection of (3, 1, -2), which is known by hand.

use crate::support::{Folder, UNIT, assert_close, npy};

const DATA: &str = "data.csv --target y --no-intercept --tol 1e-10";

#[track_caller]
fn assert_fits(folder: &Folder, flags: &str, weights: [f64; 3]) -> Vec<f64> {
    let model = folder.fit(&format!("{DATA} {flags}"));
    assert_close(&model.weights, &weights, 1e-4);
    model.multipliers
}

#[test]
fn requirements_give_signed_multipliers_in_their_order() {
    let flags = "--require 'a <= b' --require '-a <= 100' --require '-1 <= c <= 1'";
    let multipliers = assert_fits(&Folder::with(UNIT), flags, [2.0, 2.0, -1.0]);
    assert_close(&multipliers, &[1.0 / 3.0, 0.0, -1.0 / 3.0], 1e-4);
}

#[test]
fn chains_equalities_and_quoted_names() {
    let folder = Folder::with(UNIT);
    assert_fits(&folder, "--require 'a <= b <= c'", [2.0 / 3.0; 3]);
    assert_fits(&folder, "--require 'A + b + c == 5'", [4.0, 2.0, -1.0]);
    let folder = Folder::with(UNIT.replace("a,b", "floor area,b-1"));
    assert_fits(&folder, "--require '`floor area` = \"b-1\"'", [2.0, 2.0, -2.0]);
}

#[test]
fn a_matrix_means_the_same_in_every_format() {
    let folder = Folder::with(UNIT);
    folder.write("plain.csv", "1,-1,0\n0,0,-1\n");
    folder.write("named.csv", "c,B,a\n0,-1,1\n-1,0,0\n");
    folder.write("labelled.csv", ",a,b,c\norder,1,-1,0\nsign,0,0,-1\n");
    folder.write("A.mtx", "%%MatrixMarket matrix coordinate real general\n2 3 3\n1 1 1\n1 2 -1\n2 3 -1\n");
    folder.write("A.npy", npy("(2, 3)", &[1.0, -1.0, 0.0, 0.0, 0.0, -1.0]));
    folder.write_npz("A.npz", &[("arr_0", folder.read("A.npy"))]);
    folder.write_csr("csr.npz", [2, 3], &[0, 2, 3], &[0, 1, 2], &[1.0, -1.0, -1.0]);
    for file in ["plain.csv", "named.csv", "labelled.csv", "A.mtx", "A.npy", "A.npz", "csr.npz"] {
        let multipliers = assert_fits(&folder, &format!("--constraints {file} --upper 0"), [2.0, 2.0, 0.0]);
        assert_close(&multipliers, &[1.0 / 3.0, 2.0 / 3.0], 1e-4);
    }
}

#[test]
fn a_matrix_may_name_some_features_only_and_requirements_follow_its_rows() {
    let folder = Folder::with(UNIT);
    folder.write("A.csv", "c\n1\n");
    let multipliers =
        assert_fits(&folder, "--require 'a <= 0' --constraints A.csv --lower -1.5", [0.0, 1.0, -1.5]);
    assert_close(&multipliers, &[-0.5 / 3.0, 1.0], 1e-4);
}

#[test]
fn columns_of_a_matrix_skip_those_with_other_roles() {
    let folder = Folder::with("w,a,y,b,o,c\n2,1,3,0,0,0\n2,0,1,1,0,0\n2,0,-2,0,0,1\n");
    folder.write("A.csv", "0,1,0\n");
    assert_fits(&folder, "--weight w --offset o --constraints A.csv --upper 0", [3.0, 0.0, -2.0]);
}

#[test]
fn chosen_features_are_the_columns_of_a_matrix_in_the_order_given() {
    let folder = Folder::with("town,c,b,a,y\nEly,0,0,1,3\nRye,0,1,0,1\nHay,1,0,0,-2\n");
    folder.write("A.csv", "1,0,0\n");
    assert_fits(&folder, "--features a,b,c --constraints A.csv --upper 0", [0.0, 1.0, -2.0]);
}

#[test]
fn limits_are_numbers_infinities_or_files() {
    let folder = Folder::with(UNIT);
    folder.write("I.csv", "1,0,0\n0,1,0\n0,0,1\n");
    folder.write("lower.txt", "-inf\n2\n-1\n");
    folder.write("upper.npy", npy("(3,)", &[0.5, 2.0, f64::INFINITY]));
    assert_fits(&folder, "--constraints I.csv --lower -inf --upper -5e-1", [-0.5, -0.5, -2.0]);
    assert_fits(&folder, "--constraints I.csv --lower -inf --upper inf", [3.0, 1.0, -2.0]);
    assert_fits(&folder, "--constraints I.csv --lower lower.txt --upper upper.npy", [0.5, 2.0, -1.0]);
}

#[test]
fn repeated_and_zero_rows_are_solved() {
    let folder = Folder::with(UNIT);
    folder.write("A.csv", "1,-1,0\n0,0,0\n1,-1,0\n2,-2,0\n");
    for limits in ["--upper 0", "--lower 0 --upper 0"] {
        let multipliers = assert_fits(&folder, &format!("--constraints A.csv {limits}"), [2.0, 2.0, -2.0]);
        assert_close(&[multipliers[0] + multipliers[2] + 2.0 * multipliers[3]], &[1.0 / 3.0], 1e-4);
    }
}

#[test]
fn a_contradiction_is_named_and_leaves_the_old_model() {
    let folder = Folder::with(UNIT);
    folder.write("model", "precious");
    folder.write("A.csv", ",a,b,c\nharmless,0,0,1\ntotal,1,1,0\n");
    let line = format!("linear {DATA} -o model --json --constraints A.csv --upper 1 --require 'a >= b >= 1'");
    let conflict = ["row 2 (total): a + b <= 1", "a >= b", "b >= 1"];
    let run = folder.fail(&line, 3, &conflict);
    assert!(!run.stderr.contains("harmless"), "{run:?}");
    assert_eq!(run.json()["status"], "infeasible");
    assert_eq!(run.json()["conflict"].as_array().unwrap().len(), conflict.len());
}

#[test]
fn a_row_that_cannot_hold_by_itself_is_infeasible() {
    let folder = Folder::with(UNIT);
    folder.write("A.csv", "1,0,0\n0,0,0\n");
    for (flags, words) in [
        ("--constraints A.csv --upper -1", "row 2: 0 <= -1"),
        ("--constraints A.csv --lower 1 --upper 0", "row 1: 1 <= a <= 0"),
        ("--require 'b - b >= 1'", "b - b >= 1"),
        ("--require '1 <= a <= 0'", "a <= 0"),
    ] {
        folder.fail(&format!("linear {DATA} -o model {flags}"), 3, &["infeasible", words]);
    }
}

#[test]
fn constraints_that_do_not_fit_the_data_are_refused() {
    let folder = Folder::with(UNIT.replace("a,", "height,"));
    folder.write("A.csv", "1,0,0\n0,1,0\n");
    folder.write("wide.csv", "1,0,0,0\n");
    folder.write("typo.csv", "hieght,b\n1,1\n");
    folder.write("twice.csv", "b,B\n1,1\n");
    folder.write("nan.npy", npy("(2, 3)", &[0.0, 0.0, 0.0, 0.0, f64::NAN, 0.0]));
    folder.write("one.txt", "1\n");
    for (flags, words) in [
        ("--require 'heigth >= 0'", &["did you mean \"height\"?"][..]),
        ("--require 'y >= 0'", &["no feature is named \"y\""]),
        ("--require 'b * c >= 0'", &["b * c >= 0", "not linear"]),
        ("--require '1e-200*b >= 1'", &["1e-200*b >= 1", "rescale"]),
        ("--constraints A.csv", &["--lower", "--upper"]),
        ("--upper 1", &["--constraints"]),
        ("--constraints wide.csv --upper 0", &["wide.csv", "4 columns", "3 features"]),
        ("--constraints typo.csv --upper 0", &["typo.csv", "did you mean \"height\"?"]),
        ("--constraints twice.csv --upper 0", &["twice.csv", "twice"]),
        ("--constraints nan.npy --upper 0", &["nan.npy", "row 1", "column 1", "NaN"]),
        ("--constraints A.csv --upper nan", &["NaN"]),
        ("--constraints A.csv --upper one.txt", &["one.txt", "1 number", "2 rows"]),
        ("--constraints A.csv --upper 0,5", &["--upper", "0,5"]),
    ] {
        folder.refuse(&format!("linear {DATA} -o model {flags}"), words);
    }
}
