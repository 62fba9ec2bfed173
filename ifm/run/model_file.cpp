#include "ifm/run/model_file.h"

#include <nlohmann/json.hpp>

#include "ifm/data/stored_images.h"
#include "ifm/run/folder.h"

namespace infoflow {

using Fit = Preprocessing::Fit;

void write_model_file(const Path& folder, const std::string& model, const Schema& schema) {
  const Preprocessing& input = schema.input;
  write_file(folder / kModelFile, json_text({{"format", kRunFormat},
                                             {"model", model},
                                             {"classes", schema.label.values},
                                             {"fit", input.fit == Fit::centre ? "centre" : "stretch"},
                                             {"resize", input.resize},
                                             {"size", input.size},
                                             {"mean", input.mean},
                                             {"std", input.deviation},
                                             {"deep_black", input.deep_black},
                                             {"deep_white", input.deep_white},
                                             {"background", input.background}},
                                            2));
}

Schema read_model_file(const Path& folder) {
  Schema schema;
  Preprocessing& input = schema.input;
  const JsonFile file{.path = folder / kModelFile,
                      .remedy = "delete result.json, and train with --resume to write both again",
                      .newest_format = kRunFormat};
  read_json(file, [&](const Json& json) {
    schema.label = {.name = "label", .values = json.at("classes")};
    input = {.size = json.at("size"),
             .resize = json.at("resize"),
             .mean = json.at("mean"),
             .deviation = json.at("std"),
             .fit = Fit::centre};
    if (json.at("format") == 1) return;
    input.fit = json.at("fit") == "centre" ? Fit::centre : Fit::stretch;
    input.deep_black = json.at("deep_black");
    input.deep_white = json.at("deep_white");
    input.background = json.at("background");
  });
  require(input.size > 0 && input.size <= input.resize && input.resize <= 2 * kLargestSize && schema.classes() > 0 &&
              input.deep_black < input.deep_white,
          "{} has impossible sizes", file.path.string());
  return schema;
}

}  // namespace infoflow
