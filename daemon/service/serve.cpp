#include "daemon/service/serve.hpp"

#include <malloc.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>
#include <systemd/sd-daemon.h>

#include <csignal>
#include <future>

#include "daemon/control/client.hpp"
#include "daemon/control/server.hpp"
#include "daemon/service/commands.hpp"
#include "daemon/service/environment.hpp"
#include "daemon/service/site.hpp"

namespace gpucanary::service {
namespace {

/// A worker that ignores SIGTERM is killed after a second, and we are gone within two.
constexpr Duration kStopPatience = std::chrono::milliseconds(1400);

struct Settings {
  config::ConfigPtr config;
  std::shared_ptr<const http::WebConfig> web;
  config::ListenAddress listen;

  static Settings load(const ServeOptions& options) {
    const auto config = load_config(options.config_file, options.node.environment, options.node.scenario);
    return {config, options.web_config_file.empty() ? nullptr : http::load_web_config(options.web_config_file),
            options.listen.value_or(config->listen)};
  }
};

class Daemon {
 public:
  Daemon(Loop& loop, const ServeOptions& options) : loop_(loop), options_(options) {
    loop_.on_signal(SIGHUP, [this] { reload(); });
    loop_.on_signal(SIGTERM, [this] { stop(); });
    loop_.on_signal(SIGINT, [this] { stop(); });
    const Settings settings = Settings::load(options_);
    node_.emplace(loop_, options_.node, settings.config);
    listen(settings);
    open_control_socket();
    give_back_memory();
    spdlog::info("gpucanary {} has started{}", version(), options_.node.scenario ? ", with simulated GPUs" : "");
    sd_notify(0, "READY=1");
    if (std::uint64_t microseconds = 0; sd_watchdog_enabled(0, &microseconds) > 0) {
      feed_watchdog(std::chrono::microseconds(microseconds) / 4);
    }
  }

 private:
  void listen(const Settings& settings) {
    if (http_ && settings.listen == listening_.listen) {
      http_->set_web_config(settings.web);
    } else {
      // The new address may overlap the old one, as 127.0.0.1:19400 does :19400.
      const bool was_listening = std::exchange(http_, nullptr) != nullptr;
      try {
        open_port(settings);
      } catch (const std::exception&) {
        if (was_listening) open_port(listening_);
        throw;
      }
    }
    listening_ = settings;
  }

  void open_port(const Settings& settings) {
    http_ = std::make_unique<http::Server>(loop_, settings.listen.host, settings.listen.port, settings.web,
                                           make_site(*node_));
    spdlog::info("Listening on {}", config::ListenAddress{settings.listen.host, http_->port()}.text());
  }

  void open_control_socket() try {
    control_.emplace(loop_, options_.socket.value_or(control::kUsualSocket),
                     [this](const Json& request, const auto& exchange) {
                       if (!request.contains("command") || request["command"] != "reload")
                         return carry_out(*node_, request, exchange);
                       awaiting_reload_.push_back(exchange);
                       reload();
                     });
  } catch (const control::SocketTaken& error) {
    // The holds and the pause go to that daemon, and we would probe the GPUs that they keep for jobs.
    if (!options_.node.scenario && !options_.node.passive) throw;
    go_without_control_socket(error);
  } catch (const InputError& error) {
    go_without_control_socket(error);
  }

  void go_without_control_socket(const InputError& error) {
    if (options_.socket) throw InputError(error);
    const std::string problem =
        fmt::format("Commands such as status and hold cannot reach this daemon: {}", error.what());
    spdlog::warn("{}", problem);
    // Real GPUs are now probed with no regard to holds, which somebody must hear of.
    if (!options_.node.scenario) node_->set_control_problem(problem);
  }

  void feed_watchdog(Duration period) {
    sd_notify(0, "WATCHDOG=1");
    watchdog_ = loop_.after(period, [this, period] { feed_watchdog(period); });
  }

  /// A report or a history is large for a moment, and the allocator would keep its memory for good.
  void give_back_memory() {
    malloc_trim(0);
    trim_ = loop_.after(std::chrono::seconds(5), [this] { give_back_memory(); });
  }

  void reload() {
    reload_again_ = reader_.joinable();
    if (reload_again_ || stopping_) return;
    const auto now = std::chrono::duration_cast<std::chrono::microseconds>(loop_.now().time_since_epoch());
    sd_notify(0, fmt::format("RELOADING=1\nMONOTONIC_USEC={}", now.count()).c_str());
    std::packaged_task<Settings()> load([this] { return Settings::load(options_); });
    reader_ = std::jthread([this, load = std::move(load)]() mutable {
      load();
      loop_.post([this, loaded = load.get_future().share()] { finish_reload(loaded); });
    });
  }

  void finish_reload(const std::shared_future<Settings>& loaded) {
    reader_.join();
    if (stopping_) return;
    Json answer = {{"ok", true}, {"said", "The config has been reloaded.\n"}};
    try {
      listen(loaded.get());
      node_->configure(loaded.get().config);
      node_->set_reload_problem("");
      spdlog::info("The config has been reloaded");
    } catch (const std::exception& error) {
      node_->set_reload_problem(error.what());
      spdlog::error("The reload was refused, and the old config stays: {}", error.what());
      answer = control::refusal(fmt::format("{}; the old config stays", error.what()), kExitBadInput);
    }
    sd_notify(0, "READY=1");
    // Whoever asked meanwhile may have changed the files after they were read.
    if (reload_again_) return reload();
    for (const auto& exchange : std::exchange(awaiting_reload_, {})) exchange->answer(answer);
  }

  void stop() {
    if (std::exchange(stopping_, true)) return;
    spdlog::info("Stopping");
    sd_notify(0, "STOPPING=1");
    http_.reset();
    control_.reset();
    node_->stop([this] { loop_.stop(); });
    stop_deadline_ = loop_.after(kStopPatience, [this] { loop_.stop(); });
  }

  Loop& loop_;
  const ServeOptions& options_;
  std::optional<Node> node_;
  std::unique_ptr<http::Server> http_;
  Settings listening_;
  std::optional<control::Server> control_;
  Clock::Alarm watchdog_;
  Clock::Alarm trim_;
  Clock::Alarm stop_deadline_;
  std::vector<control::ExchangePtr> awaiting_reload_;
  bool stopping_ = false;
  bool reload_again_ = false;
  std::jthread reader_;
};

}  // namespace

void serve(const ServeOptions& options) {
  rlimit descriptors{};
  getrlimit(RLIMIT_NOFILE, &descriptors);
  descriptors.rlim_cur = descriptors.rlim_max;
  setrlimit(RLIMIT_NOFILE, &descriptors);

  Loop loop;
  Daemon daemon(loop, options);
  loop.run();
}

}  // namespace gpucanary::service
