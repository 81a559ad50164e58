// Memory to and from NumPy and DLPack.
#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <utility>

#include "bindings.hpp"
#include "core/errors.hpp"
#include "device/engine_state.hpp"

namespace clinfer::python {
namespace {

using any_array = nb::ndarray<nb::ro>;
using host_array = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>;

struct element_type {
  data_types type;
  std::string_view numpy_name;
  nb::dlpack::dtype_code code;

  nb::dlpack::dtype dlpack() const {
    return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * data_type_traits::size_of(type)),
            1};
  }
};

using code = nb::dlpack::dtype_code;
constexpr auto element_types = std::to_array<element_type>({{data_types::i8, "int8", code::Int},
                                                            {data_types::u8, "uint8", code::UInt},
                                                            {data_types::f16, "float16", code::Float},
                                                            {data_types::f32, "float32", code::Float},
                                                            {data_types::i32, "int32", code::Int},
                                                            {data_types::i64, "int64", code::Int},
                                                            {data_types::boolean, "bool", code::Bool}});

template <class Key, class Projection>
const element_type& find_type(const Key& key, Projection projection) {
  const auto found = std::ranges::find(element_types, key, projection);
  require(found != element_types.end(),
          "the elements must be float32, float16, int64, int32, int8, uint8 or bool");
  return *found;
}

template <class Array>
layout layout_of(const Array& values) {
  return {find_type(values.dtype(), &element_type::dlpack).type,
          tensor(std::span(values.shape_ptr(), values.ndim()))};
}

memory attach_array(const host_array& values) {
  return memory::attach(layout_of(values), static_cast<const std::byte*>(values.data()), values.nbytes());
}

memory copy_array(const host_array& values, const std::optional<engine>& device) {
  const memory copy =
      device ? memory::allocate(*device, layout_of(values)) : memory::allocate(layout_of(values));
  const auto bytes = copy.pointer<std::byte>();
  std::copy_n(static_cast<const std::byte*>(values.data()), bytes.size(), bytes.data());
  return copy;
}

memory adopt_array(const engine& device, const any_array& values) {
  const layout description = layout_of(values);
  const tensor pitches = description.get_pitches();
  for (std::size_t axis = 0; axis < values.ndim() && values.size() != 0; ++axis) {
    require(values.shape(axis) == 1 || values.stride(axis) == pitches[axis],
            "a tensor on the device must be contiguous");
  }
  return adopt_buffer(device, description, const_cast<void*>(values.data()),
                      std::make_shared<any_array>(values));
}

// The array keeps `owner` alive.
template <class Framework, class Owner>
nb::ndarray<Framework> array_over(void* address, const layout& description, Owner owner, int device_type,
                                  int ordinal) {
  const nb::capsule held(new Owner(std::move(owner)),
                         [](void* each) noexcept { delete static_cast<Owner*>(each); });
  const std::vector<std::size_t> shape(description.size.begin(), description.size.end());
  return nb::ndarray<Framework>(address, shape.size(), shape.data(), held, description.get_pitches().begin(),
                                find_type(description.data_type, &element_type::type).dlpack(), device_type,
                                ordinal);
}

const layout& plain_layout_of(const memory& values) {
  const layout& description = values.get_layout();
  require<unsupported>(!description.format.is_blocked() && !description.data_padding,
                       "an array cannot have the layout {}", description.to_string());
  return description;
}

nb::ndarray<nb::numpy> to_numpy(const memory& values) {
  const layout& description = plain_layout_of(values);
  std::vector<std::byte> copy;
  {
    const gil_released released;
    const auto bytes = values.pointer<const std::byte>();
    copy.reserve(bytes.size() + 1);  // NumPy wants an address even for no elements.
    copy.assign(bytes.begin(), bytes.end());
  }
  void* const address = copy.data();
  return array_over<nb::numpy>(address, description, std::move(copy), nb::device::cpu::value, 0);
}

// By device. The GIL guards it, and it is never destroyed, as the driver may be gone by then.
std::multimap<std::string, memory>& unsettled_loans() {
  static auto& loans = *new std::multimap<std::string, memory>;
  return loans;
}

// Memory that another library has taken. That lets go of it as soon as it has queued its last use, on any
// stream, and the stream may be gone by then. So the whole device is waited for, as it is by `cudaFree`.
class lent_memory {
 public:
  lent_memory(engine device, memory values) : device_(std::move(device)), values_(std::move(values)) {}
  lent_memory(const lent_memory&) = delete;
  lent_memory& operator=(const lent_memory&) = delete;

  ~lent_memory() {
    // The wait fails while any thread captures a graph. The memory is then held until one succeeds.
    std::multimap<std::string, memory>& unsettled = unsettled_loans();
    const std::string& id = device_.get_info().id;
    std::multimap<std::string, memory> held{{id, values_}};
    while (auto earlier = unsettled.extract(id)) held.insert(std::move(earlier));
    try {
      const gil_released released;
      detail::access::state(device_)->device().finish_all();
    } catch (const error&) {
      unsettled.merge(held);
    }
  }

 private:
  engine device_;
  memory values_;
};

nb::ndarray<nb::array_api> share_memory(const memory& values, const engine& device, int device_type,
                                        int ordinal) {
  return array_over<nb::array_api>(std::get<void*>(get_native(values)), plain_layout_of(values),
                                   std::make_unique<lent_memory>(device, values), device_type, ordinal);
}

}  // namespace

std::string_view numpy_name(data_types type) {
  return find_type(type, &element_type::type).numpy_name;
}

data_types type_of_numpy_name(std::string_view name) {
  return find_type(name, &element_type::numpy_name).type;
}

void bind_arrays(nb::module_& module) {
  nb::class_<memory>(module, "Memory")
      .def_static("attach", attach_array, nb::keep_alive<0, 1>(), nb::arg("values").noconvert())
      .def_static("copy", copy_array, nb::arg("values").noconvert(), nb::arg("device").none(), without_gil())
      .def_static("adopt", adopt_array, nb::arg("device"), nb::arg("values").noconvert())
      .def_prop_ro("shape", [](const memory& values) { return values.get_layout().size.sizes(); })
      .def_prop_ro("dtype", [](const memory& values) { return numpy_name(values.get_layout().data_type); })
      .def("to_numpy", to_numpy)
      .def("share", share_memory, nb::arg("device"), nb::arg("device_type"), nb::arg("ordinal"));
}

}  // namespace clinfer::python
