#include "apps/export.h"

#include "apps/terminal.h"
#include "apps/text.h"
#include "apps/weights_in_use.h"

namespace infoflow {

void run_export(const ExportRequest& request) {
  const Exported exported = export_onnx(request);
  tell_weights(request.run, {.name = exported.weights, .step = exported.step, .were_chosen = !request.weights.empty()});
  tell(fmt::format("Input: image, {} [batch, height, width, 3]. {}", exported.takes_bytes ? "uint8" : "float32",
                   exported.input));
  fmt::print("{}\n", printable(request.out.string()));
}

}  // namespace infoflow
