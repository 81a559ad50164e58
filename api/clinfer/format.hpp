/// @file
/// The orders in which a tensor's elements can lie in memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "clinfer/data_types.hpp"
#include "clinfer/export.hpp"

namespace clinfer {

/// One row of the format table. Axes are numbered as in `tensor`: batch, feature, then space from outermost
/// to innermost. Weights have their outputs (`o`) on the batch axis and their inputs (`i`) on the feature
/// axis.
struct format_traits {
  /// `size` consecutive coordinates of `axis` are stored together, inside all of `order`.
  struct block {
    std::size_t axis;
    std::int64_t size;
    friend bool operator==(const block&, const block&) = default;
  };

  std::string_view name;
  std::string_view order;           ///< One letter an axis, from the slowest to the fastest changing.
  std::string_view internal_order;  ///< The same letters in the order of a tensor's axes.
  std::vector<block> blocks;        ///< From the slowest to the fastest changing; at most one an axis.
  std::size_t batch_num;
  std::size_t feature_num;
  std::size_t spatial_num;

  static constexpr std::string_view batch_chars() { return "bo"; }
  static constexpr std::string_view feature_chars() { return "fi"; }
  static constexpr std::string_view spatial_chars() { return "xyz"; }
  static constexpr bool is_batch_char(char letter) { return has(batch_chars(), letter); }
  static constexpr bool is_feature_char(char letter) { return has(feature_chars(), letter); }
  static constexpr bool is_spatial_char(char letter) { return has(spatial_chars(), letter); }

 private:
  static constexpr bool has(std::string_view letters, char letter) {
    return letters.find(letter) != std::string_view::npos;
  }
};

/// Letters run from the slowest to the fastest changing axis. In a blocked format, `fs` numbers the slices
/// of the feature axis and `fsv16` the 16 values inside one; the allocation is rounded up to whole slices.
struct CLINFER_API format {
  enum type : std::uint16_t {
    plain,  ///< Any rank, axes in the tensor's own order. Its traits have no letters.
    bfyx,
    byxf,
    yxfb,
    fyxb,
    bfx,
    bxf,
    bfzyx,
    bzyxf,
    b_fs_yx_fsv4,
    b_fs_yx_fsv16,
    b_fs_yx_fsv32,
    b_fs_zyx_fsv16,
    fs_b_yx_fsv32,
    bs_fs_yx_bsv16_fsv16,
    oiyx,
    oyxi,
    yxio,
    os_iyx_osv16,
    os_iyx_osv32,
    os_iyx_osv64,
    os_yxi_osv16,
    os_yxi_osv32,
    os_yxi_osv64,
    os_is_yx_isv16_osv16,
    os_is_yx_osv16_isv4,
    bs_x_bsv16,
    bs_xs_xsv8_bsv8,
    bs_xs_xsv8_bsv16,
  };

  type value = plain;

  constexpr format() = default;
  constexpr format(type kind) : value(kind) {}
  constexpr operator type() const { return value; }

  /// Every format, in the order of the enumeration.
  static std::vector<format> all();
  static const format_traits& traits(format which);
  const format_traits& traits() const { return traits(*this); }

  std::string_view name() const { return traits().name; }
  std::string_view order() const { return traits().order; }
  std::string_view internal_order() const { return traits().internal_order; }
  std::size_t batch_num() const { return traits().batch_num; }
  std::size_t feature_num() const { return traits().feature_num; }
  std::size_t spatial_num() const { return traits().spatial_num; }
  /// The rank of the tensors that it describes; 0 for `plain`, which describes any.
  std::size_t dimension() const { return order().size(); }
  bool is_blocked() const { return !traits().blocks.empty(); }
};

/// Packs a type and a format into one number, for use as a `case` label.
constexpr std::uint32_t fuse(data_types type, format arrangement) {
  return static_cast<std::uint32_t>(type) << 16U | arrangement.value;
}

}  // namespace clinfer
