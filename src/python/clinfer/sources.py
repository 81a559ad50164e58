"""Where a model is read from again, so that its weights need not stay in host memory."""

import contextlib
import copy
import mmap
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from clinfer import _native

StrPath = str | os.PathLike[str]


class FileSource:
    """The user's files. They must stay as they are."""

    def __init__(
        self, model: StrPath, weights: StrPath | None, trusted: bool, contents: _native.Package
    ) -> None:
        self._model = Path(model).absolute()
        self._weights = None if weights is None else Path(weights).absolute()
        self._trusted = trusted
        self._fed: Sequence[str] = ()
        self._digest = contents.topology.digest()

    def read(self) -> _native.Package:
        contents = _native.load(self._model, self._weights, self._trusted, self._fed)
        if contents.topology.digest() != self._digest:
            raise _native.InvalidInputError(f"{self._model} has changed since the model was loaded from it")
        return contents

    def feeding(self, names: Sequence[str]) -> "tuple[FileSource, _native.Package]":
        """The same model with these constants as inputs."""
        self.read()  # It must not have changed.
        contents = _native.load(self._model, self._weights, self._trusted, names)
        source = copy.copy(self)
        source._fed, source._digest = names, contents.topology.digest()
        return source, contents


class Snapshot:
    """A .clinfer or ONNX file without a name, for a model that came from memory. It stays in memory if no
    temporary folder has room for it."""

    def __init__(self, saved: bytes, *, is_onnx: bool = False) -> None:
        self._is_onnx = is_onnx
        self._fed: Sequence[str] = ()
        self._saved: bytes | mmap.mmap = saved
        with contextlib.suppress(OSError), tempfile.TemporaryFile() as file:
            file.write(saved)
            file.flush()
            self._saved = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)

    def read(self) -> _native.Package:
        contents = (
            _native.load_onnx(self._saved, self._fed) if self._is_onnx else _native.deserialize(self._saved)
        )
        if isinstance(self._saved, mmap.mmap):
            self._saved.madvise(mmap.MADV_DONTNEED)
        return contents

    def feeding(self, names: Sequence[str]) -> "tuple[Snapshot, _native.Package]":
        """The same model with these constants as inputs."""
        source = copy.copy(self)
        source._fed = names
        return source, source.read()
