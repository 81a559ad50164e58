#pragma once

#include <string>

#include "fuzz/targets.hpp"

namespace clinfer::test::fuzz {

// Most changes to bytes break a length or a tag, and get no further than the parser. So this mostly keeps the
// syntax whole, and favours the numbers at which arithmetic goes wrong.
std::string mutated(syntax kind, std::string input, unsigned seed);

}  // namespace clinfer::test::fuzz
