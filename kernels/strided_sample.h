// The calls of sample.h for a map whose elements lie anywhere, as another library's may: NCHW, or a slice. They touch
// only the sampled pixels, so such a map is never rearranged. Its type may differ from that of its features.
#pragma once

#include "kernels/sample.h"

namespace infoflow::kernels {

// In elements, and none is negative.
struct MapStrides {
  int image = 0, row = 0, column = 0, channel = 0;

  // Of the first channel of pixel y * width + x, within its image.
  INFOFLOW_HD int offset(int pixel, int width) const { return pixel / width * row + pixel % width * column; }
};

struct StridedSampleForward {
  static constexpr const char* name = "strided_sample_forward";
  Resize resize;
  MapStrides strides;
  In map;        // needs only its elements' alignment
  In positions;  // i32 [images, samples]
  Out features;  // [images, samples, channels]
  Out workspace;

  void views(auto&& visit) { visit(map, positions, features, workspace); }
};

// The samples of a pixel are added in order, in fp32.
struct StridedSampleBackward {
  static constexpr const char* name = "strided_sample_backward";
  Resize resize;
  MapStrides strides;  // of `dmap`, whose images lie one after another, each without gaps
  In dfeatures, positions;
  In scale;  // an fp32 factor on `dfeatures`
  Sink dmap;
  Out workspace;

  void views(auto&& visit) { visit(dfeatures, positions, scale, dmap, workspace); }
};

}  // namespace infoflow::kernels
