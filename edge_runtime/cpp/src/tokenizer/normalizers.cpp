#include "tokenizer/pattern.hpp"
#include "tokenizer/stages.hpp"

namespace edge_runtime {
namespace {

// `replacement` gives what each character becomes: none, one or several.
template <class Replacement>
Normalizer each_character(Replacement replacement) {
  return [replacement](const Traced& text) {
    Traced result;
    result.chars.reserve(text.size());
    result.origins.reserve(text.size());
    for (size_t at = 0; at < text.size(); ++at) result.push(replacement(text.chars[at]), text.origins[at]);
    return result;
  };
}

Normalizer without(bool (*unwanted)(char32_t)) {
  return each_character([unwanted](char32_t c) { return Chars(unwanted(c) ? 0 : 1, c); });
}

Normalizer in_form(NormalForm form) {
  return [form](const Traced& text) { return normalize(text, form); };
}

Normalizer in_turn(std::vector<Normalizer> steps) {
  return [steps = std::move(steps)](Traced text) {
    for (const auto& step : steps) text = step(text);
    return text;
  };
}

Chars cleaned(char32_t c) {
  if (c == U'\t' || c == U'\n' || c == U'\r') return U" ";
  if (c == U'\uFFFD' || is_control(c)) return {};
  return {is_space(c) ? U' ' : c};
}

Chars spaced_if_chinese(char32_t c) {
  const bool is_chinese = in_any(c, {{0x3400, 0x4DBF},
                                     {0x4E00, 0x9FFF},
                                     {0xF900, 0xFAFF},
                                     {0x20000, 0x2A6DF},
                                     {0x2A700, 0x2B81F},
                                     {0x2B920, 0x2CEAF},
                                     {0x2F800, 0x2FA1F}});
  return is_chinese ? Chars{U' ', c, U' '} : Chars{c};
}

Normalizer bert_normalizer(const Json& part) {
  const bool lowercases = part.at("lowercase");
  std::vector<Normalizer> steps;
  if (part.at("clean_text")) steps.push_back(each_character(cleaned));
  if (part.at("handle_chinese_chars")) steps.push_back(each_character(spaced_if_chinese));
  if (part.at("strip_accents").is_null() ? lowercases : is_set(part, "strip_accents")) {
    steps.push_back(in_form({false, false}));
    steps.push_back(without(is_nonspacing_mark));
  }
  if (lowercases) steps.push_back(each_character(lowercase));
  return in_turn(std::move(steps));
}

Normalizer stripping(bool left, bool right) {
  return [left, right](const Traced& text) {
    Span kept{0, text.size()};
    while (left && kept.size() && is_space(text.chars[kept.start])) ++kept.start;
    while (right && kept.size() && is_space(text.chars[kept.end - 1])) --kept.end;
    return text.slice(kept);
  };
}

// Hugging Face's engine is Oniguruma. Only syntax that means the same there, and never matches nothing, is let by.
Pattern portable_pattern(const Json& pattern) {
  if (pattern.contains("String")) return Pattern::literal(chars_of(pattern.at("String")));
  const Chars atom = UR"((?:\\[\x73nrt]|[^\\^$.|?*+&()[\]{}]))";
  const Chars branch = U"(?:(?:" + atom + UR"(|\[)" + atom + UR"(+\])(?:\+|\{[1-9]\d*(?:,\d*)?\})?)+)";
  const Chars source = chars_of(pattern.at("Regex"));
  if (Pattern::regex(U"^" + branch + U"(?:\\|" + branch + U")*\\z").find(source).empty()) {
    refuse("the regular expression " + encode(source));
  }
  return Pattern::regex(source);
}

Normalizer replacing(const Pattern& pattern, const Chars& content) {
  return [pattern, content](const Traced& text) {
    Traced result;
    size_t at = 0;
    for (Span match : pattern.find(text.chars)) {
      for (; at < match.start; ++at) result.push(text.chars[at], text.origins[at]);
      result.push(content, text.origins[match.end - 1]);
      at = match.end;
    }
    for (; at < text.size(); ++at) result.push(text.chars[at], text.origins[at]);
    return result;
  };
}

}  // namespace

Normalizer read_normalizer(const Json& part) {
  if (part.is_null()) return in_turn({});
  const std::string type = part.at("type");
  if (type == "BertNormalizer") return bert_normalizer(part);
  if (type == "Lowercase") return each_character(lowercase);
  if (type == "NFC" || type == "NFD" || type == "NFKC" || type == "NFKD") {
    return in_form({type[2] == 'K', type.back() == 'C'});
  }
  if (type == "Precompiled") return read_charsmap(part.at("precompiled_charsmap"));
  if (type == "Replace") return replacing(portable_pattern(part.at("pattern")), chars_of(part.at("content")));
  if (type == "Strip") return stripping(part.at("strip_left"), part.at("strip_right"));
  if (type == "StripAccents") return without(is_mark);
  if (type != "Sequence") refuse("the normalizer " + type);
  std::vector<Normalizer> steps;
  for (const Json& step : part.at("normalizers")) steps.push_back(read_normalizer(step));
  return in_turn(std::move(steps));
}

}  // namespace edge_runtime
