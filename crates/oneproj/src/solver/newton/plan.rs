//! Which Hessian to step on, and from how many rows, by the [cost model](crate::cost).

use crate::cost::{self, BLOCKED, PATIENCE, TRIVIAL, VECTOR};
use crate::objective::{Hessians, Profile};

/// How the quadratic model is minimised, from the cheapest step to the most telling.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tier {
    /// By many accelerated steps, under a diagonal that bounds the Hessian.
    Diagonal,
    /// At once, by a dense factor.
    Dense,
    /// At once, by a sparse factor. Only an interior point can do that, so each step counts as a projection, except on a stack.
    Sparse,
    /// At once, by the method of multipliers on the terms of an additive model. Each step counts as a projection.
    Blocks,
    /// By coordinate descent on a working set. The constraints are bounds and a few general rows.
    Coordinate,
    /// Not at all: coordinate descent solves the dual of a loss with kinks.
    Dual,
}

/// The counts of a polytope that a plan goes by.
#[derive(Clone, Copy, Debug, Default)]
pub struct Size {
    pub constraints: usize,
    /// The numbers that one scan of them reads.
    pub entries: f64,
    /// Whether each touches only a few neighbouring coordinates.
    pub is_chains: bool,
}

pub struct Plan {
    pub tier: Tier,
    /// The size of the sample behind each Hessian, unless all rows are.
    pub rows: Option<usize>,
    pub profile: Profile,
    dim: usize,
    size: Size,
    /// The work of the diagonal steps so far.
    spent: f64,
    /// That work when a certificate last tried a barrier.
    spent_at_barrier: f64,
    /// The cost of one projection by a sparse factor, once it has been asked for.
    sparse_projection: Option<f64>,
    /// What suits any polytope, while a tier that suits this one better has its turn.
    general: Option<(Tier, Option<usize>)>,
    /// Whether the Hessian is a first, rough one.
    pub is_pilot: bool,
    /// Whether coordinate descent has formed a Gram matrix of its working set.
    pub has_gram: bool,
    /// Whether the Hessian is a stack of dense blocks, which only the constraints tie together.
    pub is_stacked: bool,
}

impl Plan {
    /// Without a `size`, the set is no polytope and needs the whole dense Hessian.
    pub fn new(profile: Profile, dim: usize, size: Option<Size>, batch: Option<usize>) -> Self {
        let sparse_projection = (profile.hessians != Hessians::Any).then_some(f64::INFINITY);
        let mut plan = Self {
            tier: Tier::Dense,
            rows: None,
            profile,
            dim,
            size: size.unwrap_or_default(),
            spent: 0.0,
            spent_at_barrier: 0.0,
            sparse_projection,
            general: None,
            is_pilot: false,
            has_gram: false,
            is_stacked: false,
        };
        if size.is_none() || profile.hessians == Hessians::Dense {
            return plan;
        }
        let rows = plan.rows_for_diagonal();
        let step = plan.pass() * plan.share(rows) + cost::SCANS_PER_STEP[0] * plan.size.entries;
        let steps = cost::DIAGONAL_STEPS[usize::from(profile.is_kinked)];
        (plan.tier, plan.rows) = match plan.dense_cost() <= TRIVIAL.max(steps * step) {
            true => (Tier::Dense, plan.rows_for_dense()),
            false => (Tier::Diagonal, rows),
        };
        if let Some(batch) = batch.map(|batch| batch.max(cost::DIAGONAL_ROWS_PER_COLUMN / 3 * dim)) {
            plan.rows = Some(batch).filter(|&batch| batch < plan.samplable());
        }
        plan
    }

    /// Plans for an additive model, whose smoothness penalties leave diagonal steps no hope. Says whether it did: a kink's
    /// curvature rests on so few rows that all terms are closely coupled.
    pub fn heed_terms(&mut self, batch: Option<usize>) -> bool {
        let suits = self.profile.hessians == Hessians::Any && !self.profile.is_kinked && batch.is_none();
        if suits && self.dim > cost::MOST_PIVOTED {
            self.general = Some((self.tier, self.rows));
        }
        if suits {
            (self.tier, self.rows) =
                (if self.is_special() { Tier::Blocks } else { Tier::Dense }, self.rows_for_dense());
        }
        suits
    }

    /// Plans for a stack of so many `blocks`. An active set costs the cube of their number, and a sparse factor only that number.
    pub fn heed_blocks(&mut self, blocks: usize) {
        let is_tall = blocks > cost::MOST_PIVOTED_STACK.0 && self.dim > cost::MOST_PIVOTED_STACK.1;
        (self.tier, self.rows, self.is_stacked) =
            (if is_tall { Tier::Sparse } else { Tier::Dense }, None, true);
        // An active set keeps its digits where an interior point loses them.
        self.general = (is_tall && self.dense_cost().is_finite()).then_some((Tier::Dense, None));
    }

    /// Whether the dual is to be tried first, if it has this `condition` number. Dense factors take the same time whatever that is.
    pub fn suits_dual(&self, condition: f64) -> bool {
        let predicted = cost::DUAL_PASSES * condition.sqrt() * self.pass();
        self.profile.is_kinked && PATIENCE * self.dense_cost() > predicted.max(TRIVIAL)
    }

    /// The most general rows beside which coordinate descent can be used, if it can at all.
    pub fn most_general_rows(&self) -> Option<usize> {
        let Profile { hessians, rows, is_sparse, .. } = self.profile;
        let most = (self.dim / cost::COORDINATES_PER_ROW).clamp(1, cost::MOST_GENERAL_ROWS);
        (hessians == Hessians::Any && (rows > 0 || (!is_sparse && self.dim <= cost::MOST_DENSE)))
            .then_some(most)
    }

    /// Whether it pays, if so many coordinates are `bounded`.
    pub fn suits_coordinates(&self, bounded: usize) -> bool {
        let Profile { rows, entries, is_sparse, .. } = self.profile;
        let is_wide = 2 * rows < self.dim
            && cost::gram(rows, self.dim, entries as usize, is_sparse)
                <= cost::DIAGONAL_STEPS[0] / 2.0 * self.pass();
        let is_slow = self.tier == Tier::Diagonal && bounded > 0;
        self.dense_cost() > TRIVIAL
            && (cost::COORDINATES_PER_ROW * bounded >= self.dim || is_slow || (is_wide && rows > 0))
    }

    /// Gives `tier` the first turn. A quadratic's exact Hessian pays on a path, and where it costs no more than a sample may.
    pub fn specialise(&mut self, tier: Tier, batch: Option<usize>, is_path: bool) {
        self.general = Some((self.tier, self.rows));
        self.tier = tier;
        if batch.is_none() {
            let pays = is_path || self.gram() <= cost::PASSES_FOR_A_SAMPLE * self.pass();
            let may_sample = !(self.profile.is_kinked || (pays && self.profile.is_quadratic));
            // Far from the optimum a rough Hessian does as well as any, and it tells which columns need a better one.
            self.is_pilot = may_sample && !is_path && self.sample_for(self.dim, cost::PILOT).is_some();
            self.rows = self
                .sample_for(self.dim, if self.is_pilot { cost::PILOT } else { 1.0 })
                .filter(|_| may_sample);
        }
    }

    /// This `share` of the rows that suit a working set of so many `columns`, unless that is most of them.
    fn sample_for(&self, columns: usize, share: f64) -> Option<usize> {
        let gram = self.gram() * (columns.max(1) as f64 / self.dim as f64).powi(2) + self.pass();
        let balanced = self.profile.rows as f64 * cost::PASSES_FOR_A_SAMPLE * self.pass() / gram;
        let rows = (share * balanced.max(cost::COORDINATE_ROWS_PER_COLUMN * columns as f64)) as usize;
        Some(rows).filter(|rows| 2 * rows < self.samplable())
    }

    /// Ends the use of the first, rough Hessian, now that so many coordinates are `free`.
    pub fn end_pilot(&mut self, free: usize) {
        (self.is_pilot, self.rows) =
            (false, self.sample_for(free, 1.0).zip(self.rows).map(|(rows, before)| rows.max(before)));
    }

    pub fn is_special(&self) -> bool {
        self.general.is_some()
    }

    /// Turns to what suits any polytope, or to dense factors if those have been earned.
    pub fn generalise(&mut self) {
        let dense = self.has_cost_a_factor().then(|| (Tier::Dense, self.rows_for_dense()));
        self.general.take().into_iter().for_each(|general| (self.tier, self.rows) = dense.unwrap_or(general));
    }

    pub fn has_cost_a_factor(&self) -> bool {
        self.spent >= PATIENCE * self.dense_cost()
    }

    /// Whether coordinate descent is to have the Gram matrix of all columns, rather than some of the columns.
    pub fn wants_whole_gram(&self) -> bool {
        let (share, squares) = (self.share(self.rows), self.dim.pow(2) as f64);
        self.profile.rows == 0
            || (squares <= share * self.profile.entries
                && share * self.gram() <= TRIVIAL.max(cost::PASSES_FOR_A_GRAM * self.pass()))
    }

    /// Whether the quadratic model is the objective itself.
    pub fn is_exact(&self) -> bool {
        self.profile.is_quadratic && self.rows.is_none()
    }

    fn samplable(&self) -> usize {
        if self.profile.hessians == Hessians::Any { self.profile.rows } else { 0 }
    }

    /// Answers a model that was too noisy with a larger sample.
    pub fn grow_sample(&mut self) {
        self.rows = self.rows.map(|rows| 2 * rows).filter(|&rows| rows < self.profile.rows);
    }

    /// The share of the residual that a step may leave before the Hessian is
    /// renewed. The dearer that is beside a pass, the more passes it is worth.
    pub fn tolerated_error(&self) -> f64 {
        match self.tier {
            Tier::Diagonal => 0.4,
            // Without a Gram matrix, a new Hessian is only a copy of some columns.
            Tier::Coordinate if !self.has_gram => 0.2,
            Tier::Dense | Tier::Coordinate | Tier::Blocks => {
                (0.04 * self.dense_model(self.rows_for_dense()) / self.pass()).clamp(0.03, 0.3)
            }
            Tier::Sparse | Tier::Dual => 0.0,
        }
    }

    pub fn spend_on_round(&mut self, renews_model: bool) {
        let model = 2.0 * self.pass() * self.share(self.rows) + cost::SCANS_PER_STEP[1] * self.size.entries;
        self.spent += 2.0 * self.pass() + if renews_model { model } else { 0.0 };
    }

    pub fn spend(&mut self, work: f64) {
        self.spent += work;
    }

    /// Leaves the diagonal once it has cost a fair share of a factor, or at once if it `is_stalled` and one is within
    /// reach. `price` gives the cost of a sparse projection. Returns whether it left.
    pub fn escalate(&mut self, is_stalled: bool, price: impl FnOnce() -> f64) -> bool {
        if self.tier != Tier::Diagonal {
            return false;
        }
        if self.sparse_projection.is_none() && (is_stalled || self.spent >= self.pricing_cost()) {
            self.sparse_projection = Some(price());
        }
        let (dense, sparse) = (self.dense_cost(), self.sparse_cost());
        if PATIENCE * dense.min(sparse)
            <= if is_stalled { cost::MOST_WORK.max(self.spent) } else { self.spent }
        {
            (self.tier, self.rows) =
                if dense <= sparse { (Tier::Dense, self.rows_for_dense()) } else { (Tier::Sparse, None) };
        }
        self.tier != Tier::Diagonal
    }

    /// Takes up dense factors after other means have failed, if it has not yet and they are cheap.
    pub fn resort_to_dense(&mut self) -> bool {
        let can =
            self.tier != Tier::Dense && self.dim <= cost::MOST_RESORTED && self.dense_cost().is_finite();
        if can {
            (self.tier, self.rows) = (Tier::Dense, self.rows_for_dense());
        }
        can
    }

    /// Answers a failed certificate by factoring the Hessian as it is, if that has been earned. Its conjugate gradients
    /// need many more digits than the steps do, and this near the optimum one factor ends the run.
    pub fn factor_for_proof(&mut self) -> bool {
        let pays = !self.profile.is_kinked && PATIENCE * self.cost_of_factors(1.0, self.rows) <= self.spent;
        if pays {
            self.tier = Tier::Dense;
        }
        pays
    }

    /// The work that a certificate may spend on a [barrier](super::barrier), if it `is_urgent` or the diagonal steps have
    /// cost as much since the last. A sketch is too rough a Hessian for it, and that of kinks too ill-conditioned.
    pub fn budget_for_barrier(&mut self, is_urgent: bool) -> Option<f64> {
        let budget = PATIENCE * self.spent;
        let is_due = is_urgent || self.spent - self.spent_at_barrier >= budget;
        let suits = self.profile.hessians == Hessians::Any && !self.profile.is_kinked;
        (is_due && suits && self.tier == Tier::Diagonal).then(|| {
            self.spent_at_barrier = self.spent;
            budget
        })
    }

    /// Whether the diagonal steps have cost enough for [`escalate`](Self::escalate) to have something to do.
    pub fn is_due(&self) -> bool {
        let sparse = self.sparse_projection.map_or(self.pricing_cost(), |_| PATIENCE * self.sparse_cost());
        self.spent >= (PATIENCE * self.dense_cost()).min(sparse)
    }

    /// Pricing orders a sparse matrix, which a run that is about to finish should not wait for.
    fn pricing_cost(&self) -> f64 {
        let (Profile { rows, entries, .. }, dim) = (self.profile, self.dim as f64);
        // Long rows that are fewer than the columns go into the factor whole, at ten times their memory.
        if rows < self.dim && entries > cost::BULKY && !self.has_short_rows() {
            let per_entry = cost::PER_ENTRY + cost::PER_SPARSE_PRODUCT * entries / dim / 2.0;
            return cost::INTERIOR_ITERATIONS * per_entry * entries;
        }
        // Short rows over chains are likely to form a band, which needs no ordering.
        let is_band = self.size.is_chains && self.has_short_rows();
        let entries = self.size.entries + entries.min(cost::MOST_NEIGHBOURS as f64 * dim);
        let length = entries / (self.size.constraints + self.dim) as f64;
        entries * cost::ORDERING * if is_band { 0.5 } else { length.min(10.0) }
    }

    fn sparse_cost(&self) -> f64 {
        let step = self.sparse_projection.unwrap_or(f64::INFINITY) + 2.0 * self.pass();
        self.models() * step
    }

    /// Short rows share so many of their pairs that the Hessian is smaller than they are. Assembling
    /// it costs some twenty products, so that pays only for one that is never renewed.
    pub fn pays_to_assemble(&self) -> bool {
        self.tier == Tier::Diagonal && self.is_exact() && self.has_short_rows()
    }

    fn has_short_rows(&self) -> bool {
        self.profile.hessian_products <= 4.0 * self.profile.entries
    }

    /// The Hessians that Newton's method needs.
    fn models(&self) -> f64 {
        if self.profile.is_quadratic { 1.0 } else { cost::HESSIANS[usize::from(self.profile.is_kinked)] }
    }

    fn share(&self, rows: Option<usize>) -> f64 {
        rows.map_or(1.0, |rows| (rows as f64 / self.profile.rows as f64).min(1.0))
    }

    pub fn pass(&self) -> f64 {
        2.0 * self.profile.entries * if self.profile.is_sparse { 1.0 } else { VECTOR }
    }

    fn gram(&self) -> f64 {
        self.profile.hessian_products * if self.profile.is_sparse { 1.5 } else { BLOCKED }
    }

    /// About half of the rows that could be active will be.
    fn active(&self) -> f64 {
        self.dim.min(self.size.constraints) as f64 / 2.0
    }

    /// The Hessian, its factor, and that of the active rows.
    fn dense_model(&self, rows: Option<usize>) -> f64 {
        let (dim, active) = (self.dim as f64, self.active());
        let factors = BLOCKED * (dim.powi(3) / 6.0 + dim * dim * active / 2.0 + 2.0 * dim * active * active);
        self.gram() * self.share(rows) + factors + 4.0 * dim * dim
    }

    pub fn dense_cost(&self) -> f64 {
        self.cost_of_factors(self.models(), self.rows_for_dense())
    }

    /// That of steps on so many dense `models`, each from a sample of `rows`.
    fn cost_of_factors(&self, models: f64, rows: Option<usize>) -> f64 {
        if self.dim > cost::MOST_DENSE || self.profile.hessians == Hessians::Sketch {
            return f64::INFINITY;
        }
        let (dim, active) = (self.dim as f64, self.active());
        models * (self.dense_model(rows) + self.pass()) + VECTOR * active * (dim * dim + 4.0 * dim * active)
    }

    /// A sample cannot see the few rows that sit on a kink, and they are the whole Hessian.
    fn rows_for_dense(&self) -> Option<usize> {
        // Rows are nearly free until they cost as much as the pass that goes with them.
        let rows = (cost::DENSE_ROWS_PER_COLUMN * self.dim)
            .max((self.profile.rows as f64 * self.pass() / self.gram()) as usize);
        let saving = self.models() * self.gram() * (1.0 - self.share(Some(rows)));
        // An inexact Hessian adds some five passes to a run.
        let pays =
            !self.profile.is_kinked && rows < self.samplable() && saving > TRIVIAL.max(5.0 * self.pass());
        pays.then_some(rows)
    }

    fn rows_for_diagonal(&self) -> Option<usize> {
        let rows = cost::DIAGONAL_ROWS_PER_COLUMN * self.dim;
        // A sample stays well below its nominal size where columns are unevenly filled, as they mostly are.
        // An exact model, though, saves a quadratic all its passes but two.
        let worthwhile = if self.profile.is_quadratic { 0.3 } else { 1.5 };
        (!self.profile.is_kinked && (rows as f64) < worthwhile * self.samplable() as f64).then_some(rows)
    }
}
