// The stages of a Hugging Face tokenizer, each made from its part of tokenizer.json.
#pragma once

#include <functional>
#include <nlohmann/json.hpp>

#include "edge_runtime/model.hpp"
#include "tokenizer/unicode.hpp"

namespace edge_runtime {

using Json = nlohmann::json;

struct Subword {
  int64_t id;
  Span span;  // In its word.
};

using Normalizer = std::function<Traced(const Traced&)>;
using PreTokenizer = std::function<std::vector<Traced>(Traced)>;
using SubwordModel = std::function<std::vector<Subword>(CharsView word)>;

Normalizer read_normalizer(const Json& part);
Normalizer read_charsmap(const std::string& base64);
PreTokenizer read_pre_tokenizer(const Json& part);
SubwordModel read_subword_model(const Json& part);

// What a byte-level tokenizer writes for a space.
constexpr char32_t kByteLevelSpace = U'\u0120';

inline Chars chars_of(const Json& string) { return decode(string.get_ref<const std::string&>()); }

inline bool is_set(const Json& part, const char* key) {
  const Json value = part.value(key, Json());
  return !(value.is_null() || value == false || value == "" || value == 0);
}

[[noreturn]] inline void refuse(const std::string& what) {
  throw Error(EDGE_BAD_BUNDLE, "The bundle's tokenizer uses " + what +
                                   ", which the C++ runtime lacks. Run it from Python or JavaScript.");
}

}  // namespace edge_runtime
