// One fused step on the host, from the very tensors that its kernel reads.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "runtime/stepper.hpp"

namespace clinfer::verifying {

// The elements of a result that no order of sums and no rounding explains.
struct mismatch {
  std::int64_t count = 0;
  std::int64_t first = 0;    // Row-major.
  double expected = 0;       // There.
  bool is_overflow = false;  // Whether the range of f16 explains them all.
};

class step_reference {
 public:
  // Reads what the step reads, so it must be made before the step runs.
  step_reference(const step& work, const stepper& device);

  mismatch compare(const host_tensor& result) const;

 private:
  // Each sum and function is moved by as much as rounding could move it, up or down as these signs say.
  struct bias {
    double of_even_terms;
    double of_odd_terms;
  };
  static constexpr std::array<bias, 4> extremes{{{1, 1}, {-1, -1}, {1, -1}, {-1, 1}}};
  struct interval {
    host_tensor middle;
    host_tensor spread;  // How far rounding could move each.
  };
  struct table {
    host_tensor values;
    view elements;
  };

  host_tensor evaluate(bias signs) const;
  host_tensor evaluate(const term& current, const std::vector<host_tensor>& inputs, double sign) const;
  host_tensor evaluate_anchor(bool is_twin, double sign) const;
  // The producer's values. One that rounding could make finite or not is as this sign leaves it.
  interval produced(double sign) const;
  // What the spread of the producer's values makes of the anchor's result.
  host_tensor carried(const host_tensor& spread, std::vector<host_tensor> inputs) const;
  host_tensor multiply(const primitive& product, const host_tensor& left, const host_tensor& right,
                       double sign) const;
  // Of attention: `capped` is what the terms have made the scores from.
  host_tensor weigh(const host_tensor& scores, const host_tensor& capped, double sign) const;
  host_tensor look_up(const term::lookup& lookup, const std::vector<host_tensor>& indices) const;
  bool has_operand_beyond_f16() const;

  const step& work_;
  std::unique_ptr<step_reference> producer_;
  mutable std::vector<host_tensor> produced_;  // Without bias and then at the extremes, as far as needed.
  std::vector<host_tensor> anchor_inputs_;     // Those that are stored, and then any twin weights.
  std::map<std::size_t, host_tensor> operands_;
  std::map<std::size_t, table> tables_;
};

}  // namespace clinfer::verifying
