#include <map>

#include "c_api/handles.hpp"

using namespace clinfer::c_api;

struct clinfer_program : handle<handle_kind::program> {
  clinfer::program value;
};

struct clinfer_network : handle<handle_kind::network> {
  clinfer::network value;
  std::atomic_flag is_busy{};
};

struct clinfer_run : handle<handle_kind::run> {
  std::map<clinfer::primitive_id, clinfer::network_output> outputs;
};

namespace clinfer::c_api {
namespace {

std::optional<native_queue> queue_for(const engine& device, void* queue) {
  if (queue == nullptr) return std::nullopt;
  if (is_opencl(device)) return static_cast<_cl_command_queue*>(queue);
  if (device.get_info().id.starts_with("cuda")) return static_cast<CUstream_st*>(queue);
  return static_cast<ihipStream_t*>(queue);
}

// All outputs share it.
event end_of(const clinfer_run& run) {
  require<unsupported>(!run.outputs.empty(), "the model has no output to wait for");
  return run.outputs.begin()->second.get_event();
}

const network_output& output_named(const clinfer_run* run, const char* name) {
  const auto found = checked(run, "run").outputs.find(not_null(name, "name"));
  require(found != run->outputs.end(), "there is no output \"{}\"", name);
  return found->second;
}

std::vector<memory> tensors_in(const network_output& output) {
  output.get_event().wait();
  if (output.is_absent()) return {};
  return output.is_sequence() ? output.get_sequence() : std::vector{output.get_memory()};
}

}  // namespace
}  // namespace clinfer::c_api

clinfer_status clinfer_program_create(const clinfer_engine* engine, const clinfer_model* model,
                                      const clinfer_options* options, clinfer_program** program,
                                      clinfer_error** error) {
  return guarded(program, error, [&] {
    const clinfer::engine& device = checked(engine, "engine").value;
    const clinfer::model_package& source = checked(model, "model").value;
    return new clinfer_program{{},
                               {device, source.description, build_options_for(source, settings_of(options))}};
  });
}

void clinfer_program_release(clinfer_program* program) {
  release(program);
}

clinfer_status clinfer_network_create(const clinfer_program* program, void* queue, clinfer_network** network,
                                      clinfer_error** error) {
  return guarded(network, error, [&] {
    const clinfer::program& compiled = checked(program, "program").value;
    return new clinfer_network{
        {}, clinfer::network(compiled, {.queue = queue_for(compiled.get_engine(), queue)})};
  });
}

clinfer_status clinfer_network_set_input(clinfer_network* network, const char* name,
                                         const clinfer_memory* memory, clinfer_error** error) {
  return guarded(error, [&] {
    exclusive(network, "network")
        ->value.set_input_data(not_null(name, "name"), checked(memory, "memory").value);
  });
}

clinfer_status clinfer_network_set_input_sequence(clinfer_network* network, const char* name,
                                                  const clinfer_memory* const* tensors, int64_t count,
                                                  clinfer_error** error) {
  return guarded(error, [&] {
    std::vector<clinfer::memory> values;
    for (const clinfer_memory* each : array_of(tensors, count, "tensors"))
      values.push_back(checked(each, "tensors").value);
    exclusive(network, "network")->value.set_input_sequence(not_null(name, "name"), values);
  });
}

clinfer_status clinfer_network_reset_input(clinfer_network* network, const char* name,
                                           clinfer_error** error) {
  return guarded(error,
                 [&] { exclusive(network, "network")->value.reset_input_data(not_null(name, "name")); });
}

clinfer_status clinfer_network_set_output(clinfer_network* network, const char* name, clinfer_memory* memory,
                                          clinfer_error** error) {
  return guarded(error, [&] {
    exclusive(network, "network")
        ->value.set_output_memory(not_null(name, "name"), checked(memory, "memory").value);
  });
}

clinfer_status clinfer_network_reset_output(clinfer_network* network, const char* name,
                                            clinfer_error** error) {
  return guarded(error,
                 [&] { exclusive(network, "network")->value.reset_output_memory(not_null(name, "name")); });
}

clinfer_status clinfer_network_reset_state(clinfer_network* network, clinfer_error** error) {
  return guarded(error, [&] { exclusive(network, "network")->value.reset_state(); });
}

clinfer_status clinfer_network_prepare(clinfer_network* network, clinfer_error** error) {
  return guarded(error, [&] { exclusive(network, "network")->value.prepare(); });
}

clinfer_status clinfer_network_run(clinfer_network* network, clinfer_run** run, clinfer_error** error) {
  return guarded(run, error, [&] {
    clinfer_run started{{}, exclusive(network, "network")->value.execute()};
    end_of(started).wait();
    return new clinfer_run(std::move(started));
  });
}

clinfer_status clinfer_network_start(clinfer_network* network, clinfer_run** run, clinfer_error** error) {
  return guarded(run, error,
                 [&] { return new clinfer_run{{}, exclusive(network, "network")->value.execute()}; });
}

void clinfer_network_release(clinfer_network* network) {
  release(network);
}

clinfer_status clinfer_run_is_complete(const clinfer_run* run, int32_t* is_complete, clinfer_error** error) {
  return guarded(is_complete, error, [&] { return end_of(checked(run, "run")).is_complete(); });
}

clinfer_status clinfer_run_wait(const clinfer_run* run, clinfer_error** error) {
  return guarded(error, [&] { end_of(checked(run, "run")).wait(); });
}

clinfer_status clinfer_run_get_output(const clinfer_run* run, const char* name, clinfer_memory** memory,
                                      clinfer_error** error) {
  return guarded(memory, error, [&] { return make_handle(output_named(run, name).get_memory()); });
}

clinfer_status clinfer_run_count_tensors(const clinfer_run* run, const char* name, int64_t* count,
                                         clinfer_error** error) {
  return guarded(count, error, [&] { return std::ssize(tensors_in(output_named(run, name))); });
}

clinfer_status clinfer_run_get_tensor(const clinfer_run* run, const char* name, int64_t index,
                                      clinfer_memory** memory, clinfer_error** error) {
  return guarded(memory, error, [&] {
    const std::vector<clinfer::memory> tensors = tensors_in(output_named(run, name));
    return make_handle(item_of(tensors, index));
  });
}

void clinfer_run_release(clinfer_run* run) {
  release(run);
}
