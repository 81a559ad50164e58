// A model for each operation that has a translator of its own.
#include <algorithm>
#include <variant>

#include "fuzz/seeds.hpp"
#include "import/openvino_writer.hpp"

namespace clinfer::test::fuzz {
namespace {

using list = std::vector<std::int64_t>;
using reals = std::vector<float>;

// Floats of this shape: a parameter in one seed, and a constant in another.
struct data {
  tensor shape;
};
struct scalar {
  std::int64_t number;
};
using operand = std::variant<data, list, reals, scalar>;

struct operation {
  std::string type;
  int opset;
  std::string attributes;  // With single quotes.
  std::vector<operand> operands;
  int outputs = 1;
};

int add_operand(ir_writer& model, const operand& given, bool is_constant) {
  if (const auto* numbers = std::get_if<list>(&given)) return model.constant("i64", *numbers);
  if (const auto* numbers = std::get_if<reals>(&given)) return model.constant("f32", *numbers);
  if (const auto* one = std::get_if<scalar>(&given)) return model.constant("i64", list{one->number}, "");
  const tensor& shape = std::get<data>(given).shape;
  std::string sizes = shape.to_string();
  std::ranges::replace(sizes, 'x', ',');
  const int layer = is_constant
                        ? model.constant("f32", reals(static_cast<std::size_t>(shape.count()), 0.5F), sizes)
                        : model.parameter(sizes);
  for (const std::int64_t size : shape) model.declare(layer, size);
  return layer;
}

std::vector<operation> operations() {
  const data x{{1, 4, 4, 4}};
  const data row{{4}};
  const data matrix{{4, 4}};
  const std::string window = "strides='2,1' dilations='1,1' pads_begin='1,0' pads_end='0,1' ";
  const std::string pool = "strides='2,1' pads_begin='1,0' pads_end='0,1' kernel='3,2' rounding_type='ceil' ";
  return {
      {"AdaptiveAvgPool", 8, "", {x, list{3, 2}}},
      {"Add", 1, "auto_broadcast='numpy'", {x, data{{1, 1, 4}}}},
      {"AvgPool", 1, pool + "exclude-pad='false'", {x}},
      {"BatchNormInference", 5, "epsilon='0.1'", {x, row, row, row, row}},
      {"BitwiseXor", 13, "", {list{1, 2}, list{3}}},
      {"Broadcast", 3, "mode='explicit'", {row, list{2, 4}, list{1}}},
      {"Clamp", 1, "min='-1.5' max='2'", {list{1, 5}}},
      {"Concat", 1, "axis='1'", {x, x}},
      {"Convert", 1, "destination_type='u8'", {row}},
      {"Convolution", 1, window + "auto_pad='explicit'", {x, data{{2, 4, 2, 2}}}},
      {"ConvolutionBackpropData", 1, window + "auto_pad='same_upper'", {x, data{{4, 1, 2, 2}}, list{8, 4}}},
      {"CumSum", 3, "exclusive='1' reverse='0'", {matrix, scalar{1}}},
      {"DepthToSpace", 1, "mode='depth_first' block_size='2'", {x}},
      {"DetectionOutput",
       8,
       "keep_top_k='3' top_k='2' nms_threshold='0.4' normalized='1' clip_after_nms='1' "
       "background_label_id='0'",
       {data{{1, 8}}, data{{1, 6}}, data{{1, 2, 8}}}},
      {"Divide", 1, "m_pythondiv='true'", {list{-7, 7}, list{2, -1}}},
      {"Einsum", 7, "equation='...a,aa->...'", {x, matrix}},
      {"Gather", 8, "batch_dims='0'", {matrix, list{1, -1}, scalar{1}}},
      {"GatherElements", 6, "axis='0'", {row, list{1, 2}}},
      {"GatherND", 8, "batch_dims='0'", {x, list{0, 2}}},
      {"Gelu", 7, "approximation_mode='tanh'", {row}},
      {"GridSample",
       9,
       "mode='bicubic' padding_mode='reflection' align_corners='1'",
       {x, data{{1, 1, 2, 2}}}},
      {"GroupConvolution", 1, window, {x, data{{2, 1, 2, 2, 2}}}},
      {"GroupConvolutionBackpropData", 1, window + "output_padding='1,0'", {x, data{{2, 2, 1, 2, 2}}}},
      {"GroupNormalization", 12, "num_groups='2' epsilon='0.1'", {x, row, row}},
      {"Interpolate", 1, "mode='linear' axes='2,3' align_corners='0' pads_begin='0'", {x, list{3, 5}}},
      {"Interpolate",
       11,
       "mode='nearest' shape_calculation_mode='scales' nearest_mode='simple'",
       {x, reals{2, 0.75}, list{2, 3}}},
      {"LRN", 1, "size='3' bias='1' alpha='0.5' beta='0.75'", {x, list{2, 3}}},
      {"MVN", 2, "across_channels='1' eps='0.1'", {x}},
      {"MVN", 6, "eps='0.1' eps_mode='outside_sqrt'", {x, list{-1}}},
      {"MatMul", 1, "transpose_a='0' transpose_b='1'", {x, matrix}},
      {"MaxPool", 8, pool + "axis='0' dilations='1,1'", {x}, 2},
      {"NonMaxSuppression",
       9,
       "sort_result_descending='0'",
       {data{{1, 3, 4}}, data{{1, 2, 3}}, scalar{2}, reals{0.5}, reals{0.1F}},
       3},
      {"NormalizeL2", 1, "eps='0.1' eps_mode='max'", {x, list{1}}},
      {"OneHot", 1, "axis='0'", {list{2, 0}, scalar{3}, reals{1}, reals{0}}},
      {"PReLU", 1, "", {x, row}},
      {"Pad", 12, "pad_mode='reflect'", {matrix, list{2, -1}, list{0, 3}}},
      {"Power", 1, "", {list{2, -3}, list{5, 2}}},
      {"PriorBox",
       8,
       "min_size='2' max_size='4' aspect_ratio='2,3' flip='1' step='4' offset='0.5'",
       {list{2, 3}, list{8, 12}}},
      {"PriorBoxClustered", 1, "width='2,3' height='3,2' offset='0.5' step='0'", {list{2, 3}, list{8, 12}}},
      {"ROIAlign",
       9,
       "pooled_h='2' pooled_w='1' spatial_scale='1' sampling_ratio='0'",
       {x, data{{1, 4}}, list{0}}},
      {"Range", 4, "output_type='i32'", {scalar{1}, scalar{8}, scalar{3}}},
      {"ReduceMean", 1, "keep_dims='0'", {x, list{1, -1}}},
      {"RegionYolo", 1, "num='1' coords='2' classes='1' do_softmax='1' axis='1' end_axis='3'", {x}},
      {"Reshape", 1, "special_zero='1'", {x, list{0, -1, 2}}},
      {"Roll", 7, "", {matrix, list{1, -5}, list{0, 1}}},
      {"Round", 5, "mode='half_away_from_zero'", {row}},
      {"ScaledDotProductAttention", 13, "causal='0'", {x, x, x, matrix, reals{0.5}}},
      {"ScatterElementsUpdate", 12, "reduction='sum'", {row, list{1, 1}, reals{1, 2}, scalar{0}}},
      {"ScatterNDUpdate", 15, "", {matrix, list{1}, row}},
      {"ScatterUpdate", 3, "", {row, list{2}, reals{1}, scalar{0}}},
      {"Selu", 1, "", {row, reals{1}, reals{2}}},
      {"ShapeOf", 3, "output_type='i32'", {x}},
      {"ShuffleChannels", 3, "axis='1' group='2'", {x}},
      {"Slice", 8, "", {matrix, list{-1}, list{-9}, list{-2}, list{1}}},
      {"SoftMax", 8, "axis='-1'", {matrix}},
      {"SpaceToDepth", 1, "mode='blocks_first' block_size='2'", {x}},
      {"Split", 1, "num_splits='2'", {matrix, scalar{1}}, 2},
      {"Squeeze", 1, "", {x, list{0}}},
      {"StridedSlice",
       1,
       "begin_mask='0,1' end_mask='0' ellipsis_mask='1,0' new_axis_mask='0' shrink_axis_mask='0,0,1'",
       {x, list{0, 1, 2}, list{0, 3, 3}, list{1, 2, 1}}},
      {"Swish", 4, "", {row, reals{2}}},
      {"Tile", 1, "", {row, list{2, 3}}},
      {"TopK", 11, "axis='1' mode='min' sort='index'", {matrix, scalar{2}}, 2},
      {"Transpose", 1, "", {x, list{0, 2, 3, 1}}},
      {"Unsqueeze", 1, "", {row, list{0, -1}}},
      {"VariadicSplit", 1, "", {matrix, scalar{0}, list{-1, 1}}, 2},
  };
}

}  // namespace

std::vector<std::string> openvino_seeds() {
  std::vector<std::string> seeds;
  for (const auto& [type, opset, attributes, operands, outputs] : operations()) {
    for (const bool is_constant : {false, true}) {
      ir_writer model;
      std::vector<int> inputs;
      inputs.reserve(operands.size());
      for (const operand& each : operands) inputs.push_back(add_operand(model, each, is_constant));
      std::string quoted = attributes;
      std::ranges::replace(quoted, '\'', '"');
      model.result(model.add(type, quoted, inputs, opset, outputs));
      seeds.push_back(model.xml() + '\0' + model.weights());
    }
  }
  return seeds;
}

}  // namespace clinfer::test::fuzz
