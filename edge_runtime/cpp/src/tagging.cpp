// Token classification: the entities in a text, as whole words that are each tagged by their first token.
#include <cstring>

#include "bundle.hpp"

namespace edge_runtime {
namespace {

struct Tag {
  char place;        // In its entity, such as B or I.
  const char* kind;  // Null outside any.
  float score;
};

Tag split_tag(const std::string& label, float score) {
  if (label == "O") return {'O', nullptr, score};
  const bool has_place = label.size() > 1 && label[1] == '-' && label.find_first_of("BIESLU") == 0;
  return has_place ? Tag{label[0], label.c_str() + 2, score} : Tag{'I', label.c_str(), score};
}

// Where two windows overlap, each token takes the one in which it is further from the edge.
std::vector<Tag> tag_tokens(const Bundle& bundle, const Document& document) {
  const auto& labels = bundle.manifest.labels;
  std::vector<Tag> tags;
  for (size_t index = 0; index < document.rows.size(); ++index) {
    const Tokens& row = document.rows[index];
    const Span held = document.covered[index];
    const size_t stop =
        index + 1 < document.rows.size() ? (held.end + document.covered[index + 1].start) / 2 : held.end;
    const auto scores = bundle.graph.run(row, "scores", row.size() * labels.size());
    while (tags.size() < stop) {
      const float* own = &scores[(document.lead + tags.size() - held.start) * labels.size()];
      const float* best = std::max_element(own, own + labels.size());
      tags.push_back(split_tag(labels[best - own], *best));
    }
  }
  return tags;
}

// IOB1, IOB2 and BIOES all read rightly.
bool continues(const Tag& before, const Tag& tag) {
  return before.kind && std::strcmp(before.kind, tag.kind) == 0 && std::strchr("BI", before.place) &&
         std::strchr("IEL", tag.place);
}

}  // namespace

std::vector<edge_answer> find_entities(const Bundle& bundle, const Document& document) {
  const std::vector<Tag> tags = tag_tokens(bundle, document);
  std::vector<edge_answer> entities;
  Tag before{};
  float length = 0;
  for (const auto& [first_token, span] : words_in(document, !bundle.tokenizer.marks_continuations())) {
    const Tag& tag = tags[first_token];
    if (tag.kind && continues(before, tag)) {
      entities.back().end = span.end;
      entities.back().score += (tag.score - entities.back().score) / ++length;
    } else if (tag.kind) {
      entities.push_back({tag.kind, span.start, span.end, tag.score});
      length = 1;
    }
    before = tag;
  }
  return entities;
}

}  // namespace edge_runtime
