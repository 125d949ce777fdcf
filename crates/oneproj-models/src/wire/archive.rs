//! The container of every kind of model: one safetensors file of f64 tensors, with JSON in its metadata.

use std::collections::BTreeMap;

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, Result};

/// Rises only when an older reader would misread a file. A new key or kind of model needs no new version.
const FORMAT_VERSION: u64 = 2;

const CHECKSUM_KEY: &str = "crc32";
/// A checksum starts with this, as no other value does. So it is still known for one if its key is damaged.
const CHECKSUM_MARK: &str = "whole:";

/// The contents of a model file. A failure to find something in it is worded for [`Error::Format`].
pub(crate) struct Archive {
    pub version: u64,
    /// All but the checksum.
    metadata: BTreeMap<String, String>,
    tensors: BTreeMap<String, Tensor>,
}

#[derive(Clone)]
struct Tensor {
    shape: Vec<usize>,
    bytes: Vec<u8>,
}

impl Archive {
    pub fn new(kind: &str) -> Self {
        let metadata = [
            ("format_version", FORMAT_VERSION.to_string()),
            ("kind", kind.to_owned()),
            ("written_by", concat!("oneproj ", env!("CARGO_PKG_VERSION")).to_owned()),
        ];
        let metadata = metadata.map(|(key, text)| (key.to_owned(), text)).into();
        Self { version: FORMAT_VERSION, metadata, tensors: BTreeMap::new() }
    }

    pub fn with(mut self, key: &str, value: &impl Serialize) -> Self {
        let json = serde_json::to_string(value).expect("metadata has no maps with keys other than text");
        self.metadata.insert(key.to_owned(), json);
        self
    }

    pub fn with_tensor(mut self, name: &str, shape: &[usize], values: &[f64]) -> Self {
        let bytes = values.iter().flat_map(|value| value.to_le_bytes()).collect();
        self.tensors.insert(name.to_owned(), Tensor { shape: shape.to_vec(), bytes });
        self
    }

    /// Adds the archives of several scores. What all of them say alike is stored once, and the rest under a prefix.
    pub fn with_scores(mut self, scores: Vec<Self>) -> Self {
        for (key, text) in scores.iter().take(1).flat_map(|first| &first.metadata) {
            if scores.iter().all(|score| score.metadata.get(key) == Some(text)) {
                self.metadata.entry(key.clone()).or_insert_with(|| text.clone());
            }
        }
        for (at, Self { mut metadata, tensors, .. }) in scores.into_iter().enumerate() {
            metadata.retain(|key, text| self.metadata.get(key) != Some(text));
            self.metadata.extend(metadata.into_iter().map(|(key, text)| (prefix(at) + &key, text)));
            self.tensors.extend(tensors.into_iter().map(|(name, tensor)| (prefix(at) + &name, tensor)));
        }
        self
    }

    /// The archive of one of those.
    pub fn score(&self, at: usize) -> Self {
        let prefix = prefix(at);
        let shared = self.metadata.iter().filter(|entry| !entry.0.contains('.'));
        let own = self.metadata.iter().filter_map(|(key, text)| Some((key.strip_prefix(&prefix)?, text)));
        let entries = shared.map(|(key, text)| (key.as_str(), text)).chain(own);
        let tensor =
            |(name, tensor): (&String, &Tensor)| Some((name.strip_prefix(&prefix)?.into(), tensor.clone()));
        Self {
            version: self.version,
            metadata: entries.map(|(key, text)| (key.into(), text.clone())).collect(),
            tensors: self.tensors.iter().filter_map(tensor).collect(),
        }
    }

    pub fn kind(&self) -> Result<&str, String> {
        self.text("kind")
    }

    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Result<T, String> {
        serde_json::from_str(self.text(key)?).map_err(|cause| damaged(format!("its \"{key}\": {cause}")))
    }

    /// For a key that a file may lack.
    pub fn get_or_default<T: DeserializeOwned + Default>(&self, key: &str) -> Result<T, String> {
        if self.metadata.contains_key(key) { self.get(key) } else { Ok(T::default()) }
    }

    /// The entries of a tensor that must be finite and of this shape.
    pub fn tensor(&self, name: &str, shape: &[usize]) -> Result<Vec<f64>, String> {
        let tensor = self.tensors.get(name).ok_or_else(|| damaged(format!("it has no tensor \"{name}\"")))?;
        if tensor.shape != shape {
            return Err(damaged(format!("\"{name}\" has the shape {:?}, not {shape:?}", tensor.shape)));
        }
        let values: Vec<f64> = tensor.bytes.as_chunks().0.iter().copied().map(f64::from_le_bytes).collect();
        match values.iter().find(|value| !value.is_finite()) {
            Some(value) => Err(damaged(format!("\"{name}\" holds {value}"))),
            None => Ok(values),
        }
    }

    /// The first dimension of a tensor, or zero.
    pub fn length(&self, name: &str) -> usize {
        self.tensors.get(name).and_then(|tensor| tensor.shape.first().copied()).unwrap_or(0)
    }

    /// A [tensor](Self::tensor) of any number of rows of this `width`.
    pub fn rows(&self, name: &str, width: usize) -> Result<Vec<f64>, String> {
        self.tensor(name, &[self.length(name), width])
    }

    fn text(&self, key: &str) -> Result<&str, String> {
        self.metadata.get(key).map(String::as_str).ok_or_else(|| damaged(format!("it has no \"{key}\"")))
    }

    /// The CRC-32 of all that the file means, in an order that does not depend on the library that wrote it.
    /// Version 1 covered only the tensors' bytes.
    fn checksum(&self) -> String {
        let mut hasher = crc32fast::Hasher::new();
        if self.version == 1 {
            self.tensors.values().for_each(|tensor| hasher.update(&tensor.bytes));
            return hasher.finalize().to_string();
        }
        let mut add = |part: &[u8]| {
            hasher.update(&(part.len() as u64).to_le_bytes());
            hasher.update(part);
        };
        self.metadata.iter().flat_map(|(key, text)| [key, text]).for_each(|text| add(text.as_bytes()));
        for (name, Tensor { shape, bytes }) in &self.tensors {
            add(name.as_bytes());
            add(&shape.iter().flat_map(|&side| (side as u64).to_le_bytes()).collect::<Vec<_>>());
            add(bytes);
        }
        format!("{CHECKSUM_MARK}{:08x}", hasher.finalize())
    }

    pub fn into_bytes(self) -> Result<Vec<u8>> {
        let checksum = (CHECKSUM_KEY.to_owned(), self.checksum());
        let views = self.tensors.iter().map(|(name, Tensor { shape, bytes })| {
            (name, TensorView::new(Dtype::F64, shape.clone(), bytes).expect("the values fill their shape"))
        });
        safetensors::serialize(views, Some(self.metadata.into_iter().chain([checksum]).collect()))
            .map_err(|cause| Error::Invalid(format!("the model cannot be stored: {cause}")))
    }

    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        if !opens_as_safetensors(bytes) {
            return Err("not a oneproj model".into());
        }
        let (_, header) = SafeTensors::read_metadata(bytes).map_err(damaged)?;
        let mut metadata: BTreeMap<_, _> = header.metadata().clone().into_iter().flatten().collect();
        let checksum = metadata.remove(CHECKSUM_KEY);
        let version = match metadata.get("format_version") {
            Some(text) => read_version(text)?,
            None if checksum.is_some() => return Err(damaged("it has no \"format_version\"")),
            None => return Err("a safetensors file, but not a oneproj model".into()),
        };
        let mut tensors = BTreeMap::new();
        for (name, view) in SafeTensors::deserialize(bytes).map_err(damaged)?.iter() {
            if view.dtype() != Dtype::F64 {
                return Err(damaged(format!("\"{name}\" holds {}, not F64", view.dtype())));
            }
            tensors.insert(
                name.to_owned(),
                Tensor { shape: view.shape().to_vec(), bytes: view.data().to_vec() },
            );
        }
        let archive = Self { version, metadata, tensors };
        let is_whole = match checksum {
            Some(stored) => stored == archive.checksum(),
            // Whoever edits a file leaves its checksum out.
            None => !archive.metadata.values().any(|text| text.starts_with(CHECKSUM_MARK)),
        };
        if is_whole { Ok(archive) } else { Err(damaged("it does not match its checksum")) }
    }
}

fn prefix(score: usize) -> String {
    format!("score{score}.")
}

fn read_version(text: &str) -> Result<u64, String> {
    match text.parse() {
        Ok(version @ 1..=FORMAT_VERSION) => Ok(version),
        Ok(newer) if newer > FORMAT_VERSION => Err(format!(
            "its format_version is {newer}, and this oneproj reads up to {FORMAT_VERSION}; upgrade oneproj, \
             unless the file is damaged"
        )),
        _ => Err(damaged(format!("its format_version is \"{text}\""))),
    }
}

/// A safetensors file starts with the length of its header, in eight bytes, and the header with a brace.
pub(crate) fn opens_as_safetensors(bytes: &[u8]) -> bool {
    bytes.get(size_of::<u64>()) == Some(&b'{')
}

pub(crate) fn damaged(cause: impl std::fmt::Display) -> String {
    format!("the model file is damaged ({cause}); copy it again, or fit again")
}
