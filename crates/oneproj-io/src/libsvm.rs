//! LIBSVM text: `label index:value index:value ... # comment`.

use oneproj_table::Column;
use oneproj_table::number::{leading_integer, plain};

use crate::array::{Array, Entries};
use crate::chunks::Sink;
use crate::error::{Error, Result, quote};
use crate::lines::Lines;
use crate::options::ReadOptions;
use crate::origin::Origin;
use crate::read::{Arrays, Data};

/// The largest index that leaves the number of columns within what a matrix can have.
const LARGEST_INDEX: usize = u32::MAX as usize - 2;

/// Whether the first line that has more than a label goes on with `index:value`. The extension
/// speaks for a file that starts with a label and is then bare or broken.
pub(crate) fn recognises(prefix: &[u8], extension: &str) -> bool {
    let is_entry =
        |word: &[u8]| matches!(leading_integer(word), Some((_, [b':', ..]))) || word.starts_with(b"qid:");
    let is_label = |word: &[u8]| word.split(|&byte| byte == b',').all(|part| plain(part).is_some());
    // A time of day at the start of a table's row is followed by a delimiter.
    let is_sound =
        |word: &[u8]| matches!(leading_integer(word), Some((_, [b':', rest @ ..])) if plain(rest).is_some());
    for line in prefix.split(|byte| matches!(byte, b'\n' | b'\r')) {
        let mut words = uncommented(line).split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
        match (words.next(), words.next()) {
            (None, _) => {}
            (Some(first), _)
                if matches!(extension, "svm" | "libsvm" | "svmlight") && plain(first).is_some() =>
            {
                return true;
            }
            (Some(first), None) if plain(first).is_some() => {}
            (Some(first), None) => return is_sound(first),
            (Some(first), Some(second)) => return is_entry(second) && (is_label(first) || is_sound(second)),
        }
    }
    false
}

pub(crate) fn read(file: &str, mut lines: Lines, options: &ReadOptions, sink: &Sink) -> Result<Arrays> {
    let stated = stated_first_index(lines.prefix().map_err(|error| Error::unreadable(file, error))?);
    if let (None, Some(stated), Some(fitted)) = (options.first_index, stated, options.fitted_first_index)
        && stated != fitted
    {
        let cause = format!(
            "the file says that its indices count from {stated}, but those of the training data counted from {fitted}; \
             give the index of the model's first feature in --first-index"
        );
        return Err(Error::at(file, cause));
    }
    let first_index = options.first_index.or(stated).or(options.fitted_first_index);
    let (mut rows, mut origin) = (Rows::new(first_index, None), Origin::new(file));
    while let Some((number, line)) = lines.next().map_err(|error| Error::unreadable(file, error))? {
        let line = uncommented(line).trim_ascii();
        if line.is_empty() {
            continue;
        }
        let count = rows.starts.len() - 1;
        if count >= sink.rows(1 + rows.values.len() / count.max(1)) {
            let next = Rows::new(first_index, rows.has_labels);
            sink.send(Data::Arrays(
                std::mem::replace(&mut rows, next).finish(first_index, origin.take(count))?,
            ))?;
        }
        origin.note(rows.starts.len() - 1, number);
        rows.push(line).map_err(|cause| Error::at_line(file, number, cause))?;
    }
    rows.finish(first_index, origin)
}

/// What the comment that scikit-learn may write says of the first index.
fn stated_first_index(prefix: &[u8]) -> Option<usize> {
    let comments = || prefix.split(|&byte| byte == b'\n').take_while(|line| line.starts_with(b"#"));
    let is_stated = |word: &&str| {
        comments().any(|line| line.trim_ascii() == format!("# Column indices are {word}-based").as_bytes())
    };
    ["zero", "one"].iter().position(is_stated)
}

/// The rows so far, with their indices as the file gives them.
#[derive(Default)]
struct Rows {
    least_index: usize,
    has_labels: Option<bool>,
    starts: Vec<usize>,
    indices: Vec<u32>,
    values: Vec<f64>,
    labels: Vec<f64>,
}

impl Rows {
    fn new(first_index: Option<usize>, has_labels: Option<bool>) -> Self {
        Self { least_index: first_index.unwrap_or(0), has_labels, starts: vec![0], ..Self::default() }
    }

    fn finish(self, first_index: Option<usize>, origin: Origin) -> Result<Arrays> {
        let Self { starts, mut indices, mut values, labels, .. } = self;
        let is_first_index_open = first_index.is_none() && !indices.contains(&0);
        let first_index = first_index.unwrap_or(is_first_index_open.into());
        indices.iter_mut().for_each(|index| *index -= first_index as u32);
        indices.shrink_to_fit();
        values.shrink_to_fit();
        let cols = indices.iter().copied().max().map_or(1, |last| last as usize + 1);
        let array =
            Array { rows: starts.len() - 1, cols, entries: Entries::Compressed { starts, indices, values } };
        let labels = (!labels.is_empty()).then_some(Column::Numbers(labels));
        let (features, first_index) = (array.into_matrix(&origin)?, Some(first_index));
        Ok(Arrays { features, gaps: Vec::new(), labels, first_index, is_first_index_open, origin })
    }

    /// Adds a trimmed line, or says what is wrong with it.
    fn push(&mut self, line: &[u8]) -> Result<(), String> {
        let mut rest = self.take_label(line)?.trim_ascii_start();
        if rest.starts_with(b"qid:") {
            rest = rest[first_word(rest).len()..].trim_ascii_start();
        }
        let start = self.indices.len();
        while !rest.is_empty() {
            let Some((index, value, after)) = entry(rest) else {
                let word = quote(first_word(rest));
                return Err(format!(
                    "{word} is not index:value with a finite value, such as 3:0.5; correct it"
                ));
            };
            if index < self.least_index {
                let least = self.least_index;
                return Err(format!(
                    "index {index} occurs, but the features count from {least}; renumber this file, or pass --first-index 0"
                ));
            }
            if index > LARGEST_INDEX {
                let word = quote(first_word(rest));
                return Err(format!("the index of {word} is above {LARGEST_INDEX}; renumber the columns"));
            }
            self.indices.push(index as u32);
            self.values.push(value);
            rest = after.trim_ascii_start();
        }
        self.starts.push(self.indices.len());
        if self.indices[start..].is_sorted_by(|a, b| a < b) { Ok(()) } else { self.sort_from(start) }
    }

    fn take_label<'a>(&mut self, line: &'a [u8]) -> Result<&'a [u8], String> {
        let word = first_word(line);
        let has_label = !word.contains(&b':');
        if *self.has_labels.get_or_insert(has_label) != has_label {
            return Err("some lines start with a label and some do not; give every line one".into());
        }
        if !has_label {
            return Ok(line);
        }
        let label = plain(word).filter(|label| label.is_finite());
        let wrong = || format!("the label {} is not one finite number; give each line one", quote(word));
        self.labels.push(label.ok_or_else(wrong)?);
        Ok(&line[word.len()..])
    }

    fn sort_from(&mut self, start: usize) -> Result<(), String> {
        let mut entries: Vec<_> = self.indices.drain(start..).zip(self.values.drain(start..)).collect();
        entries.sort_unstable_by_key(|entry| entry.0);
        if let Some(pair) = entries.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            return Err(format!("index {} occurs twice; keep one", pair[0].0));
        }
        self.indices.extend(entries.iter().map(|entry| entry.0));
        self.values.extend(entries.iter().map(|entry| entry.1));
        Ok(())
    }
}

/// The `index:value` that `text` starts with, and what follows it.
#[inline]
fn entry(text: &[u8]) -> Option<(usize, f64, &[u8])> {
    let (index, rest) = leading_integer(text)?;
    let rest = rest.strip_prefix(b":")?;
    let (value, length) = fast_float2::parse_partial::<f64, _>(rest).ok()?;
    let rest = &rest[length..];
    (value.is_finite() && rest.first().is_none_or(u8::is_ascii_whitespace)).then_some((index, value, rest))
}

fn first_word(text: &[u8]) -> &[u8] {
    &text[..text.iter().position(u8::is_ascii_whitespace).unwrap_or(text.len())]
}

fn uncommented(line: &[u8]) -> &[u8] {
    &line[..memchr::memchr(b'#', line).unwrap_or(line.len())]
}
