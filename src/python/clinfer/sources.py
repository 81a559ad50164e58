"""Where a model is read from again, so that its weights need not stay in host memory."""

import contextlib
import mmap
import os
import tempfile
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
        self._digest = contents.topology.digest()

    def read(self) -> _native.Package:
        contents = _native.load(self._model, self._weights, self._trusted)
        if contents.topology.digest() != self._digest:
            raise _native.InvalidInputError(f"{self._model} has changed since the model was loaded from it")
        return contents


class Snapshot:
    """A .clinfer file without a name, for a model that came from memory. It stays in memory if no temporary
    folder has room for it."""

    def __init__(self, saved: bytes) -> None:
        self._saved: bytes | mmap.mmap = saved
        with contextlib.suppress(OSError), tempfile.TemporaryFile() as file:
            file.write(saved)
            file.flush()
            self._saved = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)

    def read(self) -> _native.Package:
        contents = _native.deserialize(self._saved)
        if isinstance(self._saved, mmap.mmap):
            self._saved.madvise(mmap.MADV_DONTNEED)
        return contents
