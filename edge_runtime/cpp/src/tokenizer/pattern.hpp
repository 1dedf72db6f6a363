// A regular expression over code points.
#pragma once

#include <memory>

#include "tokenizer/unicode.hpp"

struct pcre2_real_code_32;

namespace edge_runtime {

class Pattern {
 public:
  static Pattern literal(CharsView text);
  static Pattern regex(Chars source);

  // Every match that is not empty, in order.
  std::vector<Span> find(CharsView text) const;

 private:
  Pattern(CharsView source, uint32_t options);
  std::shared_ptr<pcre2_real_code_32> code_;
};

}  // namespace edge_runtime
