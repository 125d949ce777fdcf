//! Files that the first release wrote. Every later one must read them whole, so none may ever be written again.
//!
//! A new part of a format gets a new fixture. Nothing here depends on the solver's steps or on the processor.

mod checkpoints;
mod models;

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)).unwrap()
}
