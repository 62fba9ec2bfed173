// The parts of a self-contained HTML page. An argument named `html` is markup; all other text is escaped here.
#pragma once

#include "apps/text.h"
#include "engine/safetensors.h"
#include "ifm/analysis/proportion.h"
#include "ifm/data/image.h"

namespace infoflow {

// Safe between tags, and inside a quoted attribute.
std::string escaped(std::string_view text);

// The shared style sheet has these colours: --ink, --soft, --line, --card, --page, --accent, --good and --bad.
// It has these classes: "columns" sets figures side by side where there is room, "sheet" is a grid of pictures with
// captions, "notice" is a paragraph that stands out, and "right" and "wrong" colour text.
struct Page {
  std::string title;
  std::string_view style;  // beside the shared sheet
  std::string html;        // follows the title
};

// It replaces nothing but another page with the same title.
void write_page(const Path& path, const Page& page);

std::string section(std::string_view heading, std::string_view html);
std::string titled_figure(std::string_view heading, std::string_view html);
std::string paragraph(std::string_view text);
// Closed until it is clicked.
std::string folded(std::string_view summary, std::string_view html);
std::string html_table(const Table& table);

// An <img> that holds its own pixels. An image with a longer side than `longest_side` is shrunk, and keeps its shape.
std::string picture(const Image& image, std::string_view description, int longest_side = 96);
// A map [height, width], dark at `low` and bright at `high`.
Image heat_image(const HostTensor& map, float low, float high);

// Such as "91.2% to 94.0%".
std::string interval_text(const Interval& interval);

}  // namespace infoflow
