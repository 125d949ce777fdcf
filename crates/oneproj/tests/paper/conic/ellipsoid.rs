use oneproj::{Ellipsoid, Linear, Loss};

use super::*;
use crate::contract::check;

/// `rows` x `dim` of the given rank, with column `j` scaled by `spread^(j mod 3)`.
fn low_rank(rows: usize, dim: usize, rank: usize, spread: f64, random: &mut Context) -> Matrix<'static> {
    let (left, right) = (normals(rows * rank, random), normals(dim * rank, random));
    let entry = |at: usize| {
        spread.powi((at % dim % 3) as i32)
            * dot(&left[at / dim * rank..][..rank], &right[at % dim * rank..][..rank])
    };
    dense(dim, (0..rows * dim).map(entry).collect())
}

/// The constraint on `rows` that is tight at `point`, where its residuals are of this `size`.
pub fn plant(rows: &Matrix, point: &[f64], size: f64, random: &mut Context) -> (Ellipsoid, Planted) {
    let (residuals, mut normal) = (normals(rows.rows(), random), vec![0.0; point.len()]);
    let target: Vec<_> = (0..rows.rows()).map(|at| rows.row(at).dot(point) - size * residuals[at]).collect();
    for (at, residual) in residuals.iter().enumerate() {
        rows.row(at).entries().for_each(|(col, value)| normal[col] += residual * value);
    }
    let set = Ellipsoid::new(rows, &target, size * dot(&residuals, &residuals).sqrt()).unwrap();
    (set, Planted { point: point.to_vec(), normal })
}

const SHAPES: [(usize, usize, usize); 5] = [(12, 6, 6), (3, 8, 3), (20, 9, 4), (5, 9, 2), (1, 1, 1)];

#[test]
fn keeps_the_contract() {
    for ((rows, dim, rank), size) in SHAPES.into_iter().flat_map(|shape| [(shape, 1.0), (shape, 0.0)]) {
        check(|scale| {
            let random = &mut random(3);
            let point: Vec<_> = normals(dim, random).iter().map(|value| scale * value).collect();
            plant(&low_rank(rows, dim, rank, 1.0, random), &point, size * scale, random).0
        });
    }
}

#[test]
fn finds_planted_answers() {
    for (seed, (rows, dim, rank)) in (0..).zip(SHAPES.repeat(4)) {
        for (size, spread) in [(1.0, 1.0), (0.0, 1.0), (1e-3, 1.0), (1.0, 1e2)] {
            let random = &mut random(seed);
            let (mut set, planted) =
                plant(&low_rank(rows, dim, rank, spread, random), &normals(dim, random), size, random);
            planted.check_projections(&mut set, 1e-10 * spread * spread);
            planted.check_quadratics(&mut set);
        }
    }
}

#[test]
fn sees_an_axis_that_squaring_would_lose() {
    let rows = dense(2, vec![0.6, 0.8, -0.8e-10, 0.6e-10]);
    let mut point = [-0.8e11, 0.6e11];
    Ellipsoid::new(&rows, &[0.0, 0.0], 1.0).unwrap().project(&mut point, &mut random(0)).unwrap();
    assert!(distance(&point, &[-0.8e10, 0.6e10]) < 1e5, "{point:?}");
}

#[test]
fn a_logistic_fit_in_a_ball_meets_its_optimality_conditions() {
    let random = &mut random(4);
    let features = dense(5, normals(1500, random));
    let label = |at| (features.row(at).dot(&[3.0, -2.0, 1.0, 0.0, 0.0]) + random.normal()).signum();
    let labels: Vec<_> = (0..300).map(label).collect();
    let mut objective = Linear::new(features.view(), &labels, Loss::Logistic).unwrap();
    let centre = [0.0, 0.0, 0.0, 2.0, 0.0];
    let solution = run(&mut objective, &mut Ellipsoid::new(&diagonal(&[1.0; 5]), &centre, 1.5).unwrap());
    assert_eq!(solution.report.status, Status::Converged);
    assert!(solution.report.projections <= 8, "{:?}", solution.report);

    // No point of the ball lies lower on the tangent plane, which bounds the gap.
    let mut gradient = [0.0; 5];
    objective.sample_gradient(&solution.point, 301, random).unwrap().add_to(1.0, &mut gradient);
    let gap =
        dot(&gradient, &solution.point) - dot(&gradient, &centre) + 1.5 * dot(&gradient, &gradient).sqrt();
    assert!(gap.abs() <= 1e-6 * solution.report.objective.unwrap(), "{gap:e}");
}

#[test]
fn a_fit_in_a_ball_converges_onto_its_kink() {
    // The first weight stops at its kink, 0.1, and the other two share the rest of the unit ball.
    let rest = (0.99f64 / 2.0).sqrt();
    for (loss, targets, optimum) in [
        (Loss::Hinge, [1.0, 1.0, 1.0], 2.0 * (1.0 - rest) / 3.0),
        (Loss::Quantile { level: 0.5 }, [1.0, 5.0, 5.0], (5.0 - rest) / 3.0),
    ] {
        let mut objective = Linear::new(diagonal(&[10.0, 1.0, 1.0]), &targets, loss).unwrap();
        let mut ball = Ellipsoid::new(&diagonal(&[1.0; 3]), &[0.0; 3], 1.0).unwrap();
        let report = run(&mut objective, &mut ball).report;
        assert_eq!((report.status, &*report.algorithm), (Status::Converged, "newton/conic-interior-point"));
        assert!((report.objective.unwrap() / optimum - 1.0).abs() <= 2e-6, "{optimum} {report:?}");
        assert!(report.lower_bound.unwrap() <= optimum, "{optimum} {report:?}");
    }
}

#[test]
fn tells_empty_from_thin_and_unbounded() {
    // |(x - 1, x + 1)| is at least sqrt(2), and y is free.
    let within = |radius| Ellipsoid::new(&dense(2, vec![1.0, 0.0, 1.0, 0.0]), &[1.0, -1.0], radius).unwrap();
    assert!(matches!(outcome(&mut within(1.414)), Projection::Empty { .. }));
    assert_eq!(outcome(&mut within(2f64.sqrt())), Projection::Exact);
    assert_eq!(run(&mut linear(vec![1.0, 1.0]), &mut within(1.414)).report.status, Status::Infeasible);
    assert_eq!(run(&mut linear(vec![1.0, 1.0]), &mut within(2.0)).report.status, Status::Unbounded);
    let zero = dense(2, vec![0.0, 0.0]);
    assert_eq!(outcome(&mut Ellipsoid::new(&zero, &[1.0], 1.0).unwrap()), Projection::Exact);
    assert!(matches!(outcome(&mut Ellipsoid::new(&zero, &[1.0], 0.5).unwrap()), Projection::Empty { .. }));
}

#[test]
fn refuses_bad_input() {
    for (target, radius, cause) in [
        (&[0.0, 0.0][..], 1.0, "1 rows but 2 targets"),
        (&[f64::NAN], 1.0, "target must be finite"),
        (&[0.0], -1.0, "not negative"),
        (&[0.0], f64::NAN, "radius must be finite"),
    ] {
        let error = Ellipsoid::new(&diagonal(&[1.0]), target, radius).err().unwrap().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
