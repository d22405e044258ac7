#include <fmt/chrono.h>
#include <fmt/ranges.h>

#include <set>

#include "common/quantity.hpp"
#include "common/text.hpp"
#include "daemon/cli/table.hpp"
#include "daemon/cli/views.hpp"

namespace gpucanary::cli {
namespace {

constexpr auto kAdviceOnSkips = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"busy", "A process is on the GPU, which is probed only once that has left. See `when_busy` if it never does."},
    {"held", "A job holds the GPU. `gpucanary status` names it, and `gpucanary release --job NAME` ends the hold."},
    {"neighbour_busy", "A job on another GPU shares the link. Check again when that one is idle too."},
    {"yielded", "A job came during the round. Check again after it."},
    {"occupancy_unknown", "The driver did not say who is on the GPU. `gpucanary gpus` shows what is missing."},
    {"exclusive_mode", "In this compute mode a probe could make a job fail, so only `gpucanary check` runs one."},
    {"partitioned", "These partitions cannot be probed; their telemetry is still judged."},
    {"low_memory", "The job has left too little memory for a round beside it."},
});

std::string why_text(const Json& gpu) {
  std::set<std::string> checks;
  for (const Json& finding : gpu["findings"]) checks.insert(text_of(finding, "check"));
  return checks.empty() ? text_of(gpu, "reason") : fmt::format("{}", fmt::join(checks, ", "));
}

/// Only the probe that raised a finding can end it, and a plain check of one GPU does not run them all.
std::string retest_command(const Json& gpu, const Json& finding) {
  return fmt::format("gpucanary check{}{} --probe {}", finding["deep"] == true ? " --deep" : "",
                     finding["scope"] == "node" ? "" : " --gpu " + text_of(gpu, "gpu"), text_of(finding, "probe"));
}

std::string holds_text(const Json& status) {
  std::vector<Row> rows = {{"GPU", "HELD BY", "USER", "SINCE", "EXPIRES"}};
  for (const Json& gpu : status["gpus"]) {
    for (const Json& hold : gpu["holds"]) {
      rows.push_back({gpu["index"].dump(), text_of(hold, "job"), text_of(hold, "user"), time_text(hold["since"]),
                      time_text(hold["expires"])});
    }
  }
  return rows.size() > 1 ? '\n' + format_table(rows) : "";
}

}  // namespace

std::string text_of(const Json& holder, const char* member) {
  const auto found = holder.find(member);
  return found != holder.end() && found->is_string() ? printable(found->get_ref<const std::string&>(), 4096) : "";
}

std::string amount_text(const Json& holder, const char* member) {
  const auto found = holder.find(member);
  return found != holder.end() && found->is_number() ? format_quantity(found->get<double>(), text_of(holder, "unit"))
                                                     : "-";
}

std::string time_text(const Json& timestamp) {
  return fmt::format("{:%F %T} UTC", fmt::gmtime(static_cast<std::time_t>(timestamp.get<double>())));
}

std::string labels_text(const Json& labels) {
  std::vector<std::string> pairs;
  for (const auto& label : labels.items()) pairs.push_back(label.key() + '=' + text_of(labels, label.key().c_str()));
  return fmt::format("{}", fmt::join(pairs, ", "));
}

std::string verdict_table(const Json& status) {
  if (status["gpus"].empty()) return status["problems"].empty() ? "No GPU was found.\n" : "";
  std::vector<Row> rows = {{"GPU", "ADDRESS", "MODEL", "ACTIVITY", "HEALTH", ""}};
  for (const Json& gpu : status["gpus"]) {
    rows.push_back({gpu["index"].dump(), text_of(gpu, "gpu"), text_of(gpu, "model"), text_of(gpu, "activity"),
                    text_of(gpu, "health"), why_text(gpu)});
  }
  return format_table(rows);
}

std::string findings_text(const Json& gpu) {
  std::string text;
  for (const Json& finding : gpu["findings"]) {
    text += fmt::format("\nGPU {} ({}) is {}: {}\n", gpu["index"].dump(), text_of(gpu, "gpu"),
                        text_of(finding, "severity"), text_of(finding, "summary"));
    const std::string probe = text_of(finding, "probe");
    std::vector<Row> rows = {{"check", text_of(finding, "check") + (probe.empty() ? "" : ", by probe " + probe)}};
    if (!finding["measured"].is_null()) {
      rows.push_back({"measured", amount_text(finding, "measured")});
      rows.push_back(
          {"expected", fmt::format("{} ({})", amount_text(finding, "expected"), text_of(finding, "yardstick"))});
    }
    rows.push_back({"since", time_text(finding["since"])});
    rows.push_back({"next step", text_of(finding, "next_step")});
    if (!probe.empty() && finding["sticky"] != true) rows.push_back({"retest", retest_command(gpu, finding)});
    text += format_table(rows, "  ");
  }
  return text;
}

std::string remarks_text(const Json& status) {
  std::string text;
  if (status["simulated"] == true) text += "These GPUs are simulated; no hardware was measured.\n";
  if (status["paused"] == true) text += "gpucanary is paused; `gpucanary resume` ends that.\n";
  for (const auto& [reason, advice] : kAdviceOnSkips) {
    const auto applies = [ending = fmt::format("skipped: {}", reason)](const Json& gpu) {
      return text_of(gpu, "reason").ends_with(ending);
    };
    if (std::ranges::any_of(status["gpus"], applies)) text += fmt::format("{}: {}\n", reason, advice);
  }
  for (const Json& problem : status["problems"]) text += printable(problem.get<std::string>(), 4096) + '\n';
  return text.empty() || status["gpus"].empty() ? text : '\n' + text;
}

std::string status_text(const Json& status) {
  std::string text = verdict_table(status);
  for (const Json& gpu : status["gpus"]) text += findings_text(gpu);
  return text + holds_text(status) + remarks_text(status);
}

std::string status_line(const Json& status) {
  std::vector<std::string> parts;
  // The worst first, since readers cut the line short.
  for (const char* health : {"failed", "degraded", "unknown"}) {
    for (const Json& gpu : status["gpus"]) {
      if (gpu["health"] == health)
        parts.push_back(fmt::format("GPU {} {}: {}", text_of(gpu, "gpu"), health, why_text(gpu)));
    }
  }
  const std::size_t count = status["gpus"].size();
  if (parts.empty())
    parts.push_back(count == 0 ? "no GPU found" : fmt::format("{} GPU{} healthy", count, count == 1 ? "" : "s"));
  return fmt::format("{}{}\n", fmt::join(parts, "; "), status["simulated"] == true ? " (simulated)" : "");
}

}  // namespace gpucanary::cli
