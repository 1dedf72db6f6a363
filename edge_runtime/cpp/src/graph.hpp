// An ONNX graph, loaded into ONNX Runtime.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "tokenizer/tokenizer.hpp"

struct OrtSession;

namespace edge_runtime {

class Graph {
 public:
  Graph(const std::filesystem::path& path, int threads);

  // One output for one row, flattened. It has `size` values, unless that is 0, and all are finite.
  std::vector<float> run(const Tokens& row, const char* output, size_t size = 0) const;

 private:
  std::shared_ptr<OrtSession> session_;
  std::vector<std::string> inputs_;
};

}  // namespace edge_runtime
