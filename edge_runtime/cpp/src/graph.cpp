#include "graph.hpp"

#include <onnxruntime_c_api.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>

namespace edge_runtime {
namespace {

// ONNX Runtime's official builds send telemetry unless this is set before they start. It is set as the library
// loads, because changing the environment is not safe once an app has threads.
[[gnu::constructor]] void disable_telemetry() { setenv("ORT_DISABLE_TELEMETRY", "1", /*overwrite=*/0); }

const OrtApi& ort() {
  static const OrtApi* api = OrtGetApiBase()->GetApi(ORT_API_VERSION);
  if (!api) throw Error(EDGE_FAILED, "ONNX Runtime is older than the header that this was built with: upgrade it.");
  return *api;
}

template <class Object>
using Owned = std::unique_ptr<Object, void (*)(Object*)>;

void check(OrtStatus* status) {
  if (!status) return;
  const Owned<OrtStatus> owned(status, ort().ReleaseStatus);
  throw std::runtime_error(std::string("ONNX Runtime: ") + ort().GetErrorMessage(status));
}

// Calls a function whose last parameter receives a new object.
template <class Object, class Create, class... Arguments>
Owned<Object> make(void (*release)(Object*), Create create, Arguments... arguments) {
  Object* object = nullptr;
  check(create(arguments..., &object));
  return {object, release};
}

std::vector<std::string> input_names(const OrtSession* session) {
  OrtAllocator* allocator = nullptr;
  size_t count = 0;
  check(ort().GetAllocatorWithDefaultOptions(&allocator));
  check(ort().SessionGetInputCount(session, &count));
  std::vector<std::string> names;
  for (size_t index = 0; index < count; ++index) {
    char* name = nullptr;
    check(ort().SessionGetInputName(session, index, allocator, &name));
    names.emplace_back(name);
    allocator->Free(allocator, name);
  }
  return names;
}

Owned<OrtValue> input_tensor(const std::string& name, const Tokens& row) {
  OrtAllocator* allocator = nullptr;
  check(ort().GetAllocatorWithDefaultOptions(&allocator));
  const int64_t shape[] = {1, static_cast<int64_t>(row.size())};
  auto tensor = make(ort().ReleaseValue, ort().CreateTensorAsOrtValue, allocator, shape, std::size(shape),
                     ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64);
  void* data = nullptr;
  check(ort().GetTensorMutableData(tensor.get(), &data));
  const auto field = name == "input_ids" ? &Token::id : name == "token_type_ids" ? &Token::segment : nullptr;
  std::transform(row.begin(), row.end(), static_cast<int64_t*>(data),
                 [field](const Token& token) { return field ? token.*field : 1; });
  return tensor;
}

std::vector<float> floats_in(OrtValue* tensor) {
  const auto layout = make(ort().ReleaseTensorTypeAndShapeInfo, ort().GetTensorTypeAndShape, tensor);
  ONNXTensorElementDataType type{};
  size_t count = 0;
  void* data = nullptr;
  check(ort().GetTensorElementType(layout.get(), &type));
  check(ort().GetTensorShapeElementCount(layout.get(), &count));
  check(ort().GetTensorMutableData(tensor, &data));
  if (type != ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT) throw Error(EDGE_BAD_BUNDLE, "The graph's output is not float32.");
  return {static_cast<float*>(data), static_cast<float*>(data) + count};
}

}  // namespace

Graph::Graph(const std::filesystem::path& path, int threads) {
  std::shared_ptr<OrtEnv> environment =
      make(ort().ReleaseEnv, ort().CreateEnv, ORT_LOGGING_LEVEL_ERROR, "edge_runtime");
  const auto options = make(ort().ReleaseSessionOptions, ort().CreateSessionOptions);
  check(ort().SetIntraOpNumThreads(options.get(), threads));
  // Errors come back as statuses, so a log would only repeat them on the app's stderr.
  check(ort().SetSessionLogSeverityLevel(options.get(), ORT_LOGGING_LEVEL_FATAL));
  // Worker threads stop spinning between calls, so that an idle model costs the app nothing.
  check(ort().AddSessionConfigEntry(options.get(), "session.force_spinning_stop", "1"));
  auto session = make(ort().ReleaseSession, ort().CreateSession, environment.get(), path.c_str(), options.get());
  // The environment must outlive its session.
  session_ = {session.release(), [environment](OrtSession* ended) { ort().ReleaseSession(ended); }};
  inputs_ = input_names(session_.get());
}

std::vector<float> Graph::run(const Tokens& row, const char* output, size_t size) const {
  std::vector<Owned<OrtValue>> owned;
  std::vector<const char*> names;
  std::vector<const OrtValue*> tensors;
  for (const std::string& name : inputs_) {
    names.push_back(name.c_str());
    tensors.push_back(owned.emplace_back(input_tensor(name, row)).get());
  }
  const auto result = make(ort().ReleaseValue, ort().Run, session_.get(), nullptr, names.data(), tensors.data(),
                           tensors.size(), &output, size_t{1});
  std::vector<float> values = floats_in(result.get());
  if (size && values.size() != size) {
    throw Error(EDGE_BAD_BUNDLE, "The graph's output does not fit the manifest. Copy or build the bundle again.");
  }
  if (!std::all_of(values.begin(), values.end(), [](float value) { return std::isfinite(value); })) {
    throw Error(EDGE_MISBEHAVES, "The model gives NaN or infinite outputs.");
  }
  return values;
}

}  // namespace edge_runtime
