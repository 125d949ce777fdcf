//! Files, which are read as often as a fit needs.

use super::*;
use crate::support::assert_close;

#[track_caller]
fn assert_as_in_memory(folder: &Folder, whole: &str, streamed: &str, tolerance: f64) {
    let (best, found) = (fit(folder, whole), fit(folder, streamed));
    assert!(found["status"] == "converged" && found["projections"] == 1, "{streamed}: {found}");
    assert!(gap(&found["objective"], &best["objective"]) <= tolerance, "{streamed}: {found} and {best}");
    assert!(found["violation"].as_f64().unwrap() <= 1e-9);
    let bound = found["lower_bound"].as_f64();
    assert!(
        bound.is_some_and(|bound| bound <= best["objective"].as_f64().unwrap()),
        "{streamed}: {found} and {best}"
    );
}

#[test]
fn sorted_rows_reach_the_optimum_of_every_loss() {
    let folder = Folder::with(table(&sorted(lines(3000))));
    for task in [
        "y",
        "y --l2 0.1 --no-intercept",
        "y --loss huber --weight w",
        "y --loss quantile --quantile 0.8",
        "label --loss logistic --weight w",
        "label --loss hinge --l2 0.01",
        "count --loss poisson --offset y",
        "count --loss tweedie",
    ] {
        let line = format!("{LINEAR} data.csv --target {task}");
        assert_as_in_memory(&folder, &line, &format!("{line} --chunk-rows 400"), 2e-6);
    }
}

#[test]
fn a_shape_model_has_the_knots_and_the_smoothness_of_a_fit_in_memory() {
    let folder = Folder::with(table(&sorted(lines(12_000))).replace(",0.50,", ",,"));
    for task in ["y --weight w --interact a,kind", "label --loss logistic --bounds 0.01,0.99"] {
        let line = format!("{SHAPE} data.csv --target {task}");
        let predictions = |flags: &str| -> Vec<f64> {
            fit(&folder, &format!("{line} {flags}"));
            let printed = folder.succeed("apply model data.csv");
            printed.lines().skip(1).map(|line| line.rsplit(',').next().unwrap().parse().unwrap()).collect()
        };
        assert_close(&predictions("--chunk-rows 1000"), &predictions(""), 2e-3);
        assert_as_in_memory(&folder, &line, &format!("{line} --chunk-rows 1000"), 2e-6);
    }
}

#[test]
fn several_files_are_matched_by_name() {
    let lines = lines(600);
    let folder = Folder::with(table(&lines));
    let reversed = |line: &str| line.split(',').rev().collect::<Vec<_>>().join(";") + "\n";
    folder.write("none.csv", HEADER);
    folder.write("one.csv", table(&lines[..200]));
    folder.write("two.csv", table(&lines[200..]).lines().map(reversed).collect::<String>());
    for model in [LINEAR, SHAPE] {
        let line = format!("{model} --target y --test data.csv");
        assert_as_in_memory(
            &folder,
            &format!("{line} data.csv"),
            &format!("{line} one.csv none.csv two.csv --stream"),
            1e-6,
        );
        let losses = ["data.csv", "one.csv none.csv two.csv --stream"]
            .map(|data| fit(&folder, &format!("{line} {data}")));
        assert!(gap(&losses[0]["test"]["loss"], &losses[1]["test"]["loss"]) < 1e-6);
        folder.refuse(&format!("{line} one.csv two.csv -o other"), &["add --stream"]);
    }
}

/// Rows of `width` columns. The later a row, the larger its indices can be, and only the last has index 0.
pub(super) fn libsvm(rows: usize, width: usize) -> String {
    let mut random = fastrand::Rng::with_seed(5);
    let line = |row| {
        let most = (2 + width * row / rows) as f64;
        let mut indices: Vec<usize> = (0..8).map(|_| most.powf(random.f64()) as usize).collect();
        indices.sort_unstable();
        indices.dedup();
        let score = indices.iter().map(|&index| (index as f64).sin()).sum::<f64>() + 4.0 * random.f64() - 3.0;
        let entries: String = indices.iter().map(|index| format!(" {index}:1")).collect();
        format!("{}{entries}\n", score.signum())
    };
    (0..rows).map(line).collect::<String>() + "1 0:1\n"
}

#[test]
fn libsvm_rows_may_show_their_first_and_last_column_late() {
    for width in [30, 50_000] {
        let folder = Folder::with(libsvm(4000, width));
        let line = "linear data.csv --loss logistic --l2 1e-3 --require 'x1 + x2 <= 0.5'";
        assert_as_in_memory(&folder, line, &format!("{line} --chunk-rows 500"), 2e-6);
    }
}

#[test]
fn a_shape_model_takes_a_late_libsvm_column_to_have_been_zero() {
    let folder = Folder::with(libsvm(600, 12));
    assert_as_in_memory(&folder, "shape data.csv", "shape data.csv --chunk-rows 100", 1e-6);
}

#[test]
fn large_offsets_in_a_feature_and_the_target_cost_no_digits() {
    let rows = crate::support::sample(600).into_iter().map(|[a, b, _, y]| [a + 1.7e9, b, y + 1e6]);
    let folder = Folder::with(crate::support::csv("a,b,y", rows));
    for flags in ["--chunk-rows 100", "--one-pass"] {
        assert_as_in_memory(
            &folder,
            "linear data.csv --target y",
            &format!("linear data.csv --target y {flags}"),
            1e-6,
        );
    }
}

/// Beside an intercept, a start and an end span what the time since the first start and the wait do.
#[test]
fn start_and_end_times_fit_as_the_wait_between_them_does() {
    let rows = crate::support::sample(1500).into_iter().enumerate().map(|(row, [a, b, c, y])| {
        let (since, wait) = (20_000.0 * row as f64 + (5000.0 * c).round(), (30.0 + 30.0 * a).round());
        [1.7e9 + since, 1.7e9 + since + wait, since, wait, b, y, f64::from(y > 1.0), y.max(0.0).floor()]
    });
    let folder = Folder::with(crate::support::csv("start,end,since,wait,b,y,label,count", rows));
    for task in [
        "y",
        "y --one-pass",
        "y --loss quantile",
        "label --loss logistic",
        "label --loss hinge",
        "count --loss poisson",
    ] {
        let line = format!("linear data.csv --require 'b >= 0' --target {task}");
        let streamed = format!("{line} --features start,end,b --chunk-rows 200");
        for features in ["start,end,b", "since,wait,b"] {
            let whole = format!("{} --features {features}", line.replace(" --one-pass", ""));
            assert_as_in_memory(&folder, &whole, &streamed, 2e-6);
        }
    }
}

#[test]
fn a_column_that_only_a_later_file_has_is_reported() {
    let folder = Folder::with("x,y\n1,1\n2,3\n");
    folder.write("more.csv", "z,y,x\n0,4,3\n1,4,5\n");
    let report = fit(&folder, "linear data.csv more.csv --stream --target y");
    assert!(report["warnings"][0].as_str().unwrap().starts_with("more.csv has columns"), "{report}");
}

#[test]
fn a_fault_in_a_late_chunk_names_its_line() {
    let refuse = |last: &str, line: &str, words: &[&str]| {
        Folder::with(table(&lines(50)) + last)
            .refuse(&format!("{line} data.csv --chunk-rows 10 -o model"), words);
    };
    refuse("1,x,1,van,1,1,no,1\n", &format!("{LINEAR} --target y"), &["data.csv, line 52", "\"b\""]);
    refuse("1,x,1,van,1,1,no,1\n", &format!("{SHAPE} --target y"), &["data.csv", "\"b\"", "\"x\""]);
    refuse(
        "1,1,1,van,1,1,maybe,1\n",
        &format!("{LINEAR} --target label --loss hinge"),
        &["line 52", "third label"],
    );
    refuse(
        "1,1,1,van,1,1,no,-1\n",
        &format!("{SHAPE} --target count --loss poisson"),
        &["line 52", "not negative"],
    );
    refuse("", &format!("{LINEAR} --target y --method smoothed"), &["need the method block"]);
}

#[test]
fn a_fit_without_an_optimum_says_so() {
    let folder = Folder::with(table(&lines(200)));
    let line = "linear data.csv --chunk-rows 50 -o model --target label --loss logistic";
    folder.fail(&format!("{line} --features y,a"), 4, &["unbounded"]);
    folder.fail(&format!("{line} --features a --require 'a >= 1' --require 'a <= 0'"), 3, &["infeasible"]);
    Folder::with("a,label\n1,no\n2,no\n").refuse(line, &["one class only"]);
}

#[test]
fn a_run_that_a_limit_stops_at_any_moment_is_feasible_and_has_learned() {
    let folder = Folder::with(table(&lines(20_000)));
    for model in [LINEAR, SHAPE] {
        let line =
            format!("{model} data.csv --target label --loss logistic --chunk-rows 500 --test data.csv");
        let seconds = fit(&folder, &line)["seconds"].as_f64().unwrap();
        for share in [0.0, 0.15, 0.3, 0.6] {
            let report = fit(&folder, &format!("{line} --max-time {}", share * seconds));
            let is_cut = report["status"] == "time_limit" && report["objective"].is_null();
            assert!(is_cut || (share > 0.0 && report["status"] == "converged"), "{report}");
            assert!(report["violation"].as_f64().unwrap() <= 1e-9);
            assert!(report["test"]["auc"].as_f64().unwrap() > 0.7, "{report}");
        }
    }
}

#[test]
fn a_run_that_is_stopped_before_any_feasible_point_reports_that_and_writes_nothing() {
    // The first chunk has one class, which makes no model.
    let folder = Folder::with("a,label\n1,no\n2,no\n3,yes\n1,yes\n");
    let line = "linear data.csv --target label --loss logistic --chunk-rows 2 --max-time 0 -o model --json";
    let run = folder.run(line);
    assert!(run.code == Some(1) && run.stderr.contains("before any feasible point"), "{run:?}");
    assert!(run.json()["status"] == "time_limit" && run.json()["objective"].is_null(), "{run:?}");
    assert!(run.stderr.contains("one class only") && !folder.path("model").exists(), "{run:?}");
}
