//! The container of every kind of model: one safetensors file of f64 tensors, with JSON in its metadata.

use std::collections::{BTreeMap, HashMap};

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, Result};

/// Rises only when an older reader would misread a file. A new key or kind of model needs no new version.
const FORMAT_VERSION: u64 = 1;

/// The contents of a model file. A failure to find something in it is worded for [`Error::Format`].
pub(crate) struct Archive {
    metadata: HashMap<String, String>,
    tensors: BTreeMap<String, Tensor>,
}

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
        Self { metadata: metadata.map(|(key, text)| (key.to_owned(), text)).into(), tensors: BTreeMap::new() }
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

    fn text(&self, key: &str) -> Result<&str, String> {
        self.metadata.get(key).map(String::as_str).ok_or_else(|| damaged(format!("it has no \"{key}\"")))
    }

    /// The CRC-32 of the tensors' bytes, in order of name. Nothing else would notice a changed digit.
    fn checksum(&self) -> String {
        let mut hasher = crc32fast::Hasher::new();
        self.tensors.values().for_each(|tensor| hasher.update(&tensor.bytes));
        hasher.finalize().to_string()
    }

    pub fn into_bytes(mut self) -> Result<Vec<u8>> {
        self.metadata.insert("crc32".into(), self.checksum());
        let views = self.tensors.iter().map(|(name, Tensor { shape, bytes })| {
            (name, TensorView::new(Dtype::F64, shape.clone(), bytes).expect("the values fill their shape"))
        });
        safetensors::serialize(views, Some(self.metadata))
            .map_err(|cause| Error::Invalid(format!("the model cannot be stored: {cause}")))
    }

    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        if !opens_as_safetensors(bytes) {
            return Err("not a oneproj model".into());
        }
        let (_, header) = SafeTensors::read_metadata(bytes).map_err(damaged)?;
        let metadata = header.metadata().clone().unwrap_or_default();
        let version = metadata.get("format_version").ok_or("a safetensors file, but not a oneproj model")?;
        match version.parse::<u64>() {
            Ok(FORMAT_VERSION) => {}
            Ok(newer) if newer > FORMAT_VERSION => {
                return Err(format!(
                    "its format_version is {newer}, and this oneproj reads {FORMAT_VERSION}; upgrade oneproj"
                ));
            }
            _ => return Err(format!("not a oneproj model: its format_version is \"{version}\"")),
        }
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
        let archive = Self { metadata, tensors };
        if archive.metadata.get("crc32").is_some_and(|stored| *stored != archive.checksum()) {
            return Err(damaged("its numbers do not match their checksum"));
        }
        Ok(archive)
    }
}

/// A safetensors file starts with the length of its header, in eight bytes, and the header with a brace.
pub(crate) fn opens_as_safetensors(bytes: &[u8]) -> bool {
    bytes.get(size_of::<u64>()) == Some(&b'{')
}

pub(crate) fn damaged(cause: impl std::fmt::Display) -> String {
    format!("the model file is damaged ({cause}); copy it again, or fit again")
}
