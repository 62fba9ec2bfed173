#include "engine/safetensors.h"

#include <zlib.h>

#include <bit>
#include <nlohmann/json.hpp>

namespace infoflow {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::uint64_t kLargestHeader = 100'000'000;  // the format's own limit
constexpr const char* kMetadata = "__metadata__";
constexpr const char* kChecksum = "crc32";

std::string checksum(std::string_view data) {
  return fmt::format("{:08x}", crc32_z(0, reinterpret_cast<const Bytef*>(data.data()), data.size()));
}

// `unclaimed` counts down the data's bytes, so that tensors that overlap cannot ask for more memory than the file has.
HostTensor decode_tensor(const std::string& name, const nlohmann::json& entry, std::string_view data,
                         std::size_t& unclaimed) {
  const auto dtype = entry.at("dtype").get<std::string>();
  require(dtype == "F32", "'{}' is {}, and only F32 can be read", name, dtype);
  HostTensor tensor;
  for (const nlohmann::json& extent : entry.at("shape")) {
    require(extent.is_number_unsigned() && extent <= kMaxElements, "'{}' has an impossible shape", name);
    tensor.shape.push_back(extent.get<int>());
  }
  const std::size_t bytes = count_elements(tensor.shape) * sizeof(float);
  const nlohmann::json& offsets = entry.at("data_offsets");
  require(offsets.at(0).is_number_unsigned() && offsets.at(1).is_number_unsigned(), "'{}' has impossible offsets",
          name);
  const auto [begin, end] = offsets.get<std::array<std::size_t, 2>>();
  require(begin <= end && end - begin == bytes, "the size of '{}' does not match its shape", name);
  require(end <= data.size() && bytes <= unclaimed, "it is cut short at '{}'", name);
  unclaimed -= bytes;
  tensor.values.resize(bytes / sizeof(float));
  memcpy(tensor.values.data(), data.data() + begin, bytes);
  return tensor;
}

}  // namespace

std::string encode_safetensors(const TensorFile& file) {
  nlohmann::json header;
  std::string data;
  for (const auto& [name, tensor] : file.tensors) {
    const std::size_t begin = data.size();
    data.append(reinterpret_cast<const char*>(tensor.values.data()), tensor.values.size() * sizeof(float));
    header[name] = {{"dtype", "F32"}, {"shape", tensor.shape}, {"data_offsets", {begin, data.size()}}};
  }
  header[kMetadata] = file.metadata;
  header[kMetadata][kChecksum] = checksum(data);
  std::string text = header.dump();
  text.resize((text.size() + 7) / 8 * 8, ' ');
  const std::uint64_t length = text.size();
  return data.insert(0, std::string(reinterpret_cast<const char*>(&length), sizeof(length)) + text);
}

TensorFile decode_safetensors(std::string_view bytes) {
  std::uint64_t length = 0;
  require(bytes.size() >= sizeof(length), "it is too short");
  memcpy(&length, bytes.data(), sizeof(length));
  bytes.remove_prefix(sizeof(length));
  require(length <= kLargestHeader && length <= bytes.size(), "its header's length is wrong");
  const std::string_view data = bytes.substr(length);
  TensorFile file;
  try {
    const auto header = nlohmann::json::parse(bytes.substr(0, length));
    require(header.is_object(), "its header is not a JSON object");
    std::size_t unclaimed = data.size();
    for (const auto& [name, entry] : header.items()) {
      if (name == kMetadata) {
        entry.get_to(file.metadata);
      } else {
        file.tensors[name] = decode_tensor(name, entry, data, unclaimed);
      }
    }
  } catch (const nlohmann::json::exception&) {
    fail("its header is malformed");
  }
  if (const auto stored = file.metadata.extract(kChecksum)) {
    require(stored.mapped() == checksum(data), "its checksum does not match its data");
  }
  return file;
}

TensorFile read_safetensors(const Path& path) {
  const std::string bytes = read_file(path);
  try {
    return decode_safetensors(bytes);
  } catch (const std::runtime_error& error) {
    fail("{} is not a sound safetensors file: {}", path.string(), error.what());
  }
}

}  // namespace infoflow
