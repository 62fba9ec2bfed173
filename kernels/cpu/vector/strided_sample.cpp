// An image's samples share many pixels. Each distinct one gets a slot, and a vector of channels moves between the map
// and the slots at a time, so that the arithmetic is on whole vectors whatever the layout.
#include "kernels/strided_sample.h"

#include "kernels/cpu/vector/rows.h"

namespace infoflow::kernels::cpu::INFOFLOW_ISA {
namespace {

// The pixels that one image's samples read.
struct Footprint {
  int samples, corners, slots = 0;
  std::uint32_t* slot_of_pixel;  // never cleared: an entry counts only if `pixels` confirms it
  int *pixels, *offsets;         // of each slot
  int* corner_slots;             // [samples, corners]
  float* corner_weights;
  float* values;  // [slots, kLanes]
  void* lines;    // the same in the map's type

  Footprint(Carver& carver, const Resize& resize, const In& positions)
      : samples(positions.count / resize.in.images),
        corners(Corners(resize, 0).count),
        slot_of_pixel(carver.take<std::uint32_t>(resize.in.area())),
        pixels(carver.take<int>(reads())),
        offsets(carver.take<int>(reads())),
        corner_slots(carver.take<int>(reads())),
        corner_weights(carver.take<float>(reads())),
        values(carver.take<float>(reads() * kLanes)),
        lines(carver.take<float>(reads() * kLanes)) {}

  std::int64_t reads() const { return std::int64_t{samples} * corners; }

  void find(const Resize& resize, const MapStrides& strides, const int* positions) {
    slots = 0;
    for (int sample = 0; sample < samples; ++sample) {
      const Corners around(resize, positions[sample]);
      for (int corner = 0; corner < corners; ++corner) {
        const int pixel = around.pixels[corner];
        std::uint32_t& slot = slot_of_pixel[pixel];
        if (slot >= static_cast<std::uint32_t>(slots) || pixels[slot] != pixel) {
          slot = slots;
          pixels[slot] = pixel;
          offsets[slot] = strides.offset(pixel, resize.in.width);
          ++slots;
        }
        corner_slots[sample * corners + corner] = static_cast<int>(slot);
        corner_weights[sample * corners + corner] = around.weights[corner];
      }
    }
  }
};

// From `lanes` channels of an image, the first of which starts at `map`, to the slots.
template <class T>
INFOFLOW_INLINE void read_slots(const Footprint& at, const T* map, int channel_stride, int lanes) {
  if (channel_stride == 1) {
    for (int slot = 0; slot < at.slots; ++slot) store(at.values + slot * kLanes, load(map + at.offsets[slot], lanes));
    return;
  }
  T* lines = static_cast<T*>(at.lines);
  // A plane at a time, since planes a power of two apart evict each other from the cache.
  for (int lane = 0; lane < lanes; ++lane) {
    const T* plane = map + lane * channel_stride;
    for (int slot = 0; slot < at.slots; ++slot) lines[slot * kLanes + lane] = plane[at.offsets[slot]];
  }
  for (int slot = 0; slot < at.slots; ++slot) store(at.values + slot * kLanes, load(lines + slot * kLanes, lanes));
}

template <class T>
INFOFLOW_INLINE void write_slots(const Footprint& at, T* map, int channel_stride, int lanes) {
  if (channel_stride == 1) {
    for (int slot = 0; slot < at.slots; ++slot) store(map + at.offsets[slot], load(at.values + slot * kLanes), lanes);
    return;
  }
  T* lines = static_cast<T*>(at.lines);
  copy_row(lines, at.values, at.slots * kLanes);
  for (int lane = 0; lane < lanes; ++lane) {
    T* plane = map + lane * channel_stride;
    for (int slot = 0; slot < at.slots; ++slot) plane[at.offsets[slot]] = lines[slot * kLanes + lane];
  }
}

// Asks for the channels that follow, so that they arrive during the arithmetic on these.
template <class T>
INFOFLOW_INLINE void prefetch_next(const Footprint& at, const T* map, int channel_stride) {
  const int planes = channel_stride == 1 ? 1 : kLanes;
  for (std::ptrdiff_t plane = kLanes; plane < kLanes + planes; ++plane) {
    for (int slot = 0; slot < at.slots; ++slot) prefetch(map, plane * channel_stride + at.offsets[slot]);
  }
}

// Most of a large image is never touched again, and clearing it past the caches is twice as fast.
void clear_image(void* image, std::size_t bytes) {
  constexpr std::size_t kLargeBytes = 384 << 10;
  if (bytes < kLargeBytes) {
    memset(image, 0, bytes);
    return;
  }
  auto* begin = static_cast<std::byte*>(image);
  const std::size_t head = -reinterpret_cast<std::uintptr_t>(begin) % sizeof(Vec);
  const std::size_t tail = (bytes - head) % sizeof(Vec);
  memset(begin, 0, head);
  for (std::size_t at = head; at < bytes - tail; at += sizeof(Vec)) {
    store_past_caches(reinterpret_cast<float*>(begin + at), Vec{});
  }
  memset(begin + bytes - tail, 0, tail);
  finish_stores_past_caches();
}

// Calls visit(image, its footprint).
template <class Call, class Visit>
void for_each_image(const Call& call, const Visit& visit) {
  const int images = call.resize.in.images;
  for_each_part(images, count_parts(images), [&](int part, int begin, int end) {
    auto footprint = carve<Footprint>(call.workspace.as(), part, call.resize, call.positions);
    for (int image = begin; image < end; ++image) {
      footprint.find(call.resize, call.strides, call.positions.template as<int>() + image * footprint.samples);
      visit(image, footprint);
    }
  });
}

template <class Call>
std::int64_t footprint_floats(const Call& call) {
  return count_parts(call.resize.in.images) * floats_for<Footprint>(call.resize, call.positions);
}

// The footprints come by value, so that the compiler knows that no store changes them.
template <class T>
void forward(const StridedSampleForward& call) {
  for_each_image(call, [&](int image, const Footprint at) {
    const int channels = call.resize.in.channels;
    const T* map = call.map.as<T>() + image * call.strides.image;
    const Sink features = overwriting(call.features);
    for_each_vector(channels, [&](int channel, int lanes) INFOFLOW_INLINE_LAMBDA {
      read_slots(at, map + channel * call.strides.channel, call.strides.channel, lanes);
      prefetch_next(at, map + channel * call.strides.channel, call.strides.channel);
      for (int sample = 0; sample < at.samples; ++sample) {
        Vec sum{};
        for (int read = sample * at.corners; read < (sample + 1) * at.corners; ++read) {
          sum += at.corner_weights[read] * load(at.values + at.corner_slots[read] * kLanes);
        }
        put_at(features, (image * at.samples + sample) * channels + channel, sum, lanes);
      }
    });
  });
}

template <class T>
void backward(const StridedSampleBackward& call) {
  for_each_image(call, [&](int image, const Footprint at) {
    const MapShape in = call.resize.in;
    const float scale = *call.scale.as();
    const In dfeatures = call.dfeatures;
    T* dmap = call.dmap.as<T>() + in.offset(image, 0, 0);
    if (!call.dmap.accumulate) clear_image(dmap, sizeof(T) * in.area() * in.channels);
    for_each_vector(in.channels, [&](int channel, int lanes) INFOFLOW_INLINE_LAMBDA {
      T* planes = dmap + channel * call.strides.channel;
      if (call.dmap.accumulate) {
        read_slots(at, planes, call.strides.channel, lanes);
      } else {
        memset(at.values, 0, sizeof(Vec) * at.slots);
      }
      for (int sample = 0; sample < at.samples; ++sample) {
        const Vec gradient = scale * load_at(dfeatures, (image * at.samples + sample) * in.channels + channel, lanes);
        for (int read = sample * at.corners; read < (sample + 1) * at.corners; ++read) {
          put(at.values + at.corner_slots[read] * kLanes, at.corner_weights[read] * gradient, kLanes, true);
        }
      }
      write_slots(at, planes, call.strides.channel, lanes);
    });
  });
}

}  // namespace

template <>
std::int64_t workspace_floats(const StridedSampleForward& call) {
  return footprint_floats(call);
}

template <>
void run(const StridedSampleForward& call) {
  with_float_type(call.map.dtype, [&]<class T>() { forward<T>(call); });
}

template <>
std::int64_t workspace_floats(const StridedSampleBackward& call) {
  return footprint_floats(call);
}

template <>
void run(const StridedSampleBackward& call) {
  with_float_type(call.dmap.dtype, [&]<class T>() { backward<T>(call); });
}

}  // namespace infoflow::kernels::cpu::INFOFLOW_ISA
