//! What the methods rely on, checked for every set. A new set needs one more test at the end.

use oneproj::{Bounds, Context, L1Ball, Lazy, Matrix, Polytope, Projection, Psd, Set, Simplex, Sublevel};

const SCALES: [f64; 3] = [1.0, 1e-6, 1e6];
const POINTS: usize = 6;

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn minus(a: &[f64], b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a - b).collect()
}

pub fn distance(a: &[f64], b: &[f64]) -> f64 {
    dot(&minus(a, b), &minus(a, b)).sqrt()
}

/// Checks the set that `build` makes at each scale, on random points of that scale.
pub fn check<S: Set>(build: impl Fn(f64) -> S) {
    for scale in SCALES {
        let (set, context) = (&mut build(scale), &mut Context::new(1, 1).unwrap());
        let (dim, slack) = (set.dim(), 1e-9 * scale * (set.dim() as f64).sqrt());
        let points: Vec<Vec<_>> =
            (0..POINTS).map(|_| (0..dim).map(|_| 3.0 * scale * context.normal()).collect()).collect();
        let mut project = |point: &Vec<f64>| {
            let mut nearest = point.clone();
            assert_eq!(set.project(&mut nearest, context).unwrap(), Projection::Exact);
            nearest
        };
        let feasible: Vec<_> = points.iter().map(&mut project).collect();
        assert!(feasible.iter().all(|point| distance(&project(point), point) <= slack), "idempotent");
        let all = || points.iter().chain(&feasible);
        let values: Vec<_> = all().map(|point| set.oracle(point, context).unwrap().value).collect();
        assert!(values[..POINTS].iter().any(|&value| value > slack), "some point must be outside");
        assert!(values[POINTS..].iter().all(|&value| value <= slack), "g on the set");

        for (point, nearest) in points.iter().zip(&feasible) {
            assert!(set.violation(nearest, context).unwrap() <= slack, "feasible");
            let gap = distance(point, nearest);
            assert_eq!(set.violation(point, context).unwrap() > slack, gap > slack, "violation");
            for other in &feasible {
                assert!(
                    dot(&minus(point, nearest), &minus(other, nearest)) <= slack * gap.max(scale),
                    "nearest"
                );
            }

            let (cut, mut subgradient) = (set.oracle(point, context).unwrap(), vec![0.0; dim]);
            cut.subgradient.add_to(1.0, &mut subgradient);
            for (other, value) in all().zip(&values) {
                assert!(cut.value + dot(&subgradient, &minus(other, point)) <= value + slack, "subgradient");
            }

            // Twice, since the second repair starts from what the first has kept.
            let mut repaired = point.clone();
            for _ in 0..2 {
                let before = repaired.clone();
                set.repair(&mut repaired, context).unwrap();
                for other in &feasible {
                    assert!(
                        distance(&repaired, other) <= distance(&before, other) + slack,
                        "repair moved away"
                    );
                }
            }
            assert!(gap <= slack || distance(&repaired, nearest) < gap, "repair gained nothing");
        }
        let short = &mut vec![0.0; dim - 1];
        assert!(set.oracle(short, context).is_err() && set.violation(short, context).is_err());
        assert!(set.project(short, context).is_err() && set.repair(short, context).is_err());
    }
}

#[test]
fn a_dense_polytope_with_an_equality() {
    check(|scale| {
        let mut random = Context::new(2, 1).unwrap();
        let rows = Matrix::dense(20, 8, (0..160).map(|_| random.normal()).collect::<Vec<_>>()).unwrap();
        let (mut lower, mut upper) = (vec![-2.0 * scale; 20], vec![scale; 20]);
        (lower[0], upper[0]) = (0.0, 0.0);
        Polytope::new(rows, lower, upper).unwrap()
    });
}

#[test]
fn a_sparse_monotone_chain() {
    let links = (0..299).flat_map(|row| [(row, row, 1.0), (row, row + 1, -1.0)]);
    let rows = Matrix::from_triplets(299, 300, links.collect()).unwrap();
    check(|_| Polytope::new(rows.view(), vec![f64::NEG_INFINITY; 299], vec![0.0; 299]).unwrap());
}

#[test]
fn a_box_with_open_and_fixed_sides() {
    let open = f64::INFINITY;
    check(|scale| Bounds::new(vec![-scale, 0.0, -open, scale], vec![scale, open, open, scale]).unwrap());
}

#[test]
fn simplices_and_l1_balls() {
    for (dim, size) in [(1, 1.0), (7, 0.0), (7, 2.0), (200, 30.0)] {
        check(|scale| Simplex::new(dim, size * scale).unwrap());
        check(|scale| L1Ball::new(dim, size * scale).unwrap());
    }
}

#[test]
fn an_l1_ball_by_its_oracle_or_by_its_rows() {
    let signs = |point: &[f64]| point.iter().map(|value| value.signum()).collect::<Vec<_>>();
    check(|scale| Lazy::new(6, move |point| Ok((Matrix::dense(1, 6, signs(point))?, vec![scale]))));
    check(|scale| {
        Sublevel::new(6, move |point, subgradient, _| {
            subgradient.copy_from_slice(&signs(point));
            Ok(dot(subgradient, point) - scale)
        })
    });
}

#[test]
fn a_round_ball_by_its_oracle() {
    check(|scale| {
        Sublevel::new(5, move |point, subgradient, _| {
            let length = dot(point, point).sqrt();
            subgradient.iter_mut().zip(point).for_each(|(slope, value)| *slope = value / length);
            Ok(length - 3.0 * scale)
        })
    });
}

#[test]
fn psd_cones() {
    for side in [1, 2, 5, 40, 130] {
        check(|_| Psd::new(side).unwrap());
    }
}

#[test]
fn a_psd_cone_with_a_floor() {
    check(|scale| Psd::new(12).unwrap().with_floor(0.5 * scale).unwrap());
}
