#include <algorithm>

#include "apps/report/overlay.h"
#include "apps/report/sections.h"
#include "ifm/analysis/heat.h"

namespace infoflow {
namespace {

constexpr int kPictureSide = 112;
constexpr double kSurest = 0.999;  // so that nothing is rounded up to certainty

std::string strip(const std::string& cells) { return fmt::format(R"(<div class="strip">{}</div>)", cells); }

std::string heading(std::string_view text) { return fmt::format("<h3>{}</h3>", escaped(text)); }

// Such as "place water".
std::string attributes_of(const Schema& schema, int cue) {
  std::string text;
  for (std::size_t index = 0; index < schema.attributes.size(); ++index) {
    const Attribute& attribute = schema.attributes[index];
    const int value = schema.value_in(cue, index);
    if (value != kUnknown)
      text += fmt::format("{}{} {}", text.empty() ? "" : ", ", attribute.name, attribute.values[value]);
  }
  return text;
}

std::string labelled_picture(const Schema& schema, const Specimen& specimen) {
  const std::string label = class_name(schema, schema.label.values[specimen.outcome.label]);
  return fmt::format("<span>{}</span><small>{}</small>{}", breakable(label),
                     escaped(attributes_of(schema, specimen.outcome.cue)),
                     picture(specimen.image, label, kPictureSide));
}

std::string guess_caption(const RunReport& run, const Outcome& outcome) {
  const bool is_right = outcome.guess == outcome.label;
  const bool is_shortcut = run.can_name_shortcut && outcome.guess == run.schema.value_in(outcome.cue, 0);
  const std::string verdict =
      is_right ? "✓ right"
               : fmt::format("{}&nbsp;{}", is_shortcut ? "S" : "✗",
                             breakable(class_name(run.schema, run.schema.label.values[outcome.guess])));
  return fmt::format(R"(<span class="{}">{}</span><small>{} sure</small>)", is_right ? "right" : "wrong", verdict,
                     short_percent(std::min(outcome.confidence, kSurest)));
}

std::string training_strip(const RunReport& run) {
  std::string cells;
  for (const Specimen& specimen : run.inspection.training) {
    cells += fmt::format(R"(<div class="card">{}</div>)", labelled_picture(run.schema, specimen));
  }
  return strip(cells);
}

std::string explained_strip(const RunReport& run, const std::vector<Specimen>& specimens) {
  std::string cells;
  for (const Specimen& specimen : specimens) {
    const Image& image = specimen.image;
    const HostTensor heat = heat_over(image, specimen.activation, {.size = image.height, .resize = image.height});
    const std::string description = "What speaks for " + run.schema.label.values[specimen.outcome.guess];
    cells +=
        fmt::format(R"(<div class="card">{}{}{}</div>)", labelled_picture(run.schema, specimen),
                    picture(overlaid(image, heat), description, kPictureSide), guess_caption(run, specimen.outcome));
  }
  return strip(cells);
}

// Each map has its own scale, cut at its 99th percentile so that one pixel cannot darken the rest.
std::string map_strip(const HeatMaps& maps, std::string_view meaning) {
  if (maps.of_example.empty()) return "";
  std::string cells;
  for (const HostTensor& map : maps.of_example) {
    std::vector<float> sorted = map.values;
    std::ranges::stable_sort(sorted);
    const float low = sorted[sorted.size() / 100];
    const float high = sorted[sorted.size() * 99 / 100];
    cells += picture(heat_image(map, low, high), fmt::format("{}, from {:.3g} to {:.3g}", maps.name, low, high));
  }
  return fmt::format(R"(<p class="row">{}: {}</p>{})", escaped(maps.name), escaped(meaning), strip(cells));
}

std::string errors(const RunReport& run) {
  if (run.inspection.errors.empty()) return "";
  return heading("The most confident errors") +
         paragraph(
             "Look here for wrong labels, and for what misleads the model. Each label is above its image, and "
             "the guess is below.") +
         explained_strip(run, run.inspection.errors);
}

std::string test_images(const RunReport& run) {
  const Inspection& inspection = run.inspection;
  if (inspection.test.empty()) return "";
  std::string html = heading("What the model looks at");
  html += fmt::format(
      R"(<p>These test images come from different classes and groups. Below each is its class activation map, which is )"
      R"(brightest <i class="ramp"></i> where the image speaks most for the guess. If that is not the object, suspect )"
      "a shortcut, though a map is only a hint.{}</p>",
      run.can_name_shortcut ? " A wrong guess is marked S if it is the shortcut's class." : "");
  html += explained_strip(run, inspection.test);
  html += map_strip({.name = "Saliency", .of_example = inspection.saliency}, "how much each pixel moves the guess");
  for (const HeatMaps& maps : inspection.critics) {
    html += map_strip(maps,
                      "the critic's score with the last weights, bright where a position's information survives into "
                      "the next map");
  }
  return html;
}

}  // namespace

std::string gallery(const RunReport& run) {
  if (!run.why_no_pictures.empty())
    return paragraph(fmt::format("There are no pictures, since {}.", run.why_no_pictures));
  const std::string training = run.inspection.training.empty() ? "" : heading("Training images") + training_strip(run);
  return training + test_images(run) + errors(run);
}

}  // namespace infoflow
