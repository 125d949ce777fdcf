//! With two knots a curve and no smoothing, `shape` poses the problem of `linear` in other coordinates.

use super::{fit, predictions};
use crate::support::{Folder, assert_close, csv, sample};

#[test]
fn every_loss_agrees_with_linear_under_weights_offset_and_exposure() {
    for loss in
        ["squared", "huber", "quantile --quantile 0.8", "logistic", "hinge", "poisson", "gamma", "tweedie"]
    {
        let rows = sample(200).into_iter().map(|[a, b, c, y]| {
            let target = match loss {
                "logistic" | "hinge" => f64::from(y > 1.0),
                "poisson" | "tweedie" => y.max(0.0).floor(),
                "gamma" => (y / 3.0).exp(),
                _ => y,
            };
            [a, b, target, (c + 0.8).max(0.0), c / 4.0, 1.0 + a * a]
        });
        let folder = Folder::with(csv("a,b,y,w,o,e", rows));
        let exposure =
            if ["poisson", "gamma", "tweedie"].contains(&loss) { "--exposure e" } else { "--features a,b" };
        let flags =
            format!("data.csv --target y --weight w --offset o {exposure} --loss {loss} --test data.csv");
        let line = folder.fit(&format!("{flags} --require 'b >= 0.1'"));
        let expected = if loss == "hinge" { Vec::new() } else { predictions(&folder, "data.csv") };
        assert!(line.multipliers[0] < 0.0);

        let report = fit(&folder, &format!("{flags} --knots 2 --smoothness 0 --slope 'b >= 0.1' --convex a"));
        let found = [&report["objective"], &report["test"]["loss"]].map(|value| value.as_f64().unwrap());
        assert_close(&found.map(|value| value / line.objective()), &[1.0; 2], 2e-6);
        if loss != "hinge" {
            assert_close(&predictions(&folder, "data.csv"), &expected, 0.02);
        }
    }
}

#[test]
fn a_weight_counts_as_so_many_copies_of_its_row() {
    let coarse = |[a, b, c, y]: [f64; 4]| [(3.0 * a).round(), (2.0 * b).round(), y, (c + 1.6).floor()];
    let rows: Vec<[f64; 4]> = sample(200).into_iter().map(coarse).collect();
    let folder = Folder::with(csv("a,b,y,w", &rows));
    folder.write("copies.csv", csv("a,b,y", rows.iter().flat_map(|row| vec![&row[..3]; row[3] as usize])));
    let flags = "--target y --increasing a,b --interact a,b --smoothness 0.01 --knots 10 --tol 1e-9";
    fit(&folder, &format!("data.csv --weight w {flags}"));
    let weighted = predictions(&folder, "data.csv");
    fit(&folder, &format!("copies.csv {flags}"));
    assert_close(&predictions(&folder, "data.csv"), &weighted, 1e-4);
}

#[test]
fn a_quantile_curve_leaves_its_share_of_new_rows_below() {
    let rows = sample(4000);
    let folder = Folder::with(csv("a,b,c,y", &rows[..1000]));
    folder.write("new.csv", csv("a,b,c,y", &rows[1000..]));
    fit(&folder, "data.csv --target y --loss quantile --quantile 0.8 --increasing a");
    let below = predictions(&folder, "new.csv").into_iter().zip(&rows[1000..]).filter(|(q, row)| row[3] < *q);
    assert_close(&[below.count() as f64 / 3000.0], &[0.8], 0.04);
}

#[test]
fn a_median_of_few_rows_does_not_interpolate_them() {
    for rows in sample(200).chunks(25) {
        let folder = Folder::with(csv("a,b,c,y", rows));
        let report = fit(&folder, "data.csv --target y --loss quantile --test data.csv");
        // The true median has a loss of 0.5.
        assert!(report["test"]["loss"].as_f64().unwrap() > 0.2, "{report}");
    }
}
