#include "ifm/metrics_log.h"

#include <cmath>
#include <nlohmann/json.hpp>
#include <sstream>

#include "ifm/run_folder.h"

namespace infoflow {

MetricsLog::MetricsLog(Path path, std::vector<TermInfo> terms, std::uintmax_t bytes)
    : path_(std::move(path)), terms_(std::move(terms)) {
  if (bytes > 0 && std::filesystem::exists(path_) && std::filesystem::file_size(path_) >= bytes) {
    std::filesystem::resize_file(path_, bytes);
    return;
  }
  require(bytes == 0, "{} is missing or shorter than the checkpoint says", path_.string());
  Json header{{"format", kRunFormat}};
  for (const TermInfo& term : terms_) header["terms"][term.name] = term.unit;
  write_file(path_, header.dump() + '\n');
}

void MetricsLog::add_terms(int step, const std::vector<double>& means) {
  Json row{{"step", step}};
  for (std::size_t index = 0; index < terms_.size(); ++index) row[terms_[index].name] = means[index];
  append_to_file(path_, row.dump() + '\n');
}

void MetricsLog::add_validation(int step, const Scores& scores) {
  Json row{{"step", step}};
  for (const Figure& figure : scores.figures) {
    if (!std::isnan(figure.value)) row["validation"][figure.name] = figure.value;
  }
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
      if (row.contains("terms")) {
        for (const auto& [name, unit] : row.at("terms").items()) metrics.terms.push_back({name, unit});
      } else if (row.contains("validation")) {
        if (metrics.validation.empty()) {
          for (const auto& figure : row.at("validation").items()) metrics.validation.push_back({figure.key()});
        }
        for (Curve& curve : metrics.validation) {
          curve.points.emplace_back(row.at("step"), row.at("validation").at(curve.name));
        }
      } else {
        for (Curve& curve : metrics.terms) curve.points.emplace_back(row.at("step"), row.at(curve.name));
      }
    }
  } catch (const Json::exception&) {
    fail("line {} of {} is damaged", number, path.string());
  }
  return metrics;
}

}  // namespace infoflow
