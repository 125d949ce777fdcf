//! An order of the coordinates in which the rows and the Hessian form a narrow band, by Cuthill and McKee's search.
//!
//! The last place is the band's *border*, which any row may touch. Each stage gives up at the first sign that
//! there is no band, so a lattice or a network costs at most one scan.

use crate::linalg::{Augmented, Matrix, SHORT_ROW};
use crate::subproblem::constraints::Constraints;

/// The widest band. Beyond it, a general sparse factor does about as well.
pub const WIDEST: usize = SHORT_ROW - 1;

pub struct Ordering {
    /// The place of each coordinate.
    pub places: Vec<usize>,
    /// The most neighbouring places that a row spans, without the border.
    pub width: usize,
}

/// The coordinates that share a row with one coordinate. Only the border may have more than fit here.
///
/// That admits third differences. To reorder wider stencils would mean a whole scan of every lattice.
#[derive(Clone, Copy, Default)]
struct Neighbours {
    listed: [u32; WIDEST - 1],
    count: u32,
}

impl Neighbours {
    fn iter(&self) -> impl Iterator<Item = usize> {
        self.listed.iter().take(self.count as usize).map(|&other| other as usize)
    }

    /// Returns false the first time that `other` does not fit.
    fn insert(&mut self, other: usize) -> bool {
        let count = self.count as usize;
        if count > self.listed.len() || self.iter().any(|listed| listed == other) {
            return true;
        }
        self.count += 1;
        self.listed.get_mut(count).map(|slot| *slot = other as u32).is_some()
    }
}

impl Ordering {
    /// Like [`of`](Self::of). Long rows form no band.
    pub fn within(constraints: &Constraints, Augmented { upper, rows }: &Augmented) -> Option<Self> {
        (rows.rows() == 0).then(|| Self::of(constraints, Some(upper), upper.rows()))?
    }

    /// `None` if no band was found. `hessian` holds at least one triangle.
    pub fn of(constraints: &Constraints, hessian: Option<&Matrix>, dim: usize) -> Option<Self> {
        let measured = |places: Vec<usize>| {
            let mut width = 1;
            for_each_pair(constraints, hessian, |one, other| {
                if places[one].max(places[other]) < dim - 1 {
                    width = width.max(places[one].abs_diff(places[other]) + 1);
                }
                width <= WIDEST
            })?;
            (dim > 0).then_some(Self { places, width })
        };
        measured((0..dim).collect()).or_else(|| {
            let (mut graph, mut crowded) = (vec![Neighbours::default(); dim], 0);
            for_each_pair(constraints, hessian, |one, other| {
                crowded += usize::from(!graph[one].insert(other)) + usize::from(!graph[other].insert(one));
                crowded <= 1
            })?;
            let busiest = (0..dim).max_by_key(|&at| graph[at].count)?;
            let borders = [None, Some(busiest)].into_iter().skip(crowded);
            borders
                .filter_map(|border| measured(cuthill_mckee(&graph, border)?))
                .min_by_key(|ordering| ordering.width)
        })
    }
}

/// Shows `visit` the pairs of coordinates that share a row. `None` once it returns false, or a row is too long.
fn for_each_pair(
    constraints: &Constraints,
    hessian: Option<&Matrix>,
    mut visit: impl FnMut(usize, usize) -> bool,
) -> Option<()> {
    let mut earlier = [0; SHORT_ROW];
    for row in (0..constraints.len()).filter(|&row| constraints.restricts(row)) {
        for (count, (col, _)) in constraints.rows.row(row).nonzeros().enumerate() {
            *earlier.get_mut(count)? = col;
            earlier[..count].iter().all(|&other| visit(other, col)).then_some(())?;
        }
    }
    let mut rows = hessian.iter().flat_map(|hessian| (0..hessian.rows()).map(|at| (at, hessian.row(at))));
    rows.all(|(at, row)| row.nonzeros().all(|(col, _)| col <= at || visit(at, col))).then_some(())
}

/// The places of the coordinates, with `border` last. Each component is searched twice: the first search finds an end.
fn cuthill_mckee(graph: &[Neighbours], border: Option<usize>) -> Option<Vec<usize>> {
    let (mut order, mut is_seen) = (Vec::with_capacity(graph.len()), vec![false; graph.len()]);
    border.iter().for_each(|&border| is_seen[border] = true);
    let degree = |&at: &usize| graph[at].iter().filter(|&other| Some(other) != border).count();
    let search = |root: usize, order: &mut Vec<usize>, is_seen: &mut [bool]| {
        let mut next = order.len();
        order.push(root);
        is_seen[root] = true;
        while let Some(&at) = order.get(next) {
            let known = order.len();
            order.extend(graph[at].iter().filter(|&other| !std::mem::replace(&mut is_seen[other], true)));
            order[known..].sort_by_key(degree);
            next += 1;
            // From the middle of a band the search has two fronts.
            (order.len() - next <= 2 * WIDEST).then_some(())?;
        }
        Some(())
    };
    for root in 0..graph.len() {
        if !is_seen[root] {
            let first = order.len();
            search(root, &mut order, &mut is_seen)?;
            let end = order[first..].iter().rev().take(WIDEST).copied().min_by_key(degree)?;
            order.drain(first..).for_each(|at| is_seen[at] = false);
            search(end, &mut order, &mut is_seen)?;
        }
    }
    let mut places = vec![graph.len() - 1; graph.len()];
    order.iter().enumerate().for_each(|(place, &at)| places[at] = place);
    Some(places)
}
