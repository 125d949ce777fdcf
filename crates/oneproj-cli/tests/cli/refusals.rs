//! Bad data, flags and paths: each ends with code 2, names its cause, and touches no file.

use crate::support::{Folder, UNIT};

#[test]
fn bad_data_is_located() {
    for (table, flags, words) in [
        ("x,y\n", "", &["no rows"][..]),
        ("x,y\n1,1\nNA,2\n3,3\n", "", &["line 3", "x", "missing"]),
        ("x,y\n1,1\n2,?\n3,3\n", "", &["line 3", "y", "missing"]),
        ("x,y\n1,a\n2,\n3,b\n", "--loss logistic", &["line 3", "y", "missing"]),
        ("x,y\n1,1\n2,2\ninf,3\n", "", &["line 4", "x"]),
        ("x,y\n1,1\n2,2\n3,3\n4,4\n5o,5\n6,6\n", "", &["line 6", "5o"]),
        ("x,town,y\n1,Ely,1\n2,Rye,2\n", "", &["town", "Ely", "--features"]),
        ("x,y\n1,no\n2,yes\n", "", &["\"no\"", "logistic"]),
        ("x,y,w\n1,1,1\n\n2,2,-1\n", "--weight w", &["line 4", "weight", "-1"]),
        ("x,y,w\n1,1,0\n2,2,0\n", "--weight w", &["every weight is zero"]),
        ("x,y,e\n1,1,1\n2,2,0\n", "--loss poisson --exposure e", &["line 3", "exposure", "positive"]),
        ("x,y\n1,1\n2,-3\n", "--loss poisson", &["line 3", "-3"]),
        ("x,y\n1,0\n2,1\n", "--loss gamma", &["line 2", "gamma"]),
        ("x,y\n1,a\n2,a\n", "--loss logistic", &["one class only", "\"a\""]),
        ("x,y,w\n1,a,1\n2,b,0\n", "--loss logistic --weight w", &["one class only", "\"a\""]),
        ("x,y\n1,0\n2,1\n3,2\n", "--loss hinge", &["line 4", "\"2\" is a third label"]),
        ("y\n1\n", "--no-intercept", &["no features"]),
    ] {
        let line = format!("linear data.csv --target y {flags} -o model --trace trace.csv --json");
        Folder::with(table).refuse(&line, &[words, &["data.csv"]].concat());
    }
}

#[test]
fn columns_must_exist_and_have_one_role() {
    let folder = Folder::with("size,price\n1,2\n2,3\n");
    folder.refuse("linear data.csv -o model", &["--target", "price"]);
    folder.refuse("linear data.csv --target prise -o model", &["prise", "price"]);
    folder.refuse("linear data.csv --target price --offset Price -o model", &["--target", "--offset"]);
    folder.refuse("linear data.csv --target price --features price -o model", &["--features", "in use"]);
    folder.refuse("linear data.csv --target price --width 3 -o model", &["--width", "LIBSVM"]);
    folder.write("twins.csv", "a,a,y\n1,2,3\n");
    folder.refuse("linear twins.csv --target y -o model", &["twins.csv", "rename"]);
    folder.write("twins.csv", "a,a,y\n1,1,3\n");
    folder.refuse("linear twins.csv --target y --require 'a >= 0' -o model", &["two features", "rename"]);
    folder.refuse("linear absent.csv --target price -o model", &["absent.csv"]);
}

#[test]
fn bad_held_out_rows_are_located_too() {
    let folder = Folder::with("x,y\n1,a\n2,b\n3,a\n");
    for (table, words) in [("x,y\n1,a\n2,c\n", &["line 3", "third label"][..]), ("z,y\n1,a\n", &["\"x\""])] {
        folder.write("test.csv", table);
        let line = "linear data.csv --target y --loss logistic --test test.csv -o model";
        folder.refuse(line, &[words, &["test.csv"]].concat());
    }
}

/// The data file does not exist, so each of these was noticed before any reading.
#[test]
fn bad_flags_are_refused_first() {
    let folder = Folder::with(UNIT);
    for (flags, words) in [
        ("--delta 2", "--delta belongs to --loss huber"),
        ("--loss huber --quantile 0.1", "--quantile belongs to --loss quantile"),
        ("--loss poisson --power 1.5", "--power belongs to --loss tweedie"),
        ("--loss huber --delta -1", "delta must be positive"),
        ("--loss quantile --quantile 1", "between 0 and 1"),
        ("--loss tweedie --power 3", "from 1 to 2"),
        ("--loss logit", "logistic"),
        ("--l2 -1e-3", "not negative"),
        ("--l2 nan", "finite"),
        ("--tol -inf", "tol must"),
        ("--steps 0", "at least 1"),
        ("--steps -1", "--steps"),
        ("--max-time -1", "time limit"),
        ("--threads 5000", "--threads"),
        ("--method newton", "primal-dual"),
        ("--method projected --project-every 0", "at least 1"),
        ("--project-every 5", "only the method projected"),
    ] {
        folder.refuse(&format!("linear absent.csv --target y -o model {flags}"), &[words]);
    }
}

#[test]
fn an_unwritable_output_is_noticed_first() {
    let folder = Folder::with(UNIT);
    for (flags, words) in [
        ("-o nowhere/model", "nowhere/model: its folder does not exist"),
        ("-o nowhere/", "its folder does not exist"),
        ("-o .", "it is a folder"),
        ("-o data.csv/model", "cannot write data.csv/model"),
        ("-o model --trace nowhere/trace.csv", "cannot write nowhere/trace.csv"),
        ("-o model --trace ./model", "two outputs"),
        ("-o -", "not a file name"),
    ] {
        folder.refuse(&format!("linear absent.csv --target y {flags}"), &[words]);
    }
}

#[test]
fn no_output_may_overwrite_an_input() {
    let folder = Folder::with(UNIT);
    folder.fit("data.csv --target y");
    folder.write("other.csv", UNIT);
    for line in [
        "linear data.csv --target y -o ./data.csv",
        "linear data.csv --target y -o model --trace data.csv",
        "linear data.csv --target y --test other.csv -o other.csv",
        "linear data.csv --target y --constraints other.csv --upper 0 -o other.csv",
        "linear data.csv --target y --constraints data.csv --upper other.csv -o other.csv",
        "apply model data.csv -o data.csv",
        "show model --csv model",
    ] {
        folder.refuse(line, &["would overwrite the input"]);
    }
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink("data.csv", folder.path("link")).unwrap();
        folder.refuse("linear data.csv --target y -o link", &["would overwrite the input"]);
    }
    if cfg!(target_os = "linux") {
        let data = std::fs::File::open(folder.path("data.csv")).unwrap();
        let run = folder.command("linear - --target y -o data.csv").stdin(data).output().unwrap();
        assert_eq!((run.status.code(), folder.text("data.csv")), (Some(2), UNIT.into()));
    }
}

#[test]
fn an_absurd_width_is_refused_with_its_size() {
    let folder = Folder::with("");
    folder.write("data.svm", "1 1:1\n2 4000000000:1\n");
    folder.refuse("linear data.svm -o model", &["data.svm", "4000000000", "GB"]);
}
