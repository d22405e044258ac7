#pragma once

#include <array>

#include "daemon/telemetry/bulletin.hpp"
#include "daemon/telemetry/quarantine.hpp"
#include "daemon/telemetry/sanitize.hpp"
#include "daemon/telemetry/supervisor.hpp"

namespace gpucanary::telemetry {

/// Follows one GPU across helpers: what to ask of it and when, and what its answers and silences mean.
class Tracker {
 public:
  using Done = std::function<void(const Readings&)>;
  using Send = std::function<void(const wire::Request&)>;

  Tracker(Bulletin& bulletin, const Supervisor& supervisor, Send send, Identity identity);
  ~Tracker();

  /// The current helper lists it.
  void connect(const Identity& listed, bool brief);
  /// The helper is gone or no longer lists it. Open requests wait for the next helper, within their deadlines.
  void disconnect();
  /// The monitor as a whole cannot see it. What was already known to be wrong with the GPU stands.
  void cut_off(const std::string& why);
  /// Takes its readings and occupancy away, and ends every wait for them.
  void mark(Presence presence, const std::string& why);

  void tick();
  void ask(wire::Task task, Done done = nullptr);
  void watch(bool wanted);

  /// Throws std::exception if it was not asked for.
  void on_answer(wire::Answer answer);
  void on_stuck(const wire::Call& call);
  /// Leaves the call out for a while. `deed` is what it did to the helper, such as "crashed".
  void blame(const wire::Call& call, std::string_view deed);

  bool connected() const { return connected_; }
  /// It is in the inventory, and discovery need not wait for it.
  bool settled() const { return introduced_ || away(); }
  bool has_open_request() const;
  bool stuck() const;

 private:
  /// Requests of one task. An answer serves only those who asked before it was sent, so it is always fresh.
  struct Lane {
    bool wanted = false;
    std::vector<Done> waiting;
    std::optional<wire::Request> open;
    std::vector<Done> served;
    std::optional<wire::Call> stuck;
    Clock::Alarm deadline;
  };

  Gpu& entry();
  bool away() const;
  bool may_send(wire::Task task) const;
  Lane& lane(wire::Task task) { return lanes_.at(static_cast<std::size_t>(task)); }
  void send_wanted();
  void arm_deadline(wire::Task task);
  void on_deadline(wire::Task task);
  void release(std::vector<Done>& waiters, const Readings& readings = {});
  void set_presence(Presence presence, const std::string& why);
  void set_occupancy(std::optional<Occupancy> occupancy);
  void introduce(const std::optional<Identity>& identity);
  void take_opening(wire::Answer& answer);
  void take_sweep(wire::Answer& answer);

  Bulletin& bulletin_;
  const Supervisor& supervisor_;
  Send send_;
  Identity listed_;
  bool connected_ = false;
  bool introduced_ = false;
  bool identified_ = false;
  bool cut_off_ = false;
  bool watched_ = false;
  bool opening_due_ = false;
  std::uint64_t ticks_ = 0;
  std::array<Lane, static_cast<std::size_t>(wire::Task::kList)> lanes_;
  Clock::Alarm next_poll_;
  Quarantine quarantine_;
  CounterGuard counters_;
  /// The last answer to kTraffic, which joins each sweep until the next.
  std::optional<wire::Answer> traffic_;
};

}  // namespace gpucanary::telemetry
