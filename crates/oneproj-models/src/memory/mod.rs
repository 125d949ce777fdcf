//! Refuses a job that cannot fit: by an estimate before it starts, and failing that when memory runs out.

mod allocator;
mod limit;

use std::fmt::{self, Display};

pub use allocator::Guarded;
pub use limit::{Limit, resident};

use crate::error::{Error, Result};

/// Looking up the limits takes about as long as filling this many bytes, so smaller jobs skip it.
const NEGLIGIBLE: f64 = 1e6;

/// Fails if `job` needs more `bytes` than this process can add to those that it has.
pub fn check(bytes: f64, job: impl Display) -> Result<()> {
    if bytes <= NEGLIGIBLE {
        return Ok(());
    }
    let refuse =
        |cause| Err(Error::Memory(format!("{job} would need about {} of memory, {cause}", Size(bytes))));
    match Limit::tightest(&Limit::all()) {
        Some((Limit { name, bytes: most, .. }, room)) if bytes > room => {
            refuse(format!("but {name} of {} leaves {}", Size(*most), Size(room)))
        }
        _ if !allocator::can_reserve(bytes as usize) => refuse("which is more than there is".into()),
        _ => Ok(()),
    }
}

/// A number of bytes, for people.
pub struct Size(pub f64);

impl Display for Size {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            ..1e8 => write!(out, "{:.1} MB", self.0 / 1e6),
            ..1e10 => write!(out, "{:.2} GB", self.0 / 1e9),
            _ => write!(out, "{:.0} GB", self.0 / 1e9),
        }
    }
}
