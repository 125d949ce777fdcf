use oneproj::{Cut, Ellipsoid, Intersection, Polytope, Psd, Result};

use super::*;
use crate::contract::check;

/// A set that shows only what any set does, so that its intersections take Dykstra's method.
struct Opaque(Box<dyn Set>);

impl Set for Opaque {
    fn dim(&self) -> usize {
        self.0.dim()
    }

    fn oracle(&mut self, point: &[f64], context: &mut Context) -> Result<Cut<'_>> {
        self.0.oracle(point, context)
    }

    fn project(&mut self, point: &mut [f64], context: &mut Context) -> Result<Projection> {
        self.0.project(point, context)
    }

    fn is_cheap_to_project(&self) -> bool {
        self.0.is_cheap_to_project()
    }
}

fn intersect(mut members: Vec<Box<dyn Set>>, is_opaque: bool) -> Intersection<'static> {
    if is_opaque {
        let first = Opaque(members.remove(0));
        members.insert(0, Box::new(first));
    }
    Intersection::new(members).unwrap()
}

/// Two ellipsoids, an equality, two inequalities and perhaps a matrix inequality, all tight at one point.
fn plant(seed: u64, scale: f64, has_matrix: bool, is_opaque: bool) -> (Intersection<'static>, Planted) {
    const DIM: usize = 14;
    let random = &mut random(seed);
    let point: Vec<_> = normals(DIM, random).iter().map(|value| scale * value).collect();
    let (mut members, mut parts) = (Vec::<Box<dyn Set>>::new(), Vec::new());
    for count in [20, 4] {
        let (set, planted) =
            ellipsoid::plant(&dense(DIM, normals(count * DIM, random)), &point, 3.0 * scale, random);
        members.push(Box::new(set));
        parts.push(planted.normal);
    }
    if has_matrix {
        let (set, planted) = inequality::plant(&[inequality::shape(4, 2, 1.0)], &point, 1.0, random);
        members.push(Box::new(set));
        parts.push(planted.normal);
    }
    let values = normals(3 * DIM, random);
    let upper: Vec<_> = values.chunks(DIM).map(|row| dot(row, &point)).collect();
    parts.extend(values.chunks(DIM).map(<[f64]>::to_vec));
    let lower = vec![upper[0], upper[1] - scale, f64::NEG_INFINITY];
    members.push(Box::new(Polytope::new(dense(DIM, values), lower, upper).unwrap()));
    let normal = (0..DIM).map(|at| parts.iter().map(|part| part[at]).sum()).collect();
    (intersect(members, is_opaque), Planted { point, normal })
}

#[test]
fn keeps_the_contract() {
    check(|scale| plant(1, scale, true, false).0);
    check(|scale| plant(2, scale, false, true).0);
}

#[test]
fn psd_matrices_with_bounded_entries_keep_the_contract() {
    check(|scale| {
        let lower = (0..36).map(|at| if at % 7 == 0 { scale } else { -0.3 * scale }).collect();
        let entries = Polytope::new(diagonal(&[1.0; 36]), lower, vec![scale; 36]).unwrap();
        intersect(vec![Box::new(Psd::new(6).unwrap()), Box::new(entries)], false)
    });
}

#[test]
fn finds_planted_answers() {
    for seed in 0..8 {
        let (mut set, planted) = plant(seed, 1.0, true, false);
        planted.check_projections(&mut set, 1e-8);
        planted.check_quadratics(&mut set);
        let (mut set, planted) = plant(seed, 1.0, false, true);
        planted.check_projections(&mut set, 1e-8);
    }
}

#[test]
fn gradient_steps_reach_the_optimum() {
    for seed in 0..2 {
        let (mut set, planted) = plant(seed, 1.0, true, false);
        let (solution, optimum) = planted.run_oracle(&mut set);
        planted.check_solution(&solution, optimum);
    }
}

#[test]
fn repairs_alone_come_close() {
    for seed in 0..4 {
        let (mut set, planted) = plant(seed, 1.0, false, true);
        let (Solution { report, .. }, optimum) = planted.run_oracle(&mut set);
        let allowed = if report.status == Status::Converged { 1e-6 } else { 1e-3 };
        assert!(
            (report.objective.unwrap() / optimum - 1.0).abs() <= allowed && report.projections <= 2,
            "{report:?}"
        );
    }
}

fn disc(centre: [f64; 2], radius: f64) -> Box<dyn Set> {
    Box::new(Ellipsoid::new(&diagonal(&[1.0; 2]), &centre, radius).unwrap())
}

#[test]
fn is_empty_only_on_evidence() {
    for is_opaque in [false, true] {
        let apart = |gap: f64| {
            intersect(
                vec![disc([0.0, 0.0], 1.0), disc([0.0, 0.0], 9.0), disc([2.0 + gap, 0.0], 1.0)],
                is_opaque,
            )
        };
        for gap in [3.0, 1e-2] {
            let Projection::Empty { conflict } = outcome(&mut apart(gap)) else {
                panic!("{gap} {is_opaque}")
            };
            assert!(conflict.contains(&0) && conflict.contains(&2), "{conflict:?}");
        }
        assert_eq!(outcome(&mut apart(-1e-3)), Projection::Exact);
        // Discs that touch have no multipliers. The projection may give up, but not deny their point.
        assert!(!matches!(outcome(&mut apart(0.0)), Projection::Empty { .. }));
    }
}

#[test]
fn a_long_axis_excuses_no_other() {
    let needle = Ellipsoid::new(&diagonal(&[1e7, 1.0]), &[1e10, 0.0], 1.0).unwrap();
    let mut point = [1e3, 1.9];
    let ending = intersect(vec![Box::new(needle)], false).project(&mut point, &mut random(0)).unwrap();
    assert!(ending == Projection::Exact && distance(&point, &[1e3, 1.0]) < 1e-4, "{ending:?} {point:?}");
}

#[test]
fn steps_that_project_onto_every_member_are_counted() {
    let mut set = intersect(vec![disc([0.0, 0.0], 1.0), disc([1.0, 0.0], 1.0)], true);
    let planted = Planted { point: vec![0.5, 0.75f64.sqrt()], normal: vec![0.0, 1.0] };
    let (solution, optimum) = planted.run_oracle(&mut set);
    planted.check_solution(&solution, optimum);
    assert!(solution.report.projections >= solution.report.steps);
}

#[test]
fn equalities_that_conflict_are_named() {
    let line = |level| Box::new(Ellipsoid::new(&dense(2, vec![1.0, 1.0]), &[level], 0.0).unwrap());
    let mut set = intersect(vec![disc([0.0, 0.0], 9.0), line(1.0), line(2.0)], false);
    assert_eq!(outcome(&mut set), Projection::Empty { conflict: vec![1, 2] });
    assert_eq!(run(&mut linear(vec![1.0, 0.0]), &mut set).conflict, [1, 2]);
}

#[test]
fn refuses_bad_input() {
    assert!(Intersection::new(Vec::new()).is_err());
    let error = Intersection::new(vec![disc([0.0; 2], 1.0), Box::new(Psd::new(2).unwrap())]).err().unwrap();
    assert_eq!(error.to_string(), "set 0 has 2 coordinates, but set 1 has 4");
}
