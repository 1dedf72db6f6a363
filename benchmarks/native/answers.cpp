// answers BUNDLE: follows the protocol in ../wide/hosts.py.
#include <chrono>
#include <edge_runtime/model.hpp>
#include <iostream>

namespace {

template <class Call>
void timed(Call call) {
  const auto began = std::chrono::steady_clock::now();
  call();
  std::cout << std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count() << "\n";
}

void answer(const edge_runtime::Model& model, const std::string& text, const std::string& pair) {
  if (model.task() == "question-answering") {
    model.answer(text, pair);
  } else if (model.task() == "token-classification") {
    model.tag(text);
  } else if (model.task() == "embeddings") {
    model.embed(text);
  } else {
    model.classify(text, pair.empty() ? std::nullopt : std::optional<std::string_view>(pair));
  }
}

}  // namespace

int main(int, char** arguments) {
  std::optional<edge_runtime::Model> model;
  timed([&] { model.emplace(arguments[1], 1); });
  for (std::string text, pair; std::getline(std::cin, text, '\0') && std::getline(std::cin, pair, '\0');) {
    timed([&] { answer(*model, text, pair); });
  }
}
