//! Linear objectives on polytopes, against answers that were found another way.

mod chains;
mod columns;
mod endings;
mod exactness;
mod lattices;
mod limits;
mod optima;
mod planted;
mod projections;
mod reports;
mod structure;

/// Fails with every case that went wrong, since one seed alone says little about the cause.
#[track_caller]
fn assert_all<T>(cases: impl Iterator<Item = (String, Result<T, String>)>) {
    let failures: Vec<_> =
        cases.filter_map(|(case, result)| Some(format!("{case}: {}", result.err()?))).collect();
    assert!(failures.is_empty(), "{} failures:\n{}", failures.len(), failures.join("\n"));
}

/// The seeds of a property test. `ONEPROJ_EFFORT=50` runs fifty times as many.
fn seeds(count: u64) -> std::ops::Range<u64> {
    let effort = std::env::var("ONEPROJ_EFFORT").map_or(1, |effort| effort.parse().unwrap());
    0..count * effort
}

/// So many seeds for each loss. A loss that is added leaves the others the problems that they had.
fn seeded_losses(count: u64) -> impl Iterator<Item = (u64, oneproj::Loss)> {
    seeds(count).flat_map(|round| (8 * round..).zip(planted::LOSSES))
}
