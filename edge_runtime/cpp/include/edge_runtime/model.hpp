// The C++ face of edge_runtime.h, which describes each call. Failures are thrown as `Error`.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "edge_runtime/edge_runtime.h"

namespace edge_runtime {

struct Bundle;

#pragma GCC visibility push(default)

class Error : public std::runtime_error {
 public:
  Error(edge_status status, const std::string& message) : std::runtime_error(message), status(status) {}
  edge_status status;
};

template <class Item>
struct Result {
  std::vector<Item> items;
  bool truncated = false;
};

using Answers = Result<edge_answer>;

class Model {
 public:
  explicit Model(const std::filesystem::path& folder, int threads = 0);

  const std::string& task() const;
  Answers classify(std::string_view text, std::optional<std::string_view> pair = {}) const;
  Answers tag(std::string_view text) const;
  Answers answer(std::string_view question, std::string_view context, edge_answering options = {}) const;
  Result<float> embed(std::string_view text, std::optional<std::string_view> prompt_name = {}) const;
  Result<edge_token> tokenize(std::string_view text, std::optional<std::string_view> pair = {}) const;
  void self_test() const;

 private:
  std::shared_ptr<const Bundle> bundle_;
};

#pragma GCC visibility pop

}  // namespace edge_runtime
