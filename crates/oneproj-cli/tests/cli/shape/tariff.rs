//! Scores rows from the tariff alone, by the rule in the manual.

use std::collections::HashMap;

use super::{fit, predictions};
use crate::support::{Folder, assert_close, sample};

const HEADER: &str = "a,b,kind,grade,e,y";

/// A node of an axis: its `kind`, and where it is `at`.
type Node<'a> = (&'a str, &'a str);

/// The weight of `node`, among the `nodes` of its axis, for a row that holds `cell`.
fn weight(node: Node, nodes: &[Node], cell: &str) -> f64 {
    let knots: Vec<Node> =
        nodes.iter().copied().filter(|node| ["knot", "straight"].contains(&node.0)).collect();
    if cell.is_empty() || knots.is_empty() {
        let known = Some(("level", cell)).filter(|level| nodes.contains(level));
        return f64::from(node == known.unwrap_or((if cell.is_empty() { "missing" } else { "unseen" }, "")));
    }
    let (x, at) = (cell.parse::<f64>().unwrap(), |knot: Node| knot.1.parse::<f64>().unwrap());
    let first = knots[1..knots.len() - 1].iter().filter(|&&knot| at(knot) <= x).count();
    let (left, right) = (knots[first], knots[first + 1]);
    let along = match (x - at(left)) / (at(right) - at(left)) {
        ..0.0 if left.0 != "straight" => 0.0,
        1.0.. if right.0 != "straight" => 1.0,
        along => along,
    };
    f64::from(node == left) * (1.0 - along) + f64::from(node == right) * along
}

fn score(tariff: &str, row: &HashMap<&str, &str>) -> f64 {
    let lines: Vec<Vec<&str>> = tariff.lines().skip(1).map(|line| line.split(',').collect()).collect();
    let effect = tariff.split(',').position(|name| name == "effect").unwrap();
    let of_term = |term: &[Vec<&str>]| {
        let mut shares: Vec<f64> = term.iter().map(|line| line[effect].parse().unwrap()).collect();
        for axis in (1..effect).step_by(3).filter(|&axis| !term[0][axis].is_empty()) {
            let each: Vec<Node> = term.iter().map(|line| (line[axis + 1], line[axis + 2])).collect();
            let mut nodes = Vec::new();
            for &node in &each {
                nodes.extend((!nodes.contains(&node)).then_some(node));
            }
            shares
                .iter_mut()
                .zip(each)
                .for_each(|(share, node)| *share *= weight(node, &nodes, row[term[0][axis]]));
        }
        shares.iter().sum::<f64>()
    };
    lines.chunk_by(|a, b| a[0] == b[0]).map(of_term).sum()
}

#[test]
fn the_tariff_reproduces_every_prediction() {
    let line = |(row, [a, b, c, y]): (usize, [f64; 4])| {
        let b = if row % 9 == 0 { String::new() } else { b.to_string() };
        let (kind, grade) =
            (["van", "car", "", "bus"][row % 4], ["low", "mid", "high"][(1.5 * c + 1.5) as usize]);
        format!("{a},{b},{kind},{grade},{},{}\n", 1 + row % 3, (y + a * c).max(0.0).floor())
    };
    let rows: String = sample(60).into_iter().enumerate().map(line).collect();
    let folder = Folder::with(format!("{HEADER}\n{rows}"));
    fit(
        &folder,
        "data.csv --target y --loss poisson --exposure e --order grade=low,mid,high --increasing grade --convex a \
         --interact a,b,grade --interact b,kind --smoothness 0.05",
    );
    let rows = rows + "-3,9,boat,low,2,0\n2.5,-9,,top,0.5,0\n,,car,,1,0\n";
    folder.write("new.csv", format!("{HEADER}\n{rows}"));
    folder.succeed("show model --csv tariff.csv");

    let tariff = folder.text("tariff.csv");
    let ratio = |(line, prediction): (&str, f64)| {
        let row: HashMap<&str, &str> = HEADER.split(',').zip(line.split(',')).collect();
        row["e"].parse::<f64>().unwrap() * score(&tariff, &row).exp() / prediction
    };
    assert_close(
        &rows.lines().zip(predictions(&folder, "new.csv")).map(ratio).collect::<Vec<_>>(),
        &[1.0; 63],
        1e-12,
    );
    for line in tariff.lines().skip(2) {
        let last: Vec<f64> = line.rsplit(',').take(6).map(|cell| cell.parse().unwrap()).collect();
        let [most, least, upper, lower, relativity, effect] = last[..] else { panic!("{line}") };
        assert_close(&[least, relativity, most], &[lower, effect, upper].map(f64::exp), 1e-12);
    }
    let warnings = folder.run("apply model new.csv").stderr;
    assert!(
        warnings.contains("unseen category, such as \"boat\", in 1 row")
            && warnings.contains("\"a\" is missing")
    );
}
