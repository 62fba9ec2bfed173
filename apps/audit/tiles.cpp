#include "apps/audit/tiles.h"

#include <set>

#include "apps/report/page.h"

namespace infoflow::audit {

std::string tile(const Collection& collection, int item, const TileOptions& options) {
  const Preprocessing& input = collection.input();
  const Item& each = collection.items()[item];
  const Image image = options.keeps_shape ? read_image(collection.path_of(item), {.background = input.background,
                                                                                  .deep_black = input.deep_black,
                                                                                  .deep_white = input.deep_white,
                                                                                  .least_side = options.side})
                                          : collection.view(item);
  return fmt::format("<div{}>{}{}<small>{}</small></div>", options.is_marked ? R"( class="wrong")" : "",
                     picture(image, each.name, options.side), escaped(collection.classes()[each.label]),
                     escaped(options.note));
}

std::string sheet(const std::string& tiles, std::string_view kind) {
  return fmt::format(R"(<div class="sheet {}">{}</div>)", kind, tiles);
}

std::vector<int> spread_over(const std::vector<int>& items, std::size_t most) {
  const std::size_t count = std::min(most, items.size());
  std::vector<int> chosen(count);
  for (std::size_t place = 0; place < count; ++place)
    chosen[place] = items[(2 * place + 1) * items.size() / (2 * count)];
  return chosen;
}

std::vector<int> telling_members(const Collection& collection, const CopySet& set, std::size_t most) {
  std::set<std::pair<int, Part>> seen;
  std::vector<int> firsts;
  std::vector<int> others;
  for (const int item : set.items) {
    const Item& each = collection.items()[item];
    const bool is_new = seen.emplace(each.label, each.part).second;
    (is_new ? firsts : others).push_back(item);
  }
  firsts.insert(firsts.end(), others.begin(), others.end());
  firsts.resize(std::min(most, firsts.size()));
  return firsts;
}

}  // namespace infoflow::audit
