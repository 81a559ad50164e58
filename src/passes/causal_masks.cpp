// Within a range of leads, a mask's comparisons of queries and keys are true or false, and each of its terms
// can take only a few values. A mask is causal if beyond some lead that leaves one very low number.
#include "passes/causal_masks.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "ops/operands.hpp"
#include "passes/mask_formula.hpp"

namespace clinfer::passes {
namespace {

// The oldest exporters hide a key with this.
constexpr double highest_unseen_bias = -1e4;
constexpr std::size_t most_possible_values = 4;

struct lead_range {
  extent first;
  extent last;
};

// It is empty if any value is possible.
using possible_values = std::set<double>;

std::optional<double> only_value(const possible_values& values) {
  return values.size() == 1 ? std::optional(*values.begin()) : std::nullopt;
}

// What is known of each term of a formula within a range of leads.
class mask_values {
 public:
  mask_values(const graph& network, const mask_formula& formula, const lead_range& leads)
      : network_(network), formula_(formula) {
    for (const mask_term& each : formula.terms()) {
      values_.push_back(values_of(each, leads));
      const data_types type = network[each.source].value.type;
      const auto is_unsafe = [&](double number) {
        return ops::is_float(type) ? std::isnan(number) : std::abs(number) > 0x1p52;
      };
      possible_values& found = values_.back();
      if (found.size() > most_possible_values || std::ranges::any_of(found, is_unsafe)) found.clear();
      if (found.empty() && type == data_types::boolean) found = {0, 1};
    }
  }

  const possible_values& of_root() const { return values_[formula_.root()]; }

  // The formula without what is known. Nothing if it reads a tensor in a way that no view can.
  std::optional<ops::value> build(expander& builder, const extents& space) const {
    const std::vector<mask_term>& terms = formula_.terms();
    std::vector<std::optional<ops::value>> built;
    for (const mask_term& each : terms) {
      const node source = network_[each.source];
      if (const std::optional<double> number = only_value(values_[built.size()])) {
        built.emplace_back(ops::composer(builder).scalar(source.value.type, *number));
      } else if (each.operands.empty() || each.index) {
        built.push_back(viewed_at({builder, each.source}, each.at, space));
      } else {
        built.push_back(applied(source, each.operands, built));
      }
    }
    return built[formula_.root()];
  }

 private:
  possible_values values_of(const mask_term& term, const lead_range& leads) const {
    if (term.number) return {*term.number};
    if (term.test) {
      if (is_surely_at_most(leads.last, term.test->last)) return {term.test->up_to};
      if (is_surely_at_most(term.test->last + 1, leads.first)) return {term.test->beyond};
      return {term.test->up_to, term.test->beyond};
    }
    if (term.operands.empty()) return {};
    const node& source = network_[term.source];
    if (const auto chosen = passed_operand(source, term.operands)) return values_[*chosen];
    possible_values results;
    std::vector<host_tensor> operands;
    return add_results(source, term.operands, operands, results) ? results : possible_values();
  }

  // Tries each combination of the remaining operands' values.
  bool add_results(const node& source, std::span<const std::size_t> remaining,
                   std::vector<host_tensor>& chosen, possible_values& results) const {
    if (remaining.empty()) {
      const double result = ops::evaluate(*source.operation(), chosen).real(0);
      if (!std::isnan(result)) results.insert(result);
      return !std::isnan(result);
    }
    for (const double number : values_[remaining.front()]) {
      chosen.push_back(host_tensor::scalar(network_[source.inputs[chosen.size()]].value.type, number));
      if (!add_results(source, remaining.subspan(1), chosen, results)) return false;
      chosen.pop_back();
    }
    return !values_[remaining.front()].empty();
  }

  // The operand that is the result as it is, because of what is known of another.
  std::optional<std::size_t> passed_operand(const node& source,
                                            const std::vector<std::size_t>& operands) const {
    if (source.is<select>()) {
      const std::optional<double> condition = only_value(values_[operands[0]]);
      return condition ? std::optional(operands[*condition != 0 ? 1 : 2]) : std::nullopt;
    }
    if (!source.is<eltwise>()) return std::nullopt;
    using enum eltwise_mode;
    const eltwise_mode mode = source.as<eltwise>()->mode;
    if (mode != sum && mode != logical_or && mode != prod && mode != logical_and) return std::nullopt;
    for (const std::size_t side : {0U, 1U}) {
      if (only_value(values_[operands[side]]) == (mode == sum || mode == logical_or ? 0 : 1))
        return operands[1 - side];
    }
    return std::nullopt;
  }

  std::optional<ops::value> applied(const node& source, const std::vector<std::size_t>& operands,
                                    const std::vector<std::optional<ops::value>>& built) const {
    if (const auto chosen = passed_operand(source, operands))
      return built[*chosen] ? std::optional(built[*chosen]->to(source.value.type)) : std::nullopt;
    std::vector<ops::value> inputs;
    for (const std::size_t operand : operands) {
      if (!built[operand]) return std::nullopt;
      inputs.push_back(*built[operand]);
    }
    return inputs.front().graph().add(*source.operation(), inputs);
  }

  const graph& network_;
  const mask_formula& formula_;
  std::vector<possible_values> values_;
};

struct causal_band {
  attention attributes;
  lead_range seen;
};

class band_finder {
 public:
  band_finder(const graph& network, const mask_formula& formula, const extents& space)
      : network_(network), formula_(formula), all_{1 - space[space.rank() - 2], space[space.rank() - 1] - 1} {
    for (const mask_term& each : formula.terms()) {
      if (each.test) bounds_.push_back(each.test->last);
    }
  }

  bool has_tests() const { return !bounds_.empty(); }
  causal_band whole() const { return {{}, all_}; }

  causal_band find() const {
    for (const extent last : bounds_) {
      if (const std::optional<causal_band> found = band_up_to(last)) return *found;
    }
    return whole();
  }

 private:
  std::optional<double> bias_in(const lead_range& leads) const {
    const std::optional<double> bias = only_value(mask_values(network_, formula_, leads).of_root());
    return bias && *bias <= highest_unseen_bias && static_cast<float>(*bias) == *bias ? bias : std::nullopt;
  }

  std::optional<causal_band> band_up_to(extent last) const {
    // The last query sees the last key if it follows a past.
    const extent past = all_.last + all_.first;
    if (last.example() < 0 || (last.varies() && last.example() != past.example())) return std::nullopt;
    const std::optional<double> bias = bias_in({last + 1, max_of(all_.last, last + 1)});
    if (!bias) return std::nullopt;
    causal_band found{{.causal = true}, {all_.first, last}};
    if (*bias != -ops::infinity) found.attributes.unseen_bias = static_cast<float>(*bias);
    for (const extent before : bounds_) {
      const extent width = last - before;
      const bool narrows =
          !width.varies() && width > 0 && (found.attributes.window == 0 || width < found.attributes.window);
      if (!narrows || bias_in({min_of(all_.first, before), before}) != bias) continue;
      found.attributes.window = width;
      found.seen.first = before + 1;
    }
    if (is_surely_at_most(all_.last, last) && found.attributes.window == 0) return std::nullopt;
    found.attributes.follows_past = last.varies();
    if (last.varies()) return last == past ? std::optional(found) : std::nullopt;
    found.attributes.causal_offset = last;
    return found;
  }

  const graph& network_;
  const mask_formula& formula_;
  lead_range all_;
  std::vector<extent> bounds_;
};

}  // namespace

std::optional<simplified_mask> simplify_mask(const graph& network, expander& builder, node_id mask,
                                             const extents& space, bool finds_band) {
  const mask_formula formula(network, mask, space);
  const band_finder finder(network, formula, space);
  if (!finder.has_tests()) return std::nullopt;
  const causal_band band = finds_band ? finder.find() : finder.whole();
  const mask_values seen(network, formula, band.seen);
  const std::optional<ops::value> rest = seen.build(builder, space);
  if (!rest) return std::nullopt;
  simplified_mask found{.band = band.attributes};
  if (only_value(seen.of_root()) != 0) found.rest = rest->id();
  // A window may lie wholly beyond the keys.
  const bool sees_a_key =
      band.attributes.window == 0 || band.attributes.follows_past || band.attributes.unseen_bias ||
      is_surely_at_most(band.seen.first + space[space.rank() - 2], space[space.rank() - 1]);
  found.may_hide_all = !sees_a_key || seen.of_root().empty() || seen.of_root().contains(-ops::infinity);
  return found;
}

}  // namespace clinfer::passes
