//! Changes to a model file that leave it a safetensors file with JSON in its metadata.
//!
//! The file is unpacked into one tree, a few nodes of that change, and it is packed again without its checksum.

use std::collections::HashMap;

use fastrand::Rng;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde_json::{Value, json};

/// Values at the edges of their types, and those that lead to other branches of the reader.
const NOVELTIES: &str = r#"[
    null, true, false, [], {}, "", "<script>", "\u001b[2J", "=1", "linear", "shape", "metric", "pairs", "labels",
    "classes", "ordered-classes", "quantiles", "number", "boolean", "date", "time", "text",
    0, 1, 2, 3, -1, 40, 1500, 4294967295, 4294967296, 18446744073709551615, 0.5, 5e-324, 1e-300, 3e38, 1e308, -1e308,
    {"numbered": {"first": 1, "count": 2}}, {"numbered": {"first": null, "count": 1}},
    {"negative": "0", "positive": "1"}, {"name": "hinge"}, {"name": "poisson"}, {"name": "squared"},
    {"name": "logistic"}, {"name": "binomial"}, {"name": "negative-binomial", "theta": 2, "estimated": true},
    {"name": "huber", "delta": 1}, {"name": "quantile", "level": 0.5}, {"name": "tweedie", "power": 1.5}
]"#;
/// Larger tensors would not fit in an input.
const MOST_ENTRIES: usize = 4096;

/// `None` leaves the change to the fuzzer's own bytewise mutations.
pub fn of_model(bytes: &[u8], seed: u32) -> Option<Vec<u8>> {
    let rng = &mut Rng::with_seed(seed.into());
    let mut tree = unpack(bytes).filter(|_| rng.u8(..16) > 0)?;
    for _ in 0..rng.u8(1..4) {
        let (other, before) = (pick(&mut tree["metadata"], rng).clone(), shapes(&tree["metadata"]));
        let part = if rng.u8(..5) == 0 { "tensors" } else { "metadata" };
        change(pick(&mut tree[part], rng), other, rng);
        // Most changes of a size would otherwise end at the first comparison with a tensor.
        if part == "metadata" && rng.u8(..4) > 0 {
            for (name, shape) in shapes(&tree["metadata"]).into_iter().filter(|it| !before.contains(it)) {
                let tensors = tree["tensors"].as_object_mut()?;
                tensors.entry(name).or_insert(json!({})).as_object_mut()?.insert("shape".into(), shape);
            }
        }
    }
    pack(&tree)
}

/// The end of a random walk down from `node`.
fn pick<'a>(node: &'a mut Value, rng: &mut Rng) -> &'a mut Value {
    let children = node.as_array().map(Vec::len).or(node.as_object().map(|object| object.len())).unwrap_or(0);
    if children == 0 || rng.u8(..8) == 0 {
        return node;
    }
    let at = rng.usize(..children);
    let child = match node {
        Value::Object(object) => object.values_mut().nth(at).unwrap(),
        array => &mut array[at],
    };
    pick(child, rng)
}

fn change(node: &mut Value, other: Value, rng: &mut Rng) {
    match (rng.u8(..8), &mut *node) {
        (0, _) => *node = other,
        (1..=2, Value::Array(items)) if !items.is_empty() => drop(items.remove(rng.usize(..items.len()))),
        (3..=5, Value::Array(items)) => {
            let item = rng.choice(&*items).cloned().unwrap_or(other);
            items.insert(rng.usize(..=items.len()), item);
        }
        (1..=3, Value::Object(object)) => object.retain(|_, _| rng.u8(..4) > 0),
        (1..=6, Value::Bool(flag)) => *flag = !*flag,
        (1..=2, Value::Number(number)) => {
            *node = json!(number.as_f64().map(|it| it * (4.0 * rng.f64() - 2.0)))
        }
        (3, Value::Number(_)) => *node = json!(rng.u8(..8)),
        (1..=2, Value::String(text)) => text.push(rng.char(..)),
        _ => {
            // Half of the time, a value that the reader takes for one of the same type.
            let (novelties, is_free) = (serde_json::from_str::<Vec<Value>>(NOVELTIES).unwrap(), rng.bool());
            let fits = |it: &Value| is_free || std::mem::discriminant(it) == std::mem::discriminant(node);
            *node = rng.choice(novelties.into_iter().filter(fits).collect::<Vec<_>>()).unwrap();
        }
    }
}

/// The tensors that `metadata` calls for.
fn shapes(metadata: &Value) -> Vec<(String, Value)> {
    let items = |list: &Value| list.as_array().cloned();
    let columns = &metadata["columns"];
    let width =
        items(&columns["named"]).map_or(columns["numbered"]["count"].clone(), |names| json!(names.len()));
    let count = |list: &Value| list.as_array().map_or(0, Vec::len);
    let size = |axis: &Value| match items(&axis["scale"]["knots"]) {
        Some(knots) => knots.len() + count(&axis["specials"]) + 1,
        None => {
            count(&axis["scale"]["levels"]) + count(&axis["scale"]["edges"]) + count(&axis["specials"]) + 2
        }
    };
    let effects = |(at, term): (usize, Value)| {
        (format!("effects.{at}"), items(&term["axes"]).iter().flatten().map(size).collect())
    };
    let multipliers = ("multipliers".into(), json!([metadata["constraints"]["rows"]]));
    match items(&metadata["terms"]) {
        Some(terms) => terms.into_iter().enumerate().map(effects).chain([multipliers]).collect(),
        None if metadata["dim"].is_null() => vec![("weights".into(), json!([width])), multipliers],
        None => vec![("components".into(), json!([metadata["dim"], width]))],
    }
}

fn unpack(bytes: &[u8]) -> Option<Value> {
    let mut tree = json!({"metadata": {}, "tensors": {}});
    let (_, header) = SafeTensors::read_metadata(bytes).ok()?;
    for (key, text) in header.metadata().iter().flatten().filter(|entry| entry.0 != "crc32") {
        tree["metadata"][key] = serde_json::from_str(text).unwrap_or(json!(text));
    }
    for (name, view) in SafeTensors::deserialize(bytes).ok()?.iter() {
        let values: Vec<_> = view.data().as_chunks().0.iter().copied().map(f64::from_le_bytes).collect();
        tree["tensors"][name] = json!({"shape": view.shape(), "values": values});
    }
    Some(tree)
}

/// A tensor's values repeat until they fill its shape.
fn pack(tree: &Value) -> Option<Vec<u8>> {
    let tensor = |(name, tensor): (&String, &Value)| {
        let shape: Vec<usize> = serde_json::from_value(tensor["shape"].clone()).ok()?;
        let count = shape.iter().try_fold(1_usize, |count, &size| count.checked_mul(size))?;
        let values =
            tensor["values"].as_array().into_iter().flatten().map(|it| it.as_f64().unwrap_or(f64::NAN));
        let bytes = values.chain([1.0]).cycle().take(count).flat_map(f64::to_le_bytes);
        (count <= MOST_ENTRIES).then(|| (name.clone(), shape, bytes.collect::<Vec<_>>()))
    };
    let tensors: Vec<_> = tree["tensors"].as_object()?.iter().filter_map(tensor).collect();
    let views = tensors.iter().filter_map(|(name, shape, bytes)| {
        Some((name, TensorView::new(Dtype::F64, shape.clone(), bytes).ok()?))
    });
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    let metadata: HashMap<_, _> =
        tree["metadata"].as_object()?.iter().map(|(key, value)| (key.clone(), text(value))).collect();
    safetensors::serialize(views, Some(metadata)).ok()
}
