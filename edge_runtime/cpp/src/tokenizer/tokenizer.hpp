// A Hugging Face tokenizer.json, giving the ids and offsets that the `tokenizers` library does.
#pragma once

#include <array>

#include "tokenizer/added_tokens.hpp"
#include "tokenizer/stages.hpp"

namespace edge_runtime {

struct Token {
  static constexpr int kSpecial = -1;

  int64_t id = 0, segment = 0;
  int source = kSpecial;       // Which of the texts it came from.
  Span span;                   // In that text's characters.
  size_t word = 0, index = 0;  // Among that text's words and tokens.
};

using Tokens = std::vector<Token>;

class Tokenizer {
 public:
  explicit Tokenizer(const Json& description);

  // One text or a pair, with the special tokens around them, and nothing cut.
  Tokens encode(const std::vector<Chars>& texts) const;

  // Only WordPiece marks where a word goes on.
  bool marks_continuations() const { return marks_continuations_; }

 private:
  void read_post_processor(const Json& part);
  Tokens split(const Chars& text) const;
  Span trimmed(Span origin, CharsView token, bool is_first) const;

  Normalizer normalizer_;
  AddedTokens raw_tokens_, normalized_tokens_;
  PreTokenizer pre_tokenizer_;
  SubwordModel model_;
  bool marks_continuations_;
  bool trims_offsets_ = false, keeps_first_space_ = false;
  // For one text and for two. A token that is not special stands for all of its source's.
  std::array<Tokens, 2> layouts_;
};

}  // namespace edge_runtime
