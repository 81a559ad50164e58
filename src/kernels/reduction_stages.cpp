#include "kernels/reduction_stages.hpp"

#include <string>

#include "core/errors.hpp"
#include "ops/functions.hpp"

namespace clinfer::kernels {
namespace {

std::string_view mode_constant(reduce_mode mode) {
  switch (mode) {
    case reduce_mode::sum: return "REDUCE_SUM";
    case reduce_mode::product: return "REDUCE_PRODUCT";
    case reduce_mode::max: return "REDUCE_MAX";
    case reduce_mode::min: return "REDUCE_MIN";
    default: fail<internal_error>("a reduction was not expanded");
  }
}

}  // namespace

std::vector<const term*> stages_of(const step& work) {
  std::vector<const term*> stages;
  for (const term& each : work.terms) {
    if (std::holds_alternative<reduce>(each.kind)) stages.push_back(&each);
  }
  return stages;
}

void define_stages(source_builder& source, const step& work) {
  const std::vector<const term*> stages = stages_of(work);
  std::string modes;
  for (std::size_t stage = 0; stage < stages.size(); ++stage) {
    modes += fmt::format("(stage) == {} ? {} : ", stage,
                         mode_constant(std::get<reduce>(stages[stage]->kind).mode));
  }
  source.define("mode_of(stage)", fmt::format("({}REDUCE_SUM)", modes));
  source.define("STAGES", std::ssize(stages));
  source.define("INTEGER_TOTALS", !ops::computes_as_real(stages.front()->type));
  source.include("reduce_totals.cl");
}

}  // namespace clinfer::kernels
