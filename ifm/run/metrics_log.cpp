#include "ifm/run/metrics_log.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <sstream>

#include "ifm/run/folder.h"

namespace infoflow {

NLOHMANN_JSON_SERIALIZE_ENUM(TermKind, {{TermKind::loss, "loss"},
                                        {TermKind::flow, "flow"},
                                        {TermKind::accuracy, "accuracy"},
                                        {TermKind::rate, "rate"}})

namespace {

constexpr const char* kLossKey = "loss";

void read_header(const Json& header, Metrics& metrics) {
  for (const auto& [name, unit] : header.at("terms").items()) {
    // Before the log had kinds, only flows had names that start with F.
    const TermKind implied = name.starts_with('F') ? TermKind::flow : TermKind::loss;
    const TermKind kind = header.contains("kinds") ? header.at("kinds").at(name).get<TermKind>() : implied;
    metrics.terms[kind].push_back({.name = name, .unit = unit});
  }
}

void read_validation(const Json& row, Metrics& metrics) {
  for (const auto& [name, value] : row.at("validation").items()) {
    auto figure = std::ranges::find(metrics.validation, name, &Curve::name);
    if (name != kLossKey && figure == metrics.validation.end())
      figure = metrics.validation.insert(figure, {.name = name});
    (name == kLossKey ? metrics.validation_loss : *figure).points.emplace_back(row.at("step"), value);
  }
}

void read_terms(const Json& row, Metrics& metrics) {
  for (auto& [kind, curves] : metrics.terms) {
    for (Curve& curve : curves) {
      if (row.contains(curve.name)) curve.points.emplace_back(row.at("step"), row.at(curve.name));
    }
  }
}

}  // namespace

void MetricsLog::started(const Start& start) {
  terms_ = start.terms;
  if (kept_bytes_ > 0) {
    require(std::filesystem::exists(path_) && std::filesystem::file_size(path_) >= kept_bytes_,
            "{} is missing or shorter than the checkpoint says", path_.string());
    return std::filesystem::resize_file(path_, kept_bytes_);
  }
  Json header{{"format", 1}, {"terms", Json::object()}, {"kinds", Json::object()}};
  for (const TermInfo& term : terms_) {
    header["terms"][term.name] = term.unit;
    header["kinds"][term.name] = term.kind;
  }
  write_file(path_, json_text(header));
}

void MetricsLog::advanced(const Progress& progress) {
  if (!progress.is_log_point) return;
  Json row{{"step", progress.step}};
  for (std::size_t index = 0; index < terms_.size(); ++index) {
    if (!std::isnan(progress.terms[index])) row[terms_[index].name] = progress.terms[index];
  }
  append_to_file(path_, json_text(row));
}

void MetricsLog::validated(int step, const Scores& scores) {
  Json row{{"step", step}};
  for (const Figure& figure : scores.figures) {
    if (!std::isnan(figure.value)) row["validation"][figure.name] = figure.value;
  }
  if (std::isfinite(scores.loss)) row["validation"][kLossKey] = scores.loss;
  append_to_file(path_, json_text(row));
}

std::uintmax_t MetricsLog::flush() const {
  flush_to_disk(path_);
  return std::filesystem::file_size(path_);
}

Metrics Metrics::read(const Path& path) {
  Metrics metrics;
  std::istringstream lines(read_file(path));
  int number = 0;
  try {
    // A last line with no end is still being written.
    for (std::string line; std::getline(lines, line) && !lines.eof();) {
      ++number;
      const Json row = Json::parse(line);
      (row.contains("terms") ? read_header : row.contains("validation") ? read_validation : read_terms)(row, metrics);
    }
  } catch (const Json::exception&) {
    fail("line {} of {} is damaged", number, path.string());
  }
  return metrics;
}

}  // namespace infoflow
