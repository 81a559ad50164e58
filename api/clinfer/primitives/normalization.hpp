/// @file
/// Normalisations. They take floats, compute in f32, and give the type of their data.
#pragma once

#include <cstdint>
#include <vector>

namespace clinfer {

/// Inputs: data.
struct softmax {
  std::int64_t axis = -1;
  bool logarithm = false;
  bool operator==(const softmax&) const = default;
};

/// (x - mean) / sqrt(variance + epsilon) * scale + shift, feature by feature.
/// Inputs: data (b, f, ...), mean (f), variance (f), [scale (f), [shift (f)]].
struct batch_norm {
  float epsilon = 1e-5F;
  bool operator==(const batch_norm&) const = default;
};

/// (x - mean) / sqrt(variance + epsilon) * scale + shift, with the statistics of `axis` and all after it.
/// Inputs: data, [scale, [shift]], which broadcast to the data's shape.
struct layer_norm {
  std::int64_t axis = -1;
  float epsilon = 1e-5F;
  bool operator==(const layer_norm&) const = default;
};

/// x / sqrt(mean of squares + epsilon) * scale, over `axis` and all after it.
/// Inputs: data, [scale], which broadcasts to the data's shape.
struct rms_norm {
  std::int64_t axis = -1;
  float epsilon = 1e-5F;
  bool operator==(const rms_norm&) const = default;
};

/// As `layer_norm`, with the statistics of each batch item's groups of features.
/// Inputs: data (b, f, ...), [scale, [shift]], each a vector with one entry a feature or a group.
struct group_norm {
  std::int64_t groups = 0;  ///< If 0, as many as features: instance normalisation.
  float epsilon = 1e-5F;
  bool operator==(const group_norm&) const = default;
};

/// Subtracts the mean and divides by the standard deviation. Inputs: data.
struct mvn {
  std::vector<std::int64_t> axes{};  ///< If empty, all after batch and feature.
  bool normalize_variance = true;    ///< If not, it only subtracts.
  float epsilon = 1e-9F;
  bool epsilon_inside_root = true;  ///< Whether epsilon is added to the variance or to the deviation.
  bool operator==(const mvn&) const = default;
};

/// x / (sum of |x|^p + epsilon)^(1/p) * scale, or 0 where that divisor is 0.
/// Inputs: data, [scale], shaped as the factor of the `scale` primitive.
struct normalize {
  std::vector<std::int64_t> axes{};  ///< If empty, all after the batch.
  std::int64_t p = 2;                ///< 1 or 2.
  float epsilon = 0;
  bool operator==(const normalize&) const = default;
};

enum class lrn_region : std::uint8_t { across_channels, within_channel };

/// Local response normalisation: x / (k + alpha * mean of squares)^beta. The window has `size` positions
/// along the features or along each spatial axis; it starts (size - 1) / 2 before x, and is padded with
/// zeros. Inputs: data (b, f, space...).
struct lrn {
  std::int64_t size = 5;
  float k = 1;
  float alpha = 1e-4F;
  float beta = 0.75F;
  lrn_region region = lrn_region::across_channels;
  bool operator==(const lrn&) const = default;
};

}  // namespace clinfer
