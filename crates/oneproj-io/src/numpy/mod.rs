//! NumPy's files: `.npy` holds one array, and `.npz` is a zip archive of them.

mod npy;
mod npz;

pub(crate) use npy::{MAGIC, Npy};
pub(crate) use npz::Npz;
