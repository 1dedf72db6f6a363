// A loaded bundle, and the tasks that need more than a run of its graph.
#pragma once

#include <algorithm>

#include "edge_runtime/model.hpp"
#include "graph.hpp"
#include "manifest.hpp"
#include "rows.hpp"

namespace edge_runtime {

struct Bundle {
  Manifest manifest;
  Tokenizer tokenizer;
  Graph graph;
};

inline void sort_by_score(std::vector<edge_answer>& answers) {
  std::stable_sort(answers.begin(), answers.end(), [](const auto& a, const auto& b) { return a.score > b.score; });
}

// These two give offsets in characters.
std::vector<edge_answer> find_entities(const Bundle& bundle, const Document& document);
std::vector<edge_answer> find_extracts(const Bundle& bundle, const Document& document, edge_answering options);

}  // namespace edge_runtime
