// What infoflow.load calls.
#include "ifm/analysis/predictor.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <chrono>

#include "apps/python/module.h"
#include "ifm/data/files/folders.h"
#include "kernels/cuda/runtime.h"

namespace infoflow::python {
namespace {

using Pixels = nb::ndarray<const std::uint8_t, nb::shape<-1, -1, 3>, nb::c_contig, nb::device::cpu>;
template <class T>
using Rows = nb::ndarray<T, nb::ndim<2>, nb::c_contig, nb::device::cpu>;

// Lets Ctrl-C end a long call, and otherwise takes the GIL seldom.
class Interruptions {
 public:
  void check() {
    if (Clock::now() - checked_ < std::chrono::milliseconds(100)) return;
    checked_ = Clock::now();
    const nb::gil_scoped_acquire gil;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point checked_ = Clock::now();
};

class LoadedRun {
 public:
  LoadedRun(const Path& folder, const std::string& weights, const std::string& head, const Overrides& machine) {
    const EngineTurn turn(threads_);
    const StoredRun run(folder, machine);
    threads_ = kernels::cpu::thread_count();
    target_ = run.target();
    predictor_ = std::make_unique<Predictor>(run, PredictOptions{.weights = weights, .head = head});
    embedding_size_ = predictor_->embedding_size();
  }

  nb::list classes() const {
    nb::list names;
    for (const std::string& name : predictor_->schema().label.values) names.append(to_text(name));
    return names;
  }
  nb::str weights() const { return to_text(predictor_->weights()); }
  std::string device() const { return target_.device.name(); }
  int embedding_size() const { return embedding_size_; }

  // Returns the errors of the files that cannot be read.
  nb::list predict_files(const std::vector<Path>& files, const Rows<double>& probabilities,
                         const Rows<float>& embeddings) const {
    std::vector<std::string> errors;
    fill(files.size(), probabilities, embeddings,
         [&](const Predictor::Found& found) { errors = predictor_->predict(files, found); });
    nb::list texts;
    for (const std::string& error : errors) texts.append(to_text(error));
    return texts;
  }

  void predict_pixels(const std::vector<Pixels>& arrays, const Rows<double>& probabilities,
                      const Rows<float>& embeddings) const {
    fill(arrays.size(), probabilities, embeddings, [&](const Predictor::Found& found) {
      std::vector<Image> images;
      images.reserve(arrays.size());
      for (const Pixels& array : arrays) {
        images.push_back({.height = static_cast<int>(array.shape(0)),
                          .width = static_cast<int>(array.shape(1)),
                          .pixels = {array.data(), array.data() + array.size()}});
      }
      predictor_->predict_images(images, found);
    });
  }

 private:
  void fill(std::size_t images, const Rows<double>& probabilities, const Rows<float>& embeddings,
            const std::function<void(const Predictor::Found&)>& predict) const {
    require<UsageError>(probabilities.shape(0) == images && embeddings.shape(0) == images &&
                            probabilities.shape(1) == predictor_->schema().label.values.size() &&
                            std::cmp_equal(embeddings.shape(1), embedding_size_),
                        "the results' arrays do not fit {} images", images);
    const EngineTurn turn(threads_);
    if (target_.device.is_cuda()) Device::cuda(kernels::cuda::gpu().index);  // for this thread
    Interruptions interruptions;
    predict([&](const Prediction& prediction) {
      std::ranges::copy(prediction.probabilities, &probabilities(prediction.index, 0));
      std::ranges::copy(prediction.embedding, &embeddings(prediction.index, 0));
      interruptions.check();
    });
  }

  // A recorded pass has workspaces for so many threads, so a later torch.set_num_threads must not reach it.
  int threads_ = kernels::cpu::thread_count();
  int embedding_size_ = 0;
  Target target_;
  std::unique_ptr<Predictor> predictor_;
};

}  // namespace

void bind_predictor(nb::module_& module) {
  nb::class_<LoadedRun>(module, "LoadedRun")
      .def(nb::init<const Path&, const std::string&, const std::string&, const Overrides&>())
      .def_prop_ro("classes", &LoadedRun::classes)
      .def_prop_ro("weights", &LoadedRun::weights)
      .def_prop_ro("device", &LoadedRun::device)
      .def_prop_ro("embedding_size", &LoadedRun::embedding_size)
      .def("predict_files", &LoadedRun::predict_files)
      .def("predict_pixels", &LoadedRun::predict_pixels);
  module.def(
      "images_under", [](const Path& folder) { return images_under(folder); },
      nb::call_guard<nb::gil_scoped_release>());
}

}  // namespace infoflow::python
