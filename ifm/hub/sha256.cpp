#include "ifm/hub/sha256.h"

#include <fcntl.h>
#include <fmt/ranges.h>
#include <openssl/evp.h>
#include <openssl/sha.h>

#include <array>
#include <memory>
#include <vector>

#include "engine/error.h"

namespace infoflow {

std::string sha256_of_file(const Path& path) {
  const FileHandle file(path, O_RDONLY);
  const std::uint64_t size = status_of(path).st_size;
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  const int started = EVP_DigestInit(context.get(), EVP_sha256());
  require(started == 1, "OpenSSL does not provide SHA-256");
  std::vector<std::uint8_t> piece(1 << 18);
  for (std::uint64_t offset = 0; offset < size; offset += piece.size()) {
    piece.resize(std::min<std::uint64_t>(piece.size(), size - offset));
    file.read_at(offset, piece);
    EVP_DigestUpdate(context.get(), piece.data(), piece.size());
  }
  std::array<std::uint8_t, SHA256_DIGEST_LENGTH> digest{};
  EVP_DigestFinal(context.get(), digest.data(), nullptr);
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

}  // namespace infoflow
