#include "models/pretrained.h"

#include "tests/models/distinct_weights.h"
#include "tests/support.h"

namespace infoflow {
namespace {

using testing::AllOf;
using testing::HasSubstr;

std::unique_ptr<Model> make(const std::string& name, int classes = 5, unsigned seed = 0) {
  Initializer initializer(Device::cpu(), {seed});
  return make_model(name, initializer, {.side = 32, .classes = classes, .width = 2});
}

TensorMap weights_of(const std::string& name) { return distinct_weights(*make(name, 5, 1)); }

class Pretrained : public testing::Test {
 protected:
  bool load(const Model& model, const TensorMap& weights) const {
    write_file(folder / "file", encode_safetensors({weights}));
    return load_pretrained(model, folder / "file");
  }

  ScratchFolder folder;
};

TEST_F(Pretrained, AHeadIsTakenOnlyIfItFits) {
  TensorMap weights = weights_of("resnet18");
  weights["bn1.num_batches_tracked"] = {{}, {7}};
  for (const int classes : {5, 3}) {
    const auto model = make("resnet18", classes);
    EXPECT_EQ(load(*model, weights), classes == 5);
    for (const auto& [name, tensor] : export_tensors(model->tensors())) {
      EXPECT_EQ(tensor == weights.at(name), classes == 5 || !name.starts_with("fc.")) << name;
    }
  }
}

TEST_F(Pretrained, AVggsBiasesMoveIntoItsNorms) {
  const auto model = make("vgg11");
  TensorMap weights = export_tensors(model->tensors());
  weights.at("features.4.bias").values = {1, 2, 3, 4};
  load(*model, weights);
  weights = export_tensors(model->tensors());
  EXPECT_THAT(weights.at("features.5.running_mean").values, testing::ElementsAre(-1, -2, -3, -4));
  EXPECT_THAT(weights.at("features.4.bias").values, testing::Each(0));
}

TEST_F(Pretrained, AFileNeedsNoHead) {
  TensorMap weights = weights_of("resnet18");
  std::erase_if(weights, [](const auto& entry) { return entry.first.starts_with("fc."); });
  const auto model = make("resnet18");
  EXPECT_FALSE(load(*model, weights));
  EXPECT_EQ(export_tensors(model->tensors()).at("conv1.weight"), weights.at("conv1.weight"));
}

TEST_F(Pretrained, WhatDoesNotMatchIsListedAndNothingIsLoaded) {
  TensorMap weights = weights_of("resnet18");
  weights["layer1.2.conv1.weight"] = weights.at("layer1.1.conv1.weight");
  weights["module.bn1.weight"] = weights.at("bn1.weight");
  std::erase_if(weights, [](const auto& entry) { return entry.first.starts_with("layer4.1."); });
  const auto model = make("resnet18-small");
  const TensorMap before = export_tensors(model->tensors());
  EXPECT_THAT([&] { load(*model, weights); },
              testing::ThrowsMessage<std::runtime_error>(
                  AllOf(HasSubstr("Not in the file: 'layer4.1.bn1.bias', "), HasSubstr("' and 6 more."),
                        HasSubstr("Not in the model: 'layer1.2.conv1.weight', 'module.bn1.weight'."),
                        HasSubstr("'conv1.weight' ([2, 3, 7, 7] for the model's [2, 3, 3, 3])"))));
  EXPECT_EQ(export_tensors(model->tensors()), before);
}

TEST_F(Pretrained, WrappersAreTakenOffTheNames) {
  const TensorMap weights = weights_of("resnet18");
  for (const char* prefix : {"module.", "model.", "model.module.", "module.model.", "_orig_mod.model.module."}) {
    TensorMap wrapped;
    for (const auto& [name, tensor] : weights) wrapped[prefix + name] = tensor;
    const auto model = make("resnet18");
    EXPECT_TRUE(load(*model, wrapped));
    EXPECT_EQ(export_tensors(model->tensors()), weights) << prefix;
  }
}

// tests/peer/compare_zoo.py loads whole models that transformers saved.
TEST_F(Pretrained, AResNetTakesHuggingFacesNames) {
  const TensorMap weights = weights_of("resnet50");
  TensorMap renamed = weights;
  for (const auto& [ours, theirs] :
       {std::pair("conv1.", "resnet.embedder.embedder.convolution."),
        {"bn1.", "embedder.embedder.normalization."},
        {"layer3.5.conv3.", "resnet.encoder.stages.2.layers.5.layer.2.convolution."},
        {"layer1.0.bn1.", "resnet.encoder.stages.0.layers.0.layer.0.normalization."},
        {"layer4.0.downsample.0.", "resnet.encoder.stages.3.layers.0.shortcut.convolution."},
        {"fc.", "classifier.1."}}) {
    rename_prefix(renamed, ours, theirs);
  }
  ASSERT_TRUE(renamed.contains("classifier.1.bias"));
  const auto model = make("resnet50");
  EXPECT_TRUE(load(*model, renamed));
  EXPECT_EQ(export_tensors(model->tensors()), weights);
}

TEST_F(Pretrained, PyTorchsOwnFormatGetsTheLineThatConvertsIt) {
  const Path path = folder / "it's $(mine).pth";
  const std::string quoted = fmt::format(R"('{}/it'\''s $(mine).pth)", folder.path().string());
  for (const char* start : {"PK\x03\x04 and more", "\x80\x02\x8a\x0a and more"}) {
    write_file(path, start);
    EXPECT_THAT([&] { load_pretrained(*make("cnn4"), path); },
                fails_with(fmt::format("sys.argv[2])' {0}' {0}.safetensors'", quoted)));
  }
  write_file(path, "PK");
  EXPECT_THAT([&] { load_pretrained(*make("cnn4"), path); }, fails_with("too short"));
}

}  // namespace
}  // namespace infoflow
