#include "kernels/families/product_source.hpp"

#include <algorithm>

#include "core/errors.hpp"
#include "core/utility.hpp"
#include "kernels/records.hpp"
#include "kernels/reduction_stages.hpp"

namespace clinfer::kernels {
namespace {

void define_operand_types(source_builder& source, const product_problem& problem) {
  source.define("LEFT_TYPE", type_constant(problem.left.type));
  source.define("RIGHT_TYPE", type_constant(problem.right.type));
  source.define("INTEGER_SUMS", problem.is_integer());
  source.define("PAD_VALUE", fmt::format("{}.0f", problem.pad_value));
  source.define("PAD_WORD", fmt::format("{:#x}u", (problem.pad_value & 0xff) * 0x01010101));
  if (!problem.is_integer()) return;
  source.define("LEFT_PTX", fmt::format("\"{}\"", sign_of(problem.left.type)));
  source.define("RIGHT_PTX", fmt::format("\"{}\"", sign_of(problem.right.type)));
}

}  // namespace

source_builder start_product_source(const step& work, const product_problem& problem,
                                    const product_tile& tile, const device_caps& device) {
  source_builder source(device, tile.lanes, tile.core == matrix_core::cpu, tile.policy);

  source.argument("rows", problem.rows);
  source.argument("row_tiles", divide_up(problem.rows, tile.rows));
  source.define("ROWS_PER_BATCH", problem.is_convolution() ? "0" : "args->rows");
  source.define("IS_BATCHED", problem.batches > 1);
  source.define("COLUMNS", source.number(problem.columns));
  source.define("COLUMNS_FILL_TILES", is_surely_multiple(problem.columns, tile.columns));
  source.define("COLUMNS_PER_BATCH", problem.is_grouped() ? problem.columns : extent(0));
  source.define("TAPS", problem.taps);
  source.define("FEATURES", source.number(problem.features));
  source.define("FEATURES_PER_BATCH", problem.is_grouped() ? problem.features : extent(0));
  source.define("TILE_ROWS", tile.rows);
  source.define("TILE_COLUMNS", tile.columns);
  define_operand_types(source, problem);
  const staging kind = traits_of(tile.core).staging;
  const auto check_for = [&](const operand& tensor) {
    const bool is_rounded =
        (tensor.type == data_types::f32 || tensor.type == data_types::bf16) &&
        (kind == staging::halves || kind == staging::ring || tile.core == matrix_core::dot2);
    return is_rounded ? work.product_check : std::nullopt;
  };
  define_overflow_check(source, "check_left", work, check_for(problem.left));
  define_overflow_check(source, "check_right", work, check_for(problem.right));
  source.input("left", problem.left);
  source.define("RIGHT_IS_ENCODED", problem.right.encoding.has_value());
  add_input_or_records(source, "right", problem.right);
  define_offset_function(source, "left_feature", std::span(&problem.left_features, 1));
  define_offset_function(source, "right_batch", problem.right_batches);
  define_offset_function(source, "right_depth", problem.right_depth);
  define_offset_function(source, "right_column", std::span(&problem.right_columns, 1));
  define_lanes_left(source, problem.columns);
  return source;
}

void add_expression(source_builder& source, const step& work, const product_problem& problem,
                    const expression_form& form, const std::vector<std::size_t>& row_axes) {
  traversal walk = traverse_rows(work, problem.column_axis, row_axes);
  if (problem.is_grouped()) walk.column_step = problem.columns;
  source.define("HAS_ADDENDS", form.has_addends);
  write_expression(source, work, walk, form);
}

void add_window_loader(source_builder& source, const product_problem& problem) {
  define_window(source, problem.window, problem.left.elements);
  source.include("matmul/loader_im2col.cl");
}

void add_loader(source_builder& source, const product_problem& problem) {
  if (!problem.is_dense()) return add_window_loader(source, problem);
  define_offset_function(source, "left_row", problem.left_rows);
  source.include("matmul/loader_dense.cl");
}

void add_twin(source_builder& source, const step& work) {
  if (work.twin_weights) add_input_or_records(source, "twin", *work.twin_weights);
  source.define("HAS_TWIN", work.twin_weights.has_value());
  source.define("TWIN", work.twin_weights ? "args->twin" : "args->right");
}

void define_produced(source_builder& source, const step& work) {
  const step& producer = *work.producer;
  source.define("PRODUCED_TYPE", type_constant(producer.result.type));
  define_overflow_check(source, "check_produced", producer, producer.result_check);
  source.include("matmul/produced.cl");
}

std::optional<std::string> why_not_producer(const step& producer, const product_problem& problem) {
  if (problem.rows != 1) return "it computes what comes before it only for one row";
  const auto is_real = [](const term* stage) { return data_type_traits::is_floating_point(stage->type); };
  const bool is_norm = producer.reduced_axes.size() == 1 && !producer.has_doubles() && !producer.varies() &&
                       producer.result.elements.shape() == producer.space &&
                       producer.space[producer.reduced_axes.front()] == problem.features &&
                       std::ranges::all_of(stages_of(producer), is_real);
  return is_norm ? std::nullopt : std::optional("what comes before it is no norm of its row");
}

char sign_of(data_types type) {
  return type == data_types::i8 ? 's' : 'u';
}

std::optional<std::string> why_too_large(int group_size, std::int64_t local_bytes,
                                         const device_caps& device) {
  // Drivers take a little local memory for themselves.
  constexpr std::int64_t headroom = 256;
  if (group_size > device.info.max_work_group_size) return "its work-group is too large";
  if (local_bytes != 0 && local_bytes + headroom > device.kernel_local_bytes)
    return "its tiles do not fit in local memory";
  return std::nullopt;
}

}  // namespace clinfer::kernels
