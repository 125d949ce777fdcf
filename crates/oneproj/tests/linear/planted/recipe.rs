//! What a planted problem is to be like.

use oneproj::{Context, Loss};

use super::Columns;

#[derive(Clone, Copy, Debug)]
pub enum Family {
    Dense,
    Sparse,
    Bounds,
    Monotone,
    Convex,
    Grid,
    /// Bounds, and two dense rows.
    Budget,
    None,
}

#[derive(Clone, Copy, Debug)]
pub struct Recipe {
    pub loss: Loss,
    pub rows: usize,
    pub cols: usize,
    /// The entries of a data row, or `None` for dense data.
    pub entries: Option<usize>,
    /// The part that all of a row's features have in common, beside a spread of one.
    pub correlation: f64,
    /// Any kind but `Plain` sets its own units and correlations.
    pub columns: Columns,
    pub family: Family,
    pub l2: f64,
    /// Whether an L1 penalty holds about half of the weights at zero. Only for `Columns::Plain`.
    pub has_l1: bool,
    pub has_intercept: bool,
    pub has_equalities: bool,
    /// Adds repeated, dependent, zero and unlimited constraints, and tight ones without a multiplier.
    pub is_degenerate: bool,
    /// Columns, constraints, targets and weights are scaled by up to ten to this power, either way.
    pub decades: f64,
}

impl Recipe {
    /// A dense problem in units of one, with an intercept and without a penalty.
    pub fn simple(loss: Loss, rows: usize, cols: usize, family: Family) -> Self {
        Self {
            loss,
            rows,
            cols,
            entries: None,
            correlation: 0.0,
            columns: Columns::Plain,
            family,
            l2: 0.0,
            has_l1: false,
            has_intercept: true,
            has_equalities: false,
            is_degenerate: false,
            decades: 0.0,
        }
    }

    pub(super) fn unit(&self, random: &mut Context) -> f64 {
        10f64.powf(self.decades * (2.0 * random.uniform() - 1.0))
    }

    /// A small problem, with every option drawn at random.
    pub fn draw(loss: Loss, random: &mut Context) -> Self {
        let families =
            [Family::Dense, Family::Sparse, Family::Bounds, Family::Monotone, Family::Convex, Family::Grid];
        let cols = 1 + random.index(40);
        Self {
            loss,
            rows: [2 + cols / 2, 3 * cols, 400][random.index(3)],
            cols,
            entries: [None, Some(3)][random.index(2)],
            correlation: [0.0, 1.0, 30.0][random.index(3)],
            columns: Columns::Plain,
            family: families[random.index(families.len())],
            l2: [0.0, 0.0, 1e-6, 1e-2][random.index(4)],
            has_l1: false,
            has_intercept: random.index(2) == 0,
            has_equalities: random.index(2) == 0,
            is_degenerate: random.index(2) == 0,
            decades: [0.0, 6.0][random.index(2)],
        }
    }
}
