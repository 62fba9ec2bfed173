#include <algorithm>
#include <cmath>

#include "apps/report/sections.h"
#include "ifm/data/data_url.h"

namespace infoflow {
namespace {

constexpr int kMostTabled = 20;  // classes; more become a picture
constexpr int kMostRoomy = 10;
constexpr int kMostPixels = 400;  // along that picture's side
constexpr std::size_t kMostMistakes = 10;
constexpr std::size_t kLettersInHeader = 36;  // of all the columns' names, if they are to lie flat

double share_of_label(const Diagnosis& diagnosis, const Confusion& confusion) {
  return static_cast<double>(confusion.images) / diagnosis.by_class[confusion.label].trials;
}

std::string matrix(const Diagnosis& diagnosis, const Names& names) {
  const int classes = static_cast<int>(names.size());
  std::vector cells(classes, Names(classes, "<td>"));
  for (const Confusion& confusion : diagnosis.confusions) {
    const auto [label, guess, images] = confusion;
    const double share = share_of_label(diagnosis, confusion);
    // The root lets a rare mistake show.
    cells[label][guess] =
        fmt::format(R"(<td title="{} of the row" {}>{})", short_percent(share),
                    label == guess ? shade(share, Tint::right) : shade(std::sqrt(share), Tint::wrong), images);
  }
  const std::size_t longest = std::ranges::max(names, {}, &std::string::size).size();
  std::string html = fmt::format(
      R"(<table class="grid matrix{}"><tr><th style="width:{}ch"><th colspan="{}"><b>guess</b><tr{}><th><b>label</b>)",
      classes > kMostRoomy ? " crowded" : "", std::clamp<std::size_t>(longest + 2, 7, 15), classes,
      longest * classes > kLettersInHeader ? R"( class="upright")" : "");
  for (const std::string& name : names) html += fmt::format(R"(<th title="{0}"><span>{0}</span>)", escaped(name));
  for (int label = 0; label < classes; ++label) {
    html += fmt::format(R"(<tr><th title="{0}">{0})", escaped(names[label]));
    for (const std::string& cell : cells[label]) html += cell;
  }
  return paragraph(
             "Each row has the test images of one label, and each column counts one guess. Blue is right, and "
             "red is wrong.") +
         html + "</table>";
}

// Where classes must share a pixel, it shows the largest of their shares.
std::string matrix_picture(const Diagnosis& diagnosis) {
  const auto classes = std::ssize(diagnosis.by_class);
  const int side = static_cast<int>(std::min<std::ptrdiff_t>(classes, kMostPixels));
  HostTensor map{.shape = {side, side}, .values = std::vector<float>(count_elements({side, side}))};
  const auto pixel_of = [&](std::ptrdiff_t label) { return label * side / classes; };
  for (const Confusion& confusion : diagnosis.confusions) {
    float& value = map.values[pixel_of(confusion.label) * side + pixel_of(confusion.guess)];
    value = std::max(value, static_cast<float>(std::sqrt(share_of_label(diagnosis, confusion))));
  }
  return paragraph(
             "Rows are labels and columns are guesses, both in the classes' order. The bright diagonal is "
             "right, and each speck off it is a mistake.") +
         fmt::format(R"(<div class="speckles"><img alt="The confusion matrix" src="{}"></div>)",
                     png_data_url(heat_image(map, 0, 1)));
}

std::string commonest_mistakes(const Diagnosis& diagnosis, const Names& names) {
  Table table{.rows = {{"label", "taken for", "images"}}, .text_columns = 2};
  for (const auto& [label, guess, images] : diagnosis.confusions) {
    if (label == guess || table.rows.size() > kMostMistakes) continue;
    table.rows.push_back(
        {names[label], names[guess], fmt::format("{}\u00a0of\u00a0{}", images, diagnosis.by_class[label].trials)});
  }
  return table.rows.size() == 1 ? "" : titled_figure("The commonest mistakes", html_table(table));
}

}  // namespace

std::string confusion_figure(const RunReport& run) {
  if (!run.diagnosis) return "";
  const Names& names = run.schema.label.values;
  const bool fits_table = run.schema.classes() <= kMostTabled;
  // Where there are attributes, the groups tell more than a list of what the table already shows.
  const bool lists_mistakes = !fits_table || (run.schema.classes() > 2 && run.schema.attributes.empty());
  return titled_figure("Confusion matrix",
                       fits_table ? matrix(*run.diagnosis, names) : matrix_picture(*run.diagnosis)) +
         (lists_mistakes ? commonest_mistakes(*run.diagnosis, names) : "");
}

}  // namespace infoflow
