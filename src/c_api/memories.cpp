#include <algorithm>
#include <array>
#include <utility>

#include "c_api/handles.hpp"
#include "clinfer/interop.hpp"

using namespace clinfer::c_api;

namespace clinfer::c_api {
namespace {

using numbered_type = std::pair<clinfer_type, data_types>;
constexpr auto numbered_types = std::to_array<numbered_type>({
    {CLINFER_F32, data_types::f32},
    {CLINFER_U8, data_types::u8},
    {CLINFER_I8, data_types::i8},
    {CLINFER_U16, data_types::u16},
    {CLINFER_I16, data_types::i16},
    {CLINFER_I32, data_types::i32},
    {CLINFER_I64, data_types::i64},
    {CLINFER_BOOL, data_types::boolean},
    {CLINFER_F16, data_types::f16},
    {CLINFER_F64, data_types::f64},
    {CLINFER_U32, data_types::u32},
    {CLINFER_U64, data_types::u64},
    {CLINFER_BF16, data_types::bf16},
});
static_assert(numbered_types.size() == detail::all_types.size());

layout layout_from(clinfer_type type, const std::int64_t* shape, std::int64_t rank) {
  const auto* const found = std::ranges::find(numbered_types, type, &numbered_type::first);
  require(found != numbered_types.end(), "there is no type with the number {}", type);
  return {found->second, tensor(array_of(shape, rank, "shape"))};
}

// Only a model that was built in C++ can give an output that is not.
bool is_row_major(const layout& stored) {
  return !stored.data_padding && !stored.format.is_blocked() &&
         stored.format.order() == stored.format.internal_order();
}

// Calls `copy` with the offset in the caller's array, the offset in the buffer and the bytes of each piece.
template <class Copy>
void for_each_piece(const layout& stored, Copy copy) {
  if (stored.count() == 0) return;
  if (is_row_major(stored)) return copy(0, 0, stored.bytes_count());
  const std::size_t width = data_type_traits::size_of(stored.data_type);
  tensor place = tensor::filled(stored.size.rank(), 0);
  for (std::size_t index = 0; std::cmp_less(index, stored.count()); ++index) {
    copy(index * width, static_cast<std::size_t>(stored.get_linear_offset(place)) * width, width);
    for (std::size_t axis = place.rank(); axis > 0; --axis) {
      if (++place[axis - 1] < stored.size[axis - 1]) break;
      place[axis - 1] = 0;
    }
  }
}

const memory& of_size(const clinfer_memory& given, std::int64_t bytes) {
  require(bytes == given.info.bytes, "the array has {} bytes, but {} {} takes {}", bytes,
          given.value.get_layout().data_type, given.shape, given.info.bytes);
  return given.value;
}

}  // namespace

clinfer_type number_of(data_types type) {
  return std::ranges::find(numbered_types, type, &numbered_type::second)->first;
}

clinfer_memory* make_handle(const memory& values) {
  const layout& stored = values.get_layout();
  const auto bytes = static_cast<std::int64_t>(layout(stored.data_type, stored.size).bytes_count());
  auto* const made = new clinfer_memory{{}, values, stored.size};
  made->info = {made->shape.begin(), static_cast<std::int64_t>(stored.size.rank()), bytes,
                number_of(stored.data_type)};
  return made;
}

}  // namespace clinfer::c_api

clinfer_status clinfer_memory_create(const clinfer_engine* engine, clinfer_type type, const int64_t* shape,
                                     int64_t rank, clinfer_memory** memory, clinfer_error** error) {
  return guarded(memory, error, [&] {
    const clinfer::layout description = layout_from(type, shape, rank);
    return make_handle(engine == nullptr
                           ? clinfer::memory::allocate(description)
                           : clinfer::memory::allocate(checked(engine, "engine").value, description));
  });
}

clinfer_status clinfer_memory_attach(const void* data, int64_t bytes, clinfer_type type, const int64_t* shape,
                                     int64_t rank, clinfer_memory** memory, clinfer_error** error) {
  return guarded(memory, error, [&] {
    const std::span<const std::byte> storage = bytes_of(data, bytes, "data");
    clinfer_memory* const made =
        make_handle(clinfer::memory::attach(layout_from(type, shape, rank), storage.data(), storage.size()));
    made->is_attached = true;
    return made;
  });
}

clinfer_status clinfer_memory_adopt(const clinfer_engine* engine, void* buffer, clinfer_type type,
                                    const int64_t* shape, int64_t rank, clinfer_memory** memory,
                                    clinfer_error** error) {
  return guarded(memory, error, [&] {
    const clinfer::engine& device = checked(engine, "engine").value;
    clinfer::native_buffer native = not_null(buffer, "buffer");
    if (is_opencl(device)) native = static_cast<_cl_mem*>(buffer);
    return make_handle(adopt_buffer(device, layout_from(type, shape, rank), native));
  });
}

clinfer_status clinfer_memory_get_native(const clinfer_memory* memory, void** buffer, clinfer_error** error) {
  return guarded(buffer, error, [&] {
    const clinfer::memory& values = checked(memory, "memory").value;
    clinfer::require<clinfer::unsupported>(is_row_major(values.get_layout()),
                                           "the buffer is {}, but the C API shares only row-major ones",
                                           values.get_layout().to_string());
    return std::visit([](void* native) { return native; }, get_native(values));
  });
}

clinfer_status clinfer_memory_get_info(const clinfer_memory* memory, const clinfer_memory_info** info,
                                       clinfer_error** error) {
  return guarded(info, error, [&] { return &checked(memory, "memory").info; });
}

clinfer_status clinfer_memory_read(const clinfer_memory* memory, void* data, int64_t bytes,
                                   clinfer_error** error) {
  return guarded(error, [&] {
    const clinfer::memory& values = of_size(checked(memory, "memory"), bytes);
    const std::span<std::byte> array = array_of(static_cast<std::byte*>(data), bytes, "data");
    const auto mapped = values.pointer<const std::byte>();
    for_each_piece(values.get_layout(), [&](std::size_t in_array, std::size_t in_buffer, std::size_t size) {
      std::memmove(&array[in_array], &mapped[in_buffer], size);
    });
  });
}

clinfer_status clinfer_memory_write(clinfer_memory* memory, const void* data, int64_t bytes,
                                    clinfer_error** error) {
  return guarded(error, [&] {
    const clinfer::memory& values = of_size(checked(memory, "memory"), bytes);
    clinfer::require(!memory->is_attached, "attached memory is only read; write to the array itself");
    const std::span<const std::byte> array = bytes_of(data, bytes, "data");
    const auto mapped = values.pointer<std::byte>();
    for_each_piece(values.get_layout(), [&](std::size_t in_array, std::size_t in_buffer, std::size_t size) {
      std::memcpy(&mapped[in_buffer], &array[in_array], size);
    });
  });
}

void clinfer_memory_release(clinfer_memory* memory) {
  release(memory);
}
