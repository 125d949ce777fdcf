"""A fitted model. All that Python knows of one, it reads from the bytes of its file."""

import functools
import itertools
import json
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._arrays import Array, Json
from ._cells import as_moments
from ._response import check_event, parse_labels
from ._tables import text

# A safetensors file starts with the length of its header, in this many bytes.
PREFIX = 8
PLAIN_KEYS = {"format_version", "kind", "written_by", "crc32"}


class Model:
    """`model[key]` is an entry of the metadata, which docs/model-file.md lists."""

    def __init__(self, native: _core.Model, labels: NDArray[Any] | None = None) -> None:
        """A classifier's `labels` are those of `y`, in any order. They keep their type, which a file does not."""
        self.native = native
        self.contents = native.to_bytes()
        self._start = PREFIX + int.from_bytes(self.contents[:PREFIX], "little")
        self._header = json.loads(self.contents[PREFIX : self._start])
        self._metadata = {
            key: value if key in PLAIN_KEYS else json.loads(value)
            for key, value in self._header["__metadata__"].items()
        }
        # From low to high. Two are reversed if that is not their sorted order.
        self.classes: NDArray[Any] | None = None
        self.is_reversed = False
        if self._metadata.get("classes"):
            stored = [
                self["classes"]["negative"],
                *self["classes"].get("between", []),
                self["classes"]["positive"],
            ]
            self.classes = parse_labels(stored)
            self.is_reversed = len(stored) == 2 and bool(self.classes[0] > self.classes[1])
            if labels is not None:
                texts = [text(label) for label in labels.tolist()]
                self.classes = labels[[texts.index(label) for label in stored]]
                check_event(self.classes)

    def __getitem__(self, key: str) -> Any:
        """Where several scores differ, that of the first."""
        return self._metadata[key if key in self._metadata else f"score0.{key}"]

    def get(self, key: str) -> Any:
        """None if the file has no such entry."""
        return self._metadata.get(key, self._metadata.get(f"score0.{key}"))

    @property
    def is_joint(self) -> bool:
        """Whether it has several scores a row."""
        return "joining" in self._metadata

    @property
    def ranks(self) -> NDArray[np.intp]:
        """The positions of a classifier's labels, in their sorted order."""
        assert self.classes is not None
        if not self.is_joint:
            return np.array([1, 0] if self.is_reversed else [0, 1])
        try:
            return np.argsort(self.classes)
        except TypeError:
            return np.argsort([text(label) for label in self.classes])

    @functools.cached_property
    def parts(self) -> dict[str, "Model"]:
        """The model of each of several scores, by its name. Where each class has one, they are sorted."""
        parts = self.native.parts()
        if parts and self["joining"]["name"] == "classes":
            parts = [parts[at] for at in self.ranks]
        return {name: Model(part) for name, part in parts}

    def tensor(self, name: str) -> Array:
        """It cannot be written to, since predictions would not follow. Several scores each have a row."""
        if self.is_joint:
            stacked = np.stack([part.tensor(name) for part in self.parts.values()])
            stacked.flags.writeable = False
            return stacked
        entry = self._header[name]
        begin, end = (self._start + offset for offset in entry["data_offsets"])
        return np.frombuffer(memoryview(self.contents)[begin:end], "<f8").reshape(entry["shape"])

    def values(self, axis: Json, numbers: list[float]) -> list[Any]:
        """Some `numbers` on a shape model's axis: floats, or NumPy's dates or durations."""
        kind = self["types"][axis["column"]] if self["types"] else "number"
        return numbers if kind == "number" else list(as_moments(numbers, kind))

    def nodes(self, axis: Json) -> list[Any]:
        """What each effect along an axis belongs to. A bin is its two ends, and an open end is None."""
        scale = axis["scale"]
        if "levels" in scale:
            return [*scale["levels"], None, ...]
        own = self.values(axis, scale["edges"] if "edges" in scale else scale["knots"])
        if "edges" in scale:
            own = list(itertools.pairwise([None, *own, None]))
        return [*own, *self.values(axis, axis.get("specials", [])), None]

    def band(self, term: int) -> tuple[Array, Array] | None:
        """The lower and the upper 95% limits of a term's effects, if the model has a covariance."""
        if (limits := self.native.band(term)) is None:
            return None
        shape = self.tensor(f"effects.{term}").shape
        return limits[0::2].reshape(shape), limits[1::2].reshape(shape)

    def __getstate__(self) -> tuple[bytes, NDArray[Any] | None]:
        return self.contents, self.classes

    def __setstate__(self, state: tuple[bytes, NDArray[Any] | None]) -> None:
        Model.__init__(self, _core.Model(state[0]))
        self.classes = state[1]

    def __deepcopy__(self, _: dict[int, Any]) -> Self:
        return self
