//! What can go wrong before a run has a status.

/// A problem that cannot be posed, or a caller's oracle that failed.
///
/// How a well-posed run ended is not an error but a [`Status`](crate::Status).
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An argument is out of range, or two arguments do not fit together.
    #[error("{0}")]
    Invalid(String),
    /// One row of the data is at fault. Callers that read a file can name its line.
    #[error("row {row} (counted from 0): {cause}")]
    Row {
        /// The row, counted from 0.
        row: usize,
        /// What is wrong with it.
        cause: String,
    },
    /// A caller's oracle failed. Its error passes through unchanged.
    #[error(transparent)]
    Caller(Box<dyn std::error::Error + Send + Sync>),
}

/// The result of a fallible call into this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Returns [`Error::Invalid`] with a formatted message unless the condition holds.
macro_rules! ensure {
    ($holds:expr, $($message:tt)+) => {
        let holds: bool = $holds;
        if !holds {
            return Err($crate::Error::Invalid(format!($($message)+)));
        }
    };
}
pub(crate) use ensure;

/// Fails unless `point` has the `dim` coordinates of its `owner`, an objective or a set.
pub(crate) fn check_length(owner: &str, dim: usize, point: &[f64]) -> Result<()> {
    ensure!(point.len() == dim, "the {owner} has {dim} coordinates, but the point has {}", point.len());
    Ok(())
}
