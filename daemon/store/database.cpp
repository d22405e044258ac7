#include "daemon/store/database.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

namespace gpucanary::store {
namespace {

void create_tables(Sqlite& sqlite) {
  sqlite.run("CREATE TABLE IF NOT EXISTS documents (key TEXT PRIMARY KEY, value TEXT NOT NULL)");
  sqlite.run(
      "CREATE TABLE IF NOT EXISTS history (id INTEGER PRIMARY KEY, gpu TEXT NOT NULL, kind TEXT NOT NULL, "
      "notable INTEGER NOT NULL, time REAL NOT NULL, entry TEXT NOT NULL)");
  sqlite.run("CREATE INDEX IF NOT EXISTS history_by_source ON history (gpu, notable, kind, id)");
  sqlite.run(fmt::format("PRAGMA user_version = {}", Database::kFormat).c_str());
}

void append_row(Sqlite& sqlite, const HistoryRow& row) {
  const std::int64_t notable = row.notable ? 1 : 0;
  sqlite.run("INSERT INTO history (gpu, kind, notable, time, entry) VALUES (?, ?, ?, ?, ?)",
             {row.gpu, row.kind, notable, row.time, row.entry});
  sqlite.run(
      "DELETE FROM history WHERE id IN (SELECT id FROM history WHERE gpu = ? AND notable = ? AND kind = ? "
      "ORDER BY id DESC LIMIT -1 OFFSET ?)",
      {row.gpu, notable, row.kind, row.notable ? Database::kNotablesKept : Database::kPassesKept});
}

}  // namespace

Database::Database(std::filesystem::path folder,
                   const std::function<bool(const std::string&, const std::string&)>& readable)
    : folder_(std::move(folder)) {
  if (folder_.empty() || !claim_folder()) return;
  try {
    load(readable);
  } catch (const SqliteError& error) {
    std::error_code unknown;
    if (error.damaged()) {
      set_aside(error.what());
    } else if (std::filesystem::exists(file(), unknown) || unknown) {
      // Writing to it later would replace findings that we never read.
      keep_in_memory(fmt::format("Cannot read {}: {}", file().string(), error.what()));
    }
  }
  write({});
}

Database::~Database() { close(folder_lock_); }

bool Database::claim_folder() {
  std::error_code error;
  std::filesystem::create_directories(folder_, error);
  folder_lock_ = open(folder_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (folder_lock_ < 0) {
    keep_in_memory(fmt::format("Cannot use {}: {}; choose another with --state-dir", folder_.string(),
                               error ? error.message() : std::strerror(errno)));
  } else if (flock(folder_lock_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    keep_in_memory(fmt::format("Another gpucanary uses {}; choose another with --state-dir", folder_.string()));
  }
  return !folder_.empty();
}

void Database::load(const std::function<bool(const std::string&, const std::string&)>& readable) {
  Sqlite& sqlite = sqlite_.emplace(file());
  const std::int64_t format = sqlite.number("PRAGMA user_version");
  if (format > kFormat) {
    return keep_in_memory(
        fmt::format("{} has format {}, from a newer gpucanary; this one reads {} and leaves it "
                    "untouched. Upgrade again, or move the file away",
                    file().string(), format, kFormat));
  }
  if (format == 0 && sqlite.number("SELECT count(*) FROM sqlite_master") == 0) return;
  bool all_readable = true;
  sqlite.run("SELECT key, value FROM documents", {}, [&](Sqlite::Row row) {
    const std::string key(row[0]);
    const std::string value(row[1]);
    if (readable(key, value)) {
      documents_[key] = value;
    } else {
      all_readable = false;
    }
  });
  if (!all_readable) throw SqliteError("it holds a record that cannot be read", true);
  has_tables_ = true;
}

void Database::set_aside(const std::string& damage) {
  sqlite_.reset();
  has_tables_ = false;
  const std::string kept =
      fmt::format("{}.damaged-{}", file().string(), std::chrono::system_clock::now().time_since_epoch().count());
  std::error_code error;
  std::filesystem::rename(file(), kept, error);
  if (error) return keep_in_memory(fmt::format("{} is damaged ({}) and cannot be moved", file().string(), damage));
  std::filesystem::rename(file().string() + "-journal", kept + "-journal", error);
  notice_ = fmt::format("{} was damaged ({}). It is kept as {}, and what could be read of it is in a new file",
                        file().string(), damage, kept);
  for (const auto& [key, value] : documents_) unwritten_.insert(key);
}

void Database::keep_in_memory(const std::string& why) {
  failure_ = why + ". Findings, baselines and holds will not outlast a restart";
  folder_.clear();
  sqlite_.reset();
  has_tables_ = false;
}

void Database::write(const Changes& changes) {
  for (const auto& [key, value] : changes.documents) {
    unwritten_.insert(key);
    if (value) {
      documents_[key] = *value;
    } else {
      documents_.erase(key);
    }
  }
  for (bool first = true;; first = false) {
    try {
      commit(changes.history);
      if (!folder_.empty()) failure_.clear();
      return;
    } catch (const SqliteError& error) {
      if (folder_.empty()) return;
      if (error.damaged() && first) {
        set_aside(error.what());
        continue;
      }
      failure_ = fmt::format("Cannot write {}: {}. Monitoring goes on, and the state is saved once it can be",
                             file().string(), error.what());
      // A connection that was opened on a read-only disk stays read-only.
      sqlite_.reset();
      // The file that opens next may be a new one, if this one was removed.
      for (const auto& [key, value] : documents_) unwritten_.insert(key);
      return;
    }
  }
}

void Database::commit(const std::vector<HistoryRow>& history) {
  if (has_tables_ && unwritten_.empty() && history.empty() && failure_.empty()) return;
  Sqlite& sqlite = sqlite_ ? *sqlite_ : sqlite_.emplace(folder_.empty() ? ":memory:" : file().string());
  // Unlike a write-ahead log, a rollback journal leaves the file readable on a full or read-only disk.
  sqlite.run("PRAGMA journal_mode = PERSIST");
  sqlite.run("PRAGMA cache_size = -256");
  sqlite.transaction([&] {
    if (!has_tables_ || !failure_.empty()) create_tables(sqlite);
    for (const std::string& key : unwritten_) {
      if (const auto value = documents_.find(key); value != documents_.end()) {
        sqlite.run("REPLACE INTO documents VALUES (?, ?)", {key, value->second});
      } else {
        sqlite.run("DELETE FROM documents WHERE key = ?", {key});
      }
    }
    for (const HistoryRow& row : history) append_row(sqlite, row);
  });
  has_tables_ = true;
  unwritten_.clear();
}

std::vector<std::string> Database::history(const GpuId& gpu, bool notable_only, std::int64_t count) {
  std::vector<std::string> entries;
  if (!has_tables_) return entries;
  try {
    if (!sqlite_) sqlite_.emplace(file());
    sqlite_->run(
        "SELECT entry FROM history WHERE id IN (SELECT id FROM history WHERE gpu = ? AND notable >= ? "
        "ORDER BY id DESC LIMIT ?) ORDER BY id",
        {gpu, std::int64_t{notable_only ? 1 : 0}, count}, [&](Sqlite::Row row) { entries.emplace_back(row[0]); });
  } catch (const SqliteError& error) {
    if (error.damaged() && !folder_.empty()) {
      set_aside(error.what());
      write({});
    }
  }
  return entries;
}

}  // namespace gpucanary::store
