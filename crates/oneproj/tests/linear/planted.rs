//! Problems built around a chosen optimum, by arithmetic that shares nothing with the solver.
//!
//! Scores, slopes, tight rows and multipliers are drawn first. One extra data row for each column
//! then cancels what is left of the Lagrangian's gradient, and offsets make the scores come true.

mod plain;
mod raw;
mod recipe;
mod wide;

use oneproj::{Context, Linear, Loss, Matrix, Observer, Polytope, Settings, Solution, Status, solve};

pub use raw::Columns;
pub use recipe::{Family, Recipe};

pub const LOSSES: [Loss; 10] = [
    Loss::Squared,
    Loss::Huber { delta: 0.5 },
    Loss::Quantile { level: 0.7 },
    Loss::Logistic,
    Loss::Hinge,
    Loss::Poisson,
    Loss::Gamma,
    Loss::Tweedie { power: 1.4 },
    Loss::Binomial,
    Loss::NegativeBinomial { theta: 2.5, estimated: false },
];

pub type Entries = Vec<(usize, f64)>;

#[derive(Clone)]
pub struct Constraint {
    pub entries: Entries,
    pub lower: f64,
    pub upper: f64,
    pub multiplier: f64,
}

impl Constraint {
    pub fn at_most(entries: Entries, upper: f64) -> Self {
        Self { entries, lower: f64::NEG_INFINITY, upper, multiplier: 0.0 }
    }

    /// Whether the row holds to within the rounding of its own terms. A bound or an order must hold exactly.
    fn holds(&self, point: &[f64]) -> bool {
        let value = exact_dot(&self.entries, point, []);
        let holds_within = |slack: f64, order_slack: f64| {
            let slack = |limit: f64| if limit == 0.0 { order_slack } else { slack };
            self.lower - value <= slack(self.lower) && value - self.upper <= slack(self.upper)
        };
        let slack = 1e-9 * self.entries.iter().map(|&(col, entry)| (entry * point[col]).abs()).sum::<f64>();
        match self.entries[..] {
            [(_, entry)] if entry.abs() == 1.0 => holds_within(0.0, 0.0),
            [(_, first), (_, second)] if first == -second => holds_within(slack, 0.0),
            _ => holds_within(slack, slack),
        }
    }
}

/// A problem whose optimum is known.
#[derive(Clone)]
pub struct Planted {
    pub loss: Loss,
    pub cols: usize,
    pub l1: f64,
    pub l2: f64,
    pub has_intercept: bool,
    pub features: Vec<Entries>,
    pub targets: Vec<f64>,
    pub weights: Vec<f64>,
    pub offsets: Vec<f64>,
    pub constraints: Vec<Constraint>,
    pub optimum: f64,
}

/// A solution, with its weights and intercept.
pub type Fit = (Solution, Vec<f64>, f64);

/// The product plus `terms`, as if in twice the precision (Ogita, Rump and Oishi's `Dot2`).
fn exact_dot<const N: usize>(entries: &[(usize, f64)], point: &[f64], terms: [f64; N]) -> f64 {
    let (mut sum, mut error) = (0.0, 0.0);
    for (left, right) in
        entries.iter().map(|&(col, entry)| (entry, point[col])).chain(terms.map(|term| (term, 1.0)))
    {
        let product = left * right;
        let next = sum + product;
        let added = next - sum;
        error += left.mul_add(right, -product) + ((sum - (next - added)) + (product - added));
        sum = next;
    }
    sum + error
}

pub fn dot(entries: &[(usize, f64)], point: &[f64]) -> f64 {
    entries.iter().map(|&(col, value)| value * point[col]).sum()
}

fn matrix<'a>(rows: impl ExactSizeIterator<Item = &'a Entries>, cols: usize) -> Matrix<'static> {
    let count = rows.len();
    let entries = rows
        .enumerate()
        .flat_map(|(row, entries)| entries.iter().map(move |&(col, value)| (row, col, value)));
    Matrix::from_triplets(count, cols, entries.collect()).unwrap().compact()
}

pub fn polytope(constraints: &[Constraint], cols: usize) -> Polytope<'static> {
    let (lower, upper) = constraints.iter().map(|row| (row.lower, row.upper)).unzip();
    Polytope::new(matrix(constraints.iter().map(|row| &row.entries), cols), lower, upper).unwrap()
}

/// The largest distance to a half-space, over the largest coordinate.
pub fn relative_violation(constraints: &[Constraint], point: &[f64]) -> f64 {
    let distance = |row: &Constraint| {
        let (value, norm) =
            (dot(&row.entries, point), row.entries.iter().map(|entry| entry.1.powi(2)).sum::<f64>().sqrt());
        (value - row.upper).max(row.lower - value) / norm.max(1e-300)
    };
    constraints.iter().map(distance).fold(0.0, f64::max)
        / point.iter().fold(1e-300, |most, value| value.abs().max(most))
}

/// The loss and a slope, from the textbook. At a kink, `blend` picks among the slopes.
fn textbook(loss: Loss, z: f64, y: f64, blend: f64) -> (f64, f64) {
    let between = |left: f64, right: f64| {
        if z == y {
            left + blend * (right - left)
        } else if z < y {
            left
        } else {
            right
        }
    };
    let mean = z.exp();
    let relative_entropy = |y: f64, mean: f64| if y > 0.0 { y * (y / mean).ln() } else { 0.0 };
    match loss {
        Loss::Squared => ((z - y).powi(2) / 2.0, z - y),
        Loss::Huber { delta } => {
            let slope = (z - y).clamp(-delta, delta);
            (slope * (z - y) - slope * slope / 2.0, slope)
        }
        Loss::Quantile { level } => (between(-level, 1.0 - level) * (z - y), between(-level, 1.0 - level)),
        Loss::Hinge => ((1.0 - y * z).max(0.0), between(-y.max(0.0), -y.min(0.0))),
        Loss::Logistic => ((-y * z).exp().ln_1p(), -y / (1.0 + (y * z).exp())),
        Loss::Poisson => (relative_entropy(y, mean) - y + mean, mean - y),
        Loss::Gamma => ((mean / y).ln() + y / mean - 1.0, 1.0 - y / mean),
        Loss::Tweedie { power: p } => (
            y.powf(2.0 - p) / ((1.0 - p) * (2.0 - p)) - y * mean.powf(1.0 - p) / (1.0 - p)
                + mean.powf(2.0 - p) / (2.0 - p),
            mean.powf(2.0 - p) - y * mean.powf(1.0 - p),
        ),
        Loss::Binomial => {
            let (p, q) = (1.0 / (1.0 + (-z).exp()), 1.0 / (1.0 + mean));
            (relative_entropy(y, p) + relative_entropy(1.0 - y, q), p - y)
        }
        Loss::NegativeBinomial { theta, .. } => (
            theta * ((mean - y) / (y + theta)).ln_1p()
                + if y > 0.0 { y * ((theta / mean).ln_1p() - (theta / y).ln_1p()) } else { 0.0 },
            theta * (mean - y) / (mean + theta),
        ),
        _ => unreachable!("{loss:?} is not in LOSSES"),
    }
}

fn scattered(count: usize, cols: usize, shift: f64, random: &mut Context) -> Entries {
    let mut columns: Vec<usize> = (0..count).map(|_| random.index(cols)).collect();
    columns.sort_unstable();
    columns.dedup();
    columns.into_iter().map(|col| (col, shift + random.normal())).collect()
}

/// Constraints that `point` keeps, some of them tightly and with a multiplier of size `force`.
pub fn constraints(recipe: &Recipe, point: &[f64], force: f64, random: &mut Context) -> Vec<Constraint> {
    let cols = recipe.cols;
    let differences = |gap: usize| (gap..cols).map(move |col| vec![(col - gap, 1.0), (col, -1.0)]);
    let mut rows: Vec<Entries> = match recipe.family {
        Family::Dense => {
            (0..(3 * cols).min(100)).map(|_| (0..cols).map(|col| (col, random.normal())).collect()).collect()
        }
        Family::Sparse => (0..2 * cols).map(|_| scattered(3, cols, 0.0, random)).collect(),
        Family::Bounds => (0..cols).map(|col| vec![(col, 1.0)]).collect(),
        Family::Budget => {
            let mut dense = || (0..cols).map(|col| (col, 0.5 + random.uniform())).collect();
            [dense(), dense()].into_iter().chain((0..cols).map(|col| vec![(col, 1.0)])).collect()
        }
        Family::None => Vec::new(),
        Family::Monotone => differences(1).collect(),
        Family::Convex => (2..cols).map(|col| vec![(col - 2, -1.0), (col - 1, 2.0), (col, -1.0)]).collect(),
        Family::Grid => differences(1).chain(differences(cols.isqrt() + 1)).collect(),
    };
    if recipe.is_degenerate {
        for at in (1..rows.len()).step_by(4) {
            rows.extend([rows[at].clone(), [rows[at - 1].clone(), rows[at].clone()].concat(), Vec::new()]);
        }
    }
    let tightness = if recipe.is_degenerate { 0.9 } else { 0.6 } * random.uniform();
    let to_constraint = |entries: Entries| {
        let value = if entries.is_empty() { 0.0 } else { dot(&entries, point) };
        let room = |random: &mut Context| {
            if random.uniform() < 0.5 { f64::INFINITY } else { 0.1 * random.uniform() }
        };
        let (mut lower, mut upper, mut multiplier) = (value - room(random), value + room(random), 0.0);
        if random.uniform() < tightness {
            let is_idle = recipe.is_degenerate && random.uniform() < 0.3;
            multiplier = if is_idle { 0.0 } else { force * random.normal() };
            let is_equality = recipe.has_equalities && random.uniform() < 0.4;
            lower = if multiplier < 0.0 || is_equality { value } else { lower };
            upper = if multiplier >= 0.0 || is_equality { value } else { upper };
        }
        Constraint { entries, lower, upper, multiplier }
    };
    rows.into_iter().map(to_constraint).collect()
}

/// What the rows are at the optimum. Their weighted slopes sum to zero, as an intercept needs.
///
/// The first row has a positive slope and the second a negative one. Neither they nor the extra rows are at a kink.
struct Rows {
    scores: Vec<f64>,
    targets: Vec<f64>,
    slopes: Vec<f64>,
    weights: Vec<f64>,
    stretch: f64,
    level: f64,
}

impl Rows {
    /// The recipe's rows, and extra ones up to `total`. About `kinks` of them sit at a kink, if the loss has one.
    fn draw(recipe: &Recipe, total: usize, kinks: usize, random: &mut Context) -> Self {
        let (rows, unit) = (recipe.rows, |random: &mut Context| recipe.unit(random));
        // The scale of the scores, and of the targets under a log link.
        let (stretch, level) = match recipe.loss {
            loss if loss.is_classification() || loss == Loss::Binomial => (1.0, 1.0),
            loss if loss.has_log_link() => (1.0, unit(random)),
            _ => (unit(random), 1.0),
        };
        let (mut scores, mut targets, mut slopes) = (Vec::new(), Vec::new(), Vec::new());
        for row in 0..total {
            // Alternate signs, so that the slopes can balance for an intercept.
            let (sign, size) = (if row % 2 == 0 { 1.0 } else { -1.0 }, random.uniform());
            let is_ordinary = row >= 2 && row < rows;
            let miss = sign * if is_ordinary { 2.0 * size } else { 0.5 + size };
            let (score, target) = match recipe.loss {
                loss if loss.is_classification() => (miss - sign, -sign),
                Loss::Binomial if row % 6 >= 4 => (miss - sign, (1.0 - sign) / 2.0),
                Loss::Binomial => (size + miss, Loss::Binomial.mean(size)),
                Loss::Poisson | Loss::Tweedie { .. } | Loss::NegativeBinomial { .. } if row % 6 == 2 => {
                    (level.ln() + miss, 0.0)
                }
                loss if loss.has_log_link() => (level.ln() + size + miss, level * size.exp()),
                _ => (stretch * (size + miss), stretch * size),
            };
            let has_kink = matches!(recipe.loss, Loss::Hinge | Loss::Quantile { .. });
            let score = if has_kink && is_ordinary && row < kinks { target } else { score };
            // Some rows lie beyond the hinge, on the flat.
            let score = if recipe.loss == Loss::Hinge && is_ordinary && row % 3 == 0 {
                target * (1.0 + size)
            } else {
                score
            };
            slopes.push(textbook(recipe.loss, score, target, random.uniform()).1);
            scores.push(score);
            targets.push(target);
        }
        let mut weights: Vec<f64> = (0..total)
            .map(|row| if row > 1 && row < rows && row % 17 == 0 { 0.0 } else { 0.5 + random.uniform() })
            .collect();
        let pull = |sign: f64| {
            weights.iter().zip(&slopes).map(|(weight, slope)| (sign * weight * slope).max(0.0)).sum::<f64>()
        };
        let balance = pull(-1.0) / pull(1.0);
        weights
            .iter_mut()
            .zip(&slopes)
            .filter(|(_, slope)| **slope > 0.0)
            .for_each(|(weight, _)| *weight *= balance);
        Self { scores, targets, slopes, weights, stretch, level }
    }

    /// The row's factor in the gradient of the weighted sum of losses.
    fn pull(&self, row: usize) -> f64 {
        self.weights[row] * self.slopes[row]
    }

    /// The problem in which offsets give the rows their scores at `point` and `intercept`.
    fn plant(
        self,
        recipe: &Recipe,
        features: Vec<Entries>,
        constraints: Vec<Constraint>,
        point: &[f64],
        intercept: f64,
    ) -> Planted {
        let Recipe { loss, cols, l2, has_intercept, .. } = *recipe;
        let Self { scores, targets, weights, .. } = self;
        let offsets = features
            .iter()
            .zip(scores)
            .map(|(entries, score)| -exact_dot(entries, point, [intercept, -score]))
            .collect();
        let planted = Planted {
            loss,
            cols,
            l1: 0.0,
            l2,
            has_intercept,
            features,
            targets,
            weights,
            offsets,
            constraints,
            optimum: 0.0,
        };
        Planted { optimum: planted.value(point, intercept), ..planted }
    }
}

impl Planted {
    pub fn new(recipe: Recipe, random: &mut Context) -> Self {
        match recipe.columns {
            Columns::Plain => Self::plain(recipe, random),
            _ => Self::raw(recipe, random),
        }
    }

    /// Rows of equal weight, with an intercept and nothing else. The caller supplies the optimum.
    pub fn of_rows(loss: Loss, cols: usize, features: Vec<Entries>, targets: Vec<f64>) -> Self {
        let (weights, offsets) = (vec![1.0; targets.len()], vec![0.0; targets.len()]);
        Self {
            loss,
            cols,
            l1: 0.0,
            l2: 0.0,
            has_intercept: true,
            features,
            targets,
            weights,
            offsets,
            constraints: Vec::new(),
            optimum: f64::NAN,
        }
    }

    pub fn value(&self, point: &[f64], intercept: f64) -> f64 {
        let loss = |row: usize| {
            let score = exact_dot(&self.features[row], point, [intercept, self.offsets[row]]);
            self.weights[row] * textbook(self.loss, score, self.targets[row], 0.0).0
        };
        let total: f64 = (0..self.targets.len()).filter(|&row| self.weights[row] > 0.0).map(loss).sum();
        total / self.weights.iter().sum::<f64>()
            + self.l1 * point.iter().map(|value| value.abs()).sum::<f64>()
            + self.l2 / 2.0 * point.iter().map(|value| value * value).sum::<f64>()
    }

    pub fn solve(&self, settings: &Settings) -> Fit {
        self.solve_observed(settings, &mut ())
    }

    pub fn solve_observed(&self, settings: &Settings, observer: &mut dyn Observer) -> Fit {
        let Self { loss, cols, l2, has_intercept, .. } = *self;
        let objective = Linear::new(matrix(self.features.iter(), cols), &self.targets, loss).unwrap();
        let objective = objective
            .with_weights(&self.weights)
            .unwrap()
            .with_offsets(&self.offsets[..])
            .unwrap()
            .with_l1(self.l1)
            .unwrap()
            .with_l2(l2)
            .unwrap();
        let mut objective = if has_intercept { objective.with_intercept() } else { objective };
        let mut set = polytope(&self.constraints, cols).with_free_coordinates(usize::from(has_intercept));
        let solution = solve(&mut objective, &mut set, settings, observer).unwrap();
        let (weights, intercept) = objective.coefficients(&solution.point);
        (solution, weights, intercept)
    }

    pub fn is_feasible(&self, weights: &[f64]) -> bool {
        self.constraints.iter().all(|row| row.holds(weights))
    }

    /// Solves with the default tolerance, and checks all that `converged` promises.
    pub fn check(&self) -> Result<Fit, String> {
        let settings = one_thread();
        let (solution, weights, intercept) = self.solve(&settings);
        let (report, value) = (&solution.report, self.value(&weights, intercept));
        let scale = self.optimum.max(1e-6 * self.value(&vec![0.0; self.cols], 0.0));
        let gap = (value - self.optimum) / scale;
        // Rounding the intercept moves the objective a little, where weights on raw columns cancel.
        let rounding = 0.1 * settings.tol;
        let checks = [
            ("status", report.status == Status::Converged),
            ("feasibility", self.is_feasible(&weights)),
            ("gap", gap.abs() <= 2.0 * settings.tol),
            (
                "objective",
                report.objective.is_some_and(|reported| (reported - value).abs() <= rounding * scale),
            ),
            ("lower bound", report.lower_bound.is_some_and(|bound| bound <= self.optimum)),
            (
                "reported gap",
                report.gap.is_some_and(|proven| gap - rounding <= proven && proven <= settings.tol),
            ),
        ];
        match checks.into_iter().find(|check| !check.1) {
            None => Ok((solution, weights, intercept)),
            Some((what, _)) => Err(format!(
                "wrong {what}: {} by {} after {} steps, true gap {gap:.1e}, reported {:?}, bound {:?} on {} {:?}",
                report.status,
                report.algorithm,
                report.steps,
                report.gap,
                report.lower_bound,
                self.optimum,
                solution.warnings
            )),
        }
    }
}

pub fn one_thread() -> Settings {
    let mut settings = Settings::default();
    settings.threads = 1;
    settings
}
