//! The states of version 1 survive being read and written.

use std::collections::BTreeMap;

use oneproj::stream::Sums;
use serde::Deserialize;

use super::*;

/// Any MessagePack.
#[derive(Debug, Deserialize)]
#[serde(untagged)]
enum Tree {
    Map(BTreeMap<Key, Tree>),
    List(Vec<Tree>),
    Leaf(serde_json::Value),
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(untagged)]
enum Key {
    Name(String),
    Hash(u64),
    Hashes([u64; 2]),
}

fn assert_within(old: &Tree, new: Option<&Tree>, path: &str) {
    match (old, new) {
        (Tree::Map(old), Some(Tree::Map(new))) => {
            old.iter().for_each(|(key, old)| assert_within(old, new.get(key), &format!("{path}, {key:?}")));
        }
        (Tree::List(old), Some(Tree::List(new))) if old.len() == new.len() => {
            old.iter().zip(new).for_each(|(old, new)| assert_within(old, Some(new), path));
        }
        (Tree::Leaf(old), Some(Tree::Leaf(new))) if old == new => {}
        _ => panic!("{path}: {old:?} became {new:?}"),
    }
}

fn assert_survives<S: Serialize + DeserializeOwned>(state: &[u8]) {
    let again = encode(&decode::<S>(state).unwrap()).unwrap();
    assert_within(&decode(state).unwrap(), Some(&decode(&again).unwrap()), std::any::type_name::<S>());
}

/// The states in one of the files that the command line's tests resume from.
fn states(name: &str) -> Vec<Vec<u8>> {
    let path =
        format!("{}/../oneproj-cli/tests/fixtures/{name}-version-1.checkpoint", env!("CARGO_MANIFEST_DIR"));
    Header::parse(&std::fs::read(path).unwrap()).unwrap().passes.into_iter().map(|pass| pass.state).collect()
}

/// Resuming would not show every loss: an optional field that is renamed is read as absent, without an error.
#[test]
fn no_field_of_version_1_is_renamed_or_dropped() {
    for name in ["once-dense", "once-sparse", "once-shape"] {
        assert_survives::<Partial>(&states(name)[0]);
    }
    for name in ["metric-dense", "metric-sparse"] {
        assert_survives::<Digest>(&states(name)[0]);
        assert!(
            decode::<Digest>(&states(name)[0]).unwrap().moments.is_some(),
            "{name} has no moments to check"
        );
    }
    let [schema, evaluations @ .., _] = &states("shape")[..] else { panic!("too few passes") };
    assert_survives::<Schema>(schema);
    evaluations.iter().for_each(|sums| assert_survives::<Sums>(sums));
}
