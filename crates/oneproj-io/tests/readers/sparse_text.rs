//! LIBSVM and Matrix Market.

use oneproj_io::{read_data, read_matrix};

use crate::*;

fn counting_from(first_index: usize, text: &str) -> Result<Data, String> {
    let mut options = ReadOptions::default();
    options.first_index = Some(first_index);
    read_as(read_data, "file", text, &options)
}

#[test]
fn libsvm_takes_comments_queries_and_any_order() {
    let text = "# made by hand\n-1\n+1 qid:7 3:2e0\t1:.5 # note\r\n\n2.5 2:-1 \n";
    for read in [arrays(text), arrays(gzip(text))] {
        assert_eq!(rows(&read.features), [[0.0, 0.0, 0.0], [0.5, 0.0, 2.0], [0.0, -1.0, 0.0]]);
        assert_eq!(read.labels, Some(Column::Numbers(vec![-1.0, 1.0, 2.5])));
        assert_eq!(read.first_index, Some(1));
        assert!(read.origin.locate(2).ends_with("file, line 5"));
    }
    let unlabelled = arrays("1:1 2:2\n2:3");
    assert_eq!((rows(&unlabelled.features), unlabelled.labels), (vec![vec![1.0, 2.0], vec![0.0, 3.0]], None));
}

#[test]
fn libsvm_counts_from_zero_if_the_file_or_the_model_does() {
    let read = arrays("1 1:5\n1 0:6");
    assert_eq!((rows(&read.features), read.first_index), (vec![vec![0.0, 5.0], vec![6.0, 0.0]], Some(0)));
    let Ok(Data::Arrays(read)) = counting_from(0, "1 1:5") else { panic!() };
    assert_eq!(rows(&read.features), [[0.0, 5.0]]);
    assert_fails(counting_from(1, "1 1:5\n1 0:6"), "line 2: index 0 occurs, but the features count from 1");
}

#[test]
fn libsvm_says_whether_its_first_index_is_known() {
    let stated = "# Column indices are zero-based\n1 1:5";
    assert_eq!(rows(&arrays(stated).features), [[0.0, 5.0]]);
    assert_eq!([stated, "1 0:5", "1 1:5"].map(|text| arrays(text).is_first_index_open), [false, false, true]);
    let mut options = ReadOptions::default();
    options.fitted_first_index = Some(1);
    assert_fails(read_as(read_data, "file", stated, &options), "--first-index");
}

#[test]
fn libsvm_faults_name_the_line() {
    for (line, expected) in [
        ("1 2:x", "\"2:x\" is not index:value"),
        ("1 2:1,5", "\"2:1,5\" is not index:value"),
        ("1 2:nan", "\"2:nan\" is not index:value"),
        ("1 -2:1", "\"-2:1\" is not index:value"),
        ("1 2:1 2:3", "index 2 occurs twice"),
        ("1 99999999999999999999999:1", "the index of"),
        ("1,2 1:1", "the label \"1,2\" is not one finite number"),
        ("2:1", "some lines start with a label and some do not"),
    ] {
        assert_fails(data(format!("1 1:1\n{line}")), &format!("file, line 2: {expected}"));
    }
}

#[test]
fn content_comes_before_the_extension() {
    let options = ReadOptions::default();
    assert!(matches!(read_as(read_data, "a.csv", "1 1:1", &options), Ok(Data::Arrays(_))));
    assert!(matches!(read_as(read_data, "a.svm", "x,y\n1,2", &options), Ok(Data::Table(_))));
    assert!(matches!(read_as(read_data, "a.svm", "1\n-1", &options), Ok(Data::Arrays(_))));
    assert_fails(
        read_as(read_matrix, "a.mtx", "2 2 1\n1 1 5", &options),
        "a.mtx, line 1: this does not describe",
    );
}

fn market(text: &str) -> Result<Vec<Vec<f64>>, String> {
    matrix(format!("%%MatrixMarket matrix {text}")).map(|read| rows(&read.matrix))
}

#[test]
fn market_takes_every_layout_and_symmetry() {
    for (text, expected) in [
        ("coordinate real general\n% note\n\n2 2 3\n2 1 1.5\n1 2 -1\n2 1 1", [[0.0, -1.0], [2.5, 0.0]]),
        ("Coordinate Integer Symmetric\n2 2 2\n1 1 4\n2 1 3", [[4.0, 3.0], [3.0, 0.0]]),
        ("coordinate real skew-symmetric\n2 2 1\n2 1 3", [[0.0, -3.0], [3.0, 0.0]]),
        ("coordinate pattern general\n2 2 1\n1 2", [[0.0, 1.0], [0.0, 0.0]]),
        ("array real general\n2 2\n1\n2\n3\n4", [[1.0, 3.0], [2.0, 4.0]]),
        ("array real symmetric\n2 2\n1\n2\n3", [[1.0, 2.0], [2.0, 3.0]]),
        ("array real skew-symmetric\n2 2\n5", [[0.0, -5.0], [5.0, 0.0]]),
    ] {
        assert_eq!(market(text).unwrap(), expected, "{text}");
    }
}

#[test]
fn market_believes_no_header() {
    for (text, expected) in [
        (
            "coordinate real general\n2 2 9999999999999\n1 1 1",
            "claims 9999999999999 entries, but the file holds 1",
        ),
        ("array real general\n99999999999 99999999999\n1", "but the file holds 1"),
        ("coordinate real general\n9999999999999 2 1\n1 1 1", "claims 9999999999999 rows for 1 entries"),
        ("coordinate real general\n2 2 1\n1 1 1\n2 2 1", "line 4: there are more than the 1 entries"),
        ("coordinate real general\n2 2 1\n0 1 1", "line 3: entry (0, 1) lies outside"),
        (
            "coordinate real general\n2 2 1\n1 1 nan",
            "line 3: \"1 1 nan\" is not a row, a column and a number",
        ),
        ("coordinate real general\n2 2 1\n1 1 inf", "line 3: the entry is inf"),
        ("coordinate real symmetric\n2 2 2\n1 2 1\n2 1 1", "both (2, 1) and (1, 2) are given"),
        ("coordinate real symmetric\n2 3 0", "line 2: a 2 x 3 matrix cannot be symmetric"),
        (
            "coordinate real skew-symmetric\n2 2 1\n1 1 1",
            "line 3: a skew-symmetric matrix has a zero diagonal",
        ),
        ("coordinate complex general\n1 1 1\n1 1 1 1", "line 1: \"complex\" entries cannot be used"),
        ("coordinate real general\n", "ends before its line of sizes"),
    ] {
        assert_fails(market(text), expected);
    }
}
