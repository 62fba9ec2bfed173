// The layouts of folders. Listing opens no image, so the files are empty.
#include "ifm/data/files/folders.h"
#include "tests/listing_lines.h"
#include "tests/support.h"

namespace infoflow {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::Field;

class Layout : public testing::Test {
 protected:
  void put(const std::string& name, const std::string& text) const {
    create_folder((folder / name).parent_path());
    append_to_file(folder / name, text);
  }
  void add(const std::vector<std::string>& names) const {
    for (const std::string& name : names) put(name, "");
  }
  Listing list(const DataOptions& given = {}, int rules = 2) const {
    return list_images({.source = folder.path(), .given = given, .rules = rules});
  }
  void clear() const {
    for (const Path& inner : FolderContent(folder.path()).folders) fs::remove_all(inner);
  }

  ScratchFolder folder;
};

TEST_F(Layout, ClutterIsPassedOverAndNoImageIs) {
  add({"train/a b.PNG", "train/.DS_Store", "train/._a b.PNG", "train/Thumbs.db", "train/a b.PNG:Zone.Identifier",
       "bus é/deep/er.webp", "bus é/bare", "README.md", "all.zip", "bus é/notes.txt", "__MACOSX/train/._a", ".git/x"});
  EXPECT_THAT(lines_of(list()),
              ElementsAre("bus é/bare bus é 0 -1", "bus é/deep/er.webp bus é 0 -1", "train/a b.PNG train 0 -1"));
  add({"loose.jpg"});
  EXPECT_THAT([&] { list(); }, fails_with("loose.jpg is in no class's folder"));
}

TEST_F(Layout, RunsAndCachesAreNoClasses) {
  add({"a/1.png", "b/1.png", "run/config.toml", "run/model.json", "run/figure.png", "runs/x/config.toml",
       "runs/x/metrics.jsonl", "runs/x/figure.png", "cache/0-32.v2.images"});
  create_folder(folder / "new-run");
  EXPECT_THAT(lines_of(list()), ElementsAre("a/1.png a 0 -1", "b/1.png b 0 -1"));
  EXPECT_THAT(images_under(folder.path()), ElementsAre(folder / "a/1.png", folder / "b/1.png"));
}

TEST_F(Layout, PartsHaveTheirUsualNames) {
  add({"Train/x/1.png", "Train/y/1.png", "valid/y/1.png", "test/x/1.png"});
  EXPECT_THAT(lines_of(list()),
              ElementsAre("Train/x/1.png x 0 0", "Train/y/1.png y 0 0", "test/x/1.png x 0 2", "valid/y/1.png y 0 1"));
  add({"extra/x/1.png"});
  EXPECT_THAT([&] { list(); }, fails_with("extra lies beside"));
}

TEST_F(Layout, PartsAreFoundAmongOtherWordsAndUnderTheClasses) {
  for (const auto& [train, test] : {std::pair<std::string, std::string>("training_set/x", "test_set/x"),
                                    {"TrainImages/x", "TestImages/x"},
                                    {"train2017/x", "testset/x"},
                                    {"seg_train/seg_train/x", "seg_test/seg_test/x"},
                                    {"x/train", "x/test"}}) {
    clear();
    add({train + "/1.png", test + "/2.png"});
    EXPECT_THAT(lines_of(list()), ElementsAre(test + "/2.png x 0 2", train + "/1.png x 0 0"));
  }
}

TEST_F(Layout, AClassMayMentionAPart) {
  add({"train_station/1.png", "test_tube/1.png"});
  EXPECT_THAT([&] { list(); }, fails_with("--class-in-name"));
  EXPECT_EQ(list({.class_level = 1}).schema.classes(), 2);
  EXPECT_EQ(list({}, 1).schema.classes(), 2);
  add({"zebra/1.png"});
  EXPECT_EQ(list().schema.classes(), 3);
}

TEST_F(Layout, TheClassMayBeInTheName) {
  add({"train/pole vaulting_1.jpg", "train/cat.12.jpg", "test/cat (3).jpg"});
  EXPECT_THAT([&] { list(); }, fails_with("give --class-in-name"));
  EXPECT_THAT(lines_of(list({.class_in_name = true})),
              ElementsAre("test/cat (3).jpg cat 0 2", "train/cat.12.jpg cat 0 0",
                          "train/pole vaulting_1.jpg pole vaulting 0 0"));
  add({"train/7.jpg"});
  EXPECT_THAT([&] { list({.class_in_name = true}); }, fails_with("7.jpg has no class in its name"));
}

TEST_F(Layout, UnlabelledTestImagesAreLeftForPrediction) {
  for (const std::string name : {"test/1.png", "test/unknown/1.png"}) {
    clear();
    add({"train/a/1.png", "train/b/1.png", name});
    EXPECT_THAT(lines_of(list()), ElementsAre("train/a/1.png a 0 0", "train/b/1.png b 0 0"));
    EXPECT_THAT(list().left_out, ElementsAre(Field(&LeftOut::name, name)));
  }
}

TEST_F(Layout, DomainsAreAnAttributeAndCanBeHeldOut) {
  add({"art/cat/1.png", "art/dog/1.png", "photo/cat/1.png", "photo/dog/1.png"});
  EXPECT_THAT(list().schema.attributes.at(0).values, ElementsAre("art", "photo"));
  EXPECT_THAT(lines_of(list({.hold_out = {"photo"}})),
              ElementsAre("art/cat/1.png cat 0 -1", "art/dog/1.png dog 0 -1", "photo/cat/1.png cat 1 2",
                          "photo/dog/1.png dog 1 2"));
  EXPECT_THAT(list({.class_level = 1}).schema.label.values, ElementsAre("art", "photo"));
  EXPECT_THAT(list({}, 1).schema.label.values, ElementsAre("art", "photo"));
  EXPECT_THAT([&] { list({.hold_out = {"sketch"}}); }, fails_with<UsageError>("has the values art, photo"));
  EXPECT_THAT([&] { list({.hold_out = {"art", "photo"}}); }, fails_with<UsageError>("leaves no value"));
}

TEST_F(Layout, AClassMayHaveSubfoldersOfItsOwn) {
  add({"cat/tabby/1.png", "cat/other/1.png", "dog/pug/1.png", "dog/other/1.png", "hen/bantam/1.png"});
  EXPECT_THAT(list().schema.label.values, ElementsAre("cat", "dog", "hen"));
}

TEST_F(Layout, EachPartMayHaveItsOwnManifest) {
  add({"train/1.png", "validation/1.png", "test/1.png"});
  put("train/metadata.csv", "file_name,label,place\n1.png,a,sea\n");
  put("validation/metadata.jsonl", R"({"label": "b", "file_name": "1.png"})");
  EXPECT_THAT(lines_of(list()), ElementsAre("train/1.png a 0 0", "validation/1.png b 1 1"));
  EXPECT_THAT(list().left_out, ElementsAre(Field(&LeftOut::name, "test/1.png")));
}

TEST_F(Layout, AManifestFindsFilesWithoutTheirSuffixOrInAnotherSpelling) {
  add({"e\xcc\x81/caf\xc3\xa9.png", "id.7.jpg", "id.7.json"});
  put("metadata.csv", "image,label\n\xc3\xa9/cafe\xcc\x81.png,a\nid.7,b\n");
  EXPECT_THAT(lines_of(list()), ElementsAre("e\xcc\x81/caf\xc3\xa9.png a 0 -1", "id.7.jpg b 0 -1"));
  add({"id.7.png"});
  EXPECT_THAT([&] { list(); }, fails_with("'id.7' could be"));
  add({"images/8.jpg"});
  write_file(folder / "metadata.csv", "image,label\n8,a\n");
  EXPECT_THAT(lines_of(list()), ElementsAre("images/8.jpg a 0 -1"));
}

TEST_F(Layout, AnOptionThatWouldDoNothingIsRefusedUnlessARunBringsIt) {
  add({"a/1.png", "b/1.png"});
  for (const auto& [options, flag] : {std::pair(DataOptions{.label_column = "y"}, "--label-column"),
                                      {{.keep_together = "patient"}, "--keep-together"},
                                      {{.hold_out = {"a"}}, "--hold-out"},
                                      {{.class_level = 2}, "--class-level"}}) {
    const DataOptions given = options;
    EXPECT_THAT([&] { list(given); }, fails_with<UsageError>(flag));
    EXPECT_EQ(list_images({.source = folder.path(), .inherited = given}).images.size(), 2);
  }
  put("metadata.csv", "path,label\na/1.png,a\n");
  EXPECT_THAT([&] { list({.class_in_name = true}); }, fails_with<UsageError>("--class-in-name"));
}

TEST_F(Layout, AClassNameMustBeTextAndALinkMustNotLoop) {
  add({"caf\xc3\xa9/1.png", "cafe\xcc\x81/1.png"});
  EXPECT_EQ(list().schema.classes(), 1);
  add({"a/1.png", "caf\xe9/1.png"});
  EXPECT_THAT([&] { list(); }, fails_with("not UTF-8"));
  fs::create_directory_symlink(folder / "a", folder / "a/again");
  EXPECT_THAT([&] { list(); }, fails_with("does a link lead back"));
}

}  // namespace
}  // namespace infoflow
