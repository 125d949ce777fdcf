//! What a checkpoint holds of a pass: its state, and the request whose checksum is its key.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Not, Range};
use std::sync::Arc;

use oneproj::Loss;
use oneproj::stream::{Request, Running, joint};
use oneproj_table::Type;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::kinds::{Category, ShapeOptions, Source, Term};
use super::record::{Classes, Columns, Roles, Types};

/// The key of the pass whose state is a [`Partial`].
pub(crate) const ONE_PASS: &str = "one pass";

/// The request for a [`Schema`].
#[derive(Serialize, Deserialize)]
pub(crate) struct InferSchema {
    /// What the response is checked against.
    pub loss: Loss,
    /// The number of columns of a LIBSVM file, if that is known.
    pub width: Option<usize>,
    /// Of a shape model, which needs to know the values of each column.
    pub shapes: Option<ShapeOptions>,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub wants_moments: bool,
    /// Of a linear model: the columns that are categories, whatever their cells look like.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub categorical: Vec<String>,
}

/// What must be known of the rows before a problem can be posed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Schema {
    /// The rows that have any weight.
    pub rows: usize,
    pub columns: Option<Columns>,
    /// Of each column of a table, once a cell has shown it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub types: Vec<Option<Type>>,
    pub roles: Roles,
    /// While only one label has been seen, it is both.
    pub classes: Option<Classes>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub class_order: Option<Vec<String>>,
    /// In a request for one score of several classes: the positions of those that count as the event.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub event: Option<Range<usize>>,
    /// A typical row of the first chunk, under the columns of that.
    pub centre: Option<(Columns, Vec<f64>)>,
    pub tallies: Vec<Tally>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub moments: Option<Moments>,
    #[serde(default, skip_serializing_if = "LevelCounts::is_empty")]
    pub levels: LevelCounts,
}

/// For each category of a linear model, by its column: the weight of the rows at each level, or at none.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct LevelCounts(pub BTreeMap<usize, BTreeMap<Option<String>, f64>>);

impl LevelCounts {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Tally {
    /// Whether numbers are codes of categories, and so all kept.
    pub has_codes: bool,
    /// Distinct numbers and their counts, in order of hash.
    pub numbers: Vec<(f64, usize)>,
    pub ends: Option<[f64; 2]>,
    /// The few least and the few greatest numbers with their counts, in rising order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub extremes: Vec<(f64, usize)>,
    pub levels: BTreeSet<String>,
    pub has_missing: bool,
}

/// The rows' weight, and for each column the weight, mean and squares about the mean of its stored entries.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Moments {
    pub weight: f64,
    /// By the index that a LIBSVM file writes, which later rows cannot shift.
    pub stored: Vec<[f64; 3]>,
}

/// The request for one evaluation of a linear objective. Its answer is the solver's, and may be made again.
#[derive(Serialize, Deserialize)]
pub(crate) struct Evaluate {
    pub design: Design,
    #[serde(rename = "stock")]
    pub schema: Schema,
    pub request: Request,
}

/// The same for the multinomial loss.
#[derive(Serialize, Deserialize)]
pub(crate) struct EvaluateClasses {
    pub design: Design,
    pub schema: Schema,
    pub request: joint::Request,
}

/// How a chunk becomes the rows of a linear objective.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Design {
    Linear(Columns),
    Shape(Basis),
    /// Of a linear model that has categories.
    Coded(Coding),
}

/// How the columns of a linear model become the features that have weights.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Coding {
    pub columns: Columns,
    pub types: Types,
    /// In order of column.
    pub categories: Vec<Category>,
}

/// All that turns a chunk into rows of the design.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Basis {
    pub columns: Columns,
    pub layout: Layout,
    pub dim: usize,
}

/// A model without its numbers.
///
/// The coordinates of a fit are the terms' fitted effects, then any that the constraints add, then the intercept.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Layout {
    /// First one for each column, in order, and then the lattices.
    pub terms: Vec<Term>,
    /// The first coordinate of each term, and the one after the last term.
    pub starts: Vec<usize>,
    /// The strength of each term's penalty, if it was given.
    pub smoothness: Vec<Option<f64>>,
    /// On the scale of the score.
    pub bounds: [f64; 2],
    /// The most entries that a row of the design has.
    pub row_length: usize,
    /// Whether a single pass has put a knot among rows that it had summed without it.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub is_approximate: bool,
}

/// The unprojected state of a fit whose rows come once, chunk by chunk. Its size does not grow with them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Partial {
    /// All that the sums of earlier rows depend on: the loss, the intercept and the shapes.
    #[serde(rename = "essence")]
    pub(crate) signature: Option<(Loss, bool, Option<ShapeOptions>)>,
    #[serde(rename = "stock")]
    pub(crate) schema: Schema,
    pub(crate) waiting: Vec<OwnedChunk>,
    pub(crate) past: Option<Past>,
    /// While a classifier has seen one label, `past` takes it for the positive one, and this for the other.
    pub(crate) if_negative: Option<Past>,
    /// All that a metric keeps.
    pub(crate) digest: Option<Digest>,
}

/// The batches so far.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Past {
    pub design: Design,
    pub running: Running,
    pub drift: Drift,
    /// The rows that had been seen when the point last moved.
    pub stepped_at: usize,
}

/// The spread of some targets.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Drift {
    pub weight: f64,
    pub squared_weights: f64,
    pub mean: f64,
    /// The weighted squares about the mean, and the part of them that significant shifts explain.
    pub squares: f64,
    pub shifts: f64,
}

/// A copy shares the rows. A checkpoint knows a pipe by the checksum of these bytes, so a new field is left out at its default.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct OwnedChunk(#[serde(serialize_with = "write", deserialize_with = "read")] pub Arc<Rows>);

fn write<S: Serializer>(rows: &Arc<Rows>, out: S) -> Result<S::Ok, S::Error> {
    Rows::serialize(rows, out)
}

fn read<'de, D: Deserializer<'de>>(input: D) -> Result<Arc<Rows>, D::Error> {
    Rows::deserialize(input).map(Arc::new)
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Rows {
    pub columns: Columns,
    pub cells: Cells,
    /// Only if some column holds dates, times or booleans, which its cells do not tell.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub types: Option<Types>,
    pub targets: Column<u32>,
    pub target_name: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub class_order: Option<Vec<String>>,
    /// The weights, the offset and the exposure.
    pub series: [Option<(String, Vec<f64>)>; 3],
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Cells {
    Dense { rows: usize, values: Vec<f64> },
    Sparse { starts: Vec<usize>, indices: Vec<u32>, values: Vec<f64> },
    Frame(Vec<Column<Option<u32>>>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Column<Code> {
    Numbers(Vec<f64>),
    Text(Vec<String>, Vec<Code>),
}

/// The request for a [`Digest`].
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Summarise {
    /// The number of columns of a LIBSVM file, if that is known.
    pub width: Option<usize>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Digest {
    pub source: Source,
    pub columns: Columns,
    pub roles: Roles,
    /// The rows or tuples that had any weight.
    pub seen: usize,
    /// Each class's label, by its hash.
    pub labels: BTreeMap<u64, String>,
    pub moments: Option<oneproj::metric::Moments>,
    pub sample: Reservoir,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Reservoir {
    /// By rank, and then by their own hash.
    pub items: BTreeMap<(u64, u64), Item>,
    pub points: BTreeMap<u64, Point>,
    /// Whether any item has been dropped.
    pub is_cut: bool,
}

/// A labelled row, a pair or a triplet. One that comes again adds to its weight.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Item {
    pub class: u64,
    /// The hashes of its rows.
    pub members: Vec<u64>,
    pub weight: f64,
    pub is_repeated: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Point {
    Dense(Vec<f64>),
    /// The indices are those that a LIBSVM file writes, which later rows cannot shift.
    Sparse(Vec<(usize, f64)>),
}
