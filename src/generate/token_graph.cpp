#include "generate/token_graph.hpp"

#include <algorithm>
#include <functional>
#include <limits>
#include <map>
#include <set>
#include <string_view>

#include "clinfer/load.hpp"
#include "core/errors.hpp"
#include "generate/tensors.hpp"

namespace clinfer::generating {
namespace {

using node = topology::node;
using pairs = std::map<primitive_id, primitive_id>;

template <class Primitive>
const Primitive* operation_of(const node& which) {
  return std::get_if<Primitive>(std::get_if<primitive>(&which.definition));
}

bool is_of_encoder(std::string_view name) {
  return name.find("encoder") != std::string_view::npos || name.find("cross") != std::string_view::npos;
}

// What the names of a decoder's inputs and outputs tell.
class decoder_survey {
 public:
  explicit decoder_survey(const topology& model) : model_(model), pasts_(find_pasts(model)) {
    for (const node& each : model.get_nodes()) {
      if (std::holds_alternative<input_layout>(each.definition)) inputs_[each.id] = &each;
    }
    pasts_.insert(model.get_states().begin(), model.get_states().end());
    const std::vector<primitive_id> outputs = model.get_output_ids();
    constexpr std::string_view prefix = "past_key_values";
    for (const auto& [id, input] : inputs_) {
      if (!id.starts_with(prefix) || !is_of_encoder(id) || pasts_.contains(id)) continue;
      const primitive_id present = "present" + id.substr(prefix.size());
      require(std::ranges::count(outputs, present) != 0,
              "the decoder takes \"{}\" but never computes it; give the merged decoder", id);
      encoder_pasts_[id] = present;
    }
    logits_ = resolved("logits");
    require(find("input_ids") != nullptr && std::ranges::count(outputs, logits_) != 0,
            R"(a decoder has the input "input_ids" and the output "logits", but this model has not)");
    require(layout_of("input_ids").shape.size() == 2, R"("input_ids" is {}; expected a batch of lists)",
            layout_of("input_ids").to_string());
  }

  const node* find(const std::string& name) const {
    const auto found = inputs_.find(resolved(name));
    return found != inputs_.end() ? found->second : nullptr;
  }
  const input_layout& layout_of(const std::string& name) const {
    return std::get<input_layout>(find(name)->definition);
  }
  const pairs& pasts() const { return pasts_; }
  const pairs& encoder_pasts() const { return encoder_pasts_; }
  const primitive_id& logits() const { return logits_; }

  // A past, and the axis along which it grows. Some exporters leave the size of a head symbolic too.
  std::pair<primitive_id, std::int64_t> growing_past() const {
    for (const auto& [id, next] : pasts_) {
      const std::vector<dimension>& shape = layout_of(id).shape;
      if (is_of_encoder(id) || shape.size() < 2) continue;
      if (shape.size() > 2 && shape[shape.size() - 2].is_symbolic) return {id, std::ssize(shape) - 2};
      const auto axis = std::find_if(shape.begin() + 1, shape.end(), std::mem_fn(&dimension::is_symbolic));
      if (axis != shape.end()) return {id, axis - shape.begin()};
    }
    fail(
        "the decoder keeps no past; export it with one, as optimum does for the task "
        "text-generation-with-past");
  }

  decoder_traits traits() const {
    const bool reads_encoder = find(port::encoded) != nullptr;
    decoder_traits found{.takes_pieces = !reads_encoder && find("use_cache_branch") == nullptr,
                         .reads_encoder = reads_encoder,
                         .reads_encoder_mask = find(port::encoder_mask) != nullptr};
    const node* mask = find("attention_mask");
    if (mask != nullptr && is_only_counted(mask->id)) {
      found.aligns = alignment::counted;
    } else if (mask != nullptr && find("position_ids") != nullptr) {
      found.aligns = alignment::masked;
    }
    return found;
  }

 private:
  primitive_id resolved(const std::string& name) const {
    const auto alias = model_.get_aliases().find(name);
    return alias != model_.get_aliases().end() ? alias->second : name;
  }

  bool is_only_counted(const primitive_id& mask) const {
    bool is_counted = false;
    for (std::vector pending{mask}; !pending.empty();) {
      const primitive_id source = std::move(pending.back());
      pending.pop_back();
      for (const node& reader : model_.get_nodes()) {
        if (std::ranges::count(reader.inputs, source) == 0 || operation_of<shape_of>(reader) != nullptr)
          continue;
        if (operation_of<reorder>(reader) != nullptr) {
          require(reader.inputs.size() == 1, "\"{}\" must have one input", reader.label);
          pending.push_back(reader.id);
          continue;
        }
        const auto* reduction = operation_of<reduce>(reader);
        if (reduction == nullptr || reduction->mode != reduce_mode::sum) return false;
        is_counted = true;
      }
    }
    return is_counted;
  }

  const topology& model_;
  std::map<primitive_id, const node*> inputs_;
  pairs pasts_;
  pairs encoder_pasts_;
  primitive_id logits_;
};

// Lengths come from the shapes of the past and the ids, so the host has nothing to send for a token.
class graph_writer {
 public:
  graph_writer(const topology& model, const decoder_survey& survey) : model_(model), survey_(survey) {
    add_inputs();
    const auto [past, axis] = survey.growing_past();
    past_length_ = size_along(past, axis);
    length_ = apply(eltwise_mode::sum, past_length_, size_along(port::ids, 1));
    has_past_ = apply(eltwise_mode::greater, past_length_, sizes({0}));
    fill_inputs();
    copy_model();
  }

  topology finish(const generator_options& options) {
    const primitive_id last =
        add(crop{{-1}, {std::numeric_limits<std::int64_t>::max()}, {1}}, {survey_.logits()});
    const primitive_id draws =
        add(crop{.axes = {1}}, {port::reals, apply(eltwise_mode::sum, length_, sizes({1})),
                                apply(eltwise_mode::sum, length_, sizes({2}))});
    const auto setting = [&](const char* input, std::int64_t place) {
      return add(crop{{0, place}, {1, place + 1}}, {input});
    };
    result_.output(result_.add(port::tokens, token_choice{},
                               {suppressed(last, options), draws, setting(port::reals, 0),
                                setting(port::integers, 2), setting(port::reals, 1)}));
    result_.output(result_.add(port::next_ids, reshape{{-1, 1}}, {port::tokens}));
    result_.output(result_.add(port::no_logits, crop{{0}, {0}}, {last}));
    for (const auto& [past, present] : survey_.pasts()) result_.state(past, present);
    // A merged decoder computes these in its first run, and gives empty ones afterwards.
    for (const auto& [past, present] : survey_.encoder_pasts())
      result_.state(past, add(branch{}, {past, present, has_past_}));
    return std::move(result_);
  }

 private:
  primitive_id next_id() { return fmt::format("generator/{}", added_++); }
  primitive_id add(const primitive& operation, std::vector<primitive_id> inputs,
                   std::string label = "generator") {
    return result_.add(next_id(), operation, std::move(inputs), std::move(label));
  }
  primitive_id apply(eltwise_mode mode, const primitive_id& left, const primitive_id& right) {
    return add(eltwise{mode}, {left, right});
  }
  primitive_id sizes(const token_list& values) {
    return result_.data(next_id(), tensor_of({std::ssize(values)}, values));
  }
  primitive_id size_along(const primitive_id& data, std::int64_t axis) {
    return add(crop{{axis}, {axis + 1}}, {add(shape_of{}, {data})});
  }
  primitive_id counting(const primitive_id& start, const primitive_id& limit) {
    return add(range{}, {add(squeeze{}, {start}), add(squeeze{}, {limit}), add(squeeze{}, {sizes({1})})});
  }

  void add_inputs() {
    const std::vector<dimension>& ids = survey_.layout_of("input_ids").shape;
    result_.input(port::ids, {data_types::i64, ids});
    result_.input(port::integers, {data_types::i64, {ids[0], 3}});
    result_.input(port::reals, {data_types::f32, {ids[0], "generator/reals"}});
    gaps_ = add(crop{{0}, {1}, {1}}, {port::integers});
    firsts_ = add(crop{{1}, {2}, {1}}, {port::integers});
  }

  // The input of this name, if the model has one, becomes a node with that value.
  void fill(const std::string& name, const primitive_id& value) {
    const node* input = survey_.find(name);
    if (input == nullptr) return;
    const input_layout& wanted = survey_.layout_of(name);
    result_.add(input->id, reorder{wanted.data_type},
                {wanted.shape.empty() ? add(squeeze{}, {value}) : value});
    filled_.insert(input->id);
  }

  void fill_inputs() {
    const primitive_id places = counting(past_length_, length_);
    fill("input_ids", port::ids);
    fill("attention_mask", apply(eltwise_mode::greater_equal, counting(sizes({0}), length_), gaps_));
    fill("position_ids", apply(eltwise_mode::max, apply(eltwise_mode::sub, places, gaps_), sizes({0})));
    fill("cache_position", places);
    fill("use_cache_branch", has_past_);
    fill("num_logits_to_keep", sizes({1}));
    fill("logits_to_keep", sizes({1}));
    fill("beam_idx", counting(sizes({0}), size_along(port::ids, 0)));
  }

  // Each item keeps its own past, which must not be copied for that.
  bool reorders_beams(const node& which) const {
    const node* beams = survey_.find("beam_idx");
    return beams != nullptr && operation_of<gather>(which) != nullptr &&
           operation_of<gather>(which)->axis == 0 && which.inputs.size() == 2 && which.inputs[1] == beams->id;
  }

  // The generator knows that sum, so no launch need add up the mask.
  bool counts_mask(const node& which) const {
    const node* mask = survey_.find("attention_mask");
    const auto* sum = operation_of<reduce>(which);
    return mask != nullptr && sum != nullptr && sum->mode == reduce_mode::sum && sum->axes == token_list{1} &&
           which.inputs == std::vector{mask->id} &&
           survey_.layout_of("attention_mask").data_type == data_types::i64;
  }

  void add_count(const node& sum) {
    const primitive_id gaps = operation_of<reduce>(sum)->keep_dimensions ? gaps_ : add(squeeze{{1}}, {gaps_});
    result_.add(sum.id, eltwise{eltwise_mode::max}, {apply(eltwise_mode::sub, length_, gaps), sizes({0})},
                sum.label);
  }

  void copy_input(const node& input) {
    if (filled_.contains(input.id)) return;
    require<unsupported>(survey_.pasts().contains(input.id) || survey_.encoder_pasts().contains(input.id) ||
                             &input == survey_.find(port::encoded) ||
                             &input == survey_.find(port::encoder_mask),
                         "the decoder has the input \"{}\", which a generator cannot fill", input.id);
    result_.input(input.id, std::get<input_layout>(input.definition));
  }

  void copy_model() {
    for (const node& each : model_.get_nodes()) {
      if (const auto* values = std::get_if<memory>(&each.definition)) {
        result_.data(each.id, *values);
      } else if (reorders_beams(each)) {
        result_.add(each.id, reorder{}, {each.inputs[0]}, each.label);
      } else if (counts_mask(each)) {
        add_count(each);
      } else if (const auto* operation = std::get_if<primitive>(&each.definition)) {
        result_.add(each.id, *operation, each.inputs, each.label);
      } else {
        copy_input(each);
      }
    }
    for (const auto& [name, id] : model_.get_aliases()) result_.alias(name, id);
  }

  // A constant of the plan: true for each of these tokens.
  primitive_id marks(const token_list& tokens, const primitive_id& logits) {
    for (const std::int64_t token : tokens) require(token >= 0, "the suppressed token {} is negative", token);
    const primitive_id zeros = add(broadcast{}, {sizes({0}), size_along(logits, 2)});
    const primitive_id ones = sizes(token_list(tokens.size(), 1));
    return add(reorder{data_types::boolean},
               {add(scatter{}, {zeros, sizes(tokens), ones}, "suppressed tokens")});
  }

  primitive_id suppressed(primitive_id logits, const generator_options& options) {
    const primitive_id never =
        result_.data(next_id(), tensor_of({1}, std::vector{-std::numeric_limits<float>::infinity()}));
    if (!options.suppressed_tokens.empty())
      logits = add(select{}, {marks(options.suppressed_tokens, logits), never, logits});
    if (options.suppressed_first_tokens.empty()) return logits;
    const primitive_id is_first = apply(eltwise_mode::equal, add(unsqueeze{{2}}, {firsts_}), length_);
    return add(select{},
               {apply(eltwise_mode::logical_and, is_first, marks(options.suppressed_first_tokens, logits)),
                never, logits});
  }

  const topology& model_;
  const decoder_survey& survey_;
  topology result_;
  int added_ = 0;
  std::set<primitive_id> filled_;
  primitive_id gaps_;
  primitive_id firsts_;
  primitive_id past_length_;
  primitive_id length_;  // With the new tokens.
  primitive_id has_past_;
};

}  // namespace

token_graph extend_decoder(const topology& decoder, const generator_options& options) {
  const decoder_survey survey(decoder);
  return {graph_writer(decoder, survey).finish(options), survey.traits()};
}

}  // namespace clinfer::generating
