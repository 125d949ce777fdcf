//! Linear constraints in words: `a + 2*b <= 1`, `0 <= a - b <= 1`, `a <= b <= c`.
//!
//! ```text
//! requirement = sum (("<=" | ">=" | "=" | "==") sum)+
//! sum         = product (("+" | "-") product)*
//! product     = factor (("*" | "/") factor)*
//! factor      = number | name | name "[" level "]" | ("+" | "-") factor | "(" sum ")"
//! ```
//!
//! Of a shape model, `effect(column, level)` and `relativity(column, level)` take the place of names. Relativities are
//! multiplied, divided and compared, which is linear in their logarithms.

#[cfg(test)]
mod tests;
mod token;

use std::collections::BTreeMap;
use std::ops::Range;

pub(crate) use token::{Effect, spelt};
use token::{Relation, Token};

use crate::error::{Error, Result};
use crate::wire::Columns;

/// Bounds the parser's recursion.
const DEEPEST_NESTING: usize = 100;

/// One row `lower <= terms . w <= upper`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Requirement {
    /// The part of the user's text that asks for this row.
    pub text: String,
    /// Nonzero coefficients, in rising order of column.
    pub terms: Vec<(usize, f64)>,
    pub lower: f64,
    pub upper: f64,
}

/// The rows that `text` asks for: one for each relation, or one in all for `number <= sum <= number`.
pub(crate) fn parse(text: &str, columns: &Columns) -> Result<Vec<Requirement>> {
    Parser::read(text, Some(columns)).map(|read| read.0).map_err(|cause| {
        let advice = quoting_advice(text, columns).unwrap_or_default();
        Error::Requirement { text: text.to_owned(), cause: cause + &advice }
    })
}

/// The same for a shape model, with the effects that the rows' columns stand for. It may speak of relativities if
/// it `has_ratios`.
pub(crate) fn parse_effects(text: &str, has_ratios: bool) -> Result<(Vec<Requirement>, Vec<Effect>)> {
    let is_relativity = |(token, _): &(Token, _)| matches!(token, Token::Effect(_, true));
    let read = match token::tokens(text) {
        Ok(tokens) if !has_ratios && tokens.iter().any(is_relativity) => {
            Err("only a loss with a log or logit link has relativities; write effect(...)".into())
        }
        _ => Parser::read(text, None),
    };
    read.map_err(|cause| Error::Requirement { text: text.to_owned(), cause })
}

/// The names in `text`, if it can be read.
pub(crate) fn names(text: &str) -> impl Iterator<Item = String> {
    let tokens = token::tokens(text).into_iter().flatten();
    tokens.filter_map(|(token, _)| if let Token::Name(name) = token { Some(name) } else { None })
}

/// Why `name` is no weight, if it is a category, or a level that its category lacks.
fn level_advice(name: &str, columns: &Columns) -> Option<String> {
    let Columns::Named(names) = columns else { return None };
    let category = name.split('[').next()?;
    let stem = category.to_lowercase() + "[";
    let levels: Vec<_> =
        names.iter().filter(|name| name.to_lowercase().starts_with(&stem)).cloned().collect();
    let cause = Some(levels).filter(|levels| !levels.is_empty()).map(Columns::Named)?.find(name).err()?;
    Some(format!("\"{category}\" has one weight for each level of the training rows, and {cause}"))
}

/// The likeliest reason for any failure: `text` holds a name that needs quotes and has none.
fn quoting_advice(text: &str, columns: &Columns) -> Option<String> {
    let Columns::Named(names) = columns else { return None };
    let is_bare =
        |name: &str| text.match_indices(name).any(|(at, _)| !text[..at].ends_with(['`', '"', '\'']));
    let awkward = names.iter().filter(|name| !name.is_empty() && spelt(name) != **name && is_bare(name));
    Some(format!(" (quote a name such as {})", spelt(awkward.max_by_key(|name| name.len())?)))
}

/// `terms . w + constant`, or if it `is_ratio` the exponential of that.
#[derive(Clone, Default)]
struct Affine {
    terms: BTreeMap<usize, f64>,
    constant: f64,
    is_ratio: bool,
}

const RATIOS: &str = "relativities can only be multiplied by, divided by and compared with each other and positive numbers; for \
     sums, write effect(...)";

impl Affine {
    fn of(column: usize, is_ratio: bool) -> Self {
        Self { terms: [(column, 1.0)].into(), constant: 0.0, is_ratio }
    }

    /// The same value, as an exponential.
    fn as_ratio(&self) -> Result<Self, String> {
        match self.as_number() {
            _ if self.is_ratio => Ok(self.clone()),
            Some(number) if number > 0.0 => {
                Ok(Self { constant: number.ln(), is_ratio: true, ..Self::default() })
            }
            _ => Err(RATIOS.into()),
        }
    }

    fn as_summand(&self) -> Result<&Self, String> {
        if self.is_ratio { Err(RATIOS.into()) } else { Ok(self) }
    }

    fn as_number(&self) -> Option<f64> {
        self.terms.is_empty().then_some(self.constant)
    }

    fn map(mut self, change: impl Fn(f64) -> f64) -> Self {
        self.terms.values_mut().chain([&mut self.constant]).for_each(|value| *value = change(*value));
        self
    }

    fn add(mut self, sign: f64, other: &Self) -> Self {
        for (&column, value) in &other.terms {
            *self.terms.entry(column).or_default() += sign * value;
        }
        self.constant += sign * other.constant;
        self
    }
}

struct Parser<'a> {
    text: &'a str,
    /// The weights of a linear model. Without them, the columns of a row are positions among the `effects`.
    columns: Option<&'a Columns>,
    effects: Vec<Effect>,
    tokens: Vec<(Token, Range<usize>)>,
    next: usize,
}

impl Parser<'_> {
    fn read(text: &str, columns: Option<&Columns>) -> Result<(Vec<Requirement>, Vec<Effect>), String> {
        let mut parser = Parser { text, columns, effects: Vec::new(), tokens: token::tokens(text)?, next: 0 };
        Ok((parser.requirement()?, parser.effects))
    }

    fn requirement(&mut self) -> Result<Vec<Requirement>, String> {
        let mut rows = Vec::new();
        let (mut start, mut left) = (self.next, self.sum(0)?);
        let opens_with_number = left.as_number().is_some();
        while let Some(&Token::Relation(relation)) = self.peek() {
            self.next += 1;
            let (middle, right) = (self.next, self.sum(0)?);
            let text = &self.text[self.tokens[start].1.start..self.tokens[self.next - 1].1.end];
            rows.push(match left.is_ratio || right.is_ratio {
                true => compare(text, &left.as_ratio()?, relation, &right.as_ratio()?)?,
                false => compare(text, &left, relation, &right)?,
            });
            (start, left) = (middle, right);
        }
        if rows.is_empty() || self.peek().is_some() {
            return Err(self.expected(if self.peek().is_some() { "an operator" } else { "<=, >= or =" }));
        }
        if let [first, second] = &mut rows[..] {
            let (lower, upper) = (first.lower.max(second.lower), first.upper.min(second.upper));
            // Limits that cross stay apart, for the solver to report as a conflict.
            if opens_with_number && left.as_number().is_some() && lower <= upper {
                (first.text, first.lower, first.upper) = (self.text.trim().to_owned(), lower, upper);
                rows.pop();
            }
        }
        Ok(rows)
    }

    fn sum(&mut self, depth: usize) -> Result<Affine, String> {
        let mut sum = self.product(depth)?;
        loop {
            let sign = match self.peek() {
                Some(Token::Plus) => 1.0,
                Some(Token::Minus) => -1.0,
                _ => return Ok(sum),
            };
            self.next += 1;
            sum.as_summand()?;
            sum = sum.add(sign, self.product(depth)?.as_summand()?);
        }
    }

    fn product(&mut self, depth: usize) -> Result<Affine, String> {
        let mut product = self.factor(depth)?;
        while let Some(operator @ (Token::Times | Token::Over)) = self.peek().cloned() {
            self.next += 1;
            let factor = self.factor(depth)?;
            product = match (product.as_number(), operator, factor.as_number()) {
                (_, operator, _) if product.is_ratio || factor.is_ratio => product
                    .as_ratio()?
                    .add(if operator == Token::Over { -1.0 } else { 1.0 }, &factor.as_ratio()?),
                (_, Token::Over, Some(0.0)) => return Err("it divides by zero".into()),
                (_, Token::Over, Some(number)) => product.map(|value| value / number),
                (_, Token::Times, Some(number)) => product.map(|value| value * number),
                (Some(number), Token::Times, None) => factor.map(|value| value * number),
                _ => return Err("it is not linear: multiply and divide by numbers only".into()),
            };
        }
        Ok(product)
    }

    fn factor(&mut self, depth: usize) -> Result<Affine, String> {
        if depth > DEEPEST_NESTING {
            return Err(format!("it nests more than {DEEPEST_NESTING} deep"));
        }
        let Some(
            token @ (Token::Number(_)
            | Token::Name(_)
            | Token::Effect(..)
            | Token::Plus
            | Token::Minus
            | Token::Open),
        ) = self.peek().cloned()
        else {
            return Err(self.expected("a name or a number"));
        };
        self.next += 1;
        match token {
            Token::Number(constant) => Ok(Affine { constant, ..Affine::default() }),
            Token::Name(name) => Ok(Affine::of(self.column(&name)?, false)),
            Token::Effect(..) if self.columns.is_some() => {
                Err("only a shape model has effects; a weight goes by its name, as in use[work]".into())
            }
            Token::Effect(effect, is_ratio) => {
                self.effects.push(effect);
                Ok(Affine::of(self.effects.len() - 1, is_ratio))
            }
            Token::Plus => self.factor(depth + 1),
            Token::Minus => Ok(Affine::default().add(-1.0, self.factor(depth + 1)?.as_summand()?)),
            _ => {
                let inner = self.sum(depth + 1)?;
                if self.peek() != Some(&Token::Close) {
                    return Err(self.expected("\")\""));
                }
                self.next += 1;
                Ok(inner)
            }
        }
    }

    fn column(&self, name: &str) -> Result<usize, String> {
        let Some(columns) = self.columns else {
            return Err(format!(
                "\"{name}\" is no effect; write one like effect(use, work) or relativity(age, 30)"
            ));
        };
        columns.find(name).map_err(|error| match name.to_lowercase().as_str() {
            "intercept" => "the intercept is never constrained; fit without one, on a column of ones".into(),
            _ => level_advice(name, columns).unwrap_or_else(|| error.to_string()),
        })
    }

    fn peek(&self) -> Option<&Token> {
        self.tokens.get(self.next).map(|token| &token.0)
    }

    fn expected(&self, what: &str) -> String {
        match self.tokens.get(self.next) {
            Some((_, span)) => format!("expected {what} before \"{}\"", &self.text[span.start..]),
            None => format!("expected {what} at the end"),
        }
    }
}

/// The row `left - right`, or `right` itself where `left` is a number: `0 <= a` is a lower limit on `a`.
fn compare(text: &str, left: &Affine, relation: Relation, right: &Affine) -> Result<Requirement, String> {
    let (row, is_flipped) = match (left.as_number(), right.as_number()) {
        (Some(_), Some(_)) => return Err("it compares two numbers".into()),
        (Some(_), None) => (right.clone().add(-1.0, left), true),
        (None, _) => (left.clone().add(-1.0, right), false),
    };
    if !row.terms.values().chain([&row.constant]).all(|value| value.is_finite()) {
        return Err("a number in it is too large".into());
    }
    let limit = 0.0 - row.constant;
    let (lower, upper) = match (relation, is_flipped) {
        (Relation::Equal, _) => (limit, limit),
        (Relation::AtMost, false) | (Relation::AtLeast, true) => (f64::NEG_INFINITY, limit),
        (Relation::AtLeast, false) | (Relation::AtMost, true) => (limit, f64::INFINITY),
    };
    let terms = row.terms.into_iter().filter(|term| term.1 != 0.0).collect();
    Ok(Requirement { text: text.to_owned(), terms, lower, upper })
}
