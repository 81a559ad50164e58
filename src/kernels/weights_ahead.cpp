#include "kernels/weights_ahead.hpp"

#include <algorithm>

#include "core/utility.hpp"

namespace clinfer::kernels {

// It would cost an OpenCL launch more than it saves, for the one more buffer among its arguments. On a CPU it
// gains under 2%.
void define_weights_ahead(source_builder& source, const step& work, extent groups, int senders,
                          const device_caps& device) {
  // More would push out what the present step needs.
  constexpr std::int64_t most_bytes = std::int64_t{16} << 20;
  const bool sends = senders != 0 && work.next_weights && device.overlaps_launches;
  source.define("SENDERS", sends ? senders : 0);
  if (sends) {
    const std::int64_t bytes = work.next_weights->elements.axes.front().size / 16 * 16;
    const extent pieces = max_of(groups, 1) * senders;
    source.input("next_weights", *work.next_weights);
    source.argument("next_bytes", bytes);
    source.argument("next_pitch", round_up(divide_up(bytes, pieces), 16));
    source.argument("next_share", round_up(divide_up(std::min(bytes, most_bytes), pieces), 16));
  }
  source.include("weights_ahead.cl");
}

}  // namespace clinfer::kernels
