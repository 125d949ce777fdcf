//! The report, the trace, limits, and the demo.

use crate::support::{Folder, assert_close, csv, sample};

const FIT: &str = "linear data.csv --target y --loss logistic --l2 0.01 --require 'b >= 0' -o model";

fn labelled() -> Folder {
    Folder::with(csv("a,b,c,y", sample(500).into_iter().map(|[a, b, c, y]| [a, b, c, f64::from(y > 1.0)])))
}

#[test]
fn json_is_one_object_with_every_key_and_nothing_else_is_printed() {
    let run = labelled().run(&format!("{FIT} --json"));
    assert_eq!((run.code, &*run.stderr), (Some(0), ""));
    let report = run.json();
    let keys = "algorithm exact_repairs gap lower_bound objective passes phases projections read_seconds seconds \
                status steps violation warnings";
    assert!(report.as_object().unwrap().keys().eq(keys.split(' ')), "{report}");
    assert_eq!((report["status"].as_str(), report["projections"].as_u64()), (Some("converged"), Some(1)));
    let phases = report["phases"].as_object().unwrap().values().map(|seconds| seconds.as_f64().unwrap());
    assert_close(&[phases.sum()], &[report["seconds"].as_f64().unwrap()], 1e-9);
}

#[test]
fn held_out_quality_is_of_the_test_rows_with_their_weights() {
    let folder = Folder::with("x,y,w\n0,1,1\n1,3,1\n");
    folder.write("test.csv", "w,y,x\n3,6,2\n1,4,3\n");
    let line = "linear data.csv --target y --weight w --test test.csv -o model";
    let test = &folder.run(&format!("{line} --json")).json()["test"];
    let figures = ["rows", "loss", "rmse", "mae"].map(|key| test[key].as_f64().unwrap());
    assert_close(&figures, &[2.0, 1.5, 3.0_f64.sqrt(), 1.5], 1e-3);
    assert!(folder.succeed(line).contains("RMSE 1.73"));

    // Rows of one class only are still encoded as the training rows were.
    let folder = Folder::with("x,y\n-1,a\n1,b\n");
    for (rows, accuracy, auc) in [("2,b\n1,a\n-1,b\n-2,a\n", 0.5, Some(0.75)), ("-1,a\n", 1.0, None)] {
        folder.write("test.csv", format!("x,y\n{rows}"));
        let report = folder
            .run("linear data.csv --target y --loss logistic --l2 1 --test test.csv -o model --json")
            .json();
        assert_eq!(
            (report["test"]["accuracy"].as_f64(), report["test"]["auc"].as_f64()),
            (Some(accuracy), auc)
        );
    }
}

#[test]
fn the_trace_has_each_step_and_ends_on_the_returned_point() {
    let folder = labelled();
    let report = folder.run(&format!("{FIT} --json --trace trace.csv")).json();
    let trace = folder.text("trace.csv");
    let lines: Vec<Vec<&str>> = trace.lines().map(|line| line.split(',').collect()).collect();
    assert_eq!(lines[0], ["step", "passes", "seconds", "objective", "gap", "violation", "projections"]);
    assert_eq!(Some(lines.len() as u64 - 2), report["steps"].as_u64());
    assert!(lines.iter().all(|line| line.len() == 7));
    assert_eq!(lines.last().unwrap()[3].parse().ok(), report["objective"].as_f64());
}

#[test]
fn a_run_that_a_limit_stops_is_feasible_saved_and_says_so() {
    for (flags, status, steps) in [
        ("--steps 1", "step_limit", 1),
        ("--max-time 0", "time_limit", 1),
        ("--method primal-dual --steps 300 --batch 8 --radius 5", "step_limit", 300),
        ("--method smoothed --steps 300 --no-intercept", "step_limit", 300),
    ] {
        let folder = labelled();
        let run = folder.run(&format!("{FIT} --json {flags}"));
        assert_eq!(run.code, Some(0), "{flags}: {run:?}");
        assert_eq!(
            (run.json()["status"].as_str(), run.json()["steps"].as_u64()),
            (Some(status), Some(steps))
        );
        assert!(run.stderr.contains(status) && run.json()["projections"] == 1, "{run:?}");
        assert!(folder.saved("model").weights[1] >= -1e-12);
    }
}

#[test]
fn the_seed_decides_the_bits() {
    let folder = labelled();
    let weights = |flags: &str| {
        folder.succeed(&format!("{FIT} --threads 2 {flags}"));
        folder.saved("model").weights
    };
    assert_eq!(weights(""), weights(""));
    let stochastic = |seed| weights(&format!("--method primal-dual --steps 200 --batch 4 --seed {seed}"));
    assert_eq!(stochastic(1), stochastic(1));
    assert_ne!(stochastic(1), stochastic(2));
}

#[test]
fn the_demo_bears_out_its_story_and_writes_nothing() {
    let folder = Folder::with("");
    let story = folder.succeed("demo");
    let (free, constrained) = story.split_once("constraints that forbid this").expect(&story);
    assert!(free.matches('*').count() > 3 && !constrained.contains('*'), "{story}");
    let losses: Vec<f64> =
        story.lines().filter_map(|line| line.split_once("log-loss ")?.1.parse().ok()).collect();
    assert!(losses[1] < losses[0] && story.contains("converged"), "{story}");
    assert_eq!(folder.contents().len(), 1);
}

#[test]
fn a_held_out_loss_that_overflows_leaves_a_model_that_opens() {
    let folder = Folder::with("x,y\n0,1\n1,3\n2,7\n3,20\n");
    folder.write("test.csv", "x,y\n1,3\n99999,1\n");
    for job in ["linear", "shape --convex x"] {
        let run =
            folder.run(&format!("{job} data.csv --target y --loss poisson --test test.csv -o model --json"));
        assert!(run.code == Some(0) && run.json()["test"].get("loss").unwrap().is_null(), "{run:?}");
        assert!(folder.succeed("show model --html page.html").contains("loss inf"), "{job}");
        assert_eq!(folder.numbers("apply model data.csv").len(), 4);
    }
}
