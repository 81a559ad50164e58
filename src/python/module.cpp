// The module itself, its exceptions and its devices.
#include "bindings.hpp"

namespace clinfer::python {
namespace {

// Later ones are tried first.
void bind_errors(nb::module_& module) {
  const nb::exception<error> any(module, "Error", PyExc_RuntimeError);
  const auto also = [&](nb::handle base) { return nb::make_tuple(any, base); };
  const nb::exception<invalid_input> invalid(module, "InvalidInputError", also(PyExc_ValueError));
  const nb::exception<unsupported> missing(module, "UnsupportedError", also(PyExc_NotImplementedError));
  const nb::exception<internal_error> defect(module, "InternalError", any);
  const nb::exception<device_error> driver(module, "DeviceError", any);
  const nb::exception<out_of_memory> full(module, "OutOfMemoryError",
                                          nb::make_tuple(driver, nb::handle(PyExc_MemoryError)));
  nb::register_exception_translator(
      [](const std::exception_ptr& thrown, void* memory_error) {
        try {
          std::rethrow_exception(thrown);
        } catch (const cancelled&) {
          return;  // Whatever cancels has left Python's exception set.
        } catch (const std::bad_alloc&) {
          PyErr_SetString(static_cast<PyObject*>(memory_error), "the host has too little memory");
        }
      },
      full.ptr());
}

void bind_devices(nb::module_& module) {
  nb::class_<device_info>(module, "DeviceInfo")
      .def_ro("id", &device_info::id)
      .def_ro("name", &device_info::name)
      .def_ro("vendor", &device_info::vendor)
      .def_ro("driver", &device_info::driver)
      .def_prop_ro("is_gpu", [](const device_info& info) { return info.type == device_type::gpu; })
      .def_ro("global_memory_bytes", &device_info::global_memory_bytes)
      .def_ro("matrix_cores", &device_info::matrix_cores)
      .def("__repr__", [](const device_info& info) { return "<" + info.id + ": " + info.name + ">"; });
  module.def("list_devices", [] { return list_devices().devices; }, without_gil());

  nb::class_<engine>(module, "Engine")
      .def(
          "__init__",
          [](engine* self, const std::string& device, std::optional<std::uint64_t> memory_limit,
             bool fastest) {
            new (self) engine(device, {.memory_limit = memory_limit, .takes_fastest_back_end = fastest});
          },
          nb::arg("device"), nb::arg("memory_limit").none(), nb::arg("fastest"), without_gil())
      .def_prop_ro("info", &engine::get_info, nb::rv_policy::copy);
}

}  // namespace
}  // namespace clinfer::python

NB_MODULE(_native, module) {
  using namespace clinfer::python;
  // A daemon thread or a cache may well hold a model as the interpreter ends.
  nb::set_leak_warnings(false);
  module.attr("version") = clinfer::version();
  bind_errors(module);
  bind_devices(module);
  bind_arrays(module);
  bind_models(module);
  bind_running(module);
  bind_generating(module);
  bind_detecting(module);
}
