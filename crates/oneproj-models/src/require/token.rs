//! The words of a requirement, and how to write a name so that it reads back as one word.

use std::borrow::Cow;
use std::ops::Range;

const QUOTES: [char; 3] = ['`', '"', '\''];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Relation {
    AtMost,
    AtLeast,
    Equal,
}

/// A column of a shape model, and one of its levels or values.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Effect {
    pub column: String,
    pub level: String,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Token {
    Number(f64),
    Name(String),
    /// `effect(column, level)`, or if the flag is set `relativity(column, level)`.
    Effect(Effect, bool),
    Relation(Relation),
    Plus,
    Minus,
    Times,
    Over,
    Open,
    Close,
}

/// Longer spellings come before their prefixes.
const SYMBOLS: [(&str, Token); 13] = [
    ("<=", Token::Relation(Relation::AtMost)),
    ("≤", Token::Relation(Relation::AtMost)),
    (">=", Token::Relation(Relation::AtLeast)),
    ("≥", Token::Relation(Relation::AtLeast)),
    ("==", Token::Relation(Relation::Equal)),
    ("=", Token::Relation(Relation::Equal)),
    ("+", Token::Plus),
    ("-", Token::Minus),
    ("−", Token::Minus),
    ("*", Token::Times),
    ("/", Token::Over),
    ("(", Token::Open),
    (")", Token::Close),
];

/// Each token of `text`, with the bytes that spell it.
pub(super) fn tokens(text: &str) -> Result<Vec<(Token, Range<usize>)>, String> {
    let mut tokens = Vec::new();
    let mut rest = text.trim_start();
    while let Some(first) = rest.chars().next() {
        let (token, length) = leading_token(rest, first)?;
        let start = text.len() - rest.len();
        tokens.push((token, start..start + length));
        rest = rest[length..].trim_start();
    }
    Ok(tokens)
}

fn leading_token(text: &str, first: char) -> Result<(Token, usize), String> {
    if let Some((spelling, token)) = SYMBOLS.iter().find(|symbol| text.starts_with(symbol.0)) {
        return Ok((token.clone(), spelling.len()));
    }
    match first {
        '<' | '>' => Err(format!("a strict inequality has no best solution; write {first}=")),
        ',' | ';' => {
            Err(format!("\"{first}\" is out of place; give one requirement at a time, with decimal points"))
        }
        _ if QUOTES.contains(&first) => quoted(text, first).and_then(|name| with_level(text, name)),
        _ if starts_name(first) => {
            let length = text.find(|letter| !continues_name(letter)).unwrap_or(text.len());
            match (&text[..length].to_lowercase()[..], text[length..].trim_start().strip_prefix('(')) {
                (word @ ("effect" | "relativity"), Some(inside)) => {
                    let wrong =
                        || format!("{word} takes a column and a level or value, as in {word}(use, work)");
                    let (column, rest) = argument(inside, ',').ok_or_else(wrong)?;
                    let (level, rest) = argument(rest, ')').ok_or_else(wrong)?;
                    Ok((
                        Token::Effect(Effect { column, level }, word == "relativity"),
                        text.len() - rest.len(),
                    ))
                }
                _ => with_level(text, (text[..length].to_owned(), length)),
            }
        }
        '0'..='9' | '.' => number(text),
        _ => Err(format!("\"{first}\" is out of place")),
    }
}

/// The text up to `end`, in quotes or bare, and what follows that. Bare text may hold pairs of parentheses.
fn argument(text: &str, end: char) -> Option<(String, &str)> {
    let text = text.trim_start();
    if let Some(quote) = text.chars().next().filter(|first| QUOTES.contains(first)) {
        let (argument, length) = quoted(text, quote).ok()?;
        return Some((argument, text[length..].trim_start().strip_prefix(end)?));
    }
    let mut depth = 0;
    let length = text.find(|letter| {
        let is_end = depth == 0 && [end, ')'].contains(&letter);
        depth += i32::from(letter == '(') - i32::from(letter == ')');
        is_end
    })?;
    Some((text[..length].trim_end().to_owned(), text[length..].strip_prefix(end)?)).filter(|_| length > 0)
}

/// The `name` that `text` starts with, and any level in brackets after it: `region[north]` or `region["a]b"]`.
fn with_level(text: &str, (name, length): (String, usize)) -> Result<(Token, usize), String> {
    let Some(inside) = text[length..].strip_prefix('[').map(str::trim_start) else {
        return Ok((Token::Name(name), length));
    };
    let (level, length) = match inside.chars().next().filter(|first| QUOTES.contains(first)) {
        Some(quote) => quoted(inside, quote)?,
        None => {
            // The last of several brackets closes, since a band such as `(0, 10]` ends in one.
            let closes = |&(at, _): &(usize, _)| !inside[at + 1..].starts_with(']');
            let length = inside.match_indices(']').find(closes).map_or(inside.len(), |found| found.0);
            (inside[..length].trim_end().to_owned(), length)
        }
    };
    let rest = inside[length..].trim_start().strip_prefix(']').ok_or("a [ is never closed")?;
    Ok((Token::Name(format!("{name}[{level}]")), text.len() - rest.len()))
}

/// The text between quotes, and the bytes that spell it. Inside it, a doubled quote stands for one.
fn quoted(text: &str, quote: char) -> Result<(String, usize), String> {
    let mut name = String::new();
    let mut rest = &text[1..];
    loop {
        let (part, after) = rest.split_once(quote).ok_or_else(|| format!("a {quote} is never closed"))?;
        name.push_str(part);
        let Some(more) = after.strip_prefix(quote) else {
            return Ok((name, text.len() - after.len()));
        };
        name.push(quote);
        rest = more;
    }
}

fn number(text: &str) -> Result<(Token, usize), String> {
    // The whole word is taken, so that `2020_sales` or `2e` is an error and never a silent product.
    let word_end = |from: usize| text[from..].find(|c| !continues_name(c)).map_or(text.len(), |at| from + at);
    let mut length = word_end(0);
    if text[..length].ends_with(['e', 'E']) && text[length..].starts_with(['+', '-']) {
        length = word_end(length + 1);
    }
    let word = &text[..length];
    let value = word.parse().map_err(|_| format!("\"{word}\" is not a number; write a product as 2*a"))?;
    Ok((Token::Number(value), length))
}

fn starts_name(letter: char) -> bool {
    letter.is_alphabetic() || letter == '_'
}

fn continues_name(letter: char) -> bool {
    letter.is_alphanumeric() || matches!(letter, '_' | '.')
}

/// `name` as a requirement must spell it.
pub(crate) fn spelt(name: &str) -> Cow<'_, str> {
    if matches!(tokens(name).as_deref(), Ok([(Token::Name(read), _)]) if read == name) {
        Cow::Borrowed(name)
    } else {
        Cow::Owned(format!("`{}`", name.replace('`', "``")))
    }
}
