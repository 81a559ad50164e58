"""What ran where, from the two files that each session leaves: the launcher's and the provider's."""

import json
import shutil
import sys
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

SESSION_SUFFIX = ".session"
PROVIDER_SUFFIX = ".provider"
_MOST_REASONS = 5

Session = dict[str, Any]


def read_sessions(records: Path) -> list[Session]:
    """In the order in which they were made."""
    sessions = []
    for file in sorted(records.glob(f"*{SESSION_SUFFIX}")):
        session: Session = {
            "device": "",
            "device_name": "",
            "parts": 0,
            "claimed": 0,
            "left": [],
            "fallbacks": [],
        }
        for each in file, file.with_suffix(PROVIDER_SUFFIX):
            if each.exists():
                session |= json.loads(each.read_bytes().decode(errors="replace") or "{}")
        if "model" in session:  # Else a worker is still writing it.
            sessions.append(session)
    return sessions


def describe(session: Session) -> str:
    model, claimed, left = session["model"], session["claimed"], session["left"]
    if session["obstacle"] is not None:
        return f"{model}: ran without clinfer: {session['obstacle']}"
    if claimed == 0:
        lines = [f"{model}: no node ran on clinfer"]
    else:
        share = f"{claimed} of {claimed + len(left)}" if left else f"all {claimed}"
        parts = f", in {session['parts']} parts" if session["parts"] > 1 else ""
        lines = [f"{model}: {share} nodes on {session['device']} ({session['device_name']}){parts}"]

    operators: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for node in left:
        operators[node["reason"]][node["operator"]] += 1
    reasons = sorted(operators.items(), key=lambda each: -each[1].total())
    for reason, counts in reasons[:_MOST_REASONS]:
        names = [f"{count} {name}" for name, count in counts.most_common(_MOST_REASONS)]
        more = ", ..." if len(counts) > _MOST_REASONS else ""
        lines.append(f"left to ONNX Runtime: {', '.join(names)}{more}: {reason}")
    if rest := sum(counts.total() for _, counts in reasons[_MOST_REASONS:]):
        lines.append(f"left to ONNX Runtime for other reasons: {rest}; --report FILE lists them all")
    return "\n  ".join([*lines, *session["fallbacks"]])


def summarise(sessions: list[Session]) -> str:
    if not sessions:
        return "clinfer: the program made no ONNX Runtime session"
    return "\n".join(
        f"clinfer: {text}" if count == 1 else f"clinfer: {count} sessions of {text}"
        for text, count in Counter(map(describe, sessions)).items()
    )


def finish(records: Path, file: str | None, is_quiet: bool) -> None:
    sessions = read_sessions(records)
    shutil.rmtree(records, ignore_errors=True)
    if file is not None:
        Path(file).write_text(json.dumps(sessions, indent=2) + "\n")
    # The program may have replaced or closed the stream.
    if not is_quiet and sys.__stderr__ is not None and not sys.__stderr__.closed:
        print(summarise(sessions), file=sys.__stderr__)
