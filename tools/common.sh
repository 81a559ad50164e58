# Shared by the scripts in this folder. It moves to the repository's root.
# shellcheck shell=bash

build=${CLINFER_BUILD_DIR:+$(realpath -m "$CLINFER_BUILD_DIR")}
cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit
build=${build:-$PWD/build}

# Prints the comment at the top of a script.
usage() {
  sed -n '2,/^[^#]/s/^# \?//p' "$1"
}

# configure [CMAKE_OPTION...]
configure() {
  # CMake refuses to change the generator of a folder that the user has configured.
  local generator=(-G Ninja)
  [[ ! -f $build/CMakeCache.txt ]] || generator=()
  cmake -S . -B "$build" "${generator[@]}" --log-level=WARNING "$@"
}

compile() {
  cmake --build "$build" --parallel "$(nproc)"
}

# python_environment FOLDER REQUIREMENTS: makes FOLDER hold the pinned packages, unless it does already.
python_environment() {
  cmp -s "$2" "$1/requirements.txt" && return
  python3 -m venv --clear "$1"
  "$1/bin/python" -m pip install --quiet --requirement "$2"
  cp "$2" "$1/requirements.txt"
}

# configure_everything [CMAKE_OPTION...]: with the tests, the Python module and the plugin for ONNX Runtime.
configure_everything() {
  python_environment "$build/venv-python" tests/python/requirements.txt
  tools/fetch-onnxruntime "$build/onnxruntime"
  configure -DCLINFER_BUILD_TESTS=ON -DCLINFER_BUILD_PYTHON=ON "-DPython_EXECUTABLE=$build/venv-python/bin/python" \
    "-DCLINFER_ONNXRUNTIME_ROOT=$build/onnxruntime" "$@"
}
