#include <csv.h>

#include <nlohmann/json.hpp>

#include "apps/commands.h"
#include "apps/terminal.h"
#include "apps/text.h"
#include "apps/weights_in_use.h"
#include "ifm/data/files/folders.h"
#include "ifm/run/folder.h"

namespace infoflow {
namespace {

// A spreadsheet would run a cell that starts like a formula, unless an apostrophe marks it as text.
std::string csv_cell(const std::string& name) {
  std::string text = printable(name);
  const bool is_number = text.find_first_not_of("0123456789.", 1) == std::string::npos && text.size() > 1;
  if (text.find_first_of("=@") == 0 || (text.find_first_of("+-") == 0 && !is_number)) {
    text = fmt::format("'{}", text);
  }
  std::string quoted(2 * text.size() + 2, '\0');
  quoted.resize(csv_write(quoted.data(), quoted.size(), text.data(), text.size()));
  return quoted;
}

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
