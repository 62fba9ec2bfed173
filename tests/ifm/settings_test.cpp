#include "ifm/settings.h"

#include "tests/support.h"

namespace infoflow {
namespace {

Overrides from_toml(const std::string& text) {
  const ScratchFolder folder;
  write_file(folder / "config.toml", text);
  return read_toml(folder / "config.toml");
}

TEST(Settings, SurviveTheirFileWhateverTheText) {
  const Settings settings = resolve_settings({{"mnist", "a \"b\"\\c\n#é'"},
                                              {"textures", "d,e"},
                                              {"learning-rate", "1e-7"},
                                              {"critic", "5, 6"},
                                              {"taps", "input,block2"},
                                              {"graph", "false"}});
  const Settings read = resolve_settings(from_toml(to_toml(settings)));
  for (const SettingInfo& info : setting_table()) EXPECT_EQ(info.text(read), info.text(settings)) << info.name;
  EXPECT_EQ(read.mnist, "a \"b\"\\c\n#é'");
  EXPECT_THAT(read.critic, testing::ElementsAre(5, 6));
}

TEST(Settings, AFileFromAWindowsEditorReadsTheSame) {
  EXPECT_EQ(from_toml("\xef\xbb\xbf# mine\r\nsteps = 1_000\r\n\r\nmethod = 'erm'"),
            (Overrides{{"steps", "1000"}, {"method", "erm"}}));
}

TEST(Settings, DefaultFlowWeightsGoWithTheDefaultFlows) {
  EXPECT_THAT(resolve_settings({}).flow_weights, testing::SizeIs(4));
  EXPECT_THAT(resolve_settings({{"taps", "input,block2"}}).flow_weights, testing::IsEmpty());
  EXPECT_THAT(resolve_settings({{"model", "fi-revnet"}}).flow_weights, testing::IsEmpty());
}

TEST(Settings, WrongValuesAreNamed) {
  for (const auto& [name, value] : {std::pair("steps", "0"),
                                    {"steps", "1.5"},
                                    {"steps", ""},
                                    {"batch", "99999999999"},
                                    {"ifm-weight", "nan"},
                                    {"ifm-weight", "1,5"},
                                    {"objective", "mine"},
                                    {"critic", "64,,8"},
                                    {"critic", ""},
                                    {"graph", "maybe"},
                                    {"stepz", "1"},
                                    {"mnist", "alone"}}) {
    const Overrides wrong{{name, value}};
    EXPECT_THAT([&] { resolve_settings(wrong); }, fails_with<UsageError>(name)) << value;
  }
  EXPECT_THAT([] { resolve_settings({{"steps", "5"}, {"epochs", "1"}}); }, fails_with<UsageError>("not both"));
  EXPECT_THAT([] { from_toml("steps = "); }, fails_with("is not valid TOML"));
  EXPECT_THAT([] { from_toml("format = 2"); }, fails_with("use a newer ifm"));
}

}  // namespace
}  // namespace infoflow
