// Fitting an input into rows that the graph can take: by cutting it, or with overlapping windows.
#pragma once

#include "tokenizer/tokenizer.hpp"

namespace edge_runtime {

// A text, or the second of a pair. The first of a pair is repeated in every row.
struct Document {
  Chars text;
  Tokens tokens;
  std::vector<Tokens> rows;
  std::vector<Span> covered;  // The text's tokens that each row holds.
  size_t lead = 0;            // How many tokens come before those in a row.
  bool truncated = false;
};

// One row, in which the longer text loses its end first, as in transformers.
Document cut(const Tokenizer& tokenizer, const std::vector<Chars>& texts, size_t max_length);

Document windowed(const Tokenizer& tokenizer, const std::vector<Chars>& texts, size_t max_length, size_t overlap);

struct Word {
  size_t first_token;
  Span span;
};

// In a script without spaces, each token is a word.
std::vector<Word> words_in(const Document& document, bool by_spaces);

// Where each character starts in UTF-8, and where the last one ends.
std::vector<size_t> byte_offsets(CharsView text);

}  // namespace edge_runtime
