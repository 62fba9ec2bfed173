#include "apps/check.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "apps/terminal.h"
#include "apps/text.h"
#include "engine/error.h"
#include "ifm/methods/method.h"
#include "ifm/run/config_file.h"
#include "ifm/settings/descent.h"
#include "ifm/training/catalogue.h"
#include "ifm/training/check.h"
#include "kernels/cuda/runtime.h"

namespace infoflow {
namespace {

// The user's choices, and the defaults that set the shapes. It names no file, since the block is for strangers.
std::string flags_text(const Settings& settings) {
  const std::initializer_list<const AnySetting*> always{&kModel, &kMethod, &kFreeze, &kBatch, &kSize};
  Names flags;
  for (const auto& [setting, heading] : catalogue()) {
    const bool is_shown = settings.is_chosen(*setting) || std::ranges::count(always, setting) > 0;
    if (!settings.has(*setting) || !is_shown) continue;
    const std::string& text = settings.text(*setting);
    flags.push_back(fmt::format("--{} {}", setting->name, names_a_file(*setting, text) ? "PATH" : text));
  }
  return fmt::format("{}", fmt::join(flags, " "));
}

Table facts_table(const CheckResult& result) {
  const std::string libraries =
      fmt::format("{}, {}", kernels::cuda::library_versions(), kernels::cpu::library_versions());
  return {.rows = {{"ifm check", INFOFLOW_VERSION},
                   {"libraries", libraries},
                   {"tested", result.tested},
                   {"against", result.reference},
                   {"flags", flags_text(result.settings)},
                   {"compared", fmt::format("{} step{} and a prediction, with {} ops", result.steps,
                                            result.steps == 1 ? "" : "s", result.calls.calls)}},
          .text_columns = 2};
}

const char* verdict_on(const Difference& difference) {
  if (!difference.is_within_limit()) return "WRONG";
  // Zeros would pass such a limit.
  return difference.limit < 1 ? "ok" : "too noisy to tell";
}

Table differences_table(const CheckResult& result) {
  Table table{.rows = {{"", "difference", "limit", ""}}};
  const auto add = [&](const std::string& label, const Difference& difference) {
    table.rows.push_back({label, fmt::format("{:.1e}", difference.error), fmt::format("{:.1e}", difference.limit),
                          verdict_on(difference)});
  };
  if (result.calls.calls > 0) add("worst op: " + result.calls.worst.name, result.calls.worst);
  for (const Difference& whole : result.wholes) add(whole.name, whole);
  return table;
}

}  // namespace

void CheckCommand::run() const {
  DataContext context = talking_context();
  const CheckResult result = check_run(config.empty() ? Settings(settings) : config_under(config, settings), context);
  const std::string fault = result.fault();
  fmt::print("```\n{}\n{}\n{}\n```\n", facts_table(result).plain(), differences_table(result).plain(),
             fault.empty() ? "The check passed." : printable(fault));
  std::fflush(stdout);
  require(fault.empty(), "the check failed: please put the block above into a bug report");
}

}  // namespace infoflow
