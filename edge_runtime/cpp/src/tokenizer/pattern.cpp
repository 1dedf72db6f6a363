#include "tokenizer/pattern.hpp"

#define PCRE2_CODE_UNIT_WIDTH 32
#include <pcre2.h>

#include <stdexcept>

namespace edge_runtime {
namespace {

PCRE2_SPTR units(CharsView text) { return reinterpret_cast<PCRE2_SPTR>(text.data()); }

void replace_all(Chars& text, CharsView old, CharsView fresh) {
  for (size_t at = 0; (at = text.find(old, at)) != Chars::npos; at += fresh.size()) text.replace(at, old.size(), fresh);
}

}  // namespace

Pattern::Pattern(CharsView source, uint32_t options) {
  int error = 0;
  PCRE2_SIZE where = 0;
  code_ = {pcre2_compile(units(source), source.size(), options | PCRE2_UTF, &error, &where, nullptr), pcre2_code_free};
  if (!code_) throw std::runtime_error("PCRE2 cannot compile the pattern " + encode(source));
}

Pattern Pattern::literal(CharsView text) { return {text, PCRE2_LITERAL}; }

Pattern Pattern::regex(Chars source) {
  // PCRE2's own \s also takes U+180E, which Hugging Face's does not.
  replace_all(source, U"\\s", U"\\p{White_Space}");
  replace_all(source, U"\\S", U"\\P{White_Space}");
  return {source, PCRE2_UCP};
}

std::vector<Span> Pattern::find(CharsView text) const {
  const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match(pcre2_match_data_create(1, nullptr),
                                                                                  pcre2_match_data_free);
  if (!match) throw std::bad_alloc();
  std::vector<Span> found;
  for (size_t at = 0; at < text.size(); at = found.back().end) {
    const int status = pcre2_match(code_.get(), units(text), text.size(), at, PCRE2_NO_UTF_CHECK | PCRE2_NOTEMPTY,
                                   match.get(), nullptr);
    if (status == PCRE2_ERROR_NOMATCH) break;
    if (status < 0) throw std::runtime_error("PCRE2 failed with error " + std::to_string(status) + ".");
    const PCRE2_SIZE* bounds = pcre2_get_ovector_pointer(match.get());
    found.push_back({bounds[0], bounds[1]});
  }
  return found;
}

}  // namespace edge_runtime
