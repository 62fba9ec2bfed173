#include "engine/safetensors.h"

#include "engine/layers.h"
#include "tests/support.h"

namespace infoflow {
namespace {

const TensorFile kFile{{{"a", {{2, 2}, {1, 2, 3, 4}}}, {"b \"é\"", {{}, {5}}}}, {{"note", "text"}}};

std::string with_header(const std::string& header, std::size_t data_bytes) {
  const std::uint64_t length = header.size();
  return std::string(reinterpret_cast<const char*>(&length), 8) + header + std::string(data_bytes, '\0');
}

TEST(Safetensors, RoundTrip) {
  const TensorFile read = decode_safetensors(encode_safetensors(kFile));
  EXPECT_TRUE(read.tensors == kFile.tensors);
  EXPECT_EQ(read.metadata, kFile.metadata);
}

TEST(Safetensors, ReadsOtherWritersFiles) {
  const TensorFile read =
      decode_safetensors(with_header(R"({"w":{"dtype":"F32","shape":[2],"data_offsets":[0,8]}})", 8));
  EXPECT_TRUE(read.tensors.at("w") == (HostTensor{{2}, {0, 0}}));
}

TEST(Safetensors, OtherTypesAreConverted) {
  using namespace std::string_literals;
  for (const auto& [dtype, data, values] : {std::tuple("F16", "\x00\xc1\x01\x00"s, std::vector{-2.5F, 0x1p-24F}),
                                            {"BF16", "\x20\xc0\x80\x3f"s, {-2.5F, 1}},
                                            {"F64", "\0\0\0\0\0\0\x04\xc0"s, {-2.5F}},
                                            {"I64", "\x07\x01\0\0\0\0\0\0"s, {263}}}) {
    const std::string header = fmt::format(R"({{"w":{{"dtype":"{}","shape":[{}],"data_offsets":[0,{}]}}}})", dtype,
                                           values.size(), data.size());
    EXPECT_EQ(decode_safetensors(with_header(header, 0) + data).tensors.at("w").values, values);
  }
}

TEST(Safetensors, DeepNestingIsRefusedAndDoesNotOverflowTheStack) {
  const std::string header =
      R"({"w":{"dtype":"F32","shape":[)" + std::string(200'000, '[') + std::string(200'000, ']') + "]}}";
  EXPECT_THAT([&] { decode_safetensors(with_header(header, 0)); }, fails_with("nested too deeply"));
}

TEST(Safetensors, EveryCutAndEveryChangeToTheDataIsAnError) {
  const std::string bytes = encode_safetensors(kFile);
  for (std::size_t length = 0; length < bytes.size(); ++length) {
    EXPECT_THROW(decode_safetensors(bytes.substr(0, length)), std::runtime_error) << length;
  }
  for (std::size_t back = 1; back <= 5 * sizeof(float); ++back) {
    std::string changed = bytes;
    changed[bytes.size() - back] ^= 1;
    EXPECT_THAT([&] { decode_safetensors(changed); }, fails_with("checksum"));
  }
}

TEST(Safetensors, ImpossibleHeadersAreRefusedBeforeAllocating) {
  for (const char* entry :
       {R"("F32","shape":[1000000,1000000],"data_offsets":[0,8])", R"("F32","shape":[-2],"data_offsets":[0,8])",
        R"("F32","shape":[4294967298],"data_offsets":[0,8])", R"("F32","shape":[2],"data_offsets":[-8,0])",
        R"("F32","shape":[400000000],"data_offsets":[0,1600000000])", R"("I32","shape":[2],"data_offsets":[0,8])",
        R"(7)"}) {
    EXPECT_THROW(decode_safetensors(with_header(fmt::format(R"({{"w":{{"dtype":{}}}}})", entry), 8)),
                 std::runtime_error)
        << entry;
  }
}

TEST(Modules, FilesHavePyTorchsLayouts) {
  Initializer initializer(Device::cpu(), {});
  const Conv2d conv(initializer, 2, 1, {1, 3}, false);
  const Linear head(initializer, {1, 3, 2}, 1);
  for (const Tensor& weight : {conv.weight, head.weight}) weight.assign(std::vector<float>{1, 10, 2, 20, 3, 30});
  const std::vector<float> channels_first{1, 2, 3, 10, 20, 30};
  EXPECT_TRUE(export_tensors(conv.tensors()).at("weight") == (HostTensor{{1, 2, 1, 3}, channels_first}));
  EXPECT_TRUE(export_tensors(head.tensors()).at("weight") == (HostTensor{{1, 6}, channels_first}));

  const Conv2d other(initializer, 2, 1, {1, 3}, false);
  import_tensors(other.tensors(), export_tensors(conv.tensors()), "a file");
  EXPECT_EQ(other.weight.to_floats(), conv.weight.to_floats());
  EXPECT_THAT([&] { import_tensors(head.tensors(), export_tensors(conv.tensors()), "a file"); },
              fails_with("'weight' in a file has the shape [1, 2, 1, 3]"));
}

TEST(Files, AFailedWriteKeepsTheOldContent) {
  const ScratchFolder folder;
  write_file(folder / "file", "old");
  std::filesystem::create_symlink("/dev/full", folder / "file.partial");
  EXPECT_THAT([&] { write_file(folder / "file", "new"); }, fails_with("No space left on device"));
  EXPECT_EQ(read_file(folder / "file"), "old");
  EXPECT_FALSE(std::filesystem::exists(folder / "file.partial"));
}

}  // namespace
}  // namespace infoflow
