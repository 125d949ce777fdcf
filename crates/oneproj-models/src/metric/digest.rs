//! What a metric keeps of rows that go by: the moments of all, which give the prior, and a sample,
//! which gives the tuples. Digests merge, and nothing is solved or projected until a model is wanted.

use std::collections::BTreeMap;

use oneproj::metric::{Labels, Moments, Tuples};
use oneproj::{Context, Matrix, Settings};

use super::labels::{canonical, check};
use super::model::MetricModel;
use super::problem::MetricProblem;
use super::reservoir::hash;
use crate::data::{Chunk, Features, Response, Series, Targets};
use crate::error::{Error, Result, ensure};
use crate::fit::{Fit, Watch};
use crate::wire::{Columns, Digest, MetricOptions, Reservoir, Source};

/// The labelled rows in the sample for each feature, and the fewest and most.
const ROWS_PER_FEATURE: usize = 16;
const LABELLED_ROWS: [usize; 2] = [1 << 12, 1 << 14];
/// Tuples have no moments to stand for the rest, so their sample is larger.
const TUPLE_ROWS: usize = 1 << 16;
/// The most cells of a sample, unless that leaves it under so many rows.
const MOST_CELLS: usize = 1 << 24;
const FEWEST_ROWS: usize = 3072;
/// With more features than this, the sample has fewer rows than features. The fit is in their span, without moments.
const WIDEST: usize = 1 << 12;
/// More labels than this are names of rows, and their means would grow with the rows.
const MOST_CLASSES: usize = 1 << 16;
/// The most cells of those means.
const MOST_MEANS: usize = 1 << 26;

/// The rows of the sample. It cannot grow, as the columns of a LIBSVM file do, since rows are gone by then.
fn sample_size(source: Source, columns: &Columns) -> usize {
    let ([fewest, most], cols) = (LABELLED_ROWS, columns.count().max(1));
    let wanted = match source {
        Source::Labels if columns.first_index().is_some() => most,
        Source::Labels => (ROWS_PER_FEATURE * cols).clamp(fewest, most),
        Source::Pairs | Source::Triplets => TUPLE_ROWS,
    };
    wanted.min(MOST_CELLS / cols).max(FEWEST_ROWS)
}

impl Digest {
    pub fn of(chunk: &Chunk, context: &Context) -> Result<Self> {
        let (columns, response, own): (_, _, Vec<_>) =
            (chunk.columns(), &chunk.response, (0..chunk.rows()).collect());
        let (source, members) =
            chunk.tuples.as_ref().map_or((Source::Labels, &own), |(source, rows)| (*source, rows));
        let (features, count) = (chunk.matrix(columns)?.compact(), members.len() / source.arity());
        check(response, count)?;
        let weights = chunk.weights().map_or_else(|| vec![1.0; count], |weights| weights.to_vec());
        Labels::new(vec![0; count], Some(&weights))?;

        let mut labels = BTreeMap::new();
        let class = |at| {
            let label = response.targets.label(at);
            let class = hash(canonical(&label).bytes().map(u64::from));
            labels.entry(class).or_insert(label);
            class
        };
        let classes: Vec<_> = (0..count).map(class).collect();
        let has_moments = source == Source::Labels && columns.count() <= WIDEST;
        let items =
            members.chunks(source.arity()).enumerate().map(|(at, rows)| (classes[at], rows, weights[at]));
        Ok(Self {
            source,
            columns: columns.clone(),
            roles: response.roles(),
            seen: weights.iter().filter(|&&weight| weight > 0.0).count(),
            labels,
            moments: has_moments.then(|| Moments::new(&features, &classes, &weights, context)),
            sample: Reservoir::new(&features, columns.first_index(), items, sample_size(source, columns)),
        })
    }

    /// After an error, nothing has changed.
    pub fn merge(&mut self, later: Self) -> Result<()> {
        ensure!(
            later.source == self.source,
            "a metric that has learned from {} cannot go on with {}",
            self.source,
            later.source
        );
        let columns = self.columns.union(&later.columns)?;
        let offsets = [self.columns.offset_in(&columns)?, later.columns.offset_in(&columns)?];
        let most = MOST_CLASSES.min(MOST_MEANS / columns.count().clamp(1, WIDEST));
        ensure!(
            self.labels.len() + later.labels.keys().filter(|class| !self.labels.contains_key(class)).count()
                <= most,
            "there are more than {most} classes, the limit for rows that come in chunks; check the label column"
        );
        let both = self.moments.take().zip(later.moments).filter(|_| columns.count() <= WIDEST);
        self.moments = both.map(|(mut own, mut theirs)| {
            own.widen(offsets[0], columns.count());
            theirs.widen(offsets[1], columns.count());
            own.merge(theirs);
            own
        });
        self.sample.merge(later.sample, sample_size(self.source, &columns));
        self.labels.extend(later.labels);
        (self.columns, self.seen) = (columns, self.seen + later.seen);
        Ok(())
    }

    fn labelled(&self, columns: Columns, options: MetricOptions) -> Result<MetricProblem<'_>> {
        // Where each class is one point, its repeats are all the neighbours that it has.
        let are_points = self.sample.items().len() <= self.labels.len();
        let items =
            self.sample.items().chain(self.sample.items().filter(|item| are_points && item.is_repeated));
        let rows = self.sample.rows_of(items.clone(), columns.first_index().unwrap_or(0), columns.count())?;
        let classes: Vec<_> = self.labels.keys().collect();
        let code = |class: u64| classes.partition_point(|&&other| other < class) as u32;
        let mut response = Response::new(Targets::Text {
            levels: self.labels.values().cloned().collect(),
            codes: items.clone().map(|item| code(item.class)).collect(),
        });
        response.weights = Some(Series::new("", items.map(|item| item.weight).collect::<Vec<_>>()));
        let mut problem =
            MetricProblem::new(Features::new(rows, columns)?, options)?.with_labels(response)?;
        (problem.roles, problem.moments) = (self.roles.clone(), self.moments.as_ref());
        Ok(problem)
    }

    fn tuples(&self, columns: Columns, options: MetricOptions) -> Result<MetricProblem<'_>> {
        let (points, members): (Matrix, _) =
            self.sample.tuples(columns.first_index().unwrap_or(0), columns.count())?;
        let weights: Vec<_> = self.sample.items().map(|item| item.weight).collect();
        let tuples = if self.source == Source::Triplets {
            Tuples::triplets(points.rows(), members.as_chunks().0, Some(&weights))
        } else {
            let are_similar = self.sample.items().map(|item| self.labels[&item.class] == "1");
            let pairs: Vec<_> = members.as_chunks().0.iter().copied().zip(are_similar).collect();
            Tuples::pairs(points.rows(), &pairs, Some(&weights))
        };
        MetricProblem::new(Features::new(points, columns)?, options)?.with_tuples(tuples?)
    }

    /// Fits the sample, for LIBSVM rows of this `width`.
    pub fn fit<M: From<MetricModel>>(
        &self,
        (options, prior, width): (MetricOptions, Option<&Matrix>, Option<usize>),
        settings: &Settings,
        watch: &mut Watch,
    ) -> Result<Fit<M>> {
        let (columns, are_given) = (self.columns.closed(width)?, self.source != Source::Labels);
        let problem = if are_given { self.tuples(columns, options) } else { self.labelled(columns, options) };
        let problem = problem.map_err(Error::without_row)?;
        let problem = prior.iter().try_fold(problem, |problem, prior| problem.with_prior(prior.view()))?;
        let (mut fit, is_summed) = problem.solve(settings, watch)?;
        if self.sample.is_cut && fit.model.is_some() {
            // Triplets from labels are a choice in any case. Given ones are the problem, and this was only part of it.
            fit.void_objective(!are_given);
            let (kept, seen) = (self.sample.items().len(), self.seen);
            let kind = if are_given { self.source.to_string() } else { "rows".into() };
            fit.warnings.extend(
                (!is_summed).then(|| format!("the model rests on a sample of {kept} of the {seen} {kind}")),
            );
        }
        Ok(fit)
    }
}
