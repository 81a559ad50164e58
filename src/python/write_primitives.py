"""Usage: write_primitives.py OUTPUT HEADER...

Writes clinfer.primitives, a dataclass for each struct of the headers, so that the two cannot differ.
"""

import re
import sys
from pathlib import Path

PREAMBLE = '''"""The operations of a Topology. The build writes this file from the C++ headers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from clinfer.topology import Primitive
'''

SCALARS = {"bool": "bool", "float": "float", "double": "float", "std::string": "str"}
SCALARS |= {"std::int64_t": "int", "std::uint64_t": "int", "tensor": "Sequence[int]"}
# Arrays in Python are row-major and have no margins.
LEFT_OUT = {"format", "padding"}

COMMENT = r"(?P<comment>(?:^ */// .*\n)*)"
ENUMERATION = re.compile(r"^enum class (?P<name>\w+) : \S+ \{(?P<body>[^}]*)\};", re.MULTILINE)
STRUCT = re.compile(COMMENT + r"struct (?P<name>\w+) \{\n(?P<body>(?s:.*?)) +bool operator==", re.MULTILINE)
MEMBER = re.compile(
    COMMENT
    + r" +(?P<type>\S+) (?P<name>\w+)(?: = (?P<value>.+?)|\{(?P<items>.*?)\});(?: +///< (?P<note>.*))?\n",
    re.MULTILINE,
)


def class_name(name: str) -> str:
    return name.removeprefix("clinfer::").title().replace("_", "")


def python_type(name: str) -> str:
    if inner := re.fullmatch(r"std::(vector|optional)<(.+)>", name):
        element = python_type(inner[2])
        return f"Sequence[{element}]" if inner[1] == "vector" else f"{element} | None"
    return SCALARS.get(name, class_name(name))


def python_value(value: str) -> str:
    if value == "INT64_MAX":
        return "2**63 - 1"
    if "::" in value:
        return f'"{value.rpartition("::")[2]}"'
    return value.title() if value in ("true", "false") else value.removesuffix("F")


def default_of(member: re.Match[str]) -> str:
    if member["value"]:
        return python_value(member["value"])
    if member["type"].startswith("std::vector"):
        return "({})".format(
            "".join(f"{python_value(item)}, " for item in member["items"].split(", ") if item)
        )
    return "None" if member["type"].startswith("std::optional") else f"{python_type(member['type'])}()"


def docstring(text: str) -> list[str]:
    lines = [line.strip().removeprefix("/// ") for line in text.splitlines()]
    return ['    """{} """'.format("\n    ".join(lines))] if lines else []


def write_enumeration(found: re.Match[str]) -> str:
    names = re.findall(r"\w+", re.sub(r"//.*", "", found["body"]))
    return f"{class_name(found['name'])} = Literal{names}\n"


def write_struct(found: re.Match[str]) -> str:
    if unread := MEMBER.sub("", found["body"]):
        sys.exit(f"cannot read this in the struct {found['name']}: {unread}")
    lines = ["\n@dataclass(frozen=True)", f"class {class_name(found['name'])}(Primitive):"]
    lines += [*docstring(found["comment"]), f'    _name = "{found["name"]}"']
    for member in MEMBER.finditer(found["body"]):
        if member["type"].removeprefix("clinfer::") not in LEFT_OUT:
            lines.append(f"    {member['name']}: {python_type(member['type'])} = {default_of(member)}")
            lines += docstring(member["comment"] or member["note"] or "")
    return "\n".join(lines) + "\n"


def main(output: str, *headers: str) -> None:
    texts = [Path(header).read_text(encoding="utf-8") for header in headers]
    enumerations = [found for text in texts for found in ENUMERATION.finditer(text)]
    structs = [found for text in texts for found in STRUCT.finditer(text)]
    # A struct that is another's default must come before it.
    structs.sort(key=lambda found: " window{}" in found["body"])
    parts = [PREAMBLE, *map(write_enumeration, enumerations), *map(write_struct, structs)]
    Path(output).write_text("\n".join(parts), encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
