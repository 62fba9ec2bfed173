// Each model's file defines one of these, and zoo.cpp names it.
#pragma once

#include "models/model.h"

namespace infoflow {

std::unique_ptr<Model> make_cnn4(Initializer& initializer, const ModelOptions& options);
// `layers` is 11 or 16.
std::unique_ptr<Model> make_vgg(Initializer& initializer, const ModelOptions& options, int layers);
std::unique_ptr<Model> make_resnet9(Initializer& initializer, const ModelOptions& options);
// `layers` is 18 or 50. The stem for small images is one 3x3 convolution, and keeps their size.
std::unique_ptr<Model> make_resnet(Initializer& initializer, const ModelOptions& options, int layers, bool small_stem);
// The logits are the latent's first values times `logit_scale`.
std::unique_ptr<Model> make_fi_revnet(Initializer& initializer, const ModelOptions& options, int logit_scale);
// `own_width` is 384 for the small model and 768 for the base one.
std::unique_ptr<Model> make_dinov2(Initializer& initializer, const ModelOptions& options, int own_width);

}  // namespace infoflow
