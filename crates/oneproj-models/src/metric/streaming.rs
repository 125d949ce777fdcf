//! A metric's fit on rows that come in chunks: one pass into a [`Digest`], then one solve.

use std::time::Duration;

use oneproj::{Context, Matrix, Observer, Settings, Status};

use super::digest::{Digest, Gather};
use super::{MetricOptions, Source, remote};
use crate::error::{Error, Result};
use crate::fit::Fit;
use crate::model::Model;
use crate::record::Recorded;
use crate::stream::{Chunk, Question, Stream};
use crate::watch::Watch;

#[derive(Clone, Debug)]
pub(crate) struct Streaming<'a> {
    pub options: MetricOptions,
    pub prior: Option<Matrix<'a>>,
    pub gather: Gather,
}

impl Streaming<'_> {
    pub fn push(&self, digest: &mut Digest, chunk: &Chunk, settings: &Settings) -> Result<()> {
        self.gather.add(chunk, digest, &mut Context::new(settings.seed, settings.threads)?)
    }

    /// The model of what has been [pushed](Self::push).
    pub fn read(
        &self,
        digest: &Digest,
        settings: &Settings,
        observer: &mut dyn Observer,
    ) -> Result<Fit<Model>> {
        self.solve((digest, 1.0), settings, Watch::new(observer, settings, Duration::ZERO), Vec::new())
    }

    pub fn fit(&self, mut stream: Stream) -> Result<Fit<Model>> {
        let digest = if stream.is_remote() {
            remote::gather(&mut stream, self.gather)?
        } else {
            let add =
                |digest: &mut _, chunk: &Chunk, context: &mut _| self.gather.add(chunk, digest, context);
            stream.fold(&self.gather, Digest::default(), add)?
        };
        let (settings, is_stopped) = (stream.settings, stream.stop.is_some());
        let passes = stream.progress.passes;
        let (watch, mut warnings) = stream.close()?;
        let rows = format!("the first {} rows only", digest.seen());
        warnings.extend(is_stopped.then(|| format!("the model rests on {rows}")));
        self.solve((&digest, passes), settings, watch, warnings).map_err(|error| match is_stopped {
            true => Error::Invalid(format!("the run was stopped after {rows}, and in those {error}")),
            false => error,
        })
    }

    fn solve(
        &self,
        (digest, passes): (&Digest, f64),
        settings: &Settings,
        mut watch: Watch,
        mut warnings: Vec<String>,
    ) -> Result<Fit<Model>> {
        let problem = digest.problem(self.options, self.gather.width).map_err(Error::without_row)?;
        let problem =
            self.prior.iter().try_fold(problem, |problem, prior| problem.with_prior(prior.view()))?;
        let Fit { mut model, mut report, warnings: own, .. } =
            problem.fit(&watch.remaining(settings), &mut watch)?;
        warnings.extend(own);
        report.passes = passes;
        if let Some((kept, lesson)) = digest.sampled().zip(model.as_ref().map(|model| &model.lesson)) {
            (report.objective, report.lower_bound, report.gap) = (None, None, None);
            // Triplets from labels are a choice in any case. Given ones are the problem, and this was only part of it.
            let are_given = lesson.source != Source::Labels;
            if are_given && report.status == Status::Converged {
                report.status = Status::StepLimit;
            }
            let is_summed = digest.has_moments()
                && lesson.prior.as_ref().is_some_and(|prior| prior.starts_with("discriminants"));
            let (seen, kind) =
                (digest.seen(), if are_given { lesson.source.to_string() } else { "rows".into() });
            warnings.extend(
                (!is_summed).then(|| format!("the model rests on a sample of {kept} of the {seen} {kind}")),
            );
        }
        model.iter_mut().for_each(|model| model.record_mut().settings = settings.clone());
        Ok(watch.finish(model.map(Model::from), report, Vec::new(), warnings))
    }
}
