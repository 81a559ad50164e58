// ReadValue and Assign, which become a topology's state.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "import/openvino/layer_context.hpp"

namespace clinfer::openvino {

// Of a Parameter or a variable.
std::vector<dimension> parse_shape(std::string_view text);

class variable_table {
 public:
  void read(layer_context& node);
  void assign(layer_context& node);

  struct state {
    std::string name;
    value input;
    value next;
  };
  std::vector<state> states() const;

 private:
  struct variable {
    std::optional<value> stored{};
    std::optional<value> current{};
    std::optional<value> next{};
  };

  value first_or_stored(layer_context& node, const std::string& name, value first, value stored);

  std::map<std::string, variable> variables_;
  std::vector<state> flags_;
};

}  // namespace clinfer::openvino
