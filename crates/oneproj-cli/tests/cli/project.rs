//! `oneproj project`.

use serde_json::Value;

use crate::support::{Folder, assert_close, csv, doubles, gzip, npy};

/// Higham's example, and the two entries of its nearest correlation matrix.
const HIGHAM: &str = "1,1,0\n1,1,1\n0,1,1\n";
const NEAR: f64 = 0.760_689_853;
const FAR: f64 = 0.157_298_106;
const NEAREST: [f64; 9] = [1.0, NEAR, FAR, NEAR, 1.0, NEAR, FAR, NEAR, 1.0];
const NAMED: &str = ",a,b,c\na,1,1,0\nb,1,1,1\nc,0,1,1\n";

/// The report and the numbers of a projection of `data.csv` that must converge.
#[track_caller]
fn project(folder: &Folder, set: &str, flags: &str) -> (Value, Vec<f64>) {
    let line = format!("project {set} data.csv -o out.csv --json {flags}");
    let report: Value = folder.succeed(&line).parse().unwrap();
    assert_eq!(report["status"], "converged", "{report}");
    assert!(report["violation"].as_f64().unwrap() <= 1e-9, "{report}");
    let text = folder.text("out.csv");
    (report, text.split([',', '\n']).filter_map(|cell| cell.parse().ok()).collect())
}

#[test]
fn the_report_has_the_usual_keys_and_the_distance() {
    let folder = Folder::with(HIGHAM);
    let (report, matrix) = project(&folder, "correlation", "");
    assert_close(&matrix, &NEAREST, 1e-8);
    let figures = ["distance", "objective", "projections"].map(|key| report[key].as_f64().unwrap());
    assert_close(&figures, &[0.527_790_46, 0.527_790_46_f64.powi(2) / 2.0, 1.0], 1e-8);
    for key in ["lower_bound", "steps", "passes", "seconds", "phases", "read_seconds"] {
        assert!(report.get(key).is_some(), "{key}");
    }
    assert_eq!(report["warnings"], Value::Array(Vec::new()));
    let text = folder.succeed("project correlation data.csv -o out.npy");
    assert!(text.contains("distance     0.52779046") && text.contains("out.npy"), "{text}");
    assert_eq!(doubles(&folder.read("out.npy")[128..]), matrix);
}

#[test]
fn a_matrix_means_the_same_in_every_format() {
    let (folder, cells) = (Folder::with(HIGHAM), [1.0, 1.0, 0.0, 1.0, 1.0, 1.0, 0.0, 1.0, 1.0]);
    let market = |kind: &str, lines: &str| format!("%%MatrixMarket matrix coordinate real {kind}\n{lines}");
    let lower = "1 1 1\n2 1 1\n2 2 1\n3 2 1\n3 3 1\n";
    folder.write_npz("dense.npz", &[("arr_0", npy("(3, 3)", &cells))]);
    folder.write_csr("sparse.npz", [3, 3], &[0, 2, 5, 7], &[0, 1, 0, 1, 2, 1, 2], &[1.0; 7]);
    let saved = format!("\u{feff}Estimate\n\n{}", NAMED.replace(',', " ; ").replace('1', "1,0"))
        .replace('\n', "\r\n");
    let files = [
        market("symmetric", &format!("3 3 5\n{lower}")).into_bytes(),
        market("general", &format!("3 3 7\n{lower}1 2 1\n2 3 1\n")).into_bytes(),
        npy("(3, 3)", &cells),
        folder.read("dense.npz"),
        folder.read("sparse.npz"),
        gzip(HIGHAM.replace(',', "\t")),
        saved.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        saved.into_bytes(),
    ];
    for set in ["psd", "correlation", "spectral-ball"] {
        folder.write("data.csv", HIGHAM);
        let expected = project(&folder, set, "").1;
        for bytes in &files {
            folder.write("data.csv", bytes);
            assert_eq!(project(&folder, set, "").1, expected, "{}", String::from_utf8_lossy(bytes));
        }
    }
}

#[test]
fn units_do_not_matter() {
    for unit in [1e-6, 1e6] {
        let folder = Folder::with(csv("a,b", [[unit, 2.0 * unit], [2.0 * unit, unit]]));
        folder.write("A.csv", csv("a,b", [[unit, -unit]]));
        for (set, flags, expected) in [
            ("psd", String::new(), [1.5; 4]),
            ("spectral-ball", format!("--radius {}", 2.0 * unit), [0.5, 1.5, 1.5, 0.5]),
            ("polytope", "--constraints A.csv --upper 0".into(), [1.0, 2.0, 1.5, 1.5]),
        ] {
            let found: Vec<f64> = project(&folder, set, &flags).1.iter().map(|cell| cell / unit).collect();
            assert_close(&found, &expected, 1e-9);
        }
        let folder = Folder::with(HIGHAM);
        folder.write("weights.csv", format!("{unit}\n").repeat(3));
        assert_close(&project(&folder, "correlation", "--weights weights.csv").1, &NEAREST, 1e-8);
    }
}

/// With each variable twice, the twins' correlations of 1 stay, and the rest are Higham's.
#[test]
fn repeated_variables_are_no_trouble() {
    let doubled = |cells: &[f64]| (0..36).map(|at| cells[at / 12 * 3 + at % 6 / 2]).collect::<Vec<_>>();
    let cells = doubled(&[1.0, 1.0, 0.0, 1.0, 1.0, 1.0, 0.0, 1.0, 1.0]);
    let (_, matrix) = project(&Folder::with(npy("(6, 6)", &cells)), "correlation", "");
    assert_close(&matrix, &doubled(&NEAREST), 1e-7);
}

#[test]
fn a_polytope_may_have_repeated_and_zero_rows_equalities_and_infinite_limits() {
    let folder = Folder::with("a,b\n3,1\n0,1\n");
    folder.write("A.csv", "1,-1\n0,0\n1,-1\n2,-2\n");
    for (limits, expected) in [
        ("--lower -inf --upper 0", [2.0, 2.0, 0.0, 1.0]),
        ("--lower 0 --upper 0", [2.0, 2.0, 0.5, 0.5]),
        ("--lower -inf --upper inf", [3.0, 1.0, 0.0, 1.0]),
    ] {
        assert_close(
            &project(&folder, "polytope", &format!("--constraints A.csv {limits}")).1,
            &expected,
            1e-9,
        );
    }
    let line = "project polytope data.csv -o out.csv";
    folder.fail(&format!("{line} --constraints A.csv --upper -1"), 3, &["infeasible", "row 2: 0 <= -1"]);
    let run = folder.fail(
        &format!("{line} --require 'a <= 0' --require 'b <= 7' --require 'a >= 1'"),
        3,
        &["a <= 0", "a >= 1"],
    );
    assert!(!run.stderr.contains("b <= 7"), "{run:?}");
}

#[test]
fn a_lower_bound_is_never_above_the_optimum() {
    let optimum = 2.0 * (1.0 - NEAR).powi(2) + FAR * FAR;
    for flags in ["", "--steps 1", "--steps 2", "--tol 1e-2", "--max-time 0"] {
        let report = Folder::with(HIGHAM)
            .run(&format!("project correlation data.csv -o out.csv --json {flags}"))
            .json();
        assert!(report["lower_bound"].as_f64().is_none_or(|bound| bound <= optimum + 1e-9), "{report}");
        assert!(report["objective"].as_f64().unwrap() >= optimum - 1e-9, "{report}");
    }
}

#[test]
fn a_csv_keeps_its_names_and_none_becomes_a_formula() {
    for (table, expected) in [
        (",a,b\na,1,0.5\nb,0.5,1\n", None),
        ("asset,a,b\na,1,0.5\nb,0.5,1\n", None),
        (",7203,6758,9984\n7203,1,0.5,0\n6758,0.5,1,0\n9984,0,0,1\n", None),
        ("a,b\n1,0.5\n0.5,1\n", None),
        ("a,1,0.5\nb,0.5,1\n", None),
        (";\"x, y\";=z\n\"x, y\";1;0,5\n=z;0,5;1\n", Some(",\"x, y\",'=z\n\"x, y\",1,0.5\n'=z,0.5,1\n")),
    ] {
        let folder = Folder::with(table);
        for set in ["psd", "correlation"] {
            project(&folder, set, "");
            assert_eq!(folder.text("out.csv"), expected.unwrap_or(table));
        }
    }
}

#[test]
fn an_asymmetric_matrix_is_symmetrised_with_a_warning_that_gives_the_asymmetry() {
    let folder = Folder::with("1,1,0.125\n1,1,1\n-0.125,1,1\n");
    let (report, matrix) = project(&folder, "correlation", "");
    assert_close(&matrix, &NEAREST, 1e-8);
    assert!(report["warnings"][0].as_str().unwrap().contains("up to 2.50e-1, in row 1, column 3"));
    assert!(
        folder.run("project psd data.csv -o out.csv").stderr.contains("warning: the matrix is not symmetric")
    );
}

#[test]
fn a_triangle_of_zeros_is_mirrored_from_the_other() {
    for (cells, filled) in [("1,0,0\n1,1,0\n0,1,1\n", "lower"), ("1,1,0\n0,1,1\n0,0,1\n", "upper")] {
        let (report, matrix) = project(&Folder::with(cells), "correlation", "");
        assert_close(&matrix, &NEAREST, 1e-8);
        assert!(report["warnings"][0].as_str().unwrap().contains(&format!("the {filled} one was mirrored")));
    }
}

#[test]
fn a_diagonal_that_is_not_one_becomes_one_with_a_warning() {
    let (report, matrix) = project(&Folder::with("4,1,0\n1,0,1\n0,1,-1\n"), "correlation", "");
    assert_close(&matrix, &NEAREST, 1e-8);
    assert_eq!([matrix[0], matrix[4], matrix[8]], [1.0; 3]);
    assert!(report["warnings"][0].as_str().unwrap().contains("differs from 1 by up to 3.00e0"));
}

#[test]
fn a_floor_makes_the_result_positive_definite() {
    for set in ["psd", "correlation"] {
        let (_, m) = project(&Folder::with(HIGHAM), set, "--floor 1e-8");
        let second = m[4] - m[1] * m[1] / m[0];
        let third = m[8] - m[2] * m[2] / m[0] - (m[5] - m[1] * m[2] / m[0]).powi(2) / second;
        assert!(second > 0.1 && (1e-8..1e-7).contains(&third), "Cholesky's pivots: {second}, {third}");
    }
}

#[test]
fn a_floor_within_rounding_still_lifts_a_zero_and_earns_a_warning() {
    let (report, matrix) = project(&Folder::with("1e7,0,0\n0,1,0\n0,0,0\n"), "psd", "--floor 1e-8");
    assert_close(&matrix[8..], &[1e-8], 1e-9);
    assert!(report["warnings"][0].as_str().unwrap().contains("raise it above 1.5e-8"), "{report}");
}

#[test]
fn a_covariance_with_a_zero_variance_is_no_trouble() {
    let valid = "4,0,2\n0,0,0\n2,0,1.1\n";
    let folder = Folder::with(valid);
    assert_eq!(project(&folder, "psd", "").0["distance"], 0.0);
    assert_eq!(folder.text("out.csv"), valid);
    let (_, matrix) = project(&Folder::with("1,0,2\n0,0,0\n2,0,1\n"), "psd", "");
    assert_close(&matrix, &[1.5, 0.0, 1.5, 0.0, 0.0, 0.0, 1.5, 0.0, 1.5], 1e-14);
}

#[test]
fn each_limit_on_a_spectrum_has_its_flag() {
    let folder = Folder::with("3,0\n0,-2\n");
    for (set, flags, [first, second]) in [
        ("psd", "--floor 0.5 --ceiling 2", [2.0, 0.5]),
        ("psd", "--max-trace 1", [1.0, 0.0]),
        ("psd", "--exact-trace 7", [6.0, 1.0]),
        ("spectral-ball", "", [1.0, -1.0]),
        ("spectral-ball", "--radius 2.5", [2.5, -2.0]),
    ] {
        assert_close(&project(&folder, set, flags).1, &[first, 0.0, 0.0, second], 1e-14);
    }
    assert_close(&project(&Folder::with("3,0,4\n"), "spectral-ball", "").1, &[0.6, 0.0, 0.8], 1e-14);
    folder.fail(
        "project psd data.csv -o out.csv --floor 1 --max-trace 1",
        3,
        &["eigenvalues >= 1", "trace <= 1"],
    );
}

#[test]
fn fixed_entries_stay_and_heavy_ones_hardly_move() {
    let (folder, root) = (Folder::with(NAMED), 0.5_f64.sqrt());
    let expected = [1.0, root, 0.0, root, 1.0, root, 0.0, root, 1.0];
    folder.write("marks.csv", ",a,b,c\na,0,0,0\nb,0,0,0\nc,1,0,0\n");
    folder.write("entries.npy", npy("(3, 3)", &[1.0, 1.0, 1e4, 1.0, 1.0, 1.0, 1e4, 1.0, 1.0]));
    folder.write("variables.csv", "name,weight\na,1e6\nb,100\nc,1e6\n");
    assert_close(&project(&folder, "correlation", "--fixed marks.csv").1, &expected, 1e-9);
    for (file, weight) in [("entries.npy", 1.0_f64), ("variables.csv", 1e8)] {
        let (report, matrix) = project(&folder, "correlation", &format!("--weights {file}"));
        assert_close(&matrix, &expected, 1e-4);
        assert_close(&[report["distance"].as_f64().unwrap() / weight.sqrt()], &[2.0 * (1.0 - root)], 1e-4);
    }
}

#[test]
fn fixed_entries_that_cannot_hold_are_infeasible() {
    let folder = Folder::with(NAMED);
    folder.write("marks.csv", "1,1,1\n".repeat(3));
    let line = "project correlation data.csv -o out.csv --fixed marks.csv --json";
    let report = folder.fail(line, 3, &["infeasible", "entry (a, b) = 1", "entry (a, c) = 0"]).json();
    assert_eq!((&report["status"], &report["distance"]), (&"infeasible".into(), &Value::Null));
}

#[test]
fn a_projection_that_has_not_converged_says_so() {
    let folder = Folder::with(HIGHAM);
    for (flag, status) in [("--steps 1", "step_limit"), ("--max-time 0", "time_limit")] {
        let run = folder.run(&format!("project correlation data.csv -o out.csv --json {flag}"));
        assert_eq!((run.code, &run.json()["status"]), (Some(0), &status.into()));
        assert!(run.stderr.contains(status) && run.json()["violation"].as_f64().unwrap() < 1e-12, "{run:?}");
    }
}

#[test]
fn each_row_is_a_point_of_a_polytope_and_so_is_a_lone_column() {
    let folder = Folder::with("a,b\n3,1\n0,1\n");
    let (report, points) = project(&folder, "polytope", "--require 'a <= b'");
    assert_close(&points, &[2.0, 2.0, 0.0, 1.0], 1e-9);
    assert_eq!(report["projections"], 2);
    folder.fail("project polytope data.csv -o out.csv --require 'a <= 0' --require 'a >= 1'", 3, &["a >= 1"]);
    folder.refuse("project polytope data.csv -o out.csv", &["--constraints", "--require"]);

    folder.write("data.csv", "3\n1\n");
    folder.write("A.csv", "1,-1\n");
    assert_close(&project(&folder, "polytope", "--constraints A.csv --upper 0").1, &[2.0, 2.0], 1e-9);
    assert_eq!(folder.text("out.csv").lines().count(), 2);
}

#[test]
fn bad_input_is_refused_and_harms_no_file() {
    let folder = Folder::with(NAMED);
    for (name, contents) in [
        ("out.csv", "old"),
        ("wide.csv", "1,0.5,0\n0.5,1,0\n"),
        ("gap.csv", "1,0.5\nNaN,1\n"),
        ("endless.csv", "1,inf\n0.5,1\n"),
        ("spoilt.csv", "1,0.5,0\n0.5,1,0\n0,O,1\n"),
        ("empty.csv", ""),
        ("moved.csv", ",a,b\nb,0.5,1\na,1,0.5\n"),
        ("negative.csv", "1\n-1\n1\n"),
        ("others.csv", "b,1\na,2\nc,1\n"),
        ("huge.mtx", "%%MatrixMarket matrix coordinate real symmetric\n1000000 1000000 1\n1 1 1\n"),
    ] {
        folder.write(name, contents);
    }
    for (arguments, words) in [
        ("correlation wide.csv", &["wide.csv", "square"][..]),
        ("psd gap.csv", &["gap.csv", "line 2", "column 1"]),
        ("psd endless.csv", &["endless.csv", "line 1", "column 2"]),
        ("spectral-ball spoilt.csv", &["spoilt.csv", "line 3", "column 2", "\"O\""]),
        ("polytope wide.csv --constraints gap.csv --upper 0", &["gap.csv", "line 2", "column 1"]),
        ("psd empty.csv", &["no rows"]),
        ("correlation moved.csv", &["moved.csv", "row 1 is \"b\""]),
        ("correlation data.csv --weights negative.csv", &["variable 2", "-1"]),
        ("correlation data.csv --weights others.csv", &["others.csv", "same order"]),
        ("correlation data.csv --weights wide.csv", &["wide.csv", "2 rows and 3 columns"]),
        ("correlation data.csv --fixed wide.csv", &["wide.csv"]),
        ("correlation data.csv --floor 2", &["between 0 and 1"]),
        ("correlation data.csv --tol 0", &["tol"]),
        ("psd data.csv --floor -1", &["floor"]),
        ("spectral-ball data.csv --radius 0", &["radius"]),
        ("correlation huge.mtx", &["1000000 x 1000000", "GB"]),
        ("psd huge.mtx", &["GB"]),
        ("spectral-ball huge.mtx", &["GB"]),
        ("cube data.csv", &["cube"]),
    ] {
        folder.refuse(&format!("project {arguments} -o out.csv"), words);
    }
    folder.refuse("project psd data.csv -o data.csv", &["overwrite"]);
    folder.refuse("project psd data.csv -o out.xlsx", &[".csv or .npy"]);
}
