#include "generate/session.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "core/errors.hpp"
#include "generate/tensors.hpp"

namespace clinfer::generating {
namespace {

// The mixing function of SplitMix64.
std::uint64_t scrambled(std::uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

// In [0, 1), and the same on every machine.
float random_number(std::uint64_t seed, std::int64_t index) {
  const std::uint64_t state = scrambled(seed) + static_cast<std::uint64_t>(index + 1) * 0x9e3779b97f4a7c15;
  return static_cast<float>(scrambled(state) >> 40) * 0x1p-24F;
}

void check_call(const decoder& model, std::span<const token_list> prompts, const generate_options& options) {
  require(options.max_tokens >= 0, "max_tokens is {}, but must not be negative", options.max_tokens);
  require(options.temperature >= 0 && std::isfinite(options.temperature),
          "the temperature is {}, but must be finite and not negative", options.temperature);
  require(options.top_k >= 0, "top_k is {}, but must not be negative", options.top_k);
  require(options.top_p >= 0 && options.top_p <= 1, "top_p is {}, but must lie from 0 to 1", options.top_p);
  for (const token_list& prompt : prompts) {
    require(!prompt.empty(), "a prompt is empty; it needs at least the model's start token");
    const std::int64_t context = model.context_length.value_or(std::ssize(prompt));
    require(std::ssize(prompt) <= context, "the prompt has {} tokens, but the model's context holds {}",
            prompt.size(), context);
  }
}

class session {
 public:
  session(decoder& model, std::span<const token_list> prompts, const generate_options& options)
      : model_(model), options_(options), batch_(std::ssize(prompts)) {
    for (const token_list& prompt : prompts) rows_.push_back({prompt, std::ssize(prompt)});
  }

  std::vector<token_list> answer() {
    while (!has_ended()) {
      try {
        continue_rows();
      } catch (const f16_overflow&) {
        // The past is spoilt, but the tokens so far are right, and more nodes are in f32 now.
        if (is_in_callback_) throw;
      }
    }
    std::vector<token_list> answers;
    answers.reserve(rows_.size());
    for (const row& each : rows_)
      answers.emplace_back(each.tokens.begin() + each.prompt_length, each.tokens.end());
    return answers;
  }

 private:
  using results = std::map<primitive_id, network_output>;

  struct row {
    token_list tokens;  // The prompt, and the answer so far.
    std::int64_t prompt_length;
    std::int64_t gap = 0;  // The positions of padding.
    bool has_ended = false;

    std::int64_t end() const { return gap + std::ssize(tokens); }
    // With padding, any of its tokens serves.
    std::int64_t at(std::int64_t place) const {
      return tokens[static_cast<std::size_t>(std::clamp<std::int64_t>(place, 0, std::ssize(tokens) - 1))];
    }
  };

  bool has_ended() const { return std::ranges::all_of(rows_, &row::has_ended); }

  memory ids_at(std::int64_t position) const {
    token_list ids;
    for (const row& each : rows_) ids.push_back(each.at(position - each.gap));
    return tensor_of({batch_, 1}, ids);
  }

  // Each run starts before the token of the one before it is read, unless the host has to supply its ids.
  void continue_rows() {
    lay_out_rows();
    send_reals();
    results present = feed_prompts();
    for (;;) {
      const std::int64_t length = length_;
      const auto knows_next = [&](const row& each) { return each.end() > length; };
      std::optional<results> next;
      if (length < last_length_ && std::ranges::none_of(rows_, knows_next))
        next = start_run(present.at(port::next_ids).get_pending_memory());
      take_tokens(present.at(port::tokens).get_memory(), length);
      if (has_ended()) return;
      present = next ? std::move(*next) : start_run(ids_at(length));
    }
  }

  void lay_out_rows() {
    constexpr std::int64_t most_positions = 1 << 24;
    std::int64_t longest = 0;
    for (const row& each : rows_) longest = std::max<std::int64_t>(longest, std::ssize(each.tokens));
    last_length_ = longest;
    for (row& each : rows_) {
      each.gap = model_.traits.aligns == alignment::none ? 0 : longest - std::ssize(each.tokens);
      const std::int64_t end =
          each.gap + each.prompt_length + std::min(options_.max_tokens, most_positions + 1) - 1;
      if (!each.has_ended) last_length_ = std::max(last_length_, end);
    }
    last_length_ = std::min(last_length_, model_.context_length.value_or(last_length_));
    require(last_length_ <= most_positions,
            "max_tokens is {}, but a generator makes room for at most {} tokens", options_.max_tokens,
            most_positions);
  }

  void send_reals() {
    std::vector<float> reals;
    for (std::uint64_t seed = options_.seed; const row& each : rows_) {
      reals.insert(reals.end(), {options_.temperature, options_.top_p});
      for (std::int64_t length = 1; length <= last_length_; ++length)
        reals.push_back(random_number(seed, length - each.gap - each.prompt_length));
      ++seed;
    }
    model_.runner.set_input_data(port::reals, tensor_of({batch_, 2 + last_length_}, reals));
  }

  void send_integers(bool has_gaps) {
    token_list integers;
    for (const row& each : rows_)
      integers.insert(integers.end(),
                      {has_gaps ? each.gap : 0, each.gap + each.prompt_length, options_.top_k});
    model_.runner.set_input_data(port::integers, tensor_of({batch_, 3}, integers));
  }

  results feed_prompts() {
    model_.last_run.reset();
    model_.runner.reset_state();
    model_.runner.reserve_state(last_length_);
    length_ = 0;
    unread_.clear();
    const std::int64_t common = std::ranges::min(rows_, {}, &row::end).end();
    const bool has_gaps = std::ranges::any_of(rows_, [](const row& each) { return each.gap != 0; });
    // Such a model sees padding on the right as tokens. Each row's last token then goes to its own place.
    if (model_.traits.aligns == alignment::counted && has_gaps) feed_up_to(common - 1, false);
    return feed_up_to(common, true);
  }

  results feed_up_to(std::int64_t end, bool has_gaps) {
    send_integers(has_gaps);
    const std::int64_t longest_piece =
        model_.traits.takes_pieces ? std::max<std::int64_t>(model_.piece_length / batch_, 1) : end;
    results last;
    while (length_ < end) {
      const std::int64_t count = std::min(end - length_, longest_piece);
      token_list ids;
      for (const row& each : rows_) {
        for (std::int64_t place = length_; place < length_ + count; ++place)
          ids.push_back(each.at(has_gaps ? place - each.gap : place));
      }
      last = start_run(tensor_of({batch_, count}, ids));
      if (unread_.empty()) check_ids(last.at(port::no_logits).get_pending_memory().get_layout().size[2]);
      unread_.push_back(model_.last_run->done);
    }
    return last;
  }

  void check_ids(std::int64_t vocabulary) const {
    for (const row& each : rows_) {
      for (const std::int64_t id : each.tokens)
        require(id >= 0 && id < vocabulary, "the token id {} is outside the vocabulary of {} tokens", id,
                vocabulary);
    }
  }

  results start_run(const memory& ids) {
    const std::int64_t count = ids.get_layout().size[1];
    model_.runner.set_input_data(port::ids, ids);
    results started = model_.runner.execute();
    model_.last_run = {started.at(port::tokens).get_event(), length_};
    length_ += count;
    return started;
  }

  void take_tokens(const memory& chosen, std::int64_t length) {
    // A fault in an earlier piece of the prompt spoils these tokens too.
    for (const event& piece : std::exchange(unread_, {})) piece.wait();
    const auto tokens = chosen.pointer<const std::int64_t>();
    for (std::size_t index = 0; index < rows_.size(); ++index) {
      row& each = rows_[index];
      if (each.has_ended || each.end() > length) continue;
      const std::int64_t token = tokens[index];
      require(token >= 0, "no token can follow position {}: the logits hold NaN, or are all -infinity",
              each.tokens.size() - 1);
      each.tokens.push_back(token);
      is_in_callback_ = true;
      const bool goes_on = !options_.on_token || options_.on_token(index, token);
      is_in_callback_ = false;
      each.has_ended = !goes_on || length == last_length_ ||
                       std::ranges::count(options_.stop_tokens, token) != 0 ||
                       std::ssize(each.tokens) - each.prompt_length == options_.max_tokens;
    }
  }

  decoder& model_;
  const generate_options& options_;
  std::int64_t batch_;
  std::vector<row> rows_;
  std::int64_t length_ = 0;       // The positions that runs have been started for.
  std::int64_t last_length_ = 0;  // The most that they may become.
  std::vector<event> unread_;
  bool is_in_callback_ = false;
};

}  // namespace

std::vector<token_list> answer(decoder& model, std::span<const token_list> prompts,
                               const generate_options& options) {
  check_call(model, prompts, options);
  if (options.max_tokens == 0) return std::vector<token_list>(prompts.size());
  return session(model, prompts, options).answer();
}

}  // namespace clinfer::generating
