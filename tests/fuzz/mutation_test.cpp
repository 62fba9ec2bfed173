// A quick, seeded relative of scripts/fuzz.
#include <gtest/gtest.h>

#include <random>

#include "tests/fuzz/parsers.h"

namespace infoflow {
namespace {

TEST(Parsers, AcceptOrRefuseAnyMutation) {
  std::mt19937 random(1);
  for (const FuzzedParser& parser : fuzzed_parsers()) {
    for (const std::string& seed : parser.seeds()) {
      ASSERT_TRUE(parser.accepts(seed)) << parser.name;
      int refused = 0;
      for (int round = 0; round < 300; ++round) {
        std::string bytes = seed;
        for (int edit = 0; edit <= round % 3; ++edit) {
          const char other = random() % 2 == 0 ? static_cast<char>(random()) : seed[random() % seed.size()];
          const std::size_t place = random() % bytes.size();
          bytes.replace(place, random() % 4 == 0 ? 2 : 1, random() % 4 == 0 ? 2 : 1, other);
        }
        refused += parser.accepts(bytes) ? 0 : 1;
      }
      EXPECT_GT(refused, 30) << parser.name;
    }
  }
}

}  // namespace
}  // namespace infoflow
