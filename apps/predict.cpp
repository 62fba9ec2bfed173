#include <nlohmann/json.hpp>

#include "apps/commands.h"
#include "apps/report/heat_maps.h"
#include "apps/terminal.h"
#include "apps/text.h"
#include "apps/weights_in_use.h"
#include "ifm/analysis/npy_file.h"
#include "ifm/data/files/folders.h"
#include "ifm/data/files/text_cell.h"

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

// Under any name, since links and mounts give a file several.
void require_inputs_spared(const std::vector<Path>& inputs, const std::vector<Path>& outputs) {
  std::map<std::pair<dev_t, ino_t>, Path> replaced;
  struct stat status {};
  for (const Path& output : outputs) {
    for (const Path& path : {output, Path(output.string().append(kPartialSuffix))}) {
      if (stat(path.c_str(), &status) == 0) replaced[{status.st_dev, status.st_ino}] = path;
    }
  }
  if (replaced.empty()) return;
  for (const Path& input : inputs) {
    if (stat(input.c_str(), &status) != 0) continue;
    const auto same = replaced.find({status.st_dev, status.st_ino});
    if (same == replaced.end()) continue;
    fail<UsageError>("writing {} would replace the input {}: write it somewhere else", same->second.string(),
                     input.string());
  }
}

void print_csv(const Prediction& prediction) {
  for (int rank = 1; const auto& [label, probability] : prediction.guesses) {
    fmt::print("{},{},{},{:.6g}\n", csv_cell(prediction.file), rank, csv_cell(label), probability);
    ++rank;
  }
}

void print_text(const Prediction& prediction) {
  std::string line = printable(prediction.file.string());
  for (const auto& [label, probability] : prediction.guesses) {
    line += fmt::format("\t{}\t{:.4f}", printable(label), probability);
  }
  fmt::print("{}\n", line);
}

}  // namespace

void PredictCommand::run() const {
  const std::vector<Path> files = files_named(inputs);
  const std::vector<Path> maps = heat_maps.empty() ? std::vector<Path>() : heat_map_paths(heat_maps, files);
  require_inputs_spared(files, maps);
  if (!embeddings.empty()) require_inputs_spared(files, {embeddings});
  const StoredRun stored(folder, settings);
  const Predictor predictor(stored, options);
  const auto explainer = maps.empty() ? nullptr : std::make_unique<Explainer>(stored, predictor.weights());
  if (explainer) create_folder(heat_maps);

  Json all = Json::array();
  std::vector<std::string> errors;
  const auto predict = [&](const AddRow& add_embedding) {
    tell_weights(folder,
                 {.name = predictor.weights(), .step = predictor.step(), .were_chosen = !options.weights.empty()});
    tell("Device: " + stored.target().description());
    if (format == "csv") fmt::print("path,rank,class,probability\n");
    errors = predictor.predict(files, [&](const Prediction& prediction) {
      add_embedding(prediction.embedding);
      if (explainer) write_heat_map(maps[prediction.index], prediction, *explainer);
      if (format == "csv") return print_csv(prediction);
      if (format == "text") return print_text(prediction);
      all.push_back(to_json(prediction));
      if (explainer) all.back()["heat_map"] = maps[prediction.index].string();
    });
  };
  if (embeddings.empty()) {
    predict([](std::span<const float> /*embedding*/) {});
  } else {
    write_npy_file(embeddings, predictor.embedding_size(), predict);
  }
  if (format == "json") fmt::print("{}", json_text(all));
  for (const std::string& error : errors) tell("ifm: " + error);
  require(errors.empty(), "{} of {} images could not be read", errors.size(), files.size());
}

}  // namespace infoflow
