//! A file from which a fit resumes: the answers of its finished passes, and how far the current one has got.
//!
//! A fit is a deterministic function of those answers. So a resumed run starts afresh, is handed them
//! without reading a row, and arrives at the same state to the last bit. Nothing of the solver is saved.
//!
//! ```text
//! "oneproj checkpoint 1\n"   header   state of each pass   CRC-32 of all before it, little-endian
//! ```
//!
//! The header and the states are MessagePack. Every later release must resume from this version, so the names
//! of their fields, the bytes of the first two questions and the default size of a chunk are all part of the format.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::time::Instant;

use crc32fast::Hasher;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::question::{decode, encode};
use crate::atomic::write_atomically;
use crate::error::{Error, Result};

const MAGIC: &str = "oneproj checkpoint ";
/// Rises only when an older reader would misread a file.
const VERSION: u64 = 1;
/// Unless told otherwise, a save waits this many seconds, and this many times as long as the last one took.
const SHORTEST_WAIT: f64 = 0.25;
const WAIT_PER_SAVE: f64 = 20.0;

/// The saved progress of a fit on a [`Stream`](super::Stream).
pub struct Checkpoint {
    path: PathBuf,
    header: Header,
    states: Vec<Vec<u8>>,
    /// The passes that this run has begun, and the key of the last.
    begun: usize,
    key: u32,
    interval: Option<f64>,
    /// When the last save ended, and the seconds that it took.
    saved: (Instant, f64),
    has_news: bool,
}

#[derive(Default, Serialize, Deserialize)]
struct Header {
    identity: BTreeMap<String, String>,
    passes: Vec<Pass>,
}

#[derive(Serialize, Deserialize)]
struct Pass {
    /// The CRC-32 of its question.
    key: u32,
    place: Place,
    /// The bytes of its state.
    length: usize,
}

/// How far a pass has got.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Place {
    pub chunks: usize,
    pub is_end: bool,
    /// The CRC-32 of those chunks if they cannot be read again, and else of their numbers of rows.
    digest: u32,
}

impl Place {
    pub fn note(&mut self, chunk: &[u8]) {
        let mut hasher = Hasher::new_with_initial(self.digest);
        hasher.update(chunk);
        self.digest = hasher.finalize();
    }
}

impl Checkpoint {
    /// Opens the checkpoint at `path`, or begins one if there is no such file.
    ///
    /// `identity` describes the data and the settings, part by part. A checkpoint that has another value for one
    /// of its parts is refused. `interval` is the seconds between saves; by default they take at most 5% of the time.
    pub fn open(path: &Path, identity: BTreeMap<String, String>, interval: Option<f64>) -> Result<Self> {
        let (header, saved) = (Header::default(), (Instant::now(), 0.0));
        let mut checkpoint = Self {
            path: path.into(),
            header,
            states: Vec::new(),
            begun: 0,
            key: 0,
            interval,
            saved,
            has_news: false,
        };
        match read(path) {
            Ok(bytes) => checkpoint.parse(&bytes).map_err(|cause| checkpoint.refuse(cause))?,
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(cause) => return Err(Error::Io { action: "read", path: path.into(), cause }),
        }
        for (part, then) in &checkpoint.header.identity {
            let now = identity.get(part).map_or("nothing", String::as_str);
            if now != then {
                return Err(checkpoint.refuse(format!(
                    "this checkpoint is of another run: {part} was {then}, and is now {now}"
                )));
            }
        }
        checkpoint.header.identity = identity;
        Ok(checkpoint)
    }

    /// A file's length and checksum in words, for an identity.
    pub fn fingerprint(path: &Path) -> Result<String> {
        let sum = || -> io::Result<String> {
            let (mut file, mut hasher, mut length, mut block) =
                (File::open(path)?, Hasher::new(), 0, Vec::new());
            while file.by_ref().take(1 << 18).read_to_end(&mut block)? > 0 {
                hasher.update(&block);
                length += block.drain(..).len();
            }
            Ok(format!("{length} bytes with the checksum {:08x}", hasher.finalize()))
        };
        sum().map_err(|cause| Error::Io { action: "read", path: path.into(), cause })
    }

    fn parse(&mut self, bytes: &[u8]) -> Result<(), String> {
        const DAMAGED: &str = "the checkpoint is cut short or damaged";
        let Some(rest) = bytes.strip_prefix(MAGIC.as_bytes()) else {
            return Err(if MAGIC.as_bytes().starts_with(bytes) {
                DAMAGED
            } else {
                "this is no oneproj checkpoint"
            }
            .into());
        };
        let end = rest.iter().position(|&byte| byte == b'\n').ok_or(DAMAGED)?;
        let version: u64 = String::from_utf8_lossy(&rest[..end]).parse().map_err(|_| DAMAGED)?;
        if version != VERSION {
            return Err(format!("the checkpoint has version {version}, and this oneproj reads {VERSION}"));
        }
        let (body, sum) = bytes.split_last_chunk().ok_or(DAMAGED)?;
        let rest =
            body.get(MAGIC.len() + end + 1..).filter(|_| crc32fast::hash(body) == u32::from_le_bytes(*sum));
        let mut rest = rest.ok_or(DAMAGED)?;
        self.header = rmp_serde::from_read(&mut rest).map_err(|_| DAMAGED)?;
        let states = self.header.passes.iter().map(|pass| rest.split_off(..pass.length).map(<[u8]>::to_vec));
        self.states = states.collect::<Option<_>>().ok_or(DAMAGED)?;
        Ok(())
    }

    fn refuse(&self, cause: impl std::fmt::Display) -> Error {
        Error::Format {
            path: self.path.clone(),
            cause: format!("{cause}; to start afresh, delete it or name another file"),
        }
    }

    /// Begins the pass that asks this `question`. Returns how far it had got, and its state there.
    pub(super) fn begin<S: DeserializeOwned>(
        &mut self,
        question: &[u8],
        warnings: &mut Vec<String>,
    ) -> Option<(Place, S)> {
        let at = self.begun;
        (self.begun, self.key) = (at + 1, crc32fast::hash(question));
        let pass = self.header.passes.get(at)?;
        if pass.key == self.key
            && let Ok(state) = decode(&self.states[at])
        {
            return Some((pass.place, state));
        }
        warnings.push(format!(
            "the checkpoint was made with other threads, another processor or another oneproj, so only {at} of its \
             passes could be used"
        ));
        self.header.passes.truncate(at);
        self.states.truncate(at);
        None
    }

    /// Notes that the current pass has reached `place`, and saves its `state` if that is due.
    pub(super) fn reach(&mut self, place: Place, state: &impl Serialize) -> Result<()> {
        if self.is_news(place)? && self.is_due() {
            let clock = Instant::now();
            self.keep(place, state)?;
            self.save()?;
            self.saved.1 = clock.elapsed().as_secs_f64();
        }
        Ok(())
    }

    /// Notes that the current pass is over, or was stopped.
    pub(super) fn end(&mut self, place: Place, state: &impl Serialize) -> Result<()> {
        if self.is_news(place)? {
            self.keep(place, state)?;
        }
        if self.is_due() || !place.is_end { self.save() } else { Ok(()) }
    }

    /// Whether `place` is at least as far as the saved one. Fails if the rows up to that were other ones.
    fn is_news(&self, place: Place) -> Result<bool> {
        let Some(Pass { place: saved, .. }) = self.header.passes.get(self.begun - 1) else { return Ok(true) };
        let differs = if place.chunks == saved.chunks {
            place.digest != saved.digest
        } else {
            place.is_end && place.chunks < saved.chunks
        };
        if differs {
            return Err(self.refuse("this checkpoint is of another run: the input begins with other rows, or comes in other chunks"));
        }
        Ok(place.chunks >= saved.chunks)
    }

    fn is_due(&self) -> bool {
        self.saved.0.elapsed().as_secs_f64()
            >= self.interval.unwrap_or(SHORTEST_WAIT.max(WAIT_PER_SAVE * self.saved.1))
    }

    fn keep(&mut self, place: Place, state: &impl Serialize) -> Result<()> {
        self.header.passes.truncate(self.begun - 1);
        self.states.truncate(self.begun - 1);
        let state = encode(state)?;
        self.header.passes.push(Pass { key: self.key, place, length: state.len() });
        self.states.push(state);
        self.has_news = true;
        Ok(())
    }

    pub(super) fn save(&mut self) -> Result<()> {
        if !self.has_news {
            return Ok(());
        }
        let (clock, opening) =
            (Instant::now(), [format!("{MAGIC}{VERSION}\n").into_bytes(), encode(&self.header)?]);
        write_atomically(&self.path, |file| {
            let mut hasher = Hasher::new();
            for part in opening.iter().chain(&self.states) {
                hasher.update(part);
                file.write_all(part)?;
            }
            file.write_all(&hasher.finalize().to_le_bytes())
        })?;
        (self.saved, self.has_news) = ((Instant::now(), clock.elapsed().as_secs_f64()), false);
        Ok(())
    }
}

/// Looks before it reads, because a large data file in a checkpoint's place is an easy slip.
fn read(path: &Path) -> io::Result<Vec<u8>> {
    let (mut file, mut bytes) = (File::open(path)?, Vec::new());
    file.by_ref().take(MAGIC.len() as u64).read_to_end(&mut bytes)?;
    if bytes == MAGIC.as_bytes() {
        file.read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use oneproj::stream::Sums;

    use super::*;
    use crate::metric::Digest;
    use crate::shape::Misfit;
    use crate::stream::{Partial, Question, Stock};

    /// Any MessagePack.
    #[derive(Debug, Deserialize)]
    #[serde(untagged)]
    enum Tree {
        Map(BTreeMap<Key, Tree>),
        List(Vec<Tree>),
        Leaf(serde_json::Value),
    }

    #[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
    #[serde(untagged)]
    enum Key {
        Name(String),
        Hash(u64),
        Hashes([u64; 2]),
    }

    fn assert_within(old: &Tree, new: Option<&Tree>, path: &str) {
        match (old, new) {
            (Tree::Map(old), Some(Tree::Map(new))) => {
                old.iter()
                    .for_each(|(key, old)| assert_within(old, new.get(key), &format!("{path}, {key:?}")));
            }
            (Tree::List(old), Some(Tree::List(new))) if old.len() == new.len() => {
                old.iter().zip(new).for_each(|(old, new)| assert_within(old, Some(new), path));
            }
            (Tree::Leaf(old), Some(Tree::Leaf(new))) if old == new => {}
            _ => panic!("{path}: {old:?} became {new:?}"),
        }
    }

    fn assert_survives<S: Serialize + DeserializeOwned>(state: &[u8]) {
        let again = encode(&decode::<S>(state).unwrap()).unwrap();
        assert_within(&decode(state).unwrap(), Some(&decode(&again).unwrap()), std::any::type_name::<S>());
    }

    /// The states in one of the files that the command line's tests resume from.
    fn states(name: &str) -> Vec<Vec<u8>> {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../oneproj-cli/tests/fixtures");
        let mut checkpoint = Checkpoint::open(&folder.join("absent"), BTreeMap::new(), None).unwrap();
        checkpoint.parse(&read(&folder.join(format!("{name}-version-1.checkpoint"))).unwrap()).unwrap();
        checkpoint.states
    }

    /// Resuming would not show every loss: an optional field that is renamed is read as absent, without an error.
    #[test]
    fn no_field_of_version_1_is_renamed_or_dropped() {
        for name in ["once-dense", "once-sparse", "once-shape"] {
            assert_survives::<Partial>(&states(name)[0]);
        }
        for name in ["metric-dense", "metric-sparse"] {
            assert_survives::<Digest>(&states(name)[0]);
        }
        let [survey, evaluations @ .., misfit] = &states("shape")[..] else { panic!("too few passes") };
        assert_survives::<Stock>(survey);
        evaluations.iter().for_each(|sums| assert_survives::<Sums>(sums));
        assert_survives::<<Misfit as Question>::Answer>(misfit);
    }
}
