//! Bad input to `metric`.

use crate::support::Folder;

const DATA: &str = "a,b,y\n0,1,p\n1,3,p\n5,2,q\n6,0,q\n";

#[test]
fn labels_that_teach_nothing_are_refused() {
    for (table, words) in [
        ("a,y\n1,p\n2,p\n", "one class only"),
        ("a,y\n1,1\n2,1.0\n", "one class only"),
        ("a,y\n1,p\n2,q\n3,r\n", "a class of its own"),
        ("a,y\n1,p\n1,p\n1,q\n", "no feature varies"),
        ("a,y\n1,p\nNaN,p\n1,q\n", "line 3"),
        ("a,y\n1e308,p\n-1e308,p\n1,q\n", "too large"),
        ("a,y\n", "no rows"),
    ] {
        for flag in ["", "--stream"] {
            Folder::with(table).refuse(&format!("metric data.csv --target y -o model {flag}"), &[words]);
        }
    }
}

#[test]
fn flags_out_of_range_or_out_of_place_are_refused() {
    let folder = Folder::with(DATA);
    folder.write("t.csv", "anchor,positive,negative\n0,1,2\n");
    folder.succeed("linear data.csv --target a --features b -o line");
    for (flags, words) in [
        ("--l2 0", "positive"),
        ("--dim 0", "at least 1"),
        ("--dim 3", "only 2 features"),
        ("--loss squared", "hinge"),
        ("--offset a", "--offset"),
        ("--weight a --triplets t.csv", "column named weight"),
        ("--triplets t.csv --pairs t.csv", "cannot be used with"),
        ("--stream --triplets t.csv", "must be in memory"),
        ("--stream --test t.csv", "does not keep"),
        ("--stream --offset a", "offset"),
        ("--stream --dim 3", "only 2 features"),
        ("--prior line", "oneproj metric wrote"),
        ("--triplets t.csv --trace t.csv", "overwrite"),
    ] {
        folder.refuse(&format!("metric data.csv --target y -o model {flags}"), &[words]);
    }
}

#[test]
fn a_bad_tuple_is_named_by_its_line() {
    let folder = Folder::with(DATA);
    for (flag, table, words) in [
        ("triplets", "anchor,positive,negative\n0,1,2\n\n0,1,4\n", ["line 4", "index 4 is out of range"]),
        ("triplets", "anchor,positive,negative\n0,-1,2\n", ["line 2", "positive is -1"]),
        ("triplets", "anchor,positive,negative\n0.5,1,2\n", ["line 2", "whole number"]),
        ("triplets", "anchor,positive,negative,weight\n0,1,2,-3\n", ["line 2", "weight is -3"]),
        ("triplets", "anchor,positive,negative,weight\n0,1,2,0\n", ["t.csv", "every weight is zero"]),
        ("triplets", "anchor,positive,negative,weights\n0,1,2,1\n", ["t.csv", "\"weights\""]),
        ("triplets", "first,second,similar\n0,1,1\n", ["t.csv", "\"anchor\""]),
        ("pairs", "first,second,similar\n0,1,1\n0,2,0\n", ["line 3", "+1 or -1"]),
        ("pairs", "first,second,similar\n0,1,1\n4,2,-1\n", ["line 3", "index 4 is out of range"]),
        ("pairs", "first,second,similar\n0,1,1\n", ["t.csv", "every pair is similar"]),
    ] {
        folder.write("t.csv", table);
        folder.refuse(&format!("metric data.csv --target y --{flag} t.csv -o model"), &words);
    }
}

#[test]
fn a_matrix_of_a_million_rows_and_columns_is_refused_with_its_size() {
    let lines: String = (1..=1_000_000).map(|row| format!("{} {row}:1\n", row % 2)).collect();
    Folder::with(lines).refuse("metric data.csv -o model", &["1000000 features", "GB of memory"]);
}
