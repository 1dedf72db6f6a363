// From a word to its tokens: WordPiece, BPE and Unigram.
#include <algorithm>
#include <deque>
#include <limits>
#include <queue>
#include <unordered_map>
#include <utility>

#include "tokenizer/stages.hpp"

namespace edge_runtime {
namespace {

class Vocabulary {
 public:
  void add(Chars token, int64_t id) {
    longest_ = std::max(longest_, token.size());
    ids_[tokens_.emplace_back(std::move(token))] = id;
  }
  std::optional<int64_t> find(CharsView token) const {
    const auto found = ids_.find(token);
    return found == ids_.end() ? std::nullopt : std::optional(found->second);
  }
  size_t longest() const { return longest_; }

 private:
  std::deque<Chars> tokens_;  // A deque never moves what `ids_` views.
  std::unordered_map<CharsView, int64_t> ids_;
  size_t longest_ = 0;
};

class WordPiece {
 public:
  explicit WordPiece(const Json& part)
      : unknown_(part.at("vocab").at(part.at("unk_token").get<std::string>())),
        longest_word_(part.at("max_input_chars_per_word")) {
    const Chars prefix = chars_of(part.at("continuing_subword_prefix"));
    for (const auto& entry : part.at("vocab").items()) {
      const Chars token = decode(entry.key());
      starts_.add(token, entry.value());
      if (token.compare(0, prefix.size(), prefix) == 0) continuations_.add(token.substr(prefix.size()), entry.value());
    }
  }

  std::vector<Subword> split(CharsView word) const {
    std::vector<Subword> subwords;
    for (size_t start = 0; start < word.size(); start = subwords.back().span.end) {
      const auto next = word.size() <= longest_word_ ? longest_at(word, start) : std::nullopt;
      if (!next) return {{unknown_, {0, word.size()}}};
      subwords.push_back(*next);
    }
    return subwords;
  }

 private:
  std::optional<Subword> longest_at(CharsView word, size_t start) const {
    for (Span span{start, word.size()}; span.size(); --span.end) {
      if (const auto id = (start ? continuations_ : starts_).find(part(word, span))) return Subword{*id, span};
    }
    return {};
  }

  Vocabulary starts_, continuations_;
  int64_t unknown_;
  size_t longest_word_;
};

class Bpe {
 public:
  explicit Bpe(const Json& part) : whole_words_first_(is_set(part, "ignore_merges")) {
    for (const char* option : {"dropout", "continuing_subword_prefix", "end_of_word_suffix", "fuse_unk"}) {
      if (is_set(part, option)) refuse(std::string("BPE with ") + option);
    }
    const Json& ids = part.at("vocab");
    if (is_set(part, "unk_token")) unknown_ = ids.at(part.at("unk_token").get<std::string>()).get<int64_t>();
    for (const auto& entry : ids.items()) vocabulary_.add(decode(entry.key()), entry.value());
    size_t rank = 0;
    for (const Json& merge : part.at("merges")) {
      const auto [left, right] = halves(merge);
      merges_[key(ids.at(left), ids.at(right))] = {rank++, ids.at(left + right)};
    }
  }

  std::vector<Subword> split(CharsView word) const {
    if (const auto id = whole_words_first_ ? vocabulary_.find(word) : std::nullopt) return {{*id, {0, word.size()}}};
    std::vector<Subword> symbols;
    for (const char32_t& c : word) {
      const auto known = vocabulary_.find({&c, 1}), id = known ? known : unknown_;
      if (id) symbols.push_back({*id, {symbols.size(), symbols.size() + 1}});
    }
    return merged(std::move(symbols));
  }

 private:
  struct Merge {
    size_t rank;
    int64_t id;
  };

  static uint64_t key(int64_t left, int64_t right) { return static_cast<uint64_t>(left) << 32 | right; }

  // Older files join the two with a space.
  static std::pair<std::string, std::string> halves(const Json& merge) {
    if (merge.is_array()) return {merge.at(0), merge.at(1)};
    const std::string both = merge;
    return {both.substr(0, both.find(' ')), both.substr(both.find(' ') + 1)};
  }

  // A symbol stays at the index where it starts, so its end is the next one's index. A swallowed one is empty.
  std::vector<Subword> merged(std::vector<Subword> symbols) const {
    const auto merge_at = [&](size_t left) -> const Merge* {
      const Span span = symbols[left].span;
      if (!span.size() || span.end == symbols.size()) return nullptr;
      const auto found = merges_.find(key(symbols[left].id, symbols[span.end].id));
      return found == merges_.end() ? nullptr : &found->second;
    };
    using RankAndPlace = std::pair<size_t, size_t>;
    std::priority_queue<RankAndPlace, std::vector<RankAndPlace>, std::greater<>> queue;
    const auto offer = [&](size_t left) {
      if (const Merge* merge = merge_at(left)) queue.emplace(merge->rank, left);
    };
    std::vector<size_t> previous(symbols.size() + 1);
    for (size_t at = 0; at < symbols.size(); ++at) {
      previous[at + 1] = at;
      offer(at);
    }
    while (!queue.empty()) {
      const auto [rank, left] = queue.top();
      queue.pop();
      const Merge* merge = merge_at(left);
      if (!merge || merge->rank != rank) continue;
      const Span right = std::exchange(symbols[symbols[left].span.end].span, {});
      symbols[left] = {merge->id, {left, right.end}};
      previous[right.end] = left;
      if (left > 0) offer(previous[left]);
      offer(left);
    }
    const auto is_swallowed = [](const Subword& symbol) { return !symbol.span.size(); };
    symbols.erase(std::remove_if(symbols.begin(), symbols.end(), is_swallowed), symbols.end());
    return symbols;
  }

  Vocabulary vocabulary_;
  std::unordered_map<uint64_t, Merge> merges_;
  std::optional<int64_t> unknown_;
  bool whole_words_first_;
};

class Unigram {
 public:
  explicit Unigram(const Json& part) {
    if (part.at("unk_id").is_null()) refuse("Unigram with no unknown token");
    unknown_ = part.at("unk_id");
    constexpr double kUnknownPenalty = 10;
    for (const Json& entry : part.at("vocab")) {
      vocabulary_.add(chars_of(entry.at(0)), static_cast<int64_t>(scores_.size()));
      scores_.push_back(entry.at(1));
      unknown_score_ = std::min(unknown_score_, scores_.back() - kUnknownPenalty);
    }
  }

  std::vector<Subword> split(CharsView word) const {
    struct Path {
      double score = -std::numeric_limits<double>::infinity();
      Subword last{};
    };
    std::vector<Path> best(word.size() + 1);
    best[0].score = 0;
    for (size_t start = 0; start < word.size(); ++start) {
      const size_t reach = std::min(word.size(), start + std::max<size_t>(vocabulary_.longest(), 1));
      for (Span span{start, start + 1}; span.end <= reach; ++span.end) {
        const auto id = vocabulary_.find(part(word, span));
        if (!id && span.size() > 1) continue;
        const double score = best[start].score + (id ? scores_[*id] : unknown_score_);
        if (score > best[span.end].score || !best[span.end].last.span.size()) {
          best[span.end] = {score, {id.value_or(unknown_), span}};
        }
      }
    }
    std::vector<Subword> subwords;
    for (size_t end = word.size(); end > 0; end = best[end].last.span.start) {
      const Subword& last = best[end].last;
      if (last.id == unknown_ && !subwords.empty() && subwords.back().id == unknown_) {
        subwords.back().span.start = last.span.start;
      } else {
        subwords.push_back(last);
      }
    }
    return {subwords.rbegin(), subwords.rend()};
  }

 private:
  Vocabulary vocabulary_;
  std::vector<double> scores_;
  int64_t unknown_;
  double unknown_score_ = std::numeric_limits<double>::max();
};

template <class Kind>
SubwordModel shared(const Json& part) {
  return [model = std::make_shared<const Kind>(part)](CharsView word) { return model->split(word); };
}

}  // namespace

SubwordModel read_subword_model(const Json& part) {
  const std::string type = part.at("type");
  if (is_set(part, "byte_fallback")) refuse(type + " with byte_fallback");
  if (type == "WordPiece") return shared<WordPiece>(part);
  if (type == "BPE") return shared<Bpe>(part);
  if (type == "Unigram") return shared<Unigram>(part);
  refuse("the model " + type);
}

}  // namespace edge_runtime
