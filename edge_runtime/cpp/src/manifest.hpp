// The manifest: what a bundle holds, and proof that its files are whole.
#pragma once

#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

namespace edge_runtime {

inline constexpr char kManifestFile[] = "manifest.json", kGraphFile[] = "model.onnx",
                      kTokenizerFile[] = "tokenizer.json";

enum class Task { kClassification, kTagging, kAnswering, kEmbeddings };

struct Manifest {
  std::string task_name;
  Task task;
  std::vector<std::string> labels;
  size_t max_length;
  std::map<std::string, std::string> prompts;
  std::string default_prompt_name;
  bool is_float;
  nlohmann::json references;
};

// Returns once every file matches its checksum.
Manifest read_manifest(const std::filesystem::path& folder);

nlohmann::json read_json(const std::filesystem::path& path);

}  // namespace edge_runtime
