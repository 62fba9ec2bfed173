#include "ifm/analysis/audit/files.h"

#include <unistd.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <numbers>

#include "ifm/analysis/audit/wording.h"
#include "ifm/data/files/names.h"
#include "ifm/data/files/text_cell.h"
#include "ifm/run/folder.h"

namespace infoflow::audit {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kOpening = "{\n \"format\": 1,\n \"kind\": \"audit\",";
constexpr const char* kLinksFolder = ".links";
constexpr std::size_t kMostListed = 1000;

Json to_json(const Proportion& proportion) {
  if (proportion.trials == 0) return nullptr;
  const Interval interval = proportion.interval();
  return {{"share", proportion.value()}, {"interval", {interval.low, interval.high}}, {"images", proportion.trials}};
}

Json image_json(const Collection& collection, int item) {
  const Item& each = collection.items()[item];
  return {{"path", as_utf8(each.name)}, {"label", collection.classes()[each.label]}, {"split", part_name(each.part)}};
}

Json values_json(const Audit& audit, const Finding& finding) {
  Json values = Json::array();
  for (int value = 0; value < finding.counts.values(); ++value) {
    std::vector<int> counts(finding.counts.classes());
    for (int label = 0; label < finding.counts.classes(); ++label)
      counts[label] = static_cast<int>(finding.counts.at(label, value));
    values.push_back({{"name", value_key(finding, value)},
                      {"meaning", finding.cue.values.names[value]},
                      {"points_to", audit.collection.classes()[finding.evidence.guesses[value]]},
                      {"counts", counts}});
  }
  return values;
}

Json finding_json(const Audit& audit, std::size_t rank) {
  const Finding& finding = audit.findings[rank];
  const Evidence& evidence = finding.evidence;
  Json json{{"cue", finding.cue.kind.name},
            {"family", std::array{"file", "picture", "place", "scene"}[static_cast<int>(finding.cue.kind.family)]},
            {"sentence", headline(finding)},
            {"accuracy", evidence.accuracy},
            {"interval", {evidence.interval.low, evidence.interval.high}},
            {"chance", evidence.chance},
            {"log10_p", finding.log_p / std::numbers::ln10},
            {"information", evidence.information.share},
            {"crispness", evidence.crispness},
            {"score", finding.rank_score},
            {"echoes", finding.echoes ? Json(audit.findings[*finding.echoes].cue.kind.name) : Json()},
            {"values", values_json(audit, finding)},
            {"contradicting", Json::array()},
            {"command", next_command(audit, rank)}};
  for (const int item : std::span(finding.contradicting).first(std::min(kMostListed, finding.contradicting.size()))) {
    json["contradicting"].push_back(as_utf8(audit.collection.items()[item].name));
  }
  for (const Part part : {Part::train, Part::validation, Part::test}) {
    json["agreement"][part_name(part)] = to_json(finding.agreement[static_cast<int>(part)]);
  }
  if (finding.cue.place) json["map"] = finding.cue.place->map;
  if (finding.reliance) {
    json["run"] = {{"accuracy_where_agrees", to_json(finding.reliance->where_agrees)},
                   {"accuracy_where_disagrees", to_json(finding.reliance->where_disagrees)},
                   {"changed_when_hidden", to_json(finding.reliance->changed_when_hidden)},
                   {"changed_when_swapped", to_json(finding.reliance->changed_when_swapped)}};
  }
  return json;
}

Json audit_json(const Audit& audit) {
  const Collection& collection = audit.collection;
  Json json{{"format", 1},
            {"kind", "audit"},
            {"classes", collection.classes()},
            {"images", collection.size()},
            {"held_out", audit.held_out},
            {"cues_tried", audit.tried},
            {"findings", Json::array()},
            {"copies", Json::array()},
            {"doubtful_labels", Json::array()}};
  for (std::size_t rank = 0; rank < audit.findings.size(); ++rank)
    json["findings"].push_back(finding_json(audit, rank));
  for (const CopySet& set : audit.copies) {
    Json images = Json::array();
    for (const int item : set.items) images.push_back(image_json(collection, item));
    json["copies"].push_back({{"exact", set.is_exact},
                              {"crosses_parts", set.crosses_parts},
                              {"differs_in_label", set.differs_in_label},
                              {"images", images}});
  }
  for (const Doubt& doubt : audit.doubts.labels) {
    Json entry = image_json(collection, doubt.item);
    entry.update({{"suggested", collection.classes()[doubt.suggested]}, {"probability", doubt.probability}});
    json["doubtful_labels"].push_back(entry);
  }
  if (audit.run) {
    json["run"] = {{"name", as_utf8(audit.run->name)},
                   {"weights", audit.run->weights},
                   {"accuracy", to_json(audit.run->accuracy)}};
  }
  return json;
}

// A manifest cannot name a file whose path is not UTF-8, has a backslash or ends in a space. A link stands in for it.
std::string nameable_path(const Path& file, const Path& link) {
  const std::string& text = file.native();
  if (is_utf8(text) && text.find('\\') == std::string::npos && !text.ends_with(' ') && !text.ends_with("\xc2\xa0"))
    return text;
  create_folder(link.parent_path());
  fs::create_symlink(file, link);
  return (link.parent_path().filename() / link.filename()).native();
}

void write_manifests(const Audit& audit) {
  const Collection& collection = audit.collection;
  const Path links = audit.request.out / kLinksFolder;
  fs::remove_all(links);
  std::string groups = "path,label,split,attribute\n";
  std::string cues = "path,label,split";
  for (const Finding& finding : audit.findings) cues += ',' + finding.cue.kind.name;
  cues += '\n';
  for (int item = 0; item < collection.size(); ++item) {
    const Item& each = collection.items()[item];
    const std::string start =
        fmt::format("{},{},{}", text_cell(nameable_path(collection.path_of(item), links / std::to_string(item))),
                    text_cell(collection.classes()[each.label]), part_name(each.part));
    const auto key = [&](const Finding& finding) { return value_key(finding, finding.cue.values.of_item[item]); };
    groups += fmt::format("{},{}\n", start, audit.findings.empty() ? "" : key(audit.findings[0]));
    cues += start;
    for (const Finding& finding : audit.findings) cues += ',' + key(finding);
    cues += '\n';
  }
  write_file(audit.request.out / kGroupsFile, groups);
  write_file(audit.request.out / kCuesFile, cues);
}

}  // namespace

void require_free_folder(const Path& folder) {
  require<UsageError>(!folder.empty(), "--out must name a folder");
  Path nearest = fs::absolute(folder);
  while (!fs::exists(nearest)) nearest = nearest.parent_path();
  require(fs::is_directory(nearest), "{} is not a folder: choose another --out", nearest.string());
  require(access(nearest.c_str(), W_OK) == 0, "cannot write to {}: choose another --out", nearest.string());
  const bool is_audit =
      fs::is_regular_file(folder / kAuditFile) && read_file(folder / kAuditFile).starts_with(kOpening);
  require(!fs::exists(folder) || fs::is_empty(folder) || is_audit,
          "{} is not empty, and is not an audit: choose another --out", folder.string());
}

// The JSON comes first, since it marks the folder as an audit's.
void write_files(const Audit& audit) {
  require_free_folder(audit.request.out);
  create_folder(audit.request.out);
  write_file(audit.request.out / kAuditFile, json_text(audit_json(audit), 1));
  write_manifests(audit);
}

}  // namespace infoflow::audit
