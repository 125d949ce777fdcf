//! The model file, and what `show` makes of it.

use std::collections::HashMap;

use oneproj_models::Model;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde_json::json;

use crate::support::{Folder, UNIT, assert_close, csv};

/// Written once, by version 0.1.0, and never again: users' old files must keep their meaning.
/// A logistic model of `a,b,y` with the labels `no` and `yes`, under `a <= b` and `b <= 0.5`, which both bind.
const VERSION_1: &[u8] = include_bytes!("../fixtures/linear-version-1.safetensors");

fn with_metadata(change: impl FnOnce(&mut HashMap<String, String>)) -> Vec<u8> {
    let mut metadata = SafeTensors::read_metadata(VERSION_1).unwrap().1.metadata().clone().unwrap();
    change(&mut metadata);
    safetensors::serialize(SafeTensors::deserialize(VERSION_1).unwrap().tensors(), Some(metadata)).unwrap()
}

fn with_key(key: &str, value: &str) -> Vec<u8> {
    with_metadata(|metadata| drop(metadata.insert(key.into(), value.into())))
}

#[test]
fn the_metadata_is_as_documented() {
    let folder = Folder::with("a,y,w\n1,no,1\n2,yes,1\n3,no,2\n");
    let run = folder.run(
        "linear data.csv --target Y --weight w --loss logistic --require 'a >= 0' --seed 7 -o model --json",
    );
    let model = folder.saved("model");
    assert_eq!((&*model.metadata["format_version"], &*model.metadata["kind"]), ("2", "linear"));
    assert_eq!(model.json("columns"), json!({"named": ["a"]}));
    assert_eq!(model.json("roles"), json!({"target": "y", "weight": "w", "offset": null, "exposure": null}));
    assert_eq!(model.json("classes"), json!({"negative": "no", "positive": "yes"}));
    assert_eq!(model.json("constraints"), json!({"rows": 1, "binding": {"0": "a >= 0"}}));
    let settings = model.json("settings");
    assert_eq!((&settings["loss"]["name"], &settings["seed"]), (&json!("logistic"), &json!(7)));
    for (key, value) in model.json("report").as_object().unwrap() {
        assert_eq!(&run.json()[key], value, "{key}");
    }
}

#[test]
fn a_version_1_file_keeps_its_meaning_even_with_keys_from_the_future() {
    let folder = Folder::with("b,a\n0,0\n3,-1\n");
    for bytes in [VERSION_1.to_vec(), with_key("novelty", "[]")] {
        folder.write("model", bytes);
        let printed = folder.succeed("apply model data.csv");
        let rows: Vec<_> = printed.lines().skip(1).map(|line| line.split_once(',').unwrap()).collect();
        assert_eq!((rows[0].0, rows[1].0), ("no", "yes"));
        let chances: Vec<f64> = rows.iter().map(|row| row.1.parse().unwrap()).collect();
        assert_close(&chances, &[0.5, 1.0 / (1.0 + (-1.0_f64).exp())], 1e-9);
        assert!(folder.succeed("show model").contains("b <= 0.5"));
    }
}

/// Like [`VERSION_1`]. The first is the isotonic regression of 1, 3, 2, 6 on `x` = 1 to 4, in which `kind` is
/// constant. The second is from one triplet of `a,b`.
#[test]
fn version_1_files_of_shapes_and_metrics_keep_their_meaning() {
    let folder = Folder::with("x,kind,b,a\n-9,van,0,1\n2.5,van,1,0\n3.5,boat,0,0\nNA,,3,-2\n");
    folder.write("shape", include_bytes!("../fixtures/shape-version-1.safetensors"));
    folder.write("metric", include_bytes!("../fixtures/metric-version-1.safetensors"));
    for (model, expected, shown) in [
        ("shape", [1.0, 2.5, 4.25, 3.0], "binds in 1 of 3 constraints"),
        ("metric", [0.0, 1.0, 0.0, 3.0].map(|b| b * 0.633_291_5), "triplets (1 tuple)"),
    ] {
        let printed = folder.succeed(&format!("apply {model} data.csv"));
        let found: Vec<f64> = printed.lines().skip(1).map(|line| line.parse().unwrap()).collect();
        assert_close(&found, &expected, 1e-6);
        assert!(folder.succeed(&format!("show {model} --html page.html --csv table.csv")).contains(shown));
    }
}

#[test]
fn a_damaged_foreign_or_newer_file_is_refused() {
    let mut flipped = VERSION_1.to_vec();
    flipped[VERSION_1.len() - 3] ^= 1;
    let folder = Folder::with("a,b\n0,0\n");
    for (bytes, words) in [
        (Vec::new(), "not a oneproj model"),
        (UNIT.into(), "not a oneproj model"),
        (with_metadata(HashMap::clear), "not a oneproj model"),
        (with_key("format_version", "2"), "checksum"),
        (with_key("format_version", "3"), "upgrade"),
        (with_key("kind", "forest"), "\"forest\""),
        (with_key("columns", r#"{"named": ["a"]}"#), "damaged"),
        (with_key("classes", "null"), "damaged"),
        (with_key("settings", "{"), "damaged"),
        (VERSION_1[..100].to_vec(), "damaged"),
        (VERSION_1[..VERSION_1.len() - 1].to_vec(), "damaged"),
        (flipped, "checksum"),
    ] {
        folder.write("broken", bytes);
        folder.refuse("show broken", &["broken", words]);
        folder.refuse("apply broken data.csv", &["broken", words]);
    }
    folder.refuse("show absent", &["cannot read absent"]);
}

#[test]
fn any_flipped_bit_of_any_kind_of_model_is_noticed() {
    let folder = Folder::with("a,b,kind,y\n0,1,van,0\n1,3,car,0\n5,2,van,1\n6,0,car,1\n");
    for fit in ["linear --features a,b --require 'a <= b'", "shape --increasing a", "metric --features a,b"] {
        folder.succeed(&format!("{fit} data.csv --target y -o model"));
        let mut bytes = folder.read("model");
        for (at, bit) in (0..bytes.len()).flat_map(|at| (0..8).map(move |bit| (at, 1 << bit))) {
            bytes[at] ^= bit;
            assert!(Model::from_bytes(&bytes).is_err(), "{fit}: byte {at}, bit {bit}");
            bytes[at] ^= bit;
        }
        Model::from_bytes(&bytes).unwrap();
    }
}

#[test]
fn a_file_may_be_rewritten_but_is_edited_only_without_its_checksum() {
    let folder = Folder::with("a,y\n1,2\n2,4\n");
    let (saved, bytes) = (folder.fit("data.csv --target y"), folder.read("model"));
    let rewrite = |change: fn(&mut HashMap<String, String>) -> Option<String>| {
        let mut metadata = saved.metadata.clone();
        change(&mut metadata);
        let tensors = SafeTensors::deserialize(&bytes).unwrap().tensors();
        folder.write("copy", safetensors::serialize(tensors, Some(metadata)).unwrap());
    };
    rewrite(|_| None);
    folder.succeed("show copy");
    rewrite(|metadata| metadata.insert("format_version".into(), "1".into()));
    folder.refuse("show copy", &["checksum"]);
    rewrite(|metadata| metadata.remove("history"));
    folder.refuse("show copy", &["checksum"]);
    rewrite(|metadata| metadata.remove("history").and(metadata.remove("crc32")));
    folder.succeed("show copy");
}

#[test]
fn a_metric_of_more_components_than_features_is_refused_before_they_are_squared() {
    const DIM: usize = 200_000;
    let sound = include_bytes!("../fixtures/metric-version-1.safetensors");
    let mut metadata = SafeTensors::read_metadata(sound).unwrap().1.metadata().clone().unwrap();
    metadata.remove("crc32");
    metadata.insert("dim".into(), DIM.to_string());
    let zeros = vec![0; DIM * 2 * size_of::<f64>()];
    let components = TensorView::new(Dtype::F64, vec![DIM, 2], &zeros).unwrap();
    let folder = Folder::with("");
    folder.write("tall", safetensors::serialize([("components", components)], Some(metadata)).unwrap());
    folder.refuse("show tall --html page.html", &["damaged", "200000 components of 2 features"]);
}

#[test]
fn a_message_shows_the_control_characters_of_a_file_and_sends_none() {
    let folder = Folder::with("0:1\n");
    for bytes in [with_key("kind", "\u{1b}[2J"), with_key("roles", r#"{"offset": "\u001b[2J"}"#)] {
        folder.write("model", bytes);
        assert!(!folder.fail("apply model data.csv", 2, &[r"\u{1b}[2J"]).stderr.contains('\u{1b}'));
    }
}

#[test]
fn a_score_that_overflows_both_ways_is_an_error_and_no_prediction() {
    let folder = Folder::with(format!("a,b,y\n{}", "0,0,0\n1,0,9\n0,1,-9\n1,1,0\n".repeat(3)));
    folder.write("far.csv", "a,b\n1,1\n1e308,1e308\n");
    for fit in ["linear data.csv", "shape data.csv --convex a --concave b"] {
        folder.succeed(&format!("{fit} --target y -o model"));
        folder.refuse("apply model far.csv", &["far.csv, line 3", "the score overflows"]);
    }
}

#[test]
fn show_lists_what_binds_by_name_and_largest_first() {
    let folder = Folder::with(UNIT);
    folder.write("A.csv", "1,-1,0\n0,1,1\n");
    let model =
        folder.fit("data.csv --target y --no-intercept --constraints A.csv --upper 1.5 --require 'c >= 0'");
    let shown = folder.succeed("show model");
    let (_, binding) = shown.split_once("2 of 3 constraints bind").expect(&shown);
    let lines: Vec<&str> = binding.lines().filter(|line| line.contains('=')).collect();
    assert!(lines[0].contains("-0.66") && lines[0].ends_with("c >= 0"), "{shown}");
    assert!(lines[1].contains("0.083") && lines[1].ends_with("row 1: a - b <= 1.5"), "{shown}");

    folder.succeed("show model --csv weights.csv");
    let table = folder.text("weights.csv");
    let rows: Vec<(&str, f64)> = table
        .lines()
        .skip(1)
        .map(|line| line.split_once(',').unwrap())
        .map(|(a, b)| (a, b.parse().unwrap()))
        .collect();
    assert_eq!(rows, ["a", "b", "c"].into_iter().zip(model.weights).collect::<Vec<_>>());
}

#[test]
fn many_dense_rows_cost_the_file_little_beyond_their_multipliers() {
    const WIDTH: usize = 300;
    let folder = Folder::with("");
    folder.write("data.svm", (1..=WIDTH).map(|column| format!("1 {column}:1\n")).collect::<String>());
    let row = |row| (0..WIDTH).map(|column| if row == column { 1.0 } else { 1e-3 }).collect::<Vec<_>>();
    folder.write("A.csv", csv("", (0..WIDTH).map(row)));
    folder.fit("data.svm --no-intercept --constraints A.csv --upper 0");
    assert!(folder.read("model").len() < 40_000);
    let listed = |line| folder.succeed(line).lines().filter(|line| line.contains(" row ")).count();
    assert_eq!((listed("show model"), listed("show model --all")), (20, WIDTH));
}
