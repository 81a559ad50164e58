// The passes, each in a file of its name. pipeline.cpp lists them in order.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "graph/graph.hpp"
#include "graph/schedule.hpp"
#include "passes/pipeline.hpp"

namespace clinfer::passes {

// Exporters chain a handful of views. A pass that looks no further stays linear in the size of the graph.
inline constexpr int longest_view_chain = 8;
// The same for the earlier readers of one tensor, among which a pass looks for a node's like.
inline constexpr std::size_t most_siblings = 64;

inline constexpr float largest_half = 65504;

// For a program: these need no input shape.

// Inputs always stay.
graph drop_dead_nodes(graph network);
// What stays smaller than floats. Bytes become a `dequantize` of constants, and no more.
enum class kept_weights : std::uint8_t { none, blocks, blocks_and_bytes };
graph fold_constants(const graph& network, kept_weights kept);
graph merge_equal_nodes(const graph& network);
// For a device without doubles: where constants of f64 are only moved and then rounded, rounds them first.
graph narrow_doubles(const graph& network);
// Moves a batch norm into the constant weights of the convolution before it.
graph fold_batch_norms(const graph& network, data_types precision);
// Has the convolution before a pixel shuffle give each place of a block its features together, and makes four
// small convolutions and such a shuffle of one whose image has been doubled.
graph shuffle_weights(const graph& network);
// Makes one convolution of the last in a residual block and the one on its shortcut.
graph merge_shortcuts(const graph& network);
// Gives large convolutions a multiple of eight input features.
graph pad_features(const graph& network);
// Makes one product of those that project the same input into heads, such as Q, K and V.
graph merge_products(const graph& network);
// Has a product by the transposition of a table read the table itself, so that it is stored once.
graph tie_tables(const graph& network);
// Replaces the matrices in blocks that products and lookups read by weights nodes of their records.
graph pack_blocks(const graph& network, const target& device, const weights_sink& keep);
// Replaces the constant weights of products by weights nodes.
graph pack_weights(const graph& network, const target& device, const weights_sink& keep);
// Replaces the large constants that are only looked up by weights nodes, so that the host need not keep them.
graph pack_tables(const graph& network, const target& device, const weights_sink& keep);

// For a plan.

// Gives every node its type and shape, folds what the shapes decide, and leaves only core primitives.
graph expand_definitions(const graph& network, std::span<const plan_input> inputs, symbol_table* symbols);
// Ends each output that has a saver in a node that combines it with what its memory holds.
graph add_savers(graph network, std::span<const plan_output> outputs);

// Quantises the parts of a concatenation in place of the whole, so that each part's own kernel can.
graph hoist_quantization(const graph& network);
// Multiplies quantised tensors as integers, and keeps them in bytes from one rounding to the next.
graph fold_scales(const graph& network, const target& device);

// Makes one function of the ways in which exporters spell GELU, Mish and Swish.
graph recognise_activations(const graph& network);
// Makes concat(a, b, c) of concat(a, b) and c, so that growing prefixes share one buffer.
graph nest_concatenations(const graph& network);
// Joins reshapes, also across a permute: the shape between them may need a copy that the last does not. Drops
// factors of 1.
graph simplify_views(const graph& network);
// Makes a view of the shift by which attention aligns its scores for relative positions.
graph view_shifts(const graph& network, const target& device);
// Makes `attention` of a decoder's spelling, without repeated heads and with causality in place of its mask.
graph recognise_attention(const graph& network);
// Makes one element-wise step of each rotary embedding.
graph join_rotations(const graph& network);
// Gives a group norm, and the functions after it, an axis for the features of a group.
graph regroup_norms(const graph& network);
// Makes one lookup of the views and concatenations that shuffle whole rows.
graph gather_rows(const graph& network);
// Adds a mask to attention's scores in their own shape, where they were reshaped for it.
graph look_up_masks(const graph& network);
// Makes two products of one whose halves are a gate and its values.
graph split_gates(const graph& network, std::span<const packed_weights> weights);
// Has a residual sum read the leaky ReLU of its input, and undo that. `stored` is what `choose_types` gives.
graph undo_leaks(const graph& network, std::span<const data_types> stored);
// Moves a crop of rows before the products whose other rows nothing needs.
graph hoist_crops(const graph& network);
// Moves scalar factors from a gemm's operands to its result, where they cost no kernel. `stored` is what
// `choose_types` gives: a value that must stay in f32 keeps its factor, which may be what lets it fit f16.
graph sink_factors(const graph& network, std::span<const data_types> stored);
// Moves pointwise nodes before the reshapes and permutes that part them from a product's epilogue.
graph hoist_pointwise(const graph& network);
// Gives each function of a small tensor its own copy of the functions of single numbers that it reads.
graph spread_scalars(const graph& network);

// A sine or a cosine. Its argument needs all its digits, but its result is an ordinary activation.
bool is_periodic(const node& which);

struct storage_types {
  std::vector<data_types> stored;      // For each node, in case it is stored.
  std::vector<data_types> multiplied;  // For each product, what it may round its operands to; i8 for bytes.
  std::vector<bool> is_safe{};         // Under f16, for each node, whether it cannot overflow.
};
storage_types choose_types(const graph& network, const target& device,
                           std::span<const packed_weights> weights);

// The nodes that one kernel computes. Only the last, its root, is stored.
struct group {
  std::vector<node_id> members;  // In the graph's order.
  std::optional<node_id> anchor;
  extents space;
  std::vector<std::size_t> reduced_axes;

  // Where attention is spelled out, the members compute the scores and these go on from there to the root.
  std::vector<node_id> weighting;
  std::optional<step::weighted_sum> attention;
};
// The group of each node that is a root. Unless the target optimises, each has one member.
std::vector<std::optional<group>> fuse(const graph& network, const target& device);

// Which nodes stay within the range of f16 for any input.
std::vector<bool> find_safe_values(const graph& network, std::span<const std::optional<group>> groups,
                                   const storage_types& types);

// The buffers of outputs and concatenations, and the values that can be computed straight into them.
struct placement {
  std::vector<storage> storages;
  std::vector<arrangement> formats;  // For each node, in case it gets a buffer of its own.
  std::vector<operand> outputs;
  std::vector<std::optional<operand>> places;
  std::vector<bool> is_alias;  // A view whose input is computed into the view's place.
  std::vector<state_step> states;

  // The group that computes the entries of a `cache_update` straight into the cache, or else the entries.
  struct entries_source {
    node_id id;
    bool is_fused;
    view elements;  // In the cache, for a start of 0.
    view items;     // The batch item of each element.
  };
  std::map<node_id, entries_source> entries;
  std::vector<bool> is_deferred;  // Those groups, and the views after them.

  operand allocate(data_types type, const extents& shape, const arrangement& order);
  std::size_t add(storage added);
};
placement place_values(const graph& network, std::span<const std::optional<group>> groups,
                       const storage_types& types, const plan_request& request);
// As the input lies in its own buffer.
operand operand_of_input(const node& input, const plan_request& request, std::size_t slot);
// The view that a node's input must have for the node to have `elements` without a copy.
std::optional<view> invert_view(const node& current, const view& elements, const extents& input_shape);
// Whether a `cache_update` keeps anything of its cache.
bool reads_cache(const graph& network, node_id update);
// Where each input of a concatenation lies in the whole.
std::vector<operand> parts_of(const graph& network, node_id joined, const operand& whole);

// A step for each group, and a copy wherever a value lies otherwise than it is needed.
schedule write_steps(const graph& network, std::span<const std::optional<group>> groups,
                     const storage_types& types, placement placed, const plan_request& request);

// Has each step start where the one that wrote its input ended, and tells each product the next one's
// weights.
schedule favour_cache(schedule work);

}  // namespace clinfer::passes
