//! `oneproj shape`: an additive model whose shapes hold at every input.

use std::path::PathBuf;
use std::process::ExitCode;
use std::str::FromStr;

use clap::Args;
use oneproj::Settings;
use oneproj_models::shape::{Pairs, ShapeOptions, ShapeProblem};
use oneproj_models::stream::Task;
use oneproj_models::{Model, date};

use crate::failure::{Failure, Result, bail};
use crate::fitting::{FitFlags, LossFlags};
use crate::input::{DataFlags, Files};
use crate::text::split_list;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    data: DataFlags,
    #[command(flatten, next_help_heading = "Model")]
    loss: LossFlags,
    #[command(flatten)]
    shapes: ShapeFlags,
    #[command(flatten)]
    rules: RuleFlags,
    #[command(flatten, next_help_heading = "Output")]
    fit: FitFlags,
}

#[derive(Args)]
#[command(next_help_heading = "Shapes and terms (A[0:5] in place of A confines a shape to a range)")]
struct ShapeFlags {
    /// The score never falls along these columns
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    increasing: Vec<String>,
    /// The score never rises along these columns
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    decreasing: Vec<String>,
    /// Its slope never falls along these columns
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    convex: Vec<String>,
    /// Its slope never rises along these columns
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    concave: Vec<String>,
    /// A limit on its slope, such as "a >= 0.5" or "0 <= a <= 2"
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    slope: Vec<String>,
    /// The least and greatest prediction, at unit exposure; either may be left empty
    #[arg(long, value_name = "LO,HI", allow_hyphen_values = true)]
    bounds: Option<String>,
    /// All the levels of a category, in order; \, is a comma within a level
    #[arg(long, value_name = "A=LOW,HIGH")]
    order: Vec<String>,
    /// Columns whose cells are codes of categories, kept as they are spelt
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    categorical: Vec<String>,
    /// Add a lattice over these columns
    #[arg(long, value_name = "A,B")]
    interact: Vec<String>,
    /// Add lattices over the pairs that help on held-out training rows, or over at most N of them
    #[arg(long, value_name = "auto|N", value_parser = pairs, allow_negative_numbers = true)]
    interactions: Option<Pairs>,
    /// Columns whose effect is a straight line
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    linear: Vec<String>,
    /// A column whose curve meets itself at these two values, such as hour=0:24
    #[arg(long, value_name = "A=FROM:TO")]
    cyclic: Vec<String>,
    /// Columns whose effect is a few steps, with edges chosen from the rows
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    binned: Vec<String>,
    /// Numbers that are codes, with effects of their own [default: far-off, common values of a shaped column]
    #[arg(long, value_name = "A=X,Y")]
    special: Vec<String>,
    /// The level or value at which a column's effect is 0 [default: effects average 0]
    #[arg(long, value_name = "A=LEVEL")]
    base: Vec<String>,
    /// The most knots or bins of a column, or of all [default: 10 to 64, by the rows]
    #[arg(long, value_name = "[A=]N")]
    knots: Vec<String>,
    /// The inner knots or edges of a column, in place of chosen ones
    #[arg(long, value_name = "A=X,Y")]
    breaks: Vec<String>,
    /// The penalty of a term (A, or A:B for a lattice), or of all [default: chosen from the rows]
    #[arg(long, value_name = "[A=]S", value_delimiter = ',')]
    smoothness: Vec<String>,
}

#[derive(Args)]
#[command(next_help_heading = "Rules")]
struct RuleFlags {
    /// A limit on effects or relativities, such as "relativity(use, work) <= 1.1"
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    require: Vec<String>,
    /// An earlier shape model, whose relativities are to change little
    #[arg(long, value_name = "MODEL", requires = "max_change")]
    near: Option<PathBuf>,
    /// The share by which each may change, such as 0.1 for 10%
    #[arg(long, value_name = "SHARE", requires = "near", allow_hyphen_values = true)]
    max_change: Option<f64>,
    /// The column of each training row's least prediction, at unit exposure
    #[arg(long, value_name = "COL")]
    row_lower: Option<String>,
    /// The column of each training row's greatest prediction, at unit exposure
    #[arg(long, value_name = "COL")]
    row_upper: Option<String>,
    /// The predictions of the training rows sum to their targets
    #[arg(long)]
    balance: bool,
    /// A column of groups, which is no feature, whose mean scores are to differ little
    #[arg(long, value_name = "COL", requires = "max_disparity")]
    parity: Option<String>,
    /// The most by which two groups' mean scores may differ
    #[arg(long, value_name = "D", requires = "parity", allow_hyphen_values = true)]
    max_disparity: Option<f64>,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let data = &arguments.data;
    let mut options = arguments.shapes.options()?;
    options.loss = arguments.loss.loss()?;
    arguments.rules.add_to(&mut options)?;
    options.validate()?;
    let (class_order, quantiles) = (arguments.loss.class_order()?, arguments.loss.quantiles());
    let job = arguments.fit.check(Settings::default(), data, arguments.rules.near.as_deref())?;
    let if_unbounded = "Check the targets, and leave out any --smoothness of 0.";
    let reader = job.reader().for_shapes(&options);
    if data.stream.is_on() {
        let task = Task::shape(options.clone()).with_width(data.width).with_quantiles(&quantiles);
        let files = Files::new(data, options.loss.is_classification(), reader)
            .with_class_order(class_order)
            .with_rules(&options);
        return job.run(if_unbounded, |settings, observer| files.fit(&task, &options, settings, observer));
    }

    let ((training, roles), has_labels) = (data.read(&reader)?, options.loss.is_classification());
    let mut response = training.response(&roles, has_labels)?;
    response.class_order = class_order;
    response.rules = training.rule_columns(&options)?;
    let columns = training.without_rules(training.columns(&roles, data)?, &options, data)?;
    let frame = training.frame_like(&columns)?;

    let mut problem = ShapeProblem::on_threads(frame, response, options, job.threads())
        .map_err(|error| training.blame(error))?;
    let test = data.read_test(&reader.expecting(&columns, |column| problem.declared(column)))?;
    if let Some(test) = &test {
        let frame = test.frame_like(&columns)?;
        problem =
            problem.held_out(frame, test.response(&roles, has_labels)?).map_err(|error| test.blame(error))?;
    }
    job.run(if_unbounded, |settings, observer| problem.with_quantiles(&quantiles).fit_any(settings, observer))
}

fn pairs(text: &str) -> Result<Pairs, &'static str> {
    match text.trim() {
        word if word.eq_ignore_ascii_case("auto") => Ok(Pairs::Auto),
        count => {
            count.parse().map(Pairs::Most).or(Err("give auto or a number of pairs; --interact names columns"))
        }
    }
}

impl RuleFlags {
    fn add_to(&self, options: &mut ShapeOptions) -> Result<()> {
        if let Some(path) = &self.near {
            let Model::Shape(earlier) = Model::load(path)? else {
                bail!("--near needs a shape model of one score, and {} is not one", path.display())
            };
            options.near = Some(earlier.tariff());
        }
        (options.require, options.balance) = (self.require.clone(), self.balance);
        (options.row_lower, options.row_upper) = (self.row_lower.clone(), self.row_upper.clone());
        (options.max_change, options.max_disparity) = (self.max_change, self.max_disparity);
        options.parity.clone_from(&self.parity);
        Ok(())
    }
}

impl ShapeFlags {
    fn options(&self) -> Result<ShapeOptions> {
        let mut options = ShapeOptions::default();
        options.increasing.clone_from(&self.increasing);
        options.decreasing.clone_from(&self.decreasing);
        options.convex.clone_from(&self.convex);
        options.concave.clone_from(&self.concave);
        options.slopes.clone_from(&self.slope);
        options.categorical.clone_from(&self.categorical);
        options.interactions = self.interact.iter().map(|group| split_list(group)).collect();
        options.pairs = self.interactions;
        options.knots = self.knots.iter().map(|text| knots(text)).collect::<Result<Vec<_>>>()?.concat();
        options.breaks = numbers("--breaks", &self.breaks, "age=25,30,60")?;
        options.special = numbers("--special", &self.special, "age=-9,-8")?;
        options.linear.clone_from(&self.linear);
        options.binned.clone_from(&self.binned);
        options.cyclic = self.cyclic.iter().map(|text| cycle(text)).collect::<Result<_>>()?;
        for base in &self.base {
            let Some((name, level)) = base.split_once('=') else {
                bail!("--base {base:?} names no level; write it like fuel=diesel")
            };
            options.base.push((name.into(), level.into()));
        }
        options.smoothness = settings("--smoothness", &self.smoothness)?;
        for order in &self.order {
            let Some((name, levels)) = order.split_once('=') else {
                bail!("--order {order:?} names no levels; write it like \"cut=Fair,Good,Ideal\"")
            };
            options.orders.push((name.into(), split_list(levels)));
        }
        if let Some(text) = &self.bounds {
            let bound =
                |text: &str| if text.trim().is_empty() { Ok(None) } else { text.trim().parse().map(Some) };
            let Some((Ok(least), Ok(most))) =
                text.split_once(',').map(|(least, most)| (bound(least), bound(most)))
            else {
                bail!("--bounds {text:?} is not two numbers; write it like 0,100 or, with no upper bound, 0,")
            };
            options.bounds = [least, most];
        }
        Ok(options)
    }
}

/// A bare number after another item is most likely a break point.
fn knots(text: &str) -> Result<Vec<(Option<String>, usize)>> {
    let items = split_list(text);
    match settings("--knots", &items) {
        Ok(counts) if counts[1..].iter().all(|count| count.0.is_some()) => Ok(counts),
        _ => bail!(
            "--knots {text:?} is not a number of knots, such as 24 or age=24; to say where a curve bends, write \
             --breaks age=25,30,60"
        ),
    }
}

fn value(text: &str) -> Option<f64> {
    text.trim().parse().ok().or_else(|| date(text.trim()))
}

/// Each of `texts` is a column and its numbers or dates, of which it may have none.
fn numbers(flag: &str, texts: &[String], example: &str) -> Result<Vec<(String, Vec<f64>)>> {
    let read = |text: &str| {
        let (name, list) = text.rsplit_once('=')?;
        Some((name.into(), list.trim().split_terminator(',').map(value).collect::<Option<_>>()?))
    };
    let wrong = |text| {
        Failure(format!("{flag} {text:?} is not a column and its numbers or dates; write it like {example}"))
    };
    texts.iter().map(|text| read(text).ok_or_else(|| wrong(text))).collect()
}

fn cycle(text: &str) -> Result<(String, [f64; 2])> {
    let read = || {
        let (name, ends) = text.rsplit_once('=')?;
        let (start, end) = ends.split_once(':')?;
        Some((name.into(), [value(start)?, value(end)?]))
    };
    read().ok_or_else(|| {
        Failure(format!(
            "--cyclic {text:?} is not a column and the two ends of its cycle; write it like hour=0:24"
        ))
    })
}

/// Each of `texts` is `name=value` or `value`.
fn settings<T: FromStr>(flag: &str, texts: &[String]) -> Result<Vec<(Option<String>, T)>> {
    let setting = |text: &String| {
        let (name, value) =
            text.rsplit_once('=').map_or((None, &text[..]), |(name, value)| (Some(name.into()), value));
        let wrong = |_| Failure(format!("{flag} {text:?} cannot be read; write it like 24 or age=24"));
        Ok((name, value.trim().parse().map_err(wrong)?))
    };
    texts.iter().map(setting).collect()
}
