#include "tokenizer/unicode.hpp"

#include <utf8proc.h>

#include <algorithm>
#include <array>

#include "edge_runtime/model.hpp"

namespace edge_runtime {
namespace {

utf8proc_int32_t code(char32_t c) { return static_cast<utf8proc_int32_t>(c); }

int combining_class(char32_t c) { return utf8proc_get_property(code(c))->combining_class; }

bool in_categories(char32_t c, utf8proc_category_t first, utf8proc_category_t last) {
  const auto category = utf8proc_category(code(c));
  return first <= category && category <= last;
}

std::vector<Change> decomposed(CharsView chars, bool compatible) {
  constexpr utf8proc_ssize_t kLongest = 18;  // U+FDFA
  const auto options = static_cast<utf8proc_option_t>(UTF8PROC_DECOMPOSE | (compatible ? UTF8PROC_COMPAT : 0));
  std::vector<Change> changes;
  for (char32_t c : chars) {
    std::array<utf8proc_int32_t, kLongest> parts{};
    const auto count = std::min(utf8proc_decompose_char(code(c), parts.data(), kLongest, options, nullptr), kLongest);
    for (utf8proc_ssize_t at = 0; at < count; ++at) changes.push_back({static_cast<char32_t>(parts[at]), at > 0});
  }
  const auto is_starter = [](Change change) { return combining_class(change.c) == 0; };
  for (auto run = changes.begin(); (run = std::find_if_not(run, changes.end(), is_starter)) != changes.end();) {
    const auto end = std::find_if(run, changes.end(), is_starter);
    std::stable_sort(run, end, [](Change a, Change b) { return combining_class(a.c) < combining_class(b.c); });
    run = end;
  }
  return changes;
}

std::optional<char32_t> composite(char32_t starter, char32_t next) {
  std::array<utf8proc_int32_t, 2> both{code(starter), code(next)};
  const auto options = static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_STABLE);
  if (utf8proc_normalize_utf32(both.data(), 2, options) != 1) return {};
  return static_cast<char32_t>(both[0]);
}

std::vector<Change> composed(const std::vector<Change>& parts) {
  std::vector<Change> changes;
  std::optional<size_t> starter;
  for (Change next : parts) {
    const int rank = combining_class(next.c);
    if (starter && (*starter + 1 == changes.size() || combining_class(changes.back().c) < rank)) {
      if (const auto whole = composite(changes[*starter].c, next.c)) {
        changes[*starter] = {*whole, changes[*starter].growth + next.growth - 1};
        continue;
      }
    }
    if (rank == 0) starter = changes.size();
    changes.push_back(next);
  }
  return changes;
}

}  // namespace

Traced Traced::from(Chars input) {
  std::vector<Span> origins(input.size());
  for (size_t at = 0; at < origins.size(); ++at) origins[at] = {at, at + 1};
  return {std::move(input), std::move(origins)};
}

void Traced::push(char32_t c, Span origin) {
  chars.push_back(c);
  origins.push_back(origin);
}

void Traced::push(CharsView more, Span origin) {
  for (char32_t c : more) push(c, origin);
}

void Traced::ensure_prefix(char32_t c) {
  if (chars.empty() || chars.front() == c) return;
  chars.insert(chars.begin(), c);
  origins.insert(origins.begin(), Span(origins.front()));
}

Traced Traced::slice(Span span) const {
  return {Chars(part(chars, span)), {origins.data() + span.start, origins.data() + span.end}};
}

Traced rewrite(const Traced& text, const std::vector<Change>& changes) {
  Traced result;
  size_t used = 0;
  for (const auto [c, growth] : changes) {
    const size_t through = std::min(growth > 0 ? used : used + 1, text.size());
    const size_t start = text.origins.front().start;
    result.push(c, through ? text.origins[through - 1] : Span{start, start});
    if (growth <= 0) used += 1 - growth;
  }
  return result;
}

Chars decode(std::string_view utf8) {
  Chars chars;
  for (size_t at = 0; at < utf8.size();) {
    utf8proc_int32_t c = 0;
    const auto* bytes = reinterpret_cast<const utf8proc_uint8_t*>(utf8.data() + at);
    const auto size = utf8proc_iterate(bytes, static_cast<utf8proc_ssize_t>(utf8.size() - at), &c);
    if (size < 0) throw Error(EDGE_BAD_INPUT, "The text is not UTF-8, at byte " + std::to_string(at) + ".");
    chars.push_back(static_cast<char32_t>(c));
    at += size;
  }
  return chars;
}

std::string encode(CharsView chars) {
  std::string utf8;
  for (char32_t c : chars) {
    std::array<utf8proc_uint8_t, 4> bytes{};
    utf8.append(bytes.begin(), bytes.begin() + utf8proc_encode_char(code(c), bytes.data()));
  }
  return utf8;
}

size_t encoded_size(char32_t c) { return 1 + (c >= 0x80) + (c >= 0x800) + (c >= 0x10000); }

bool in_any(char32_t c, std::initializer_list<std::pair<char32_t, char32_t>> inclusive_ranges) {
  return std::any_of(inclusive_ranges.begin(), inclusive_ranges.end(),
                     [c](auto range) { return range.first <= c && c <= range.second; });
}

bool is_space(char32_t c) {
  return (U'\t' <= c && c <= U'\r') || c == 0x85 || in_categories(c, UTF8PROC_CATEGORY_ZS, UTF8PROC_CATEGORY_ZP);
}

bool is_control(char32_t c) { return in_categories(c, UTF8PROC_CATEGORY_CC, UTF8PROC_CATEGORY_CO); }

bool is_punctuation(char32_t c) {
  return in_categories(c, UTF8PROC_CATEGORY_PC, c < 0x80 ? UTF8PROC_CATEGORY_SO : UTF8PROC_CATEGORY_PO);
}

bool is_mark(char32_t c) { return in_categories(c, UTF8PROC_CATEGORY_MN, UTF8PROC_CATEGORY_ME); }

bool is_nonspacing_mark(char32_t c) { return utf8proc_category(code(c)) == UTF8PROC_CATEGORY_MN; }

Chars lowercase(char32_t c) {
  // The one character that becomes two, which utf8proc's mapping cannot say.
  return c == U'\u0130' ? U"i\u0307" : Chars(1, static_cast<char32_t>(utf8proc_tolower(code(c))));
}

std::vector<Span> graphemes(CharsView chars) {
  std::vector<Span> spans;
  utf8proc_int32_t state = 0;
  for (size_t at = 0; at < chars.size(); ++at) {
    if (at == 0 || utf8proc_grapheme_break_stateful(code(chars[at - 1]), code(chars[at]), &state)) {
      spans.push_back({at, at});
    }
    ++spans.back().end;
  }
  return spans;
}

Traced normalize(const Traced& text, NormalForm form) {
  if (std::all_of(text.chars.begin(), text.chars.end(), [](char32_t c) { return c < 0x80; })) return text;
  const auto parts = decomposed(text.chars, form.compatible);
  return rewrite(text, form.composed ? composed(parts) : parts);
}

}  // namespace edge_runtime
