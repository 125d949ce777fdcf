//! Quadratic programs of Maros and Meszaros, through the library with its default settings.

use std::fs::{self, File};
use std::io;

use oneproj::{Matrix, Polytope, Quadratic, Settings, Status, solve};
use oneproj_io::{ReadOptions, read_vector};

use crate::shared;

/// The arrays of one problem's file, each flattened.
fn reader(name: &str) -> impl FnMut(&str) -> Vec<f64> {
    let mut archive =
        zip::ZipArchive::new(File::open(shared(&format!("problems/qp/{name}.npz"))).unwrap()).unwrap();
    move |array| {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        io::copy(&mut archive.by_name(&format!("{array}.npy")).unwrap(), &mut file).unwrap();
        if array == "r" {
            // An array of no dimensions is no vector. Its one number ends the file.
            return vec![f64::from_le_bytes(*fs::read(file.path()).unwrap().last_chunk().unwrap())];
        }
        read_vector(file.path(), &ReadOptions::default()).unwrap()
    }
}

fn matrix(read: &mut impl FnMut(&str) -> Vec<f64>, name: &str) -> Matrix<'static> {
    let [values, rows, starts, shape] =
        ["data", "indices", "indptr", "shape"].map(|part| read(&format!("{name}_{part}")));
    let spans = starts
        .windows(2)
        .enumerate()
        .flat_map(|(col, span)| (span[0] as usize..span[1] as usize).map(move |at| (col, at)));
    let entries = spans.map(|(col, at)| (rows[at] as usize, col, values[at])).collect();
    Matrix::from_triplets(shape[0] as usize, shape[1] as usize, entries).unwrap()
}

fn check(name: &str, optimum: f64) {
    let mut read = reader(name);
    let (hessian, rows) = (matrix(&mut read, "P"), matrix(&mut read, "A"));
    let (linear, constant, lower, upper) = (read("q"), read("r")[0], read("l"), read("u"));
    let mut objective =
        Quadratic::new(hessian.view(), linear.clone()).unwrap().with_constant(constant).unwrap();
    let mut set = Polytope::new(rows.view(), lower.clone(), upper.clone()).unwrap();
    let solution = solve(&mut objective, &mut set, &Settings::default(), &mut ()).unwrap();
    let (point, report) = (&solution.point, &solution.report);

    let term = |at: usize| point[at] * (hessian.row(at).dot(point) / 2.0 + linear[at]);
    let value = constant + (0..point.len()).map(term).sum::<f64>();
    let gap = (value - optimum).abs() / optimum.abs();
    println!(
        "{name}: gap {gap:.1e}, {} steps, {} projections, {:.4} s",
        report.steps, report.projections, report.seconds
    );
    assert!(gap <= 1e-6, "{name}: {value}, {report:?}");
    assert_eq!((report.status, report.projections), (Status::Converged, 1), "{name}: {report:?}");
    // The optima are published to eight digits.
    assert!(
        report.lower_bound.is_none_or(|bound| bound <= optimum + 1e-7 * optimum.abs()),
        "{name}: {report:?}"
    );

    let scale = point.iter().fold(0.0, |scale, value| value.abs().max(scale));
    for at in 0..rows.rows() {
        let (value, length) = (
            rows.row(at).dot(point),
            rows.row(at).entries().map(|entry| entry.1.powi(2)).sum::<f64>().sqrt(),
        );
        assert!((lower[at] - value).max(value - upper[at]) <= 1e-9 * scale * length, "{name}: row {at}");
    }
}

#[test]
#[ignore = "needs ONEPROJ_SHARED"]
fn every_published_optimum_is_reached() {
    let table = fs::read_to_string(shared("problems/qp/expected.csv")).unwrap();
    let problems: Vec<Vec<_>> = table.lines().skip(1).map(|line| line.split(',').collect()).collect();
    assert!(!problems.is_empty());
    problems.iter().for_each(|cells| check(cells[0], cells[3].parse().unwrap()));
}
