//! The polytope's exact projection, by each of its three means.

use oneproj::{Context, Loss, Projection, Set};

use crate::planted::{Constraint, Family, Recipe, constraints, polytope, relative_violation};
use crate::seeds;

/// Pushes a point of the polytope out along a normal, and expects the projection to bring it back.
fn check(rows: &[Constraint], nearest: &[f64], accuracy: f64, label: &str) {
    let mut point = nearest.to_vec();
    rows.iter()
        .for_each(|row| row.entries.iter().for_each(|&(col, value)| point[col] += row.multiplier * value));
    let start = point.clone();
    let outcome = polytope(rows, point.len()).project(&mut point, &mut Context::new(0, 1).unwrap()).unwrap();
    assert_eq!(outcome, Projection::Exact, "{label}");
    assert!(relative_violation(rows, &point) <= 1e-9, "{label}");
    let distance =
        |point: &[f64]| point.iter().zip(&start).map(|(to, from)| (to - from).powi(2)).sum::<f64>().sqrt();
    assert!(
        (distance(&point) - distance(nearest)).abs() <= 1e-8 * distance(nearest).max(1.0),
        "{label}: not the nearest point"
    );
    // Where a tight row has no multiplier, the point is only as sure as the root of its distance's error.
    let error = point.iter().zip(nearest).map(|(found, nearest)| (found - nearest).abs()).fold(0.0, f64::max);
    assert!(error <= accuracy, "{label}: off by {error:e}");
}

#[test]
fn planted_projections_are_found() {
    for seed in seeds(300) {
        let mut random = Context::new(seed, 1).unwrap();
        let mut recipe = Recipe::draw(Loss::Squared, &mut random);
        recipe.cols *= if seed % 5 == 0 { 30 } else { 1 };
        let nearest: Vec<f64> = (0..recipe.cols).map(|_| random.normal()).collect();
        check(
            &constraints(&recipe, &nearest, 1.0, &mut random),
            &nearest,
            if recipe.is_degenerate { 1e-4 } else { 1e-5 },
            &format!("seed {seed}, {recipe:?}"),
        );
    }
}

/// Sweeps crawl on these. In their own order they form a band, and scrambled they need a sparse factor.
#[test]
fn a_long_chain_of_second_differences_is_projected() {
    let cols = 3000;
    let nearest: Vec<f64> = (0..cols).map(|col| (col as f64 / 1000.0 - 1.0).abs()).collect();
    let row = |col: usize| Constraint {
        entries: vec![(col - 1, -1.0), (col, 2.0), (col + 1, -1.0)],
        lower: f64::NEG_INFINITY,
        upper: 0.0,
        multiplier: 1e4 * (col as f64 * std::f64::consts::PI / 1000.0).sin().powi(2) * f64::from(col != 1000),
    };
    let mut rows: Vec<_> = (1..cols - 1).map(row).collect();
    check(&rows, &nearest, 1e-5, "a V of 3,000 points");

    let (scrambled, mut moved) = (|col: usize| col * 37 % cols, nearest.clone());
    (0..cols).for_each(|col| moved[scrambled(col)] = nearest[col]);
    for row in &mut rows {
        row.entries.iter_mut().for_each(|entry| entry.0 = scrambled(entry.0));
        row.entries.sort_by_key(|entry| entry.0);
    }
    check(&rows, &moved, 1e-5, "the same, scrambled");
}

/// Every row misses by only 4e-12 of the point's size. The nearest convex curve is the mean.
#[test]
fn slight_misses_along_a_whole_chain_are_not_rounding() {
    let cols = 3000;
    let row = |col: usize| Constraint {
        entries: vec![(col - 1, 1.0), (col, -2.0), (col + 1, 1.0)],
        lower: 0.0,
        upper: f64::INFINITY,
        multiplier: 0.0,
    };
    let place = |col: usize| 2.0 * col as f64 / (cols - 1) as f64 - 1.0;
    let mut point: Vec<f64> = (0..cols).map(|col| 1e5 - place(col).powi(2)).collect();
    let mean = point.iter().sum::<f64>() / cols as f64;
    let mut set = polytope(&(1..cols - 1).map(row).collect::<Vec<_>>(), cols);
    assert_eq!(set.project(&mut point, &mut Context::new(0, 1).unwrap()).unwrap(), Projection::Exact);
    assert!(point.iter().all(|value| (value - mean).abs() < 1e-3), "{} for {mean}", point[0]);
}

/// Bands of each width, with equalities, repeated rows, and rows that reach the last coordinate.
#[test]
fn chains_of_every_kind_are_projected() {
    for seed in seeds(24) {
        let mut random = Context::new(seed, 1).unwrap();
        let (cols, width) = (400 + random.index(400), 2 + seed as usize % 6);
        let nearest: Vec<f64> = (0..cols).map(|_| random.normal()).collect();
        let mut rows = Vec::new();
        for first in 0..cols - width {
            // Rows that sum to zero are what makes sweeps crawl.
            let mut entries: Vec<_> =
                (first + 1..first + width).map(|col| (col, 0.5 + random.uniform())).collect();
            entries.insert(0, (first, -entries.iter().map(|entry| entry.1).sum::<f64>()));
            entries.extend((random.index(50) == 0).then_some((cols - 1, 1.0)));
            let value: f64 = entries.iter().map(|&(col, entry)| entry * nearest[col]).sum();
            let (lower, upper, multiplier) = match random.index(100) {
                0 => (value - 1.0, value + 1.0, 0.0),
                1..10 => (value, value, 100.0 * random.normal()),
                _ => (f64::NEG_INFINITY, value, 100.0 + random.uniform()),
            };
            for _ in 0..=usize::from(random.index(20) == 0) {
                rows.push(Constraint { entries: entries.clone(), lower, upper, multiplier });
            }
        }
        check(&rows, &nearest, 1e-5, &format!("seed {seed}"));
    }
}

#[test]
fn the_apex_of_a_cone_is_exactly_zero() {
    for (seed, cols) in [(1, 5), (2, 30), (3, 2000)] {
        let mut random = Context::new(seed, 1).unwrap();
        let row = |entries| Constraint {
            entries,
            lower: f64::NEG_INFINITY,
            upper: 0.0,
            multiplier: 0.5 + random.uniform(),
        };
        let rows: Vec<_> = (0..cols).map(|col| vec![(col, 0.3), ((col + 1) % cols, 0.1)]).map(row).collect();
        check(&rows, &vec![0.0; cols], 0.0, "the apex");
    }
}

#[test]
fn a_contradiction_is_proved_and_narrowed_to_its_rows() {
    for seed in seeds(60) {
        let mut random = Context::new(seed, 1).unwrap();
        let mut recipe = Recipe::draw(Loss::Squared, &mut random);
        recipe.cols =
            if seed % 6 == 0 && !matches!(recipe.family, Family::Dense) { 1500 } else { recipe.cols + 3 };
        // Where a wide polytope is pinned to a point, a smallest conflict can take in most of it.
        recipe.is_degenerate &= recipe.cols < 1500;
        let mut point: Vec<f64> = (0..recipe.cols).map(|_| random.normal()).collect();
        let mut rows = constraints(&recipe, &point, 1.0, &mut random);
        // Each of three coordinates must exceed the next, around a cycle.
        let cycle = (0..3).map(|col| vec![(col, 1.0), ((col + 1) % 3, -1.0)]);
        rows.extend(cycle.map(|entries| Constraint {
            entries,
            lower: 0.01,
            upper: f64::INFINITY,
            multiplier: 0.0,
        }));

        let outcome = polytope(&rows, recipe.cols).project(&mut point, &mut random).unwrap();
        let Projection::Empty { conflict } = outcome else {
            panic!("seed {seed}: {outcome:?} on {recipe:?}")
        };
        assert!(conflict.len() <= 100, "seed {seed}: {} rows", conflict.len());
        let named: Vec<_> =
            rows.into_iter().enumerate().filter(|(at, _)| conflict.contains(at)).map(|row| row.1).collect();
        let again = polytope(&named, recipe.cols).project(&mut vec![0.0; recipe.cols], &mut random).unwrap();
        assert!(matches!(again, Projection::Empty { .. }), "seed {seed}: the named rows can all hold");
    }
}

/// A grid rises along every edge, yet its first corner must top its last. Far enough out, that gap is lost in rounding.
#[test]
fn a_slight_contradiction_is_not_escaped_by_drifting_off() {
    for seed in seeds(24) {
        let mut random = Context::new(seed, 1).unwrap();
        let (side, gap) = (20 + 10 * (seed as usize % 2), [1e-4, 1e-5, 1e-6][seed as usize % 3]);
        let cols = side * side;
        let above = |high: usize, low: usize, lower: f64| {
            let mut entries = vec![(high, 1.0), (low, -1.0)];
            entries.sort_by_key(|entry| entry.0);
            Constraint { entries, lower, upper: f64::INFINITY, multiplier: 0.0 }
        };
        let across = (0..cols).filter(|col| col % side > 0).map(|col| above(col, col - 1, 0.0));
        let down = (side..cols).map(|col| above(col, col - side, 0.0));
        let rows: Vec<_> = across.chain(down).chain([above(0, cols - 1, gap)]).collect();
        let slope = random.normal().signum() * 2.0 / cols as f64;
        let mut point: Vec<f64> = (0..cols).map(|col| random.normal() + slope * col as f64).collect();

        let outcome = polytope(&rows, cols).project(&mut point, &mut random).unwrap();
        let Projection::Empty { conflict } = outcome else {
            panic!("seed {seed}: {outcome:?} at {}", point[0])
        };
        assert!(conflict.contains(&(rows.len() - 1)), "seed {seed}");
    }
}

#[test]
fn bounds_that_contradict_an_order_are_named() {
    for reach in [1, 2] {
        let order = |low: usize, high: usize| Constraint::at_most(vec![(low, 1.0), (high, -1.0)], 0.0);
        let mut rows =
            vec![Constraint::at_most(vec![(3, -1.0)], -1.0), Constraint::at_most(vec![(9, 1.0)], 0.0)];
        rows.extend((1..=reach).flat_map(|step| (step..500).map(move |col| order(col - step, col))));
        let outcome =
            polytope(&rows, 500).project(&mut [0.5; 500], &mut Context::new(0, 1).unwrap()).unwrap();
        let Projection::Empty { conflict } = outcome else { panic!("{outcome:?}") };
        assert!(conflict.starts_with(&[0, 1]) && conflict.len() <= 20, "{conflict:?}");
    }
}
