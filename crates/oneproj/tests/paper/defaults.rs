//! Every method must return a usable model of awkward data, with no setting but its name.

use oneproj::{Context, Linear, Loss, Matrix, Method, Objective, Polytope, Settings, Solution, solve};

const ROWS: usize = 400;
const METHODS: [Method; 4] = [Method::PrimalDual, Method::Smoothed, Method::Epoch, Method::Projected];

/// A regression on three columns of these scales, under `w0 <= w1` and `w2 >= floor`, which both bind.
struct Regression {
    loss: Loss,
    scales: [f64; 3],
    target_scale: f64,
    l2: f64,
    floor: f64,
}

const PLAIN: Regression =
    Regression { loss: Loss::Squared, scales: [1.0; 3], target_scale: 1.0, l2: 0.0, floor: 0.0 };

impl Regression {
    /// The solution, and the objective at the start.
    fn fit(&self, method: Method) -> (Solution, f64) {
        let mut random = Context::new(7, 1).unwrap();
        let (mut features, mut targets) = (Vec::new(), Vec::new());
        for _ in 0..ROWS {
            let row = [random.normal(), random.normal(), random.normal()];
            let score = 1.0 + 0.8 * row[0] + 0.4 * row[1] - 0.3 * row[2] + 0.2 * random.normal();
            features.extend(row.iter().zip(self.scales).map(|(value, scale)| value * scale));
            targets.push(match self.loss {
                Loss::Poisson => score.exp().round(),
                Loss::Logistic => (score + random.normal()).signum(),
                _ => self.target_scale * score,
            });
        }
        let features = Matrix::dense(ROWS, 3, features).unwrap();
        let mut objective =
            Linear::new(features, &targets, self.loss).unwrap().with_l2(self.l2).unwrap().with_intercept();
        let rows = Matrix::dense(2, 3, vec![-1.0, 1.0, 0.0, 0.0, 0.0, 1.0]).unwrap();
        let set = Polytope::new(rows, vec![0.0, self.floor], vec![f64::INFINITY; 2]).unwrap();
        let mut settings = Settings::default();
        settings.method = method;
        let solution = solve(&mut objective, &mut set.with_free_coordinates(1), &settings, &mut ()).unwrap();
        assert!(solution.report.status.has_solution(), "{method}: {solution:?}");
        let point = &solution.point;
        let slack = 1e-9 * point.iter().fold(0.0, |most: f64, value| most.max(value.abs()));
        assert!(point[0] <= point[1] + slack && point[2] >= self.floor - slack, "{method}: {point:?}");
        let at_start = objective.value(&objective.start(), &mut random).unwrap().unwrap();
        (solution, at_start)
    }
}

#[test]
fn well_scaled_data_improve_on_the_start() {
    for loss in [Loss::Squared, Loss::Logistic, Loss::Poisson] {
        for method in METHODS {
            let (solution, at_start) = Regression { loss, ..PLAIN }.fit(method);
            assert!(solution.report.objective.unwrap() < 0.9 * at_start, "{loss:?}, {method}");
        }
    }
}

#[test]
fn the_units_of_the_data_do_not_matter() {
    for method in METHODS {
        let plain = PLAIN.fit(method).0.report.objective.unwrap();
        for (scale, target_scale) in [(1e6, 1e6), (1.0, 1e-6), (1.0, 1e6)] {
            let scaled = Regression { scales: [scale; 3], target_scale, ..PLAIN }.fit(method).0;
            let ratio = scaled.report.objective.unwrap() / target_scale.powi(2) / plain;
            assert!((ratio - 1.0).abs() < 0.05, "{method}, {scale}, {target_scale}: {ratio}");
        }
    }
}

#[test]
fn unscaled_columns_and_a_start_outside_the_set_still_give_feasible_models() {
    for loss in [Loss::Squared, Loss::Poisson] {
        for method in METHODS {
            for l2 in [0.0, 1e-4] {
                let (solution, at_start) =
                    Regression { loss, l2, scales: [1e-3, 1e4, 1.0], ..PLAIN }.fit(method);
                assert!(solution.report.objective.unwrap() < 0.9 * at_start, "{loss:?}, {method}");
                Regression { loss, l2, scales: [1e-3, 1e4, 1.0], floor: 1.0, ..PLAIN }.fit(method);
            }
        }
    }
}

#[test]
fn estimates_are_marked_and_carry_no_bound() {
    let (solution, _) = PLAIN.fit(Method::Smoothed);
    let parameters = solution.report.parameters.unwrap();
    let expected = ["radius", "gradient_bound", "subgradient_bound", "sharpness", "strong_convexity"];
    assert_eq!(parameters.estimated, expected);
    assert_eq!(parameters.error_bound, None);
    assert!(solution.warnings[0].contains("strong convexity, and none is known"));
}
