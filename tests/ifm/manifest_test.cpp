// What a manifest's text means.
#include "tests/listing_lines.h"
#include "tests/support.h"

namespace infoflow {
namespace {

using testing::ElementsAre;

Listing parse(const std::string& text, const DataOptions& given = {}, int rules = 2) {
  return list_table(parse_csv(text, "m.csv"), {.given = given, .rules = rules});
}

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
  const Listing listing = parse(text, {.path_column = "F", .label_column = "kind", .attribute_columns = {"a", "b"}});
  EXPECT_THAT(listing.schema.label.values, ElementsAre("-1", "9", "10"));
  EXPECT_THAT(lines_of(listing), ElementsAre("1 10 0 -1", "2 9 4 -1", "3 -1 3 -1"));
  EXPECT_EQ((std::array{listing.schema.value_in(3, 0), listing.schema.value_in(3, 1)}), (std::array{1, 0}));
  EXPECT_TRUE(parse(text, {.path_column = "f", .label_column = "kind", .attribute_columns = {"none"}})
                  .schema.attributes.empty());
}

TEST(Manifest, AnApostropheThatMarksAFormulaAsTextIsDropped) {
  EXPECT_THAT(parse("path,label\na,'=1+1\nb,'tis\nc,'-x\n").schema.label.values, ElementsAre("'tis", "-x", "=1+1"));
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
                                      {"path,label\na,cat\nb,cat.\n", "spell them alike"},
                                      {"path,label\na,ｃａｔ\nb,cat\n", "spell them alike"},
                                      {"path,label\na,Кот\nb,кот\n", "spell them alike"},
                                      {"path,label,split\na,x,3\n", "the split '3'"},
                                      {std::string("\xff\xfep\0a\0", 6), "save it as CSV UTF-8"}}) {
    EXPECT_THAT([&text = text] { parse(text); }, fails_with(message));
  }
}

TEST(Manifest, JsonLinesReadLikeCsv) {
  const RowTable table = parse_json_lines(
      "{\"file_name\": \"a.png\", \"label\": 10, \"place\": null, \"box\": [1]}\r\n\n"
      "{\"place\": \"sea\", \"label\": 9, \"file_name\": \"b.png\"}",
      "m.jsonl");
  EXPECT_THAT(lines_of(list_table(table, {})), ElementsAre("a.png 10 1 -1", "b.png 9 0 -1"));
  EXPECT_THAT([] { parse_json_lines("{}\n\n[1]\n", "m.jsonl"); }, fails_with("row 3 of m.jsonl is not a JSON object"));
}

TEST(Manifest, TheSplitIsFoundUnderAnyName) {
  for (const char* text : {"path,label,fold\na,x,Training\nb,y,PublicTest\n", "path,label,is_train\na,x,1\nb,y,0\n",
                           "path,label,isTest\na,x,False\nb,y,True\n"}) {
    EXPECT_THAT(lines_of(parse(text)), ElementsAre("a x 0 0", "b y 0 2")) << text;
    EXPECT_THAT(lines_of(parse(text, {.split_column = "none"})), ElementsAre("a x 0 -1", "b y 0 -1"));
    EXPECT_THAT(lines_of(parse(text, {}, 1)), ElementsAre("a x 0 -1", "b y 0 -1"));
  }
  EXPECT_THAT(lines_of(parse("path,label\nd/train/a,x\nd/val/b,y\n")), ElementsAre("d/train/a x 0 0", "d/val/b y 0 1"));
  EXPECT_THAT(lines_of(parse("path,label\ntrain/a,train\nbus/b,bus\n")),
              ElementsAre("train/a train 0 -1", "bus/b bus 0 -1"));
  EXPECT_THAT([] { parse("path,label,subset\na,x,0\nb,y,1\n"); }, fails_with("the column 'subset'"));
  EXPECT_THAT([] { parse("path,label,use\na,x,train\nb,y,test\nc,y,spare\n"); }, fails_with("the column 'use'"));
}

TEST(Manifest, ACoordinateIsNoLabel) {
  for (const char* text : {"file,x,y,kind\na,1,2,cat\n", "file,y,kind\na,0.25,cat\n"}) {
    EXPECT_THAT([&] { parse(text); }, fails_with("with --label-column"));
    EXPECT_THAT(lines_of(parse(text, {.label_column = "kind"})), ElementsAre("a cat 0 -1"));
  }
  EXPECT_THAT(lines_of(parse("file,x,y,class\na,1,2,cat\n")), ElementsAre("a cat 0 -1"));
  EXPECT_THAT(lines_of(parse("x,y\na,2\n", {.path_column = "x"})), ElementsAre("a 2 0 -1"));
}

TEST(Manifest, AnAttributeMayBeUnknown) {
  const Listing listing = parse("path,label,place,domain\na,x,,art\nb,x,NA,art\nc,x,sea,n/a\nd,x,none,art\n");
  EXPECT_THAT(listing.schema.attributes.at(0).values, ElementsAre("none", "sea"));
  std::vector<std::tuple<int, int, bool>> read;
  read.reserve(listing.images.size());
  for (const ListedImage& image : listing.images) {
    const Schema& schema = listing.schema;
    read.emplace_back(schema.value_in(image.cue, 0), schema.value_in(image.cue, 1), schema.is_known(image.cue));
  }
  EXPECT_THAT(read, ElementsAre(std::tuple(kUnknown, 0, false), std::tuple(kUnknown, 0, false),
                                std::tuple(1, kUnknown, false), std::tuple(0, 0, true)));
}

TEST(Manifest, BothWaysToWriteAnAccentAreOneClass) {
  const std::string text = "path,label\na,caf\xc3\xa9\nb,cafe\xcc\x81\n";
  EXPECT_THAT(parse(text).schema.label.values, ElementsAre("caf\xc3\xa9"));
  EXPECT_EQ(parse(text, {}, 1).schema.classes(), 2);
}

TEST(Manifest, ATestRowMayHaveNoLabel) {
  const Listing listing = parse("path,label,split\na,x,train\nb,,test\n");
  EXPECT_THAT(lines_of(listing), ElementsAre("a x 0 0"));
  EXPECT_EQ(listing.left_out.at(0).name, "b");
}

TEST(Manifest, AColumnOfPatientsKeepsThemTogether) {
  const auto rows = [](const std::string& column, int values) {
    std::string text = "path,label," + column + "\n";
    for (int row = 0; row < 60; ++row) text += fmt::format("{},{},v{}\n", row, row % 2, row % values);
    return text;
  };
  EXPECT_EQ(parse(rows("PatientID", 4)).family_column, "PatientID");
  EXPECT_EQ(parse(rows("PatientID", 4), {.keep_together = "none"}).family_column, "");
  EXPECT_EQ(parse(rows("video", 4), {.keep_together = "video"}).family_column, "video");
  const Listing many = parse(rows("group", 20));
  EXPECT_EQ(std::pair(many.family_column, many.schema.cues()), std::pair(std::string("group"), 1));
  const Listing few = parse(rows("group", 4));
  EXPECT_EQ(std::pair(few.family_column, few.schema.cues()), std::pair(std::string(), 5));
}

}  // namespace
}  // namespace infoflow
