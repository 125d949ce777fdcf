//! The ends of the spectrum of a symmetric matrix `A` that changes a little from call to call.
//!
//! A call starts from the last call's Ritz vectors `V`, and grows the block Krylov basis `V, A V, ...` until
//! their residual is a small share of what the change of `A` made it. The error thus falls as fast as the
//! matrices converge. A few spare vectors beyond those that are wanted find the eigenvalues that are new.
//!
//! While even the spare ones are wanted, the block grows, and the answer may be cut short. Once it is so wide that a
//! whole decomposition is the better buy, or the residual will not fall, the tracker is *crowded* and has no answer.

use faer::linalg::matmul::matmul;
use faer::linalg::triangular_solve::solve_lower_triangular_in_place;
use faer::{Accum, Mat, MatRef, Par};

use super::blocks::product;
use super::eigen::{Eigen, factor};
use super::vector::{add_scaled, max_abs, norm, scale};
use crate::context::Context;

/// The fewest spare vectors at an end, and the wanted ones for each that is added to them.
const SPARE: usize = 6;
const WANTED_PER_SPARE: usize = 8;
/// The eigenvalues that are looked for when nothing is known.
const FIRST_GUESS: usize = 8;
/// The rows for each vector of the widest block. A call then costs about half a decomposition.
const SIDE_PER_WIDTH: usize = 6;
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

/// `A block`.
pub(crate) type Multiply<'a> = &'a dyn Fn(MatRef<f64>, &Context) -> Mat<f64>;

pub(crate) struct Tracker {
    side: usize,
    /// The vectors at each end, spare ones included. None at all until the ends are chosen.
    widths: Ends,
    /// Empty before the first call.
    vectors: Mat<f64>,
    is_crowded: bool,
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
        Self { side, widths, vectors, is_crowded, failures: 0, surrenders: 0, rest: 0 }
    }

    pub fn is_crowded(&self) -> bool {
        self.is_crowded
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
        self.widths = widths;
    }

    /// The eigenpairs to which `weigh` gives a weight. It is shown the Ritz values in rising order, and answers in
    /// their units, or with `None` if so few will not do. `None` if the tracker is crowded.
    pub fn follow(
        &mut self,
        multiply: Multiply,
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
        multiply: Multiply,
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
            block = basis.residuals(columns(ritz.vectors.as_ref(), &kept).as_ref(), &values, context);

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
    pub fn sketch(&self, multiply: Multiply, context: &mut Context) -> Option<Vec<f64>> {
        let (mut basis, mut block) = (Basis::new(self.side), Mat::zeros(self.side, PROBES));
        for _ in 0..MOST_BLOCKS {
            basis.extend(block, multiply, context)?;
            block = basis.images.subcols(basis.images.ncols() - PROBES, PROBES).to_owned();
        }
        let ritz = basis.ritz(context)?;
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

/// Orthonormal columns `Q`, with `A Q` and the lower triangle of `Q' A Q`.
struct Basis {
    columns: Mat<f64>,
    images: Mat<f64>,
    small: Mat<f64>,
}

impl Basis {
    fn new(side: usize) -> Self {
        Self { columns: Mat::zeros(side, 0), images: Mat::zeros(side, 0), small: Mat::new() }
    }

    /// Adds what is new in `block`. A column with nothing new gives way to a random one.
    fn extend(&mut self, mut block: Mat<f64>, multiply: Multiply, context: &mut Context) -> Option<()> {
        let (side, known, width) = (block.nrows(), self.columns.ncols(), block.ncols());
        for col in 0..width {
            let column = block.col_as_slice_mut(col);
            let size = Some(max_abs(&*column)).filter(|size| size.is_normal()).unwrap_or(1.0);
            column
                .iter_mut()
                .for_each(|entry| *entry = *entry / size + f64::EPSILON * (context.uniform() - 0.5));
        }
        // Rounds of Cholesky QR, until one starts from columns that are nearly orthonormal.
        (0..6).find(|_| self.orthonormalise(&mut block, context))?;
        let image = multiply(block.as_ref(), context);
        self.columns.resize_with(side, known + width, |row, col| block[(row, col - known)]);
        self.images.resize_with(side, known + width, |row, col| image[(row, col - known)]);
        let rows = product(image.transpose(), self.columns.as_ref(), &context.threads);
        self.small.resize_with(known + width, known + width, |_, _| 0.0);
        self.small.subrows_mut(known, width).copy_from(rows);
        Some(())
    }

    /// One round. Returns whether it lost no digits.
    fn orthonormalise(&self, block: &mut Mat<f64>, context: &Context) -> bool {
        let (width, threads) = (block.ncols(), &context.threads);
        let overlaps = product(self.columns.transpose(), block.as_ref(), threads);
        threads.faer((block.nrows() * self.columns.ncols() * width) as f64, |par| {
            matmul(block.as_mut(), Accum::Add, self.columns.as_ref(), overlaps.as_ref(), -1.0, par);
        });
        let mut is_sound = true;
        for col in 0..width {
            let length = norm(block.col_as_slice(col));
            is_sound &= length > norm(overlaps.col_as_slice(col));
            scale(block.col_as_slice_mut(col), length.recip());
        }
        let gram = product(block.transpose(), block.as_ref(), threads);
        let factored = [0.0, 1e-13, 1e-10].into_iter().find_map(|ridge| {
            let mut lower = gram.clone();
            (0..width).for_each(|at| lower[(at, at)] += ridge);
            factor(&mut lower, Par::Seq).then_some(lower)
        });
        let Some(lower) = factored else { return false };
        solve_lower_triangular_in_place(lower.as_ref(), block.as_mut().transpose_mut(), Par::Seq);
        is_sound && (0..width).all(|at| lower[(at, at)] > 0.7)
    }

    fn ritz(&self, context: &Context) -> Option<Eigen<f64>> {
        Eigen::new(self.small.as_ref(), &context.threads)
    }

    /// `A v - value v`, for the Ritz vectors `v` with these `coordinates`.
    fn residuals(&self, coordinates: MatRef<f64>, values: &[f64], context: &Context) -> Mat<f64> {
        let vectors = product(self.columns.as_ref(), coordinates, &context.threads);
        let mut residuals = product(self.images.as_ref(), coordinates, &context.threads);
        for (col, value) in values.iter().enumerate() {
            add_scaled(residuals.col_as_slice_mut(col), -value, vectors.col_as_slice(col));
        }
        residuals
    }
}
