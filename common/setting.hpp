#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "common/types.hpp"

namespace gpucanary {

/// Something that the user wrote is wrong. The message says where, and what would be right.
class InputError : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// One node of a YAML file that a person wrote. Every accessor throws an InputError naming the file and line.
/// Keys ignore letter case, and an empty value counts as not given.
class Setting {
 public:
  static constexpr Bytes kMaxFileSize = 256 << 10;
  static constexpr std::size_t kMaxDepth = 32;
  static constexpr std::size_t kMaxNodes = 50'000;

  static Setting load(const std::filesystem::path& file);
  static Setting parse(const std::string& text, const std::string& file_name);

  /// Lower case, with _ for -.
  const std::string& key() const { return key_; }
  /// For keys that are data, such as a user's name.
  const std::string& written_key() const { return written_key_; }
  bool is_empty() const { return kind_ == Kind::kEmpty; }
  bool is_map() const { return kind_ == Kind::kMap; }

  std::span<const Setting> entries() const;
  /// A list's items. A lone value is a list of one.
  std::span<const Setting> items() const;
  /// Null if the key is missing or its value is empty.
  const Setting* find(std::string_view key) const;
  const Setting& require(std::string_view key) const;
  /// Refuses any other key, and suggests the nearest.
  void allow_only(const std::vector<std::string>& keys, std::string_view noun = "key") const;

  const std::string& text() const;
  /// `expected` is for the refusal, where a flag is only one of the forms that the key takes.
  bool flag(std::string_view expected = "true or false") const;
  double number(double min, double max) const;
  std::int64_t integer(std::int64_t min, std::int64_t max) const;
  Duration duration(Duration min, Duration max) const;
  Bytes bytes(Bytes min, Bytes max) const;
  /// The entry of `choices` that the value names.
  std::string choice(const std::vector<std::string>& choices) const;

  [[noreturn]] void refuse(std::string_view problem) const;

 private:
  friend class SettingReader;
  enum class Kind { kEmpty, kScalar, kList, kMap };

  [[noreturn]] void refuse_value(std::string_view expected) const;

  Kind kind_ = Kind::kEmpty;
  std::shared_ptr<const std::string> file_;
  int line_ = 1;
  std::string key_;
  std::string written_key_;
  std::string text_;
  std::vector<Setting> children_;
};

/// "did you mean 'x'?" if one of `known` is close to `name`, and always the list of them.
std::string suggest(std::string_view name, const std::vector<std::string>& known);

/// A map's keys, as the choices for allow_only(), choice() or suggest().
template <typename Map>
std::vector<std::string> names_in(const Map& map) {
  std::vector<std::string> names;
  names.reserve(map.size());
  for (const auto& entry : map) names.push_back(entry.first);
  return names;
}

}  // namespace gpucanary
