#include "apps/report/sections.h"
#include "ifm/data/files/names.h"
#include "ifm/methods/method.h"
#include "ifm/settings/descent.h"

namespace infoflow {
namespace {

std::string what_was_run(const RunReport& run) {
  const RunResult& result = run.result;
  const std::string what = fmt::format("{} with {}{}.", run.settings[kModel], run.settings[kMethod],
                                       result.data.empty() ? "" : " on " + result.data);
  if (run.is_finished) {
    return paragraph(fmt::format("{} {} in {:.1f}\u00a0s on {}.", what,
                                 result.steps > 0 ? counted(result.steps, "step") : "Fitted", result.seconds,
                                 result.machine));
  }
  return fmt::format(R"({}<p class="notice"><b>This run is not finished.</b>{}</p>)", paragraph(what),
                     result.steps > 0
                         ? fmt::format(" These figures are of step {} of {}.", result.steps, steps_of(run.settings))
                         : "");
}

std::string headline(const RunReport& run) {
  if (!run.diagnosis) return "";
  const Proportion& right = run.diagnosis->right;
  return fmt::format(R"(<p class="headline">It is right on <b>{}</b> of {}. The 95% interval is {}, and always )"
                     "guessing the commonest class would give {}.</p>",
                     short_percent(right.value()), counted(right.trials, "test image"), interval_text(right.interval()),
                     short_percent(run.diagnosis->commonest_share));
}

std::string which_weights(const RunReport& run) {
  if (run.result.weights.size() < 2) return "";
  return fmt::format("<p>This section describes the weights <b>{}</b>, which <code>ifm predict</code> uses.</p>",
                     escaped(run.weights));
}

std::string validation_notice(const RunReport& run) {
  if (!run.validation_lead) return "";
  return fmt::format(
      R"(<p class="notice"><b>Validation is far better than testing:</b> {} against {}. The validation images are )"
      "probably more like the training images than the test images are: they may share a shortcut with them, or be "
      "near copies. Trust the test figure, and beware of choosing between models by this validation "
      "set.</p>",
      short_percent(run.validation_lead->validation), short_percent(run.validation_lead->test));
}

}  // namespace

std::string overview(const RunReport& run) {
  std::string html = what_was_run(run) + which_weights(run) + headline(run) + validation_notice(run);
  for (const std::string& note : run.result.weights.empty() ? Names{} : result_notes(run.result)) {
    html += paragraph(note);
  }
  if (run.has_repaired_weights) html += paragraph("The run also has repaired weights, which are not shown here.");
  return html;
}

}  // namespace infoflow
