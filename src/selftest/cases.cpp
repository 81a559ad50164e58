// Sizes are ragged wherever a family allows that, so that the edges of tiles are checked too.
#include "selftest/cases.hpp"

#include <cmath>
#include <random>
#include <string>
#include <utility>

#include "core/host_tensor.hpp"
#include "kernels/families/families.hpp"

namespace clinfer::selftesting {

// Tensors that are given by their shape alone have the case's type.
class sample_writer {
 public:
  explicit sample_writer(data_types type) : type_(type) {}

  primitive_id input(const layout& description, double low, double high) {
    primitive_id id = made_.description.input(next_id(), description);
    made_.inputs.emplace(id, random(description, low, high));
    return id;
  }
  primitive_id input(const tensor& shape, format order = {}) { return input({type_, order, shape}, -1, 1); }

  primitive_id constant(const layout& description, double low, double high) {
    return made_.description.data(next_id(), random(description, low, high));
  }
  // A sum over all but the first axis keeps the size of its terms.
  primitive_id weights(const tensor& shape) {
    const double bound = std::sqrt(3 * static_cast<double>(shape[0]) / static_cast<double>(shape.count()));
    return constant({type_, shape}, -bound, bound);
  }
  primitive_id weights_in_blocks(std::int64_t rows, std::int64_t depth) {
    const block_dequantize form{.depth = depth};
    return add(form, {constant({data_types::u8, {rows, depth * form.bits / 8}}, 0, 255),
                      constant({type_, {rows, depth / form.block_size}}, -0.02, 0.02)});
  }

  primitive_id add(const primitive& operation, const std::vector<primitive_id>& inputs) {
    return made_.description.add(next_id(), operation, inputs);
  }
  // In this format a GPU needs no launch of its own to write it.
  void output_image(const primitive_id& image) { add(reorder{.format = format::byxf}, {image}); }

  sample finish() && { return std::move(made_); }

 private:
  primitive_id next_id() const { return std::to_string(made_.description.get_nodes().size()); }

  memory random(const layout& description, double low, double high) {
    host_tensor values(description.data_type, description.size);
    const bool is_float = data_type_traits::is_floating_point(values.type());
    for (std::int64_t index = 0; index < values.count(); ++index) {
      const double value = low + (high - low) * std::ldexp(static_cast<double>(generator_()), -32);
      values.set_real(index, is_float ? value : std::round(value));
    }
    memory result = memory::allocate(description);
    const auto bytes = result.pointer<std::byte>();
    write_view(bytes.data(), view_of(description), values);
    return result;
  }

  data_types type_;
  std::mt19937 generator_;
  sample made_;
};

namespace {

using enum data_types;

void element_wise(sample_writer& net) {
  const primitive_id sum = net.add(eltwise{}, {net.input({3, 5, 1031}), net.input({5, 1})});
  net.add(activation{activation_func::gelu}, {sum});
}

void transposition(sample_writer& net) {
  net.add(permute{{0, 2, 1}}, {net.input({2, 67, 131})});
}

// These two share a launch.
void lookups(sample_writer& net) {
  net.add(gather{}, {net.input({50, 24}), net.input({i32, tensor{37}}, 0, 49)});
  net.add(activation{activation_func::tanh}, {net.input(tensor{77})});
}

void softmax_of_rows(sample_writer& net) {
  net.add(softmax{}, {net.input({37, 300})});
}

void long_sum(sample_writer& net) {
  net.add(reduce{reduce_mode::sum_square, {1}}, {net.input({2, 70001})});
}

void normalisation(sample_writer& net) {
  net.output_image(net.add(group_norm{.groups = 3}, {net.input({2, 24, 17, 13}, format::byxf)}));
}

void scattering(sample_writer& net) {
  net.add(scatter{}, {net.input({40, 9}), net.input({i32, {30, 9}}, 0, 39), net.input({30, 9})});
}

void largest_values(sample_writer& net) {
  net.add(top_k{.k = 20}, {net.input({3, 1500})});
}

void running_sum(sample_writer& net) {
  net.add(cumulative_sum{}, {net.input({f32, {3, 1500}}, 0, 1)});
}

void non_zero_places(sample_writer& net) {
  net.add(non_zero{}, {net.input({boolean, tensor{5000}}, 0, 1)});
}

// The temperature is 0, as a draw could fall either way.
void likeliest_token(sample_writer& net) {
  net.add(token_choice{},
          {net.input({2, 3000}), net.input({f32, tensor{2}}, 0, 1), net.input({f32, tensor{1}}, 0, 0),
           net.input({i64, tensor{1}}, 0, 0), net.input({f32, tensor{1}}, 1, 1)});
}

void overlapping_boxes(sample_writer& net) {
  const primitive_id boxes =
      net.add(concatenation{2}, {net.input({f32, {2, 90, 2}}, 0, 1), net.input({f32, {2, 90, 2}}, 1, 2)});
  net.add(box_suppression{}, {boxes, net.input({boolean, {2, 90}}, 0, 1)});
}

void regions(sample_writer& net) {
  const primitive_id corners =
      net.add(concatenation{1}, {net.input({f32, {5, 2}}, 0, 4), net.input({f32, {5, 2}}, 5, 8)});
  net.add(roi_align{.height = 3, .width = 3, .sampling_ratio = 2},
          {net.input({2, 8, 9, 11}), corners, net.input({i32, tensor{5}}, 0, 1)});
}

void lstm(sample_writer& net) {
  constexpr std::int64_t hidden = 128;
  const auto gates = [&](std::int64_t depth) {
    return net.constant({f32, {1, 4 * hidden, depth}}, -0.2, 0.2);
  };
  net.add(recurrent{}, {net.input({5, 3, 8}), gates(8), gates(hidden)});
}

void causal_attention(sample_writer& net) {
  const tensor heads{1, 2, 139, 64};
  net.add(attention{.scale = 0.5F, .causal = true}, {net.input(heads), net.input(heads), net.input(heads)});
}

void one_query(sample_writer& net) {
  const tensor heads{1, 2, 301, 64};
  net.add(attention{.scale = 0.5F}, {net.input({1, 4, 1, 64}), net.input(heads), net.input(heads)});
}

primitive_id convolved(sample_writer& net, const primitive_id& image, const convolution& window,
                       const tensor& filters) {
  const primitive_id sums = net.add(window, {image, net.weights(filters), net.weights(tensor{filters[0]})});
  return net.add(activation{activation_func::relu_negative_slope, 0.5F}, {sums});
}

void max_pooling(sample_writer& net) {
  net.output_image(net.add(pooling{.size = {3, 3}, .stride = {2, 2}, .pad = {1, 1}},
                           {net.input({2, 24, 13, 19}, format::byxf)}));
}

void depthwise(sample_writer& net) {
  net.output_image(
      convolved(net, net.input({2, 24, 13, 19}, format::byxf), {.pad = {1, 1}, .groups = 24}, {24, 1, 3, 3}));
}

void expansion(sample_writer& net) {
  const primitive_id wide = convolved(net, net.input({2, 8, 13, 11}, format::byxf), {}, {72, 8, 1, 1});
  convolved(net, wide, {.pad = {1, 1}, .groups = 72}, {72, 1, 3, 3});
}

void image_convolution(sample_writer& net) {
  net.output_image(convolved(net, net.input({1, 64, 9, 11}, format::byxf), {.pad = {1, 1}}, {64, 64, 3, 3}));
}

void first_layer(sample_writer& net) {
  net.output_image(
      convolved(net, net.input({1, 3, 37, 41}), {.stride = {2, 2}, .pad = {1, 1}}, {32, 3, 3, 3}));
}

void convolution_of_bytes(sample_writer& net) {
  net.output_image(
      net.add(integer_convolution{{.pad = {1, 1}}}, {net.input({u8, format::byxf, {1, 128, 7, 9}}, 0, 255),
                                                     net.constant({i8, {32, 128, 3, 3}}, -128, 127)}));
}

primitive_id multiplied(sample_writer& net, const primitive_id& rows, const primitive_id& weights) {
  return net.add(gemm{.transpose_b = true}, {rows, weights});
}

void matrix_product(sample_writer& net) {
  const primitive_id sums = multiplied(net, net.input({131, 384}), net.weights({96, 384}));
  net.add(eltwise{}, {sums, net.input({131, 96})});
}

void product_of_inputs(sample_writer& net) {
  net.add(activation{activation_func::tanh},
          {net.add(gemm{}, {net.input({2, 37, 24}), net.input({2, 24, 41})})});
}

void three_rows(sample_writer& net) {
  multiplied(net, net.input({3, 512}), net.weights({100, 512}));
}

// It is so small that the launch which a pair saves decides for one.
void two_products(sample_writer& net) {
  const primitive_id hidden = net.add(activation{activation_func::relu},
                                      {multiplied(net, net.input({150, 40}), net.weights({56, 40}))});
  multiplied(net, hidden, net.weights({72, 56}));
}

void norm_and_gate(sample_writer& net) {
  const primitive_id row = net.add(rms_norm{}, {net.input({1, 256})});
  const primitive_id gate =
      net.add(activation{activation_func::swish, 1}, {multiplied(net, row, net.weights({96, 256}))});
  net.add(eltwise{eltwise_mode::prod}, {gate, multiplied(net, row, net.weights({96, 256}))});
}

void row_by_input(sample_writer& net) {
  net.add(gemm{}, {net.input({1, 300}), net.input({300, 70})});
}

void row_by_blocks(sample_writer& net) {
  multiplied(net, net.input({1, 512}), net.weights_in_blocks(96, 512));
}

void rows_by_blocks(sample_writer& net) {
  multiplied(net, net.input({70, 256}), net.weights_in_blocks(96, 256));
}

}  // namespace

sample layer_case::in(data_types type) const {
  sample_writer net(type);
  write(net);
  return std::move(net).finish();
}

const std::vector<layer_case>& layer_cases() {
  using namespace kernels;
  static const std::vector<layer_case> all{
      {"element-wise", element_wise, {&map_family}, {f32, f16, bf16}},
      {"transposition", transposition, {&map_family}},
      {"lookup", lookups, {&map_family}},
      {"softmax", softmax_of_rows, {&reduce_family}, {f32, f16}},
      {"long sum", long_sum, {&reduce_family}},
      {"group norm", normalisation, {&norm_family, &reduce_family}},
      {"scatter", scattering, {&standalone_family}},
      {"top-k", largest_values, {&standalone_family}},
      {"running sum", running_sum, {&standalone_family}},
      {"non-zero", non_zero_places, {&standalone_family}},
      {"token choice", likeliest_token, {&standalone_family}},
      {"box suppression", overlapping_boxes, {&standalone_family}},
      {"regions", regions, {&standalone_family}},
      {"LSTM", lstm, {&recurrence_family}},
      {"causal attention",
       causal_attention,
       {&matrix_attention_family, &portable_attention_family, &cpu_attention_family},
       {f32, f16, bf16}},
      {"one query", one_query, {&few_queries_family}, {f32, f16}},
      {"pooling", max_pooling, {&sliding_window_family}},
      {"depthwise", depthwise, {&sliding_window_family}, {f32, f16}},
      {"1x1 and depthwise", expansion, {&cpu_chained_window_family, &gpu_chained_window_family}, {f32, f16}},
      {"convolution",
       image_convolution,
       {&cpu_family, &winograd_family, &tiled_family, &persistent_family, &library_family},
       {f32, f16, bf16}},
      {"first layer", first_layer, {&first_layer_family}, {f32, f16}},
      {"convolution", convolution_of_bytes, {&cpu_family, &tiled_family, &persistent_family}, {i8}},
      {"matrix product",
       matrix_product,
       {&cpu_family, &tiled_family, &persistent_family},
       {f32, f16},
       {{"tile", "128x128"}, {"split", "2"}}},
      {"product of inputs", product_of_inputs, {&cpu_family, &library_family}},
      {"two products", two_products, {&product_pair_family}, {f16}},
      {"three rows", three_rows, {&few_rows_family}, {f32, f16}},
      {"norm and gate", norm_and_gate, {&few_rows_family, &cpu_few_rows_family}, {f16}},
      {"row by an input", row_by_input, {&matrix_vector_family}},
      {"row by 4 bits", row_by_blocks, {&few_rows_family, &cpu_few_rows_family}, {f16}},
      {"rows by 4 bits", rows_by_blocks, {&tiled_family, &decoded_family}, {f16}},
  };
  return all;
}

}  // namespace clinfer::selftesting
