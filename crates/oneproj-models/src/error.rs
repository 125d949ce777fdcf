//! Why a model could not be fitted, used, saved or loaded.

use std::path::PathBuf;

/// Input that is wrong, or a file that cannot be used.
///
/// Constraints that contradict each other are not an error: see [`Fit`](crate::Fit).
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
    /// A constraint in words cannot be understood.
    #[error("the requirement \"{text}\": {cause}")]
    Requirement {
        /// The words.
        text: String,
        /// What is wrong with them.
        cause: String,
    },
    /// A file is not a model that this version can use.
    #[error("{}: {cause}", path.display())]
    Format {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        cause: String,
    },
    /// The system refused to read or write a file.
    #[error("cannot {action} {}: {cause}", path.display())]
    Io {
        /// `read` or `write`.
        action: &'static str,
        /// The file.
        path: PathBuf,
        /// The system's reason.
        cause: std::io::Error,
    },
    /// The job would not fit.
    #[error("{0}")]
    Memory(String),
    /// Any other failure of the solver.
    #[error(transparent)]
    Solver(oneproj::Error),
}

/// The result of a fallible call into this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// The same error, where its row would mean nothing to the user.
    pub(crate) fn without_row(self) -> Self {
        if let Self::Row { cause, .. } = self { Self::Invalid(cause) } else { self }
    }
}

impl From<oneproj::Error> for Error {
    fn from(error: oneproj::Error) -> Self {
        match error {
            oneproj::Error::Invalid(cause) => Self::Invalid(cause),
            oneproj::Error::Row { row, cause, .. } => Self::Row { row, cause },
            other => Self::Solver(other),
        }
    }
}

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
