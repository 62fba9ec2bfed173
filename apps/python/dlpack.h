// Tensors to and from DLPack, with no copy.
#pragma once

#include <nanobind/ndarray.h>

#include "apps/python/module.h"
#include "engine/borrowed.h"

namespace infoflow::python {

using Array = nb::ndarray<>;

// Opens the GPU, if the array is on one.
Device device_of(const Array& array);
// The array must outlive what these two return.
Tensor borrow_dense(const Array& array);
// From [images, channels, height, width].
StridedMap borrow_map(const Array& array);
// It keeps the array alive.
Storage storage_of(const Array& array);
// A capsule that keeps the tensor alive, or None for an undefined one. This needs the GIL.
nb::object to_dlpack(const Tensor& tensor);

}  // namespace infoflow::python
