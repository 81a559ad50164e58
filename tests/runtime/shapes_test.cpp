// One program for many shapes.
#include <set>

#include "core/memory_state.hpp"
#include "runtime/network_state.hpp"
#include "support/harness.hpp"

namespace clinfer::test {
namespace {

using detail::access;
using kernels::matrix_core;

// A layer of MiniLM's sizes after its embedding, with a mask.
test_case encoder() {
  constexpr std::int64_t width = 384;
  test_case net;
  const auto zeros = [&](const tensor& shape) { return net.constant(host_tensor(f32, shape)); };
  const auto linear = [&](const primitive_id& x, std::int64_t inputs, std::int64_t outputs) {
    return net.add(eltwise_mode::sum, {net.add(gemm{}, {x, zeros({inputs, outputs})}), zeros({outputs})});
  };
  const auto norm = [&](const primitive_id& x, const primitive_id& residual) {
    return net.add(layer_norm{}, {net.add(eltwise_mode::sum, {x, residual}), zeros({width}), zeros({width})});
  };
  const auto tokens = net.input(host_tensor(i64, {1, 1}));
  const auto mask = net.input(host_tensor(boolean, {1, 1, 1, 1}));
  const auto x = net.add(layer_norm{}, {net.add(gather{}, {zeros({10, width}), tokens})});
  const auto heads = [&] {
    return net.add(permute{{0, 2, 1, 3}}, {net.add(reshape{{0, 0, 12, -1}}, {linear(x, width, width)})});
  };
  const auto sums = net.add(attention{}, {heads(), heads(), heads(), mask});
  const auto rows = net.add(reshape{{0, 0, -1}}, {net.add(permute{{0, 2, 1, 3}}, {sums})});
  const auto attended = norm(linear(rows, width, width), x);
  norm(linear(net.add(activation_func::gelu, linear(attended, width, 4 * width)), 4 * width, width),
       attended);
  return net;
}

// For each length from 1 to 256 that needs new kernels, their names.
std::map<std::int64_t, std::vector<std::string>> builds(const kernels::selector& choices,
                                                        data_types precision) {
  const passes::target device = target_of(choices.device, precision);
  const test_case net = encoder();
  const std::vector<primitive_id> output_ids = net.description().get_output_ids();
  const std::vector<passes::plan_output> outputs{{output_ids.at(0)}};
  std::vector<passes::packed_weights> weights;
  const auto keep = [&](const passes::packed_weights& packed, std::span<const std::byte>) {
    weights.push_back(packed);
    return weights.size() - 1;
  };
  const graph program = passes::compile_program(from_topology(net.description(), output_ids), device, keep);

  std::set<std::string> sources;
  std::map<std::int64_t, std::vector<std::string>> built;
  for (std::int64_t length = 1; length <= 256; ++length) {
    const std::vector<passes::plan_input> inputs{{{i64, {1, length}}}, {{boolean, {1, 1, 1, length}}}};
    const passes::plan_request request{device, weights, inputs, outputs};
    for (const step& work :
         passes::compile_schedule(passes::compile_graph(program, request), request).steps) {
      for (const kernels::named_launch& each : kernels::lower(work, choices).launches) {
        if (sources.insert(std::get<kernel_launch>(each.work).source.text).second)
          built[length].push_back(each.name);
      }
    }
  }
  return built;
}

TEST(AnyLength, SeldomBuildsKernelsForACpu) {
  device_caps device = plain_gpu();
  device.info.type = device_type::cpu;
  device.info.compute_units = 8;
  device.vector_width = 16;
  device.info.matrix_cores = matrix_cores_of(device);
  EXPECT_THAT(builds({device, {matrix_core::cpu}}, f32), testing::SizeIs(testing::Le(10)));
}

TEST(AnyLength, SeldomBuildsKernelsForHopper) {
  EXPECT_THAT(builds({hopper(), {matrix_core::wgmma, matrix_core::mma, matrix_core::portable}}, f16),
              testing::SizeIs(testing::Le(10)));
}

TEST(AnyLength, MemoryLevelsOff) {
  // Each length folds a constant of its own.
  test_case values;
  topology net;
  const auto x = net.input("x", {f32, {"length", 16}});
  const auto zero = net.data("zero", to_memory(of(i64, {}, {0})));
  const auto length = net.add("length", gather{}, {net.add("shape", shape_of{}, {x}), zero});
  const auto places =
      net.add("places", range{}, {zero, length, net.data("one", to_memory(of(i64, {}, {1})))});
  const auto positions =
      net.add("positions", gather{}, {net.data("table", to_memory(values.random(f32, {256, 16}))), places});
  net.add("y", cumulative_sum{}, {net.add("sum", eltwise{}, {x, positions})});

  for (const engine& device : engines()) {
    network run(device, net);
    std::vector<std::weak_ptr<backend::buffer>> seen;
    const auto bytes_after_all_lengths = [&] {
      for (std::int64_t size = 1; size <= 256; ++size) {
        run.set_input_data(x, to_memory(host_tensor(f32, {size, 16})));
        run.execute().at("y").get_memory();
        for (const backend::binding& slot : access::state(run)->bindings) seen.emplace_back(slot.storage);
      }
      std::set<std::shared_ptr<backend::buffer>> alive;
      for (const auto& buffer : seen) alive.insert(buffer.lock());
      std::size_t bytes = 0;
      for (const auto& buffer : alive) bytes += buffer ? buffer->size() : 0;
      return bytes;
    };
    const std::size_t first = bytes_after_all_lengths();
    EXPECT_LE(first, sizeof(float) * 40 * 256 * 16);
    EXPECT_EQ(bytes_after_all_lengths(), first);
  }
}

}  // namespace
}  // namespace clinfer::test
