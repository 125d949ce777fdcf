//! The fit of several scores a row, wherever the rows are.
//!
//! Each score is posed as a model of its own, which gives it its penalties. One solve then finds them all, under each
//! one's constraints and those between them, and each is concluded as if it had been fitted alone.

use oneproj::stream::joint::{Labelled, Multinomial, Score, Stack};
use oneproj::{Set, Settings, Smoothness, Solution};
use oneproj_table::look_alike;

use super::extremes::Extremes;
use super::formulation::Formulation;
use super::joining::View;
use super::joint::Joint;
use super::objective::{Objective, Solved, proven_if_exact, with_glm};
use super::outcome::Fit;
use super::record::Predictor;
use super::watch::Watch;
use crate::error::{Error, Result};
use crate::memory;
use crate::wire::{Classes, Design, Joining, Links};

/// About how many vectors, each as long as a point, the solver and the model hold at once.
const WORKING_VECTORS: f64 = 40.0;
/// A class is suspect if it has fewer rows than this, and another has so many times as many.
const FEW_ROWS: usize = 5;
const RARER: usize = 20;
/// With more such classes than this, the labels look like quantities.
const MANY_CLASSES: usize = 20;

/// A formulation's fit of several scores.
pub(crate) struct Together {
    joining: Joining,
    /// The problems whose objectives it needs: one for each score, or one for all classes of a linear model.
    pub views: Vec<View>,
}

/// What it needs of the rows.
pub(crate) struct Rows<'o> {
    /// For each of any classes, how many have any weight.
    pub sizes: Vec<usize>,
    /// One for each view.
    pub objectives: Vec<Objective<'o>>,
    /// Only read if they have classes.
    pub labelled: Labelled<'o>,
    /// Of each column of the design, if it [needs](Together::needs_ranges) them.
    pub ranges: Vec<[f64; 2]>,
}

/// The objective and the smoothness of each view, and their starts end to end.
#[derive(Default)]
struct Posed<'o> {
    penalised: Vec<Objective<'o>>,
    smoothness: Vec<Option<Smoothness>>,
    starts: Vec<f64>,
}

impl Together {
    /// `None` if the fit has one score. Fails on an option that several cannot have.
    pub fn of<M>(
        formulation: &mut dyn Formulation<M>,
        quantiles: &[f64],
        has_order: bool,
    ) -> Result<Option<Self>> {
        let classes = formulation.record().classes.clone();
        let classes = classes.as_ref();
        let Some(joining) = Joining::of(quantiles, formulation.options().loss, classes)? else {
            return Ok(None);
        };
        let mut numbers = classes.and_then(Classes::as_numbers).into_iter().flatten();
        if let Some(label) = numbers.find(|label| label.fract() != 0.0 && !has_order) {
            return Err(Error::Invalid(format!(
                "the targets look like quantities, such as {label}; for shares, use the binomial loss, and if they are \
                 classes, list them with --class-order (class_order in Python)"
            )));
        }
        let joining = formulation.join(joining, has_order)?;
        let (mut views, design) = (joining.views(classes), formulation.design());
        let width = formulation.polytope()?.dim();
        let bytes = WORKING_VECTORS * size_of::<f64>() as f64 * views.len() as f64 * width as f64;
        memory::check(bytes, format_args!("a model of {} scores, each of {width} weights,", views.len()))?;
        if classes.is_some() && !matches!(design, Design::Shape(_)) {
            views.truncate(1);
        }
        Ok(Some(Self { joining, views }))
    }

    pub fn needs_ranges(&self) -> bool {
        matches!(self.joining, Joining::Quantiles { everywhere: false, .. })
    }

    fn pose<'o, M>(
        &self,
        formulation: &mut dyn Formulation<M>,
        objectives: Vec<Objective<'o>>,
        settings: &Settings,
        watch: &mut Watch,
    ) -> Result<Posed<'o>> {
        let mut posed = Posed::default();
        for (view, objective) in self.views.iter().zip(objectives) {
            let mut own = settings.clone();
            own.start = None;
            formulation.set_loss(view.loss);
            let objective = formulation.penalise(objective, &mut own, watch)?;
            posed.starts.extend(own.start.unwrap_or_else(|| objective.start()));
            posed.smoothness.push(formulation.swap_smoothness(None));
            posed.penalised.push(objective);
        }
        if self.joining == Joining::OrderedClasses {
            let found: Vec<Smoothness> = posed.smoothness.drain(..).flatten().collect();
            for (at, objective) in std::mem::take(&mut posed.penalised).into_iter().enumerate() {
                formulation.swap_smoothness(Some(weakest_about(&found, at)));
                posed.penalised.push(formulation.resmooth(objective)?);
                posed.smoothness.push(formulation.swap_smoothness(None));
            }
        }
        Ok(posed)
    }

    pub fn fit<M: Predictor>(
        &self,
        formulation: &mut dyn Formulation<M>,
        Rows { sizes, objectives, labelled, ranges }: Rows,
        settings: &Settings,
        watch: &mut Watch,
    ) -> Result<Fit<Joint<M>>> {
        let Posed { mut penalised, smoothness, mut starts } =
            self.pose(formulation, objectives, settings, watch)?;
        let record = formulation.record().clone();
        let (views, neighbours) = (self.joining.views(record.classes.as_ref()), self.joining.neighbours());
        let extremes =
            if neighbours.is_empty() { Extremes::default() } else { formulation.extremes(&ranges) };
        let scores: Vec<Score> =
            penalised.iter_mut().map(|it| with_glm!(it, glm => glm.as_score())).collect();
        let (count, width) = (views.len(), scores[0].width());
        let links = extremes.links(&neighbours, (count, width), scores[0].centre())?;
        let (set, settings) = (formulation.polytope()?, watch.remaining(settings));
        let mut solution = match self.joining.softmax(record.classes.as_ref()) {
            Some(softmax) => Multinomial::new(softmax, scores, labelled).solve(&set, &settings, watch)?,
            None => {
                starts.resize(links.cols(), 0.0);
                let whole = set.for_scores(count, width, &links)?;
                let mut stack = Stack::new(scores, links.cols() - count * width);
                proven_if_exact(stack.solve(&whole, starts, &settings, watch)?)
            }
        };

        let (own_rows, point) = (set.rows(), std::mem::take(&mut solution.point));
        drop(set);
        let (mut multipliers, warnings) =
            (std::mem::take(&mut solution.multipliers), std::mem::take(&mut solution.warnings));
        multipliers.resize(count * own_rows + links.rows(), 0.0);
        // Equal scores keep every link, so rows that conflict do so within each score.
        solution.conflict = solution
            .conflict
            .iter()
            .filter(|&&row| row < count * own_rows)
            .map(|row| row % own_rows)
            .collect();
        solution.conflict.sort_unstable();
        solution.conflict.dedup();
        let solved = |solution: Solution, coefficients| Solved {
            solution,
            coefficients,
            errors: None,
            posterior: None,
        };
        if !solution.report.status.has_solution() {
            let Fit { report, conflict, warnings: own, .. } = formulation.conclude(solved(solution, None))?;
            return Ok(Fit::new(None, report, conflict, [warnings, own].concat()));
        }

        let points: Vec<&[f64]> = point.chunks(width).take(count).collect();
        let mut coefficients: Vec<_> = points.iter().map(|point| penalised[0].coefficients(point)).collect();
        if self.joining == Joining::Classes && formulation.centres_classes() {
            centre(&mut coefficients);
        }
        if formulation.options().intercept {
            self.settle_intercepts(&mut coefficients, &extremes);
        }
        let (mut parts, mut remarks, mut smoothness) = (Vec::new(), Vec::new(), smoothness.into_iter());
        for (at, (view, coefficients)) in views.iter().zip(coefficients).enumerate() {
            let mut own = solution.clone();
            (own.point, own.multipliers) =
                (points[at].to_vec(), multipliers[at * own_rows..][..own_rows].to_vec());
            formulation.set_loss(view.loss);
            formulation.swap_smoothness(smoothness.next().flatten());
            let fit = formulation.conclude(solved(own, Some(coefficients)))?;
            parts.extend(fit.model);
            remarks.push(fit.warnings);
        }
        let of_pairs =
            multipliers[count * own_rows..].chunks((links.rows() / neighbours.len().max(1)).max(1));
        let binding = of_pairs.filter(|own| own.iter().any(|&multiplier| multiplier != 0.0)).count();
        let links = Links { constraints: links.rows(), binding };
        let mut joint = Joint { joining: self.joining.clone(), parts, links, record };
        joint.align_tails();
        let mut warnings = [warnings, merged(&joint.names(), &remarks)].concat();
        if let Some(classes) = &joint.record.classes {
            warnings.extend(rare_classes(classes, &sizes));
            warnings
                .extend(look_alike(joint.record.roles.target.as_deref().unwrap_or("y"), &classes.labels()));
        }
        Ok(Fit::new(Some(joint), solution.report, Vec::new(), warnings))
    }

    /// Those of classes are made to sum to zero, which the loss leaves open. Those of quantiles get room for rounding.
    fn settle_intercepts(&self, coefficients: &mut [(Vec<f64>, f64)], extremes: &Extremes) {
        if self.joining == Joining::Classes {
            let mean = coefficients.iter().map(|own| own.1).sum::<f64>() / coefficients.len() as f64;
            coefficients.iter_mut().for_each(|own| own.1 -= mean);
        }
        for pair in self.joining.neighbours() {
            let [lower, upper] = pair.map(|at| [&coefficients[at].0[..], &[coefficients[at].1]].concat());
            coefficients[pair[1]].1 += extremes.shortfall(&lower, &upper);
        }
    }
}

/// The smoothness of the odds between two ordered classes. Those follow from the splits of all classes below, between
/// and above the two, so a term may be as rough as it is in any of them.
fn weakest_about(splits: &[Smoothness], between: usize) -> Smoothness {
    let mut own = splits[between].clone();
    for other in splits.iter().take(between + 2).skip(between.saturating_sub(1)) {
        for term in 0..own.strengths.len() {
            if other.strengths[term] < own.strengths[term] {
                (own.strengths[term], own.tensions[term], own.freedom[term]) =
                    (other.strengths[term], other.tensions[term], other.freedom[term]);
            }
        }
    }
    own
}

/// Makes each weight sum to zero over the classes. That changes no probability, and lets an effect be read by itself.
fn centre(coefficients: &mut [(Vec<f64>, f64)]) {
    for at in 0..coefficients[0].0.len() {
        let mean = coefficients.iter().map(|own| own.0[at]).sum::<f64>() / coefficients.len() as f64;
        coefficients.iter_mut().for_each(|own| own.0[at] -= mean);
    }
}

/// A warning if some classes have so few of the `rows` that they look like slips, or like quantities.
fn rare_classes(classes: &Classes, rows: &[usize]) -> Option<String> {
    let most = rows.iter().max()?;
    let rare: Vec<_> = classes.labels().into_iter().zip(rows).filter(|pair| *pair.1 < FEW_ROWS).collect();
    match &rare[..] {
        [] => None,
        many if many.len() > MANY_CLASSES => Some(format!(
            "{} labels have under {FEW_ROWS} rows each; quantities need a loss such as squared",
            many.len()
        )),
        [(label, count), ..] => (*most >= RARER * **count).then(|| {
            format!("the label \"{label}\" is in only {count} of the rows, and is a class of its own; check that it is no slip")
        }),
    }
}

/// What is said of every score once, and the rest under the `names` of their scores.
fn merged(names: &[String], warnings: &[Vec<String>]) -> Vec<String> {
    let is_common = |warning: &&String| warnings.iter().all(|own| own.contains(warning));
    let named = names.iter().zip(warnings).flat_map(|(name, own)| {
        own.iter()
            .filter(|it| !is_common(it))
            .map(move |warning| format!("of the score \"{name}\", {warning}"))
    });
    warnings[0].iter().filter(is_common).cloned().chain(named).collect()
}
