// The module clinfer._native. It is thin, and the package around it is what users see.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "clinfer/clinfer.hpp"
#include "gil.hpp"

namespace clinfer::python {

namespace nb = nanobind;

using without_gil = nb::call_guard<gil_released>;

// As NumPy calls them, and "bfloat16".
std::string numpy_name(data_types type);
data_types type_of_numpy_name(std::string_view name);

// With callbacks that report progress to the package, and stop at Ctrl-C.
build_options interruptible(build_options options);

void bind_arrays(nb::module_& module);
void bind_detecting(nb::module_& module);
void bind_generating(nb::module_& module);
void bind_models(nb::module_& module);
void bind_running(nb::module_& module);

}  // namespace clinfer::python
