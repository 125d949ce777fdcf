//! Steps on random orders, against their optimality conditions and against the interior point.

use super::{Order, Shape};
use crate::context::Context;
use crate::linalg::vector::{difference, max_abs};
use crate::linalg::{Matrix, Preconditioner};
use crate::subproblem::constraints::{Constraints, Step};
use crate::subproblem::interior;

const INFINITY: f64 = f64::INFINITY;

fn shuffled<T>(mut items: Vec<T>, random: &mut Context) -> Vec<T> {
    random.rng.shuffle(&mut items);
    items
}

/// The `[low, high]` of chains, a forest, a grid, a grid with a flaw, or any graph.
fn edges(kind: u64, nodes: usize, random: &mut Context) -> Vec<[usize; 2]> {
    let width = 2 + random.index(nodes.isqrt());
    let cells = nodes / width * width;
    let across = (1..cells).filter(|cell| cell % width > 0).map(|cell| [cell - 1, cell]);
    let mut grid: Vec<_> = across.chain((width..cells).map(|cell| [cell - width, cell])).collect();
    match kind {
        0 => (1..nodes).filter(|_| random.index(20) > 0).map(|node| [node - 1, node]).collect(),
        1 => (1..nodes).map(|node| [[random.index(node), node], [node, node - 1]][random.index(2)]).collect(),
        2 => grid,
        3 => {
            let at = random.index(grid.len());
            grid[at][1] = random.index(nodes);
            grid
        }
        _ => (0..2 * nodes).map(|_| [random.index(nodes), random.index(nodes)]).collect(),
    }
}

/// Those edges and some `[col, lower, upper]` as rows of any scale and sign, shuffled and with repeats.
fn rows(
    nodes: usize,
    edges: &[[usize; 2]],
    bounds: &[(usize, f64, f64)],
    random: &mut Context,
) -> Constraints<'static> {
    let places = shuffled((0..nodes).collect(), random);
    let edges = edges.iter().filter(|[low, high]| low != high);
    let edges = edges.map(|&[low, high]| (vec![(low, 1.0), (high, -1.0)], -INFINITY, 0.0));
    let bounds = bounds.iter().map(|&(col, lower, upper)| (vec![(col, 1.0)], lower, upper));
    let mut all: Vec<_> = edges.chain(bounds).collect();
    all.extend(all.clone().into_iter().filter(|_| random.index(10) == 0));
    let (mut entries, mut lowers, mut uppers) = (Vec::new(), Vec::new(), Vec::new());
    for (row, (terms, lower, upper)) in shuffled(all, random).into_iter().enumerate() {
        let factor = if terms.len() == 1 { [-2.0, 0.5][row % 2] } else { random.normal() };
        entries.extend(terms.iter().map(|&(col, value)| (row, places[col], factor * value)));
        lowers.push((factor * lower).min(factor * upper));
        uppers.push((factor * lower).max(factor * upper));
    }
    Constraints::new(Matrix::from_triplets(lowers.len(), nodes, entries).unwrap(), lowers, uppers)
}

#[test]
fn steps_are_optimal_on_every_kind_of_order() {
    let mut endings = [0; 2];
    for seed in 0..1500 {
        let random = &mut Context::new(seed, 1).unwrap();
        let (kind, nodes) = (seed % 5, 8 + random.index(if seed % 7 == 0 { 400 } else { 40 }));
        // Whole numbers make ties between means and bounds.
        let is_whole = random.index(2) == 0;
        let draw = |random: &mut Context| if is_whole { random.normal().round() } else { random.normal() };
        let bounds: Vec<_> = match random.index(4) {
            0 => Vec::new(),
            1 => (0..nodes).map(|col| (col, 0.0, 1.0)).collect(),
            2 => (0..nodes).map(|col| (col, draw(random) - 1.0, INFINITY)).collect(),
            _ => (0..4)
                .map(|_| (random.index(nodes), draw(random)))
                .map(|(col, at)| (col, at, at + col as f64 % 3.0))
                .collect(),
        };
        let constraints = &rows(nodes, &edges(kind, nodes, random), &bounds, random);
        let order = Order::of(constraints).unwrap();
        assert!(kind != 0 || order.is_chains(), "seed {seed}");
        assert!(kind != 2 || matches!(order.shape, Shape::Graph(_, Some(_))), "seed {seed}");

        // The last coordinate is beyond the rows.
        let [start, gradient, weights] =
            &[(); 3].map(|()| (0..=nodes).map(|_| draw(random)).collect::<Vec<_>>());
        let weights: Vec<_> = weights.iter().map(|power| 4f64.powf(*power)).collect();
        let (preconditioner, multipliers) =
            (&Preconditioner::diagonal(&weights), &mut vec![0.0; constraints.len()]);
        let mut step = Step { constraints, preconditioner, start, gradient, multipliers };
        let [mut expected, mut point, mut forces] = [(); 3].map(|()| start.clone());
        let is_feasible = interior::project(&mut step, &mut expected, random).is_ok();
        assert_eq!(order.project(&mut step, &mut point, random).ok(), Some(is_feasible), "seed {seed}");
        endings[usize::from(is_feasible)] += 1;
        if is_feasible {
            assert!(constraints.admit(&point), "seed {seed}");
            assert!(max_abs(difference(&point, &expected)) < 1e-3, "seed {seed}");
            assert_eq!(
                constraints.support(multipliers, &point, &mut forces).complementarity,
                0.0,
                "seed {seed}"
            );
            let residuals =
                (0..=nodes).map(|at| weights[at] * (point[at] - start[at]) + gradient[at] + forces[at]);
            assert!(max_abs(residuals) < 1e-10, "seed {seed}");
        }
    }
    assert!(endings.iter().all(|&count| count > 100), "{endings:?}");
}

#[test]
fn rows_that_do_more_than_compare_are_no_order() {
    for (row, lower, upper) in [
        ([1.0, -2.0, 0.0], -INFINITY, 0.0),
        ([1.0, 1.0, 0.0], -INFINITY, 0.0),
        ([1.0, -1.0, 1.0], -INFINITY, 0.0),
        ([1.0, -1.0, 0.0], -INFINITY, 1.0),
        ([1.0, -1.0, 0.0], -1.0, 0.0),
    ] {
        let rows = Matrix::dense(2, 3, [[0.0, 1.0, -1.0], row].concat()).unwrap();
        assert!(Order::of(&Constraints::new(rows, vec![0.0, lower], vec![0.0, upper])).is_none(), "{row:?}");
    }
}
