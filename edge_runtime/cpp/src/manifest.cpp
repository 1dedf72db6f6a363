#include "manifest.hpp"

#include <mbedtls/md.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <set>

#include "edge_runtime/model.hpp"

namespace edge_runtime {
namespace {

namespace fs = std::filesystem;

constexpr int kFormatVersion = 2, kDeepest = 64;
constexpr size_t kMaxManifestBytes = size_t{1} << 26, kMaxLength = size_t{1} << 24;

[[noreturn]] void reject(const fs::path& path, const std::string& reason) {
  throw Error(EDGE_BAD_BUNDLE, path.string() + " " + reason);
}

std::string sha256(const fs::path& path) {
  std::array<unsigned char, 32> digest{};
  if (mbedtls_md_file(mbedtls_md_info_from_type(MBEDTLS_MD_SHA256), path.c_str(), digest.data()) != 0) {
    reject(path, "cannot be read.");
  }
  std::string hex;
  for (unsigned char byte : digest) hex += {"0123456789abcdef"[byte >> 4], "0123456789abcdef"[byte & 15]};
  return hex;
}

bool lies_in(const fs::path& folder, const fs::path& file) {
  const fs::path home = fs::canonical(folder), real = fs::canonical(file);
  return std::mismatch(home.begin(), home.end(), real.begin(), real.end()).first == home.end();
}

void verify(const fs::path& folder, std::map<std::string, std::string> checksums) {
  checksums.insert({{kGraphFile, ""}, {kTokenizerFile, ""}});
  // A cache, such as the hub's, keeps a whole bundle as links.
  const bool is_cached = !lies_in(folder, folder / kManifestFile);
  for (const auto& [name, checksum] : checksums) {
    if (fs::path(name).has_parent_path() || !fs::is_regular_file(folder / name)) {
      reject(folder, "lacks " + name + ". Copy or build the bundle again.");
    }
    if (!is_cached && !lies_in(folder, folder / name)) {
      reject(folder / name, "is a link to a file outside the bundle. Put a copy in its place.");
    }
    if (sha256(folder / name) != checksum) {
      reject(folder / name, "does not match its checksum. Copy or build the bundle again.");
    }
  }
}

Task task_called(const std::string& name, const fs::path& folder) {
  if (std::set<std::string>{"text-classification", "multi-label-classification", "regression", "reranking"}.count(
          name)) {
    return Task::kClassification;
  }
  if (name == "token-classification") return Task::kTagging;
  if (name == "question-answering") return Task::kAnswering;
  if (name == "embeddings") return Task::kEmbeddings;
  reject(folder, "is for " + name + ", which has no C++ runtime. Run it from Python or JavaScript.");
}

}  // namespace

nlohmann::json read_json(const fs::path& path) {
  // Copying a value recurses, and so does reading a tokenizer's stages.
  const auto within_depth = [](int depth, nlohmann::json::parse_event_t, const nlohmann::json&) {
    if (depth > kDeepest) throw std::runtime_error("its JSON is nested past the limit of " + std::to_string(kDeepest));
    return true;
  };
  return nlohmann::json::parse(std::ifstream(path, std::ios::binary), within_depth);
}

Manifest read_manifest(const fs::path& folder) {
  const fs::path path = folder / kManifestFile;
  if (!fs::is_regular_file(path)) reject(folder, "is not a bundle: it has no manifest.json.");
  if (fs::file_size(path) > kMaxManifestBytes) throw std::runtime_error("its manifest is over the limit of 64 MiB");
  nlohmann::json fields = read_json(path);
  const std::string format = fields.at("format");
  if (format != "compress-bundle") reject(folder, "has format " + format + ". It is not a bundle.");
  if (const double version = fields.at("format_version"); version > kFormatVersion) {
    reject(folder, "has format version " + fields.at("format_version").dump() + ". This runtime reads version " +
                       std::to_string(kFormatVersion) + ": upgrade it.");
  }
  const Task task = task_called(fields.at("task"), folder);
  verify(folder, fields.at("checksums"));
  if ((task == Task::kClassification || task == Task::kTagging) && fields.at("labels").empty())
    throw std::runtime_error("it has no labels");
  if (!fields.at("max_length").is_number_unsigned() || fields.at("max_length") > kMaxLength) {
    throw std::runtime_error("max_length is not a count up to 16,777,216");
  }
  nlohmann::json& settings = fields["settings"];
  return {fields.at("task"),
          task,
          fields.at("labels"),
          fields.at("max_length"),
          settings["prompts"].is_null() ? nlohmann::json::object() : settings["prompts"],
          settings["default_prompt_name"].is_null() ? "" : settings["default_prompt_name"].get<std::string>(),
          fields.at("precision") == "fp32",
          std::move(fields.at("references"))};
}

}  // namespace edge_runtime
