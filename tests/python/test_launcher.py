"""clinfer.ort and its launcher. tests/onnxruntime has real programs and ONNX's node cases."""

import json
import os
import subprocess
import sys
from pathlib import Path

import onnx.parser
import pytest

import clinfer.ort

pytestmark = pytest.mark.skipif(
    not Path(clinfer._native.__file__).with_name("libclinfer_ort.so").exists(),
    reason="the plugin was not built",
)

# It takes (1 1) to (4 6). clinfer has no strings.
MODEL = """
<ir_version: 8, opset_import: ["": 18]>
layer (float[1, 2] x) => (float[1, 2] y, string[1, 2] text) <float[2, 2] w = {1, 2, 3, 4}> {
  y = MatMul(x, w)
  text = Cast<to = 8>(y)
}"""
LAUNCHER = ["-m", "clinfer.ort", "--option", "min_nodes=0"]


@pytest.fixture
def python(tmp_path):
    onnx.save(onnx.parser.parse_model(MODEL), tmp_path / "model.onnx")
    (tmp_path / "temporary").mkdir()

    def run(*words, program=None, **variables):
        if program is not None:
            (tmp_path / "program.py").write_text(program)
        environment = os.environ | {"TMPDIR": str(tmp_path / "temporary")} | variables
        command = [sys.executable, *words]
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=300
        )

    return run


def test_it_follows_the_convention_and_needs_no_onnx_runtime_until_then(python):
    program = """
import sys, clinfer.ort
assert "onnxruntime" not in sys.modules
import onnxruntime as ort
ort.register_execution_provider_library("any name", clinfer.ort.get_library_path())
name = clinfer.ort.register()
assert name == clinfer.ort.register() == clinfer.ort.get_ep_name()
assert {each.ep_name for each in ort.get_ep_devices()} >= set(clinfer.ort.get_ep_names())
session = ort.InferenceSession("model.onnx", providers=[(name, {"min_nodes": 0})])
print(session.get_providers()[0], session.run(["y"], {"x": [[1, 1]]})[0])
"""
    done = python("-c", program)
    assert done.stdout == "ClinferExecutionProvider [[4. 6.]]\n", done.stderr


SURROUNDINGS = """
import os, sys
print(sys.argv, sys.path, __name__, __spec__ and __spec__.name, sorted(globals()))
print(sys.flags, sys.stdout.write_through)
print({"numpy", "onnxruntime", "clinfer"} & sys.modules.keys(), os.environ.get("CUSTOMISED"))
raise ValueError("as planned")
"""


@pytest.mark.parametrize("target", [["program.py"], ["-m", "program"], ["-c", SURROUNDINGS]])
def test_a_program_sees_what_it_would_without_the_launcher(python, tmp_path, target):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/sitecustomize.py").write_text("import os; os.environ['CUSTOMISED'] = 'yes'")
    path = os.pathsep.join([str(tmp_path / "site"), os.environ.get("PYTHONPATH", "")])
    words = [*target, "--quiet", "-m", "two words"]
    usual = python("-O", "-u", *words, program=SURROUNDINGS, PYTHONPATH=path)
    launched = python("-O", "-um", "clinfer.ort", "--precision", "f16", *words, PYTHONPATH=path)
    assert "set() yes" in usual.stdout
    assert (launched.returncode, launched.stdout) == (1, usual.stdout)
    assert launched.stderr == usual.stderr + "clinfer: the program made no ONNX Runtime session\n"
    assert list((tmp_path / "temporary").iterdir()) == []


SESSIONS = """
import multiprocessing, pathlib, sys
import onnxruntime as ort
from onnxruntime.capi.onnxruntime_inference_collection import InferenceSession

class Derived(InferenceSession):
    pass

def check(session):
    assert isinstance(session, ort.InferenceSession)
    print(*session.get_providers(), *session.run(["y"], {"x": [[1, 1]]}), flush=True)
    return session

def work():
    check(ort.InferenceSession("model.onnx"))

if __name__ == "__main__":
    cpu, options = "CPUExecutionProvider", ort.SessionOptions()
    check(ort.InferenceSession("model.onnx", options, [cpu], [{}]))
    session = check(Derived(pathlib.Path("model.onnx").read_bytes(), options, providers=[(cpu, {})]))
    session.set_providers([cpu, ("ClinferExecutionProvider", {"precision": "f16"})])
    check(session)
    worker = multiprocessing.get_context("spawn").Process(target=work)
    worker.start()
    worker.join()
    options.optimized_model_filepath = "optimized.onnx"
    options.log_severity_level = 3
    check(ort.InferenceSession("model.onnx", options))
    sys.exit(7)
"""


def test_every_session_has_clinfer_first_and_is_reported(python, tmp_path):
    done = python(*LAUNCHER, "--report=report.json", "program.py", program=SESSIONS)
    assert done.returncode == 7, done.stderr
    usual = "CPUExecutionProvider [[4. 6.]]"
    assert done.stdout.splitlines() == [f"ClinferExecutionProvider {usual}"] * 4 + [usual]
    sessions = json.loads((tmp_path / "report.json").read_text())
    facts = [(each["claimed"], [node["operator"] for node in each["left"]]) for each in sessions]
    assert facts == [(1, ["Cast"])] * 4 + [(0, [])]
    assert f"clinfer: 2 sessions of model.onnx: 1 of 2 nodes on {sessions[0]['device']} (" in done.stderr
    assert "\n  left to ONNX Runtime: 1 Cast: " in done.stderr
    assert "clinfer: model.onnx: ran without clinfer: the session saves its optimized model" in done.stderr


RUNS = "import onnxruntime; print(*onnxruntime.InferenceSession('model.onnx').run(['y'], {'x': [[1, 1]]}))"


def test_the_program_goes_on_if_clinfer_cannot_and_the_report_says_why(python):
    done = python(*LAUNCHER, "--device=opencl:99", "-c", RUNS)
    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, "[[4. 6.]]")
    assert "opencl:99" in done.stderr.partition("clinfer: model.onnx: ")[2]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "name a program"),
        (["--tuning", "none.json", "x.py"], "no tuning file"),
        (["--fast", "x.py"], "--fast"),
    ],
)
def test_a_wrong_command_line_is_refused(python, words, message):
    done = python("-m", "clinfer.ort", *words)
    assert done.returncode == 2
    assert message in done.stderr


def test_it_keeps_the_providers_that_a_sessions_options_bring(python):
    program = """
import onnxruntime as ort, clinfer.ort
clinfer.ort.register()
options = ort.SessionOptions()
options.add_provider_for_devices([each for each in ort.get_ep_devices() if "Binding" in each.ep_name], {})
print(ort.InferenceSession("model.onnx", options).get_providers()[0])
"""
    done = python(*LAUNCHER, "-c", program)
    assert done.stdout == "ClinferIoBindingExecutionProvider\n", done.stderr


def test_a_session_may_forbid_the_cpus_provider(python):
    program = """
import onnx.parser, onnxruntime as ort
text = '<ir_version: 8, opset_import: ["": 18]> net (float[2] x) => (float[2] y) { y = Relu(x) }'
options = ort.SessionOptions()
options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
print(ort.InferenceSession(onnx.parser.parse_model(text).SerializeToString(), options).get_providers()[0])
"""
    done = python(*LAUNCHER, "-c", program)
    assert done.stdout == "ClinferExecutionProvider\n", done.stderr


def test_a_misspelt_option_ends_the_program(python):
    program = "import onnxruntime; onnxruntime.InferenceSession('model.onnx'); print('went on')"
    done = python(*LAUNCHER, "--option", "precison=f16", "-c", program)
    assert (done.returncode, done.stdout) == (1, "")
    assert '"precison"' in done.stderr
