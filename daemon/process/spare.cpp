#include "daemon/process/spare.hpp"

#include <utility>

namespace gpucanary {

void Spares::start(const std::filesystem::path& program) {
  if (waiting_.contains(program)) return;
  const auto forget = [this, program](const ChildExit&) {
    waiting_.erase(program);
    if (waiting_.empty() && on_none_left_) std::exchange(on_none_left_, nullptr)();
  };
  const auto handlers = std::make_shared<Child::Handlers>(Child::Handlers{[](std::string_view) {}, forget});
  waiting_[program] = {handlers, launcher_(program, {[handlers](std::string_view line) { handlers->on_line(line); },
                                                     [handlers](const ChildExit& exit) { handlers->on_exit(exit); }})};
}

Launcher Spares::launcher() {
  return [this](const std::filesystem::path& program, Child::Handlers handlers) {
    const auto spare = waiting_.extract(program);
    if (!spare) return launcher_(program, std::move(handlers));
    *spare.mapped().handlers = std::move(handlers);
    return std::move(spare.mapped().child);
  };
}

void Spares::dismiss(const std::function<void()>& done) {
  if (waiting_.empty()) return done();
  on_none_left_ = done;
  for (const auto& [program, spare] : waiting_) spare.child->stop({});
}

}  // namespace gpucanary
