#include <algorithm>
#include <cmath>
#include <functional>

#include "ops/operands.hpp"
#include "ops/rules.hpp"

namespace clinfer::ops::rules {
namespace {

struct sampling_rule {
  double temperature;
  std::int64_t top_k;
  double top_p;
};

std::int64_t choose_token(std::span<const double> logits, double draw, const sampling_rule& rule) {
  if (std::ranges::any_of(logits, [](double logit) { return std::isnan(logit); })) return -1;
  std::vector<std::int64_t> ranked = axis_range(0, logits.size());
  const auto logit_of = [&](std::int64_t token) { return logits[static_cast<std::size_t>(token)]; };
  std::erase_if(ranked, [&](std::int64_t token) { return logit_of(token) == -infinity; });
  if (ranked.empty()) return -1;
  std::ranges::stable_sort(ranked, std::greater(), logit_of);
  const double best = logit_of(ranked.front());
  if (!(rule.temperature > 0) || best == infinity) return ranked.front();

  if (rule.top_k > 0 && rule.top_k < std::ssize(ranked)) ranked.resize(static_cast<std::size_t>(rule.top_k));
  std::vector<double> sums;
  sums.reserve(ranked.size());
  double sum = 0;
  for (const std::int64_t token : ranked)
    sums.push_back(sum += std::exp((logit_of(token) - best) / rule.temperature));
  const auto last = std::ranges::lower_bound(sums, std::fmin(rule.top_p, 1) * sum);
  const auto chosen = std::upper_bound(sums.begin(), last, std::fmax(draw, 0) * *last);
  return ranked[static_cast<std::size_t>(chosen - sums.begin())];
}

}  // namespace

value_type infer(const token_choice& /*operation*/, types inputs) {
  const extents& logits = inputs[0].shape;
  require_floats("token_choice", std::vector{inputs[0], inputs[1], inputs[2], inputs[4]});
  require_index_type("top_k", inputs[3].type);
  require(logits.rank() > 0 && logits[logits.rank() - 1] > 0, "the logits are {}, and so have no vocabulary",
          logits);
  const extents rows = axes_between(logits, 0, logits.rank() - 1);
  require_shape("random numbers", inputs[1].shape, rows);
  for (const value_type& setting : inputs.subspan(2))
    require(setting.shape.count() == 1, "temperature, top_k and top_p hold one value each, but one is {}",
            setting.shape);
  return {data_types::i64, rows};
}

host_tensor evaluate(const token_choice& /*operation*/, tensors inputs, const value_type& result) {
  const std::vector<double> logits = inputs[0].reals();
  const sampling_rule rule{inputs[2].real(0), inputs[3].integer(0), inputs[4].real(0)};
  const std::vector<double> draws = inputs[1].reals();
  const std::size_t vocabulary = logits.size() / draws.size();
  std::vector<std::int64_t> tokens;
  tokens.reserve(draws.size());
  for (const double draw : draws)
    tokens.push_back(
        choose_token(std::span(logits).subspan(tokens.size() * vocabulary, vocabulary), draw, rule));
  return host_tensor::from_integers(result.type, result.shape, tokens);
}

}  // namespace clinfer::ops::rules
