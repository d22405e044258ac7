#include "daemon/telemetry/sysfs.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>

#include "common/text.hpp"

namespace gpucanary::telemetry::sysfs {
namespace {

std::string_view first_line(std::string_view text) { return trim(text.substr(0, text.find('\n'))); }

}  // namespace

std::optional<std::string> read(const Path& file, std::size_t limit) {
  const int descriptor = open(file.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return std::nullopt;
  // The kernel gives an attribute whole, in one read.
  std::string text(limit, '\0');
  const ssize_t size = ::read(descriptor, text.data(), text.size());
  const int failure = errno;
  close(descriptor);
  errno = failure;
  if (size < 0) return std::nullopt;
  text.resize(static_cast<std::size_t>(size));
  return text;
}

std::string line(const Path& file) { return std::string(first_line(read(file).value_or(""))); }

std::optional<std::uint64_t> number(const Path& file) { return parse_unsigned(line(file)); }

std::optional<std::uint64_t> field(std::string_view text, std::string_view key) {
  for (std::size_t at = text.find(key); at != std::string_view::npos; at = text.find(key, at + 1)) {
    const std::string_view rest = text.substr(at + key.size());
    if ((at == 0 || text[at - 1] == '\n') && rest.starts_with(' ')) return parse_unsigned(first_line(rest));
  }
  return std::nullopt;
}

std::optional<std::uint64_t> parse_unsigned(std::string_view text) {
  const bool hexadecimal = text.starts_with("0x");
  if (hexadecimal) text.remove_prefix(2);
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, hexadecimal ? 16 : 10);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

std::optional<std::vector<std::string>> list(const Path& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    names.push_back(entry->path().filename());
  }
  if (error) return std::nullopt;
  std::ranges::sort(names);
  return names;
}

bool exists(const Path& path) { return access(path.c_str(), F_OK) == 0; }

Path resolve(const Path& path) {
  std::error_code ignored;
  return std::filesystem::canonical(path, ignored);
}

}  // namespace gpucanary::telemetry::sysfs
