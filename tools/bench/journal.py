"""A file of measurements, one JSON object to a line, so that none has to be made twice."""

import hashlib
import json
import re
import subprocess
import sys
from dataclasses import asdict, dataclass
from pathlib import Path

from bench.table import Failure, Result, Step, Timing


@dataclass(frozen=True)
class Key:
    """All that must be the same for a measurement to stand for another."""

    card: str
    engine: str
    version: str
    model: str
    precision: str
    batch: int


def digest_of_build(program: Path) -> str:
    """Of the program and of clinfer's library, where it loads one."""
    libraries = subprocess.run(["ldd", program], capture_output=True, text=True).stdout
    files = [program, *map(Path, re.findall(r"libclinfer\S* => (.+) \(0x", libraries))]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:12]


def parse(line: str) -> tuple[Key, Result]:
    entry = json.loads(line)
    if "failure" in entry:
        failure = Failure(entry.pop("failure"))
        return Key(**entry), failure
    timing = entry.pop("timing")
    return Key(**entry), Timing(**timing | {"profile": tuple(Step(**step) for step in timing["profile"])})


def read(file: Path) -> dict[Key, Result]:
    """Of two lines with one key, the later counts."""
    results = {}
    for number, line in enumerate(file.read_text().splitlines() if file.exists() else [], 1):
        try:
            key, result = parse(line)
            results[key] = result
        except (ValueError, KeyError, TypeError, AttributeError):
            print(f"{file}:{number}: this is no whole measurement, and is passed over", file=sys.stderr)
    return results


def append(file: Path, key: Key, result: Result) -> None:
    found = {"timing": asdict(result)} if isinstance(result, Timing) else {"failure": result.reason}
    with file.open("a+b") as lines:
        # A run that was killed may have left half a line.
        lines.seek(max(lines.tell() - 1, 0))
        opening = "" if lines.read(1) in (b"", b"\n") else "\n"
        lines.write(f"{opening}{json.dumps(asdict(key) | found)}\n".encode())
