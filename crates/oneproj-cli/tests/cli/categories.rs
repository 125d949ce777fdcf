//! `linear` on columns of text and of codes.

use crate::support::{Folder, assert_close};

/// The means of `y` are 1, 2 and 6, and its mean over all rows is 2.625.
const TOWNS: &str = "town,y\nRome,1\nOslo,0\nNew York,6\nOslo,2\nRome,3\nRome,2\nOslo,1\nNew York,6\n";

/// Rows of a number, a code and a word, sorted by the word, the last of which is missing.
fn sorted_rows() -> String {
    let mut random = fastrand::Rng::with_seed(3);
    let row = |row: usize| {
        let (x, code, level) = (random.f64(), random.usize(8..12), row / 100);
        let y = x + (code % 3) as f64 - level as f64 + random.f64();
        format!("{x},{code},{},{y}\n", ["d", "b", "c", ""][level])
    };
    "x,code,word,y\n".to_owned() + &(0..400).map(row).collect::<String>()
}

#[test]
fn each_level_has_a_weight_and_they_sum_to_zero() {
    let folder = Folder::with(TOWNS);
    let model = folder.fit("data.csv --target y --tol 1e-12");
    assert_close(&[model.weights, vec![model.intercept]].concat(), &[3.0, -2.0, -1.0, 3.0], 1e-6);
    assert!(model.multipliers.is_empty());
    folder.succeed("show model --csv weights.csv --html page.html");
    for text in [folder.succeed("show model"), folder.text("weights.csv"), folder.text("page.html")] {
        assert!(
            ["town[New York]", "town[Oslo]", "town[Rome]"].iter().all(|name| text.contains(name)),
            "{text}"
        );
    }
    assert_close(
        &folder.fit("data.csv --target y --no-intercept --tol 1e-12").weights,
        &[6.0, 1.0, 2.0],
        1e-6,
    );
}

#[test]
fn an_equality_that_fixes_a_level_makes_it_the_base() {
    let folder = Folder::with(TOWNS);
    folder.write("A.csv", "town[Oslo]\n2\n");
    for (flags, expected) in [
        ("--require 'town[Oslo] = 0'", [5.0, 0.0, 1.0, 1.0]),
        ("--constraints A.csv --lower 0 --upper 0", [5.0, 0.0, 1.0, 1.0]),
        ("--require 'town[Rome] = 0' --require 'town[Oslo] >= 0'", [4.5, 0.0, 0.0, 1.5]),
        ("--require 'town[Rome] = town[Oslo]'", [3.0, -1.5, -1.5, 3.0]),
    ] {
        let model = folder.fit(&format!("data.csv --target y {flags} --tol 1e-12"));
        assert_close(&[model.weights, vec![model.intercept]].concat(), &expected, 1e-6);
    }
}

#[test]
fn words_and_a_header_name_levels() {
    let folder = Folder::with(TOWNS);
    folder.write("A.csv", "town[Rome],town[Oslo]\n1,-1\n");
    for flags in ["--require 'town[Rome] <= town[Oslo]'", "--constraints A.csv --upper 0"] {
        let model = folder.fit(&format!("data.csv --target y {flags} --tol 1e-12"));
        assert_close(&model.weights, &[3.0, -1.5, -1.5], 1e-6);
        assert_close(&model.multipliers, &[3.0 * 0.5 / 8.0], 1e-6);
    }
    let line = |text| format!("linear data.csv --target y -o other --require '{text}'");
    folder.refuse(&line("town[Roma] <= 0"), &["did you mean \"town[Rome]\""]);
    folder.refuse(&line("town <= 0"), &["one weight for each level", "town[Oslo]"]);
    folder.fail(&line("1 <= town[Rome] <= town[Oslo] <= town[New York]"), 3, &["\"town\" sum to 0"]);
    let flat = folder.run(&line("0 <= town[Rome] <= town[Oslo] <= town[New York]"));
    assert!(flat.stderr.contains("every weight of \"town\" is 0"), "{flat:?}");
}

#[test]
fn what_the_fit_never_saw_gets_the_mean_and_is_counted() {
    let folder = Folder::with(TOWNS);
    folder.fit("data.csv --target y --tol 1e-12");
    folder.write("new.csv", "y,town\n0,Lima\n0,Oslo\n0,\n0,Bern\n");
    assert_close(&folder.numbers("apply model new.csv"), &[2.625, 1.0, 2.625, 2.625], 1e-6);
    for stream in ["", "--stream"] {
        let judged = folder.run(&format!("linear data.csv --target y --test new.csv {stream} -o other"));
        for said in [folder.run("apply model new.csv").stderr, judged.stderr] {
            assert!(
                said.contains("such as \"Lima\", in 2 rows") && said.contains("training row, in 1 row"),
                "{said}"
            );
        }
    }
    folder.write("data.csv", format!("{TOWNS},9\n"));
    folder.fit("data.csv --target y --require 'town[(missing)] - town[Oslo] <= 20' --tol 1e-12");
    assert_close(&folder.numbers("apply model new.csv"), &[30.0 / 9.0, 1.0, 9.0, 30.0 / 9.0], 1e-6);
}

#[test]
fn a_row_without_weight_brings_no_level() {
    let folder = Folder::with("town,w,y\na,1,1\nb,3,5\nc,0,99\n,0,99\n");
    for stream in ["", "--chunk-rows 3"] {
        let model = folder.fit(&format!("data.csv --target y --weight w --tol 1e-12 {stream}"));
        assert_close(&model.weights, &[-2.0, 2.0], 1e-6);
        assert_close(&folder.numbers("apply model data.csv"), &[1.0, 5.0, 4.0, 4.0], 1e-6);
    }
}

#[test]
fn a_stream_finds_levels_that_come_late() {
    let folder = Folder::with(sorted_rows());
    let line = "data.csv --target y --categorical code --require 'word[b] <= word[c]' --tol 1e-12";
    let whole = folder.fit(line);
    assert_eq!(whole.json("categories")[0]["levels"], serde_json::json!(["8", "9", "10", "11"]));
    assert!(whole.weights.len() == 9 && whole.multipliers[0] > 0.0);
    for stream in ["--chunk-rows 50", "--chunk-rows 50 --one-pass", "--chunk-rows 50 --checkpoint state"] {
        let streamed = folder.fit(&format!("{line} {stream}"));
        assert_close(&streamed.weights, &whole.weights, 1e-5);
        assert_eq!(streamed.json("categories"), whole.json("categories"));
    }
}

#[test]
fn a_column_that_cannot_be_coded_is_named() {
    let folder = Folder::with("name,x,gap,y\nAda,1,1,2\nBo,2,,3\nCy,4,2,3\n");
    folder.write("data.svm", "1 1:1\n2 1:2\n");
    for stream in ["", "--stream", "--one-pass"] {
        let refuse = |flags: &str, words| folder.refuse(&format!("linear {flags} {stream} -o model"), words);
        refuse("data.csv --target y --features name,x", &["\"name\"", "each of the 3 rows"]);
        refuse("data.csv --target y --l2 1", &["line 3", "\"gap\" is missing"]);
        refuse("data.csv --target y --categorical nmae", &["--categorical", "did you mean \"name\""]);
        refuse("data.svm --categorical x1", &["LIBSVM"]);
    }
}

#[test]
fn labels_that_differ_only_in_case_get_a_warning_and_no_sql() {
    let folder = Folder::with("x,y\n1,a\n2,A\n3,b\n2,a\n3,A\n1,b\n");
    let fit = folder.run("linear data.csv --target y --loss logistic --l2 1 -o model");
    assert!(fit.stderr.contains("\"y\" has both \"A\" and \"a\""), "{fit:?}");
    folder.refuse("show model --sql query.sql", &["\"probability_A\" and \"probability_a\""]);
    folder.succeed("linear data.csv --target x -o model");
    folder.refuse("show model --sql query.sql --keep Prediction", &["\"Prediction\" and \"prediction\""]);
}
