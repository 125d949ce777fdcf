//! What a family must say about itself. Nothing outside its own file knows one family from another.

use crate::glm::link::Link;
use crate::linalg::vector::vectorised;

/// A convex loss `l(z)` of the score of a row with target `y`. Its least value is zero.
pub trait Family: Copy {
    /// As the command line spells it.
    const NAME: &str;
    const LINK: Link;
    /// Whether the targets are classes, -1 and +1.
    const HAS_CLASSES: bool = false;
    /// Whether the mean of a target fixes its variance, as that of a count does.
    const HAS_UNIT_DISPERSION: bool = false;

    fn form(self) -> Form;

    /// The family's own parameter, if it has one.
    fn parameter(self) -> Option<Parameter>;

    /// What kind of target the loss needs, if `target` is not of that kind.
    fn objection(self, target: f64) -> Option<&'static str>;

    /// With any kink smoothed over `width`. Write it without branches or calls, so that a loop over it vectorises.
    fn at(self, score: f64, target: f64, width: f64) -> Derivatives;

    /// The conjugate `l*`, at the slope of [`at`](Self::at) plus as much of `change` as its domain allows.
    fn conjugate(self, score: f64, target: f64, width: f64, change: f64) -> Dual;

    /// The sign of the direction in which the loss falls for ever without reaching zero, or else zero.
    fn escape(self, target: f64) -> f64;

    /// Fisher's information at `score`: the mean of the `observed` curvature, which under a canonical link is that itself.
    #[inline(always)]
    fn information(self, _score: f64, observed: f64) -> f64 {
        observed
    }

    /// As [`Loss::log_likelihood`](super::Loss::log_likelihood).
    fn log_likelihood(self, score: f64, target: f64, weight: f64, dispersion: f64) -> Option<f64>;

    /// [`at`](Self::at) for up to [`BLOCK`] rows.
    fn at_block(self, scores: &[f64], targets: &[f64], width: f64, out: &mut Block) {
        out.fill(
            scores,
            targets,
            #[inline(always)]
            |score, target| self.at(score, target, width),
        );
    }
}

/// How a loss curves.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Quadratic,
    Smooth,
    Kinked(Kink),
}

/// `height * v(r) + (tilt + tilt_per_target * y) r` of the residual `r = z - y`, where `v` is `|r|`, rounded to a
/// parabola within `bowl` of zero.
#[derive(Clone, Copy, PartialEq)]
pub struct Kink {
    pub height: f64,
    pub tilt: f64,
    pub tilt_per_target: f64,
    pub bowl: f64,
    /// Where the loss is flat on one side, its smoothing falls for ever. Scores are not pushed much further than this.
    pub range: f64,
}

/// A family's own parameter.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Parameter {
    /// As the command line's flag spells it.
    pub name: &'static str,
    /// Its value.
    pub value: f64,
    /// The rule that the value breaks, if it does.
    pub objection: Option<&'static str>,
    /// Whether the value is an estimate, or the start of one.
    pub is_estimated: bool,
}

impl Parameter {
    pub(super) fn given(name: &'static str, value: f64, objection: Option<&'static str>) -> Self {
        Self { name, value, objection, is_estimated: false }
    }
}

/// A loss and its first two derivatives at one score.
#[derive(Clone, Copy, Debug, Default)]
pub struct Derivatives {
    pub value: f64,
    pub slope: f64,
    pub curvature: f64,
    /// The smoothed value less the true one. The slope and the curvature are the smoothed loss's.
    pub smoothing: f64,
    /// The [Fenchel-Young gap](Dual::gap) of this slope.
    pub slack: f64,
}

/// A slope `a` at which the conjugate is finite.
#[derive(Clone, Copy, Debug, Default)]
pub struct Dual {
    /// `a`, less the slope at the score.
    pub change: f64,
    /// At least the Fenchel-Young gap `l(z) + l*(a) - a z`. Unlike `l*` itself, it sums without cancellation.
    pub gap: f64,
}

impl Dual {
    /// For a loss with `|l'''| <= rate l''`, as those of the exponential families have.
    ///
    /// Its curvature `c` decays no faster than `exp(-rate |dz|)`. So its slope can change by `t c / rate` for any
    /// `t` up to one, at a gap of at most `c (t + (1 - t) ln(1 - t)) / rate^2`, which is below `change^2 / c`.
    #[inline]
    pub fn self_concordant(curvature: f64, rate: f64, change: f64) -> Self {
        let change = change.min(curvature / rate).max(-curvature / rate);
        Self { change, gap: if curvature > 0.0 { change * (change / curvature) } else { 0.0 } }
    }
}

/// The rows that go through a loss together: few enough that their data stay in cache meanwhile.
pub const BLOCK: usize = 128;

/// The [`Derivatives`] of a block of rows, field by field.
pub struct Block {
    pub value: [f64; BLOCK],
    pub slope: [f64; BLOCK],
    pub curvature: [f64; BLOCK],
    pub smoothing: [f64; BLOCK],
    pub slack: [f64; BLOCK],
}

impl Block {
    pub fn new() -> Self {
        let zeros = [0.0; BLOCK];
        Self { value: zeros, slope: zeros, curvature: zeros, smoothing: zeros, slack: zeros }
    }

    #[inline(always)]
    pub fn fill(&mut self, scores: &[f64], targets: &[f64], loss: impl Fn(f64, f64) -> Derivatives) {
        vectorised(
            #[inline(always)]
            || {
                for (at, (&score, &target)) in
                    scores[..scores.len().min(BLOCK)].iter().zip(targets).enumerate()
                {
                    let here = loss(score, target);
                    self.value[at] = here.value;
                    self.slope[at] = here.slope;
                    self.curvature[at] = here.curvature;
                    self.smoothing[at] = here.smoothing;
                    self.slack[at] = here.slack;
                }
            },
        );
    }
}
