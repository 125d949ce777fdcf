//! Imports run one way: no modules import each other, directly or round a cycle.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

/// For each module of a folder, the siblings that it names.
type Imports = BTreeMap<String, BTreeSet<String>>;

/// Words, `::` and single marks, without comments and without the unit tests that end a file.
fn tokens(source: &str) -> Vec<String> {
    let code = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let mut spaced = String::new();
    for mark in code.lines().flat_map(|line| line.split("//").next().unwrap().chars().chain([' '])) {
        match mark.is_alphanumeric() || mark == '_' || mark == ':' {
            true => spaced.push(mark),
            false => spaced.extend([' ', mark, ' ']),
        }
    }
    spaced.replace("::", " :: ").split_whitespace().map(String::from).collect()
}

/// Reads one path, or a tree of them in braces, and adds each leaf below `path` to `leaves`.
fn read_tree(tokens: &mut &[String], mut path: Vec<String>, leaves: &mut Vec<Vec<String>>) {
    while let Some(token) = tokens.split_off_first() {
        match token.as_str() {
            "{" => {
                while tokens.first().is_some_and(|token| token != "}") {
                    read_tree(tokens, path.clone(), leaves);
                    let rest = tokens.iter().position(|token| token == "," || token == "}").unwrap();
                    *tokens = &tokens[rest + usize::from(tokens[rest] == ",")..];
                }
                tokens.split_off_first();
                return;
            }
            "crate" => path.clear(),
            "super" => drop(path.pop()),
            "self" => {}
            name => path.push(name.into()),
        }
        if tokens.first().is_none_or(|token| token != "::") {
            break;
        }
        tokens.split_off_first();
    }
    leaves.push(path);
}

/// The full path of everything that the `source` of `module` names through `crate` or `super`.
fn paths(source: &str, module: &[String]) -> Vec<Vec<String>> {
    let (tokens, mut leaves) = (tokens(source), Vec::new());
    let mut rest = &tokens[..];
    while let Some(at) =
        rest.windows(2).position(|pair| matches!(&*pair[0], "crate" | "super") && pair[1] == "::")
    {
        rest = &rest[at..];
        read_tree(&mut rest, module.to_vec(), &mut leaves);
    }
    leaves
}

fn sources(folder: &Path, module: &[String], found: &mut BTreeMap<Vec<String>, String>) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let name = path.file_stem().unwrap().to_str().unwrap();
        let inner = [module, &[name.into()]].concat();
        match name {
            "tests" => {}
            _ if path.is_dir() => sources(&path, &inner, found),
            "lib" | "mod" => drop(found.insert(module.to_vec(), fs::read_to_string(&path).unwrap())),
            _ => drop(found.insert(inner, fs::read_to_string(&path).unwrap())),
        }
    }
}

/// The modules that are left once those that import none of the rest, or that none imports, are taken away.
fn tangled(mut imports: Imports) -> Imports {
    loop {
        let before = imports.clone();
        imports.values_mut().for_each(|named| named.retain(|name| before.contains_key(name)));
        imports.retain(|name, named| !named.is_empty() && before.values().any(|other| other.contains(name)));
        if imports == before {
            return imports;
        }
    }
}

/// The cycles among the modules of each folder. A name that a parent re-exports counts as its child's.
fn cycles(files: &BTreeMap<Vec<String>, String>) -> BTreeMap<String, Imports> {
    let mut homes = BTreeMap::new();
    for (module, source) in files {
        let tokens = tokens(source);
        for at in (0..tokens.len()).filter(|&at| tokens[at] == "use") {
            let mut leaves = Vec::new();
            read_tree(&mut &tokens[at + 1..], module.clone(), &mut leaves);
            for leaf in leaves.into_iter().filter(|leaf| leaf.len() > module.len() + 1) {
                homes.insert([module, &leaf[leaf.len() - 1..]].concat(), leaf);
            }
        }
    }
    let mut folders = BTreeMap::<String, Imports>::new();
    for (module, source) in files {
        for path in paths(source, module) {
            let depth = module.iter().zip(&path).take_while(|(own, other)| own == other).count();
            let home =
                path.get(..=depth).filter(|name| !files.contains_key(*name)).and_then(|name| homes.get(name));
            let named = home.unwrap_or(&path).get(depth);
            if let Some((own, other)) = module.get(depth).zip(named).filter(|(own, other)| own != other) {
                let imports = folders.entry(module[..depth].join("::")).or_default();
                imports.entry(own.clone()).or_default().insert(other.clone());
            }
        }
    }
    let tangles = folders.into_iter().map(|(folder, imports)| (folder, tangled(imports)));
    tangles.filter(|(_, imports)| !imports.is_empty()).collect()
}

fn assert_acyclic(name: &str) {
    let mut files = BTreeMap::new();
    sources(&Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(name).join("src"), &[], &mut files);
    assert!(files.len() > 20, "the sources of {name} were not found");
    let cycles = cycles(&files);
    assert!(cycles.is_empty(), "in {name}, by folder, these modules import each other: {cycles:#?}");
}

#[test]
fn no_modules_of_the_solver_import_each_other() {
    assert_acyclic("oneproj");
}

#[test]
fn no_modules_of_the_models_import_each_other() {
    assert_acyclic("oneproj-models");
}

#[test]
fn a_cycle_is_found_however_it_is_spelt() {
    let tangle = |last: &str| {
        let files = [
            ("", "mod a; mod b; mod c; pub use a::inner::Thing;"),
            ("a", "pub mod inner;"),
            ("a inner", "use crate::{b::{One as Uno, Two}, d};"),
            ("b", "fn f() { super::c::g() }"),
            ("c", last),
        ];
        let module = |name: &str| name.split_whitespace().map(String::from).collect();
        let found = cycles(&files.map(|(name, source)| (module(name), source.into())).into());
        found.into_values().flat_map(Imports::into_keys).collect::<String>()
    };
    assert_eq!(tangle("use crate::a::inner;"), "abc");
    assert_eq!(tangle("use crate::Thing;"), "abc");
    assert_eq!(tangle("use super::{d::Other, b};"), "bc");
    assert_eq!(tangle("/// See [`crate::a`].\npub(crate) fn g() {}"), "");
}
