#include "common/text.hpp"

#include <algorithm>
#include <boost/locale/encoding_utf.hpp>

namespace gpucanary {

std::string printable(std::string_view text, std::size_t max_bytes) {
  text = text.substr(0, max_bytes);
  auto characters = boost::locale::conv::utf_to_utf<char32_t>(text.data(), text.data() + text.size());
  std::ranges::replace_if(
      characters, [](char32_t character) { return character < 0x20 || (character >= 0x7f && character < 0xa0); }, U' ');
  return boost::locale::conv::utf_to_utf<char>(characters);
}

std::string_view trim(std::string_view text) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(" \t")));
  return text.substr(0, text.find_last_not_of(" \t") + 1);
}

}  // namespace gpucanary
