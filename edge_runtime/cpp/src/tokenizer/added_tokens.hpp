// Tokens such as [MASK], which are found in the text before it is split into words.
#pragma once

#include <map>

#include "tokenizer/stages.hpp"

namespace edge_runtime {

class AddedTokens {
 public:
  struct Piece {
    Traced text;                // Never empty.
    std::optional<int64_t> id;  // If it is an added token, and not the text between two.
  };

  // Takes those of the `tokens` that are matched after normalizing, if given a normalizer, and else the others.
  AddedTokens(const Json& tokens, const Normalizer* normalizer);

  std::vector<Piece> split(const Traced& text) const;

 private:
  struct Added {
    Chars content;
    int64_t id;
    bool takes_spaces_before, takes_spaces_after;
  };

  const Added* longest_prefix(CharsView text) const;

  std::multimap<char32_t, Added> by_initial_;
};

}  // namespace edge_runtime
