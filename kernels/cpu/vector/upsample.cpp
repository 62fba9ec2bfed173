// One axis at a time. Rows of the output's width, in fp32, stay in cache between the two.
#include "kernels/upsample.h"

#include "kernels/cpu/vector/simd.h"

namespace infoflow::kernels::cpu::INFOFLOW_ISA {
namespace {

struct Buffers {
  Taps* columns;
  std::array<float*, 2> lines;

  Buffers(Carver& carver, const Resize& resize)
      : columns(carver.take<Taps>(resize.out.width)),
        lines{carver.take<float>(resize.out.width * resize.out.channels + kLanes),
              carver.take<float>(std::max(resize.in.width, resize.out.width) * resize.out.channels + kLanes)} {}
};

int parts_for(const MapShape& shape) {
  return count_parts(shape.images * shape.height, kElementsPerThread / (shape.width * shape.channels));
}

// Calls visit(buffers, first_line, last_line) for each thread's lines of `shape`.
template <class Visit>
void for_each_band(const Resize& resize, const MapShape& shape, const Out& workspace, const Visit& visit) {
  for_each_part(shape.images * shape.height, parts_for(shape), [&](int part, int begin, int end) {
    const auto buffers = carve<Buffers>(workspace.as(), part, resize);
    for (int x = 0; x < resize.out.width; ++x) buffers.columns[x] = resize.columns.taps(x);
    visit(buffers, begin, end);
  });
}

template <class T>
void stretch_line(const T* from, const Taps* columns, int width, int channels, float* to) {
  for (int x = 0; x < width; ++x, to += channels) {
    const Taps taps = columns[x];
    for_each_vector(channels, [=](int at, int lanes) INFOFLOW_INLINE_LAMBDA {
      store(to + at, blend(load(from + taps.low * channels + at, lanes), load(from + taps.high * channels + at, lanes),
                           taps.share));
    });
  }
}

template <class T>
void forward(const UpsampleForward& call) {
  const MapShape in = call.resize.in;
  const MapShape out = call.resize.out;
  const int length = out.width * out.channels;
  for_each_band(call.resize, out, call.workspace, [&](const Buffers& buffers, int begin, int end) {
    std::array held{-1, -1};  // the input line in each buffer; neighbours take different ones
    const auto stretched = [&](int line) {
      float* buffer = buffers.lines[line % 2];
      if (held[line % 2] != line)
        stretch_line(call.x.as<T>() + line * in.width * in.channels, buffers.columns, out.width, out.channels, buffer);
      held[line % 2] = line;
      return buffer;
    };
    for (int line = begin; line < end; ++line) {
      const Taps rows = call.resize.rows.taps(line % out.height);
      const float* top = stretched(line / out.height * in.height + rows.low);
      const float* bottom = stretched(line / out.height * in.height + rows.high);
      T* y = call.y.as<T>() + line * length;
      for_each_vector(length, [=](int at, int lanes) INFOFLOW_INLINE_LAMBDA {
        store(y + at, blend(load(top + at), load(bottom + at), rows.share), lanes);
      });
    }
  });
}

template <class T>
void backward(const UpsampleBackward& call) {
  const MapShape in = call.resize.in;
  const MapShape out = call.resize.out;
  const int channels = in.channels;
  for_each_band(call.resize, in, call.workspace, [&](const Buffers& buffers, int begin, int end) {
    float* wide = buffers.lines[0];
    float* narrow = buffers.lines[1];
    for (int line = begin; line < end; ++line) {
      const int y = line % in.height;
      const IndexRange readers = call.resize.rows.readers(y, y);
      for (int row = readers.begin; row < readers.end; ++row) {
        const float weight = Axis::weight(call.resize.rows.source(row), y);
        const T* dy = call.dy.as<T>() + out.offset(line / in.height, row, 0);
        const bool add = row > readers.begin;
        for_each_vector(out.width * channels, [=](int at, int lanes) INFOFLOW_INLINE_LAMBDA {
          put(wide + at, weight * load(dy + at, lanes), kLanes, add);
        });
      }
      memset(narrow, 0, in.width * channels * sizeof(float));
      for (int x = 0; x < out.width && readers.begin < readers.end; ++x) {
        const Taps taps = buffers.columns[x];
        for_each_vector(channels, [=](int at, int lanes) INFOFLOW_INLINE_LAMBDA {
          const Vec gradient = load(wide + x * channels + at, lanes);
          put(narrow + taps.low * channels + at, gradient * (1.0F - taps.share), lanes, true);
          put(narrow + taps.high * channels + at, gradient * taps.share, lanes, true);
        });
      }
      copy_row(call.dx.as<T>() + line * in.width * channels, narrow, in.width * channels, call.dx.accumulate);
    }
  });
}

}  // namespace

template <>
int workspace_floats(const UpsampleForward& call) {
  return parts_for(call.resize.out) * floats_for<Buffers>(call.resize);
}

template <>
void run(const UpsampleForward& call) {
  with_float_type(call.x.dtype, [&]<class T>() { forward<T>(call); });
}

template <>
int workspace_floats(const UpsampleBackward& call) {
  return parts_for(call.resize.in) * floats_for<Buffers>(call.resize);
}

template <>
void run(const UpsampleBackward& call) {
  with_float_type(call.dy.dtype, [&]<class T>() { backward<T>(call); });
}

}  // namespace infoflow::kernels::cpu::INFOFLOW_ISA
