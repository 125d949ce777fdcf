use oneproj::MatrixInequality;

use super::*;
use crate::contract::check;

/// The terms of a planted block.
#[derive(Clone, Copy)]
pub struct Shape {
    pub side: usize,
    /// The rank of the multiplier, and the share of entries that are not zero.
    pub rank: usize,
    pub density: f64,
}

/// Blocks that are singular at `point`, with `S Z = 0` for a PSD `Z`. The first variable's matrices
/// are the identity, so that the set has an interior. Block `k` is scaled by `spread^k`.
pub fn plant(
    shapes: &[Shape],
    point: &[f64],
    spread: f64,
    random: &mut Context,
) -> (MatrixInequality, Planted) {
    let (mut set, mut normal) = (None::<MatrixInequality>, vec![0.0; point.len()]);
    let size = (dot(point, point) / point.len() as f64).sqrt();
    for (block, &Shape { side, rank, density }) in shapes.iter().enumerate() {
        // S and Z share the eigenvectors of a reflection.
        let (mirror, unit) = (normals(side, random), spread.powi(block as i32));
        let twice = 2.0 / dot(&mirror, &mirror);
        let (mut slack, mut dual) = (vec![0.0; side * side], vec![0.0; side * side]);
        for at in 0..side {
            let vector: Vec<_> =
                (0..side).map(|row| f64::from(row == at) - twice * mirror[row] * mirror[at]).collect();
            let (sum, weight) =
                if at < rank { (&mut dual, 1.0 / unit) } else { (&mut slack, size * unit * side as f64) };
            let weight = weight * (0.5 + random.uniform());
            sum.iter_mut()
                .enumerate()
                .for_each(|(at, sum)| *sum += weight * (vector[at / side] * vector[at % side]));
        }
        let (mut constant, mut terms): (Vec<_>, _) = (slack.iter().map(|entry| -entry).collect(), Vec::new());
        for (variable, value) in point.iter().enumerate() {
            let mut term = vec![0.0; side * side];
            for (row, col) in (0..side).flat_map(|row| (0..=row).map(move |col| (row, col))) {
                let drawn = if random.uniform() < density { random.normal() } else { 0.0 };
                let entry = unit * if variable == 0 { f64::from(row == col) } else { drawn };
                (term[row * side + col], term[col * side + row]) = (entry, entry);
            }
            constant.iter_mut().zip(&term).for_each(|(sum, entry)| *sum += value * entry);
            normal[variable] -= dot(&term, &dual);
            terms.push(dense(side, term).compact());
        }
        let constant = dense(side, constant);
        let grown = match set {
            Some(set) => set.with_block(&constant, &terms),
            None => MatrixInequality::new(&constant, &terms),
        };
        set = Some(grown.unwrap());
    }
    (set.unwrap(), Planted { point: point.to_vec(), normal })
}

pub const fn shape(side: usize, rank: usize, density: f64) -> Shape {
    Shape { side, rank, density }
}

const CASES: [(usize, &[Shape]); 5] = [
    (1, &[shape(1, 1, 1.0)]),
    (6, &[shape(5, 2, 1.0)]),
    (12, &[shape(4, 1, 1.0), shape(1, 1, 1.0), shape(7, 2, 0.1), shape(3, 0, 1.0)]),
    (20, &[shape(40, 3, 0.05)]),
    (15, &[shape(36, 3, 1.0), shape(2, 1, 1.0)]),
];

#[test]
fn keeps_the_contract() {
    for (dim, shapes) in CASES {
        check(|scale| {
            let point: Vec<_> = normals(dim, &mut random(5)).iter().map(|value| scale * value).collect();
            plant(shapes, &point, 1.0, &mut random(6)).0
        });
    }
}

#[test]
fn finds_planted_answers() {
    for (seed, (dim, shapes)) in (0..).zip(CASES.repeat(3)) {
        let random = &mut random(seed);
        let spread = [1.0, 1e-3, 10.0][seed as usize % 3];
        let (mut set, planted) = plant(shapes, &normals(dim, random), spread, random);
        // The gap that a projection vouches for bounds its point only by a root. Most are within 1e-10.
        planted.check_projections(&mut set, 1e-7);
        planted.check_quadratics(&mut set);
    }
}

#[test]
fn repairs_alone_reach_the_optimum() {
    for (dim, shape) in [(20, shape(40, 3, 1.0)), (30, shape(130, 4, 0.02))] {
        let random = &mut random(7);
        let (mut set, planted) = plant(&[shape], &normals(dim, random), 1.0, random);
        let (solution, optimum) = planted.run_oracle(&mut set);
        planted.check_solution(&solution, optimum);
        assert_eq!(solution.report.projections, 1);
    }
}

#[test]
fn a_repair_that_counts_as_exact_is_the_projection() {
    let random = &mut random(7);
    let (mut set, planted) = plant(&[shape(40, 3, 1.0)], &normals(20, random), 1.0, random);
    let stride = planted.length() / dot(&planted.normal, &planted.normal).sqrt();
    let outside: Vec<_> =
        planted.point.iter().zip(&planted.normal).map(|(at, out)| at + stride * out).collect();
    let claims = [(); 30].map(|()| {
        let mut point = outside.clone();
        set.repair(&mut point, random).unwrap();
        // A gap of 1e-9 bounds the point by its root.
        let missed = distance(&point, &planted.point) / planted.length();
        assert!(!set.was_repair_exact() || missed < 3e-5, "{missed:e}");
        set.was_repair_exact()
    });
    assert!(!claims[0] && claims.contains(&true), "{claims:?}");
    let report = planted.run_oracle(&mut set).0.report;
    assert!(report.exact_repairs > 0 && report.projections == 1, "{report:?}");
}

/// `[[x, 1], [1, y]]`: the points above the hyperbola `x y = 1`.
fn hyperbola() -> MatrixInequality {
    let terms = [diagonal(&[1.0, 0.0]), diagonal(&[0.0, 1.0])];
    MatrixInequality::new(&dense(2, vec![0.0, -1.0, -1.0, 0.0]), &terms).unwrap()
}

fn with_limit(set: MatrixInequality, weights: [f64; 2], least: f64) -> MatrixInequality {
    set.with_block(&diagonal(&[least]), &weights.map(|weight| diagonal(&[weight]))).unwrap()
}

#[test]
fn names_the_blocks_that_conflict() {
    for most in [-5.0, 1.0, 1.999] {
        let mut set = with_limit(with_limit(hyperbola(), [1.0, 0.0], -100.0), [-1.0, -1.0], -most);
        let Projection::Empty { conflict } = outcome(&mut set) else {
            panic!("x + y <= {most} has no point")
        };
        assert!(conflict.contains(&0) && conflict.contains(&2), "{conflict:?}");
        assert_eq!(run(&mut linear(vec![1.0, -2.0]), &mut set).report.status, Status::Infeasible);
    }
    assert_eq!(outcome(&mut with_limit(hyperbola(), [-1.0, -1.0], -2.001)), Projection::Exact);
}

#[test]
fn repairs_notice_an_empty_set() {
    let mut set = MatrixInequality::new(&diagonal(&[1.0; 40]), &[diagonal(&[1.0, -1.0].repeat(20))]).unwrap();
    let mut objective = CustomObjective::exact(1, |_, gradient| gradient[0] = 1.0);
    let report = run(&mut objective, &mut set).report;
    assert!(report.status == Status::Infeasible && report.steps < 10, "{report:?}");
}

#[test]
fn a_set_without_interior_is_not_empty() {
    let mut set = with_limit(with_limit(hyperbola(), [1.0, 0.0], 2.0), [-1.0, 0.0], -2.0);
    Planted { point: vec![2.0, 0.5], normal: vec![1.0, -1.0] }.check_quadratics(&mut set);
    Planted { point: vec![2.0, 0.5], normal: vec![1.0, -1.0] }.check_projections(&mut set, 1e-8);
}

#[test]
fn an_objective_without_a_minimum_never_converges() {
    assert_eq!(run(&mut linear(vec![1.0, -1.0]), &mut hyperbola()).report.status, Status::Unbounded);
    let mut half_flat = Quadratic::new(diagonal(&[1.0, 0.0]), vec![1.0, -1.0]).unwrap();
    assert_eq!(run(&mut half_flat, &mut hyperbola()).report.status, Status::Unbounded);
    // Above the parabola y = x^2, x falls for ever, though along no ray.
    let terms = [dense(2, vec![0.0, 1.0, 1.0, 0.0]), diagonal(&[0.0, 1.0])];
    let mut parabola = MatrixInequality::new(&diagonal(&[-1.0, 0.0]), &terms).unwrap();
    let status = run(&mut linear(vec![1.0, 0.0]), &mut parabola).report.status;
    assert!(matches!(status, Status::Unbounded | Status::StepLimit), "{status}");
}

#[test]
fn a_linear_objective_may_come_as_an_oracle() {
    let random = &mut random(8);
    let (mut set, planted) = plant(&[shape(6, 3, 1.0)], &normals(8, random), 1.0, random);
    let mut objective = CustomObjective::exact(8, |_, gradient| {
        gradient.iter_mut().zip(&planted.normal).for_each(|(slope, out)| *slope = -out);
    })
    .with_value(|point| -dot(point, &planted.normal));
    planted.check_solution(&run(&mut objective, &mut set), -dot(&planted.point, &planted.normal));
}

#[test]
fn a_large_row_excuses_no_other() {
    // 1e7 x >= 0 and y >= 1.
    let terms = [diagonal(&[1e7, 0.0]), diagonal(&[0.0, 1.0])];
    let (mut set, mut point) = (MatrixInequality::new(&diagonal(&[0.0, 1.0]), &terms).unwrap(), [1e3, 0.0]);
    assert_eq!(set.project(&mut point, &mut random(0)).unwrap(), Projection::Exact);
    assert!(distance(&point, &[1e3, 1.0]) < 1e-6, "{point:?}");

    // 1 <= x <= 1e15.
    let mut set = MatrixInequality::new(&diagonal(&[1.0, -1e15]), &[diagonal(&[1.0, -1.0])]).unwrap();
    assert!(set.violation(&[0.0], &mut random(0)).unwrap() > 0.5);
    let mut point = [0.0];
    assert_eq!(set.project(&mut point, &mut random(0)).unwrap(), Projection::Exact);
    assert!((point[0] - 1.0).abs() < 1e-8, "{point:?}");

    // 1e11 x >= 0 and x <= 1.
    let mut set = MatrixInequality::new(&diagonal(&[0.0, -1.0]), &[diagonal(&[1e11, -1.0])]).unwrap();
    assert_ne!(run(&mut linear(vec![-1.0]), &mut set).report.status, Status::Unbounded);
}

#[test]
fn an_optimum_of_zero_and_no_objective_converge() {
    let terms = [diagonal(&[1.0, 0.0]), diagonal(&[0.0, 1.0])];
    let mut orthant = MatrixInequality::new(&diagonal(&[0.0, 0.0]), &terms).unwrap();
    for (costs, set) in [([1.0, 2.0], &mut orthant), ([0.0, 0.0], &mut hyperbola())] {
        let report = run(&mut linear(costs.to_vec()), set).report;
        assert!(report.status == Status::Converged && report.objective.unwrap().abs() < 1e-10, "{report:?}");
    }
}

#[test]
fn refuses_bad_input() {
    let (one, two, skew) = (diagonal(&[1.0]), diagonal(&[1.0; 2]), dense(2, vec![1.0, 2.0, 0.0, 1.0]));
    for (set, cause) in [
        (MatrixInequality::new(&one, &[]), "1 to 16384 variables"),
        (MatrixInequality::new(&one, &[two.view()]), "F_1 of block 0 must be 1 x 1"),
        (MatrixInequality::new(&skew, &[two.view()]), "F_0 of block 0 must be symmetric"),
        (hyperbola().with_block(&one, &[one.view()]), "block 1 has 1 matrices"),
    ] {
        let error = set.err().unwrap().to_string();
        assert!(error.contains(cause), "{error}");
    }
    assert!(hyperbola().project(&mut [f64::NAN, 0.0], &mut random(0)).is_err());
}
