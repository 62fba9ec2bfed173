#include "ifm/data/listing.h"

#include <fmt/format.h>

#include "tests/image_folders.h"

namespace infoflow {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;

// Such as "a.png cat 1 0": the name, the class, the cue and the part.
std::vector<std::string> lines_of(const Listing& listing) {
  std::vector<std::string> lines;
  lines.reserve(listing.images.size());
  for (const auto& [name, label, cue, part] : listing.images) {
    lines.push_back(
        fmt::format("{} {} {} {}", name, listing.schema.label.values[label], cue, part ? static_cast<int>(*part) : -1));
  }
  return lines;
}

Listing parse(const std::string& text, const Columns& columns = {}) { return parse_manifest(text, columns, "m.csv"); }

TEST(Manifest, EveryWayOfSavingItReadsTheSame) {
  for (const char* text :
       {"path,label,split,place\nd/a é.png,cat,train,sea\nb.png,dog,test,land\n",
        "\xef\xbb\xbf\"Path\",\"LABEL\",Split,Place\r\n\"d/a é.png\",cat,Train,sea\r\n\r\n,,,\r\nb.png,dog,TEST,land",
        "sep=;\nMine, 2020;;;\nplace;label;path;split;note\nsea;cat;d\\a é.png;0;\"x;\nz\"\nland;dog;b.png;2;a,b,c\n",
        "path\tlabel\tsplit\tplace\t\rd/a é.png\tcat\t0.0\tsea\t\r./b.png\tdog\t2.0\tland\t\r",
        ",filename, class ,split,attribute\n0, d/a é.png ,\"cat \",training,sea\xc2\xa0\n1,b.png,dog,testing,land\n"}) {
    EXPECT_THAT(lines_of(parse(text)), ElementsAre("d/a é.png cat 1 0", "b.png dog 0 2")) << text;
  }
}

TEST(Manifest, WaterbirdsWorksAsItIs) {
  const Listing listing = parse(
      "img_id,img_filename,y,split,place,place_filename\n"
      "1,001.Albatross/a.jpg,1,2,1,/o/ocean/1.jpg\n2,002.Jay/b.jpg,0,0,0,/f/forest/2.jpg\n3,002.Jay/c.jpg,0,1,1,/l/"
      "3.jpg\n");
  EXPECT_THAT(lines_of(listing),
              ElementsAre("001.Albatross/a.jpg 1 1 2", "002.Jay/b.jpg 0 0 0", "002.Jay/c.jpg 0 1 1"));
  EXPECT_EQ(listing.schema.attributes.at(0).name, "place");
}

TEST(Manifest, FlagsNameOtherColumnsAndNumbersSortAsNumbers) {
  const std::string text = "f,Kind,a,b,place\n1,10,x,p,0\n2,9,y,q,1\n3,-1,y,p,1\n";
  const Listing listing = parse(text, {"F", "kind", "", {"a", "b"}});
  EXPECT_THAT(listing.schema.label.values, ElementsAre("-1", "9", "10"));
  EXPECT_THAT(lines_of(listing), ElementsAre("1 10 0 -1", "2 9 4 -1", "3 -1 3 -1"));
  EXPECT_EQ((std::array{listing.schema.value_in(3, 0), listing.schema.value_in(3, 1)}), (std::array{1, 0}));
  EXPECT_TRUE(parse(text, {"f", "kind", "", {"none"}}).schema.attributes.empty());
}

TEST(Manifest, WhatIsWrongOrAmbiguousIsNamed) {
  for (const auto& [text, message] : {std::pair<std::string, std::string>("", "needs a header"),
                                      {"a,b\n1,2\n", "no column 'path': name one of a, b with --path-column"},
                                      {"path,label,y\na,1,2\n", "the columns 'label' and 'y'"},
                                      {"path,label\r\n\r\na,\r\n", "row 3 of m.csv has no label"},
                                      {"path,label\na,b,c\n", "row 2 of m.csv has 3 cells"},
                                      {"path,label\na,b\n\"c,d\n", "row 3 of m.csv has a stray or unclosed quote"},
                                      {"path,label\na,x\n./a,y\n", "row 2 of m.csv and row 3 of m.csv both name a"},
                                      {"path,label\na,Cat\nb,cat\n", "spell them alike"},
                                      {"path,label\na,1\nb,01\n", "spell them alike"},
                                      {"path,label,split\na,x,3\n", "the split '3'"},
                                      {std::string("\xff\xfep\0a\0", 6), "save it as CSV UTF-8"}}) {
    EXPECT_THAT([&text = text] { parse(text); }, fails_with(message));
  }
}

class Tree : public testing::Test {
 protected:
  void add(std::initializer_list<const char*> names) const {
    for (const char* name : names) write_image(folder / name, tinted_noise(0, 0, 1, 1));
  }
  Listing list() const { return list_images({.data = folder.path()}); }

  ScratchFolder folder;
};

TEST_F(Tree, ClutterIsPassedOverAndNoImageIs) {
  add({"train/a b.PNG", "train/.DS_Store", "train/._a b.PNG", "train/Thumbs.db", "bus é/deep/er.webp", "bus é/bare",
       "README.md", "bus é/notes.txt", "__MACOSX/train/._a", ".git/x"});
  EXPECT_THAT(lines_of(list()),
              ElementsAre("bus é/bare bus é 0 -1", "bus é/deep/er.webp bus é 0 -1", "train/a b.PNG train 0 -1"));
  add({"loose.jpg"});
  EXPECT_THAT([&] { list(); }, fails_with("loose.jpg is in no class's folder"));
}

TEST_F(Tree, PartsHaveTheirUsualNames) {
  add({"Train/x/1.png", "Train/y/1.png", "valid/y/1.png", "test/x/1.png"});
  EXPECT_THAT(lines_of(list()),
              ElementsAre("Train/x/1.png x 0 0", "Train/y/1.png y 0 0", "test/x/1.png x 0 2", "valid/y/1.png y 0 1"));
  add({"extra/x/1.png"});
  EXPECT_THAT([&] { list(); }, fails_with("extra lies beside"));
}

TEST_F(Tree, AClassNameMustBeTextAndALinkMustNotLoop) {
  add({"a/1.png", "caf\xe9/1.png"});
  EXPECT_THAT([&] { list(); }, fails_with("not UTF-8"));
  fs::create_directory_symlink(folder / "a", folder / "a/again");
  EXPECT_THAT([&] { list(); }, fails_with("does a link lead back"));
}

TEST(Split, IsStratifiedSeededAndKeepsEachGroupInTraining) {
  std::mt19937 random(1);
  for (int round = 0; round < 20; ++round) {
    Listing listing;
    std::array<int, 6> sizes{};
    for (int group = 0; group < 6; ++group) {
      sizes[group] = 1 + static_cast<int>(random() % (group < 3 ? 5 : 300));
      for (int index = 0; index < sizes[group]; ++index) {
        listing.images.push_back({fmt::format("{}/{}", group, index), group / 2, group % 2});
      }
    }
    const auto parts_for = [&](int seed) {
      Listing copy = listing;
      complete_split(copy, seed);
      std::vector<int> parts;
      parts.reserve(copy.images.size());
      for (const ListedImage& image : copy.images) parts.push_back(static_cast<int>(image.part.value_or(Part{3})));
      return parts;
    };
    const std::vector<int> parts = parts_for(round);
    EXPECT_EQ(parts, parts_for(round));
    EXPECT_NE(parts, parts_for(round + 1));
    auto first = parts.begin();
    for (const int size : sizes) {
      const auto in = [&](int part) { return static_cast<double>(std::count(first, first + size, part)); };
      EXPECT_TRUE(in(0) >= 1 && in(1) == in(2) && in(3) == 0 && (in(1) >= 1) == (size >= 3));
      EXPECT_NEAR(in(1), size / 10.0, 0.71);
      first += size;
    }
  }
}

}  // namespace
}  // namespace infoflow
