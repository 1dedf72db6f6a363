#include <algorithm>

#include "tokenizer/pattern.hpp"
#include "tokenizer/stages.hpp"

namespace edge_runtime {
namespace {

// Spaces separate words and are dropped. A character that `stands_alone` is a word of its own.
PreTokenizer at_spaces(bool (*stands_alone)(char32_t)) {
  return [stands_alone](const Traced& text) {
    std::vector<Traced> words;
    bool open = false;
    for (size_t at = 0; at < text.size(); ++at) {
      const char32_t c = text.chars[at];
      const bool space = is_space(c), alone = stands_alone(c);
      if (!space && (alone || !open)) words.emplace_back();
      if (!space) words.back().push(c, text.origins[at]);
      open = !space && !alone;
    }
    return words;
  };
}

PreTokenizer metaspace(const Json& part) {
  const char32_t mark = chars_of(part.at("replacement")).at(0);
  const std::string scheme = part.value("prepend_scheme", part.value("add_prefix_space", true) ? "always" : "never");
  return [mark, scheme, splits = part.value("split", true)](Traced text) {
    std::replace(text.chars.begin(), text.chars.end(), U' ', mark);
    if (scheme == "always" || (scheme == "first" && text.origins.front().start == 0)) text.ensure_prefix(mark);
    std::vector<Traced> words;
    for (size_t at = 0; at < text.size(); ++at) {
      if (at == 0 || (splits && text.chars[at] == mark)) words.emplace_back();
      words.back().push(text.chars[at], text.origins[at]);
    }
    return words;
  };
}

// GPT-2's alphabet: a printable byte stands for itself, and the others for U+0100 onwards.
char32_t printable(unsigned char byte) {
  if (byte <= 0x20) return 0x100 + byte;
  if (0x7F <= byte && byte <= 0xA0) return 0x121 + (byte - 0x7F);
  return byte == 0xAD ? 0x143 : byte;
}

PreTokenizer byte_level(const Json& part) {
  const auto pattern = Pattern::regex(
      part.value("use_regex", true) ? UR"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)"
                                    : U"(?s).+");
  return [pattern, adds_space = is_set(part, "add_prefix_space")](Traced text) {
    if (adds_space) text.ensure_prefix(U' ');
    std::vector<Traced> words;
    for (Span span : pattern.find(text.chars)) {
      Traced& word = words.emplace_back();
      for (size_t at = span.start; at < span.end; ++at) {
        for (unsigned char byte : encode({&text.chars[at], 1})) word.push(printable(byte), text.origins[at]);
      }
    }
    return words;
  };
}

PreTokenizer ever_finer(std::vector<PreTokenizer> steps) {
  return [steps = std::move(steps)](Traced text) {
    std::vector<Traced> words{std::move(text)};
    for (const auto& step : steps) {
      std::vector<Traced> finer;
      for (Traced& word : words) {
        for (Traced& piece : step(std::move(word))) finer.push_back(std::move(piece));
      }
      words = std::move(finer);
    }
    return words;
  };
}

}  // namespace

PreTokenizer read_pre_tokenizer(const Json& part) {
  if (part.is_null()) return ever_finer({});
  const std::string type = part.at("type");
  if (type == "BertPreTokenizer") return at_spaces(is_punctuation);
  if (type == "WhitespaceSplit") return at_spaces([](char32_t) { return false; });
  if (type == "Metaspace") return metaspace(part);
  if (type == "ByteLevel") return byte_level(part);
  if (type != "Sequence") refuse("the pre-tokenizer " + type);
  std::vector<PreTokenizer> steps;
  for (const Json& step : part.at("pretokenizers")) steps.push_back(read_pre_tokenizer(step));
  return ever_finer(std::move(steps));
}

}  // namespace edge_runtime
