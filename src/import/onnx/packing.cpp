// Codes of a few bits that lie packed in words.
#include <array>
#include <bit>

#include "import/compositions.hpp"
#include "import/onnx/node_context.hpp"
#include "import/onnx/operators.hpp"

namespace clinfer::onnx {
namespace {

// A group of codes makes the digits of one number, and those numbers follow each other bit by bit.
struct code_groups {
  std::int64_t radix;
  integers powers;  // One for each code of a group.
  std::int64_t bits;

  std::int64_t size() const { return std::ssize(powers); }
};

code_groups groups_of(node_context& node) {
  if (const auto bits = node.attribute<std::int64_t>("bits")) {
    require(*bits >= 1 && *bits <= 8, "bits is {}; expected 1 to 8", *bits);
    return {std::int64_t{1} << *bits, {1}, *bits};
  }
  const auto radix = node.required<std::int64_t>("radix");
  const auto size = node.required<std::int64_t>("group_size");
  require(radix >= 2 && radix <= 256, "radix is {}; expected 2 to 256", radix);
  require(size > 0, "group_size is {}; expected a positive number", size);
  integers powers;
  std::int64_t power = 1;
  for (; std::ssize(powers) < size; power *= radix) {
    require(power <= to_the_end / radix, "{} digits in base {} do not fit an int64", size, radix);
    powers.push_back(power);
  }
  return {radix, powers, 64 - std::countl_zero(static_cast<std::uint64_t>(power - 1))};
}

std::int64_t bits_of_word(data_types type) {
  require(type == data_types::u8 || type == data_types::u32, "the words are {}; expected u8 or u32", type);
  return type == data_types::u8 ? 8 : 32;
}

value times(node_context& node, value size, std::int64_t factor) {
  return node.apply(eltwise_mode::prod, size, static_cast<double>(factor));
}

value divided_up(node_context& node, value size, std::int64_t divisor) {
  const auto real = static_cast<double>(divisor);
  return node.apply(eltwise_mode::div, node.apply(eltwise_mode::sum, size, real - 1), real);
}

// Lets the work see the data as i64 (before, along the axis, after).
class packed_axis {
 public:
  packed_axis(node_context& node, value data) : packed_axis(node, data, node.integer("axis", -1)) {}

  value length;

  value rows(value expected_length) const {
    const value wide = node_.convert(data_, data_types::i64);
    return reshaped(node_, wide, {product_of(node_, before_), expected_length, product_of(node_, after_)});
  }
  void output(value result, data_types type) const {
    node_.output(
        reshaped(node_, node_.convert(result, type), {before_, size_along(node_, result, 1), after_}));
  }

 private:
  packed_axis(node_context& node, value data, std::int64_t axis)
      : length(size_along(node, data, axis)),
        node_(node),
        data_(data),
        before_(dimensions_of(node, data, 0, axis)),
        after_(sliced(node, dimensions_of(node, data, axis), 0, 1, to_the_end)) {}

  node_context& node_;
  value data_;
  value before_;
  value after_;
};

// Reads rows of numbers of `from` bits as `count` numbers of `to` bits.
value regrouped(node_context& node, value rows, std::int64_t from, value count, std::int64_t to) {
  using enum eltwise_mode;
  const value bits = node.constant(axes_between(0, to));
  const value places = node.apply(sum, unsqueezed(node, times(node, positions(node, count), to), {1}), bits);
  const value sources = node.add(gather{1}, {rows, node.apply(div, places, static_cast<double>(from))});
  const value shifts = unsqueezed(node, node.apply(mod, places, static_cast<double>(from)), {2});
  const value set = node.apply(bit_and, node.apply(shift_right, sources, shifts), 1);
  return node.add(reduce{reduce_mode::sum, {2}, false},
                  {node.apply(shift_left, set, unsqueezed(node, bits, {1}))});
}

void pack(node_context& node) {
  using enum eltwise_mode;
  const code_groups groups = groups_of(node);
  const data_types type = node.type("output_type", data_types::u8);
  const std::int64_t word_bits = bits_of_word(type);
  const packed_axis axis(node, node.input(0));
  const value words =
      divided_up(node, times(node, divided_up(node, axis.length, groups.size()), groups.bits), word_bits);
  // Groups of zeros fill up the last word.
  const value count = divided_up(node, times(node, words, word_bits), groups.bits);
  const value missing = node.apply(sub, times(node, count, groups.size()), axis.length);
  const value codes = node.add(border{.axes = {1}}, {axis.rows(axis.length), joined(node, {0, missing})});
  const value digits =
      reshaped(node, codes, {size_along(node, codes, 0), count, groups.size(), size_along(node, codes, 2)});
  const value terms = node.apply(prod, digits, unsqueezed(node, node.constant(groups.powers), {1}));
  const value numbers = node.add(reduce{reduce_mode::sum, {2}, false}, {terms});
  axis.output(regrouped(node, numbers, groups.bits, words, word_bits), type);
}

void unpack(node_context& node) {
  using enum eltwise_mode;
  const code_groups groups = groups_of(node);
  const std::int64_t word_bits = bits_of_word(node.input(0).type);
  const packed_axis axis(node, node.input(0));
  const value codes = as_size(node, node.input(1));
  const value count = divided_up(node, codes, groups.size());
  const value words = axis.rows(divided_up(node, times(node, count, groups.bits), word_bits));
  const value numbers = unsqueezed(node, regrouped(node, words, word_bits, count, groups.bits), {2});
  const value shifted = node.apply(div, numbers, unsqueezed(node, node.constant(groups.powers), {1}));
  const value digits =
      reshaped(node, node.apply(mod, shifted, static_cast<double>(groups.radix)),
               {size_along(node, words, 0), times(node, count, groups.size()), size_along(node, words, 2)});
  axis.output(sliced(node, digits, 1, 0, codes), data_types::u8);
}

constexpr auto packing_rows = std::to_array<operator_row>({
    {"Pack", pack, 29},
    {"Unpack", unpack, 29},
});

}  // namespace

std::span<const operator_row> packing_operators() {
  return packing_rows;
}

}  // namespace clinfer::onnx
