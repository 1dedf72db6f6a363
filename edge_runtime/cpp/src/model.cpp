#include "edge_runtime/model.hpp"

#include "bundle.hpp"

namespace edge_runtime {
namespace {

// These are the defaults of transformers' pipeline.
constexpr size_t kAnsweringWindow = 384, kAnsweringOverlap = 128;

std::shared_ptr<const Bundle> load(const std::filesystem::path& folder, int threads) {
  if (threads < 0) throw Error(EDGE_BAD_INPUT, "threads must be 0 or more, not " + std::to_string(threads) + ".");
  try {
    return std::make_shared<Bundle>(
        Bundle{read_manifest(folder), Tokenizer(read_json(folder / kTokenizerFile)), {folder / kGraphFile, threads}});
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const Error& error) {
    throw Error(error.status == EDGE_BAD_INPUT ? EDGE_BAD_BUNDLE : error.status, error.what());
  } catch (const std::exception& error) {
    throw Error(EDGE_BAD_BUNDLE,
                folder.string() + " is damaged (" + error.what() + "). Copy or build the bundle again.");
  }
}

std::vector<Chars> decoded(std::string_view text, std::optional<std::string_view> pair) {
  return pair ? std::vector{decode(text), decode(*pair)} : std::vector{decode(text)};
}

Document fit(const Bundle& bundle, const std::vector<Chars>& texts) {
  const size_t longest = bundle.manifest.max_length, window = std::min(longest, kAnsweringWindow);
  switch (bundle.manifest.task) {
    case Task::kTagging:
      return windowed(bundle.tokenizer, texts, longest, longest / 4);
    case Task::kAnswering:
      return windowed(bundle.tokenizer, texts, window, std::min(window / 2, kAnsweringOverlap));
    default:
      return cut(bundle.tokenizer, texts, longest);
  }
}

void require(const Bundle& bundle, Task task, const std::string& verb) {
  if (bundle.manifest.task == task) return;
  throw Error(EDGE_BAD_INPUT, "The bundle is for " + bundle.manifest.task_name + ", so it cannot " + verb + ".");
}

Answers in_bytes(std::vector<edge_answer> answers, const Document& document) {
  const std::vector<size_t> offsets = byte_offsets(document.text);
  for (edge_answer& answer : answers) answer = {answer.label, offsets[answer.start], offsets[answer.end], answer.score};
  return {std::move(answers), document.truncated};
}

std::string prompt_called(const Manifest& manifest, const std::string& name) {
  if (name.empty()) return "";
  if (const auto found = manifest.prompts.find(name); found != manifest.prompts.end()) return found->second;
  std::string names;
  for (const auto& prompt : manifest.prompts) names += (names.empty() ? "" : ", ") + prompt.first;
  throw Error(EDGE_BAD_INPUT,
              "The model has no prompt called '" + name + "'. It has: " + (names.empty() ? "none" : names) + ".");
}

}  // namespace

Model::Model(const std::filesystem::path& folder, int threads) : bundle_(load(folder, threads)) {}

const std::string& Model::task() const { return bundle_->manifest.task_name; }

Answers Model::classify(std::string_view text, std::optional<std::string_view> pair) const {
  require(*bundle_, Task::kClassification, "classify");
  const auto& labels = bundle_->manifest.labels;
  const Document document = fit(*bundle_, decoded(text, pair));
  const auto scores = bundle_->graph.run(document.rows[0], "scores", labels.size());
  std::vector<edge_answer> answers;
  for (size_t at = 0; at < labels.size(); ++at) answers.push_back({labels[at].c_str(), 0, 0, scores[at]});
  sort_by_score(answers);
  return {std::move(answers), document.truncated};
}

Answers Model::tag(std::string_view text) const {
  require(*bundle_, Task::kTagging, "tag");
  const Document document = fit(*bundle_, {decode(text)});
  return in_bytes(find_entities(*bundle_, document), document);
}

Answers Model::answer(std::string_view question, std::string_view context, edge_answering options) const {
  require(*bundle_, Task::kAnswering, "answer questions");
  const Document document = fit(*bundle_, decoded(question, context));
  return in_bytes(find_extracts(*bundle_, document, options), document);
}

Result<float> Model::embed(std::string_view text, std::optional<std::string_view> prompt_name) const {
  require(*bundle_, Task::kEmbeddings, "embed");
  const std::string name(prompt_name.value_or(bundle_->manifest.default_prompt_name));
  const Document document = fit(*bundle_, {decode(prompt_called(bundle_->manifest, name)) + decode(text)});
  return {bundle_->graph.run(document.rows[0], "embedding"), document.truncated};
}

Result<edge_token> Model::tokenize(std::string_view text, std::optional<std::string_view> pair) const {
  const std::vector<Chars> texts = decoded(text, pair);
  const Document document = fit(*bundle_, texts);
  const std::vector<size_t> offsets[] = {byte_offsets(texts.front()), byte_offsets(texts.back())};
  std::vector<edge_token> tokens;
  for (size_t row = 0; row < document.rows.size(); ++row) {
    for (const auto& [id, segment, source, span, word, index] : document.rows[row]) {
      tokens.push_back(
          {id, segment, row, source, index, offsets[source == 1][span.start], offsets[source == 1][span.end]});
    }
  }
  return {std::move(tokens), document.truncated};
}

}  // namespace edge_runtime
