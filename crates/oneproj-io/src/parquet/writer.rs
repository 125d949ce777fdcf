//! What pandas and Arrow note beside Parquet's own types: the index, categories and durations.

use base64::Engine;
use foldhash::{HashMap, HashSet};
use oneproj_table::time::DAY;
use parquet::file::metadata::FileMetaData;
use serde_json::Value;

/// By the names of columns.
#[derive(Default)]
pub(super) struct Notes {
    index: HashSet<String>,
    categorical: HashSet<String>,
    text: HashSet<String>,
    ticks_per_day: HashMap<String, i64>,
}

impl Notes {
    /// `None` if Arrow's are damaged.
    pub fn of(about: &FileMetaData) -> Option<Self> {
        let note =
            |key: &str| about.key_value_metadata()?.iter().find(|pair| pair.key == key)?.value.as_deref();
        let mut notes = Self::default();
        note("pandas")
            .and_then(|json| serde_json::from_str(json).ok())
            .inspect(|json| notes.add_pandas(json));
        if let Some(text) = note("ARROW:schema") {
            notes.add_arrow(&base64::prelude::BASE64_STANDARD.decode(text).ok()?)?;
        }
        Some(notes)
    }

    pub fn is_index(&self, name: &str) -> bool {
        self.index.contains(name)
    }

    pub fn is_categorical(&self, name: &str) -> bool {
        self.categorical.contains(name)
    }

    pub fn is_text(&self, name: &str) -> bool {
        self.text.contains(name) || self.is_categorical(name)
    }

    /// Of a column of durations.
    pub fn ticks_per_day(&self, name: &str) -> Option<i64> {
        self.ticks_per_day.get(name).copied()
    }

    fn add_pandas(&mut self, json: &Value) {
        let each = |key| json.get(key).and_then(Value::as_array).into_iter().flatten();
        self.index.extend(each("index_columns").filter_map(Value::as_str).map(String::from));
        for column in each("columns") {
            let name = column["field_name"].as_str().map(String::from);
            match (column["pandas_type"].as_str(), column["numpy_type"].as_str()) {
                (Some("categorical"), _) => self.categorical.extend(name),
                (Some("unicode"), _) | (_, Some("str" | "string")) => self.text.extend(name),
                _ => {}
            }
        }
    }

    /// Walks a message of Arrow's `Message.fbs` and `Schema.fbs`. Its own crates would double the time of a build.
    fn add_arrow(&mut self, bytes: &[u8]) -> Option<()> {
        const HEADER: usize = 2;
        const FIELDS: usize = 1;
        const NAME: usize = 0;
        const TYPE_TAG: usize = 2;
        const TYPE: usize = 3;
        const UNIT: usize = 0;
        const DURATION: u8 = 18;
        // The length comes first, and since 2019 a marker before that.
        let message = Flat(bytes.strip_prefix(&[0xFF; 4]).unwrap_or(bytes).get(4..)?);
        let fields = message.child(message.child(message.follow(0)?, HEADER)?, FIELDS)?;
        for at in 1..=message.length(fields)? {
            let field = message.follow(fields + 4 * at)?;
            if message.byte(field, TYPE_TAG) == Some(DURATION) {
                // Seconds, thousandths (the default), millionths or billionths.
                let unit = message.byte(message.child(field, TYPE)?, UNIT).unwrap_or(1);
                let per_day = DAY / 1000_i64.pow(3_u8.checked_sub(unit)?.into());
                self.ticks_per_day.insert(message.text(message.child(field, NAME)?)?.into(), per_day);
            }
        }
        Some(())
    }
}

/// A FlatBuffer, whose tables, lists and strings are known by their positions.
struct Flat<'a>(&'a [u8]);

impl Flat<'_> {
    fn bytes<const N: usize>(&self, at: usize) -> Option<[u8; N]> {
        self.0.get(at..)?.first_chunk().copied()
    }

    fn length(&self, at: usize) -> Option<usize> {
        Some(u32::from_le_bytes(self.bytes(at)?) as usize)
    }

    fn follow(&self, at: usize) -> Option<usize> {
        at.checked_add(self.length(at)?)
    }

    fn text(&self, at: usize) -> Option<&str> {
        str::from_utf8(self.0.get(at + 4..)?.get(..self.length(at)?)?).ok()
    }

    /// Where the field of this `slot` is, unless the `table` leaves it out.
    fn field(&self, table: usize, slot: usize) -> Option<usize> {
        let short = |at| Some(usize::from(u16::from_le_bytes(self.bytes(at)?)));
        let slots = table.checked_add_signed(-(i32::from_le_bytes(self.bytes(table)?) as isize))?;
        let entry = Some(4 + 2 * slot).filter(|&entry| Some(entry) < short(slots))?;
        short(slots + entry).filter(|&offset| offset > 0).map(|offset| table + offset)
    }

    fn child(&self, table: usize, slot: usize) -> Option<usize> {
        self.follow(self.field(table, slot)?)
    }

    fn byte(&self, table: usize, slot: usize) -> Option<u8> {
        self.0.get(self.field(table, slot)?).copied()
    }
}
