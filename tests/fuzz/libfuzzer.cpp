// libFuzzer's entry points. INFOFLOW_PARSER names the parser, and the last argument is its corpus.
#include <algorithm>
#include <cstdlib>

#include "engine/error.h"
#include "engine/files.h"
#include "tests/fuzz/parsers.h"

namespace {
const infoflow::FuzzedParser* parser = nullptr;
}

extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  using namespace infoflow;
  const char* name = std::getenv("INFOFLOW_PARSER");
  const auto found = std::ranges::find(fuzzed_parsers(), std::string(name == nullptr ? "" : name), &FuzzedParser::name);
  require(found != fuzzed_parsers().end(), "INFOFLOW_PARSER must be safetensors, manifest or idx");
  parser = &*found;
  const Path corpus = (*argv)[*argc - 1];
  for (int index = 0; const std::string& seed : parser->seeds()) {
    if (is_directory(corpus)) write_file(corpus / fmt::format("seed-{}", index++), seed);
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* bytes, std::size_t size) {
  parser->accepts({bytes, size});
  return 0;
}
