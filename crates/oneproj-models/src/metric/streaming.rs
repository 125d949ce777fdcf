//! A metric's fit on rows that come in chunks: one pass into a [`Digest`], then one solve.

use std::time::Duration;

use oneproj::{Context, Matrix, Observer, Settings, Status};

use super::MetricOptions;
use super::digest::{Digest, Gather};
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
        self.solve(digest, settings, Watch::new(observer, settings, Duration::ZERO), Vec::new())
    }

    pub fn fit(&self, mut stream: Stream) -> Result<Fit<Model>> {
        let digest = if stream.is_remote() {
            let stopped = || Error::Invalid("the run was stopped before it had read any row".into());
            stream.ask(&self.gather)?.ok_or_else(stopped)?
        } else {
            let add =
                |digest: &mut _, chunk: &Chunk, context: &mut _| self.gather.add(chunk, digest, context);
            stream.fold(&self.gather, Digest::default(), add)?
        };
        let (settings, is_stopped) = (stream.settings, stream.stop.is_some());
        let (watch, mut warnings) = stream.close()?;
        let rows = format!("the first {} rows only", digest.seen());
        warnings.extend(is_stopped.then(|| format!("the model rests on {rows}")));
        self.solve(&digest, settings, watch, warnings).map_err(|error| match is_stopped {
            true => Error::Invalid(format!("the run was stopped after {rows}, and in those {error}")),
            false => error,
        })
    }

    fn solve(
        &self,
        digest: &Digest,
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
        report.passes = 1.0;
        if let Some(loss) = digest.loss(self.prior.is_some()) {
            warnings.push(loss);
            // Triplets from labels are a choice in any case. Given ones are the problem, and this was only part of it.
            if model.as_ref().is_some_and(|model| model.lesson.source != super::Source::Labels) {
                (report.objective, report.lower_bound) = (None, None);
                report.status =
                    if report.status == Status::Converged { Status::StepLimit } else { report.status };
            }
        }
        model.iter_mut().for_each(|model| model.record_mut().settings = settings.clone());
        Ok(watch.finish(model.map(Model::from), report, Vec::new(), warnings))
    }
}
