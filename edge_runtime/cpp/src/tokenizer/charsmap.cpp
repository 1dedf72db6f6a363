// SentencePiece's precompiled normalizer: a double-array trie from UTF-8 bytes to their replacement.
#include <mbedtls/base64.h>

#include <cstring>

#include "tokenizer/stages.hpp"

namespace edge_runtime {
namespace {

std::string from_base64(const std::string& text) {
  std::string bytes(text.size(), '\0');
  size_t size = 0;
  if (mbedtls_base64_decode(reinterpret_cast<unsigned char*>(bytes.data()), bytes.size(), &size,
                            reinterpret_cast<const unsigned char*>(text.data()), text.size()) != 0) {
    throw std::runtime_error("its character map is not base64");
  }
  return bytes.substr(0, size);
}

class Charsmap {
 public:
  // The trie's size in bytes, the trie, then the replacements, each ended by a NUL.
  explicit Charsmap(const std::string& bytes) {
    uint32_t size = 0;
    if (bytes.size() >= sizeof size) std::memcpy(&size, bytes.data(), sizeof size);
    if (size < sizeof size || size > bytes.size() - sizeof size) throw std::runtime_error("its character map is cut");
    trie_.resize(size / sizeof size);
    std::memcpy(trie_.data(), bytes.data() + sizeof size, trie_.size() * sizeof size);
    replacements_ = bytes.substr(sizeof size + size);
  }

  Traced operator()(const Traced& text) const {
    // Hugging Face looks a short grapheme up whole, and any other a character at a time.
    constexpr size_t kShortBytes = 5;
    std::vector<Change> changes;
    for (Span span : graphemes(text.chars)) {
      const CharsView grapheme = part(text.chars, span);
      if (encode(grapheme).size() <= kShortBytes && replace(grapheme, changes)) continue;
      for (const char32_t& c : grapheme) {
        if (!replace({&c, 1}, changes)) changes.push_back({c, 0});
      }
    }
    return rewrite(text, changes);
  }

 private:
  bool replace(CharsView old, std::vector<Change>& changes) const {
    const auto fresh = shortest_match(encode(old));
    if (!fresh) return false;
    for (size_t at = 0; at < fresh->size(); ++at) changes.push_back({(*fresh)[at], at >= old.size()});
    if (fresh->size() < old.size() && !changes.empty()) {
      changes.back().growth -= static_cast<int>(old.size() - fresh->size());
    }
    return true;
  }

  std::optional<Chars> shortest_match(const std::string& key) const {
    const auto children = [](uint32_t unit) { return (unit >> 10) << ((unit & 0x200) >> 6); };
    size_t node = children(trie_.front());
    for (unsigned char byte : key) {
      node ^= byte;
      if (byte == 0 || node >= trie_.size() || (trie_[node] & 0x800000FF) != byte) break;
      const bool ends_here = trie_[node] & 0x100;
      node ^= children(trie_[node]);
      if (ends_here) return decode(&replacements_.at(trie_.at(node) & 0x7FFFFFFF));
    }
    return {};
  }

  std::vector<uint32_t> trie_;
  std::string replacements_;
};

}  // namespace

Normalizer read_charsmap(const std::string& base64) { return Charsmap(from_base64(base64)); }

}  // namespace edge_runtime
