//! Timestamps, money, totals and raw powers are ordinary columns.

use oneproj::{Context, Loss};

use crate::planted::{Columns, LOSSES, Planted, Recipe};
use crate::{assert_all, seeded_losses};

fn check_every_loss(columns: Columns) {
    // These have cycles of constraints through totals, or a feasible set far from the start.
    let hard = [639, 733, 743, 1148, 1205].map(|seed| (seed, LOSSES[seed as usize % 8]));
    assert_all(seeded_losses(20).chain(hard).map(|(seed, loss)| {
        let mut random = Context::new(seed, 1).unwrap();
        let drawn = Recipe::draw(loss, &mut random);
        let recipe = Recipe { columns, cols: 3 + drawn.cols / 2, ..drawn };
        (format!("seed {seed}, {recipe:?}"), Planted::new(recipe, &mut random).check())
    }));
}

#[test]
fn timestamps() {
    check_every_loss(Columns::Timestamps);
}

#[test]
fn money() {
    check_every_loss(Columns::Money);
}

#[test]
fn totals() {
    check_every_loss(Columns::Totals);
}

#[test]
fn powers() {
    check_every_loss(Columns::Powers);
}

#[test]
fn all_kinds_together() {
    check_every_loss(Columns::Mixed);
}

/// The least sum of squared residuals, by modified Gram-Schmidt. The columns must be well conditioned, or zero.
fn least_squares(mut columns: Vec<Vec<f64>>, mut targets: Vec<f64>) -> f64 {
    let dot =
        |left: &[f64], right: &[f64]| left.iter().zip(right).map(|(left, right)| left * right).sum::<f64>();
    columns.retain(|column| dot(column, column) > 0.0);
    while let Some(pivot) = columns.pop() {
        for other in columns.iter_mut().chain([&mut targets]) {
            let share = dot(other, &pivot) / dot(&pivot, &pivot);
            other.iter_mut().zip(&pivot).for_each(|(value, pivot)| *value -= share * pivot);
        }
    }
    dot(&targets, &targets)
}

/// Least squares on `raw` columns, with the optimum of `tame` ones that have the same span beside an intercept.
fn respanned(raw: &[Vec<f64>], mut tame: Vec<Vec<f64>>, targets: &[f64]) -> Planted {
    let rows = targets.len();
    let features = (0..rows).map(|row| raw.iter().map(|column| column[row]).enumerate().collect()).collect();
    tame.push(vec![1.0; rows]);
    let optimum = least_squares(tame, targets.to_vec()) / (2 * rows) as f64;
    Planted { optimum, ..Planted::of_rows(Loss::Squared, raw.len(), features, targets.to_vec()) }
}

#[test]
fn raw_powers_fit_as_centred_ones_do() {
    // On these grids every power is exact in binary, so shifting the variable leaves the span of its powers alone.
    let cubics = [10.0, 100.0, 300.0, 1000.0, 2000.0, 4000.0].map(|shift| (3, 1.0 / 32.0, shift));
    assert_all(cubics.into_iter().chain([(4, 1.0, 2008.0)]).map(|(degree, spacing, shift)| {
        let mut random = Context::new(1, 1).unwrap();
        let steps: Vec<f64> = (0..300).map(|_| random.index(65) as f64 - 32.0).collect();
        let targets: Vec<f64> =
            steps.iter().map(|step| (step / 10.0).sin() + 0.1 * random.normal()).collect();
        let about = |shift: f64| -> Vec<Vec<f64>> {
            (1..=degree)
                .map(|power| steps.iter().map(|step| (shift + spacing * step).powi(power)).collect())
                .collect()
        };
        (format!("degree {degree} about {shift}"), respanned(&about(shift), about(0.0), &targets).check())
    }));
}

#[test]
fn a_wait_shows_between_two_times_in_milliseconds() {
    let mut random = Context::new(2, 1).unwrap();
    let [since, waits] =
        [30_000_000_000, 50].map(|span| (0..1000).map(|_| random.index(span) as f64).collect::<Vec<_>>());
    let targets: Vec<f64> = waits.iter().map(|wait| 0.08 * wait + 0.3 * random.normal()).collect();
    let starts: Vec<f64> = since.iter().map(|since| 1.7e12 + since).collect();
    let ends = starts.iter().zip(&waits).map(|(start, wait)| start + wait).collect();
    respanned(&[starts, ends], vec![since, waits], &targets).check().unwrap();
}

/// The problem is too wide for a dense factor, and a diagonal cannot tell the two times apart.
#[test]
fn start_and_end_times_beside_thousands_of_dummies() {
    let (rows, size) = (20_000, 10);
    let mut random = Context::new(3, 1).unwrap();
    let [since, lengths] =
        [30_000_000, 60].map(|span| (0..rows).map(|_| random.index(span) as f64).collect::<Vec<_>>());
    let effects: Vec<f64> = (0..rows / size).map(|_| 0.5 * random.normal()).collect();
    let targets: Vec<f64> =
        (0..rows).map(|row| lengths[row] / 15.0 + effects[row / size] + 0.3 * random.normal()).collect();
    let features = (0..rows).map(|row| {
        let start = 1.7e9 + since[row];
        vec![(0, start), (1, start + lengths[row]), (2 + row / size, 1.0)]
    });
    let problem = Planted::of_rows(Loss::Squared, 2 + effects.len(), features.collect(), targets.clone());

    assert_all([0.0, 1e-4].into_iter().map(|l2| {
        // Minimising over a level's effect takes this share of the level's mean out of each column.
        let ridge = l2 * rows as f64;
        let share = 1.0 - (ridge / (ridge + size as f64)).sqrt();
        // Two more rows hold the penalty on the weights of the start and the end.
        let within = |column: &[f64], penalty: [f64; 2]| -> Vec<f64> {
            let levels = column.chunks(size).flat_map(|level| {
                let mean = level.iter().sum::<f64>() / size as f64;
                level.iter().map(move |value| value - share * mean)
            });
            levels.chain(penalty.map(|entry| entry * ridge.sqrt())).collect()
        };
        let columns = vec![
            within(&since, [1.0, 0.0]),
            within(&lengths, [-1.0, 1.0]),
            within(&vec![1.0; rows], [0.0; 2]),
        ];
        let optimum = least_squares(columns, within(&targets, [0.0; 2])) / (2 * rows) as f64;
        (format!("l2 {l2}"), Planted { l2, optimum, ..problem.clone() }.check())
    }));
}

#[test]
fn a_sparse_matrix_is_accepted_if_each_row_rises_within_its_columns() {
    let mut random = oneproj::Context::new(0, 1).unwrap();
    for _ in 0..2000 {
        let mut row = || (0..random.index(3)).map(|_| random.index(5) as u32).collect::<Vec<_>>();
        let rows = [row(), row(), row()];
        let starts: Vec<usize> = (0..=3).map(|count| rows[..count].concat().len()).collect();
        let is_sound = rows.iter().all(|row| row.is_sorted_by(|a, b| a < b) && !row.contains(&4));
        let matrix = oneproj::Matrix::sparse(4, &starts[..], rows.concat(), vec![1.0; starts[3]]);
        assert_eq!(matrix.is_ok(), is_sound, "{rows:?}");
    }
}
