// Writes ONNX Runtime's graphs as ONNX, which both clinfer and the CPU provider read. Weights stay where they
// are, as external data, so their size is no concern of protobuf's.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "clinfer/onnx.hpp"
#include "ort/api.hpp"
#include "ort/tensors.hpp"

namespace clinfer::ort {

// A large constant of a subgraph. It moves to the main graph, as only that can have external data in memory.
struct inner_weights {
  std::string name;
  ONNXTensorElementDataType type;
  std::vector<std::int64_t> shape;
  std::span<const std::byte> bytes;
  std::shared_ptr<const void> owner{};  // Null while the bytes are ONNX Runtime's.
};

struct written_nodes {
  std::string bytes{};  // Fields of a GraphProto, which can be joined.
  std::size_t count = 0;
  std::size_t total = 0;  // With those in their subgraphs.
  std::vector<inner_weights> weights{};

  written_nodes& operator+=(const written_nodes& more);
  // ONNX Runtime frees a subgraph's constants once the node that holds it is fused.
  void copy_weights();
};

class node_writer {
 public:
  // Throws `unsupported`, with the reason, if it or a node in its subgraphs must stay with another provider.
  written_nodes write(Ort::ConstNode node);
  // From now on, a node that this provider has fused is written as the nodes that it stands for.
  void note_fusion(Ort::ConstNode fused_node, written_nodes members);

 private:
  written_nodes write_subgraph(Ort::ConstGraph graph);

  std::map<std::string, written_nodes> fused_;  // By operator.
  std::size_t moved_weights_ = 0;
};

// The fields of a ModelProto that tell the versions.
std::string write_versions(Ort::ConstGraph graph);

class model_writer {
 public:
  struct weights {
    std::string name;
    tensor_view contents;
  };

  // Their weights must outlive the uses of `data`.
  void add_nodes(const written_nodes& nodes);
  void add_input(const declaration& input);
  void add_output(const declaration& output);
  // These two also describe sequences and optionals. They leave a type open that only a network could hold.
  void add_input(Ort::ConstValueInfo input);
  void add_output(Ort::ConstValueInfo output);
  // A large one must outlive the uses of `data`.
  void add_constant(const std::string& name, const tensor_view& contents);

  std::string model(const std::string& versions) const;
  const onnx_data& data() const { return data_; }
  // The same by their names in the graph.
  const std::vector<weights>& external_weights() const { return weights_; }

 private:
  std::string graph_;
  onnx_data data_;
  std::vector<weights> weights_;
};

inline std::span<const std::byte> bytes_of(const std::string& text) {
  return std::as_bytes(std::span(text));
}

}  // namespace clinfer::ort
