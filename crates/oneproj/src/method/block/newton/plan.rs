//! Which metric to step in, and how many rows to estimate it from.
//!
//! Costs are counted, never timed, so a run is repeatable. The unit is one multiplication in a loop
//! over a sparse row.

use crate::objective::Survey;
use crate::set::Size;

/// The cost of a multiplication inside GEMM, and inside a dense vector kernel.
const BLOCKED: f64 = 0.12;
const VECTOR: f64 = 0.4;
/// The largest dense metric, in coordinates. With its factor and a basis it takes 2 GB.
const MOST_DENSE: usize = 8192;
/// The steps that a diagonal metric takes on a well-conditioned problem.
const DIAGONAL_STEPS: f64 = 200.0;
/// The scans of the constraints that one step in a diagonal metric is worth.
const SCANS_PER_STEP: f64 = 8.0;
/// The entries a row of a Hessian may have, on average, before its factor is sure to be dense.
const MOST_NEIGHBOURS: usize = 64;
/// A few times the cost of ordering a sparse matrix, for each of its entries. That grows with the entries of a row.
const PRICING: f64 = 60.0;
const MOST_PRICING: f64 = 600.0;
const BAND_PRICING: f64 = 30.0;
/// The scans of the constraints that a change of the diagonal metric costs.
const SCANS_PER_METRIC: f64 = 20.0;
/// Diagonal steps that have been slow mostly stay so. They give way when they have cost this share of the alternative.
const PATIENCE: f64 = 1.0 / 3.0;
/// Work too small to be worth saving: a few milliseconds.
const TRIVIAL: f64 = 5e6;
/// The rows a column from which a dense Hessian gains about two digits of the gap in each pass.
const DENSE_ROWS_PER_COLUMN: usize = 200;
/// The rows a column from which a sampled model gains about a digit of the gap in each pass.
const DIAGONAL_ROWS_PER_COLUMN: usize = 10;
/// With fewer rows a column, a sample misses whole directions.
const FEWEST_ROWS_PER_COLUMN: usize = 3;
/// The passes that an inexact Hessian adds to a run.
const PASSES_FOR_SAMPLING: f64 = 5.0;

/// The metric of the steps, from the cheapest to the most telling.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tier {
    /// A diagonal that bounds the Hessian. Many accelerated steps share one quadratic model.
    Diagonal,
    /// The Hessian, factored. One step minimises the model.
    Dense,
    /// The Hessian, sparse. Only an exact projection can step in it, so each step counts as one.
    Sparse,
}

pub struct Plan {
    pub tier: Tier,
    /// The size of the sample behind each Hessian, unless all rows are.
    pub rows: Option<usize>,
    pub survey: Survey,
    dim: usize,
    size: Size,
    /// The work of the diagonal steps so far.
    spent: f64,
    /// The cost of one projection in the sparse metric, once it has been asked for.
    sparse_projection: Option<f64>,
}

impl Plan {
    pub fn new(survey: Survey, dim: usize, size: Size, batch: Option<usize>) -> Self {
        let mut plan =
            Self { tier: Tier::Diagonal, rows: None, survey, dim, size, spent: 0.0, sparse_projection: None };
        let rows = plan.rows_for_diagonal();
        let step = plan.pass() * plan.share(rows) + SCANS_PER_STEP * size.entries as f64;
        // Kinks sharpen the Hessian without limit, and a diagonal metric pays for that in steps.
        let steps = DIAGONAL_STEPS * if survey.is_kinked { 100.0 } else { 1.0 };
        if plan.dense_cost() <= TRIVIAL.max(steps * step) {
            (plan.tier, plan.rows) = (Tier::Dense, plan.rows_for_dense());
        } else {
            plan.rows = rows;
        }
        let batch = batch.map(|batch| batch.max(FEWEST_ROWS_PER_COLUMN * dim));
        plan.rows = batch.map_or(plan.rows, |batch| (batch < survey.rows).then_some(batch));
        plan
    }

    /// Whether the quadratic model is the objective itself.
    pub fn is_exact(&self) -> bool {
        self.survey.is_quadratic && !self.is_sampled()
    }

    /// Whether there are so few rows that a changing Hessian is all but sure to be singular.
    pub fn is_underdetermined(&self) -> bool {
        !self.survey.is_quadratic && (1..2 * self.dim).contains(&self.survey.rows)
    }

    pub fn is_sampled(&self) -> bool {
        self.rows.is_some()
    }

    /// Answers a model that was too noisy with a larger sample.
    pub fn grow_sample(&mut self) {
        self.rows = self.rows.map(|rows| 2 * rows).filter(|&rows| rows < self.survey.rows);
    }

    /// The share of the residual that a round may leave before the Hessian is
    /// renewed. The dearer that is beside a pass, the more passes it is worth.
    pub fn tolerated_error(&self) -> f64 {
        if self.tier == Tier::Diagonal {
            0.4
        } else {
            (0.04 * self.dense_model() / self.pass()).clamp(0.03, 0.3)
        }
    }

    pub fn spend_on_round(&mut self, renews_model: bool) {
        let model = 2.0 * self.pass() * self.share(self.rows) + SCANS_PER_METRIC * self.size.entries as f64;
        self.spent += 2.0 * self.pass() + if renews_model { model } else { 0.0 };
    }

    pub fn spend(&mut self, work: f64) {
        self.spent += work;
    }

    /// Leaves the diagonal metric once it has cost a fair share of a better one. `price` gives the
    /// cost of a sparse projection, if the Hessian has at most so many entries. Returns whether it left.
    pub fn escalate(&mut self, price: impl FnOnce(usize) -> f64) -> bool {
        if !self.is_due() {
            return false;
        }
        if self.sparse_projection.is_none() && self.spent >= self.pricing_cost() {
            self.sparse_projection =
                Some(if self.survey.is_sparse { price(MOST_NEIGHBOURS * self.dim) } else { f64::INFINITY });
        }
        let (dense, sparse) = (self.dense_cost(), self.sparse_cost());
        if self.spent >= PATIENCE * dense.min(sparse) {
            (self.tier, self.rows) =
                if dense <= sparse { (Tier::Dense, self.rows_for_dense()) } else { (Tier::Sparse, None) };
        }
        self.tier != Tier::Diagonal
    }

    /// Whether the diagonal steps have cost enough for [`escalate`](Self::escalate) to have something to do.
    pub fn is_due(&self) -> bool {
        let sparse = if self.sparse_projection.is_some() {
            PATIENCE * self.sparse_cost()
        } else {
            self.pricing_cost()
        };
        self.tier == Tier::Diagonal && self.spent >= (PATIENCE * self.dense_cost()).min(sparse)
    }

    /// Pricing orders a sparse matrix, which a run that is about to finish should not wait for.
    fn pricing_cost(&self) -> f64 {
        // Short rows over chains are likely to form a band, which needs no ordering.
        let is_band = self.size.is_chains && self.has_short_rows();
        let entries = self.size.entries as f64 + self.survey.entries.min((MOST_NEIGHBOURS * self.dim) as f64);
        let length = entries / (self.size.constraints + self.dim) as f64;
        entries * if is_band { BAND_PRICING } else { (PRICING * length).min(MOST_PRICING) }
    }

    fn sparse_cost(&self) -> f64 {
        let step = self.sparse_projection.unwrap_or(f64::INFINITY) + 2.0 * self.survey.hessian_products;
        // Keeping to one projection is worth some time.
        self.models() * step * if self.survey.is_quadratic { 1.0 } else { 4.0 }
    }

    /// Whether a better metric will come before the diagonal steps have cost `factor` times what they have.
    pub fn escalates_within(&self, factor: f64) -> bool {
        // A sparse factor has no limit on its size but this one.
        let is_sparse_near =
            self.sparse_projection.is_none() || PATIENCE * self.sparse_cost() < factor.min(10.0) * self.spent;
        self.tier == Tier::Diagonal && (is_sparse_near || PATIENCE * self.dense_cost() / factor < self.spent)
    }

    /// Short rows share so many of their pairs that the Hessian is smaller than they are. Assembling
    /// it costs some twenty products, so that pays only for one that is never renewed.
    pub fn pays_to_assemble(&self) -> bool {
        self.is_exact() && self.has_short_rows()
    }

    fn has_short_rows(&self) -> bool {
        self.survey.hessian_products <= 4.0 * self.survey.entries
    }

    /// The Hessians that Newton's method needs.
    fn models(&self) -> f64 {
        match self.survey {
            Survey { is_quadratic: true, .. } => 1.0,
            Survey { is_kinked: true, .. } => 30.0,
            _ => 5.0,
        }
    }

    fn share(&self, rows: Option<usize>) -> f64 {
        rows.map_or(1.0, |rows| (rows as f64 / self.survey.rows as f64).min(1.0))
    }

    fn pass(&self) -> f64 {
        2.0 * self.survey.entries * if self.survey.is_sparse { 1.0 } else { VECTOR }
    }

    fn gram(&self) -> f64 {
        self.survey.hessian_products * if self.survey.is_sparse { 1.5 } else { BLOCKED }
    }

    /// About half of the rows that could be held will be.
    fn held(&self) -> f64 {
        self.dim.min(self.size.constraints) as f64 / 2.0
    }

    /// The Hessian, its factor, and the basis of the held rows.
    fn dense_model(&self) -> f64 {
        let (dim, held) = (self.dim as f64, self.held());
        let factors = BLOCKED * (dim.powi(3) / 6.0 + dim * dim * held / 2.0 + 2.0 * dim * held * held)
            + 4.0 * dim * dim;
        self.gram() * self.share(self.rows_for_dense()) + factors
    }

    fn dense_cost(&self) -> f64 {
        let (dim, held) = (self.dim as f64, self.held());
        let pivots = VECTOR * held * (dim * dim + 4.0 * dim * held);
        if self.dim > MOST_DENSE {
            f64::INFINITY
        } else {
            self.models() * (self.dense_model() + self.pass()) + pivots
        }
    }

    /// A sample cannot see the few rows that sit on a kink, and they are the whole Hessian.
    fn rows_for_dense(&self) -> Option<usize> {
        let rows = DENSE_ROWS_PER_COLUMN * self.dim;
        // Rows are nearly free until they cost as much as the pass that goes with them.
        let rows = rows.max((self.survey.rows as f64 * self.pass() / self.gram()) as usize);
        let saving = self.models() * self.gram() * (1.0 - self.share(Some(rows)));
        let pays = !self.survey.is_kinked && saving > TRIVIAL.max(PASSES_FOR_SAMPLING * self.pass());
        pays.then_some(rows)
    }

    fn rows_for_diagonal(&self) -> Option<usize> {
        let rows = DIAGONAL_ROWS_PER_COLUMN * self.dim;
        // A sample stays well below its nominal size where columns are unevenly filled, as they mostly are.
        // An exact model, though, saves a quadratic all its passes but two.
        let worthwhile = if self.survey.is_quadratic { 0.3 } else { 1.5 };
        (!self.survey.is_kinked && (rows as f64) < worthwhile * self.survey.rows as f64).then_some(rows)
    }
}
