#include "clinfer/format.hpp"

#include <algorithm>
#include <array>
#include <initializer_list>

#include "core/errors.hpp"

namespace clinfer {
namespace {

struct lettered_block {
  char letter;
  std::int64_t size;
};

format_traits row(std::string_view name, std::string_view order, std::string_view axes,
                  std::initializer_list<lettered_block> blocks = {}) {
  const auto count = [&](bool (*is_of_kind)(char)) {
    return static_cast<std::size_t>(std::ranges::count_if(order, is_of_kind));
  };
  format_traits result{.name = name,
                       .order = order,
                       .internal_order = axes,
                       .blocks = {},
                       .batch_num = count(format_traits::is_batch_char),
                       .feature_num = count(format_traits::is_feature_char),
                       .spatial_num = count(format_traits::is_spatial_char)};
  for (const auto& [letter, size] : blocks) result.blocks.push_back({axes.find(letter), size});
  return result;
}

// In the order of the enumeration.
const auto& table() {
  static const std::array rows{
      row("plain", "", ""),
      row("bfyx", "bfyx", "bfyx"),
      row("byxf", "byxf", "bfyx"),
      row("yxfb", "yxfb", "bfyx"),
      row("fyxb", "fyxb", "bfyx"),
      row("bfx", "bfx", "bfx"),
      row("bxf", "bxf", "bfx"),
      row("bfzyx", "bfzyx", "bfzyx"),
      row("bzyxf", "bzyxf", "bfzyx"),
      row("b_fs_yx_fsv4", "bfyx", "bfyx", {{'f', 4}}),
      row("b_fs_yx_fsv16", "bfyx", "bfyx", {{'f', 16}}),
      row("b_fs_yx_fsv32", "bfyx", "bfyx", {{'f', 32}}),
      row("b_fs_zyx_fsv16", "bfzyx", "bfzyx", {{'f', 16}}),
      row("fs_b_yx_fsv32", "fbyx", "bfyx", {{'f', 32}}),
      row("bs_fs_yx_bsv16_fsv16", "bfyx", "bfyx", {{'b', 16}, {'f', 16}}),
      row("oiyx", "oiyx", "oiyx"),
      row("oyxi", "oyxi", "oiyx"),
      row("yxio", "yxio", "oiyx"),
      row("os_iyx_osv16", "oiyx", "oiyx", {{'o', 16}}),
      row("os_iyx_osv32", "oiyx", "oiyx", {{'o', 32}}),
      row("os_iyx_osv64", "oiyx", "oiyx", {{'o', 64}}),
      row("os_yxi_osv16", "oyxi", "oiyx", {{'o', 16}}),
      row("os_yxi_osv32", "oyxi", "oiyx", {{'o', 32}}),
      row("os_yxi_osv64", "oyxi", "oiyx", {{'o', 64}}),
      row("os_is_yx_isv16_osv16", "oiyx", "oiyx", {{'i', 16}, {'o', 16}}),
      row("os_is_yx_osv16_isv4", "oiyx", "oiyx", {{'o', 16}, {'i', 4}}),
      row("bs_x_bsv16", "bx", "bx", {{'b', 16}}),
      row("bs_xs_xsv8_bsv8", "bx", "bx", {{'x', 8}, {'b', 8}}),
      row("bs_xs_xsv8_bsv16", "bx", "bx", {{'x', 8}, {'b', 16}}),
  };
  return rows;
}

}  // namespace

std::vector<format> format::all() {
  std::vector<format> result(table().size());
  for (std::size_t index = 0; index < result.size(); ++index) result[index] = static_cast<type>(index);
  return result;
}

const format_traits& format::traits(format which) {
  const std::size_t index = which.value;
  require(index < table().size(), "there is no format number {}; the last is {}", index, table().size() - 1);
  return table()[index];
}

}  // namespace clinfer
