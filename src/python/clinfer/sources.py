"""Where a model is read from again, so that its weights need not stay in host memory."""

import mmap
import os
import tempfile
import weakref
from pathlib import Path

from clinfer import _native

StrPath = str | os.PathLike[str]


class FileSource:
    """The user's files. They must stay as they are."""

    def __init__(self, model: StrPath, weights: StrPath | None, contents: _native.Package) -> None:
        self._model = Path(model).absolute()
        self._weights = None if weights is None else Path(weights).absolute()
        self._digest = contents.topology.digest()

    def read(self) -> _native.Package:
        contents = _native.load(self._model, self._weights)
        if contents.topology.digest() != self._digest:
            raise _native.InvalidInputError(f"{self._model} has changed since the model was loaded from it")
        return contents


class Snapshot:
    """A .clinfer file without a name, for a model that came from memory."""

    def __init__(self, saved: bytes) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 - it lives as long as the model
        weakref.finalize(self, self._file.close)
        self._file.write(saved)
        self._file.flush()

    def read(self) -> _native.Package:
        with mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ) as saved:
            return _native.load_clinfer(saved)
