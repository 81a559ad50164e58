// The handles that more than one part of the C API looks into.
#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "c_api/boundary.hpp"
#include "clinfer/generate.hpp"
#include "clinfer/load.hpp"

namespace clinfer::c_api {

struct settings {
  engine_configuration engine{};
  load_options load{};
  std::vector<primitive_id> outputs{};
  // These go over the options that a .clinfer file brings.
  std::optional<data_types> precision{};
  std::optional<std::string> matrix_core{};
  std::vector<std::string> keep_in_f32{};
  clinfer::tuning tuning{};
  generator_options generator{};
  generate_options generate{};
};

// The defaults for null.
const settings& settings_of(const clinfer_options* options);
build_options build_options_for(const model_package& model, const settings& chosen);

clinfer_type number_of(data_types type);
clinfer_memory* make_handle(const memory& values);
bool is_opencl(const engine& device);

// A move keeps the addresses in `info` valid, as they all lie in the vectors' or the model's storage.
struct port {
  std::vector<dimension> dimensions{};
  std::vector<std::int64_t> shape{};
  std::vector<const char*> symbols{};
  clinfer_port_info info{};
};

}  // namespace clinfer::c_api

struct clinfer_engine : clinfer::c_api::handle<clinfer::c_api::handle_kind::engine> {
  clinfer::engine value;
  clinfer_device_info info;
};

struct clinfer_model : clinfer::c_api::handle<clinfer::c_api::handle_kind::model> {
  clinfer::model_package value;
  std::vector<clinfer::primitive_id> output_ids{};
  std::vector<clinfer::c_api::port> inputs{};
  // Working them out takes a pass over the model, so that waits until someone asks.
  mutable std::vector<clinfer::c_api::port> outputs{};
  mutable std::mutex outputs_mutex{};
};

struct clinfer_memory : clinfer::c_api::handle<clinfer::c_api::handle_kind::memory> {
  clinfer::memory value;
  clinfer::tensor shape;
  clinfer_memory_info info{};
  bool is_attached = false;
};
