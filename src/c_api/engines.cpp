#define CL_TARGET_OPENCL_VERSION 120

#include "c_api/handles.hpp"
#include "clinfer/opencl.hpp"

using namespace clinfer::c_api;

struct clinfer_devices : handle<handle_kind::devices> {
  std::vector<clinfer::device_info> value;
  std::vector<clinfer_device_info> infos{};
};

namespace clinfer::c_api {
namespace {

// It refers to the strings of `device`.
clinfer_device_info describe_device(const device_info& device) {
  const char* const other_type = device.type == device_type::cpu ? "cpu" : "accelerator";
  return {device.id.c_str(),
          device.name.c_str(),
          device.vendor.c_str(),
          device.driver.c_str(),
          device.type == device_type::gpu ? "gpu" : other_type,
          device.compute_units,
          static_cast<std::int64_t>(device.global_memory_bytes),
          static_cast<std::int64_t>(device.max_allocation_bytes)};
}

clinfer_engine* make_engine_handle(const engine& device) {
  return new clinfer_engine{{}, device, describe_device(device.get_info())};
}

}  // namespace

bool is_opencl(const engine& device) {
  return device.get_info().id.starts_with("opencl");
}

}  // namespace clinfer::c_api

clinfer_status clinfer_devices_create(clinfer_devices** devices, clinfer_error** error) {
  return guarded(devices, error, [] {
    std::unique_ptr<clinfer_devices> made(new clinfer_devices{{}, clinfer::list_devices().devices});
    for (const clinfer::device_info& each : made->value) made->infos.push_back(describe_device(each));
    return made.release();
  });
}

clinfer_status clinfer_devices_count(const clinfer_devices* devices, int64_t* count, clinfer_error** error) {
  return guarded(count, error, [&] { return std::ssize(checked(devices, "devices").infos); });
}

clinfer_status clinfer_devices_get_info(const clinfer_devices* devices, int64_t index,
                                        const clinfer_device_info** info, clinfer_error** error) {
  return guarded(info, error, [&] { return &item_of(checked(devices, "devices").infos, index); });
}

void clinfer_devices_release(clinfer_devices* devices) {
  release(devices);
}

clinfer_status clinfer_engine_create(const char* device, const clinfer_options* options,
                                     clinfer_engine** engine, clinfer_error** error) {
  return guarded(engine, error, [&] {
    return make_engine_handle(clinfer::engine(device == nullptr ? "" : device, settings_of(options).engine));
  });
}

clinfer_status clinfer_engine_adopt_opencl(void* context, void* device, const clinfer_options* options,
                                           clinfer_engine** engine, clinfer_error** error) {
  return guarded(engine, error, [&] {
    return make_engine_handle(clinfer::adopt_context(static_cast<cl_context>(not_null(context, "context")),
                                                     static_cast<cl_device_id>(not_null(device, "device")),
                                                     settings_of(options).engine));
  });
}

clinfer_status clinfer_engine_get_opencl(const clinfer_engine* engine, void** context, void** device,
                                         clinfer_error** error) {
  if (device != nullptr) *device = nullptr;
  return guarded(context, error, [&] {
    const clinfer::opencl_context found = get_opencl_context(checked(engine, "engine").value);
    *not_null(device, "device") = found.device;
    return found.context;
  });
}

clinfer_status clinfer_engine_get_info(const clinfer_engine* engine, const clinfer_device_info** info,
                                       clinfer_error** error) {
  return guarded(info, error, [&] { return &checked(engine, "engine").info; });
}

clinfer_status clinfer_engine_is_lost(const clinfer_engine* engine, int32_t* is_lost, clinfer_error** error) {
  return guarded(is_lost, error, [&] { return checked(engine, "engine").value.is_lost(); });
}

void clinfer_engine_release(clinfer_engine* engine) {
  release(engine);
}
