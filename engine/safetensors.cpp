#include "engine/safetensors.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <future>
#include <nlohmann/json.hpp>

#include "engine/checksum.h"
#include "engine/pages.h"

namespace infoflow {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::uint64_t kLargestHeader = 100'000'000;  // the format's own limit
constexpr int kDeepestHeader = 8;
constexpr const char* kMetadata = "__metadata__";
constexpr const char* kChecksum = "crc32";

std::string checksum(std::string_view data) { return fmt::format("{:08x}", checksum_of(data)); }

struct Half {
  std::uint16_t bits;

  explicit operator float() const {
    const int exponent = bits >> 10 & 31;
    const auto fraction = static_cast<float>(bits & 1023);
    const float size = exponent == 31
                           ? (fraction == 0 ? INFINITY : NAN)
                           : std::ldexp(fraction + (exponent > 0 ? 1024.0F : 0.0F), std::max(exponent, 1) - 25);
    return bits >> 15 != 0 ? -size : size;
  }
};

struct StoredType {
  std::string_view name;
  std::size_t size;
  void (*widen)(const char* from, std::vector<float>& to);
};

template <class T>
constexpr StoredType stored_as(std::string_view name) {
  return {name, sizeof(T), [](const char* from, std::vector<float>& to) {
            for (std::size_t index = 0; index < to.size(); ++index) {
              T value;
              memcpy(&value, from + index * sizeof(T), sizeof(T));
              to[index] = static_cast<float>(value);
            }
          }};
}

// PyTorch's batch norms count their batches in I64.
constexpr std::array kStoredTypes{stored_as<float>("F32"), stored_as<Half>("F16"), stored_as<bf16>("BF16"),
                                  stored_as<double>("F64"), stored_as<std::int64_t>("I64")};

// `unclaimed` counts down the data's bytes, so that tensors that overlap cannot ask for more memory than the file has.
HostTensor decode_tensor(const std::string& name, const nlohmann::json& entry, std::string_view data,
                         std::size_t& unclaimed) {
  const auto dtype = entry.at("dtype").get<std::string>();
  const auto* type = std::ranges::find(kStoredTypes, dtype, &StoredType::name);
  require(type != kStoredTypes.end(), "'{}' is {}, and only F32, F16, BF16, F64 and I64 can be read", name, dtype);
  HostTensor tensor;
  for (const nlohmann::json& extent : entry.at("shape")) {
    require(extent.is_number_unsigned() && extent <= kMaxElements, "'{}' has an impossible shape", name);
    tensor.shape.push_back(extent.get<int>());
  }
  const std::size_t bytes = count_elements(tensor.shape) * type->size;
  const nlohmann::json& offsets = entry.at("data_offsets");
  require(offsets.at(0).is_number_unsigned() && offsets.at(1).is_number_unsigned(), "'{}' has impossible offsets",
          name);
  const auto [begin, end] = offsets.get<std::array<std::size_t, 2>>();
  require(begin <= end && end - begin == bytes, "the size of '{}' does not match its shape", name);
  require(end <= data.size() && bytes <= unclaimed, "it is cut short at '{}'", name);
  unclaimed -= bytes;
  reserve_pages(tensor.values, bytes / type->size);
  tensor.values.resize(bytes / type->size);
  type->widen(data.data() + begin, tensor.values);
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
  std::future<std::string> actual_checksum;  // takes as long as the tensors do
  try {
    const auto header = nlohmann::json::parse(bytes.substr(0, length), [](int depth, auto /*event*/, auto& /*value*/) {
      require(depth <= kDeepestHeader, "its header is nested too deeply");
      return true;
    });
    require(header.is_object(), "its header is not a JSON object");
    std::size_t unclaimed = data.size();
    if (header.contains(kMetadata)) header[kMetadata].get_to(file.metadata);
    if (file.metadata.contains(kChecksum)) actual_checksum = std::async(checksum, data);
    for (const auto& [name, entry] : header.items()) {
      if (name != kMetadata) file.tensors[name] = decode_tensor(name, entry, data, unclaimed);
    }
  } catch (const nlohmann::json::exception&) {
    fail("its header is malformed");
  }
  if (const auto stored = file.metadata.extract(kChecksum)) {
    require(stored.mapped() == actual_checksum.get(), "its checksum does not match its data");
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
