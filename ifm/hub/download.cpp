#include "ifm/hub/download.h"

#include <curl/curl.h>
#include <fcntl.h>

#include <algorithm>
#include <memory>

#include "engine/error.h"

namespace infoflow {
namespace {

constexpr long kConnectSeconds = 10;
constexpr long kMostRedirects = 10;

struct Transfer {
  const DownloadRequest& request;
  CURL* session;
  const FileHandle* file;
  DownloadReply reply;
  std::uint64_t written = 0;
  std::exception_ptr thrown;  // which must not unwind through libcurl
};

std::size_t take_header(const char* bytes, std::size_t /*one*/, std::size_t count, Transfer* transfer) {
  const std::string_view line(bytes, count);
  const std::size_t colon = line.find(':');
  if (colon == std::string_view::npos) return count;
  std::string name(line.substr(0, colon));
  std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::tolower(letter); });
  std::string value(line.substr(colon + 1));
  value.erase(value.find_last_not_of(" \t\r\n") + 1);
  transfer->reply.headers[name] = value.erase(0, value.find_first_not_of(" \t"));
  return count;
}

std::size_t take_bytes(const std::uint8_t* bytes, std::size_t /*one*/, std::size_t count, Transfer* transfer) {
  try {
    curl_off_t total = 0;
    curl_easy_getinfo(transfer->session, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &total);
    // Before the write, so that `done` reaches `total` only in the call that follows a whole download.
    transfer->request.progress(transfer->written, std::max<curl_off_t>(total, 0));
    transfer->file->write_at(transfer->written, {bytes, count});
    transfer->written += count;
    return count;
  } catch (...) {
    transfer->thrown = std::current_exception();
    return 0;
  }
}

// With no file, only the headers are asked for.
DownloadReply perform(const DownloadRequest& request, const FileHandle* file) {
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> session(curl_easy_init(), curl_easy_cleanup);
  require(session != nullptr, "libcurl cannot start");
  Transfer transfer{.request = request, .session = session.get(), .file = file};
  const auto set = [&](CURLoption option, auto value) { curl_easy_setopt(session.get(), option, value); };
  set(CURLOPT_URL, request.address.c_str());
  set(CURLOPT_NOBODY, file == nullptr ? 1L : 0L);
  set(CURLOPT_USERAGENT, "infoflow");
  set(CURLOPT_FOLLOWLOCATION, 1L);
  set(CURLOPT_MAXREDIRS, kMostRedirects);
  set(CURLOPT_FAILONERROR, 1L);
  set(CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
  set(CURLOPT_LOW_SPEED_LIMIT, 1L);
  set(CURLOPT_LOW_SPEED_TIME, request.patience_seconds);
  if (!request.token.empty()) {
    // libcurl drops credentials when a redirect changes the host, the port or the protocol.
    set(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    set(CURLOPT_XOAUTH2_BEARER, request.token.c_str());
  }
  set(CURLOPT_HEADERFUNCTION, take_header);
  set(CURLOPT_HEADERDATA, &transfer);
  set(CURLOPT_WRITEFUNCTION, take_bytes);
  set(CURLOPT_WRITEDATA, &transfer);

  const CURLcode result = curl_easy_perform(session.get());
  if (transfer.thrown) std::rethrow_exception(transfer.thrown);
  curl_easy_getinfo(session.get(), CURLINFO_RESPONSE_CODE, &transfer.reply.status);
  if (result != CURLE_OK) transfer.reply.failure = curl_easy_strerror(result);
  if (result == CURLE_OK && file != nullptr) request.progress(transfer.written, transfer.written);
  return transfer.reply;
}

}  // namespace

DownloadReply ask_for_headers(const DownloadRequest& request) { return perform(request, nullptr); }

DownloadReply download(const DownloadRequest& request, const Path& to) {
  const FileHandle file(to, O_WRONLY | O_CREAT | O_TRUNC);
  return perform(request, &file);
}

}  // namespace infoflow
