// What a program knows of one of its states. Its ports and plans see a state only as it is stored.
#pragma once

#include <optional>
#include <span>

#include "clinfer/topology.hpp"
#include "passes/arrange_state.hpp"

namespace clinfer {

struct state_facts : passes::state_form {
  input_layout declared;

  input_layout stored_declaration() const;
  tensor to_stored(const tensor& declared_shape) const;
  tensor to_declared(const tensor& stored_shape) const;
  host_tensor to_stored(const host_tensor& declared_values) const;
  host_tensor to_declared(const host_tensor& stored_values) const;

  // As stored, before it has a value. `shapes` are those of the ordinary `inputs`, where they are known.
  layout first_layout(std::span<const input_layout> inputs,
                      std::span<const std::optional<layout>> shapes) const;
};

}  // namespace clinfer
