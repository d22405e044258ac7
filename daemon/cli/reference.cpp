#include "daemon/cli/reference.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <boost/algorithm/string/replace.hpp>

#include "common/quantity.hpp"
#include "common/text.hpp"
#include "daemon/cli/table.hpp"
#include "daemon/health/telemetry_checks.hpp"
#include "daemon/metrics/catalogue.hpp"

namespace gpucanary::cli {
namespace {

std::string markdown_row(const Row& cells) {
  std::string line = "|";
  for (const std::string& cell : cells)
    line += fmt::format(" {} |", boost::replace_all_copy(printable(cell), "|", "\\|"));
  return line + '\n';
}

std::string markdown_header(const Row& titles) {
  return markdown_row(titles) + markdown_row(Row(titles.size(), "---"));
}

std::string page_head(std::string_view title, std::string_view topic, std::string_view introduction) {
  return fmt::format("# {}\n\n{}\n\n`gpucanary reference {}` prints this page, with your own plugins in it.\n", title,
                     introduction, topic);
}

std::string option_row(const config::Option& option) {
  const auto in_mode = [&](protocol::Mode mode) {
    return option.defaults.contains(mode) ? option.format(option.defaults.at(mode)) : "";
  };
  const std::string range = option.type == "flag" ? "true, false"
                            : option.type == "choice"
                                ? fmt::format("{}", fmt::join(option.choices, ", "))
                                : fmt::format("{} to {}", option.format(option.min), option.format(option.max));
  return markdown_row({'`' + option.name + '`', in_mode(protocol::Mode::kRound), range, in_mode(protocol::Mode::kDeep),
                       in_mode(protocol::Mode::kShared), option.help});
}

std::string share_text(std::optional<double> share) { return share ? fmt::format("{:g}%", *share * 100) : ""; }

std::string limit_text(const config::CheckRule& rule) {
  return rule.thresholds.limit ? format_quantity(*rule.thresholds.limit, rule.unit) : "";
}

}  // namespace

std::string metrics_reference(const config::Config& config) {
  using Source = metrics::Description::Source;
  std::string text = page_head(
      "Metrics", "metrics",
      "`gpu` is the PCI address, with `/N` for a partition. Values are in base units, and a name that ends in\n"
      "`_total` is a counter. A reading that cannot be had is absent, never zero.");
  for (const auto& [source, title] : {std::pair{Source::kDaemon, "Health and the daemon"},
                                      {Source::kProbe, "Probes"},
                                      {Source::kTelemetry, "Telemetry"}}) {
    text += fmt::format("\n## {}\n\n{}", title, markdown_header({"Metric", "Labels", "Meaning"}));
    for (const auto& [name, metric] : metrics::catalogue(config.plugins)) {
      if (metric.source == source)
        text +=
            markdown_row({"`gpucanary_" + name + '`', boost::replace_all_copy(metric.labels, ",", ", "), metric.help});
    }
  }
  return text;
}

std::string probes_reference(const config::Config& config) {
  std::string text =
      page_head("Probe options", "probes",
                "Set these under `probes` in the [config](configuration.md). In a deep check, or beside a job, the\n"
                "value in that column wins over yours.");
  for (const auto& [name, plugin] : config.plugins) {
    text += fmt::format("\n## {}\n\n{}\n", name, printable(plugin->summary));
    if (!plugin->options.empty())
      text += '\n' + markdown_header({"Option", "Default", "Range", "Deep", "Beside a job", "Meaning"});
    for (const config::Option& option : plugin->options) text += option_row(option);
  }
  return text;
}

std::string checks_reference(const config::Config& config) {
  std::string text =
      page_head("Checks", "checks",
                "These are the defaults, before the model table. [Health](health.md) explains the yardsticks, and the\n"
                "[runbooks](runbooks.md) say what to do.");
  text += "\n## On the probes' readings\n\nEach of these makes a GPU `degraded`.\n\n" +
          markdown_header({"Check", "Metric", "`hardware`", "`siblings`", "`baseline`", "`alone`", "`limit`"});
  for (const auto& [name, rule] : config.checks) {
    if (rule.metric.empty()) continue;
    const config::Thresholds& thresholds = rule.thresholds;
    text += markdown_row({'`' + name + '`', rule.metric,
                          thresholds.hardware ? share_text(thresholds.hardware) + " of " + rule.fact : "",
                          share_text(thresholds.siblings), share_text(thresholds.baseline),
                          share_text(thresholds.alone), limit_text(rule)});
  }
  text += "\n## On telemetry and events\n\n" + markdown_header({"Check", "Meaning", "State", "`limit`", "Ends"});
  for (const health::DaemonCheck& check : health::daemon_checks()) {
    text += markdown_row({'`' + check.rule.name + '`', check.rule.summary, std::string(name_of(check.severity)),
                          limit_text(check.rule), check.sticky ? "with `clear`" : "by itself"});
  }
  return text;
}

}  // namespace gpucanary::cli
