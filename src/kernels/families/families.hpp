// The families of kernels, and what little they take from each other.
#pragma once

#include <array>

#include "kernels/family.hpp"

namespace clinfer::kernels {

extern const family map_family;
extern const family norm_family;
extern const family reduce_family;
extern const family standalone_family;
extern const family recurrence_family;
extern const family few_queries_family;
extern const family matrix_attention_family;
extern const family portable_attention_family;
extern const family cpu_attention_family;
extern const family sliding_window_family;
extern const family cpu_chained_window_family;
extern const family gpu_chained_window_family;
extern const family few_rows_family;
extern const family cpu_few_rows_family;
extern const family matrix_vector_family;
extern const family cpu_family;
extern const family winograd_family;
extern const family tiled_family;
extern const family product_pair_family;
extern const family first_layer_family;
extern const family persistent_family;
extern const family library_family;
extern const family decoded_family;

// Of two candidates with the same cost, that of the earlier family wins.
inline constexpr std::array families{&map_family,
                                     &norm_family,
                                     &reduce_family,
                                     &standalone_family,
                                     &recurrence_family,
                                     &few_queries_family,
                                     &matrix_attention_family,
                                     &portable_attention_family,
                                     &cpu_attention_family,
                                     &sliding_window_family,
                                     &cpu_chained_window_family,
                                     &gpu_chained_window_family,
                                     &few_rows_family,
                                     &cpu_few_rows_family,
                                     &matrix_vector_family,
                                     &cpu_family,
                                     &winograd_family,
                                     &tiled_family,
                                     &product_pair_family,
                                     &first_layer_family,
                                     &persistent_family,
                                     &library_family,
                                     &decoded_family};

// Up to so many rows, a GPU has kernels that share the weights out among all processors.
inline constexpr std::int64_t most_few_rows = 16;

// For a step that the family serves.
offer offer_of(const family& asked, const step& work, const selector& choices);
// By the default candidate, for a step that is part of another.
lowered_step lower_map(const step& work, const device_caps& device);
// Whether tiles of queries need no matrix unit to serve this step of attention.
bool has_portable_tiles(const step& work, const device_caps& device);
// Whether a chain has a kernel, and one that is faster than its two steps apart.
bool is_worth_chaining_on_cpu(const step& work, const selector& choices);
bool is_worth_chaining_on_gpu(const step& work, const selector& choices);
bool is_worth_pairing(const step& second, const step& both, const selector& choices);
// The `sum_order` of such a pair of products.
std::string sum_orders_in_turn(std::string_view first, std::string_view second);

}  // namespace clinfer::kernels
