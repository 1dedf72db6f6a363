#include "rows.hpp"

#include <algorithm>
#include <iterator>

namespace edge_runtime {
namespace {

template <class Keep>
Tokens only(const Tokens& tokens, Keep keep) {
  Tokens kept;
  std::copy_if(tokens.begin(), tokens.end(), std::back_inserter(kept), keep);
  return kept;
}

size_t count_from(const Tokens& tokens, int source) {
  return std::count_if(tokens.begin(), tokens.end(), [source](const Token& token) { return token.source == source; });
}

size_t less_by(size_t amount, size_t less) { return amount - std::min(amount, less); }

// Thai, Lao, Burmese, Khmer, Japanese and Chinese.
bool is_unspaced(char32_t c) {
  return in_any(c, {{0x0E00, 0x0EFF},
                    {0x1000, 0x109F},
                    {0x1780, 0x17FF},
                    {0x3000, 0x30FF},
                    {0x3400, 0x9FFF},
                    {0xF900, 0xFAFF},
                    {0xFF00, 0xFFEF}});
}

// As Python has it, which takes ASCII's four separators for spaces too.
bool is_gap(char32_t c) { return is_space(c) || in_any(c, {{0x1C, 0x1F}}); }

}  // namespace

Document cut(const Tokenizer& tokenizer, const std::vector<Chars>& texts, size_t max_length) {
  const Tokens whole = tokenizer.encode(texts);
  const size_t room = less_by(max_length, count_from(whole, Token::kSpecial));
  const size_t first = count_from(whole, 0), second = count_from(whole, 1);
  const size_t shorter = std::min({first, second, room / 2});
  const int longer_source = first > second ? 0 : 1;
  Document document;
  document.truncated = first + second > room;
  document.rows = {only(whole, [&](const Token& token) {
    return !document.truncated || token.source == Token::kSpecial ||
           token.index < (token.source == longer_source ? room - shorter : shorter);
  })};
  return document;
}

Document windowed(const Tokenizer& tokenizer, const std::vector<Chars>& texts, size_t max_length, size_t overlap) {
  const Tokens whole = tokenizer.encode(texts);
  const int source = static_cast<int>(texts.size()) - 1;
  const auto start = std::find_if(whole.begin(), whole.end(), [&](const Token& t) { return t.source == source; });
  const auto stop = start + static_cast<ptrdiff_t>(count_from(whole, source));
  Tokens lead(whole.begin(), start), trail(stop, whole.end());
  Document document{texts.back(), {start, stop}, {}, {}};
  const size_t count = document.tokens.size();

  // A question that would leave no room for its context loses its end.
  document.truncated = whole.size() > max_length && lead.size() + trail.size() + overlap >= max_length;
  if (document.truncated) {
    size_t at = 0;
    lead = only(lead, [&](const Token& token) { return at++ < max_length / 3 || token.source == Token::kSpecial; });
  }
  document.lead = lead.size();
  const size_t room = std::max<size_t>(less_by(max_length, lead.size() + trail.size()), 1);
  const size_t stride = std::max<size_t>(less_by(room, overlap), 1);
  for (size_t at = 0; at == 0 || document.covered.back().end < count; at += stride) {
    const Span held = document.covered.emplace_back(Span{at, std::min(at + room, count)});
    Tokens& row = document.rows.emplace_back(lead);
    row.insert(row.end(), document.tokens.data() + held.start, document.tokens.data() + held.end);
    row.insert(row.end(), trail.begin(), trail.end());
  }
  return document;
}

std::vector<Word> words_in(const Document& document, bool by_spaces) {
  const Chars& text = document.text;
  std::vector<Word> words;
  const auto goes_on = [&](const Token& token, size_t start) {
    const Span last = words.back().span;
    if (by_spaces ? start > last.end : token.word != document.tokens[token.index - 1].word) return false;
    return start <= last.start || start < last.end || !(is_unspaced(text[start - 1]) || is_unspaced(text[start]));
  };
  for (const Token& token : document.tokens) {
    Span span = token.span;
    while (span.start < span.end && is_gap(text[span.start])) ++span.start;
    if (!words.empty() && goes_on(token, span.start)) {
      words.back().span.end = span.end;
    } else {
      words.push_back({token.index, span});
    }
  }
  return words;
}

std::vector<size_t> byte_offsets(CharsView text) {
  std::vector<size_t> offsets{0};
  for (char32_t c : text) offsets.push_back(offsets.back() + encoded_size(c));
  return offsets;
}

}  // namespace edge_runtime
