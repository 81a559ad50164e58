// From a step to the launches that compute it. The selector knows only the list of families.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "clinfer/inspect.hpp"
#include "kernels/family.hpp"

namespace clinfer::kernels {

// The device's cores that serve products in this type. Of a vendor's, it takes those that `is_sound` passes.
std::vector<matrix_core> cores_for(const device_caps& device, data_types product_type,
                                   std::optional<matrix_core> preferred,
                                   const std::function<bool(matrix_core)>& is_sound);
std::vector<probe> probes_of(matrix_core core, const device_caps& device);

// Makes one step of a norm and the products of few rows that read it, and of a gate and what it gates. That
// changes the order of sums, so it comes before any plan is specialised.
schedule join_products(schedule work, const selector& choices);
// Makes a step the producer of the next, where one kernel for both beats two.
schedule chain_steps(schedule work, const selector& choices);
// Makes siblings of small element-wise steps that are independent and near each other, and of those that can
// follow a product. It changes no bits.
schedule merge_launches(schedule work, const selector& choices);
// Gives each step that might use Hopper's copy engine its place for that.
void place_tensor_maps(schedule& work, const device_caps& device);

// The default comes first. No two have the same options. They keep the step's order of sums.
std::vector<candidate> ranked_offers(const step& work, const selector& choices);
// The same, but it throws `unsupported` if there is none.
std::vector<candidate> candidates_for(const step& work, const selector& choices);
std::vector<kernel_options> options_of(std::span<const candidate> candidates);
// By the candidate that the selector picks.
lowered_step lower(const step& work, const selector& choices);
// Why each other family and core that serves such steps was not taken.
std::vector<passed_over_kernel> explain(const step& work, const selector& choices,
                                        const kernel_options& taken);

// Picks the first candidate that has all these options, or else the default.
chooser preferring(kernel_options wanted);

// All that decides how fast a step's candidates are, in words. Tuning files depend on them, so they must
// stay. The step must not vary.
std::string problem_name(const step& work);
// As `tensor::to_string` spells them.
std::vector<std::string> result_shapes_in(const std::string& problem);

}  // namespace clinfer::kernels
