//! The rows of a fit, as files, a pipe or workers give them. A stream counts passes, minds the clock and the observer, and keeps the checkpoint.

use std::ops::ControlFlow;
use std::time::Instant;

use oneproj::{Context, Observer, Settings, Status};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::checkpoint::Checkpoint;
use crate::data::Chunk;
use crate::error::{Error, Result};
use crate::fit::Watch;
use crate::wire::{OwnedChunk, Place, decode, encode};

/// A request that each chunk answers by itself. Workers answer those that `dispatch!` lists.
pub(super) trait MapReduce: Serialize + DeserializeOwned {
    /// Its size must not grow with the rows. The default is the answer of none.
    type Answer: Default + Serialize + DeserializeOwned;

    /// Adds the answer of a chunk that has some weight.
    fn add(&self, chunk: &Chunk, answer: &mut Self::Answer, context: &mut Context) -> Result<()>;

    /// Adds the answer of `later` chunks.
    fn merge(&self, answer: &mut Self::Answer, later: Self::Answer) -> Result<()>;

    /// What precedes the request on its way to a worker.
    fn name() -> String {
        format!("{} of oneproj {}", std::any::type_name::<Self>(), env!("CARGO_PKG_VERSION"))
    }
}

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
    /// Has every chunk [`answer`](super::answer) the `request`, and returns the [`merge`](super::merge) of all.
    fn ask(&mut self, request: &[u8]) -> Result<Vec<u8>>;
}

enum Source<'a> {
    Chunks(&'a mut dyn Chunks),
    Workers(&'a mut dyn Workers),
}

/// The rows of one fit, with its settings and its observer.
pub struct Stream<'a> {
    source: Source<'a>,
    checkpoint: Option<Checkpoint>,
    pub(super) settings: &'a Settings,
    pub(super) watch: Watch<'a>,
    context: Context,
    pub(super) passes: f64,
    /// Why no more rows will be read, once that is so.
    pub(super) stop: Option<Status>,
    pub(super) warnings: Vec<String>,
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
            watch: Watch::new(observer, settings, Instant::now()),
            context: Context::new(settings.seed, settings.threads)?,
            passes: 0.0,
            stop: None,
            warnings: Vec::new(),
        })
    }

    /// The same chunks, for a fit that resumes from `checkpoint` and keeps it up to date.
    #[must_use]
    pub fn with_checkpoint(self, checkpoint: Checkpoint) -> Self {
        Self { checkpoint: Some(checkpoint), ..self }
    }

    pub(super) fn is_remote(&self) -> bool {
        matches!(self.source, Source::Workers(_))
    }

    pub(super) fn is_repeatable(&self) -> bool {
        !matches!(&self.source, Source::Chunks(chunks) if !chunks.is_repeatable())
    }

    /// The answer of all the rows, in one pass. `None` once the run has been stopped.
    pub(super) fn ask<R: MapReduce>(&mut self, request: &R) -> Result<Option<R::Answer>> {
        self.stop = self.stop.or_else(|| self.watch.reason_to_stop(self.passes));
        if self.stop.is_some() {
            return Ok(None);
        }
        if let Source::Workers(workers) = &mut self.source {
            let answer = workers.ask(&[encode(&R::name())?, encode(request)?].concat())?;
            self.passes += 1.0;
            return decode(&answer).map(Some);
        }
        let add = |answer: &mut _, chunk: &Chunk, context: &mut _| request.add(chunk, answer, context);
        let answer = self.fold(request, R::Answer::default(), add)?;
        Ok(self.stop.is_none().then_some(answer))
    }

    /// One pass, in order, over the chunks that have any weight. A stop ends it early, but not before the first.
    ///
    /// `key` must tell this pass from any other that could take its place in a checkpoint.
    pub(super) fn fold<S: Serialize + DeserializeOwned>(
        &mut self,
        key: &impl Serialize,
        mut state: S,
        mut step: impl FnMut(&mut S, &Chunk, &mut Context) -> Result<()>,
    ) -> Result<S> {
        let Self { source: Source::Chunks(chunks), checkpoint, watch, context, passes, stop, .. } = self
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
                    *stop = stop.or_else(|| watch.reason_to_stop(*passes));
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
                    place.note(&OwnedChunk::fingerprint(chunk)?);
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
        *passes += f64::from(stop.is_none());
        Ok(state)
    }

    /// Saves what the checkpoint has not yet.
    pub(super) fn save(&mut self) -> Result<()> {
        self.checkpoint.as_mut().map_or(Ok(()), Checkpoint::save)
    }
}

impl Chunks for &[OwnedChunk] {
    fn read(&mut self, take: &mut Take) -> Result<()> {
        for owned in self.iter() {
            if take(&owned.chunk()?)?.is_break() {
                break;
            }
        }
        Ok(())
    }

    fn is_repeatable(&self) -> bool {
        true
    }
}
