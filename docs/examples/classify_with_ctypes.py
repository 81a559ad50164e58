"""Usage: python classify_with_ctypes.py LIBRARY MODEL

Draws a pair of trousers, and has the classifier of tools/classifier name its class. It calls the C API as any
foreign-function interface would, with no compiler and no package.
"""

import sys
from contextlib import ExitStack
from ctypes import CDLL, byref, c_char_p, c_float, c_int64, c_void_p, sizeof
from pathlib import Path

F32 = 1

library = CDLL(sys.argv[1])
library.clinfer_error_message.restype = c_char_p


def call(function: str, *arguments: object) -> None:
    error = c_void_p()
    if status := library[f"clinfer_{function}"](*arguments, byref(error)):
        message = library.clinfer_error_message(error).decode(errors="replace")
        library.clinfer_error_release(error)
        raise RuntimeError(f"{message} (status {status})")


with ExitStack() as handles:

    def make(kind: str, function: str, *arguments: object) -> c_void_p:
        handle = c_void_p()
        call(function, *arguments, byref(handle))
        handles.callback(library[f"clinfer_{kind}_release"], handle)
        return handle

    file = Path(sys.argv[2]).read_bytes()
    model = make("model", "model_load_bytes", b"onnx", file, c_int64(len(file)), None, c_int64(0), None)
    engine = make("engine", "engine_create", None, None)
    program = make("program", "program_create", engine, model, None)
    network = make("network", "network_create", program, None)

    pixels = (c_float * 784)(
        *(9 <= x < 19 and (y < 8 or x not in {13, 14}) for y in range(28) for x in range(28))
    )
    shape = (c_int64 * 4)(1, 1, 28, 28)
    image = make("memory", "memory_attach", pixels, c_int64(sizeof(pixels)), F32, shape, c_int64(len(shape)))
    try:
        call("network_set_input", network, b"picture", image)
    except RuntimeError as failure:
        print("As expected:", failure)
    call("network_set_input", network, b"image", image)

    logits = make("memory", "run_get_output", make("run", "network_run", network), b"logits")
    scores = (c_float * 10)()
    call("memory_read", logits, scores, c_int64(sizeof(scores)))
    print("class", list(scores).index(max(scores)))
