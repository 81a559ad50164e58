#include "generate/tiny_decoder.hpp"

#include <array>
#include <cmath>
#include <numeric>

#include "core/memory_state.hpp"
#include "support/test_case.hpp"

namespace clinfer::test {
namespace {

constexpr std::int64_t tiny_width = 8;
using tiny_vector = std::array<double, tiny_width>;

enum class tiny_table : std::uint8_t { words, places, head };

tiny_vector row_of(tiny_table table, std::int64_t row) {
  tiny_vector values{};
  for (double seed = static_cast<double>(100 * static_cast<std::int64_t>(table) + row) * tiny_width;
       double& value : values) {
    ++seed;
    // Eighths, which f16 holds exactly.
    value = std::round(8 * std::sin(seed * seed)) / 8;
  }
  return values;
}

double dot(const tiny_vector& left, const tiny_vector& right) {
  return std::inner_product(left.begin(), left.end(), right.begin(), 0.0);
}

// The keys are the values too.
tiny_vector attended(const tiny_vector& query, const std::vector<tiny_vector>& keys) {
  tiny_vector sum{};
  double total = 0;
  for (const tiny_vector& key : keys) {
    const double weight = std::exp(dot(query, key) * -0.25);
    total += weight;
    for (std::size_t place = 0; place < sum.size(); ++place) sum[place] += weight * key[place];
  }
  for (double& value : sum) value /= total;
  return sum;
}

class tiny_writer {
 public:
  topology net;

  primitive_id add(const primitive& operation, const std::vector<primitive_id>& inputs) {
    return net.add(next_id(), operation, inputs);
  }
  primitive_id add(eltwise_mode mode, const primitive_id& left, const primitive_id& right) {
    return add(eltwise{mode}, {left, right});
  }
  primitive_id constant(const host_tensor& values) { return net.data(next_id(), to_memory(values)); }
  primitive_id table(tiny_table which, std::int64_t rows) {
    std::vector<double> values;
    for (std::int64_t row = 0; row < rows; ++row)
      std::ranges::copy(row_of(which, row), std::back_inserter(values));
    return constant(of(f32, {rows, tiny_width}, values));
  }
  primitive_id size(const primitive_id& data, double axis) {
    return add(gather{}, {add(shape_of{}, {data}), constant(of(i64, {}, {axis}))});
  }
  primitive_id counting(const primitive_id& start, const primitive_id& count) {
    return add(range{}, {start, add(eltwise_mode::sum, start, count), constant(of(i64, {}, {1}))});
  }
  primitive_id visible(const primitive_id& mask) {
    return add(unsqueeze{{1, 2}}, {add(reorder{boolean}, {mask})});
  }
  primitive_id past(const primitive_id& id, const char* length) {
    return net.input(id, {f32, {"batch", 1, length, tiny_width}});
  }
  primitive_id present(const primitive_id& id, const primitive& operation,
                       const std::vector<primitive_id>& inputs) {
    net.output(net.add(id, operation, inputs));
    return id;
  }
  primitive_id embedded(const primitive_id& positions) {
    const primitive_id words = add(gather{}, {table(tiny_table::words, tiny_vocabulary), "input_ids"});
    return add(unsqueeze{{1}}, {add(eltwise_mode::sum, words,
                                    add(gather{}, {table(tiny_table::places, tiny_context), positions}))});
  }

 private:
  primitive_id next_id() const { return "node" + std::to_string(net.get_nodes().size()); }
};

constexpr attention tiny_attention{.scale = -0.25F, .causal = true, .follows_past = true};

primitive_id write_masked(tiny_writer& out, bool is_stateful) {
  primitive_id past = out.past(is_stateful ? "cache" : "past_key_values.0.key", "past");
  if (is_stateful) past = out.add(gather{}, {past, out.net.input("beam_idx", {i32, {"batch"}})});
  const primitive_id mask = out.visible(out.net.input("attention_mask", {i64, {"batch", "total"}}));
  const primitive_id x = out.embedded(out.net.input("position_ids", {i64, {"batch", "tokens"}}));
  const primitive_id keys = out.present("present.0.key", concatenation{2}, {past, x});
  if (is_stateful) out.net.state("cache", keys);
  return out.add(tiny_attention, {x, keys, keys, mask});
}

primitive_id write_counted(tiny_writer& out) {
  const primitive_id mask = out.net.input("attention_mask", {i64, {"batch", "total"}});
  const primitive_id lengths = out.add(reduce{reduce_mode::sum, {1}}, {mask});
  const primitive_id tokens = out.size("input_ids", 1);
  const primitive_id starts = out.add(eltwise_mode::sub, lengths, tokens);
  const primitive_id x =
      out.embedded(out.add(eltwise_mode::sum, starts, out.counting(out.constant(of(i64, {}, {0})), tokens)));
  const primitive_id keys = out.present(
      "present.0.key", cache_update{2},
      {out.past("past_key_values.0.key", "past"), x, out.add(reshape{{-1}}, {starts}), out.size(mask, 1)});
  attention counted = tiny_attention;
  counted.has_lengths = true;
  return out.add(counted, {x, keys, keys, lengths});
}

primitive_id write_merged(tiny_writer& out) {
  const primitive_id past = out.past("past_key_values.0.decoder.key", "past");
  const primitive_id x = out.embedded(out.net.input("cache_position", {i64, {"tokens"}}));
  const primitive_id keys = out.present("present.0.decoder.key", concatenation{2}, {past, x});

  const primitive_id has_cache = out.net.input("use_cache_branch", {boolean, {1}});
  const primitive_id fresh =
      out.add(unsqueeze{{1}},
              {out.add(activation{activation_func::negative},
                       {out.net.input("encoder_hidden_states", {f32, {"batch", "heard", tiny_width}})})});
  out.present("present.0.encoder.key", branch{},
              {out.constant(host_tensor(f32, {0, 1, 1, tiny_width})), fresh, has_cache});
  const primitive_id heard =
      out.add(branch{}, {out.past("past_key_values.0.encoder.key", "heard"), fresh, has_cache});
  const primitive_id mask = out.visible(out.net.input("encoder_attention_mask", {i64, {"batch", "heard"}}));
  return out.add(eltwise_mode::sum, out.add(tiny_attention, {x, keys, keys}),
                 out.add(attention{.scale = tiny_attention.scale}, {x, heard, heard, mask}));
}

}  // namespace

topology tiny_decoder(decoder_spelling spelling, std::int64_t huge_token) {
  tiny_writer out;
  out.net.input("input_ids", {spelling == decoder_spelling::genai ? i32 : i64, {"batch", "tokens"}});
  primitive_id x = spelling == decoder_spelling::genai ? write_counted(out)
                   : spelling == decoder_spelling::merged
                       ? write_merged(out)
                       : write_masked(out, spelling == decoder_spelling::stateful);
  x = out.add(squeeze{{1}}, {x});
  if (huge_token >= 0) {
    // A positive factor leaves the likeliest token as it is.
    host_tensor factors = of(f32, {tiny_vocabulary, 1}, std::vector(tiny_vocabulary, 1.0));
    factors.set_real(huge_token, 32768);
    const primitive_id factor = out.add(gather{}, {out.constant(factors), "input_ids"});
    x = out.add(eltwise_mode::prod, out.add(eltwise_mode::prod, x, factor), factor);
  }
  out.present("logits", gemm{.transpose_b = true}, {x, out.table(tiny_table::head, tiny_vocabulary)});
  return out.net;
}

topology tiny_encoder() {
  tiny_writer out;
  out.net.input("attention_mask", {i64, {"batch", "heard"}});
  out.present(
      "last_hidden_state", gather{},
      {out.table(tiny_table::words, tiny_vocabulary), out.net.input("input_ids", {i64, {"batch", "heard"}})});
  return out.net;
}

std::vector<double> tiny_logits(const token_list& tokens, const token_list& text) {
  std::vector<tiny_vector> keys;
  for (const std::int64_t token : tokens) {
    tiny_vector x = row_of(tiny_table::words, token);
    std::ranges::transform(x, row_of(tiny_table::places, std::ssize(keys)), x.begin(), std::plus());
    keys.push_back(x);
  }
  tiny_vector x = attended(keys.back(), keys);
  std::vector<tiny_vector> heard;
  for (const std::int64_t token : text) {
    heard.push_back(row_of(tiny_table::words, token));
    for (double& value : heard.back()) value = -value;
  }
  if (!heard.empty()) std::ranges::transform(x, attended(keys.back(), heard), x.begin(), std::plus());
  std::vector<double> logits;
  while (std::ssize(logits) < tiny_vocabulary)
    logits.push_back(dot(x, row_of(tiny_table::head, std::ssize(logits))));
  return logits;
}

}  // namespace clinfer::test
