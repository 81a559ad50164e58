#include "targets/networks.hpp"

#include "support/quantised.hpp"

namespace clinfer::test {
namespace {

primitive_id zeros(test_case& net, const tensor& shape) {
  return net.constant(host_tensor(f32, shape));
}

}  // namespace

test_case resnet50(std::int64_t batch) {
  test_case net;
  const auto convolve = [&](const primitive_id& input, std::int64_t from, std::int64_t to, std::int64_t size,
                            std::int64_t stride) {
    return net.add(convolution{.stride = {stride, stride}, .pad = {size / 2, size / 2}},
                   {input, zeros(net, {to, from, size, size}), net.constant(tensor{to})});
  };
  const auto relu = [&](const primitive_id& input) { return net.add(activation_func::relu, input); };
  primitive_id last = relu(convolve(net.input(host_tensor(f32, {batch, 3, 224, 224})), 3, 64, 7, 2));
  last = net.add(pooling{.mode = pooling_mode::max, .size = {3, 3}, .stride = {2, 2}, .pad = {1, 1}}, {last});
  std::int64_t features = 64;
  for (const std::int64_t width : {64, 128, 256, 512}) {
    for (const bool is_first : {true, false}) {
      const std::int64_t stride = is_first && width > 64 ? 2 : 1;
      const primitive_id narrow =
          relu(convolve(relu(convolve(last, features, width, 1, 1)), width, width, 3, stride));
      const primitive_id shortcut = is_first ? convolve(last, features, 4 * width, 1, stride) : last;
      last = relu(net.add(eltwise_mode::sum, {convolve(narrow, width, 4 * width, 1, 1), shortcut}));
      features = 4 * width;
    }
  }
  last = net.add(reshape{{batch, features}}, {net.add(reduce{reduce_mode::mean, {2, 3}}, {last})});
  net.add(gemm{}, {last, zeros(net, {features, 1000}), net.constant(tensor{1000})});
  return net;
}

test_case quantised_block() {
  test_case net;
  const auto data = quantised_input(net, {8, 64, 28, 28}, {u8, 0x1p-7, 9}, format::byxf);
  const auto sums = net.add(convolution{.pad = {1, 1}},
                            {data, quantised_weights(net, {64, 64, 3, 3}), exact_bias(net, 64)});
  to_quantised(net, net.add(eltwise_mode::sum, {sums, data}), {});
  return net;
}

test_case other_kernels() {
  test_case net;
  net.add(convolution{.pad = {1, 1}, .groups = 32}, {net.input({1, 32, 14, 14}), net.weights({32, 1, 3, 3})});
  const auto data = net.input({2, 9});
  const auto indices = net.input(host_tensor(i32, {2, 9}));
  net.add(scatter{}, {data, indices, data});
  net.add(scatter{0, scatter_mode::max}, {data, indices, data});
  net.add(top_k{}, {data});
  net.add(cumulative_sum{}, {data});
  net.add(non_zero{}, {data});
  const auto setting = net.input(tensor{1});
  net.add(token_choice{}, {data, net.input(tensor{2}), setting, net.input(host_tensor(i64, {1})), setting});
  net.add(reorder{bf16}, {net.add(activation_func::tanh, net.input(tensor{9}))});
  net.add(recurrent{}, {net.input({3, 2, 8}), net.constant({1, 128, 8}), net.constant({1, 128, 32})});
  net.add(box_suppression{}, {net.input({2, 9, 4}), net.input(host_tensor(boolean, {2, 9}))});
  const auto image = net.input({1, 8, 3, 3});
  net.add(roi_pooling{}, {image, net.input({2, 5})});
  net.add(roi_align{}, {image, net.input({2, 4}), net.input(host_tensor(i32, {2}))});
  return net;
}

test_case bert_base(std::int64_t batch) {
  constexpr std::int64_t tokens = 128;
  constexpr std::int64_t width = 768;
  test_case net;
  const auto dense = [&](const primitive_id& input, std::int64_t from, std::int64_t to) {
    return net.add(gemm{}, {input, zeros(net, {from, to}), net.constant(tensor{to})});
  };
  const auto normalised_sum = [&](const primitive_id& left, const primitive_id& right) {
    return net.add(layer_norm{}, {net.add(eltwise_mode::sum, {left, right}), net.constant(tensor{width}),
                                  net.constant(tensor{width})});
  };
  const primitive_id words =
      net.add(gather{}, {zeros(net, {1000, width}), net.input(host_tensor(i64, {batch, tokens}))});
  const primitive_id embedded = normalised_sum(words, net.constant({tokens, width}));
  const auto heads = [&](const std::vector<std::int64_t>& order) {
    return net.add(permute{order},
                   {net.add(reshape{{batch, tokens, 12, 64}}, {dense(embedded, width, width)})});
  };
  const primitive_id scores = net.add(gemm{}, {heads({0, 2, 1, 3}), heads({0, 2, 3, 1})});
  const primitive_id masked = net.add(eltwise_mode::sum, {scores, net.input({batch, 1, 1, tokens})});
  const primitive_id mixed = net.add(gemm{}, {net.add(softmax{}, {masked}), heads({0, 2, 1, 3})});
  const primitive_id joined =
      net.add(reshape{{batch, tokens, width}}, {net.add(permute{{0, 2, 1, 3}}, {mixed})});
  const primitive_id attended = normalised_sum(dense(joined, width, width), embedded);
  normalised_sum(dense(net.add(activation_func::gelu, dense(attended, width, 4 * width)), 4 * width, width),
                 attended);
  return net;
}

}  // namespace clinfer::test
