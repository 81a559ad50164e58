// Letting go of Python's global lock, and taking it again.
#pragma once

#include <Python.h>
#include <cxxabi.h>
#include <unistd.h>

namespace clinfer::python {

// An interpreter that is ending unwinds any daemon thread that asks for the lock. That would abort the
// process at the first destructor, so the thread sleeps instead, as it does by itself from Python 3.14 on.
template <class Function>
auto take_gil(Function take) {
  try {
    return take();
  } catch (const abi::__forced_unwind&) {
    for (;;) pause();
  }
}

class gil_released {
 public:
  gil_released() = default;
  gil_released(const gil_released&) = delete;
  gil_released& operator=(const gil_released&) = delete;
  ~gil_released() {
    take_gil([this] { PyEval_RestoreThread(thread_); });
  }

 private:
  PyThreadState* thread_ = PyEval_SaveThread();
};

class gil_held {
 public:
  gil_held() = default;
  gil_held(const gil_held&) = delete;
  gil_held& operator=(const gil_held&) = delete;
  ~gil_held() { PyGILState_Release(before_); }

 private:
  PyGILState_STATE before_ = take_gil(PyGILState_Ensure);
};

// A progress callback that stops at Ctrl-C, and leaves Python's exception set.
inline constexpr auto until_interrupted = [](const auto& /*progress*/) {
  const gil_held held;
  return PyErr_Occurred() == nullptr && PyErr_CheckSignals() == 0;
};

}  // namespace clinfer::python
