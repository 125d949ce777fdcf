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

/// The steps that a diagonal preconditioner takes on a well-conditioned problem.
pub const DIAGONAL_STEPS: f64 = 200.0;
/// The scans of the constraints that one such step costs, and that a change of the preconditioner does.
pub const SCANS_PER_STEP: [f64; 2] = [8.0, 20.0];
/// The scans of the constraints that an active set may cost, as the first choice and as the second.
pub const SCANS_FOR_AN_ACTIVE_SET: [f64; 2] = [1e2, 5e3];
/// A few times the cost of ordering a sparse matrix, for each of its entries and each entry of a row.
pub const ORDERING: f64 = 60.0;

/// The most coordinates of a dense Hessian. With its factor and an active set it takes 2 GB.
pub const MOST_DENSE: usize = 8192;
/// The most coordinates for which an active set starts in extended precision, and for which it ever turns to that.
pub const MOST_EXTENDED: [usize; 2] = [128, 1024];

/// The rows a column from which a sampled Hessian gains about two digits of the gap in each pass, if it is factored.
pub const DENSE_ROWS_PER_COLUMN: usize = 200;
/// The rows a column from which it gains about one digit. With under a third of them, it misses whole directions.
pub const DIAGONAL_ROWS_PER_COLUMN: usize = 10;
