#include "ifm/hub/hub.h"

#include <strings.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "engine/error.h"
#include "ifm/cache_folder.h"
#include "ifm/hub/download.h"
#include "ifm/hub/sha256.h"

namespace infoflow {
namespace {

constexpr std::string_view kScheme = "hf:";
constexpr const char* kFileName = "model.safetensors";
constexpr long kPatienceSeconds = 20;

struct Source {
  std::string_view repository;
  std::string_view revision = "main";
  std::string_view sha256;  // empty where the hub's word is taken
};

// The files on which our defaults were tuned.
constexpr std::array kPinned{Source{.repository = "facebook/dinov2-small",
                                    .revision = "ed25f3a31f01632728cabb09d1542f84ab7b0056",
                                    .sha256 = "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"},
                             Source{.repository = "facebook/dinov2-base",
                                    .revision = "f9e44c814b77203eaa57a6bdbbd535f21ede1415",
                                    .sha256 = "d73036b56966966d07975d696bde331762f37297e2f095de8cea0040c3aa0841"}};

// A failure that bringing the file by hand would mend.
class Unavailable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Without white space, such as the line end of a token that was read from a file.
std::string variable(const char* name) {
  const char* found = std::getenv(name);
  std::string value = found == nullptr ? "" : found;
  std::erase_if(value, [](unsigned char letter) { return std::isspace(letter) != 0; });
  return value;
}

bool offline() {
  const std::string value = variable("HF_HUB_OFFLINE");
  return std::ranges::any_of(std::array{"1", "on", "yes", "true"},
                             [&](const char* yes) { return strcasecmp(value.c_str(), yes) == 0; });
}

// The hub's own rule, which also keeps a name inside the cache folder and inside its address.
bool is_hub_name(std::string_view name) {
  constexpr std::size_t kLongest = 96;
  const auto allowed = [](unsigned char c) { return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.'; };
  return !name.empty() && name.size() <= kLongest && name.front() != '.' && std::ranges::all_of(name, allowed);
}

Source source_of(std::string_view repository) {
  const std::size_t slash = repository.find('/');
  require<UsageError>(slash != std::string_view::npos && is_hub_name(repository.substr(0, slash)) &&
                          is_hub_name(repository.substr(slash + 1)),
                      "'{}{}' is not of the form hf:OWNER/NAME, as in hf:timm/resnet50.tv_in1k", kScheme, repository);
  const auto* pinned = std::ranges::find(kPinned, repository, &Source::repository);
  return pinned != kPinned.end() ? *pinned : Source{.repository = repository};
}

std::string address_of(const Source& source) {
  std::string endpoint = variable("HF_ENDPOINT");
  endpoint.erase(endpoint.find_last_not_of('/') + 1);
  return fmt::format("{}/{}/resolve/{}/{}", endpoint.empty() ? "https://huggingface.co" : endpoint, source.repository,
                     source.revision, kFileName);
}

std::string without_password(std::string address) {
  const std::size_t scheme_end = address.find("://");
  const std::size_t host = scheme_end == std::string::npos ? 0 : scheme_end + 3;
  const std::size_t at = address.rfind('@');
  return at == std::string::npos || at < host ? address : address.erase(host, at + 1 - host);
}

void require_success(const DownloadReply& reply) {
  require<Unavailable>(reply.status != 401 && reply.status != 403,
                       "the name is wrong, or it needs an HF_TOKEN that may read it (HTTP {})", reply.status);
  require<Unavailable>(reply.status != 404, "there is no such model, or it has no {} (HTTP 404)", kFileName);
  require<Unavailable>(reply.status < 400, "the server answered with HTTP {}", reply.status);
  require<Unavailable>(reply.failure.empty(), "{}", reply.failure);
}

// Some mirrors state it only in answer to HEAD. The hub does so when it redirects to its storage, whose own answer is
// then of no use: its ETag is another kind of hash.
std::string stated_sha256(const DownloadRequest& request) {
  const DownloadReply reply = ask_for_headers(request);
  auto header = reply.headers.find("x-linked-etag");
  if (header == reply.headers.end()) {
    require_success(reply);
    header = reply.headers.find("etag");
  }
  std::string tag = header == reply.headers.end() ? "" : header->second;
  if (tag.starts_with("W/")) tag.erase(0, 2);
  std::erase(tag, '"');
  require<Unavailable>(tag.size() == 64 && tag.find_first_not_of("0123456789abcdef") == std::string::npos,
                       "the server gave no SHA-256 to check it by");
  return tag;
}

// Returns the file's SHA-256.
std::string download_checked(const Source& source, const HubOptions& options, const Path& to) {
  const long patience = std::strtol(variable("HF_HUB_DOWNLOAD_TIMEOUT").c_str(), nullptr, 10);
  DownloadRequest request{.address = address_of(source),
                          .token = variable("HF_TOKEN"),
                          .patience_seconds = patience > 0 ? patience : kPatienceSeconds,
                          .progress = [&](std::uint64_t done, std::uint64_t total) {
                            if (options.progress) options.progress(std::string(source.repository), done, total);
                          }};
  const std::string expected = source.sha256.empty() ? stated_sha256(request) : std::string(source.sha256);
  DownloadReply reply = download(request, to);
  if (reply.status >= 400 && !source.sha256.empty()) {
    // A mirror may hold only the main branch. The hash decides whether that is the same file.
    request.address = address_of({.repository = source.repository});
    reply = download(request, to);
  }
  require_success(reply);
  std::string actual = sha256_of_file(to);
  require<Unavailable>(actual == expected, "its SHA-256 is {}, and should be {}", actual, expected);
  return actual;
}

Path hash_note(const Path& file) { return file.string() + ".sha256"; }

// A file that was brought by hand has no note, so only a pinned hash can speak against it.
bool is_sound(const Source& source, const Path& file) {
  if (!std::filesystem::exists(file)) return false;
  if (!source.sha256.empty()) return sha256_of_file(file) == source.sha256;
  return !std::filesystem::exists(hash_note(file)) || sha256_of_file(file) == read_file(hash_note(file));
}

void fetch(const Source& source, const HubOptions& options, const Path& file) {
  require<Unavailable>(!offline(), "HF_HUB_OFFLINE is set");
  create_folder(file.parent_path());
  // Ranks and the jobs of an array wait for the one that downloads.
  FileLock lock(file.string() + ".lock");
  lock.lock();
  if (is_sound(source, file)) return;
  replace_file(file,
               [&](const Path& partial) { write_file(hash_note(file), download_checked(source, options, partial)); });
}

}  // namespace

Path weights_file(const std::string& init, const HubOptions& options) {
  if (!init.starts_with(kScheme)) return init;
  const Source source = source_of(std::string_view(init).substr(kScheme.size()));
  Path file = cache_folder(options.cache) / "weights" / source.repository / kFileName;
  try {
    if (!is_sound(source, file)) fetch(source, options, file);
  } catch (const Unavailable& error) {
    fail(
        "cannot download {}{}: {}. Bring {} and save it as {}, or name it with --init FILE. To train without "
        "pretrained weights, use --model cnn4",
        init, std::filesystem::exists(file) ? " again (the cached copy has the wrong SHA-256)" : "", error.what(),
        without_password(address_of(source)), file.string());
  }
  return file;
}

}  // namespace infoflow
