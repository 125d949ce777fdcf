//! The one error of this crate.

use std::fmt::Display;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};

pub(crate) use oneproj_table::quote;

/// Input that cannot be used. It displays as the whole message for the user.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    message: String,
    /// Whether a sound file has no rows, as one part of a data set may.
    pub(crate) is_empty: bool,
}

/// A line that is no text, as it passes through an [`io::Error`].
#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub(crate) struct BadLine {
    pub line: usize,
    pub cause: &'static str,
}

/// The result of a fallible call into this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn at(place: impl Display, cause: impl Display) -> Self {
        Self { message: format!("{place}: {cause}"), is_empty: false }
    }

    /// There are no rows in `file`, or none at some `place` in it.
    pub(crate) fn no_rows(file: &str, place: impl Display) -> Self {
        let cause = format!("there are no rows{place}; check that this is the right file");
        Self { is_empty: true, ..Self::at(file, cause) }
    }

    pub(crate) fn at_line(file: &str, line: usize, cause: impl Display) -> Self {
        Self::at(format_args!("{file}, line {line}"), cause)
    }

    pub(crate) fn unreadable(file: &str, error: io::Error) -> Self {
        use io::ErrorKind::*;
        if let Some(bad) = error.get_ref().and_then(|inner| inner.downcast_ref::<BadLine>()) {
            return Self::at_line(file, bad.line, bad);
        }
        match error.kind() {
            NotFound => Self::at(file, "there is no such file; check the path"),
            UnexpectedEof => Self::at(file, "the file is cut short; copy or save it again"),
            InvalidData | InvalidInput => Self::damaged(file, error),
            _ => Self::at(file, format_args!("the file cannot be read: {error}")),
        }
    }

    pub(crate) fn damaged(file: &str, cause: impl Display) -> Self {
        Self::at(file, format_args!("the file is damaged ({cause}); copy or save it again"))
    }
}

/// Returns an [`Error`] at a place, with a formatted cause.
macro_rules! bail {
    ($place:expr, $($cause:tt)+) => {
        return Err($crate::Error::at($place, format_args!($($cause)+)))
    };
}
pub(crate) use bail;

/// The libraries' decoders index by what a file says, and panic on some that are corrupt.
pub(crate) fn without_panics<T>(file: &str, read: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(read))
        .unwrap_or_else(|_| Err(Error::damaged(file, "a part cannot be decoded")))
}
