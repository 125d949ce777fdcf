//! The PSD cone, on matrices whose eigenvalues are known because they were built from them.

use oneproj::{Context, Psd, Set};

/// `H diag(values) H`, for a fixed reflection `H` that mixes every coordinate.
pub fn with_eigenvalues(values: &[f64]) -> Vec<f64> {
    let side = values.len();
    let normal: Vec<_> = (1..=side).map(|at| (at as f64).sqrt()).collect();
    let squares: f64 = normal.iter().map(|entry| entry * entry).sum();
    let reflection =
        |row: usize, col: usize| f64::from(row == col) - 2.0 * normal[row] * normal[col] / squares;
    let entry = |row, col| (0..side).map(|at| values[at] * (reflection(row, at) * reflection(col, at))).sum();
    (0..side * side).map(|at| entry(at / side, at % side)).collect()
}

pub fn largest_difference(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).fold(0.0, |most, (a, b)| most.max((a - b).abs()))
}

#[test]
fn the_projection_lifts_the_eigenvalues_to_the_floor_and_keeps_its_factor() {
    let values: Vec<_> = (0..150).map(|at| f64::from(at - 100) / 10.0).collect();
    for (floor, rank, threads) in [(0.0, 49, 1), (0.25, 47, 2)] {
        let (mut cone, context) =
            (Psd::new(150).unwrap().with_floor(floor).unwrap(), &mut Context::new(0, threads).unwrap());
        let mut matrix = with_eigenvalues(&values);
        assert!((cone.violation(&matrix, context).unwrap() - (floor + 10.0)).abs() < 1e-12);
        assert!((cone.oracle(&matrix, context).unwrap().value - (floor + 10.0)).abs() < 1e-9);
        cone.project(&mut matrix, context).unwrap();
        let lifted: Vec<_> = values.iter().map(|value| value.max(floor)).collect();
        assert!(largest_difference(&matrix, &with_eigenvalues(&lifted)) < 1e-12);

        let factor = cone.factor().unwrap();
        assert_eq!(factor.rows(), rank);
        let mut product = with_eigenvalues(&[floor; 150]);
        for row in (0..rank).map(|row| factor.row(row)) {
            row.entries().for_each(|(i, a)| row.entries().for_each(|(j, b)| product[150 * i + j] += a * b));
        }
        assert!(largest_difference(&matrix, &product) < 1e-12);
        let longest: f64 = factor.row(0).entries().map(|entry| entry.1 * entry.1).sum();
        assert!((longest + floor - 4.9).abs() < 1e-12);
    }
}

#[test]
fn a_feasible_matrix_comes_back_unchanged() {
    let zero_variance = vec![4.0, 0.0, 2.0, 0.0, 0.0, 0.0, 2.0, 0.0, 1.0];
    let low_rank: Vec<_> = (0..140).map(|at| f64::from(at < 3)).collect();
    for (side, matrix) in [(3, zero_variance), (3, vec![0.0; 9]), (140, with_eigenvalues(&low_rank))] {
        let (mut cone, context) = (Psd::new(side).unwrap(), &mut Context::new(0, 1).unwrap());
        let mut after = matrix.clone();
        cone.project(&mut after, context).unwrap();
        assert_eq!(after, matrix);
        cone.repair(&mut after, context).unwrap();
        assert!(largest_difference(&after, &matrix) < 1e-6);
        assert_eq!(cone.violation(&matrix, context).unwrap(), 0.0);
    }
}

#[test]
fn a_negative_definite_matrix_projects_to_zero() {
    let (mut cone, mut matrix) = (Psd::new(2).unwrap(), [-2.0, 1.0, 1.0, -2.0]);
    cone.project(&mut matrix, &mut Context::new(0, 1).unwrap()).unwrap();
    assert_eq!((matrix, cone.factor().unwrap().rows()), ([0.0; 4], 0));
}

#[test]
fn repairs_of_one_matrix_converge_to_its_projection() {
    let values: Vec<_> = (0..256)
        .map(|at| if at < 12 { -1.0 - f64::from(at) / 12.0 } else { f64::from(at) / 256.0 })
        .collect();
    let (mut cone, context) = (Psd::new(256).unwrap(), &mut Context::new(0, 1).unwrap());
    let nearest = with_eigenvalues(&values.iter().map(|value| value.max(0.0)).collect::<Vec<_>>());
    let errors = [(); 12].map(|()| {
        let mut matrix = with_eigenvalues(&values);
        cone.repair(&mut matrix, context).unwrap();
        largest_difference(&matrix, &nearest)
    });
    assert!(errors[0] < 0.1 && errors[11] < 1e-12 && !cone.is_cheap_to_project(), "{errors:?}");
}

#[test]
fn a_projection_after_a_repair_is_exact_even_if_an_eigenvalue_hides_from_the_tracker() {
    let values: Vec<_> =
        (0..200).map(|at| if at < 3 { 1.0 + f64::from(at) } else { -f64::from(at) / 200.0 }).collect();
    // The last lies beyond a dense cluster, and is too small to be found in a few products.
    for (last, floor, rank) in [(-1.0, 0.0, 3), (1e-7, 0.0, 4), (0.5, 0.1, 4)] {
        let (mut cone, context) =
            (Psd::new(200).unwrap().with_floor(floor).unwrap(), &mut Context::new(0, 1).unwrap());
        for _ in 0..10 {
            cone.repair(&mut with_eigenvalues(&values), context).unwrap();
        }
        let changed = [&values[..199], &[last]].concat();
        let mut matrix = with_eigenvalues(&changed);
        cone.project(&mut matrix, context).unwrap();
        let lifted: Vec<_> = changed.iter().map(|value| value.max(floor)).collect();
        assert!(largest_difference(&matrix, &with_eigenvalues(&lifted)) < 1e-13);
        let factor = cone.factor().unwrap();
        let longest: f64 = factor.row(0).entries().map(|entry| entry.1 * entry.1).sum();
        assert!(factor.rows() == rank && (longest + floor - 3.0).abs() < 1e-12);
    }
}

#[test]
fn bad_input_is_refused() {
    assert!(Psd::new(0).is_err() && Psd::new(1_000_000).is_err());
    assert!(Psd::new(2).unwrap().with_floor(-1.0).is_err());
    let (mut cone, context) = (Psd::new(2).unwrap(), &mut Context::new(0, 1).unwrap());
    for bad in [f64::NAN, f64::INFINITY] {
        let matrix = &mut [1.0, bad, bad, 1.0];
        assert!(cone.oracle(matrix, context).unwrap().value.is_nan());
        cone.repair(matrix, context).unwrap();
        assert!(cone.violation(matrix, context).is_err() && cone.project(matrix, context).is_err());
    }
    assert!((cone.oracle(&[1.0, 2.0, 2.0, 1.0], context).unwrap().value - 1.0).abs() < 1e-12);
}
