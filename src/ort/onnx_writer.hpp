// Writes ONNX Runtime's graphs as ONNX, which both clinfer and the CPU provider read. Weights stay where they
// are, as external data, so their size is no concern of protobuf's.
#pragma once

#include <cstddef>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "clinfer/onnx.hpp"
#include "ort/api.hpp"
#include "ort/tensors.hpp"

namespace clinfer::ort {

// Fields of a GraphProto, which can be joined.
struct written_nodes {
  std::string bytes{};
  std::size_t count = 0;
  std::size_t total = 0;  // With those in their subgraphs.

  written_nodes& operator+=(const written_nodes& more);
};

// What the nodes stand for that this provider has fused, by their operator.
using fused_nodes = std::map<std::string, written_nodes>;

// Throws `unsupported`, with the reason, if it or a node in its subgraphs must stay with another provider.
written_nodes write_node(Ort::ConstNode node, const fused_nodes& fused);
// The fields of a ModelProto that tell the versions.
std::string write_versions(Ort::ConstGraph graph);

class model_writer {
 public:
  struct weights {
    std::string name;
    tensor_view contents;
  };

  void add_nodes(const std::string& bytes) { graph_ += bytes; }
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
