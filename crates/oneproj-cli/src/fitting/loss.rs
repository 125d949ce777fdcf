//! `--loss`, `--class-order`, and the flags that belong to one loss each, which are made from the solver's list of losses.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Arg, ArgMatches, Args, Command, FromArgMatches, value_parser};
use oneproj::{Loss, Parameter};

use crate::failure::{Result, bail};
use crate::text::split_list;

pub struct LossFlags {
    loss: Loss,
    /// Each loss whose parameter was given, with that value. Only the quantile loss comes more than once.
    given: Vec<Loss>,
    class_order: Option<String>,
}

/// Reads the name of any loss that `is_offered`.
pub fn loss_parser(is_offered: fn(Loss) -> bool) -> impl TypedValueParser<Value = Loss> {
    let offered = move || Loss::ALL.iter().copied().filter(move |&loss| is_offered(loss));
    PossibleValuesParser::new(offered().map(Loss::name)).try_map(move |name| {
        offered().find(|loss| loss.name().eq_ignore_ascii_case(&name)).ok_or("no such loss")
    })
}

fn parameters(losses: &[Loss]) -> impl Iterator<Item = (Loss, Parameter)> {
    losses.iter().filter_map(|&loss| Some((loss, loss.parameter()?)))
}

impl Args for LossFlags {
    fn augment_args(command: Command) -> Command {
        let loss =
            Arg::new("loss").long("loss").value_name("L").help("The loss of each row").ignore_case(true);
        let flags = parameters(Loss::ALL).map(|(loss, Parameter { name, value, is_estimated, .. })| {
            let meaning = match loss {
                Loss::Huber { .. } => "the residual beyond which the loss is linear",
                Loss::Quantile { .. } => "a level between 0 and 1, or several that never cross",
                Loss::Tweedie { .. } => "the power of the mean in the variance, from 1 to 2",
                Loss::NegativeBinomial { .. } => "the variance is mean + mean^2 / theta",
                _ => name,
            };
            let default = if is_estimated { "estimated".into() } else { value.to_string() };
            let help = format!("For --loss {}: {meaning} [default: {default}]", loss.name());
            let flag = Arg::new(name).long(name).value_name("X").help(help);
            let flag = flag.value_parser(value_parser!(f64)).allow_hyphen_values(true);
            match loss {
                Loss::Quantile { .. } => flag.value_name("X,Y").value_delimiter(','),
                _ => flag,
            }
        });
        let class_order =
            Arg::new("class-order").long("class-order").value_name("LOW,HIGH").allow_hyphen_values(true);
        let class_order =
            class_order.help("The labels from low to high; of two, the last is the event [default: sorted]");
        command
            .arg(loss.value_parser(loss_parser(|_| true)).default_value(Loss::default().name()))
            .args(flags)
            .arg(class_order)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for LossFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = parameters(Loss::ALL).flat_map(|(loss, own)| {
            matches.get_many(own.name).into_iter().flatten().map(move |&value| loss.with_parameter(value))
        });
        let loss = matches.get_one("loss").copied().unwrap_or_default();
        Ok(Self { loss, given: given.collect(), class_order: matches.get_one("class-order").cloned() })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}

impl LossFlags {
    pub fn loss(&self) -> Result<Loss> {
        let name = self.loss.name();
        if let Some((owner, flag)) = parameters(&self.given).find(|(owner, _)| owner.name() != name) {
            bail!("--{} belongs to --loss {}, but the loss is {name}", flag.name, owner.name());
        }
        Ok(self.given.first().copied().unwrap_or(self.loss))
    }

    /// The levels, if there are several.
    pub fn quantiles(&self) -> Vec<f64> {
        let levels = parameters(&self.given).map(|(_, level)| level.value);
        levels.filter(|_| self.given.len() > 1).collect()
    }

    pub fn class_order(&self) -> Result<Option<Vec<String>>> {
        let Some(text) = &self.class_order else { return Ok(None) };
        if !self.loss.is_classification() {
            bail!(
                "--class-order is for classes, as with --loss logistic, but the loss is {}",
                self.loss.name()
            );
        }
        let labels: Vec<String> = split_list(text).iter().map(|label| label.trim().to_owned()).collect();
        if labels.len() < 2 {
            bail!(
                "--class-order {text:?} is not two labels or more; write it like Good,Bad, with the event last"
            );
        }
        Ok(Some(labels))
    }
}
