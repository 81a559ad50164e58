#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "ops/ops.hpp"
#include "passes/passes.hpp"

namespace clinfer::passes {
namespace {

// input * weights + bias, with constant weights and bias.
struct projection {
  node_id product;
  node_id result;  // The product, or the sum that adds its bias.
  host_tensor weights;
  host_tensor bias;
};

bool is_bias(const node& which, const host_tensor& zeros) {
  return which.constant() != nullptr && which.value == zeros.description();
}

// A result that is only cut into heads, and perhaps scaled, has no epilogue to lose.
bool is_only_viewed(const graph& network, const readers& uses, node_id id) {
  const auto is_scalar = [&](node_id input) {
    return network[input].constant() != nullptr && network[input].constant()->count() == 1;
  };
  return !uses.is_output(id) && std::ranges::all_of(uses.of(id), [&](node_id reader) {
    const node& user = network[reader];
    const bool scales = user.as<eltwise>() != nullptr && user.as<eltwise>()->mode == eltwise_mode::prod &&
                        std::ranges::any_of(user.inputs, is_scalar);
    return scales || user.as<reshape>() != nullptr || user.as<shape_of>() != nullptr;
  });
}

std::optional<projection> as_projection(const graph& network, const readers& uses, node_id id) {
  const node& product = network[id];
  const auto* operation = product.as<gemm>();
  if (operation == nullptr || *operation != gemm{.transpose_b = operation->transpose_b}) return std::nullopt;
  const host_tensor* weights = product.inputs.size() >= 2 ? network[product.inputs[1]].constant() : nullptr;
  if (weights == nullptr || weights->shape().rank() != 2 || product.inputs.size() > 3) return std::nullopt;

  const std::int64_t outputs = weights->shape()[operation->transpose_b ? 0 : 1];
  projection found{id, id, *weights, host_tensor(weights->type(), {outputs})};
  std::optional<node_id> bias;
  if (product.inputs.size() == 3) {
    bias = product.inputs[2];
  } else if (uses.has_one(id)) {
    const node& user = network[uses.of(id).front()];
    if (user.as<eltwise>() != nullptr && *user.as<eltwise>() == eltwise{eltwise_mode::sum} &&
        user.inputs.size() == 2) {
      bias = user.inputs[user.inputs[0] == id ? 1 : 0];
      found.result = uses.of(id).front();
    }
  }
  if (bias && !is_bias(network[*bias], found.bias)) return std::nullopt;
  if (bias) found.bias = *network[*bias].constant();
  return is_only_viewed(network, uses, found.result) ? std::optional(found) : std::nullopt;
}

std::vector<std::vector<projection>> find_families(const graph& network) {
  const readers uses(network);
  std::map<std::tuple<node_id, data_types, bool, std::int64_t, bool>, std::vector<projection>> alike;
  for (node_id id = 0; id < network.size(); ++id) {
    if (auto found = as_projection(network, uses, id)) {
      const bool transposed = network[id].as<gemm>()->transpose_b;
      const std::int64_t depth = found->weights.shape()[transposed ? 1 : 0];
      // A sum can widen f16 data, which a gemm's own bias does not, so the two forms stay apart.
      const bool has_sum = found->result != id;
      alike[{network[id].inputs[0], found->weights.type(), transposed, depth, has_sum}].push_back(
          std::move(*found));
    }
  }
  std::vector<std::vector<projection>> families;
  for (auto& [key, members] : alike) {
    if (members.size() > 1) families.push_back(std::move(members));
  }
  return families;
}

node_id add_merged(graph& result, node first, const graph& network, std::span<const projection> family) {
  std::vector<host_tensor> weights;
  std::vector<host_tensor> biases;
  first.labels.clear();
  for (const projection& member : family) {
    weights.push_back(member.weights);
    biases.push_back(member.bias);
    std::ranges::copy(network[member.product].labels, std::back_inserter(first.labels));
    if (member.result != member.product)
      std::ranges::copy(network[member.result].labels, std::back_inserter(first.labels));
  }
  const concatenation along_outputs{first.as<gemm>()->transpose_b ? 0 : 1};
  first.inputs = {first.inputs[0], result.add_constant(ops::evaluate(along_outputs, weights))};
  const node_id bias = result.add_constant(ops::evaluate(concatenation{0}, biases));
  if (family.front().result != family.front().product) {
    return result.add({eltwise{eltwise_mode::sum}, {result.add(first), bias}, first.labels});
  }
  const auto has_bias = [&](const projection& member) { return network[member.product].inputs.size() == 3; };
  if (std::ranges::any_of(family, has_bias)) first.inputs.push_back(bias);
  return result.add(std::move(first));
}

}  // namespace

graph merge_products(const graph& network) {
  const std::vector<std::vector<projection>> families = find_families(network);
  std::map<node_id, std::size_t> family_led_by;
  std::map<node_id, std::pair<std::size_t, crop>> part_of;
  for (std::size_t family = 0; family < families.size(); ++family) {
    family_led_by[families[family].front().product] = family;
    std::int64_t start = 0;
    for (const projection& member : families[family]) {
      part_of[member.result] = {family, crop{{start}, {start + member.bias.count()}, {-1}}};
      start += member.bias.count();
    }
  }

  std::vector<node_id> merged(families.size());
  return rewrite(network, [&](graph& result, node current, node_id id) {
    if (const auto led = family_led_by.find(id); led != family_led_by.end()) {
      merged[led->second] = add_merged(result, current, network, families[led->second]);
    }
    const auto part = part_of.find(id);
    if (part == part_of.end()) return result.add(std::move(current));
    return result.add({part->second.second, {merged[part->second.first]}, std::move(current.labels)});
  });
}

}  // namespace clinfer::passes
