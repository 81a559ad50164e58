// An open device.
#include <array>

#include "backends/nvidia/driver_compiler.hpp"
#include "backends/opencl/events.hpp"
#include "backends/opencl/objects.hpp"
#include "backends/opencl/opencl.hpp"
#include "backends/opencl/pocl.hpp"
#include "backends/opencl/pocl_code.hpp"
#include "backends/opencl/pocl_threads.hpp"
#include "core/errors.hpp"
#include "os/environment.hpp"

namespace clinfer::backend::opencl {
namespace {

owned<cl_context> make_context(cl_device_id id, const std::string& name) {
  auto* const platform = query<cl_platform_id>(clGetDeviceInfo, id, CL_DEVICE_PLATFORM);
  const std::array<cl_context_properties, 3> properties{CL_CONTEXT_PLATFORM,
                                                        reinterpret_cast<cl_context_properties>(platform), 0};
  return create("open " + name, clCreateContext, properties.data(), 1, &id, nullptr, nullptr);
}

std::string build_options_for(cl_device_id id) {
  const auto arithmetic = query<cl_device_fp_config>(clGetDeviceInfo, id, CL_DEVICE_SINGLE_FP_CONFIG);
  std::string options = build_options((arithmetic & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0);
  if (is_pocl(query<cl_platform_id>(clGetDeviceInfo, id, CL_DEVICE_PLATFORM)))
    options += pocl_assembly_option(query<std::string>(clGetDeviceInfo, id, CL_DRIVER_VERSION));
  return options;
}

class opencl_device final : public device {
 public:
  explicit opencl_device(std::shared_ptr<const connection> opened) : connection_(std::move(opened)) {}

  const device_caps& caps() const override { return connection_->caps; }

  std::string identity() const override {
    auto* const platform = query<cl_platform_id>(clGetDeviceInfo, connection_->device, CL_DEVICE_PLATFORM);
    return fmt::format("{}; driver {}; {}; {}; {}; {}", caps().info.name, caps().info.driver,
                       caps().info.vendor,
                       query<std::string>(clGetPlatformInfo, platform, CL_PLATFORM_VERSION),
                       query<std::string>(clGetDeviceInfo, connection_->device, CL_DEVICE_VERSION),
                       connection_->build_options);
  }

  std::shared_ptr<buffer> allocate(std::size_t bytes) override {
    return std::make_shared<opencl_buffer>(connection_, bytes);
  }

  std::shared_ptr<const kernel> compile(const kernel_source& source) override {
    return compile_kernel(connection_, source);
  }

  std::shared_ptr<const kernel> load(const std::string& entry, std::string_view binary) override {
    return load_kernel(connection_, entry, binary);
  }

  std::optional<builder_recipe> builder() const override {
    if (caps().ptx_architecture != 0)
      return nvidia::compiler_recipe(caps().ptx_architecture, connection_->build_options);
    if (!connection_->is_pocl || !caps().is_cpu()) return std::nullopt;
    return builder_recipe{{"pocl", identity()}, std::uint64_t{400} << 20U, true};
  }

  kernel_finisher start_finishing() override {
    return caps().ptx_architecture != 0 ? start_assembling(connection_) : device::start_finishing();
  }

  std::unique_ptr<queue> make_queue(bool profiling) override {
    return opencl::make_queue(connection_, profiling);
  }

  std::shared_ptr<buffer> adopt(native_buffer given, std::size_t bytes) override {
    return std::make_shared<opencl_buffer>(connection_, bytes, given);
  }

  std::shared_ptr<event> adopt(native_event given) override { return adopt_event(*connection_, given); }

  std::unique_ptr<queue> adopt(native_queue given, bool profiling) override {
    return adopt_queue(connection_, given, profiling);
  }

  const connection& opened() const { return *connection_; }

  // PoCL skips its own declarations if their header's guard is set; see dialect/opencl_builtins.cl. It prints
  // when a build fails, so this is for a builder process.
  std::shared_ptr<const opencl_kernel> compile_with_few_builtins(const kernel_source& source) const try {
    return compile_kernel(connection_, source, " -D_OPENCL_H_ -DDECLARES_BUILTINS");
  } catch (const kernel_refused&) {
    return compile_kernel(connection_, source);
  }

 private:
  std::shared_ptr<const connection> connection_;
};

}  // namespace

std::string build_options(bool divides_exactly) {
  // Without -w, some drivers print the number of warnings. Without the last, x / x can be just under 1, which
  // a floor or a conversion turns into 0.
  return fmt::format("-cl-std=CL1.2 -w{}", divides_exactly ? " -cl-fp32-correctly-rounded-divide-sqrt" : "");
}

source_compiler open_pocl_compiler(std::span<const std::string> arguments) {
  require(arguments.size() == 1, "PoCL takes a device's identity");
  for (const device_caps& each : discover().devices) {
    if (!each.is_cpu()) continue;
    const auto opened = std::static_pointer_cast<opencl_device>(open(each));
    if (opened->identity() != arguments.front()) continue;
    return [opened](const kernel_source& source) {
      const auto code = opened->compile_with_few_builtins(source);
      ask_pocl_for_launch_code(code->required_group_size());
      return code->binary();
    };
  }
  fail<device_error>("there is no device {}", arguments.front());
}

void connection::require_room_to_build() const {
  if (!is_pocl) return;
  require_pocl_folder();
  require_pocl_memory("build a kernel");
}

std::shared_ptr<device> make_device(cl_device_id id, device_caps caps, cl_context given) {
  auto context = given != nullptr ? retained(clRetainContext, given) : make_context(id, caps.info.id);
  auto mapping_queue = create("create a queue", clCreateCommandQueue, context.get(), id, 0);
  auto* const platform = query<cl_platform_id>(clGetDeviceInfo, id, CL_DEVICE_PLATFORM);
  // An application that brings its own context also sees to the driver's threads.
  const bool has_threads = given == nullptr && caps.is_cpu() && is_pocl(platform) &&
                           spread_pocl_threads(context.get(), id, caps.info.compute_units);
  owned<cl_command_queue> helpers_queue;
  if (has_threads && os::environment("CLINFER_PLAIN_LAUNCHES").empty() &&
      has_known_pocl_code(query<std::string>(clGetDeviceInfo, id, CL_DRIVER_VERSION))) {
    helpers_queue = create("create a queue", clCreateCommandQueue, context.get(), id,
                           CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
  }
  return std::make_shared<opencl_device>(std::make_shared<connection>(
      connection{id, std::move(caps), std::move(context), std::move(mapping_queue), build_options_for(id),
                 is_pocl(platform), std::move(helpers_queue)}));
}

opencl_context context_of(const device& any) {
  const auto* own = dynamic_cast<const opencl_device*>(&any);
  require(own != nullptr, "{} is no OpenCL device", any.caps().info.id);
  return {own->opened().context.get(), own->opened().device};
}

}  // namespace clinfer::backend::opencl
