//! Matrices and vectors in delimited text.

use oneproj_io::read_vector;

use crate::*;

#[test]
fn names_are_optional_on_either_side() {
    let names = |list: Option<Vec<String>>| list.unwrap_or_default().join(" ");
    for (text, row_names, column_names) in [
        ("1,0.5\n-2,4", "", ""),
        ("1;0,5\n-2;4", "", ""),
        ("# saved by numpy, today\n1.0e+00 5.0e-01\n-2.0e+00 4.0e+00\n", "", ""),
        ("Correlations\n\n1,0.5,\n-2,4,", "", ""),
        ("a,b\n1,0.5\n-2,4", "", "a b"),
        ("r,1,0.5\ns,-2,4", "r s", ""),
        (",a,b\nr,1,0.5\ns,-2,4", "r s", "a b"),
        ("asset,a,b\nr,1,0.5\ns,-2,4", "r s", "a b"),
        (",0,1\n0,1,0.5\n1,-2,4", "0 1", "0 1"),
        ("day,a,b\n2024-01-31,1,0.5\n2024-02-29,-2,4", "2024-01-31 2024-02-29", "a b"),
        ("\"a\",\"b\"\n\"r\",1,0.5\n\"s\",-2,4", "r s", "a b"),
    ] {
        let read = matrix(text).unwrap();
        assert_eq!(rows(&read.matrix), [[1.0, 0.5], [-2.0, 4.0]], "{text}");
        assert_eq!([names(read.row_names), names(read.column_names)], [row_names, column_names], "{text}");
    }
}

#[test]
fn no_row_or_column_of_a_matrix_is_lost() {
    assert_eq!(rows(&matrix("0,1\n1,0").unwrap().matrix), [[0.0, 1.0], [1.0, 0.0]]);
    assert_eq!(rows(&matrix("0.0,1,2\n1,0,1").unwrap().matrix), [[0.0, 1.0, 2.0], [1.0, 0.0, 1.0]]);
    for (text, expected) in [
        ("0,1,2\n1,0,1", "file, line 1: 0, 1, 2, ... may be a row of numbers or the column names"),
        ("name,2019,2020\nfirst,1,-1", "file, line 1: a word and then years"),
        ("1,x,3\n4,5,6\n7,8,9", "file, line 1, column 2: \"x\" is not a number"),
        ("#DIV/0!,2\n4,5\n7,8", "file, line 1, column 1: \"#DIV/0!\" is not a number"),
        (",0.5\n0.5,1", "file, line 1, column 1: the value is missing"),
        ("1,,3\n4,,6", "file, line 1, column 2: the value is missing"),
        ("1,2\n3,inf", "file, line 2, column 2: the value is infinite"),
        ("1 1:2", "this is LIBSVM data"),
    ] {
        assert_fails(matrix(text), expected);
    }
}

#[test]
fn codes_name_the_rows_and_columns_of_a_matrix() {
    for corner in ["", "ticker"] {
        let read = matrix(format!("{corner},7203,0700,9984\n7203,1,0,0\n0700,0,1,0\n9984,0,0,1")).unwrap();
        assert_eq!(rows(&read.matrix), [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]]);
        assert_eq!(read.row_names.unwrap(), ["7203", "0700", "9984"]);
        assert_eq!((read.column_names.unwrap().len(), &*read.corner), (3, corner));
    }
}

#[test]
fn the_layout_follows_the_entries() {
    assert!(matrix("1,0,0,0\n0,0,0,0").unwrap().matrix.is_sparse());
    assert!(!arrays("1 1:1 2:2").features.is_sparse());
}

#[test]
fn a_vector_is_a_column_or_a_row() {
    for text in [
        "1.5\n-inf\n2\nInf",
        "1.5,-Infinity,2,+inf",
        "1.5 -Inf 2 Infinity\n",
        "1,5\n-inf\n2\ninf",
        "lower\n1.5\n-inf\n2\ninf",
        "Bounds\nlower\n1.5\n-inf\n2\ninf",
        "# 4 bounds\n1.5\n-inf\n2\ninf",
        "\"\",\"x\"\n\"1\",1.5\n\"2\",-Inf\n\"3\",2\n\"4\",Inf",
        "%%MatrixMarket matrix array real general\n4 1\n1.5\n-inf\n2\nInfinity",
        "%%MatrixMarket matrix coordinate real general\n1 4 4\n1 4 inf\n1 1 1.5\n1 2 -inf\n1 3 2",
    ] {
        assert_eq!(vector(text), Ok(vec![1.5, f64::NEG_INFINITY, 2.0, f64::INFINITY]), "{text}");
    }
    assert_eq!(vector("0\n1\n2"), Ok(vec![0.0, 1.0, 2.0]));
    assert_eq!(read_as(read_vector, "file", "1,5\n2,5", &with_decimal(',')), Ok(vec![1.5, 2.5]));
}

#[test]
fn a_vector_has_no_gaps() {
    for (text, expected) in [
        ("1\nNaN\n2", "file, line 2, column 1: the value is missing"),
        ("n/a\n1\n2", "line 1, column 1: the value is missing"),
        ("about 5\n1\n2", "\"about 5\" is not a number"),
        ("#REF!\n1\n2", "\"#REF!\" is not a number"),
        ("x,1,2", "\"x\" is text"),
        ("1,5\n2,5", "this is a 2 x 2 matrix"),
    ] {
        assert_fails(vector(text), expected);
    }
}
