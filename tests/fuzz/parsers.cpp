#include "tests/fuzz/parsers.h"

#include <fstream>

#include "engine/safetensors.h"
#include "ifm/data/composed/materials.h"
#include "ifm/data/files/split.h"
#include "tests/scratch_folder.h"

namespace infoflow {
namespace {

using namespace std::string_literals;

// Its error is no runtime_error, so it is not taken for a refusal.
void check(bool sound) { require<std::logic_error>(sound, "a parser accepted its input, and gave an unsound result"); }

void read_tensors(std::string_view bytes) {
  for (const auto& [name, tensor] : decode_safetensors(bytes).tensors) {
    check(std::ssize(tensor.values) == count_elements(tensor.shape));
  }
}

template <RowTable (*kParse)(std::string_view, const std::string&)>
void read_manifest(std::string_view bytes) {
  Listing listing = list_table(kParse(bytes, "manifest"), {});
  for (ListedImage& image : listing.images) image.identity.pixels = std::hash<std::string>{}(image.name) % 16;
  complete_split(listing, 0);
  for (const ListedImage& image : listing.images) {
    check(!image.name.empty() && image.part && image.label >= 0 && image.cue >= 0 &&
          image.label < listing.schema.classes() && image.cue < listing.schema.cues());
  }
}

// The first byte is the length of the labels' file, and the images' file follows that.
void read_idx(std::string_view bytes) {
  static const ScratchFolder folder;
  require(!bytes.empty(), "there are no files");
  const std::size_t end = std::min<std::size_t>(bytes.size(), 1 + static_cast<unsigned char>(bytes[0]));
  for (const std::string part : {"train", "t10k"}) {
    std::ofstream(folder / (part + "-labels-idx1-ubyte")) << bytes.substr(1, end - 1);
    std::ofstream(folder / (part + "-images-idx3-ubyte")) << bytes.substr(end);
  }
  const Shapes shapes = read_idx_folder(folder.path());
  check(shapes.pixels.size() == shapes.labels.size() * kShapeSide * kShapeSide &&
        std::ssize(shapes.labels) == shapes.train + shapes.validation + shapes.test);
}

template <void (*kRead)(std::string_view)>
bool accepts(std::string_view bytes) {
  try {
    kRead(bytes);
    return true;
  } catch (const std::runtime_error&) {
    return false;
  }
}

std::vector<std::string> tensor_seeds() {
  const std::string header =
      R"({"a":{"dtype":"F16","shape":[2],"data_offsets":[0,4]},"b":{"dtype":"I64","shape":[],"data_offsets":[4,12]}})";
  return {encode_safetensors({{{"w", {{2, 1}, {1, 2}}}}, {{"k", "v"}}}),
          static_cast<char>(header.size()) + std::string(7, '\0') + header + "0123456789ab"};
}

std::vector<std::string> manifest_seeds() {
  return {"path,label,split,place\na.png,cat,train,1\n\"b,\"\"c\",dog,2,0\n",
          "\xef\xbb\xbftitle\r\nY;File\r\n1.0;a\\b\r\n-2;c\r\n",
          "image,class,is_valid,patient_id,domain\na,e\xcc\x81,0,p,NA\nb,\xc3\xa9,0,p,\nc,x,1,q,art\n"};
}

std::vector<std::string> json_lines_seeds() {
  return {R"({"file_name": "train/a.png", "label": 1, "place": null})"
          "\n"
          R"({"label": "b", "file_name": "test/b.png", "box": [1]})"};
}

std::vector<std::string> idx_seeds() {
  return {
      "\x0e\0\0\x08\x01\0\0\0\x06"
      "012345"
      "\0\0\x08\x03\0\0\0\x06\0\0\0\x01\0\0\0\x02"
      "0123456789ab"s};
}

}  // namespace

const std::vector<FuzzedParser>& fuzzed_parsers() {
  static const std::vector<FuzzedParser> parsers{{"safetensors", tensor_seeds, accepts<read_tensors>},
                                                 {"manifest", manifest_seeds, accepts<read_manifest<parse_csv>>},
                                                 {"jsonl", json_lines_seeds, accepts<read_manifest<parse_json_lines>>},
                                                 {"idx", idx_seeds, accepts<read_idx>}};
  return parsers;
}

}  // namespace infoflow
