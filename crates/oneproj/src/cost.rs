//! The cost model: every constant that trades one way of doing a job against another. None affects an answer's accuracy.
//!
//! Costs are counted, never timed, so a run is repeatable. The unit is one multiplication in a loop over a sparse row.

/// A multiplication inside GEMM, and inside a dense vector kernel.
pub const BLOCKED: f64 = 0.12;
pub const VECTOR: f64 = 0.4;
/// Reading a number from a file, and a round of messages between machines.
pub const READING: f64 = 50.0;
pub const LATENCY: f64 = 1e8;
/// Work too small to be worth saving, a few milliseconds, and work that is never spent in the hope of saving more.
pub const TRIVIAL: f64 = 5e6;
pub const MOST_WORK: f64 = 1e12;
/// Cheap steps that have been slow mostly stay so. They give way when they have cost this share of the alternative.
pub const PATIENCE: f64 = 1.0 / 3.0;

/// The steps that a diagonal preconditioner takes on a well-conditioned problem, and on one with kinks, which sharpen
/// the Hessian without limit.
pub const DIAGONAL_STEPS: [f64; 2] = [2e2, 2e4];
/// The scans of the constraints that one such step costs, and that a change of the preconditioner does.
pub const SCANS_PER_STEP: [f64; 2] = [8.0, 20.0];
/// The Hessians that Newton's method forms for a smooth loss, and for one with kinks.
pub const HESSIANS: [f64; 2] = [5.0, 30.0];
/// The scans of the constraints that an active set may cost, as the first choice and as the second.
pub const SCANS_FOR_AN_ACTIVE_SET: [f64; 2] = [1e2, 5e3];
/// The scans that pooling along chains costs, and that sweeps take in all if they start slowly on many equalities.
pub const SCANS_TO_POOL: f64 = 8.0;
pub const SCANS_FOR_SLOW_SWEEPS: f64 = 5e3;
/// A few times the cost of ordering a sparse matrix, for each of its entries and each entry of a row.
pub const ORDERING: f64 = 60.0;

/// The factorisations of a typical interior point.
pub const INTERIOR_ITERATIONS: f64 = 25.0;
/// What one of them costs with its solves: for each entry of a band or of a factor, and for each multiplication
/// inside a sparse factor.
pub const PER_ENTRY: f64 = 13.0;
pub const PER_SPARSE_PRODUCT: f64 = 0.3;
/// What a violated row costs an active set, with the rows that it displaces, times the square of the dimension.
pub const PER_PIVOT: f64 = 4.0;
/// The entries that a row of a Hessian may have, on average, before its factor is sure to be dense.
pub const MOST_NEIGHBOURS: usize = 64;
/// The entries of wide data whose sparse factor takes 100 MB. A larger one is not even priced until the cheap steps
/// have cost the least that it can.
pub const BULKY: f64 = 1e6;

/// The most coordinates of a dense Hessian. With its factor and an active set it takes 2 GB.
pub const MOST_DENSE: usize = 8192;
/// The most coordinates of an additive model for which a dense factor and an active set beat the method of multipliers.
pub const MOST_PIVOTED: usize = 500;
/// On a stack of dense blocks they beat an interior point up to so many blocks, or so many coordinates.
pub const MOST_PIVOTED_STACK: (usize, usize) = (3, 1200);
/// The most for which its Hessian is dense, however few rows there are, and the entries of a dense Hessian that cost as much
/// to multiply by as one entry of its rows.
pub const ALWAYS_DENSE: usize = 1200;
pub const DENSE_PER_ENTRY: f64 = 4.0;
/// The most for which a stalled run starts over on one. On a singular problem it may fail too, after minutes if it is larger.
pub const MOST_RESORTED: usize = 512;
/// The most coordinates for which an active set starts in extended precision, and for which it ever turns to that.
pub const MOST_EXTENDED: [usize; 2] = [128, 1024];

/// The rows a column from which a sampled Hessian gains about two digits of the gap in each pass, if it is factored.
pub const DENSE_ROWS_PER_COLUMN: usize = 200;
/// The rows a column from which it gains about one digit. With under a third of them, it misses whole directions.
pub const DIAGONAL_ROWS_PER_COLUMN: usize = 10;

/// The most general rows that coordinate descent takes beside bounds, and the coordinates that each needs.
pub const MOST_GENERAL_ROWS: usize = 64;
pub const COORDINATES_PER_ROW: usize = 8;
/// A visit of coordinate descent to one coordinate, beside the products with its column.
pub const PER_COORDINATE: f64 = 15.0;
/// The passes that an exact step on a face is worth, under a model that is inexact and under one that is exact.
pub const PASSES_FOR_A_FACE: [f64; 2] = [1.0, 3.0];
/// The passes that the Gram matrix of all columns may cost. Beyond that, only those of a working set are read.
pub const PASSES_FOR_A_GRAM: f64 = 12.0;
/// The passes that a Hessian from a sample may cost, and the rows that it needs for each free coordinate.
pub const PASSES_FOR_A_SAMPLE: f64 = 4.0;
pub const COORDINATE_ROWS_PER_COLUMN: f64 = 20.0;
/// The share of those rows that the first Hessian gets.
pub const PILOT: f64 = 0.25;
/// The passes that the dual of a loss with kinks costs, if its rows hardly disturb each other.
pub const DUAL_PASSES: f64 = 100.0;
/// The fewest coordinates that may join a working set at once.
pub const LEAST_GROWTH: usize = 100;

/// The Gram matrix of `count` vectors of this `length`, which have so many `entries` in all.
pub fn gram(count: usize, length: usize, entries: usize, is_sparse: bool) -> f64 {
    let (count, length, entries) = (count as f64, length as f64, entries as f64);
    // Products of compressed rows are twice what evenly filled ones would need.
    if is_sparse {
        entries * (6.0 + 1.5 * entries / length.max(1.0))
    } else {
        entries * (2.0 + BLOCKED * count / 2.0)
    }
}
