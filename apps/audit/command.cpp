#include "apps/audit/command.h"

#include "apps/audit/audit_page.h"
#include "apps/terminal.h"
#include "ifm/analysis/audit/files.h"
#include "ifm/analysis/audit/wording.h"
#include "ifm/data/files/names.h"
#include "ifm/run/folder.h"

namespace infoflow {
namespace {

constexpr std::size_t kMostPrinted = 3;

void print_line(const std::string& line, std::string_view indent = "") {
  if (!line.empty()) fmt::print("{}{}\n", indent, printable(line));
}

void print_audit(const audit::Audit& result) {
  const std::vector<audit::Finding>& findings = result.findings;
  if (findings.empty()) print_line(audit::nothing_found(result));
  std::size_t printed = 0;
  for (std::size_t rank = 0; rank < findings.size() && printed < kMostPrinted; ++rank) {
    const audit::Finding& finding = findings[rank];
    if (finding.echoes) continue;
    print_line(fmt::format("{}. {}", rank + 1, audit::headline(finding)));
    print_line(audit::sharpest_value(result, finding), "   ");
    print_line(audit::shift_between_parts(finding), "   ");
    print_line(audit::reliance_text(finding), "   ");
    ++printed;
  }
  if (findings.size() > printed) {
    print_line(fmt::format("The report has {}.", counted(findings.size() - printed, "weaker finding")));
  }
  print_line(audit::copies_text(result));
  print_line(audit::doubts_text(result));
  if (findings.empty()) return;
  print_line("If the first finding is a shortcut, train against it:");
  print_line(audit::next_command(result, 0), "  ");
}

}  // namespace

void AuditCommand::run() const {
  audit::require_free_folder(out);
  DataContext context = talking_context();
  const audit::Audit result = audit::run_audit({.settings = settings, .out = out, .run = folder}, context);
  audit::write_files(result);
  const Path page = Path(out) / kReportFile;
  write_page(page, audit::audit_page(result));
  print_audit(result);
  tell("Report: " + page.string());
}

}  // namespace infoflow
