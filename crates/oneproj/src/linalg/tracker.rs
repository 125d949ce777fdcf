//! The ends of the spectrum of a symmetric matrix `A` that changes a little from call to call.
//!
//! A call starts from the last call's Ritz vectors `V`, and grows the block Krylov basis `V, A V, ...` until
//! their residual is a small share of what the change of `A` made it. The error thus falls as fast as the
//! matrices converge. A few spare vectors beyond those that are wanted find the eigenvalues that are new.
//!
//! While even the spare ones are wanted, the block grows, and the answer may be cut short. Once it is so wide that a
//! whole decomposition is the better buy, or the residual will not fall, the tracker is *crowded* and has no answer.

use faer::{Mat, MatRef};

use super::blocks::product;
use super::krylov::{Basis, Multiply};
use super::vector::{add_scaled, norm};
use crate::context::Context;

/// The fewest spare vectors at an end, and the wanted ones for each that is added to them.
const SPARE: usize = 6;
const WANTED_PER_SPARE: usize = 8;
/// The eigenvalues that are looked for when nothing is known.
const FIRST_GUESS: usize = 8;
/// The rows for each vector of the widest block. A call then costs about half a decomposition.
const SIDE_PER_WIDTH: usize = 6;
/// The same, beyond the spare ones, for a block whose calls cost a quarter of a decomposition.
const SIDE_PER_WIDE: usize = 12;
/// The most blocks of a narrow basis and of a wide one, the rows for each column of one in between, and the fewest
/// blocks from a random start. No basis spans more than half the space.
const MOST_BLOCKS: usize = 10;
const WIDE_BLOCKS: usize = 3;
const SIDE_PER_COLUMN: usize = 4;
const COLD_BLOCKS: usize = 5;
/// The share of its first error that a call aims to leave, the share that is a failure, and the failures in a row
/// that are borne.
const AIM: f64 = 0.1;
const FAILURE: f64 = 0.5;
const MOST_FAILURES: u32 = 3;
/// The columns of the block that samples the whole spectrum.
const PROBES: usize = 4;
/// The rounding in a Ritz value or a residual, as a share of the matrix's norm.
const ROUNDING: f64 = 16.0 * f64::EPSILON;

/// A count of eigenvalues at the bottom of the spectrum and one at its top. `None` for an end that is ignored.
pub(crate) type Ends = [Option<usize>; 2];

/// What a call must deliver.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Demand {
    /// What lasts in a noisy matrix. One new block follows that, and more would find the eigenvalues of the noise.
    Lasting,
    /// The outermost of the wanted eigenvalues, if there are more than the block holds.
    Outermost,
    All,
    /// All of them, to rounding. To fail at this is no reason to give up.
    Exact,
}

impl Demand {
    /// An answer that is cut short will do if it `is_feasible` all the same.
    pub fn new(is_noisy: bool, is_feasible: bool) -> Self {
        match (is_noisy, is_feasible) {
            (true, _) => Self::Lasting,
            (false, true) => Self::Outermost,
            (false, false) => Self::All,
        }
    }
}

pub(crate) struct Tracker {
    side: usize,
    /// The vectors at each end, spare ones included. None at all until the ends are chosen.
    widths: Ends,
    /// Empty before the first call.
    vectors: Mat<f64>,
    is_crowded: bool,
    /// The calls in a row that have left the widths as they were.
    steady: u32,
    failures: u32,
    /// How often it has given up, and the decompositions that it sits out before it tries again.
    surrenders: u32,
    rest: u32,
}

/// The Ritz pairs that are wanted, and the weight that each was given.
pub(crate) struct Part {
    pub values: Vec<f64>,
    pub weights: Vec<f64>,
    pub vectors: Mat<f64>,
}

impl Tracker {
    pub fn new(side: usize) -> Self {
        let (widths, vectors, is_crowded) = ([None; 2], Mat::new(), side / SIDE_PER_WIDTH <= SPARE + 1);
        Self { side, widths, vectors, is_crowded, steady: 0, failures: 0, surrenders: 0, rest: 0 }
    }

    pub fn is_crowded(&self) -> bool {
        self.is_crowded
    }

    /// Whether its calls are dear, or it is crowded.
    pub fn is_wide(&self) -> bool {
        self.is_crowded || self.widths.iter().flatten().sum::<usize>() > SPARE + self.side / SIDE_PER_WIDE
    }

    /// Whether it is wide, and has stopped narrowing. Early steps have far more eigenvalues than the last.
    pub fn stays_wide(&self) -> bool {
        self.is_wide() && self.steady >= 2
    }

    /// Whether it has yet to be told which ends to follow.
    pub fn is_new(&self) -> bool {
        !self.is_crowded && self.widths == [None; 2]
    }

    /// Follows these ends from a random start, with no idea of how many eigenvalues are wanted there.
    pub fn guess(&mut self, ends: [bool; 2]) {
        let room = self.side / SIDE_PER_WIDTH / (usize::from(ends[0]) + usize::from(ends[1]));
        self.set_widths(
            ends.map(|is_followed| is_followed.then_some(room.clamp(SPARE, FIRST_GUESS + SPARE))),
        );
    }

    /// After a decomposition, follows so many eigenvalues if they are few. It starts from their `eigenvectors`, if given.
    pub fn resume(&mut self, wanted: Ends, eigenvectors: Option<MatRef<f64>>) {
        if self.rest > 0 {
            self.rest -= 1;
            return;
        }
        self.set_widths(wanted.map(|count| count.map(with_spares)));
        self.failures = 0;
        self.vectors = match eigenvectors.filter(|_| !self.is_crowded) {
            Some(vectors) => columns(vectors, &places(self.widths, self.side)),
            None => Mat::new(),
        };
    }

    /// Leaves the work to whole decompositions, for twice as long each time.
    pub fn give_up(&mut self) {
        (self.is_crowded, self.rest) = (true, (1 << self.surrenders.min(16)) - 1);
        self.surrenders += 1;
    }

    fn set_widths(&mut self, widths: Ends) {
        let total: usize = widths.iter().flatten().sum();
        self.is_crowded = Self::new(self.side).is_crowded || total > self.side / SIDE_PER_WIDTH;
        self.steady = if widths == self.widths { self.steady + 1 } else { 0 };
        self.widths = widths;
    }

    /// The eigenpairs to which `weigh` gives a weight. It is shown the Ritz values in rising order, and answers in
    /// their units, or with `None` if so few will not do. `None` if the tracker is crowded.
    pub fn follow(
        &mut self,
        multiply: Multiply<f64>,
        weigh: &dyn Fn(&[f64]) -> Option<Vec<f64>>,
        demand: Demand,
        context: &mut Context,
    ) -> Option<Part> {
        if self.is_crowded {
            return None;
        }
        let part = self.refine(multiply, weigh, demand, context);
        if part.is_none() && demand != Demand::Exact {
            self.give_up();
        }
        part
    }

    fn refine(
        &mut self,
        multiply: Multiply<f64>,
        weigh: &dyn Fn(&[f64]) -> Option<Vec<f64>>,
        demand: Demand,
        context: &mut Context,
    ) -> Option<Part> {
        let (width, is_cold) = (self.widths.iter().flatten().sum::<usize>(), self.vectors.ncols() == 0);
        let most = (self.side / SIDE_PER_COLUMN / width).clamp(WIDE_BLOCKS, MOST_BLOCKS);
        let fewest = if is_cold { COLD_BLOCKS.min(most) } else { 2 };
        let mut block = if is_cold { Mat::zeros(self.side, width) } else { self.vectors.clone() };
        let (mut basis, mut first_error) = (Basis::new(self.side), 0.0f64);
        for blocks in 1.. {
            basis.extend(block, multiply, context)?;
            let ritz = basis.ritz(context)?;
            let kept = places(self.widths, ritz.values.len());
            let values: Vec<_> = kept.iter().map(|&at| ritz.values[at]).collect();
            block = residuals(&basis, columns(ritz.vectors.as_ref(), &kept).as_ref(), &values, context);

            let (weights, noise) = (weigh(&values)?, ROUNDING * ritz.spectral_norm());
            let wanted: Vec<_> = (0..width).filter(|&at| weights[at].abs() > noise).collect();
            let errors = wanted.iter().map(|&at| norm(block.col_as_slice(at)).min(weights[at].abs()));
            let error = errors.fold(0.0, f64::hypot);
            first_error = first_error.max(error);
            let low = wanted.partition_point(|&at| at < self.widths[0].unwrap_or(0));
            let counts = [low, wanted.len() - low];
            let is_full = [0, 1].map(|end| self.widths[end] == Some(counts[end]));
            let is_within = |share: f64| {
                demand == Demand::Lasting
                    || is_full.contains(&true)
                    || error <= (share * first_error).max(noise * (width as f64).sqrt())
            };
            if blocks < fewest
                || (blocks < most && !is_within(if demand == Demand::Exact { 0.0 } else { AIM }))
            {
                continue;
            } else if demand == Demand::Exact && (is_full.contains(&true) || !is_within(0.0)) {
                break;
            }

            self.failures = if is_within(FAILURE) { 0 } else { self.failures + 1 };
            self.set_widths([0, 1].map(|end| {
                let more = if is_full[end] { counts[end] / 4 } else { 0 };
                self.widths[end].map(|width| with_spares(counts[end] + more).min(2 * width))
            }));
            if self.is_crowded || self.failures >= MOST_FAILURES {
                break;
            }
            let lift = |places: &[usize]| {
                product(
                    basis.columns.as_ref(),
                    columns(ritz.vectors.as_ref(), places).as_ref(),
                    &context.threads,
                )
            };
            self.vectors = lift(&places(self.widths, ritz.values.len()));
            if demand == Demand::All && is_full.contains(&true) {
                return self.refine(multiply, weigh, demand, context);
            }
            return Some(Part {
                values: wanted.iter().map(|&at| values[at]).collect(),
                weights: wanted.iter().map(|&at| weights[at]).collect(),
                vectors: lift(&wanted.iter().map(|&at| kept[at]).collect::<Vec<_>>()),
            });
        }
        None
    }

    /// A rough copy of all the eigenvalues, in rising order, by Gauss's quadrature on a random block.
    pub fn sketch(&self, multiply: Multiply<f64>, context: &mut Context) -> Option<Vec<f64>> {
        let ritz =
            Basis::grown(Mat::zeros(self.side, PROBES), MOST_BLOCKS, multiply, context).ritz(context)?;
        let (mut values, mut share) = (Vec::new(), 0.0);
        for (at, &value) in ritz.values.iter().enumerate() {
            share += norm(&ritz.vectors.col_as_slice(at)[..PROBES]).powi(2) / PROBES as f64;
            values.resize((share * self.side as f64).round() as usize, value);
        }
        Some(values)
    }
}

fn with_spares(wanted: usize) -> usize {
    wanted + SPARE + wanted / WANTED_PER_SPARE
}

/// The places of these ends among `count` values.
fn places(ends: Ends, count: usize) -> Vec<usize> {
    (0..ends[0].unwrap_or(0)).chain(count - ends[1].unwrap_or(0)..count).collect()
}

fn columns(matrix: MatRef<f64>, places: &[usize]) -> Mat<f64> {
    Mat::from_fn(matrix.nrows(), places.len(), |row, col| matrix[(row, places[col])])
}

/// `A v - value v`, for the Ritz vectors `v` with these `coordinates`.
fn residuals(basis: &Basis<f64>, coordinates: MatRef<f64>, values: &[f64], context: &Context) -> Mat<f64> {
    let vectors = product(basis.columns.as_ref(), coordinates, &context.threads);
    let mut residuals = product(basis.images.as_ref(), coordinates, &context.threads);
    for (col, value) in values.iter().enumerate() {
        add_scaled(residuals.col_as_slice_mut(col), -value, vectors.col_as_slice(col));
    }
    residuals
}
