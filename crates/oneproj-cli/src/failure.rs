//! Bad usage or input: one message, and one exit code.

use std::fmt;

/// The exit code of every [`Failure`], and of the argument parser's own refusals.
pub const BAD_INPUT: u8 = 2;

/// What to tell the user. Any error becomes one, which is why it is no `Error` itself.
#[derive(Debug)]
pub struct Failure(pub String);

pub type Result<T, E = Failure> = std::result::Result<T, E>;

impl<E: std::error::Error> From<E> for Failure {
    fn from(error: E) -> Self {
        Self(error.to_string())
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0)
    }
}

/// Returns a [`Failure`] with a formatted message.
macro_rules! bail {
    ($($message:tt)+) => {
        return Err($crate::failure::Failure(format!($($message)+)))
    };
}
pub(crate) use bail;
