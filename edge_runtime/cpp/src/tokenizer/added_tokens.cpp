#include "tokenizer/added_tokens.hpp"

namespace edge_runtime {

AddedTokens::AddedTokens(const Json& tokens, const Normalizer* normalizer) {
  for (const Json& token : tokens) {
    if (is_set(token, "single_word")) refuse("an added token with single_word");
    if (is_set(token, "normalized") != (normalizer != nullptr)) continue;
    Chars content = chars_of(token.at("content"));
    if (normalizer) content = (*normalizer)(Traced::from(content)).chars;
    if (content.empty()) continue;
    by_initial_.emplace(content[0], Added{content, token.at("id"), is_set(token, "lstrip"), is_set(token, "rstrip")});
  }
}

const AddedTokens::Added* AddedTokens::longest_prefix(CharsView text) const {
  const Added* longest = nullptr;
  for (auto [entry, end] = by_initial_.equal_range(text[0]); entry != end; ++entry) {
    const size_t size = entry->second.content.size();
    if (text.substr(0, size) == entry->second.content && (!longest || size > longest->content.size())) {
      longest = &entry->second;
    }
  }
  return longest;
}

std::vector<AddedTokens::Piece> AddedTokens::split(const Traced& text) const {
  std::vector<Piece> pieces;
  size_t done = 0;
  for (size_t at = 0; at < text.size(); at = std::max(at + 1, done)) {
    const Added* token = longest_prefix(CharsView(text.chars).substr(at));
    if (!token) continue;
    Span span{at, at + token->content.size()};
    while (token->takes_spaces_before && span.start > done && is_space(text.chars[span.start - 1])) --span.start;
    while (token->takes_spaces_after && span.end < text.size() && is_space(text.chars[span.end])) ++span.end;
    if (done < span.start) pieces.push_back({text.slice({done, span.start}), {}});
    pieces.push_back({text.slice(span), token->id});
    done = span.end;
  }
  if (done < text.size()) pieces.push_back({text.slice({done, text.size()}), {}});
  return pieces;
}

}  // namespace edge_runtime
