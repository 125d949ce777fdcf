//! Runs the commands that the README and the pages under `docs/` show.
//!
//! Each page has a folder of its own, in which the commands of its `sh` blocks run in order. The inputs that
//! they name come from [`files`]. A synopsis with placeholders belongs in a `text` block.

mod files;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::support::{Folder, Run};

/// What may run beside `oneproj`, to prepare its input. Installers and benchmarks may not.
const HELPERS: [&str; 5] = ["cat", "echo", "gzip", "head", "printf"];

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn calls_oneproj(line: &str) -> bool {
    line.split('|').any(|part| part.trim_start().starts_with("oneproj "))
}

/// The lines of a page that are to be run.
fn commands(page: &str) -> Vec<String> {
    let (page, mut commands) =
        (page.replace("\\\n", " ").replace("cargo run --profile demo --", "oneproj"), Vec::new());
    for block in page.split("```").skip(1).step_by(2) {
        let (language, body) = block.split_once('\n').unwrap();
        let is_run = |line: &&str| {
            let first = line.split_whitespace().next().unwrap_or_default();
            calls_oneproj(line) || HELPERS.contains(&first) || (first.contains('=') && first == line.trim())
        };
        match language {
            "sh" => commands.extend(body.lines().filter(is_run).map(String::from)),
            "text" => {}
            _ => assert!(!body.lines().any(calls_oneproj), "commands belong in an sh block:\n{body}"),
        }
    }
    commands
}

fn pages(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let found = paths.flat_map(|path| if path.is_dir() { pages(&path) } else { vec![path] });
    found.filter(|path| path.extension() == Some("md".as_ref())).collect()
}

#[test]
fn every_command_in_the_manual_runs() {
    let binary = Path::new(env!("CARGO_BIN_EXE_oneproj"));
    let path = format!("{}:{}", binary.parent().unwrap().display(), env::var("PATH").unwrap());
    let (mut count, mut failures) = (0, Vec::new());
    for page in pages(&root().join("docs")).into_iter().chain([root().join("README.md")]) {
        let commands = commands(&fs::read_to_string(&page).unwrap());
        count += commands.iter().filter(|line| calls_oneproj(line)).count();
        let (folder, script) = (Folder::with(""), commands.join("\n"));
        script.split([' ', '\n', '=', '"', '<']).for_each(|word| files::provide(&folder, word));
        let mut shell = Command::new("sh");
        shell.args(["-exc", &script]).env("PATH", &path).current_dir(folder.path(""));
        let run = Run::from(shell.output().unwrap());
        failures.extend((run.code != Some(0)).then(|| format!("{}:\n{}", page.display(), run.stderr)));
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    assert!(count >= 10, "only {count} commands were found");
}
