import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import clinfer


def test_the_callback_hears_both_stages_to_their_ends(classifier, images):
    heard = []
    # An engine of its own has built nothing yet.
    model = clinfer.Model(classifier, memory_limit=1e9, on_progress=heard.append)
    model(images)
    assert [now.stage for now in heard if now.done == now.total] == ["weights", "kernels"]
    heard.clear()
    model(images)
    assert heard == []


@pytest.mark.parametrize("stage", ["weights", "kernels"])
def test_what_the_callback_raises_ends_the_call_and_no_more(two_layers, stage):
    objections = [KeyError(stage)]

    def object_once(now):
        if now.stage == stage and objections:
            raise objections.pop()

    model = clinfer.Model(two_layers, memory_limit=1e9, on_progress=object_once)
    with pytest.raises(KeyError, match=stage):
        model([[1, 1]])
    assert model([[1, 1]])["y"].tolist() == [[22, 32]]


def test_a_terminal_gets_a_bar_and_ctrl_c_ends_a_build_that_would_never_end(classifier, tmp_path):
    builder = tmp_path / "builder"
    builder.write_text('#!/bin/sh\necho $$ >> "$0.ids"\nexec sleep 1000\n')
    builder.chmod(0o700)
    script = "import sys, numpy, clinfer; clinfer.Model(sys.argv[1])(numpy.zeros((1, 1, 28, 28), 'float32'))"
    environment = os.environ | {"CLINFER_BUILDER": str(builder), "CLINFER_CACHE": str(tmp_path / "cache")}
    ours, terminal = pty.openpty()
    with subprocess.Popen(
        [sys.executable, "-c", script, classifier], env=environment, stderr=terminal
    ) as child:
        os.close(terminal)
        shown = b""
        while b"building kernels: 0 of" not in shown:
            shown += os.read(ours, 1024)
        child.send_signal(signal.SIGINT)
        try:
            assert child.wait(60) == -signal.SIGINT
        finally:
            child.kill()
    os.close(ours)
    builders = (tmp_path / "builder.ids").read_text().split()
    assert builders
    assert not any(Path("/proc", number).exists() for number in builders)
