#include "clinfer/load.hpp"
#include "clinfer/saved_model.hpp"
#include "fuzz/seeds.hpp"

namespace clinfer::test::fuzz {
namespace {

using enum data_types;

std::string as_file(const model_package& model) {
  const std::vector<std::byte> bytes = serialize(model);
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

topology single(const primitive& operation, const std::vector<input_layout>& operands) {
  topology network;
  std::vector<primitive_id> inputs;
  inputs.reserve(operands.size());
  for (const input_layout& each : operands)
    inputs.push_back(network.input(std::to_string(inputs.size()), each));
  network.add("y", operation, inputs);
  return network;
}

input_layout floats(const tensor& shape) {
  return layout(f32, shape);
}

// What no importer yields.
std::vector<topology> built_by_hand() {
  const input_layout x = floats({1, 4, 4, 4});
  const padding margins({0, 0, 1, 1}, {0, 0, 1, 2});
  return {
      single(activation_grad{activation_func::relu}, {x, x}),
      single(gated_activation{.axis = 1}, {x}),
      single(reorder{f16, format::byxf, margins}, {{f32, format::b_fs_yx_fsv16, {1, 4, 4, 4}, margins}}),
      single(average_unpooling{.size = {2, 2}, .stride = {2, 1}, .pad = {1, 0}, .output_padding = {1, 0}},
             {x}),
      single(attention{.causal = true, .causal_offset = 1}, {x, x, x}),
      single(fully_connected{}, {x, floats({2, 64}), floats({2})}),
      single(embedding{}, {layout(i32, tensor{3}), floats({5, 2})}),
      single(split{.axis = 1, .part = 1, .parts = 3}, {x}),
      single(roi_pooling{roi_mode::average, 2, 2, 0.5F, true}, {x, floats({2, 5})}),
      single(box_suppression{.iou_threshold = 0.4F, .limit = 2},
             {floats({1, 3, 4}), layout(boolean, tensor{1, 3})}),
      single(prior_box{.min_sizes = {2}, .max_sizes = {4}, .aspect_ratios = {2}}, {x, x}),
      single(detection_output{.classes = 3, .keep_top_k = 5, .top_k = 2},
             {floats({1, 8}), floats({1, 6}), floats({1, 2, 8})}),
      single(proposal{.ratios = {1, 2}, .scales = {2}, .pre_nms_top_k = 9, .post_nms_top_k = 3},
             {x, floats({1, 8, 4, 4}), floats({1, 3})}),
      single(custom{"kernel void f() {}", "f", f16, tensor{8}, {8}, {4}}, {x}),
  };
}

model_package with_settings() {
  model_package model{single(softmax{}, {{f16, {"batch", 3}}})};
  model.options.precision = f16;
  model.options.outputs = {"y"};
  model.options.binaries.kernels["key"] = "binary";
  model.input_shapes["0"] = {2, 3};
  model.detection = {.classes = 3, .letterbox = true, .distance_exponent = 0.6F};
  return model;
}

}  // namespace

std::string saved_form(const topology& network) {
  return as_file({network});
}

std::vector<std::string> saved_seeds() {
  std::vector<std::string> seeds{as_file(with_settings())};
  for (const topology& network : built_by_hand()) seeds.push_back(saved_form(network));
  for (const std::string& model : onnx_seeds()) {
    seeds.push_back(saved_form(load_onnx(std::as_bytes(std::span(model)))));
  }
  return seeds;
}

}  // namespace clinfer::test::fuzz
