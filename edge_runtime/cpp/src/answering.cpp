// Extractive question answering: the span of a context, however long, that answers a question.
#include <cmath>
#include <numeric>
#include <tuple>

#include "bundle.hpp"

namespace edge_runtime {
namespace {

constexpr size_t kLongestAnswer = 15;

struct Candidate {
  float score;
  size_t first, last;  // Among a window's tokens.
};

// The softmax of one `side`, start or end, over the first token, which stands for "no answer", and the context's.
std::vector<float> chances(const std::vector<float>& logits, size_t side, size_t lead, size_t count) {
  std::vector<float> values{logits.at(side)};
  for (size_t at = lead; at < lead + count; ++at) values.push_back(logits[2 * at + side]);
  const float highest = *std::max_element(values.begin(), values.end());
  for (float& value : values) value = std::exp(value - highest);
  const float sum = std::accumulate(values.begin(), values.end(), 0.F);
  for (float& value : values) value /= sum;
  return values;
}

std::vector<Candidate> likeliest(const std::vector<float>& starts, const std::vector<float>& ends, size_t longest,
                                 size_t count) {
  std::vector<Candidate> candidates;
  for (size_t first = 1; first < starts.size(); ++first) {
    for (size_t last = first; last < ends.size() && last - first < longest; ++last) {
      candidates.push_back({starts[first] * ends[last], first - 1, last - 1});
    }
  }
  const auto cut_off = candidates.begin() + static_cast<ptrdiff_t>(std::min(count, candidates.size()));
  std::partial_sort(candidates.begin(), cut_off, candidates.end(), [](const Candidate& a, const Candidate& b) {
    return std::tie(b.score, a.first, a.last) < std::tie(a.score, b.first, b.last);
  });
  return {candidates.begin(), cut_off};
}

Span word_around(const std::vector<Word>& words, size_t token) {
  const auto starts_by = [token](const Word& word) { return word.first_token <= token; };
  return std::prev(std::partition_point(words.begin(), words.end(), starts_by))->span;
}

Chars caseless(CharsView text) {
  Chars lower;
  for (char32_t c : text) lower += lowercase(c);
  return lower;
}

}  // namespace

std::vector<edge_answer> find_extracts(const Bundle& bundle, const Document& document, edge_answering options) {
  const size_t top_k = std::clamp<size_t>(options.top_k, 1, SIZE_MAX / 4);
  const size_t longest = options.max_answer_len ? options.max_answer_len : kLongestAnswer;
  const std::vector<Word> words = words_in(document, false);
  std::vector<edge_answer> extracts;
  std::map<Chars, size_t> by_wording;
  edge_answer nothing{"", 0, 0, 1};
  for (size_t index = 0; index < document.rows.size(); ++index) {
    const Span held = document.covered[index];
    const auto logits = bundle.graph.run(document.rows[index], "logits", 2 * document.rows[index].size());
    const auto starts = chances(logits, 0, document.lead, held.size());
    const auto ends = chances(logits, 1, document.lead, held.size());
    nothing.score = std::min(nothing.score, starts[0] * ends[0]);
    // Several spans can give the same words, and their scores add up, so more than `top_k` are needed.
    for (const auto& [score, first, last] : likeliest(starts, ends, longest, 2 * top_k + 10)) {
      const Span span{word_around(words, held.start + first).start, word_around(words, held.start + last).end};
      const auto [known, is_new] = by_wording.emplace(caseless(part(document.text, span)), extracts.size());
      if (is_new) extracts.push_back({"", span.start, span.end, 0});
      extracts[known->second].score += score;
    }
  }
  if (options.handle_impossible_answer || extracts.empty()) extracts.push_back(nothing);
  sort_by_score(extracts);
  extracts.resize(std::min(top_k, extracts.size()));
  return extracts;
}

}  // namespace edge_runtime
