//! The negative binomial's `theta`, by maximum likelihood.
//!
//! Solves at a fixed `theta` alternate with the `theta` that is likeliest at their scores. The two are orthogonal
//! parameters, so each round gains several digits. The last solve is at the estimate, and proves its gap there.

use std::f64::consts::LN_10;

use oneproj::{Loss, Matrix, Report, Settings, Status};

use super::formulation::Formulation;
use super::objective::Solved;
use super::watch::Watch;
use crate::data::Encoded;
use crate::error::Result;
use crate::wire::Design;

/// The powers of ten between which `theta` is sought. At the upper one, counts are Poisson's for all purposes.
const DECADES: [i32; 2] = [-6, 8];
/// The relative error that the estimate may keep.
const PRECISION: f64 = 1e-5;
const MOST_ROUNDS: usize = 30;
const MOST_NEWTON_STEPS: usize = 10;
/// The step of the differences in `ln theta`. It biases the estimate by about a sixth of its square.
const SPACING: f64 = 4e-3;

/// The rows of a fit, as often as they are needed. `None` means that they refused a pass.
pub(crate) trait Refit<M> {
    fn solve(
        &mut self,
        formulation: &mut dyn Formulation<M>,
        settings: Settings,
        watch: &mut Watch,
    ) -> Result<Option<Solved>>;

    /// Becomes the rows of another design.
    fn redesign(&mut self, design: Design) -> Result<()>;

    /// The [`log_likelihoods`] of all rows, in one pass.
    fn log_likelihoods(&mut self, coefficients: &Coefficients, losses: &[Loss]) -> Result<Option<Vec<f64>>>;
}

/// The weights and the intercept.
pub(crate) type Coefficients = (Vec<f64>, f64);

pub(crate) fn is_estimated(loss: Loss) -> bool {
    loss.parameter().is_some_and(|parameter| parameter.is_estimated)
}

/// The log-likelihood of some rows under each of `losses`.
pub(crate) fn log_likelihoods(
    design: &Matrix,
    response: &Encoded,
    (weights, intercept): &Coefficients,
    losses: &[Loss],
) -> Vec<f64> {
    let mut sums = vec![0.0; losses.len()];
    for row in (0..design.rows()).filter(|&row| response.weight(row) > 0.0) {
        let offset = response.offsets.as_ref().map_or(0.0, |offsets| offsets[row]);
        let (score, target) = (design.row(row).dot(weights) + intercept + offset, response.targets[row]);
        for (sum, loss) in sums.iter_mut().zip(losses) {
            *sum += loss.log_likelihood(score, target, response.weight(row), 1.0).unwrap_or(f64::NAN);
        }
    }
    sums
}

/// Solves `formulation`, after any pilot, and after estimating its loss's parameter if that is left open.
pub(crate) fn solve<M>(
    formulation: &mut dyn Formulation<M>,
    rows: &mut dyn Refit<M>,
    mut settings: Settings,
    watch: &mut Watch,
) -> Result<Option<Solved>> {
    if formulation.is_pilot() {
        let Some(pilot) = rows.solve(formulation, settings.clone(), &mut watch.deputy())? else {
            return Ok(None);
        };
        formulation.adopt(&pilot)?;
        rows.redesign(formulation.design())?;
    }
    let loss = formulation.options().loss;
    if !is_estimated(loss) {
        return rows.solve(formulation, settings, watch);
    }
    let (mut last, mut is_settled): (Option<(Solved, Loss)>, _) = (None, false);
    let (mut log_theta, mut last_change) = (range()[1], f64::INFINITY);
    // From Poisson's end, since a small theta would take any signal for overdispersion.
    formulation.set_loss(loss.with_estimate(log_theta.exp()));
    for round in 1..=MOST_ROUNDS {
        let is_final = is_settled || round == MOST_ROUNDS;
        let solved = match is_final {
            true => rows.solve(formulation, settings.clone(), watch)?,
            false => rows.solve(formulation, settings.clone(), &mut watch.deputy())?,
        };
        let Some(mut solved) = solved else { break };
        if let Some((earlier, _)) = &last {
            add_work(&mut solved.solution.report, &earlier.solution.report);
        }
        let (Solved { solution, coefficients, .. }, _) = last.insert((solved, formulation.options().loss));
        let Some(coefficients) = coefficients.as_ref().filter(|_| !is_final) else { break };
        if let Some(status) = watch.reason_to_stop(solution.report.passes) {
            solution.report.status = status;
            break;
        }
        let likelihoods = &mut |points: &[f64]| {
            solution.report.passes += 1.0;
            let losses: Vec<_> = points.iter().map(|point| loss.with_estimate(point.exp())).collect();
            rows.log_likelihoods(coefficients, &losses)
        };
        let Some(next) = likeliest(Some(log_theta).filter(|_| round > 1), likelihoods)? else { break };
        let change = (next - log_theta).abs();
        // What is left to go is about the change times the rate at which changes shrink. Once they do not, they
        // are the noise of the solves.
        let is_exact = solution.report.status == Status::Converged;
        is_settled =
            round > 1 && (change * change <= PRECISION * last_change || change >= last_change || !is_exact);
        (log_theta, last_change, settings.start) = (next, change, Some(solution.point.clone()));
        formulation.set_loss(loss.with_estimate(log_theta.exp()));
    }
    let Some((mut solved, fitted)) = last else { return Ok(None) };
    formulation.set_loss(fitted);
    let solution = &mut solved.solution;
    if !is_settled && solved.coefficients.is_some() {
        solution.warnings.push("the run ended before the estimate of theta had settled".into());
        if solution.report.status == Status::Converged {
            solution.report.status = Status::StepLimit;
        }
    } else if is_settled && log_theta >= range()[1] {
        let warning = "the counts vary no more than Poisson's do, so theta is at its limit of 1e8; the poisson loss fits the same model";
        solution.warnings.push(warning.into());
    }
    Ok(Some(solved))
}

fn range() -> [f64; 2] {
    DECADES.map(|decade| LN_10 * f64::from(decade))
}

/// The log-likelihood at several values of `ln theta`, in one pass.
type Likelihoods<'a> = dyn FnMut(&[f64]) -> Result<Option<Vec<f64>>> + 'a;

/// The likeliest `ln theta`, by Newton's method from `start`, or else from the best of a grid.
fn likeliest(start: Option<f64>, likelihoods: &mut Likelihoods) -> Result<Option<f64>> {
    let [least, most] = range();
    let mut point = start.unwrap_or(most);
    if point >= most {
        let grid: Vec<f64> = (DECADES[0]..=DECADES[1]).map(|decade| LN_10 * f64::from(decade)).collect();
        let Some(values) = likelihoods(&grid)? else { return Ok(None) };
        point = grid.into_iter().zip(values).max_by(|a, b| a.1.total_cmp(&b.1)).map_or(most, |best| best.0);
    }
    for _ in 0..MOST_NEWTON_STEPS {
        if point >= most {
            break;
        }
        let Some(values) = likelihoods(&[point - SPACING, point, point + SPACING])? else { return Ok(None) };
        let slope = (values[2] - values[0]) / (2.0 * SPACING);
        let curvature = (2.0 * values[1] - values[0] - values[2]) / (SPACING * SPACING);
        // At most one, and uphill where the likelihood is not concave.
        let step = Some(slope / curvature.max(slope.abs())).filter(|step| step.is_finite()).unwrap_or(0.0);
        point = (point + step).clamp(least, most);
        if step * step <= PRECISION / 10.0 || point == least {
            break;
        }
    }
    Ok(Some(point))
}

/// Counts the work of an `earlier` solve, whose steps only found the problem.
fn add_work(report: &mut Report, earlier: &Report) {
    report.projections += earlier.projections;
    report.exact_repairs += earlier.exact_repairs;
    report.passes += earlier.passes;
}
