//! `--loss`, and the flags that belong to one loss each.

use clap::{Args, ValueEnum};
use oneproj::Loss;

use crate::failure::{Result, bail};

#[derive(Args)]
pub struct LossFlags {
    /// The loss of each row
    #[arg(long, value_name = "L", default_value = "squared", ignore_case = true)]
    loss: Name,
    /// Where the huber loss turns straight [default: 1]
    #[arg(long, value_name = "D", allow_hyphen_values = true)]
    delta: Option<f64>,
    /// The level of the quantile loss [default: 0.5]
    #[arg(long, value_name = "Q", allow_hyphen_values = true)]
    quantile: Option<f64>,
    /// The power of the tweedie loss, from 1 to 2 [default: 1.5]
    #[arg(long, value_name = "P", allow_hyphen_values = true)]
    power: Option<f64>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Name {
    Squared,
    Huber,
    Quantile,
    Logistic,
    Hinge,
    Poisson,
    Gamma,
    Tweedie,
}

impl LossFlags {
    pub fn loss(&self) -> Result<Loss> {
        let loss = match self.loss {
            Name::Squared => Loss::Squared,
            Name::Huber => Loss::Huber { delta: self.delta.unwrap_or(1.0) },
            Name::Quantile => Loss::Quantile { level: self.quantile.unwrap_or(0.5) },
            Name::Logistic => Loss::Logistic,
            Name::Hinge => Loss::Hinge,
            Name::Poisson => Loss::Poisson,
            Name::Gamma => Loss::Gamma,
            Name::Tweedie => Loss::Tweedie { power: self.power.unwrap_or(1.5) },
        };
        for (flag, value, owner) in [
            ("delta", self.delta, "huber"),
            ("quantile", self.quantile, "quantile"),
            ("power", self.power, "tweedie"),
        ] {
            if value.is_some() && loss.name() != owner {
                bail!("--{flag} belongs to --loss {owner}, but the loss is {}", loss.name());
            }
        }
        Ok(loss)
    }
}
