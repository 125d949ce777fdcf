//! Links: what a score says about the mean of its target.

/// How a score `z` stands for a prediction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    /// The prediction is `z`.
    Identity,
    /// The mean is `exp(z)`.
    Log,
    /// `z` is the log-odds of the class +1, or of a share.
    Logit,
    /// The targets are -1 and +1, and only the sign of `z` has a meaning.
    Sign,
}

impl Link {
    /// The mean that `score` stands for. Under [`Logit`](Self::Logit) it is a probability.
    pub fn mean(self, score: f64) -> f64 {
        match self {
            Self::Identity | Self::Sign => score,
            Self::Log => score.exp(),
            Self::Logit => 1.0 / (1.0 + (-score).exp()),
        }
    }

    /// The inverse of [`mean`](Self::mean).
    pub fn score(self, mean: f64) -> f64 {
        match self {
            Self::Identity | Self::Sign => mean,
            Self::Log => mean.ln(),
            Self::Logit => (mean / (1.0 - mean)).ln(),
        }
    }
}
