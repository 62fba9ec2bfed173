#include "ifm/analysis/audit/cues.h"

#include <cmath>

#include "ifm/analysis/audit/collection.h"
#include "ifm/analysis/audit/scene_echo.h"
#include "ifm/analysis/scenes.h"
#include "ifm/data/files/parallel.h"

namespace infoflow::audit {
namespace {

constexpr int kFilesBetweenPolls = 512;

// Gathers the ways to find each cue's values, so that all can run at once.
class Catalogue {
 public:
  Catalogue(const Measurements& measurements, const Halves& halves) : measurements_(measurements), halves_(halves) {}

  void add_file_cues() {
    const auto kind = [](const char* name, const char* subject, Edit edit, double directness) {
      return CueKind{.name = name, .subject = subject, .family = Family::file, .edit = edit, .directness = directness};
    };
    const std::vector<FileFacts>& files = measurements_.files;
    add_text(kind("format", "The file's format", Edit::none, 1.02), column(files, &FileFacts::format));
    add_text(kind("camera", "The camera", Edit::none, 1.01), column(files, [](const FileFacts& file) {
               return file.camera.empty() ? "no camera named" : file.camera;
             }));
    add_number(kind("jpeg-quality", "The JPEG quality", Edit::quality, 1),
               column(files, [](const FileFacts& file) { return static_cast<float>(file.quality); }),
               [](float quality) { return quality > 0 ? fmt::format("{:.0f}", quality) : "no JPEG"; });
    add_number(kind("size", "The image's size", Edit::size, 0.99),
               column(files, [](const FileFacts& file) { return std::log(1.0F * file.height * file.width) / 2; }),
               [](float side) { return fmt::format("{:.0f}² pixels", std::exp(side)); });
    add_number(kind("shape", "The image's shape", Edit::shape, 1),
               column(files, [](const FileFacts& file) { return std::log(1.0F * file.width / file.height); }),
               [](float ratio) { return fmt::format("{:.2f}:1", std::exp(ratio)); });
    add_number(kind("file-length", "The file's length", Edit::none, 0.5),
               column(files, [](const FileFacts& file) { return std::log(static_cast<float>(file.bytes)); }),
               [](float bytes) { return fmt::format("{:.1f} kB", std::exp(bytes) / 1000); });
  }

  void add_picture_cues() {
    const auto kind = [](const char* name, const char* subject, Edit edit, double directness) {
      return CueKind{.name = name, .subject = subject, .edit = edit, .directness = directness};
    };
    const std::vector<Looks>& looks = measurements_.looks;
    const auto whole = [](float number) { return fmt::format("{:.0f}", number); };
    const auto fine = [](float number) { return fmt::format("{:.2f}", number); };
    add_number(kind("brightness", "The brightness", Edit::tones, 0.9), column(looks, &Looks::brightness), whole);
    add_number(kind("contrast", "The contrast", Edit::tones, 0.85), column(looks, &Looks::contrast), whole);
    add_points(kind("exposure", "The spread of light and dark", Edit::tones, 0.7), table(&Looks::exposure));
    add_points(kind("colour", "The overall colour", Edit::colour, 0.85), table(&Looks::colour));
    add_number(kind("saturation", "The strength of the colours", Edit::colour, 0.85),
               column(looks, [](const Looks& each) { return std::sqrt(each.saturation); }),
               [](float root) { return fmt::format("{:.0f}", root * root); });
    add_number(kind("sharpness", "The sharpness", Edit::detail, 0.87),
               column(looks, [](const Looks& each) { return std::log(each.sharpness); }),
               [](float sharpness) { return fmt::format("{:.2f}", std::exp(sharpness)); });
    add_number(kind("noise", "The noise", Edit::detail, 0.88), column(looks, &Looks::noise), fine);
    add_points(kind("grain", "The fine texture", Edit::detail, 0.6), table(&Looks::grain));
    add_points(kind("border", "The border", Edit::border, 0.85), table(&Looks::border));
    add_points(kind("shading", "The fall of light across the picture", Edit::none, 0.7), table(&Looks::shading));
  }

  void add_points(CueKind kind, FeatureTable points, std::optional<Place> place = std::nullopt) {
    cues_.push_back({.kind = std::move(kind), .place = std::move(place)});
    sorters_.emplace_back([this, points = std::move(points)] { return sort_by_cluster(points, halves_); });
  }

  std::vector<Cue> sorted() && {
    const auto failures = failures_in_parallel(static_cast<int>(cues_.size()),
                                               [&](int index) { cues_[index].values = sorters_[index](); });
    if (!failures.empty()) fail("{}", failures.front());
    return std::move(cues_);
  }

 private:
  template <class Row, class Get>
  static std::vector<std::decay_t<std::invoke_result_t<Get, Row>>> column(const std::vector<Row>& rows,
                                                                          const Get& get) {
    std::vector<std::decay_t<std::invoke_result_t<Get, Row>>> values(rows.size());
    std::ranges::transform(rows, values.begin(), get);
    return values;
  }

  template <std::size_t kColumns>
  FeatureTable table(std::array<float, kColumns> Looks::*field) const {
    FeatureTable points{.columns = kColumns};
    for (const Looks& looks : measurements_.looks) std::ranges::copy(looks.*field, std::back_inserter(points.values));
    return points;
  }

  void add_text(CueKind kind, std::vector<std::string> texts) {
    cues_.push_back({.kind = std::move(kind)});
    sorters_.emplace_back([this, texts = std::move(texts)] { return sort_by_text(texts, halves_); });
  }

  void add_number(CueKind kind, std::vector<float> numbers, const std::function<std::string(float)>& text_of) {
    cues_.push_back({.kind = std::move(kind)});
    sorters_.emplace_back(
        [this, text_of, numbers = std::move(numbers)] { return sort_by_number(numbers, halves_, text_of); });
  }

  const Measurements& measurements_;
  const Halves& halves_;
  std::vector<Cue> cues_;
  std::vector<std::function<Values()>> sorters_;
};

// The scene's features also show any mark or tint, and some of the subject, which is no shortcut. So the scene comes
// first only where no narrower cue explains much, and seldom where the subject fills the picture.
double directness_of_scene(const Collection& collection, const Half& half) {
  constexpr double kWideScene = 0.3, kNoScene = 0.6;
  const double echo = scene_echo(collection.features(), collection.scenes(), half);
  return std::lerp(0.28, 0.06, std::clamp((echo - kWideScene) / (kNoScene - kWideScene), 0.0, 1.0));
}

}  // namespace

Measurements measure(const Collection& collection, const Watch& watch) {
  const int count = collection.size();
  Measurements all{.files = std::vector<FileFacts>(count),
                   .looks = std::vector<Looks>(count),
                   .thumbnails = std::vector<Thumbnail>(count)};
  for (int first = 0; first < count; first += kFilesBetweenPolls) {
    watch.poll();
    const int end = std::min(count, first + kFilesBetweenPolls);
    const auto failures = failures_in_parallel(end - first, [&](int index) {
      const int item = first + index;
      const Image view = collection.view(item);
      all.files[item] = read_file_facts(read_image_file(collection.path_of(item)));
      all.looks[item] = looks_of(view);
      all.thumbnails[item] = thumbnail_of(view);
    });
    if (!failures.empty()) fail("an image has changed since it was read: {}", failures.front());
    watch.progress("Measuring the images", end, count);
  }
  return all;
}

std::vector<Cue> try_cues(const Collection& collection, const Measurements& measurements, const Halves& halves,
                          const Watch& watch) {
  const int classes = halves.fitted.classes;
  Catalogue catalogue(measurements, halves);
  catalogue.add_file_cues();
  catalogue.add_picture_cues();
  for (const Place::Reading reading : {Place::Reading::colours, Place::Reading::marks}) {
    watch.poll();
    std::optional<Place> place = find_place(measurements.thumbnails, halves.fitted, reading);
    if (!place) continue;
    FeatureTable points = principal_components(read_place(measurements.thumbnails, *place),
                                               std::clamp(classes + 2, 6, kMostValues + 2), collection.device());
    CueKind kind{.name = "fixed-place",
                 .subject = place->name,
                 .family = Family::place,
                 .edit = Edit::place,
                 .directness = place->is_compact ? 0.95 : 0.8};
    catalogue.add_points(std::move(kind), std::move(points), std::move(place));
  }
  if (collection.scenes().columns > 0) {
    catalogue.add_points({.name = "scene",
                          .subject = "The scene",
                          .family = Family::scene,
                          .edit = Edit::scene,
                          .directness = directness_of_scene(collection, halves.fitted)},
                         scene_components(collection.scenes(), classes, collection.device()));
  }
  watch.poll();
  return std::move(catalogue).sorted();
}

}  // namespace infoflow::audit
