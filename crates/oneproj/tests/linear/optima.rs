//! The default method finds planted optima, and tells the truth about them.

use oneproj::{Context, Loss, Report, Settings, Solution, Status};

use crate::planted::{Family, LOSSES, Planted, Recipe, relative_violation};
use crate::{seeded_losses, seeds};

/// Solves one problem and checks every figure of its report. Returns the report.
fn check(recipe: Recipe, random: &mut Context, settings: &Settings) -> Result<Report, String> {
    let planted = Planted::new(recipe, random);
    judge(recipe, &planted, planted.solve(settings), settings)
}

fn judge(
    recipe: Recipe,
    planted: &Planted,
    (solution, weights, intercept): (Solution, Vec<f64>, f64),
    settings: &Settings,
) -> Result<Report, String> {
    let report = solution.report;
    let value = planted.value(&weights, intercept);
    let scale = planted.optimum.max(1e-6 * planted.value(&vec![0.0; recipe.cols], 0.0));
    let gap = (value - planted.optimum).abs() / scale;
    // Under general rows, or with few rows of data, a repair may have to go on as a projection.
    let is_tame = matches!(recipe.family, Family::Bounds | Family::Monotone | Family::Grid)
        && recipe.rows >= 5 * recipe.cols;
    let mut signs = solution.multipliers.iter().zip(&planted.constraints);
    let checks = [
        ("status", report.status == Status::Converged),
        ("gap", gap <= 2.0 * settings.tol),
        ("reported gap", report.gap.is_some_and(|reported| reported <= settings.tol)),
        (
            "count of projections",
            report.projections == u64::from(report.algorithm != "newton/coordinate-descent") || !is_tame,
        ),
        ("feasibility", relative_violation(&planted.constraints, &weights) <= 1e-9),
        ("objective", report.objective.is_some_and(|reported| (reported - value).abs() <= 1e-9 * scale)),
        ("lower bound", report.lower_bound.is_some_and(|bound| bound <= planted.optimum)),
        (
            "multipliers",
            signs.all(|(&y, row)| (y <= 0.0 || row.upper.is_finite()) && (y >= 0.0 || row.lower.is_finite())),
        ),
    ];

    match checks.into_iter().find(|check| !check.1) {
        Some((what, _)) => Err(format!(
            "wrong {what}: {} by {} with a gap of {gap:.1e} {:?}, on {recipe:?}",
            report.status, report.algorithm, solution.warnings
        )),
        None => Ok(report),
    }
}

/// Checks `count` problems for each loss.
fn check_many(count: u64, adapt: impl Fn(Recipe, &mut Settings, &mut Context) -> Recipe) {
    let failures: Vec<String> = seeded_losses(count)
        .filter_map(|(seed, loss)| {
            let (mut random, mut settings) = (Context::new(seed, 1).unwrap(), Settings::default());
            settings.threads = 1;
            let drawn = Recipe::draw(loss, &mut random);
            let recipe = adapt(drawn, &mut settings, &mut random);
            check(recipe, &mut random, &settings).err().map(|failure| format!("seed {seed}: {failure}"))
        })
        .collect();
    assert!(
        failures.is_empty(),
        "{} failures:
{}",
        failures.len(),
        failures.join(
            "
"
        )
    );
}

#[test]
fn small_problems_of_every_kind() {
    check_many(150, |recipe, _, _| recipe);
}

#[test]
fn other_tolerances() {
    check_many(40, |recipe, settings, random| {
        settings.tol = [1e-2, 1e-4, 1e-8][random.index(3)];
        recipe
    });
}

/// Too wide for a dense metric to pay.
fn wide_and_sparse(recipe: Recipe, _: &mut Settings, random: &mut Context) -> Recipe {
    let cols = 400 + random.index(400);
    Recipe {
        cols,
        rows: [2, 10, 50][random.index(3)] * cols,
        entries: Some(4),
        correlation: recipe.correlation.min(1.0),
        ..recipe
    }
}

/// Seed 33 starts far out on the straight tails of the negative binomial loss, where no curvature holds a step back.
#[test]
fn wide_sparse_problems() {
    check_many(4, wide_and_sparse);
}

/// Here the projection asks an interior point which rows will be tight.
#[test]
fn correlated_columns_under_many_tight_rows() {
    for seed in seeds(12) {
        let mut random = Context::new(seed, 1).unwrap();
        let family = [Family::Monotone, Family::Convex, Family::Bounds, Family::Sparse][seed as usize % 4];
        let drawn = Recipe::draw(Loss::Squared, &mut random);
        let recipe = Recipe { rows: 600, cols: 200, entries: None, correlation: 10.0, family, ..drawn };
        assert_eq!(check(recipe, &mut random, &Settings::default()).unwrap().projections, 1);
    }
}

#[test]
fn hessians_from_too_few_rows() {
    check_many(10, |recipe, settings, random| {
        settings.batch = Some(1 + random.index(200));
        Recipe { rows: 2000, ..recipe }
    });
}

fn tall(loss: Loss, cols: usize, entries: Option<usize>) -> Recipe {
    let recipe = Recipe::draw(loss, &mut Context::new(0, 1).unwrap());
    Recipe {
        rows: 60_000,
        cols,
        entries,
        family: Family::Grid,
        correlation: 1.0,
        l2: 1e-6,
        decades: 0.0,
        is_degenerate: false,
        ..recipe
    }
}

/// Of the sparse problems, the wider keeps to a diagonal metric. The other goes on to a dense one, and is just
/// wide enough for its factors to be shared among three threads.
#[test]
fn threads_find_the_same_optimum_and_repeat_their_bits() {
    for (recipe, seed) in [
        (tall(Loss::Logistic, 40, None), 5),
        (tall(Loss::Squared, 150, None), 5),
        (tall(Loss::Poisson, 1500, Some(6)), 2),
        (tall(Loss::Poisson, 400, Some(6)), 5),
    ] {
        let planted = Planted::new(recipe, &mut Context::new(seed, 1).unwrap());
        let [_, first, again] = [1, 3, 3].map(|threads| {
            let mut settings = Settings::default();
            settings.threads = threads;
            let solved = planted.solve(&settings);
            let weights = solved.1.clone();
            assert_eq!(judge(recipe, &planted, solved, &settings).unwrap().projections, 1);
            weights
        });
        assert_eq!(first, again);
    }
}

#[test]
fn multipliers_are_the_planted_ones_where_those_are_unique() {
    for (seed, loss) in [Loss::Squared, Loss::Logistic, Loss::Gamma].into_iter().enumerate() {
        let mut random = Context::new(seed as u64, 1).unwrap();
        let planted =
            Planted::new(Recipe { rows: 500, family: Family::Monotone, ..tall(loss, 30, None) }, &mut random);
        let found = planted.solve(&Settings::default()).0.multipliers;
        assert!(planted.constraints.iter().any(|row| row.multiplier.abs() > 1e-3));
        for (found, row) in found.iter().zip(&planted.constraints) {
            assert!((found - row.multiplier).abs() < 1e-5, "{found} for {} under {loss:?}", row.multiplier);
        }
    }
}

#[test]
fn a_step_limit_still_gives_a_feasible_point() {
    for (seed, loss) in LOSSES.into_iter().enumerate().skip(1) {
        for recipe in
            [Recipe { rows: 300, ..tall(loss, 20, None) }, Recipe { rows: 5000, ..tall(loss, 3000, Some(4)) }]
        {
            let planted = Planted::new(recipe, &mut Context::new(seed as u64, 1).unwrap());
            let mut settings = Settings::default();
            settings.steps = Some(1);
            let (solution, weights, intercept) = planted.solve(&settings);
            assert_eq!((solution.report.status, solution.report.steps), (Status::StepLimit, 1));
            // The result is compared with the projected start, which may cost a projection of its own.
            let is_start_outside = relative_violation(&planted.constraints, &vec![0.0; recipe.cols]) > 0.0;
            assert!((1..=1 + u64::from(is_start_outside)).contains(&solution.report.projections));
            assert!(relative_violation(&planted.constraints, &weights) <= 1e-9);
            assert!(
                (solution.report.objective.unwrap() / planted.value(&weights, intercept) - 1.0).abs() < 1e-9
            );
        }
    }
}
