// Short ways to call the C API.
#pragma once

#include <gmock/gmock.h>

#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "clinfer/clinfer.h"
#include "clinfer/clinfer.hpp"

namespace clinfer::test::c {

using testing::ElementsAre;
using sizes = std::vector<std::int64_t>;

// It passes for its pointer.
template <class Handle>
struct owned : std::shared_ptr<Handle> {
  using std::shared_ptr<Handle>::shared_ptr;
  operator Handle*() const { return this->get(); }
};

inline void release(clinfer_options* handle) {
  clinfer_options_release(handle);
}
inline void release(clinfer_devices* handle) {
  clinfer_devices_release(handle);
}
inline void release(clinfer_engine* handle) {
  clinfer_engine_release(handle);
}
inline void release(clinfer_model* handle) {
  clinfer_model_release(handle);
}
inline void release(clinfer_program* handle) {
  clinfer_program_release(handle);
}
inline void release(clinfer_network* handle) {
  clinfer_network_release(handle);
}
inline void release(clinfer_run* handle) {
  clinfer_run_release(handle);
}
inline void release(clinfer_memory* handle) {
  clinfer_memory_release(handle);
}
inline void release(clinfer_generator* handle) {
  clinfer_generator_release(handle);
}

// The type of what a function gives: it is written through the last argument but one.
template <class... Parameters>
auto result_type(clinfer_status (*)(Parameters...))
    -> std::remove_pointer_t<std::tuple_element_t<sizeof...(Parameters) - 2, std::tuple<Parameters...>>>;

using outcome = std::pair<clinfer_status, std::string>;

outcome attempt(auto function, const auto&... arguments) {
  clinfer_error* error = nullptr;
  const clinfer_status status = function(arguments..., &error);
  EXPECT_EQ(status == CLINFER_OK, error == nullptr);
  outcome result(status, clinfer_error_message(error));
  clinfer_error_release(error);
  return result;
}

// For a call with a result, which is expected to fail.
outcome attempt_get(auto function, const auto&... arguments) {
  decltype(result_type(function)) result{};
  return attempt(function, arguments..., &result);
}

void call(auto function, const auto&... arguments) {
  if (const auto [status, message] = attempt(function, arguments...); status != CLINFER_OK)
    throw std::runtime_error(message);
}

auto ask(auto function, const auto&... arguments) {
  decltype(result_type(function)) result{};
  call(function, arguments..., &result);
  return result;
}

auto make(auto function, const auto&... arguments) {
  auto* const made = ask(function, arguments...);
  return owned<std::remove_pointer_t<decltype(made)>>(made, [](auto* handle) { release(handle); });
}

inline testing::Matcher<outcome> fails(const std::string& words,
                                       clinfer_status status = CLINFER_INVALID_INPUT) {
  return testing::Pair(status, testing::HasSubstr(words));
}

inline owned<clinfer_options> options_of(
    std::initializer_list<std::pair<std::string, std::string>> settings) {
  auto options = make(clinfer_options_create);
  for (const auto& [name, value] : settings) call(clinfer_options_set, options, name.c_str(), value.c_str());
  return options;
}

inline owned<clinfer_engine> open_engine(const clinfer_options* options = nullptr) {
  return make(clinfer_engine_create, nullptr, options);
}

inline owned<clinfer_model> model_of(const model_package& model, const clinfer_options* options = nullptr) {
  const std::vector<std::byte> file = serialize(model);
  return make(clinfer_model_load_bytes, "clinfer", file.data(), std::ssize(file), nullptr, 0, options);
}

inline owned<clinfer_network> network_of(const clinfer_engine* device, const clinfer_model* model,
                                         const clinfer_options* options = nullptr, void* queue = nullptr) {
  return make(clinfer_network_create, make(clinfer_program_create, device, model, options), queue);
}

inline owned<clinfer_memory> floats_on(const clinfer_engine* device, const sizes& shape,
                                       const std::vector<float>& values) {
  auto made = make(clinfer_memory_create, device, CLINFER_F32, shape.data(), std::ssize(shape));
  call(clinfer_memory_write, made, values.data(), 4 * std::ssize(values));
  return made;
}

template <class T = float>
std::vector<T> contents(const clinfer_memory* source) {
  const std::int64_t bytes = ask(clinfer_memory_get_info, source)->bytes;
  std::vector<T> values(static_cast<std::size_t>(bytes) / sizeof(T));
  call(clinfer_memory_read, source, values.data(), bytes);
  return values;
}

sizes shape_in(const auto* info) {
  return {info->shape, info->shape + info->rank};
}

inline owned<clinfer_memory> run_for_y(clinfer_network* runner, const clinfer_memory* x) {
  call(clinfer_network_set_input, runner, "x", x);
  return make(clinfer_run_get_output, make(clinfer_network_run, runner), "y");
}

// y = x * x, for any batch.
inline topology squares() {
  topology net;
  net.add("y", eltwise{eltwise_mode::prod}, {net.input("x", {data_types::f32, {"batch", 2}}), "x"});
  return net;
}

}  // namespace clinfer::test::c
