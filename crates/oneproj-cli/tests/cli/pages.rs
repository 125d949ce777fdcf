//! `show --html`, and what a model keeps for it.

use safetensors::SafeTensors;
use serde_json::Value;

use crate::support::{Folder, assert_close, csv, doubles, sample};

fn page(folder: &Folder, fit: &str) -> String {
    folder.succeed(&format!("{fit} -o model"));
    folder.succeed("show model --html page.html");
    let page = folder.text("page.html");
    assert!(
        ["NaN", "inf", "<script", "http", "<b>", "<i>"].iter().all(|word| !page.contains(word)),
        "{page}"
    );
    page
}

#[test]
fn every_page_has_its_plots_and_keeps_names_as_text() {
    let line = |[a, b, c, y]: [f64; 4]| {
        format!("{a},{b},{},{}\n", ["<i>", "no"][usize::from(c > 0.0)], ["<i>", "no"][usize::from(y > 1.0)])
    };
    let folder =
        Folder::with("a,<b>,kind,y\n".to_owned() + &sample(200).into_iter().map(line).collect::<String>());
    for (fit, headings) in [
        (
            "shape --loss logistic --increasing a,<b> --tol 1e-10 --interact <b>,kind",
            ["a increasing", "&lt;b&gt; by kind", "Held-out rows"],
        ),
        (
            "linear --loss logistic --features a,<b> --require a<=1",
            ["Weights", "Binding constraints, by multiplier", "Held-out rows"],
        ),
        ("metric --features a,<b> --tol 1e-6 --sample", ["Rows under the metric", "Spectrum", "Features"]),
    ] {
        let page = page(&folder, &format!("{fit} data.csv --target y --test data.csv"));
        for heading in headings.into_iter().chain(["Convergence"]) {
            assert!(page.contains(&format!("<h3>{heading}</h3>")), "{fit}: no {heading}");
        }
        assert!(page.contains("held-out accuracy") && page.contains("&lt;b&gt;"), "{fit}");
        assert!(folder.succeed("show model").contains("held out"), "{fit}");
    }
}

#[test]
fn models_with_nothing_to_draw_still_have_a_page() {
    let folder = Folder::with("a,y\n1,0\n1,0\n1,1\n1,1\n");
    for fit in ["shape", "shape --loss poisson", "linear"] {
        page(&folder, &format!("{fit} data.csv --target y"));
    }
}

#[test]
fn a_metric_s_page_shows_its_true_distances_and_eigenvalues() {
    let rows: Vec<_> =
        sample(40).into_iter().map(|[a, b, _, y]| [a, a + 5.0 * b, f64::from(y > 1.0)]).collect();
    let folder = Folder::with(csv("a,b,y", &rows));
    let page = page(&folder, "metric data.csv --target y --dim 2 --sample");
    let bytes = folder.read("model");
    let map = doubles(SafeTensors::deserialize(&bytes).unwrap().tensor("components").unwrap().data());
    let kept: Value =
        SafeTensors::read_metadata(&bytes).unwrap().1.metadata().as_ref().unwrap()["sample"].parse().unwrap();
    let points: Vec<[f64; 2]> = serde_json::from_value(kept["points"].clone()).unwrap();
    for (at, row) in rows.iter().enumerate() {
        let [a, b] = [0, 1].map(|col| row[col] - rows[0][col]);
        let [x, y] = [0, 1].map(|axis| points[at][axis] - points[0][axis]);
        assert_close(&[x.hypot(y)], &[f64::hypot(map[0] * a + map[1] * b, map[2] * a + map[3] * b)], 1e-4);
        assert_eq!(kept["labels"][at], row[2].to_string());
    }
    let (trace, root) =
        (map.iter().map(|entry| entry * entry).sum::<f64>(), map[0] * map[3] - map[1] * map[2]);
    let largest = trace / 2.0 + (trace * trace / 4.0 - root * root).sqrt();
    let hint = page.split("<h3>Spectrum").nth(1).unwrap().split("<title>").nth(1).unwrap();
    assert_close(&[hint.split('<').next().unwrap().parse::<f64>().unwrap() / largest], &[1.0], 1e-3);
}

#[test]
fn a_metric_s_file_and_page_hold_training_rows_only_if_asked() {
    let folder = Folder::with("a,b,y\n0,1,alice\n1,3,alice\n5,2,bob\n6,0,bob\n");
    for stream in ["", "--stream"] {
        let flags = [("--sample", true), ("", false), ("--sample --no-sample", false)];
        let [kept, left_out, _] = flags.map(|(flag, is_kept)| {
            let page = page(&folder, &format!("metric data.csv --target y {stream} {flag}"));
            let file = String::from_utf8_lossy(&folder.read("model")).into_owned();
            let traces = [
                page.contains("Rows under"),
                page.contains("alice"),
                file.contains("alice"),
                file.contains(r#"points\":[["#),
            ];
            assert_eq!(traces, [is_kept; 4], "{stream} {flag}");
            folder.succeed("apply model data.csv")
        });
        assert_eq!(kept, left_out);
    }
}

#[test]
fn the_rows_that_version_1_kept_unasked_are_counted_and_not_drawn() {
    let folder = Folder::with("");
    folder.write("model", include_bytes!("../fixtures/metric-labels-version-1.safetensors"));
    assert!(folder.succeed("show model --html page.html").contains("training rows"));
    assert!(!folder.text("page.html").contains("Rows under"));
}
