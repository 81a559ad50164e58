#include "ort/claims.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <unordered_map>
#include <unordered_set>

#include "clinfer/onnx.hpp"
#include "ort/context.hpp"
#include "ort/partition.hpp"

namespace clinfer::ort {
namespace {

struct candidate {
  Ort::ConstNode node;
  std::vector<Ort::ConstValueInfo> inputs;  // With those of its subgraphs.
  std::vector<Ort::ConstValueInfo> outputs{};
  bool is_ours = false;  // Already fused, or an EPContext node.
  written_nodes written{};
  std::string refusal{};
};

using members = std::vector<std::size_t>;

bool has_too_many_axes(Ort::ConstValueInfo value) {
  const declaration declared = declaration_of(value);
  return declared.shape && declared.shape->size() > tensor::max_rank;
}

// Nodes with other results mostly work out shapes and masks.
bool holds_features(Ort::ConstValueInfo value) {
  const ONNXTensorElementDataType type = declaration_of(value).type;
  return type != ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64 && type != ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32 &&
         type != ONNX_TENSOR_ELEMENT_DATA_TYPE_BOOL;
}

class claimant {
 public:
  claimant(Ort::ConstGraph graph, node_writer& writer, const claim_rules& rules)
      : graph_(graph), rules_(rules) {
    for (const Ort::ConstNode& node : graph.GetNodes()) add_candidate(node, writer);
    for (const Ort::ConstValueInfo& output : graph.GetOutputs()) graph_outputs_.insert(output.GetName());
  }

  claims decide() && {
    ask_importer();
    std::vector<members> parts = find_parts();
    while (refuse_at_edges(parts)) parts = find_parts();

    claims result;
    for (const members& part : parts) {
      if (part.size() == 1 && nodes_[part[0]].is_ours) continue;
      if (const std::string reason = why_not_worthwhile(part); !reason.empty()) {
        for (const std::size_t index : part) nodes_[index].refusal = reason;
        continue;
      }
      std::vector<const OrtNode*>& claimed = result.parts.emplace_back();
      for (const std::size_t index : part) claimed.push_back(nodes_[index].node);
    }
    for (const candidate& each : nodes_) {
      if (each.is_ours && each.node.GetEpName().empty()) result.parts.push_back({each.node});
      if (each.is_ours || each.refusal.empty()) continue;
      const std::string name = each.node.GetName();
      result.left.push_back({name.empty() && !each.outputs.empty() ? each.outputs[0].GetName() : name,
                             each.node.GetOperatorType(), each.refusal});
    }
    return result;
  }

 private:
  void add_candidate(Ort::ConstNode node, node_writer& writer) {
    const std::size_t index = nodes_.size();
    candidate& added = nodes_.emplace_back(candidate{node, values_read_by(node)});
    for (const Ort::ConstValueInfo& input : added.inputs) readers_[input.GetName()].push_back(index);
    for (const Ort::ConstValueInfo& output : node.GetOutputs()) {
      if (output == nullptr) continue;
      added.outputs.push_back(output);
      producers_[output.GetName()] = index;
    }
    const std::string owner = node.GetEpName();
    added.is_ours = owner == rules_.provider || (owner.empty() && is_own_context(node));
    added.refusal = rules_.refusal;
    if (!added.refusal.empty()) return;
    if (std::ranges::any_of(added.inputs, has_too_many_axes) ||
        std::ranges::any_of(added.outputs, has_too_many_axes)) {
      added.refusal = fmt::format("clinfer does not support more than {} axes", tensor::max_rank);
      return;
    }
    try {
      added.written = writer.write(node);
    } catch (const unsupported& refusal) {
      added.refusal = refusal.what();
    } catch (const Ort::Exception& fault) {
      added.refusal = fmt::format("ONNX Runtime does not show all of it: {}", fault.what());
    }
  }

  // It sees all that is left in one model, as some nodes have a meaning only beside others.
  void ask_importer() try {
    const auto is_open = [&](const std::string& name) {
      return !producers_.contains(name) || !nodes_[producers_.at(name)].refusal.empty();
    };
    model_writer writer;
    std::unordered_set<std::string> declared;
    for (const candidate& each : nodes_) {
      if (!each.refusal.empty()) continue;
      writer.add_nodes(each.written);
      for (const Ort::ConstValueInfo& input : each.inputs) {
        const std::string name = input.GetName();
        if (!is_open(name) || !declared.insert(name).second) continue;
        if (input.IsConstantInitializer()) {
          writer.add_constant(name, contents_of(input));
        } else {
          writer.add_input(input);
        }
      }
      for (const Ort::ConstValueInfo& output : each.outputs) {
        const std::string name = output.GetName();
        if (readers_.contains(name) || graph_outputs_.contains(name)) writer.add_output(output);
      }
    }
    take_reasons(review_onnx(bytes_of(writer.model(write_versions(graph_))), writer.data()));
  } catch (const std::exception& fault) {
    for (candidate& each : nodes_) {
      if (each.refusal.empty()) each.refusal = fmt::format("clinfer cannot read the graph: {}", fault.what());
    }
  }

  void take_reasons(std::span<const std::string> reasons) {
    for (candidate& each : nodes_) {
      if (!each.refusal.empty()) continue;
      for (const std::string& reason : reasons.first(each.written.count)) {
        if (each.refusal.empty()) each.refusal = reason;
      }
      reasons = reasons.subspan(each.written.count);
    }
  }

  std::vector<members> find_parts() const {
    std::vector<partition_node> outline;
    for (const candidate& each : nodes_) {
      partition_node& node = outline.emplace_back(partition_node{.is_claimed = each.refusal.empty()});
      for (const Ort::ConstValueInfo& input : each.inputs) {
        if (const auto found = producers_.find(input.GetName()); found != producers_.end()) {
          node.sources.push_back(found->second);
        } else if (!input.IsConstantInitializer()) {
          node.reads_graph_input = true;
        }
      }
    }
    const std::vector<std::size_t> stages = find_stages(outline);
    std::map<std::size_t, members> by_stage;
    for (std::size_t index = 0; index < nodes_.size(); ++index) {
      if (outline[index].is_claimed) by_stage[stages[index]].push_back(index);
    }
    std::vector<members> parts;
    parts.reserve(by_stage.size());
    for (auto& [stage, part] : by_stage) parts.push_back(std::move(part));
    return parts;
  }

  bool comes_from(const members& part, const std::string& value) const {
    const auto found = producers_.find(value);
    return found != producers_.end() && std::ranges::binary_search(part, found->second);
  }

  bool leaves(const members& part, const std::string& value) const {
    const auto is_outside = [&](std::size_t reader) { return !std::ranges::binary_search(part, reader); };
    const auto found = readers_.find(value);
    return graph_outputs_.contains(value) ||
           (found != readers_.end() && std::ranges::any_of(found->second, is_outside));
  }

  bool is_explicit_input(const members& part, const std::string& value) const {
    const auto names_it = [&](Ort::ConstValueInfo input) {
      return input != nullptr && input.GetName() == value;
    };
    return std::ranges::any_of(readers_.at(value), [&](std::size_t reader) {
      return std::ranges::binary_search(part, reader) &&
             std::ranges::any_of(nodes_[reader].node.GetInputs(), names_it);
    });
  }

  std::string why_not_at_edge(const members& part, const candidate& member) const {
    const auto impassable = [](const declaration& value) {
      return fmt::format(
          "\"{}\" would pass between clinfer and ONNX Runtime, but is no plain tensor of numbers",
          value.name);
    };
    for (const Ort::ConstValueInfo& input : member.inputs) {
      const declaration value = declaration_of(input);
      if (!value.is_plain_tensor() && !input.IsConstantInitializer() && !comes_from(part, value.name))
        return impassable(value);
    }
    for (const Ort::ConstValueInfo& output : member.outputs) {
      const declaration value = declaration_of(output);
      if (!value.is_plain_tensor() && leaves(part, value.name)) return impassable(value);
    }
    if (rules_.passes_captured_values) return {};
    for (const Ort::ConstValueInfo& captured : member.node.GetImplicitInputs()) {
      const std::string name = captured.GetName();
      if (!comes_from(part, name) && !is_explicit_input(part, name))
        return fmt::format("this release of ONNX Runtime would not pass \"{}\" on to its subgraphs", name);
    }
    return {};
  }

  // Says whether it refused any, which moves the edges.
  bool refuse_at_edges(const std::vector<members>& parts) {
    bool has_refused = false;
    for (const members& part : parts) {
      for (const std::size_t index : part) {
        nodes_[index].refusal = why_not_at_edge(part, nodes_[index]);
        has_refused |= !nodes_[index].refusal.empty();
      }
    }
    return has_refused;
  }

  // Sizes are seldom known yet, so weights and the number of nodes stand for the work.
  std::string why_not_worthwhile(const members& part) const {
    constexpr std::size_t fewest_weight_bytes = 16384;
    bool has_result = false;
    bool has_fused_node = false;
    std::size_t weight_bytes = 0;
    std::size_t working_nodes = 0;
    for (const std::size_t index : part) {
      const candidate& each = nodes_[index];
      for (const Ort::ConstValueInfo& output : each.outputs) has_result |= leaves(part, output.GetName());
      for (const Ort::ConstValueInfo& input : each.inputs) {
        if (input.IsConstantInitializer() || input.IsOptionalGraphInput())
          weight_bytes += contents_of(input).bytes.size();
      }
      for (const inner_weights& inner : each.written.weights) weight_bytes += inner.bytes.size();
      if (std::ranges::any_of(each.outputs, holds_features)) working_nodes += each.written.total;
      has_fused_node |= each.is_ours;
    }
    if (!has_result) return "nothing reads its result";
    const bool is_whole_model = part.size() == nodes_.size() && graph_.GetParentNode() == nullptr;
    if (is_whole_model || has_fused_node || weight_bytes >= fewest_weight_bytes ||
        working_nodes >= rules_.min_nodes)
      return {};
    return "its part is too small to repay the copies";
  }

  Ort::ConstGraph graph_;
  const claim_rules& rules_;
  std::vector<candidate> nodes_;  // Each after those that it reads.
  std::unordered_map<std::string, std::size_t> producers_;
  std::unordered_map<std::string, std::vector<std::size_t>> readers_;
  std::unordered_set<std::string> graph_outputs_;
};

}  // namespace

claims find_claims(Ort::ConstGraph graph, node_writer& writer, const claim_rules& rules) {
  return claimant(graph, writer, rules).decide();
}

}  // namespace clinfer::ort
