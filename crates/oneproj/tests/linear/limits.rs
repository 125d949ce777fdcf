//! Runs that a limit or an interrupt stops: when they end, and what they return.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use oneproj::{Context, Loss, Observer, Progress, Status};

use crate::planted::{Columns, Constraint, Family, Planted, Recipe, dot, one_thread};
use crate::{assert_all, chains, seeded_losses};

/// Stops after so many `steps` from zero weights, of which `projected` is the nearest feasible point.
fn check_early_stop(planted: &Planted, projected: &[f64], steps: u64) -> Result<(), String> {
    let mut settings = one_thread();
    (settings.steps, settings.start) = (Some(steps), Some(vec![0.0; planted.cols]));
    let (solution, weights, _) = planted.solve(&settings);
    let (report, value, start) =
        (solution.report, planted.value(&weights, 0.0), planted.value(projected, 0.0));
    let is_right = report.status.has_solution()
        && report.steps <= steps
        && planted.is_feasible(&weights)
        && value <= start * (1.0 + 1e-12)
        && report.objective.is_some_and(|reported| (reported / value - 1.0).abs() <= 1e-9)
        && report.lower_bound.map_or(report.status != Status::Converged, |bound| bound <= planted.optimum);
    is_right.then_some(()).ok_or(format!("{value} from {start} after {steps} steps: {report:?}"))
}

#[test]
fn an_early_stop_is_no_worse_than_the_start_clipped_to_its_bounds() {
    assert_all(seeded_losses(8).map(|(seed, loss)| {
        let mut random = Context::new(seed, 1).unwrap();
        let simple = Recipe::simple(loss, 60, 25, Family::Bounds);
        let columns = [Columns::Plain, Columns::Money][random.index(2)];
        let planted =
            Planted::new(Recipe { columns, correlation: 30.0, has_intercept: false, ..simple }, &mut random);
        let clipped: Vec<f64> =
            planted.constraints.iter().map(|row| 0f64.clamp(row.lower, row.upper)).collect();
        (
            format!("seed {seed}"),
            [1, 2, 3, 5].into_iter().try_for_each(|steps| check_early_stop(&planted, &clipped, steps)),
        )
    }));
}

#[test]
fn an_early_stop_of_a_wide_fit_is_no_worse_than_zero_weights() {
    assert_all([Loss::Hinge, Loss::Quantile { level: 0.7 }, Loss::Poisson].into_iter().map(|loss| {
        let planted = chains::wide(loss, false, 0);
        let zeros = vec![0.0; planted.cols];
        (
            format!("{loss:?}"),
            [1, 5, 30].into_iter().try_for_each(|steps| check_early_stop(&planted, &zeros, steps)),
        )
    }));
}

/// The nearest non-negative flow on a random graph, whose factor fills in, under weights so unequal that sweeps crawl.
/// Any `surplus` at the first node leaves no flow at all, and only the sum over all nodes shows that.
fn flows(surplus: f64) -> Planted {
    let (nodes, arcs) = (3000, 12_000);
    let mut random = Context::new(0, 1).unwrap();
    let mut balances = vec![Vec::new(); nodes];
    for arc in 0..arcs {
        let tail = arc % nodes;
        balances[tail].push((arc, 1.0));
        balances[(tail + 1 + random.index(nodes - 1)) % nodes].push((arc, -1.0));
    }
    let [flow, targets] = [(); 2].map(|()| (0..arcs).map(|_| random.uniform().powi(4)).collect::<Vec<_>>());
    let balances = balances.into_iter().enumerate().map(|(node, entries)| {
        let supply = dot(&entries, &flow) + if node == 0 { surplus } else { 0.0 };
        Constraint { lower: supply, ..Constraint::at_most(entries, supply) }
    });
    let signs = (0..arcs).map(|arc| Constraint::at_most(vec![(arc, -1.0)], 0.0));
    let features = (0..arcs).map(|arc| vec![(arc, 1e4_f64.powf(random.uniform()))]).collect();
    Planted {
        constraints: balances.chain(signs).collect(),
        has_intercept: false,
        ..Planted::of_rows(Loss::Squared, arcs, features, targets)
    }
}

/// Interrupts by the flag alone, as Ctrl-C does.
struct Flag(Arc<AtomicBool>);

impl Observer for Flag {
    fn observe(&mut self, _: &Progress) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }

    fn interrupt(&self) -> Option<Arc<AtomicBool>> {
        Some(self.0.clone())
    }
}

#[test]
fn a_time_limit_and_an_interrupt_reach_into_a_projection_and_a_proof_of_infeasibility() {
    const LIMIT: Duration = Duration::from_millis(300);
    // The promise is about a second. The rest is for a busy machine.
    const DELAY: Duration = Duration::from_secs(3);
    for surplus in [0.0, 1.0] {
        let problem = flows(surplus);
        for (stop, unsolved) in [
            (Status::TimeLimit, Status::TimeLimitUnsolved),
            (Status::Interrupted, Status::InterruptedUnsolved),
        ] {
            let (flag, mut settings) = (Arc::new(AtomicBool::new(false)), one_thread());
            settings.max_time = (stop == Status::TimeLimit).then_some(LIMIT.as_secs_f64());
            let clock = Instant::now();
            let (solution, weights, _) = thread::scope(|scope| {
                scope.spawn(|| {
                    thread::sleep(LIMIT);
                    flag.store(stop == Status::Interrupted, Ordering::Relaxed);
                });
                problem.solve_observed(&settings, &mut Flag(flag.clone()))
            });
            let report = solution.report;
            assert!(clock.elapsed() < LIMIT + DELAY, "{surplus}: {report:?}");
            let endings: &[_] = if surplus > 0.0 {
                &[unsolved, Status::Infeasible]
            } else {
                &[unsolved, stop, Status::Converged]
            };
            assert!(endings.contains(&report.status), "{surplus}: {report:?}");
            assert_eq!(report.objective.is_some(), report.status.has_solution(), "{report:?}");
            assert!(!report.status.has_solution() || problem.is_feasible(&weights), "{report:?}");
        }
    }
}
