#include "kernels/expression.hpp"

#include <algorithm>
#include <numeric>
#include <optional>
#include <span>
#include <string>

#include "core/errors.hpp"
#include "core/utility.hpp"
#include "kernels/records.hpp"
#include "ops/functions.hpp"

namespace clinfer::kernels {
namespace {

using ops::computes_as_real;

std::string_view pack_type(data_types type) {
  return is_held_as_real(type) ? "pack" : "integer_pack";
}

// The kernels have each function twice, and this tells the one for integers.
std::string_view suffix_of(data_types type) {
  return is_held_as_real(type) ? "" : "_integer";
}

// As the arguments of `wrap` and `saturate`, for integers of up to 32 bits.
std::string range_of(data_types type) {
  const std::int64_t count = std::int64_t{1} << (8 * data_type_traits::size_of(type));
  const std::int64_t lowest = data_type_traits::is_unsigned(type) ? 0 : -count / 2;
  return fmt::format("{}L, {}L", lowest, lowest + count - 1);
}

// OpenCL's functions do not take a float beside a double, so the constants lose their suffix.
std::string for_doubles(std::string_view formula) {
  std::string text;
  for (const char letter : formula) {
    if (letter != 'f' || text.empty() || text.back() < '0' || text.back() > '9') text += letter;
  }
  return text;
}

// Whether it is a smooth function whose exponential only enters a sum with 1 or more.
bool is_gate(const term& which) {
  using enum activation_func;
  const auto* function = std::get_if<activation>(&which.kind);
  return function != nullptr && (function->function == logistic || function->function == swish ||
                                 function->function == mish || function->function == gelu_tanh);
}

std::string with_quick_exponentials(std::string formula) {
  constexpr std::string_view exact = "exp(";
  for (std::size_t place = formula.find(exact); place != std::string::npos;
       place = formula.find(exact, place))
    formula.replace(place, exact.size(), "quick_exp2(1.44269504f * ");
  return formula;
}

// Integers compute in 64 bits. This gives such a result as its type holds it.
std::string wrapped(const std::string& value, data_types type) {
  const bool wraps = !computes_as_real(type) && data_type_traits::size_of(type) < 8;
  const std::string narrow = wraps ? fmt::format("wrap({}, {})", value, range_of(type)) : value;
  return is_held_as_real(type) ? fmt::format("to_real({})", narrow) : narrow;
}

std::string real_converted(const std::string& value, data_types to, bool has_doubles) {
  switch (to) {
    case data_types::boolean: return fmt::format("to_boolean({})", value);
    case data_types::f16: return fmt::format("round_to_half({})", value);
    case data_types::bf16: return fmt::format("round_to_bfloat({})", value);
    case data_types::f32: return has_doubles ? fmt::format("(float)({})", value) : value;
    case data_types::f64: return value;
    case data_types::i8: return fmt::format("NEAREST_LEVEL(trunc({}), TYPE_I8)", value);
    case data_types::u8: return fmt::format("NEAREST_LEVEL(trunc({}), TYPE_U8)", value);
    case data_types::u64:  // Only from a boolean; floats have a definition.
    case data_types::i64: return fmt::format("to_integer({})", value);
    default: return fmt::format("saturate(to_integer({}), {})", value, range_of(to));
  }
}

// If the anchor's only use is to be added to an operand, gives that operand and makes the sum the anchor.
std::optional<std::size_t> take_addend(std::vector<term>& terms) {
  const auto is_anchor = [&](std::size_t index) {
    return std::holds_alternative<term::anchor_result>(terms[index].kind);
  };
  const auto uses_anchor = [&](const term& each) { return std::ranges::any_of(each.inputs, is_anchor); };
  if (std::ranges::count_if(terms, uses_anchor) != 1) return std::nullopt;
  term& sum = *std::ranges::find_if(terms, uses_anchor);
  const auto* function = std::get_if<eltwise>(&sum.kind);
  if (function == nullptr || function->mode != eltwise_mode::sum ||
      !data_type_traits::is_floating_point(sum.type))
    return std::nullopt;
  const auto* other = std::get_if<term::read>(&terms[sum.inputs[is_anchor(sum.inputs[0]) ? 1 : 0]].kind);
  if (other == nullptr) return std::nullopt;
  sum = {term::anchor_result{}, {}, sum.type};
  return other->operand;
}

class expression_writer {
 public:
  expression_writer(source_builder& source, const step& work, const traversal& walk, std::string_view prefix,
                    bool stores)
      : source_(source),
        work_(work),
        walk_(walk),
        prefix_(prefix),
        stores_(stores),
        varies_by_lane_(work.terms.size()) {}

  void write() {
    if (work_.has_doubles()) source_.compute_in_doubles();
    std::string statements;
    for (std::size_t index = 0; index < work_.terms.size(); ++index) statements += write_term(index);
    write_fetch();
    const std::size_t last = work_.terms.size() - 1;
    const std::string store = stores_ ? write_store(last) : "";
    const auto write_finish = [&](std::string_view type, std::string_view parameters,
                                  const std::string& ending) {
      source_.append(
          fmt::format("FUNCTION {0} {1}finish(const arguments* args, {1}fetched in{2}) {{\n{3}{4}}}\n", type,
                      prefix_, parameters, statements, ending));
    };
    const std::string returned = fmt::format("  return t{};\n", last);
    if (!work_.reduced_axes.empty()) {
      write_finish("total_pack", ", const total_pack* totals, int stage",
                   stores_ ? store + "  return totals[0];\n" : returned);
    } else if (!stores_) {
      write_finish("pack", ", pack anchor", returned);
    } else if (work_.twin_weights) {
      write_finish("void", ", pack anchor, pack twin", store);
    } else {
      write_finish("void", work_.anchor ? ", sum_pack anchor" : "", store);
    }
  }

 private:
  std::string name_of_operand(std::size_t index) const { return fmt::format("{}operand{}", prefix_, index); }

  // What follows "load" or "lookup" in a call, up to the strip.
  std::string start_of_access(std::size_t index) const {
    const operand& tensor = work_.operands[index];
    if (tensor.encoding) return fmt::format("_decoded(args->{0}, {0}_encoding", name_of_operand(index));
    return fmt::format("{}(args->{}", suffix_of(tensor.type), name_of_operand(index));
  }

  std::string write_store(std::size_t last) {
    define_overflow_check(source_, fmt::format("{}check_result", prefix_), work_, work_.result_check);
    std::string displace;
    if (const std::optional<step::displacement>& moved = work_.displaced) {
      view whole = work_.result.elements;
      whole.axes.push_back(moved->axis);
      check_reach(whole);
      const std::string check = source_.check(work_, moved->check);
      const std::string choices = source_.number(moved->axis.size);
      displace = fmt::format(
          "  const long start = AT(in.{}, 0);\n  if (!check_index({}, start, 0, {})) return;\n"
          "  in.result.base += (int)start * {};\n",
          name_of_operand(moved->operand), check, choices, source_.number(moved->axis.stride));
    }
    return fmt::format(
        "{0}  store{1}(args->{2}result, in.result, t{3});\n  {2}check_result(t{3}, in.result.count);\n",
        displace, suffix_of(work_.result.type), prefix_, last);
  }

  // Defines the tensor's strip, and gives the call that finds the present one.
  std::string locate(const std::string& name, const operand& tensor, std::size_t index) {
    std::vector<view_axis> others;
    for (const auto* axes : {&walk_.rows, &walk_.depth}) {
      for (const joint_axis& axis : *axes) others.push_back(axis[index]);
    }
    if (const term::lookup* indexing = lookup_of(index)) {
      others.insert(others.end(), indexing->indexed.begin(), indexing->indexed.end());
    }
    if (work_.displaced && index == work_.operands.size()) others.push_back(work_.displaced->axis);
    define_strip(source_, name, tensor, walk_.columns[index], others,
                 std::gcd(walk_.column_step, source_.lanes()));
    const std::string row = write_offset(source_, "row", walk_.rows, index);
    const std::string start = source_.number(tensor.encoding ? start_in_record(tensor) : extent(0));
    return fmt::format("{}_strip(args, {}{}{}, column, count)", name, start, row,
                       write_offset(source_, "depth", walk_.depth, index));
  }

  const term::lookup* lookup_of(std::size_t operand_index) const {
    for (const term& each : work_.terms) {
      const auto* found = std::get_if<term::lookup>(&each.kind);
      if (found != nullptr && found->operand == operand_index) return found;
    }
    return nullptr;
  }

  bool is_read(std::size_t operand_index) const {
    const auto reads_it = [&](std::size_t index) {
      const auto* found = std::get_if<term::read>(&work_.terms[index].kind);
      return found != nullptr && found->operand == operand_index;
    };
    return std::ranges::any_of(work_.terms,
                               [&](const term& each) { return std::ranges::any_of(each.inputs, reads_it); });
  }

  bool varies_along_columns(std::size_t operand_index) const {
    const view_axis& axis = walk_.columns[operand_index];
    return axis.stride != 0 || axis.block != 0;
  }

  void write_fetch() {
    std::string members = "  int count;\n  strip result;\n";
    std::string body = write_coordinates(source_, "row", walk_.rows);
    body += write_coordinates(source_, "depth", walk_.depth);
    std::string requests = body;
    std::string shared;
    body += fmt::format("  {}fetched in;\n  in.count = count;\n", prefix_);
    if (stores_) {
      const std::string name = fmt::format("{}result", prefix_);
      source_.output(name, work_.result);
      body += fmt::format("  in.result = {};\n", locate(name, work_.result, work_.operands.size()));
    }
    for (std::size_t index = 0; index < work_.operands.size(); ++index) {
      const operand& tensor = work_.operands[index];
      const std::string name = name_of_operand(index);
      const bool is_looked_up = lookup_of(index) != nullptr;
      add_input_or_records(source_, name, tensor);
      std::string value = locate(name, tensor, index);
      if (is_read(index) && !tensor.encoding && distinct_elements(tensor.elements) == work_.space.count())
        requests += fmt::format("  request(args->{}, {});\n", name, value);
      if (!is_looked_up) value = fmt::format("load{}, {})", start_of_access(index), value);
      if (source_.has_native_vectors() && !is_looked_up && !varies_along_columns(index))
        shared += fmt::format("  in.{0} = first.{0};\n", name);
      members += fmt::format("  {} {};\n", is_looked_up ? "strip" : pack_type(tensor.type), name);
      body += fmt::format("  in.{} = {};\n", name, value);
    }
    source_.append(
        fmt::format("typedef struct {{\n{1}}} {0}fetched;\n\n"
                    "FUNCTION {0}fetched {0}fetch(const arguments* args, uint row, uint depth, int column, "
                    "int count) {{\n"
                    "{2}  return in;\n}}\n",
                    prefix_, members, body));
    if (source_.has_native_vectors() && !work_.anchor && work_.reduced_axes.empty()) {
      source_.append(fmt::format(
          "FUNCTION {0}fetched {0}in_row_of({0}fetched first, {0}fetched in) {{\n{1}  return in;\n}}\n",
          prefix_, shared));
    }
    if (stores_ ? work_.anchor.has_value() : !work_.attention) {
      source_.append(
          fmt::format("FUNCTION void {}prefetch_operands(const arguments* args, uint row, int column, int "
                      "count) {{\n{}}}\n",
                      prefix_, requests));
    }
  }

  std::string write_term(std::size_t index) {
    const term& current = work_.terms[index];
    varies_by_lane_[index] =
        std::ranges::any_of(current.inputs, [&](std::size_t input) { return varies_by_lane_[input]; });
    const auto whole = [&](const std::string& value) {
      return fmt::format("  const {} t{} = {};\n", pack_type(current.type), index, value);
    };
    const auto by_lane = [&](const std::string& value) {
      return fmt::format("  {0} t{1};\n  EACH_LANE LANE(t{1}) = {2};\n", pack_type(current.type), index,
                         value);
    };
    const auto note_operand = [&](std::size_t operand_index) {
      if (varies_along_columns(operand_index)) varies_by_lane_[index] = true;
    };

    return std::visit(
        overloaded{
            [&](const term::anchor_result& product) {
              varies_by_lane_[index] = true;
              if (product.is_twin) return whole("twin");
              return by_lane(is_held_as_real(current.type) ? "LANE(anchor)" : "sum_to_integer(LANE(anchor))");
            },
            [&](const term::read& read) {
              note_operand(read.operand);
              std::string value = whole("in." + name_of_operand(read.operand));
              if (current.checks.empty()) return value;
              return value + fmt::format("  check_infinities({}, t{});\n",
                                         source_.check(work_, current.checks.front().value()), index);
            },
            [&](const term::lookup& lookup) {
              const bool is_shared = !varies_by_lane_[index];
              note_operand(lookup.operand);
              return write_offsets(index, lookup, is_shared) +
                     whole(fmt::format("lookup{}, in.{}, offsets{}, {})", start_of_access(lookup.operand),
                                       name_of_operand(lookup.operand), index, is_shared));
            },
            [&](const host_tensor& value) {
              return whole(fmt::format("splat{}({})", suffix_of(current.type), source_.scalar(value)));
            },
            [&](const activation& function) {
              return by_lane(call(current, ops::row_of(function.function), "activation",
                                  "number alpha, number beta",
                                  float_literal(function.alpha) + ", " + float_literal(function.beta)));
            },
            [&](const eltwise& function) {
              if (function.mode == eltwise_mode::div && ends_a_norm(index))
                return by_lane(fmt::format("{} * (1.0f / {})", input(current, 0), input(current, 1)));
              const std::string_view second =
                  computes_as_real(input_type(current, 0)) ? "real y" : "integer y";
              const ops::function_row& row = ops::row_of(function.mode);
              const std::string check = write_division_check(index, row);
              return check + by_lane(call(current, row, "eltwise", second, argument(current, 1)));
            },
            [&](const select&) {
              const std::string condition = is_held_as_real(current.type)
                                                ? input(current, 0) + " != 0.0f"
                                                : "to_integer(" + input(current, 0) + ") != 0L";
              return by_lane(fmt::format("{} ? {} : {}", condition, input(current, 1), input(current, 2)));
            },
            [&](const reorder& conversion) {
              if (!conversion.rounds) return by_lane(input(current, 0));
              const bool is_whole =
                  !computes_as_real(input_type(current, 0)) && !computes_as_real(current.type);
              return by_lane(
                  is_whole ? wrapped(argument(current, 0), current.type)
                           : real_converted(real_input(current, 0), current.type, source_.has_doubles()));
            },
            [&](const quantize&) {
              // A store rounds by itself.
              if (index + 1 == work_.terms.size()) return whole(fmt::format("t{}", current.inputs[0]));
              return whole(
                  fmt::format("to_quantised(t{}, {})", current.inputs[0], type_constant(current.type)));
            },
            [&](const reduce&) {
              const int stage = stages_++;
              const std::string total = fmt::format("LANE(totals[{}])", stage);
              return fmt::format(
                         "  total_pack terms{0};\n  EACH_LANE LANE(terms{0}) = {1};\n"
                         "  if (stage == {0}) return terms{0};\n",
                         stage, argument(current, 0)) +
                     by_lane(computes_as_real(current.type) ? total : wrapped(total, current.type));
            }},
        current.kind);
  }

  bool is_rounded_to_halves() const {
    return is_half(work_.result.type) && !source_.has_native_vectors() && !source_.has_doubles();
  }

  // Whether a division may take a reciprocal, which a norm's whole line shares. That of a square root neither
  // overflows nor underflows, and after no more than scales, shifts and usual activations, rounding to f16
  // hides its last bit.
  bool ends_a_norm(std::size_t division) const {
    const auto* divisor = std::get_if<activation>(&work_.terms[work_.terms[division].inputs[1]].kind);
    const auto hides_last_bit = [](const term& each) {
      const auto* function = std::get_if<eltwise>(&each.kind);
      const bool rounds =
          std::holds_alternative<reorder>(each.kind) && data_type_traits::is_floating_point(each.type);
      const auto* curve = std::get_if<activation>(&each.kind);
      const bool is_continuous =
          is_gate(each) || (curve != nullptr && (curve->function == activation_func::relu ||
                                                 curve->function == activation_func::gelu));
      return each.inputs.empty() || rounds || is_continuous ||
             (function != nullptr &&
              (function->mode == eltwise_mode::sum || function->mode == eltwise_mode::prod));
    };
    return stages_ > 0 && is_half(work_.result.type) && divisor != nullptr &&
           divisor->function == activation_func::sqrt &&
           std::ranges::all_of(std::span(work_.terms).subspan(division + 1), hides_last_bit);
  }

  std::string write_offsets(std::size_t index, const term::lookup& lookup, bool is_shared) {
    source_.include("lookup.cl");
    if (work_.operands[lookup.operand].encoding) {
      source_.include("records.cl");
      source_.include("lookup_records.cl");
    }
    const term& current = work_.terms[index];
    std::string checks;
    std::string sum = "(integer)0L";
    view whole = work_.operands[lookup.operand].elements;
    whole.axes.insert(whole.axes.end(), lookup.indexed.begin(), lookup.indexed.end());
    check_reach(whole);
    for (std::size_t axis = 0; axis < lookup.indexed.size(); ++axis) {
      const view_axis& indexed = lookup.indexed[axis];
      const std::string size = source_.number(indexed.size);
      const std::string place =
          fmt::format("{}, {}, {}", input(current, axis), size, source_.number(indexed.stride));
      require<internal_error>(indexed.phase == 0, "a table starts within a block");
      sum += indexed.block == 0 ? fmt::format(" + offset_on_axis({})", place)
                                : fmt::format(" + offset_in_blocks({}, {}, {})", place, indexed.block,
                                              source_.number(indexed.block_stride));
      if (const std::optional<check_id> check = current.checks[axis]) {
        checks += fmt::format("  check_indices({}, t{}, {}, {}, {});\n", source_.check(work_, *check),
                              current.inputs[axis], lookup.wraps ? "-" + size : "0", size,
                              is_shared ? "min(in.count, 1)" : "in.count");
      }
    }
    return fmt::format("{2}  integer_pack offsets{0};\n  EACH_LANE LANE(offsets{0}) = {1};\n", index, sum,
                       checks);
  }

  std::string write_division_check(std::size_t index, const ops::function_row& row) {
    const term& current = work_.terms[index];
    if (current.checks.empty()) return "";
    source_.append_once(fmt::format("FUNCTION integer {}_is_by_zero(integer x, integer y) {{ {} }}\n",
                                    row.name, row.divides_by_zero_formula));
    return fmt::format(
        "  integer_pack by_zero{0};\n  EACH_LANE LANE(by_zero{0}) = {1}_is_by_zero({2}, {3});\n"
        "  check_divisions({4}, by_zero{0}, in.count);\n",
        index, row.name, argument(current, 0), argument(current, 1),
        source_.check(work_, current.checks.front().value()));
  }

  // Defines a function of the table where it is first used.
  std::string call(const term& current, const ops::function_row& row, std::string_view family,
                   std::string_view parameters, const std::string& arguments) {
    const data_types type = input_type(current, 0);
    const bool is_quick = is_rounded_to_halves() && is_gate(current);
    const std::string name = fmt::format("{}{}_{}{}", is_quick ? "quick_" : "", family, row.name,
                                         computes_as_real(type) ? "" : "_integer");
    std::string formula(computes_as_real(type) ? row.real_formula : row.integer_formula);
    if (source_.has_doubles()) formula = for_doubles(formula);
    if (is_quick) formula = with_quick_exponentials(formula);
    source_.append_once(fmt::format("FUNCTION {0} {1}({0} x, {2}) {{ {3} }}\n",
                                    computes_as_real(type) ? "real" : "integer", name, parameters, formula));
    const std::string value = fmt::format("{}({}, {})", name, argument(current, 0), arguments);
    return computes_as_real(type) ? value : wrapped(value, current.type);
  }

  // An input as the functions of its type take it.
  std::string argument(const term& current, std::size_t place) const {
    const bool is_byte = data_type_traits::is_quantized(input_type(current, place));
    return is_byte ? fmt::format("to_integer({})", input(current, place)) : input(current, place);
  }
  std::string real_input(const term& current, std::size_t place) const {
    const term& source = work_.terms[current.inputs[place]];
    if (is_held_as_real(source.type)) return input(current, place);
    // Spares an anchor's sums the way through 64 bits.
    if (std::holds_alternative<term::anchor_result>(source.kind)) return "sum_to_real(LANE(anchor))";
    return fmt::format("to_real({})", input(current, place));
  }
  static std::string input(const term& current, std::size_t place) {
    return fmt::format("LANE(t{})", current.inputs[place]);
  }
  data_types input_type(const term& current, std::size_t place) const {
    return work_.terms[current.inputs[place]].type;
  }

  source_builder& source_;
  const step& work_;
  const traversal& walk_;
  std::string_view prefix_;  // Of the names that it defines.
  bool stores_;
  std::vector<bool> varies_by_lane_;
  int stages_ = 0;
};

}  // namespace

std::vector<view> views_of(const step& work) {
  std::vector<view> views;
  views.reserve(work.operands.size() + 1);
  for (const operand& each : work.operands) views.push_back(each.elements);
  views.push_back(broadcast_to(work.attention ? view{} : work.result.elements, work.space));
  return views;
}

joint_axis take_columns(std::vector<joint_axis>& axes, const step& work) {
  if (axes.empty()) return joint_axis(work.operands.size() + 1);
  joint_axis last = std::move(axes.back());
  axes.pop_back();
  return last;
}

traversal traverse_rows(const step& work, std::size_t column_axis, std::vector<std::size_t> row_axes) {
  const std::vector<view> views = views_of(work);
  if (row_axes.empty()) {
    row_axes.resize(work.space.rank());
    std::iota(row_axes.begin(), row_axes.end(), 0);
    std::erase(row_axes, column_axis);
  }
  std::vector<joint_axis> columns = join_axes(views, std::span(&column_axis, 1));
  return {join_axes(views, row_axes), {}, take_columns(columns, work)};
}

double operations_of(const step& work) {
  const auto functions =
      std::ranges::count_if(work.terms, [](const term& each) { return !each.inputs.empty(); });
  return static_cast<double>(functions) * static_cast<double>(work.space.example().count());
}

void write_expression(source_builder& source, const step& work, const traversal& walk,
                      const expression_form& form) {
  const bool stores = form.stores && !work.attention;
  if (!form.has_addends) return expression_writer(source, work, walk, form.prefix, stores).write();

  step rest = work;
  std::string sum;
  while (const std::optional<std::size_t> addend = take_addend(rest.terms))
    sum += fmt::format("{}LANE(in.{}operand{})", sum.empty() ? "" : " + ", form.prefix, *addend);
  expression_writer(source, rest, walk, form.prefix, stores).write();
  source.append(
      fmt::format("FUNCTION pack {0}addends({0}fetched in) {{\n  pack sum;\n  EACH_LANE LANE(sum) = {1};\n  "
                  "return sum;\n}}\n",
                  form.prefix, sum.empty() ? "0.0f" : sum));
}

}  // namespace clinfer::kernels
