// Running a bundle's reference inputs, to find a device on which the model misbehaves.
#include <cmath>

#include "bundle.hpp"

namespace edge_runtime {
namespace {

struct Leniency {
  double tolerance;
  double share_that_may_differ;
};

// INT8 rounds differently on each kind of CPU, which can tip a near tie.
constexpr Leniency kFloat{0.01, 0}, kQuantized{0.1, 0.3};

class Reference {
 public:
  Reference(const Model& model, const Json& stored) : model_(model), stored_(stored) {
    const Json& input = stored.at("text");
    text_ = input.is_array() ? input.at(0) : input;
    if (input.is_array()) pair_ = input.at(1).get<std::string>();
  }

  bool has_same_ids() const {
    std::vector<int64_t> ids;
    for (const edge_token& token : model_.tokenize(text_, pair_).items) {
      if (token.row == 0) ids.push_back(token.id);
    }
    return stored_.at("ids") == ids;
  }

  bool has_same_answer(Task task, double tolerance) const {
    const Json& expected = stored_.at("answer");
    const auto matches = [&](const edge_answer& found, const Json& wanted) {
      const double score = wanted.at("score");
      const std::string words = pair_.value_or(text_).substr(found.start, found.end - found.start);
      return std::abs(found.score - score) <= tolerance * std::max(1.0, std::abs(score)) &&
             found.label == wanted.value("label", wanted.value("entity_group", "")) &&
             words == wanted.value("answer", wanted.value("word", ""));
    };
    if (task == Task::kClassification) return matches(model_.classify(text_, pair_).items.at(0), expected);
    if (task == Task::kAnswering) return matches(model_.answer(text_, pair_.value_or("")).items.at(0), expected);
    if (task == Task::kEmbeddings) return is_near(model_.embed(text_).items, expected, 2 * tolerance);
    const auto entities = model_.tag(text_).items;
    return entities.size() == expected.size() &&
           std::equal(entities.begin(), entities.end(), expected.begin(), matches);
  }

 private:
  static bool is_near(const std::vector<float>& found, const std::vector<double>& expected, double tolerance) {
    if (found.size() != expected.size()) return false;
    double error = 0, length = 0;
    for (size_t at = 0; at < found.size(); ++at) {
      error = std::hypot(error, found[at] - expected[at]);
      length = std::hypot(length, expected[at]);
    }
    return error <= tolerance * length;
  }

  const Model& model_;
  const Json& stored_;
  std::string text_;
  std::optional<std::string> pair_;
};

}  // namespace

void Model::self_test() const try {
  const Manifest& manifest = bundle_->manifest;
  const Leniency leniency = manifest.is_float ? kFloat : kQuantized;
  const size_t count = manifest.references.size();
  size_t differing = 0;
  for (size_t index = 0; index < count; ++index) {
    const Reference reference(*this, manifest.references.at(index));
    if (!reference.has_same_ids()) {
      throw Error(EDGE_MISBEHAVES,
                  "The self-test failed: reference " + std::to_string(index) + " has other token ids.");
    }
    differing += !reference.has_same_answer(manifest.task, leniency.tolerance);
  }
  if (static_cast<double>(differing) > leniency.share_that_may_differ * static_cast<double>(count)) {
    throw Error(EDGE_MISBEHAVES, "The self-test failed: " + std::to_string(differing) + " of " + std::to_string(count) +
                                     " references have another answer on this device.");
  }
} catch (const Json::exception& error) {
  throw Error(EDGE_BAD_BUNDLE, std::string("The bundle's references are damaged (") + error.what() + ").");
}

}  // namespace edge_runtime
