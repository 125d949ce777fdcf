//! Oracles that misbehave, and sets that are empty, under every method.

use std::cell::Cell;

use oneproj::{
    Context, CustomObjective, CustomSet, Cut, Direction, Error, Matrix, Method, Objective, Polytope,
    Projection, Result, Set, Settings, Solution, Status, solve,
};

fn methods() -> impl Iterator<Item = Method> {
    Method::NAMES.iter().map(|name| name.parse().unwrap())
}

fn run(objective: &mut dyn Objective, set: &mut dyn Set, method: Method) -> Result<Solution> {
    let mut settings = Settings::default();
    (settings.method, settings.steps) = (method, Some(500));
    solve(objective, set, &settings, &mut ())
}

fn bowl(point: &[f64], gradient: &mut [f64]) {
    gradient.copy_from_slice(&[point[0] - 1.0, 0.01 * (point[1] - 2.0)]);
}

/// A minimum that takes many steps.
fn flat(point: &[f64], gradient: &mut [f64]) {
    gradient.copy_from_slice(&[point[0] - 1.0, (point[1] - 2.3).powi(3)]);
}

fn wall(point: &[f64], subgradient: &mut [f64]) -> f64 {
    subgradient[0] = 1.0;
    point[0]
}

fn half_plane() -> CustomSet<'static> {
    CustomSet::new(2, wall, |point| point[0] = point[0].min(0.0))
}

#[track_caller]
fn assert_fails(outcome: Result<Solution>, cause: &str) {
    let message = outcome.map_or_else(
        |error| error.to_string(),
        |solution| {
            assert_eq!(solution.report.status, Status::Diverged, "{solution:?}");
            solution.warnings.concat()
        },
    );
    assert!(message.contains(cause), "{message}");
}

#[test]
fn an_oracle_that_stops_being_finite() {
    for (method, bad) in methods().flat_map(|method| [(method, f64::NAN), (method, f64::INFINITY)]) {
        for sound_calls in [0, 12] {
            let calls = Cell::new(0);
            let spoil = |value: &mut f64| {
                *value = if calls.replace(calls.get() + 1) < sound_calls { *value } else { bad };
            };
            let gradient = |point: &[f64], gradient: &mut [f64]| {
                flat(point, gradient);
                spoil(&mut gradient[1]);
            };
            let sampled = CustomObjective::sampled(2, |point, out, _| gradient(point, out));
            for mut objective in [CustomObjective::exact(2, gradient), sampled] {
                calls.set(0);
                assert_fails(run(&mut objective, &mut half_plane(), method), "not finite");
            }
            for spoils_value in [false, true] {
                calls.set(0);
                let constraint = |point: &[f64], subgradient: &mut [f64]| {
                    let mut value = wall(point, subgradient);
                    spoil(if spoils_value { &mut value } else { &mut subgradient[1] });
                    value
                };
                let mut set = CustomSet::new(2, constraint, |point| point[0] = point[0].min(0.0));
                assert_fails(run(&mut CustomObjective::exact(2, flat), &mut set, method), "not finite");
            }
        }
    }
}

#[test]
fn a_projection_that_does_not_project() {
    let faults: [fn(&mut [f64]); 2] =
        [|point| point[0] = 1.0, |point| point.copy_from_slice(&[0.0, f64::NAN])];
    for (method, project) in methods().flat_map(|method| faults.map(|fault| (method, fault))) {
        let mut set = CustomSet::new(2, wall, project);
        assert_fails(run(&mut CustomObjective::exact(2, bowl), &mut set, method), "projection");
    }
}

/// An objective, or a set, that always gives the same direction, or else fails.
struct Stuck(Option<Direction<'static>>);

impl Objective for Stuck {
    fn dim(&self) -> usize {
        2
    }

    fn sample_gradient(&mut self, _: &[f64], _: usize, _: &mut Context) -> Result<Direction<'_>> {
        self.0.ok_or_else(|| Error::Caller("the caller's own words".into()))
    }
}

impl Set for Stuck {
    fn dim(&self) -> usize {
        2
    }

    fn oracle(&mut self, point: &[f64], context: &mut Context) -> Result<Cut<'_>> {
        Ok(Cut::new(1.0, self.sample_gradient(point, 1, context)?))
    }

    fn project(&mut self, point: &mut [f64], context: &mut Context) -> Result<Projection> {
        self.repair(point, context).map(|()| Projection::Exact)
    }
}

#[test]
fn a_direction_of_the_wrong_shape_or_an_error() {
    let cases = [
        (Some(Direction::Dense(&[1.0])), "gradient has 1 coordinates, but the point has 2"),
        (Some(Direction::Dense(&[1.0; 3])), "gradient has 3 coordinates"),
        (Some(Direction::Sparse { indices: &[2], values: &[1.0] }), "gradient has 3 coordinates"),
        (Some(Direction::Sparse { indices: &[0, 1], values: &[1.0] }), "2 indices but 1 values"),
        (Some(Direction::Outer { scale: 1.0, left: &[1.0; 2], right: &[] }), "gradient has 0 coordinates"),
        (None, "the caller's own words"),
    ];
    for (method, (direction, cause)) in methods().flat_map(|method| cases.map(|case| (method, case))) {
        assert_fails(run(&mut Stuck(direction), &mut half_plane(), method), cause);
        assert_fails(run(&mut CustomObjective::exact(2, bowl), &mut Stuck(direction), method), cause);
    }
}

#[test]
fn an_empty_set_is_infeasible() {
    for method in methods() {
        let rows = Matrix::dense(2, 2, vec![1.0, 1.0, 1.0, 1.0]).unwrap();
        let mut set = Polytope::new(rows, vec![1.0, f64::NEG_INFINITY], vec![f64::INFINITY, 0.0]).unwrap();
        let solution = run(&mut CustomObjective::exact(2, bowl), &mut set, method).unwrap();
        assert_eq!((solution.report.status, solution.conflict), (Status::Infeasible, vec![0, 1]), "{method}");
    }
}

#[test]
fn a_start_at_the_optimum_stays_there() {
    for method in methods() {
        let mut objective = CustomObjective::exact(2, |point, gradient| gradient.copy_from_slice(point));
        let solution = run(&mut objective, &mut half_plane(), method).unwrap();
        assert!(
            solution.report.status.has_solution() && solution.point[0].hypot(solution.point[1]) < 0.2,
            "{method}"
        );
    }
}

#[test]
fn settings_out_of_range_are_refused() {
    type Spoil = fn(&mut Settings);
    let cases: [(Spoil, &str); 6] = [
        (|settings| settings.constants.gradient_bound = Some(0.0), "gradient_bound"),
        (|settings| settings.constants.noise = Some(f64::NAN), "noise"),
        (|settings| settings.constants.failure_probability = Some(1.0), "failure_probability"),
        (|settings| settings.step_factor = Some(-1.0), "step_factor"),
        (|settings| settings.project_every = Some(0), "project_every"),
        (|settings| settings.project_every = Some(5), "only the method projected"),
    ];
    for (spoil, cause) in cases {
        let mut settings = Settings::default();
        spoil(&mut settings);
        assert!(settings.validate().unwrap_err().to_string().contains(cause));
    }
}
