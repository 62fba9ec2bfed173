// What ONNX Runtime computes from these graphs is checked in tests/peer/compare_onnx.py.
#include "ifm/export/export.h"

#include <nlohmann/json.hpp>
#include <protozero/pbf_reader.hpp>

#include "ifm/export/file.h"
#include "ifm/export/translation.h"
#include "ifm/run/model_file.h"
#include "models/model.h"
#include "models/traits.h"
#include "tests/support.h"

namespace infoflow {
namespace {

using Function = std::function<Tensor(const Tensor&)>;

// Of a protobuf message, by their number.
std::vector<std::string> fields(const std::string& message, unsigned number) {
  std::vector<std::string> found;
  for (protozero::pbf_reader reader(message); reader.next(number);) found.push_back(reader.get_string());
  return found;
}

std::map<std::string, int> count_operators(const Function& function, const Shape& image) {
  const onnx::Port input{.name = "image", .shape = {"batch"}, .value = onnx::Value(onnx::Node{})};
  const onnx::Port output{.name = "out", .shape = {"batch"}, .value = onnx::translate(function, input.value, image)};
  const std::string graph = fields(onnx::File{.input = input, .outputs = {output}}.bytes(), 7).at(0);
  std::map<std::string, int> counts;
  for (const std::string& node : fields(graph, 1)) ++counts[fields(node, 4).at(0)];
  return counts;
}

TEST(Export, EveryModelTranslatesAndAConvolutionalOneTransposesOnlyItsInput) {
  for (const std::string& name : model_names()) {
    const ModelTraits& traits = model_traits(name);
    const int side = traits.has_pooling ? 28 : 32;
    Initializer initializer(Device(), random_stream(0, name));
    const auto model = make_model(name, initializer, {.side = side, .width = 8, .depth = traits.has_depth ? 1 : 0});
    auto counts = count_operators([&](const Tensor& x) { return model->forward(x, {}).logits; }, {side, side, 3});
    EXPECT_GT(counts["Conv"] + counts["MatMul"], 3) << name;
    if (counts["BatchNormalization"] == 0) continue;
    EXPECT_EQ(counts["Transpose"], 1) << name;
    EXPECT_EQ(counts["BatchNormalization"], counts["Conv"]) << name;
  }
}

TEST(Export, LeavesOutWhatTheResultDoesNotNeedAndFoldsConstants) {
  const Tensor weight = Tensor::zeros({3}, DType::f32, Device());
  const auto function = [&](const Tensor& x) {
    argmax(x);
    return x * exp(weight);
  };
  EXPECT_EQ(count_operators(function, {3}), (std::map<std::string, int>{{"Mul", 1}, {"Identity", 1}}));
}

TEST(Export, RefusesByNameWhatItCannotTranslate) {
  const Tensor table = Tensor::from(std::vector{1.0F, 2.0F}, {2, 1, 1, 1}, Device());
  const std::vector<std::pair<Function, std::string>> cases{
      {[](const Tensor& x) { return exp(upsample_bilinear(x, {.height = 8, .width = 8})); },
       "upsample_bilinear: it has no translation"},
      {[&](const Tensor& x) {
         return look_up(table, argmax(x.reshape({x.extent(0), -1})));
       },
       "the kernel look_up"},
      {[](const Tensor& x) { return x - mean(x, 0); }, "sum: it mixes the images"},
      {[](const Tensor& x) { return flip(x, 0); }, "flip: it mixes the images"},
      {[](const Tensor& x) {
         return permute(x, {1, 0, 2, 3});
       },
       "permute: it mixes the images"},
      {[](const Tensor& x) {
         return exp(x.reshape({1, -1}));
       },
       "exp: it mixes the images"},
      {[&](const Tensor& x) { return x * table; }, "operator*: it treats the images of a batch differently"},
      {[](const Tensor& x) { return conv2d(x, x); }, "conv2d: its weights depend on the images"},
      {[](const Tensor& x) {
         return exp(x.region(0, {2, 4}));
       },
       "exp: it reads a region"}};
  for (const auto& [function, error] : cases) {
    EXPECT_THAT(([&traced = function] { count_operators(traced, {4, 4, 3}); }), fails_with(error));
  }
}

class ExportedRun : public testing::Test {
 protected:
  ExportedRun() { std::filesystem::copy(Path(INFOFLOW_FIXTURES) / "format-1-images/finished", run); }

  Exported export_to(const Path& file, const std::string& weights = "") const {
    return export_onnx({.run = run, .out = file, .weights = weights});
  }
  std::string metadata(const std::string& key) const {
    for (const std::string& entry : fields(read_file(out), 14)) {
      if (fields(entry, 1).at(0) == key) return fields(entry, 2).at(0);
    }
    return "";
  }

  ScratchFolder folder;
  Path run = folder / "run", out = folder / "model.onnx";
};

TEST_F(ExportedRun, HasTheChosenWeightsAndTheSameBytesEachTime) {
  EXPECT_EQ(export_to(out).weights, "best-accuracy");
  const std::string first = read_file(out);
  export_to(out, "repaired");
  EXPECT_EQ(metadata("weights"), "repaired");
  EXPECT_TRUE(fields(read_file(out), 7) != fields(first, 7));
  export_to(out);
  EXPECT_TRUE(read_file(out) == first);
  EXPECT_THAT([&] { export_to(out, "first"); }, fails_with("has no weights 'first'"));
}

TEST_F(ExportedRun, KeepsClassNamesAsTextAndWidensTheInputForNarrowLevels) {
  EXPECT_TRUE(export_to(out).takes_bytes);
  Schema schema = read_model_file(run);
  schema.label.values = {"007", "\"nul\\\n"};
  schema.input.deep_white = 4095;
  write_model_file(run, "cnn4", schema);
  EXPECT_FALSE(export_to(out).takes_bytes);
  EXPECT_EQ(nlohmann::json::parse(metadata("classes")).get<std::vector<std::string>>(), schema.label.values);
}

TEST_F(ExportedRun, NeverReplacesARunsFileOrLeavesHalfOfItsOwn) {
  for (const auto& entry : std::filesystem::directory_iterator(run)) {
    EXPECT_THAT([&] { export_to(entry.path()); }, fails_with<UsageError>("ends in .onnx"));
  }
  write_file(out, "earlier");
  std::filesystem::create_symlink("/dev/full", folder / "model.onnx.partial");
  EXPECT_THAT([&] { export_to(out); }, fails_with("No space left on device"));
  EXPECT_EQ(read_file(out), "earlier");
}

}  // namespace
}  // namespace infoflow
