//! An old model predicts what it did, and loses nothing by being read and saved.

use std::collections::BTreeMap;

use oneproj::{Loss, Method, Status};
use oneproj_models::Model;
use safetensors::SafeTensors;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::fixture;
use crate::support::{Folder, assert_close, npy};

/// Between them, these have every key and tensor that version 1 can write.
const MODELS: [&str; 10] = [
    "linear",
    "linear-array",
    "linear-counts",
    "linear-libsvm",
    "shape",
    "shape-classes",
    "shape-tariff",
    "metric",
    "metric-labels",
    "metric-pairs",
];

fn model(name: &str) -> Vec<u8> {
    fixture(&format!("{name}-version-1.safetensors"))
}

#[track_caller]
fn assert_predicts(name: &str, data: impl AsRef<[u8]>, expected: &[f64]) {
    let folder = Folder::with(data);
    folder.write("model", model(name));
    assert_close(&folder.numbers("apply model data.csv"), expected, 1e-9);
    folder.succeed("show model --all --html page.html --csv table.csv");
}

fn logistic(score: f64) -> f64 {
    1.0 / (1.0 + (-score).exp())
}

/// Equalities pinned the weights of each.
#[test]
fn linear_models() {
    // The mean is `e exp(o + a / 2 - b + 1)`. The fit also had a column of weights.
    assert_predicts("linear-counts", "e,b,o,a\n1,1,0,0\n3,0,0.5,1\n", &[1.0, 3.0 * 2f64.exp()]);
    // The weights of the indices 0 to 3 are 1, -2, 0.5 and 3, and the labels are -1 and 1.
    assert_predicts("linear-libsvm", "0 1:1\n0 2:2 3:1\n", &[-1.0, logistic(-2.0), 1.0, logistic(4.0)]);
    assert_predicts("linear-array", npy("(2, 2)", &[1.0, 0.0, 3.0, 2.0]), &[2.0, 4.0]);
}

/// The expected values were worked out in NumPy from the tensors, by the rule in the manual.
#[test]
fn shape_models() {
    // `a` has straight tails and `b` flat ones. `b` and `kind` had missing values, `grade` is ordered, and `zone`
    // holds codes. There are lattices over `b,kind` and over `a,b,grade`.
    let rows = [
        ("1.5,0.5,van,low,10,0,1", 1.826_117_261_98),
        ("-2,9,car,high,20,0.5,2", 7.013_751_215_59),
        ("6,,,mid,20,0,0.5", 11.257_076_127_8),
        (",2.5,boat,top,30,-1,1", 1.125_296_595_95),
        ("3,-1,car,,,0,1", 2.756_782_510_14),
    ];
    let table = format!("a,b,kind,grade,zone,o,e\n{}\n", rows.map(|row| row.0).join("\n"));
    assert_predicts("shape-tariff", table, &rows.map(|row| row.1));

    // From LIBSVM rows that count from 1, with the labels 0 and 1 and an upper bound of 0.9.
    let expected = [[0.0, 0.472_122_229_812], [1.0, 0.842_609_893_67], [0.0, 0.262_117_255_054], [1.0, 0.9]];
    assert_predicts("shape-classes", "0\n0 1:3.5 2:0.5\n0 2:2\n0 1:9 2:-9\n", expected.as_flattened());
}

/// Unit rows are mapped to columns of `components`.
#[test]
fn metrics() {
    let expected = [-3.353_622_390_7, 0.460_490_480_4, 0.361_316_468_0, 2.543_722_010_3];
    assert_predicts("metric-labels", "c,b,a\n0,0,1\n1,0,0\n", &expected);
    assert_predicts("metric-pairs", "a,b\n0,1\n", &[0.681_309_749_0, 0.036_512_423_1]);
    let Ok(Model::Metric(pairs)) = Model::from_bytes(&model("metric-pairs")) else { panic!("no metric") };
    assert_eq!(pairs.threshold(), Some(1.25));
}

#[test]
fn a_report_shows_the_figures_that_its_file_has() {
    let folder = Folder::with("");
    let show = |bytes: &[u8]| {
        folder.write("model", bytes);
        folder.succeed("show model").split_whitespace().collect::<Vec<_>>().join(" ")
    };
    let old = model("linear-counts");
    assert!(["algorithm", " gap ", "exact repairs"].iter().all(|label| !show(&old).contains(label)));

    let mut metadata = SafeTensors::read_metadata(&old).unwrap().1.metadata().clone().unwrap();
    let added = r#"{"algorithm":"newton/active-set","gap":2.5e-9,"exact_repairs":7,"#;
    metadata.insert("report".into(), metadata["report"].replacen('{', added, 1));
    let new = safetensors::serialize(SafeTensors::deserialize(&old).unwrap().tensors(), Some(metadata));
    let shown = show(&Model::from_bytes(&new.unwrap()).unwrap().to_bytes().unwrap());
    for line in ["algorithm newton/active-set", "gap 2.5e-9", "exact repairs 7"] {
        assert!(shown.contains(line), "{shown}");
    }
}

/// All that a file holds, but for what tells of its writer.
fn contents(bytes: &[u8]) -> Value {
    let metadata = SafeTensors::read_metadata(bytes).unwrap().1.metadata().clone().unwrap();
    let parsed = |(key, text): (String, String)| (key, text.parse().unwrap_or(Value::String(text)));
    let mut all: BTreeMap<String, Value> = metadata.into_iter().map(parsed).collect();
    all.retain(|key, _| !["written_by", "format_version", "crc32"].contains(&key.as_str()));
    for (name, tensor) in SafeTensors::deserialize(bytes).unwrap().iter() {
        all.insert(format!("tensor {name}"), json!([tensor.shape(), tensor.data()]));
    }
    json!(all)
}

/// `new` may have more keys, at any depth.
fn assert_within(old: &Value, new: Option<&Value>, path: &str) {
    match (old, new) {
        (Value::Object(old), Some(Value::Object(new))) => {
            old.iter().for_each(|(key, old)| assert_within(old, new.get(key), &format!("{path}, {key}")));
        }
        (Value::Array(old), Some(Value::Array(new))) if old.len() == new.len() => {
            old.iter().zip(new).for_each(|(old, new)| assert_within(old, Some(new), path));
        }
        _ => assert_eq!(Some(old), new, "{path}"),
    }
}

/// Predictions would not show every loss: most keys have a default, which a renamed one would quietly take.
#[test]
fn no_key_is_renamed_or_dropped() {
    for name in MODELS {
        let saved = match Model::from_bytes(&model(name)).unwrap() {
            Model::Metric(metric) => metric.sharing_sample(true).into(),
            other => other,
        };
        let saved = saved.to_bytes().unwrap();
        assert_within(&contents(&model(name)), Some(&contents(&saved)), name);
    }
}

#[test]
fn every_loss_method_and_status_keeps_its_name() {
    fn assert_survive<T: Serialize + DeserializeOwned>(names: Value) {
        assert_eq!(json!(serde_json::from_value::<Vec<T>>(names.clone()).unwrap()), names);
    }
    assert_survive::<Loss>(json!([
        {"name": "squared"}, {"name": "huber", "delta": 2.0}, {"name": "quantile", "level": 0.25}, {"name": "logistic"},
        {"name": "hinge"}, {"name": "poisson"}, {"name": "gamma"}, {"name": "tweedie", "power": 1.25},
    ]));
    assert_survive::<Method>(json!(["block", "primal-dual", "smoothed", "epoch", "projected"]));
    assert_survive::<Status>(json!(["converged", "step_limit", "time_limit", "interrupted"]));
}
