//! A run that is killed, or whose disk fails it.

use std::fs::{self, File};
use std::process::{Command, Stdio};
use std::time::Instant;

use super::*;
use crate::support::Run;

const SAVING: &str = "--checkpoint saved --checkpoint-every 0";

#[test]
fn twenty_kills_change_no_bit() {
    let (folder, mut random) = (Folder::with(""), fastrand::Rng::with_seed(8));
    for (rows, model, flags) in [
        (8000, LINEAR, "data.csv --chunk-rows 1000"),
        (8000, SHAPE, "data.csv --chunk-rows 1000"),
        (160_000, LINEAR, "- --chunk-rows 30000"),
    ] {
        folder.write("data.csv", table(&lines(rows)));
        let line = format!("{model} {flags} --target label --loss logistic -o model --threads 2");
        let start = |line: &str| {
            let input = File::open(folder.path("data.csv")).unwrap();
            folder.command(line).stdin(input).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
        };
        let clock = Instant::now();
        assert!(start(&line).wait().unwrap().success());
        let (unbroken, duration, line) = (bits(&folder), clock.elapsed(), format!("{line} {SAVING}"));
        let (mut kills, mut resumed) = (0, 0);
        loop {
            let mut child = start(&line);
            if kills < 20 {
                std::thread::sleep(duration.mul_f64(random.f64()));
                child.kill().unwrap();
            }
            let Some(code) = child.wait().unwrap().code() else {
                (kills, resumed) = (kills + 1, resumed + usize::from(folder.path("saved").exists()));
                continue;
            };
            assert!(code == 0 && bits(&folder) == unbroken, "{line}: exit code {code} after {kills} kills");
            ["saved", "model"].iter().for_each(|name| fs::remove_file(folder.path(name)).unwrap());
            if kills == 20 {
                break;
            }
        }
        assert!(resumed > 0, "{line}: no run left a checkpoint");
    }
}

#[test]
fn a_checkpoint_of_another_run_is_refused() {
    let rows = table(&lines(300));
    let folder = Folder::with(&rows);
    let line = format!("{LINEAR} data.csv --target y -o model --checkpoint saved");
    folder.succeed(&line);
    folder.refuse(&format!("{line} --l2 0.5"), &["saved", "--l2 was 0.0, and is now 0.5", "delete it"]);
    folder.refuse(&format!("{line} --require 'c <= 9'"), &["--require was"]);
    folder.refuse(&line.replace(LINEAR, SHAPE), &["another run"]);
    folder.refuse(&line.replace("saved", "data.csv"), &["would overwrite the input"]);
    folder
        .refuse(&line.replace("-o model", "-o other").replace("saved", "model"), &["no oneproj checkpoint"]);
    folder.write("data.csv", rows.replacen("van", "bus", 1));
    folder.refuse(&line, &["data file 1 was", "checksum"]);

    let piped = |rows: &str| {
        folder.write("data.csv", rows);
        let mut command = folder.command(&line.replace("data.csv", "-").replace("saved", "piped"));
        Run::from(command.stdin(File::open(folder.path("data.csv")).unwrap()).output().unwrap())
    };
    assert_eq!([piped(&rows).code, piped(&rows).code], [Some(0); 2]);
    let run = piped(&table(&lines(301)[1..]));
    assert!(run.code == Some(2) && run.stderr.contains("begins with other rows"), "{run:?}");
}

#[test]
fn a_damaged_checkpoint_leaves_the_model_whole() {
    let folder = Folder::with(table(&lines(300)));
    let line = format!("{SHAPE} data.csv --target y -o model --checkpoint saved");
    folder.succeed(&line);
    let mut whole = folder.read("saved");
    for length in [0, 5, 20, 21, 24, whole.len() / 2, whole.len() - 1] {
        folder.write("saved", &whole[..length]);
        folder.refuse(&line, &["saved", "cut short or damaged"]);
    }
    whole[1000] ^= 1;
    folder.write("saved", &whole);
    folder.refuse(&line, &["cut short or damaged"]);
    folder.write("saved", "oneproj checkpoint 2\n");
    folder.refuse(&line, &["has version 2"]);
}

#[test]
fn a_full_disk_leaves_the_model_and_the_last_checkpoint_whole() {
    let folder = Folder::with(table(&lines(3000)));
    let line = format!("{SHAPE} data.csv --target y --chunk-rows 100 -o model");
    folder.succeed(&line);
    let (model, unbroken, line) = (folder.read("model"), bits(&folder), format!("{line} {SAVING}"));

    // The first saves fit in the limit, and a later one does not.
    let inner = folder.command(&line);
    let mut limited = Command::new("sh");
    limited.args(["-c", "ulimit -f 32; exec \"$@\"", "sh"]).arg(inner.get_program()).args(inner.get_args());
    let run = Run::from(limited.current_dir(folder.path("")).output().unwrap());
    assert!(run.code == Some(2) && run.stderr.starts_with("error: cannot write saved"), "{run:?}");
    assert!(folder.read("model") == model && folder.contents().len() == 3);
    folder.succeed(&line);
    assert!(bits(&folder) == unbroken);
}

/// The file was left by a run on these rows, after its second pass.
#[test]
fn a_checkpoint_of_version_1_resumes() {
    let folder = Folder::with(include_str!("version-1.csv"));
    let line = "linear data.csv --target y --loss logistic --require 'a <= 1' --chunk-rows 2";
    let unbroken = fit(&folder, line);
    folder.write("saved", include_bytes!("version-1.checkpoint"));
    let resumed = fit(&folder, &format!("{line} --checkpoint saved"));
    assert!(resumed["warnings"] == serde_json::json!([]) && resumed["status"] == "converged", "{resumed}");
    assert!(gap(&resumed["objective"], &unbroken["objective"]) < 1e-12);
}
