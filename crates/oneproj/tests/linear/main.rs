//! Linear objectives on polytopes, against answers that were found another way.

mod endings;
mod optima;
mod planted;
mod projections;

/// The seeds of a property test. `ONEPROJ_EFFORT=50` runs fifty times as many.
fn seeds(count: u64) -> std::ops::Range<u64> {
    let effort = std::env::var("ONEPROJ_EFFORT").map_or(1, |effort| effort.parse().unwrap());
    0..count * effort
}
