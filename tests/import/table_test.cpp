// docs/operators.md is made from the importer's table.
#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <string>

#include "import/helpers.hpp"
#include "import/onnx/operators.hpp"

namespace clinfer::test {
namespace {

std::string page() {
  std::string text = R"(# ONNX operators

<!-- Made from the tables in src/import/onnx by `CLINFER_WRITE_DOCS=1 build/bin/import_tests`. -->

Any other operator, opset, attribute or output is refused by name. [Models and tensor files](models.md) has the
limits that hold for all operators.

| Operator | Opsets | Limits |
|---|---|---|
)";
  for (const auto& row : clinfer::onnx::all_operators()) {
    text += "| " + std::string(row.name) + " | " + std::to_string(row.oldest_opset) + " to " +
            std::to_string(clinfer::onnx::newest_opset) + " | " + std::string(row.limits) + " |\n";
  }
  return text;
}

TEST(OperatorTable, HasEachNameOnce) {
  const auto& rows = clinfer::onnx::all_operators();
  EXPECT_EQ(std::ranges::adjacent_find(rows, {}, &clinfer::onnx::operator_row::name), rows.end());
}

TEST(OperatorTable, IsWhatTheDocsShow) {
  if (std::getenv("CLINFER_WRITE_DOCS") != nullptr) std::ofstream(OPERATORS_PAGE) << page();
  EXPECT_EQ(contents_of(OPERATORS_PAGE), page())
      << "docs/operators.md is out of date. Run import_tests with CLINFER_WRITE_DOCS=1 to write it anew.";
}

}  // namespace
}  // namespace clinfer::test
