// The fuzzer's seeds, and the inputs with which it has found faults.
#include <gtest/gtest.h>

#include "fuzz/targets.hpp"

namespace clinfer::test::fuzz {
namespace {

TEST(Fuzzing, EverySeedIsAccepted) {
  for (const target& reader : all_targets()) {
    const std::vector<std::string> seeds = reader.seeds();
    EXPECT_FALSE(seeds.empty()) << reader.name;
    for (std::size_t index = 0; index < seeds.size(); ++index) {
      SCOPED_TRACE(testing::Message() << reader.name << " seed " << index);
      EXPECT_NO_THROW(EXPECT_EQ(reader.read(seeds[index]), outcome::accepted));
    }
  }
}

// A file's name says what is right for it.
TEST(Fuzzing, WhatFoundAFaultIsNowAcceptedOrRefused) {
  std::size_t count = 0;
  for (const target& reader : all_targets()) {
    for (const auto& [name, input] : found_inputs(reader)) {
      SCOPED_TRACE(name);
      EXPECT_EQ(run(reader, input), name.starts_with("valid") ? outcome::accepted : outcome::refused);
      ++count;
    }
  }
  EXPECT_GT(count, 0U);
}

}  // namespace
}  // namespace clinfer::test::fuzz
