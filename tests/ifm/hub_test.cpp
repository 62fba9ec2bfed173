#include "ifm/hub/hub.h"

#include <future>

#include "tests/local_server.h"
#include "tests/scoped_variable.h"
#include "tests/support.h"

namespace infoflow {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::SizeIs;

// The standard's own example of SHA-256 is a million times this letter.
std::string content() { return std::string(1'000'000, 'a'); }
constexpr const char* kHash = "cdc76e5c9914fb9281a1c7e284d73e67f1809a48a497200e046d39ccc7112cd0";
constexpr const char* kRoute = "/owner/name/resolve/main/model.safetensors";
constexpr int kRequestsInADownload = 2;  // for the hash, and for the file

Reply sound_reply() { return {.headers = fmt::format("ETag: \"{}\"\r\n", kHash), .body = content()}; }

class Hub : public testing::Test {
 protected:
  Hub() { hub.serve(kRoute, sound_reply()); }

  Path fetch(const std::string& init = "hf:owner/name") const { return weights_file(init, options); }
  std::string error_of(const std::string& init = "hf:owner/name") const {
    try {
      fetch(init);
    } catch (const std::runtime_error& error) {
      return error.what();
    }
    return "no error";
  }

  ScratchFolder cache;
  const Path file = cache / "weights/owner/name/model.safetensors";
  HubOptions options{.cache = cache.path()};
  LocalServer hub;
  const ScopedVariable endpoint{"HF_ENDPOINT", hub.address() + '/'};
  const ScopedVariable token{"HF_TOKEN"};
  const ScopedVariable offline{"HF_HUB_OFFLINE"};
  const ScopedVariable no_proxy{"no_proxy", "*"};
};

TEST_F(Hub, APathIsGivenBack) {
  EXPECT_EQ(fetch("some/hf:file"), "some/hf:file");
  EXPECT_TRUE(hub.requests().empty());
}

TEST_F(Hub, AFileIsDownloadedOnceWithProgress) {
  std::vector<std::uint64_t> counts;
  options.progress = [&](const std::string& name, std::uint64_t done, std::uint64_t total) {
    EXPECT_EQ(name, "owner/name");
    EXPECT_EQ(total, content().size());
    counts.push_back(done);
  };
  EXPECT_EQ(fetch(), file);
  EXPECT_TRUE(read_file(file) == content());
  ASSERT_GT(counts.size(), 2);
  EXPECT_TRUE(std::ranges::is_sorted(counts));
  EXPECT_EQ(counts.back(), content().size());
  EXPECT_EQ(fetch(), file);
  EXPECT_THAT(hub.requests(), AllOf(SizeIs(kRequestsInADownload), Each(Not(HasSubstr("Authorization")))));
}

TEST_F(Hub, ThoseWhoAskAtOnceShareOneDownload) {
  std::array<std::future<Path>, 4> askers;
  for (auto& asker : askers) asker = std::async(std::launch::async, [&] { return fetch(); });
  for (auto& asker : askers) EXPECT_EQ(asker.get(), file);
  EXPECT_EQ(hub.requests().size(), kRequestsInADownload);
}

TEST_F(Hub, ARedirectKeepsTheHubsHashAndLosesTheToken) {
  LocalServer storage;
  storage.serve("/blob", {.headers = fmt::format("ETag: \"{:064}\"\r\n", 0), .body = content()});
  hub.serve(kRoute, {.status = 302,
                     .headers = fmt::format("Location: {}/blob\r\nX-Linked-ETag: \"{}\"\r\n", storage.address(), kHash),
                     .body = "Found"});
  token.set("secret\n");
  EXPECT_TRUE(read_file(fetch()) == content());
  EXPECT_THAT(hub.requests(), Each(HasSubstr("Authorization: Bearer secret\r\n")));
  EXPECT_THAT(storage.requests(), AllOf(SizeIs(kRequestsInADownload), Each(Not(HasSubstr("secret")))));
}

TEST_F(Hub, AFailedDownloadNamesItsCauseAndLeavesNoFile) {
  const ScopedVariable patience("HF_HUB_DOWNLOAD_TIMEOUT", "1");
  token.set("secret");
  const std::string tag = sound_reply().headers;
  for (const auto& [reply, cause] : {std::pair(Reply{.headers = tag, .body = "other"}, "its SHA-256 is"),
                                     {{.body = content()}, "gave no SHA-256"},
                                     {{.headers = tag, .body = "a", .bytes_withheld = 9}, "partial file"},
                                     {{.headers = tag, .bytes_withheld = 9, .stalls = true}, "Timeout"},
                                     {{.status = 302, .headers = fmt::format("Location: {}\r\n", kRoute)}, "redirects"},
                                     {{.status = 401}, "HF_TOKEN"},
                                     {{.status = 404}, "no such model"},
                                     {{.status = 503}, "HTTP 503"}}) {
    hub.serve(kRoute, reply);
    EXPECT_THAT(error_of(), AllOf(HasSubstr(cause), Not(HasSubstr("secret"))));
    EXPECT_FALSE(fs::exists(file) || fs::exists(file.string().append(kPartialSuffix)));
  }
}

TEST_F(Hub, TheProgressCanStopADownload) {
  options.progress = [](auto&&...) { fail("stopped"); };
  EXPECT_EQ(error_of(), "stopped");
  EXPECT_FALSE(fs::exists(file));
}

TEST_F(Hub, WithNoNetworkTheErrorSaysWhatToBringAndThatFileIsTaken) {
  hub.stop();
  endpoint.set(hub.address().substr(0, 7) + "me:secret@" + hub.address().substr(7));
  EXPECT_THAT(error_of(), AllOf(HasSubstr("Bring " + hub.address() + kRoute), HasSubstr(file.string()),
                                HasSubstr("--init FILE"), HasSubstr("--model cnn4"), Not(HasSubstr("secret"))));
  write_file(file, "brought");
  EXPECT_EQ(read_file(fetch()), "brought");
}

TEST_F(Hub, OfflineNothingIsAsked) {
  for (const char* yes : {"1", "TRUE", "yes"}) {
    offline.set(yes);
    EXPECT_THAT(error_of(), HasSubstr("HF_HUB_OFFLINE is set"));
  }
  EXPECT_TRUE(hub.requests().empty());
  offline.set("0");
  fetch();
  offline.set("1");
  EXPECT_EQ(fetch(), file);
}

TEST_F(Hub, ADamagedCopyIsDownloadedAgainOrRefused) {
  append_to_file(fetch(), "damage");
  offline.set("1");
  EXPECT_THAT(error_of(), HasSubstr("the cached copy has the wrong SHA-256"));
  offline.set({});
  EXPECT_TRUE(read_file(fetch()) == content());
}

TEST_F(Hub, APublishedModelMustBeThePinnedFileWhateverTheServerSays) {
  hub.serve("/facebook/dinov2-small/resolve/main/model.safetensors", sound_reply());
  EXPECT_THAT(error_of("hf:facebook/dinov2-small"), HasSubstr("should be ae1e99fc"));
  EXPECT_THAT(hub.requests(), ElementsAre(HasSubstr("/resolve/ed25f3a3"), HasSubstr("/resolve/main/")));
}

TEST_F(Hub, ABadNameReachesNeitherTheDiskNorTheServer) {
  for (const char* name : {"", "name", "/name", "owner/", "../name", "owner/..", "owner/../../name", "a/b/c", "a/b?c",
                           "a/b c", "a/%2e%2e", "a\\b/c", "a/b\n"}) {
    EXPECT_THAT([&] { fetch(std::string("hf:") + name); }, fails_with<UsageError>("hf:OWNER/NAME")) << name;
  }
  EXPECT_TRUE(fs::is_empty(cache.path()));
  EXPECT_TRUE(hub.requests().empty());
}

}  // namespace
}  // namespace infoflow
