//! Quadratic constraints, matrix inequalities and intersections.
//!
//! Answers are planted: a point on the boundary is the projection of itself plus any normal there,
//! and the minimum of any convex function whose gradient is minus that normal.

mod ellipsoid;
mod inequality;
mod intersection;

use oneproj::{
    Context, CustomObjective, Matrix, Objective, Projection, Quadratic, Set, Settings, Solution, Status,
    solve,
};

use crate::contract::{distance, dot};

fn random(seed: u64) -> Context {
    Context::new(seed, 1).unwrap()
}

fn normals(count: usize, random: &mut Context) -> Vec<f64> {
    (0..count).map(|_| random.normal()).collect()
}

fn dense(cols: usize, values: Vec<f64>) -> Matrix<'static> {
    Matrix::dense(values.len() / cols, cols, values).unwrap()
}

fn diagonal(entries: &[f64]) -> Matrix<'static> {
    let triplets = entries.iter().enumerate().map(|(at, &entry)| (at, at, entry));
    Matrix::from_triplets(entries.len(), entries.len(), triplets.collect()).unwrap()
}

fn linear(costs: Vec<f64>) -> Quadratic<'static> {
    Quadratic::new(diagonal(&vec![0.0; costs.len()]), costs).unwrap()
}

fn run(objective: &mut dyn Objective, set: &mut dyn Set) -> Solution {
    solve(objective, set, &Settings::default(), &mut ()).unwrap()
}

fn outcome(set: &mut dyn Set) -> Projection {
    set.project(&mut vec![0.5; set.dim()], &mut random(0)).unwrap()
}

/// A point of a set's boundary, and an outward normal there.
struct Planted {
    point: Vec<f64>,
    normal: Vec<f64>,
}

impl Planted {
    fn length(&self) -> f64 {
        dot(&self.point, &self.point).sqrt()
    }

    /// Projects from near and far, each time from the warm start of the last.
    #[track_caller]
    fn check_projections(&self, set: &mut dyn Set, error: f64) {
        for reach in [1.0, 1.01, 1e-3, 1e2] {
            let stride = reach * self.length() / dot(&self.normal, &self.normal).sqrt();
            let mut point: Vec<_> =
                self.point.iter().zip(&self.normal).map(|(at, out)| at + stride * out).collect();
            assert_eq!(set.project(&mut point, &mut random(0)).unwrap(), Projection::Exact, "from {reach}");
            let missed = distance(&point, &self.point) / self.length();
            assert!(missed <= error * reach.max(1.0), "{missed:e} from {reach}");
        }
    }

    #[track_caller]
    fn check_solution(&self, solution: &Solution, optimum: f64) {
        let report = &solution.report;
        assert_eq!(report.status, Status::Converged, "{report:?}");
        assert!((report.objective.unwrap() - optimum).abs() <= 1e-6 * optimum.abs(), "{optimum} {report:?}");
        assert!(report.lower_bound.is_none_or(|bound| bound <= optimum), "{optimum} {report:?}");
        assert!(report.violation.unwrap() <= 1e-9 * self.length(), "{report:?}");
    }

    /// A linear objective, and quadratics whose curvatures lie far apart, each in one projection.
    #[track_caller]
    fn check_quadratics(&self, set: &mut dyn Set) {
        for (size, spread) in [(0.0, 1.0), (1.0, 1.0), (1.0, 10.0f64)] {
            let curvatures: Vec<_> = (0..set.dim()).map(|at| size * spread.powi(at as i32 % 7 - 3)).collect();
            let bent: Vec<_> =
                curvatures.iter().zip(&self.point).map(|(curvature, at)| curvature * at).collect();
            let costs: Vec<_> = bent.iter().zip(&self.normal).map(|(bent, out)| -bent - out).collect();
            let optimum = 0.5 * dot(&bent, &self.point) + dot(&costs, &self.point);
            let solution = run(&mut Quadratic::new(diagonal(&curvatures), costs).unwrap(), set);
            self.check_solution(&solution, optimum);
            assert_eq!(solution.report.projections, 1);
        }
    }

    /// Minimises a quadratic that is known only through its gradients. Returns the true optimum too.
    fn run_oracle(&self, set: &mut dyn Set) -> (Solution, f64) {
        let (curvature, size) =
            (|at: usize| 1.0 + (at % 5) as f64, self.length() / dot(&self.normal, &self.normal).sqrt());
        let slope =
            |point: &[f64], at: usize| curvature(at) * (point[at] - self.point[at]) - size * self.normal[at];
        let value =
            |point: &[f64]| (0..point.len()).map(|at| 0.5 * slope(point, at).powi(2) / curvature(at)).sum();
        let mut objective = CustomObjective::exact(set.dim(), |point, gradient| {
            gradient.iter_mut().enumerate().for_each(|(at, entry)| *entry = slope(point, at));
        })
        .with_value(value);
        (run(&mut objective, set), value(&self.point))
    }
}
