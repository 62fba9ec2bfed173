#include "apps/report/page.h"

#include <cmath>

#include "ifm/data/data_url.h"

namespace infoflow {
namespace {

constexpr std::string_view kOpening =
    R"(<!doctype html><html lang="en"><head><meta charset="utf-8"><meta name="generator" content="InfoFlow">)";

constexpr std::string_view kStyle = R"(
:root{color-scheme:light dark;--ink:#1b2230;--soft:#5d6778;--line:#dde2ea;--card:#fff;--page:#f4f6f9;--accent:#2a7de1;--good:#1d8553;--bad:#c9403b}
@media(prefers-color-scheme:dark){:root{--ink:#e6e9ef;--soft:#9aa4b5;--line:#333b49;--card:#1c212b;--page:#12151c;--good:#45c489;--bad:#f0746f}}
*{box-sizing:border-box}
body{margin:0 auto;max-width:1080px;padding:12px;font:15px/1.45 system-ui,sans-serif;color:var(--ink);background:var(--page)}
section{background:var(--card);border:1px solid var(--line);border-radius:10px;padding:clamp(10px,2vw,22px);margin:14px 0}
h1{font-size:1.6em;margin:.5em 0}h2{margin:0 0 .2em}h3{font-size:1em;margin:1.4em 0 .3em}h2,h3,p,code{overflow-wrap:anywhere}
p,small{color:var(--soft)}p{margin:.3em 0 .6em}a{color:var(--accent)}
.notice{color:var(--ink);background:var(--page);border-left:4px solid var(--bad);border-radius:4px;padding:8px 12px}
.right{color:var(--good)}.wrong{color:var(--bad)}
.columns{display:grid;grid-template-columns:repeat(auto-fill,minmax(min(100%,400px),1fr));gap:0 32px}
figure{margin:0;min-width:0;overflow-x:auto}
table{border-collapse:collapse;width:100%;font-variant-numeric:tabular-nums}
.results{font-size:clamp(12px,3vw,15px)}.results td,.results th{padding:5px 4px;text-align:right;border-bottom:1px solid var(--line)}
.results .name{min-width:5.5em;text-align:left;overflow-wrap:anywhere}
.sheet{display:grid;grid-template-columns:repeat(auto-fill,minmax(88px,1fr));gap:6px;text-align:center;font-size:12px;overflow-wrap:anywhere}
.sheet img{width:100%;display:block;border-radius:3px}.coarse{image-rendering:pixelated}
pre{white-space:pre-wrap;overflow-wrap:anywhere;font-size:13px}summary{cursor:pointer;margin-top:1em}
)";

// Up to this side each pixel shows, so it is stored exactly and drawn as a square.
constexpr int kCoarseSide = 64;

// The mean of the pixels that each new one covers.
Image shrunk(const Image& image, int longest_side) {
  const std::int64_t longest = std::max(image.height, image.width);
  if (longest <= longest_side) return image;
  const auto scaled = [&](std::int64_t side) { return std::max(1, static_cast<int>(side * longest_side / longest)); };
  Image small{.height = scaled(image.height), .width = scaled(image.width)};
  std::vector<std::int64_t> sums(count_elements({small.height, small.width, 3}));
  std::vector<std::int64_t> counts(sums.size() / 3);
  for (std::int64_t y = 0; y < image.height; ++y) {
    for (std::int64_t x = 0; x < image.width; ++x) {
      const std::int64_t to = y * small.height / image.height * small.width + x * small.width / image.width;
      for (int channel = 0; channel < 3; ++channel) {
        sums[3 * to + channel] += image.pixels[3 * (y * image.width + x) + channel];
      }
      ++counts[to];
    }
  }
  for (std::size_t at = 0; at < sums.size(); ++at) {
    small.pixels.push_back(static_cast<std::uint8_t>((sums[at] + counts[at / 3] / 2) / counts[at / 3]));
  }
  return small;
}

}  // namespace

std::string escaped(std::string_view text) {
  std::string result;
  for (const char letter : printable(text)) {
    result += std::string_view("&<>\"'").find(letter) == std::string_view::npos ? std::string(1, letter)
                                                                                : fmt::format("&#{};", int{letter});
  }
  return result;
}

void write_page(const Path& path, const Page& page) {
  const std::string head =
      fmt::format(R"({}<meta name="viewport" content="width=device-width,initial-scale=1"><title>{}</title>)", kOpening,
                  escaped(page.title));
  require(!std::filesystem::exists(path) || read_file(path).starts_with(head),
          "{} exists and is not a report: choose another --out", path.string());
  write_file(path, fmt::format("{}<style>{}{}</style></head><body><h1>{}</h1>{}</body></html>\n", head, kStyle,
                               page.style, escaped(page.title), page.html));
}

std::string section(std::string_view heading, std::string_view html) {
  return fmt::format("<section><h2>{}</h2>{}</section>", escaped(heading), html);
}

std::string titled_figure(std::string_view heading, std::string_view html) {
  return fmt::format("<figure><h3>{}</h3>{}</figure>", escaped(heading), html);
}

std::string paragraph(std::string_view text) { return fmt::format("<p>{}</p>", escaped(text)); }

std::string folded(std::string_view summary, std::string_view html) {
  return fmt::format("<details><summary>{}</summary>{}</details>", escaped(summary), html);
}

std::string html_table(const Table& table) {
  std::string html = R"(<table class="results">)";
  for (const std::vector<std::string>& row : table.rows) {
    html += "<tr>";
    for (int column = 0; column < std::ssize(row); ++column) {
      html += fmt::format("<{0}{1}>{2}</{0}>", &row == table.rows.data() ? "th" : "td",
                          column < table.text_columns ? R"( class="name")" : "", escaped(row[column]));
    }
    html += "</tr>";
  }
  return html + "</table>";
}

std::string picture(const Image& image, std::string_view description, int longest_side) {
  const Image shown = shrunk(image, longest_side);
  const bool is_coarse = std::max(shown.height, shown.width) <= kCoarseSide;
  return fmt::format(R"(<img{0} alt="{1}" title="{1}" src="{2}">)", is_coarse ? R"( class="coarse")" : "",
                     escaped(description), is_coarse ? png_data_url(shown) : jpeg_data_url(shown));
}

Image heat_image(const HostTensor& map, float low, float high) {
  constexpr std::array<std::array<float, 3>, 5> kRamp{
      {{8, 6, 30}, {80, 20, 110}, {185, 55, 90}, {245, 140, 30}, {252, 250, 190}}};
  Image image{.height = map.shape[0], .width = map.shape[1]};
  for (const float value : map.values) {
    const float share = (value - low) / (high - low);
    const float position = 3.999F * (share > 0 ? std::min(share, 1.0F) : 0.0F);  // also for NaN
    const auto stop = static_cast<int>(position);
    for (int channel = 0; channel < 3; ++channel) {
      image.pixels.push_back(static_cast<std::uint8_t>(
          std::lerp(kRamp[stop][channel], kRamp[stop + 1][channel], position - static_cast<float>(stop))));
    }
  }
  return image;
}

std::string interval_text(const Interval& interval) {
  return fmt::format("{:.1f}% to {:.1f}%", 100 * interval.low, 100 * interval.high);
}

}  // namespace infoflow
