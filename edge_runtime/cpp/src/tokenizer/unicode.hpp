// Text as code points, and the properties of a character that tokenizers ask about.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace edge_runtime {

using Chars = std::u32string;
using CharsView = std::u32string_view;

struct Span {
  size_t start = 0, end = 0;
  size_t size() const { return end - start; }
};

inline CharsView part(CharsView chars, Span span) { return chars.substr(span.start, span.size()); }

// Text on its way through a tokenizer. Each character knows which of the input's it came from.
struct Traced {
  Chars chars;
  std::vector<Span> origins;

  static Traced from(Chars input);
  size_t size() const { return chars.size(); }
  void push(char32_t c, Span origin);
  void push(CharsView more, Span origin);
  void ensure_prefix(char32_t c);
  Traced slice(Span span) const;
  Span origin(Span span) const { return {origins[span.start].start, origins[span.end - 1].end}; }
};

// A character of a rewritten text, and how many more there are for it: 1 if it is new, 0 if it replaces one,
// and -n if it also swallows the n after that. Hugging Face's offsets follow from this bookkeeping.
struct Change {
  char32_t c;
  int growth;
};
Traced rewrite(const Traced& text, const std::vector<Change>& changes);

Chars decode(std::string_view utf8);
std::string encode(CharsView chars);
size_t encoded_size(char32_t c);

bool in_any(char32_t c, std::initializer_list<std::pair<char32_t, char32_t>> inclusive_ranges);
bool is_space(char32_t c);
bool is_control(char32_t c);
bool is_punctuation(char32_t c);
bool is_mark(char32_t c);
bool is_nonspacing_mark(char32_t c);
Chars lowercase(char32_t c);
std::vector<Span> graphemes(CharsView chars);

struct NormalForm {
  bool compatible, composed;
};
Traced normalize(const Traced& text, NormalForm form);

}  // namespace edge_runtime
