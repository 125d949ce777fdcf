//! The questions of a pass, and the bytes in which they and their answers travel and are saved.

use oneproj::Context;
use oneproj::stream::{Batch, Request, Sums};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::chunk::Chunk;
use super::survey::{Stock, Survey};
use crate::columns::Columns;
use crate::error::{Error, Result};
use crate::metric::{Census, Fetch};
use crate::response::Encoded;
use crate::shape::{Basis, Misfit};

/// A question that each chunk answers by itself. A new one is registered in `dispatch!`.
pub(crate) trait Question: Serialize + DeserializeOwned {
    const NAME: &str;
    /// Its size must not grow with the rows. The default is the answer of none.
    type Answer: Default + Serialize + DeserializeOwned;

    /// Adds the answer of a chunk that has some weight.
    fn add(&self, chunk: &Chunk, answer: &mut Self::Answer, context: &mut Context) -> Result<()>;

    /// Adds the answer of `later` chunks.
    fn merge(&self, answer: &mut Self::Answer, later: Self::Answer) -> Result<()>;
}

/// Calls `$function` with the question that `$bytes` hold, whichever it is.
macro_rules! dispatch {
    ($bytes:expr, $function:ident $arguments:tt) => {
        dispatch!(@among [Census, Fetch, Survey, Evaluate, Misfit] $bytes, $function $arguments)
    };
    (@among [$($kind:ty),+] $bytes:expr, $function:ident $arguments:tt) => {{
        let mut rest: &[u8] = $bytes;
        let name: String = rmp_serde::from_read(&mut rest).map_err(garbled)?;
        $(if name == full_name::<$kind>() {
            return $function(&decode::<$kind>(rest)?, $arguments);
        })+
        Err(Error::Invalid(format!("cannot answer \"{name}\"; install the same oneproj on every worker")))
    }};
}

/// What a worker says of one of its chunks, on this many `threads`, to a question from [`Workers::ask`](super::Workers::ask).
pub fn answer(question: &[u8], chunk: &Chunk, threads: usize) -> Result<Vec<u8>> {
    fn answer<Q: Question>(question: &Q, (chunk, threads): (&Chunk, usize)) -> Result<Vec<u8>> {
        let mut answer = Q::Answer::default();
        if !chunk.is_weightless() {
            question.add(chunk, &mut answer, &mut Context::new(0, threads)?)?;
        }
        encode(&answer)
    }
    dispatch!(question, answer(chunk, threads))
}

/// The [`answer`] of several chunks together. The same order and grouping give the same bits.
pub fn merge(question: &[u8], answers: &[&[u8]]) -> Result<Vec<u8>> {
    fn merge<Q: Question>(question: &Q, (answers,): (&[&[u8]],)) -> Result<Vec<u8>> {
        let mut all = Q::Answer::default();
        answers.iter().try_for_each(|answer| question.merge(&mut all, decode(answer)?))?;
        encode(&all)
    }
    dispatch!(question, merge(answers,))
}

fn full_name<Q: Question>() -> String {
    format!("{} of oneproj {}", Q::NAME, env!("CARGO_PKG_VERSION"))
}

/// A question as workers get it.
pub(super) fn address<Q: Question>(question: &Q) -> Result<Vec<u8>> {
    Ok([encode(&full_name::<Q>())?, encode(question)?].concat())
}

/// MessagePack, which keeps every bit of a number, with the names of fields so that more can be added.
pub(crate) fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    rmp_serde::to_vec_named(value).map_err(garbled)
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    rmp_serde::from_slice(bytes).map_err(garbled)
}

fn garbled(cause: impl std::fmt::Display) -> Error {
    Error::Invalid(format!("the state of the fit is damaged, or from another oneproj ({cause})"))
}

/// How a chunk becomes the rows of a linear objective.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Design {
    Linear(Columns),
    Shape(Basis),
}

impl Design {
    /// `stock` need hold only the roles and the classes.
    pub fn batch<'a>(&self, chunk: &'a Chunk, loss: oneproj::Loss, stock: &Stock) -> Result<Batch<'a>> {
        let Encoded { targets, weights, offsets, .. } = chunk.encoded(loss, stock)?;
        let features = match self {
            Self::Linear(columns) => chunk.matrix(columns)?,
            Self::Shape(basis) => basis.matrix(chunk, weights.as_deref())?,
        };
        Ok(Batch { features, targets, weights, offsets: offsets.map(Into::into) })
    }

    /// Where each column of an `earlier` design is in this one, unless no row can have held it.
    pub fn places_of(&self, earlier: &Self) -> Result<Vec<Option<usize>>> {
        match (self, earlier) {
            (Self::Linear(now), Self::Linear(earlier)) => {
                let first = |columns: &Columns| {
                    if let Columns::Numbered { first, .. } = columns { *first } else { None }
                };
                let offset = first(earlier).zip(first(now)).map_or(0, |(earlier, now)| earlier - now);
                Ok((offset..offset + earlier.count())
                    .map(|place| (place < now.count()).then_some(place))
                    .collect())
            }
            (Self::Shape(now), Self::Shape(earlier)) => Ok(now.places_of(earlier)),
            _ => Err(garbled("it is of another kind of model")),
        }
    }
}

/// One evaluation of a linear objective.
#[derive(Serialize, Deserialize)]
pub(super) struct Evaluate {
    pub design: Design,
    pub stock: Stock,
    pub request: Request,
}

impl Question for Evaluate {
    const NAME: &str = "evaluate";
    type Answer = Sums;

    fn add(&self, chunk: &Chunk, sums: &mut Sums, context: &mut Context) -> Result<()> {
        Ok(self.request.add(&self.design.batch(chunk, self.request.loss(), &self.stock)?, sums, context)?)
    }

    fn merge(&self, sums: &mut Sums, later: Sums) -> Result<()> {
        sums.merge(later);
        Ok(())
    }
}
