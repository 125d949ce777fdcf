//! An ordinary file gives the very same weights as a clean one.

use std::fs::File;

use crate::support::{Folder, assert_close, gzip, npy, npy_of};

const CLEAN: &str = "größe,b,y\n1.5,1200.5,3\n-2.25,0,1\n0,2400,-2\n4,17,0.5\n1,1,1\n";
const FEATURES: [f64; 10] = [1.5, 1200.5, -2.25, 0.0, 0.0, 2400.0, 4.0, 17.0, 1.0, 1.0];
const TARGETS: [f64; 5] = [3.0, 1.0, -2.0, 0.5, 1.0];

fn clean_weights() -> Vec<f64> {
    Folder::with(CLEAN).fit("data.csv --target y --require 'b >= größe'").weights
}

#[test]
fn another_encoding_needs_its_name() {
    let folder = Folder::with(CLEAN.chars().map(|letter| letter as u8).collect::<Vec<_>>());
    folder.refuse("linear data.csv --target y -o model", &["line 1", "--encoding"]);
    assert_eq!(
        folder.fit("data.csv --target y --require 'b >= größe' --encoding windows-1252").weights,
        clean_weights()
    );
}

#[test]
fn tables_as_people_save_them() {
    let utf16 =
        format!("\u{feff}{}", CLEAN.replace(',', "\t")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    let indexed =
        |(row, line)| if row == 0 { format!("\"\",{line}\n") } else { format!("\"{row}\",{line}\n") };
    let texts = [
        CLEAN.replace(',', ";").replace('.', ","),
        CLEAN.replace("1200.5", "\"1,200.5\"").replace("2400", "\"2,400\""),
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")),
        format!("Quarterly figures\n\n{}\n", CLEAN.replace("\n0,", "\n\n0,")),
        CLEAN.replace(',', " , "),
        CLEAN.replace("größe,b,y", "\"Größe\",\"B\",\"Y\""),
        CLEAN.lines().enumerate().map(indexed).collect(),
    ];
    let results = |bytes: &[u8]| {
        let folder = Folder::with(bytes);
        folder.write("triplets.csv", "0,4,1\n4,0,2\n");
        let fits = [
            "linear data.csv --target y --require 'b >= größe'",
            "shape data.csv --target y --increasing größe",
            "metric data.csv --features größe,b --triplets triplets.csv",
        ];
        fits.map(|fit| {
            folder.succeed(&format!("{fit} -o model"));
            folder.succeed("apply model data.csv")
        })
    };
    let expected = results(CLEAN.as_bytes());
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        assert_eq!(results(&bytes), expected, "{}", String::from_utf8_lossy(&bytes));
    }
}

#[test]
fn an_ambiguous_number_needs_the_decimal_flag() {
    let folder = Folder::with("x;y\n1;1,500\n2;3,000\n");
    for (mark, slope) in [("comma", 1.5), ("point", 1500.0)] {
        let model = folder.fit(&format!("data.csv --target y --no-intercept --decimal {mark}"));
        assert_close(&model.weights, &[slope], 1e-5 * slope);
    }
    folder.refuse("linear data.csv --target y -o model", &["data.csv", "1,500", "--decimal"]);
}

#[test]
fn text_may_be_gzipped_or_come_from_standard_input() {
    let (folder, expected) = (Folder::with(CLEAN), clean_weights());
    folder.write("data.csv.gz", gzip(CLEAN));
    assert_eq!(folder.fit("data.csv.gz --target y --require 'b >= größe'").weights, expected);

    let mut command = folder.command("linear - --target y --require 'b >= größe' -o piped");
    assert!(command.stdin(File::open(folder.path("data.csv")).unwrap()).output().unwrap().status.success());
    assert_eq!(folder.saved("piped").weights, expected);
}

#[test]
fn libsvm_and_numpy_files_carry_their_targets_and_number_their_columns() {
    let (folder, expected) = (Folder::with(""), clean_weights());
    let from_one =
        "# a comment\n3 qid:1 1:1.5 2:1200.5\n1 1:-2.25 # another\n-2 2:2400\n0.5 1:4 2:17\n1 1:1 2:1\n";
    folder.write("one.svm", from_one);
    folder.write("zero.svm", from_one.replace(" 1:", " 0:").replace(" 2:", " 1:"));
    folder.write_npz("data.npz", &[("X", npy("(5, 2)", &FEATURES)), ("y", npy("(5,)", &TARGETS))]);
    for arguments in
        ["one.svm --require 'x2 >= x1'", "zero.svm --require 'x1 >= x0'", "data.npz --require 'x1 >= x0'"]
    {
        assert_eq!(folder.fit(arguments).weights, expected, "{arguments}");
    }
    folder.refuse("linear one.svm --weight w -o model", &["one.svm", "--weight"]);
}

#[test]
fn the_constraint_matrix_or_a_flag_gives_the_width_of_libsvm_data() {
    let folder = Folder::with("");
    folder.write("data.svm", "3 1:1\n1 2:1\n");
    folder.write("A.csv", "1,0,-1\n");
    let model = folder.fit("data.svm --no-intercept --l2 0.5 --constraints A.csv --upper 0");
    assert_close(&model.weights, &[1.0, 0.5, 1.0], 1e-2);
    assert_eq!(folder.fit("data.svm --width 5").weights.len(), 5);
    folder.refuse("linear data.svm --width 1 -o model", &["data.svm", "line 2"]);

    // An array's width is its own.
    folder.write_npz("data.npz", &[("X", npy("(5, 2)", &FEATURES)), ("y", npy("(5,)", &TARGETS))]);
    folder.refuse("linear data.npz --constraints A.csv --upper 0 -o model", &["3 columns", "2 features"]);
}

#[test]
fn unusable_arrays_are_refused() {
    let folder = Folder::with("");
    let mut features = FEATURES;
    features[7] = f64::INFINITY;
    for (features, words) in [
        (npy("(5, 2)", &features), &["row", "column", "inf"][..]),
        (npy_of("|O", "(5, 2)", b"\x80\x04N."), &["object"]),
        (npy("(5000000, 2000000)", &FEATURES), &["data.npz"]),
    ] {
        folder.write_npz("data.npz", &[("X", features), ("y", npy("(5,)", &TARGETS))]);
        folder.refuse("linear data.npz -o model", words);
    }
    folder.write("X.npy", npy("(5, 2)", &FEATURES));
    folder.refuse("linear X.npy -o model", &["X.npy", "no targets"]);
}
