#include <nlohmann/json.hpp>

#include "apps/commands.h"
#include "apps/terminal.h"
#include "apps/text.h"
#include "apps/weights_in_use.h"
#include "ifm/data/files/folders.h"
#include "ifm/data/files/text_cell.h"
#include "ifm/run/folder.h"

namespace infoflow {
namespace {

std::string csv_cell(const std::string& name) { return text_cell(printable(name)); }

std::vector<Path> files_named(const std::vector<std::string>& inputs) {
  std::vector<Path> files;
  for (const std::string& input : inputs) {
    const std::vector<Path> found = S_ISDIR(status_of(input).st_mode) ? images_under(input) : std::vector<Path>{input};
    require(!found.empty(), "{} has no images", input);
    files.insert(files.end(), found.begin(), found.end());
  }
  return files;
}

Json to_json(const Prediction& prediction) {
  const auto guess_json = [](const Guess& guess) {
    return Json{{"class", guess.label}, {"probability", guess.probability}};
  };
  Json json{{"path", prediction.file.string()}};
  json.update(guess_json(prediction.guesses[0]));
  if (prediction.guesses.size() == 1) return json;
  for (const Guess& guess : prediction.guesses) json["top"].push_back(guess_json(guess));
  return json;
}

}  // namespace

void PredictCommand::run() const {
  const std::vector<Path> files = files_named(inputs);
  const StoredRun stored(folder, settings);
  const Predictor predictor(stored, options);
  tell_weights(folder,
               {.name = predictor.weights(), .step = predictor.step(), .were_chosen = !options.weights.empty()});
  tell("Device: " + stored.target().description());
  if (format == "csv") fmt::print("path,rank,class,probability\n");
  Json all = Json::array();
  const std::vector<std::string> errors = predictor.predict(files, [&](const Prediction& prediction) {
    if (format == "json") return all.push_back(to_json(prediction));
    std::string line = printable(prediction.file.string());
    for (int rank = 1; const auto& [label, probability] : prediction.guesses) {
      if (format == "csv") {
        fmt::print("{},{},{},{:.6g}\n", csv_cell(prediction.file), rank++, csv_cell(label), probability);
      }
      line += fmt::format("\t{}\t{:.4f}", printable(label), probability);
    }
    if (format == "text") fmt::print("{}\n", line);
  });
  if (format == "json") fmt::print("{}", json_text(all));
  for (const std::string& error : errors) tell("ifm: " + error);
  require(errors.empty(), "{} of {} images could not be read", errors.size(), files.size());
}

}  // namespace infoflow
