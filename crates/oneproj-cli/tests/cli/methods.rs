//! Each method needs no flag but its name.

use serde_json::Value;

use crate::support::Folder;

/// Counts that rise with `a` and fall with `b`, in columns of unlike units.
fn counts() -> Folder {
    let mut random = fastrand::Rng::with_seed(3);
    let rows = (0..300).map(|_| {
        let (a, b) = (4.0 * random.f64(), random.f64());
        format!("{a},{b},{}\n", (1.0 + 0.5 * a - b + 0.3 * random.f64()).exp().round())
    });
    Folder::with(format!("a,b,y\n{}", rows.collect::<String>()))
}

/// The report of a fit whose start breaks a constraint, once its saved model is seen to keep both.
fn fit(folder: &Folder, flags: &str) -> Value {
    let line = format!(
        "linear data.csv --target y --require 'b >= 0.1' --require 'a <= 2*b' -o model --json {flags}"
    );
    let report = folder.succeed(&line).parse().unwrap();
    let weights = folder.saved("model").weights;
    assert!(weights[1] >= 0.1 - 1e-9 && weights[0] <= 2.0 * weights[1] + 1e-9, "{flags}: {weights:?}");
    report
}

#[test]
fn every_method_returns_a_feasible_model_near_the_best() {
    let folder = counts();
    for loss in ["squared", "poisson"] {
        let best = fit(&folder, &format!("--loss {loss}"))["objective"].as_f64().unwrap();
        for method in ["primal-dual", "smoothed", "epoch", "projected"] {
            let report = fit(&folder, &format!("--loss {loss} --method {method}"));
            let gap = report["objective"].as_f64().unwrap() / best - 1.0;
            assert!((-1e-6..0.1).contains(&gap), "{loss}, {method}: {gap}");
            if matches!(method, "primal-dual" | "smoothed") {
                assert!(report["projections"] == 1 && report["steps"] == 20_000, "{report}");
                assert!(
                    report["parameters"]["estimated"][0] == "radius"
                        && report["parameters"]["error_bound"].is_null()
                );
            }
        }
    }
}

#[test]
fn project_every_sets_the_count() {
    let report = fit(&counts(), "--method projected --project-every 8 --steps 20");
    assert_eq!(report["projections"], 4, "two on the way, the infeasible start, and the answer");
}
