//! The one door to the rows: it counts passes, minds the clock and the observer, and keeps the checkpoint.

use std::ops::ControlFlow;
use std::time::Duration;

use oneproj::{Context, Observer, Progress, Settings, Status};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::checkpoint::{Checkpoint, Place};
use super::chunk::Chunk;
use super::kept::Kept;
use super::question::{self, Question, decode, encode};
use crate::error::{Error, Result};
use crate::watch::Watch;

/// Takes a chunk, and says whether it wants another.
pub type Take<'a> = dyn FnMut(&Chunk) -> Result<ControlFlow<()>> + 'a;

/// Rows that this process reads.
pub trait Chunks {
    /// Gives `take` each chunk in turn, from the first. The row of an error from it counts within that chunk.
    fn read(&mut self, take: &mut Take) -> Result<()>;

    /// Whether the rows may be read more than once. They must then come in the same chunks.
    fn is_repeatable(&self) -> bool;
}

/// Rows that other processes hold.
pub trait Workers {
    /// Has every chunk [`answer`](super::answer) the `question`, and returns the [`merge`](super::merge) of all.
    fn ask(&mut self, question: &[u8]) -> Result<Vec<u8>>;
}

enum Source<'a> {
    Chunks(&'a mut dyn Chunks),
    Workers(&'a mut dyn Workers),
}

/// The rows of one fit, with its settings and its observer.
pub struct Stream<'a> {
    source: Source<'a>,
    checkpoint: Option<Checkpoint>,
    pub(crate) settings: &'a Settings,
    pub(crate) watch: Watch<'a>,
    context: Context,
    /// What the observer is shown between chunks.
    pub(crate) progress: Progress,
    /// Why no more rows will be read, once that is so.
    pub(crate) stop: Option<Status>,
    pub(crate) warnings: Vec<String>,
}

impl<'a> Stream<'a> {
    /// The rows of `chunks`. The observer is also called between them, so it can interrupt a pass.
    pub fn of_chunks(
        chunks: &'a mut dyn Chunks,
        settings: &'a Settings,
        observer: &'a mut dyn Observer,
    ) -> Result<Self> {
        Self::new(Source::Chunks(chunks), settings, observer)
    }

    /// The rows of `workers`.
    pub fn of_workers(
        workers: &'a mut dyn Workers,
        settings: &'a Settings,
        observer: &'a mut dyn Observer,
    ) -> Result<Self> {
        Self::new(Source::Workers(workers), settings, observer)
    }

    fn new(source: Source<'a>, settings: &'a Settings, observer: &'a mut dyn Observer) -> Result<Self> {
        settings.validate()?;
        Ok(Self {
            source,
            checkpoint: None,
            settings,
            watch: Watch::new(observer, settings, Duration::ZERO),
            context: Context::new(settings.seed, settings.threads)?,
            progress: Progress::default(),
            stop: None,
            warnings: Vec::new(),
        })
    }

    /// The same chunks, for a fit that resumes from `checkpoint` and keeps it up to date.
    #[must_use]
    pub fn with_checkpoint(self, checkpoint: Checkpoint) -> Self {
        Self { checkpoint: Some(checkpoint), ..self }
    }

    pub(crate) fn is_remote(&self) -> bool {
        matches!(self.source, Source::Workers(_))
    }

    pub(crate) fn is_repeatable(&self) -> bool {
        !matches!(&self.source, Source::Chunks(chunks) if !chunks.is_repeatable())
    }

    /// The answer of all the rows, in one pass. `None` once the run has been stopped.
    pub(crate) fn ask<Q: Question>(&mut self, question: &Q) -> Result<Option<Q::Answer>> {
        self.stop = self.stop.or_else(|| self.watch.reason_to_stop(&self.progress));
        if self.stop.is_some() {
            return Ok(None);
        }
        if let Source::Workers(workers) = &mut self.source {
            let answer = workers.ask(&question::address(question)?)?;
            self.progress.passes += 1.0;
            return decode(&answer).map(Some);
        }
        let add = |answer: &mut _, chunk: &Chunk, context: &mut _| question.add(chunk, answer, context);
        let answer = self.fold(question, Q::Answer::default(), add)?;
        Ok(self.stop.is_none().then_some(answer))
    }

    /// One pass, in order, over the chunks that have any weight. A stop ends it early, but not before the first.
    ///
    /// `key` must tell this pass from any other that could take its place in a checkpoint.
    pub(crate) fn fold<S: Serialize + DeserializeOwned>(
        &mut self,
        key: &impl Serialize,
        mut state: S,
        mut step: impl FnMut(&mut S, &Chunk, &mut Context) -> Result<()>,
    ) -> Result<S> {
        let Self { source: Source::Chunks(chunks), checkpoint, watch, context, progress, stop, .. } = self
        else {
            return Err(Error::Invalid(
                "this fit reads its rows in order, so workers cannot hold them".into(),
            ));
        };
        // What follows a stop is no part of the run that the checkpoint resumes.
        let mut checkpoint = checkpoint.as_mut().filter(|_| stop.is_none());
        let (mut place, mut saved, is_repeatable) =
            (Place::default(), Place::default(), chunks.is_repeatable());
        if let Some(checkpoint) = &mut checkpoint
            && let Some(resumed) = checkpoint.begin(&encode(key)?, &mut self.warnings)
        {
            (saved, state) = resumed;
        }
        if !(saved.is_end && is_repeatable) {
            let mut failure = None;
            chunks.read(&mut |chunk| {
                if place.chunks > 0 {
                    *stop = stop.or_else(|| watch.reason_to_stop(progress));
                    if stop.is_some() {
                        return Ok(ControlFlow::Break(()));
                    }
                }
                place.chunks += 1;
                // Rows that cannot be checked beforehand are checked as they go by. Of others, only the cuts
                // between chunks are in doubt, and a count of chunks means nothing without those.
                if is_repeatable {
                    place.note(&(chunk.rows() as u64).to_le_bytes());
                } else if checkpoint.is_some() {
                    place.note(&encode(&Kept::of(chunk))?);
                }
                if place.chunks > saved.chunks && !chunk.is_weightless() {
                    step(&mut state, chunk, context)?;
                }
                // The checkpoint's failure is no fault of this chunk, which an error from here would blame.
                failure = checkpoint.as_mut().and_then(|checkpoint| checkpoint.reach(place, &state).err());
                Ok(if failure.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
            })?;
            failure.map_or(Ok(()), Err)?;
            place.is_end = stop.is_none();
            checkpoint.map_or(Ok(()), |checkpoint| checkpoint.end(place, &state))?;
        }
        progress.passes += f64::from(stop.is_none());
        Ok(state)
    }

    /// Saves what the checkpoint has not yet, and gives up the clock and the warnings.
    pub(crate) fn close(self) -> Result<(Watch<'a>, Vec<String>)> {
        self.checkpoint.map_or(Ok(()), |mut checkpoint| checkpoint.save())?;
        Ok((self.watch, self.warnings))
    }
}
