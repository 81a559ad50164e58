#include "kernels/records.hpp"

namespace clinfer::kernels {

void add_records(source_builder& source, std::string_view name, const operand& weights) {
  const weight_encoding& form = weights.encoding.value();
  const extent start = (weights.elements.offset - start_in_record(weights)) * form.bits / 8;
  check_reach(weights.elements);
  source.input(name,
               {.slot = weights.slot, .type = data_types::u8, .elements = {start, {}}, .is_constant = true});
  source.include("records.cl");
  source.append(fmt::format(
      "FUNCTION encoding encoding_of_{0}() {{\n  const encoding form = {{{1}, {2}, {3}, {4}, {5}, {6}, {7}, "
      "{8}}};\n"
      "  return form;\n}}\n#define {0}_encoding encoding_of_{0}()\n",
      name, form.bits, to_index(form.block), type_constant(weights.type), form.zero_point_type.has_value(),
      type_constant(form.zero_point_type.value_or(data_types::u8)), to_index(form.scales_start),
      to_index(form.zero_points_start), to_index(form.row_bytes)));
}

void add_input_or_records(source_builder& source, std::string_view name, const operand& tensor) {
  if (tensor.encoding) return add_records(source, name, tensor);
  source.input(name, tensor);
}

extent start_in_record(const operand& weights) {
  return weights.elements.offset % (weights.encoding->row_bytes * 8 / weights.encoding->bits);
}

bool multiplies_records(const step& work) {
  return work.anchor_inputs.size() >= 2 && work.anchor_inputs[1].encoding;
}

}  // namespace clinfer::kernels
