#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "ops/ops.hpp"
#include "passes/block_weights.hpp"
#include "passes/passes.hpp"

namespace clinfer::passes {
namespace {

// input * weights + bias, with constant weights and bias.
struct projection {
  node_id product;
  node_id result;                    // The product, or the sum that adds its bias.
  std::vector<host_tensor> weights;  // A matrix, or the inputs of `blocks`.
  std::optional<block_dequantize> blocks;
  bool transposed;
  host_tensor bias;
};

// Without its bias.
std::optional<projection> with_weights(const graph& network, node_id id) {
  const node_id source = network[id].inputs[1];
  const bool transposed = network[id].as<gemm>()->transpose_b;
  if (const auto found = as_block_weights(network, source); found && found->is_transposed != transposed)
    return projection{id, id, found->inputs, found->form, true, {found->type, {found->rows()}}};
  const host_tensor* weights = network[source].constant();
  if (weights == nullptr || weights->shape().rank() != 2) return std::nullopt;
  const host_tensor zeros(weights->type(), {weights->shape()[transposed ? 0 : 1]});
  return projection{id, id, {*weights}, std::nullopt, transposed, zeros};
}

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
    return scales || user.is<reshape, unsqueeze, shape_of, crop, split>();
  });
}

std::optional<projection> as_projection(const graph& network, const readers& uses, node_id id) {
  const node& product = network[id];
  const auto* operation = product.as<gemm>();
  if (operation == nullptr || *operation != gemm{.transpose_b = operation->transpose_b}) return std::nullopt;
  if (product.inputs.size() < 2 || product.inputs.size() > 3) return std::nullopt;
  std::optional<projection> weighted = with_weights(network, id);
  if (!weighted) return std::nullopt;

  projection& found = *weighted;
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
  return is_only_viewed(network, uses, found.result) ? weighted : std::nullopt;
}

// What projections must share to be merged.
auto kind_of(const graph& network, const projection& member) {
  std::vector<std::pair<data_types, std::int64_t>> rows;
  rows.reserve(member.weights.size());
  for (const host_tensor& each : member.weights)
    rows.emplace_back(each.type(), each.shape()[member.transposed ? 1 : 0]);
  const auto [bits, block_size, depth] = member.blocks.value_or(block_dequantize{});
  return std::tuple(network[member.product].inputs[0], member.bias.type(), member.transposed, rows, bits,
                    block_size, depth);
}

std::vector<std::vector<projection>> find_families(const graph& network) {
  const readers uses(network);
  std::map<std::invoke_result_t<decltype(kind_of), graph, projection>, std::vector<projection>> alike;
  for (node_id id = 0; id < network.size(); ++id) {
    if (auto found = as_projection(network, uses, id)) alike[kind_of(network, *found)].push_back(*found);
  }
  std::vector<std::vector<projection>> families;
  for (auto& [key, members] : alike) {
    if (members.size() > 1) families.push_back(std::move(members));
  }
  return families;
}

node_id add_joined_weights(graph& result, std::span<const projection> family) {
  const projection& first = family.front();
  std::vector<node_id> joined;
  for (std::size_t index = 0; index < first.weights.size(); ++index) {
    std::vector<host_tensor> parts;
    for (const projection& member : family) parts.push_back(member.weights[index]);
    joined.push_back(result.add_constant(ops::evaluate(concatenation{first.transposed ? 0 : 1}, parts)));
  }
  if (!first.blocks) return joined.front();
  const node_id decoded = result.add({*first.blocks, joined});
  return first.bias.type() == first.weights[1].type() ? decoded
                                                      : result.add({reorder{first.bias.type()}, {decoded}});
}

node_id add_merged(graph& result, node first, const graph& network, std::span<const projection> family) {
  std::vector<host_tensor> biases;
  first.labels.clear();
  for (const projection& member : family) {
    biases.push_back(member.bias);
    std::ranges::copy(network[member.product].labels, std::back_inserter(first.labels));
    if (member.result != member.product)
      std::ranges::copy(network[member.result].labels, std::back_inserter(first.labels));
  }
  first.kind = gemm{.transpose_b = family.front().transposed};
  first.inputs = {first.inputs[0], add_joined_weights(result, family)};
  const auto has_bias = [&](const projection& member) {
    return member.result != member.product || network[member.product].inputs.size() == 3;
  };
  if (std::ranges::any_of(family, has_bias))
    first.inputs.push_back(result.add_constant(ops::evaluate(concatenation{0}, biases)));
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
    const node_id own = result.add({part->second.second, {merged[part->second.first]}, current.labels});
    if (current.is<gemm>()) return own;
    // A sum can widen f16 data, which a gemm's own bias does not. Otherwise this factor costs no step.
    const data_types type = families[part->second.first].front().bias.type();
    const node_id one = result.add_constant(host_tensor::scalar(type, 1));
    return result.add({eltwise{eltwise_mode::prod}, {own, one}, std::move(current.labels)});
  });
}

}  // namespace clinfer::passes
