// The Fourier transform as matrix products: one for a short signal, and for a long one one for each factor of
// its length.
#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "ops/operands.hpp"
#include "ops/rules.hpp"

namespace clinfer::ops::rules {
namespace {

constexpr std::int64_t longest_direct_transform = 512;

// The real or the imaginary part of exp(2 pi i turns / period). Those that are 0 or 1 are exactly so.
double root_of_unity(std::int64_t turns, std::int64_t period, bool is_imaginary) {
  const std::int64_t quarters =
      ((4 * turns - (is_imaginary ? period : 0)) % (4 * period) + 4 * period) % (4 * period);
  if (quarters % (2 * period) == period) return 0;
  return std::cos(std::numbers::pi / 2 * static_cast<double>(quarters) / static_cast<double>(period));
}

value complex_product(value x, value y) {
  const auto real = [](value z) { return z.sliced(-1, 0); };
  const auto imaginary = [](value z) { return z.sliced(-1, 1); };
  return x.graph().add(concatenation{-1}, {real(x) * real(y) - imaginary(x) * imaginary(y),
                                           real(x) * imaginary(y) + imaginary(x) * real(y)});
}

value with_length(value x, std::int64_t axis, extent length) {
  const extent missing = length - x.size(axis);
  return missing > 0 ? x.then(border{.pads = {0, missing}, .axes = {axis}}) : x.sliced(axis, 0, length);
}

// All take signals (rows, length, 1 or 2), and give spectra (rows, bins, 2). `sign` is that of the exponent.
value transformed(value x, std::int64_t sign, std::int64_t bins);

value by_matrix(value x, std::int64_t sign, std::int64_t bins) {
  const std::int64_t length = x.size(1);
  const std::int64_t parts = x.size(2);
  const value matrix =
      x.graph().table(x.type(), {length * parts, bins * 2}, {}, [=](auto, std::int64_t place) {
        const std::int64_t row = place / (bins * 2);
        const std::int64_t turns = sign * (row / parts) * (place / 2 % bins);
        const bool gives_imaginary = place % 2 == 1;
        if (row % parts == 0) return root_of_unity(turns, length, gives_imaginary);
        return gives_imaginary ? root_of_unity(turns, length, false) : root_of_unity(-turns, length, true);
      });
  return x.graph()
      .add(gemm{}, {x.reshaped({x.size(0), length * parts}), matrix})
      .reshaped({x.size(0), bins, 2});
}

// Cooley and Tukey's step, for a length of `outer` times `inner`.
value by_factors(value x, std::int64_t sign, std::int64_t outer, std::int64_t inner) {
  const extent rows = x.size(0);
  const auto along_columns = [&](value matrices, std::int64_t height, std::int64_t width) {
    const value columns =
        matrices.reshaped({rows, height, width, matrices.size(-1)}).then(permute{{0, 2, 1, 3}});
    return transformed(columns.reshaped({rows * width, height, matrices.size(-1)}), sign, height)
        .reshaped({rows, width, height, 2});
  };
  const value twiddles = x.graph().table(x.type(), {inner, outer, 2}, {}, [=](auto, std::int64_t place) {
    return root_of_unity(sign * (place / 2 / outer) * (place / 2 % outer), outer * inner, place % 2 == 1);
  });
  const value turned = complex_product(along_columns(x, outer, inner), twiddles);
  return along_columns(turned, inner, outer).then(permute{{0, 2, 1, 3}}).reshaped({rows, outer * inner, 2});
}

// Bluestein's method makes a convolution of it, whose length may be a power of two.
value by_chirps(value x, std::int64_t sign) {
  const std::int64_t length = x.size(1);
  const auto padded = static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(2 * length)));
  const auto chirp = [&](std::int64_t count, std::int64_t direction) {
    return x.graph().table(x.type(), {1, count, 2}, {}, [=](auto, std::int64_t place) {
      const std::int64_t distance = std::min(place / 2, padded - place / 2);
      return root_of_unity(direction * (distance * distance % (2 * length)), 2 * length, place % 2 == 1);
    });
  };
  const value signal = with_length(complex_product(with_length(x, 2, 2), chirp(length, sign)), 1, padded);
  const value spectrum = complex_product(transformed(signal, -1, padded),
                                         transformed(chirp(padded, -sign), -1, padded) / padded);
  return complex_product(transformed(spectrum, 1, length), chirp(length, sign));
}

value transformed(value x, std::int64_t sign, std::int64_t bins) {
  const std::int64_t length = x.size(1);
  if (length <= longest_direct_transform) return by_matrix(x, sign, bins);
  auto factor = static_cast<std::int64_t>(std::sqrt(static_cast<double>(length)));
  while (length % factor != 0) --factor;
  return (factor == 1 ? by_chirps(x, sign) : by_factors(x, sign, factor, length / factor)).sliced(1, 0, bins);
}

// The bins that are left out mirror the others, so those count twice.
value real_signal_of(value spectrum, std::int64_t length) {
  const value weights = spectrum.graph().table(spectrum.type(), {length, 1}, {}, [=](auto, std::int64_t bin) {
    return bin == 0 || 2 * bin == length ? 1 : 2 * bin < length ? 2 : 0;
  });
  return transformed(with_length(with_length(spectrum, 1, length / 2 + 1), 1, length) * weights, 1, length)
      .sliced(2, 0);
}

}  // namespace

void bind(fourier_transform& operation, tensors inputs) {
  bind_attributes(inputs, {{"length", &operation.length}, {"axis", &operation.axis}});
}

value expand(const fourier_transform& operation, composer& /*graph*/, values inputs) {
  require_floats("fourier_transform", descriptions(inputs));
  const extents shape = inputs[0].shape();
  const std::size_t axis = resolve_axis(operation.axis, shape.rank());
  require(axis + 1 < shape.rank(), "the last axis holds the parts of a number, and cannot be transformed");
  const std::int64_t parts = shape[shape.rank() - 1];
  require(parts == 1 || parts == 2, "the last axis of {} should have size 1 or 2", shape);
  const bool gives_real = operation.inverse && operation.one_sided;
  require(!operation.one_sided || parts == (gives_real ? 2 : 1),
          "a one-sided transform is between real signals and complex spectra");
  const std::int64_t given = shape[axis];
  const std::int64_t length = operation.length != 0 ? operation.length : gives_real ? 2 * (given - 1) : given;
  require_at_least("length", length, 1);
  require_tabulable(length);

  const extent before = axes_between(shape, 0, axis).count();
  const extent after = axes_between(shape, axis + 1, shape.rank() - 1).count();
  const permute swap{{0, 2, 1, 3}};
  const value rows = inputs[0]
                         .as_wide_float()
                         .reshaped({before, given, after, parts})
                         .then(swap)
                         .reshaped({before * after, given, parts});
  value found = gives_real ? real_signal_of(rows, length)
                           : transformed(with_length(rows, 1, length), operation.inverse ? 1 : -1,
                                         operation.one_sided ? length / 2 + 1 : length);
  if (operation.inverse) found = found / length;

  extents result = shape;
  result[axis] = found.size(1);
  result[shape.rank() - 1] = found.size(2);
  return found.reshaped({before, after, found.size(1), found.size(2)})
      .then(swap)
      .reshaped(result)
      .to(inputs[0].type());
}

}  // namespace clinfer::ops::rules
