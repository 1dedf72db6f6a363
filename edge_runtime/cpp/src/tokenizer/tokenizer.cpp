#include "tokenizer/tokenizer.hpp"

#include <algorithm>

namespace edge_runtime {
namespace {

Token special(int64_t id, int64_t segment) { return {id, segment, Token::kSpecial, {}}; }

Token slot(int source, int64_t segment) { return {0, segment, source, {}}; }

Tokens read_template(const Json& items, const Json& special_tokens, int texts) {
  Tokens layout;
  std::vector<int> sources;
  for (const Json& item : items) {
    const Json& fields = item.front();
    if (item.contains("Sequence")) {
      layout.push_back(slot(sources.emplace_back(fields.at("id") == "B"), fields.at("type_id")));
      continue;
    }
    for (const Json& id : special_tokens.at(fields.at("id").get<std::string>()).at("ids")) {
      layout.push_back(special(id, fields.at("type_id")));
    }
  }
  if (sources != (texts == 1 ? std::vector{0} : std::vector{0, 1})) refuse("a template that repeats or reorders texts");
  return layout;
}

}  // namespace

Tokenizer::Tokenizer(const Json& description)
    : normalizer_(read_normalizer(description.at("normalizer"))),
      raw_tokens_(description.at("added_tokens"), nullptr),
      normalized_tokens_(description.at("added_tokens"), &normalizer_),
      pre_tokenizer_(read_pre_tokenizer(description.at("pre_tokenizer"))),
      model_(read_subword_model(description.at("model"))),
      marks_continuations_(is_set(description.at("model"), "continuing_subword_prefix")),
      layouts_{{{slot(0, 0)}, {slot(0, 0), slot(1, 1)}}} {
  read_post_processor(description.at("post_processor"));
}

void Tokenizer::read_post_processor(const Json& part) {
  if (part.is_null()) return;
  const std::string type = part.at("type");
  if (is_set(part, "trim_offsets")) {
    if (trims_offsets_) refuse("two post-processors that trim offsets");
    trims_offsets_ = true;
    keeps_first_space_ = is_set(part, "add_prefix_space");
  }
  if (type == "Sequence") {
    for (const Json& step : part.at("processors")) read_post_processor(step);
  } else if (type != "ByteLevel" && layouts_[0].size() > 1) {
    refuse("the post-processor " + type + " after one that adds tokens");
  } else if (type == "TemplateProcessing") {
    const Json& tokens = part.at("special_tokens");
    layouts_ = {read_template(part.at("single"), tokens, 1), read_template(part.at("pair"), tokens, 2)};
  } else if (type == "BertProcessing" || type == "RobertaProcessing") {
    const Token cls = special(part.at("cls").at(1), 0), sep = special(part.at("sep").at(1), 0);
    layouts_[0] = {cls, slot(0, 0), sep};
    layouts_[1] = type == "BertProcessing" ? Tokens{cls, slot(0, 0), sep, slot(1, 1), special(sep.id, 1)}
                                           : Tokens{cls, slot(0, 0), sep, sep, slot(1, 0), sep};
  } else if (type != "ByteLevel") {
    refuse("the post-processor " + type);
  }
}

Tokens Tokenizer::encode(const std::vector<Chars>& texts) const {
  Tokens tokens;
  for (const Token& place : layouts_.at(texts.size() - 1)) {
    for (Token token : place.source == Token::kSpecial ? Tokens{place} : split(texts[place.source])) {
      token.segment = place.segment;
      token.source = place.source;
      tokens.push_back(token);
    }
  }
  return tokens;
}

Tokens Tokenizer::split(const Chars& text) const {
  Tokens tokens;
  size_t words = 0;
  const auto add_word = [&](const Traced& word, const std::vector<Subword>& subwords) {
    for (const auto& [id, span] : subwords) {
      const Span origin = trimmed(word.origin(span), part(word.chars, span), tokens.empty());
      tokens.push_back({id, 0, 0, origin, words, tokens.size()});
    }
    ++words;
  };
  for (const auto& outer : raw_tokens_.split(Traced::from(text))) {
    for (auto& piece : outer.id ? std::vector{outer} : normalized_tokens_.split(normalizer_(outer.text))) {
      if (piece.id) {
        add_word(piece.text, {{*piece.id, {0, piece.text.size()}}});
      } else {
        for (const Traced& word : pre_tokenizer_(std::move(piece.text))) add_word(word, model_(word.chars));
      }
    }
  }
  return tokens;
}

Span Tokenizer::trimmed(Span origin, CharsView token, bool is_first) const {
  if (!trims_offsets_) return origin;
  const auto is_blank = [](char32_t c) { return c == kByteLevelSpace || is_space(c); };
  const size_t leading = std::find_if_not(token.begin(), token.end(), is_blank) - token.begin();
  const size_t trailing = std::find_if_not(token.rbegin(), token.rend(), is_blank) - token.rbegin();
  const bool was_added = keeps_first_space_ && leading == 1 && (is_first || origin.start == 0);
  if (!was_added) origin.start = std::min(origin.start + leading, origin.end);
  if (origin.end >= trailing) origin.end = std::max(origin.end - trailing, origin.start);
  return origin;
}

}  // namespace edge_runtime
