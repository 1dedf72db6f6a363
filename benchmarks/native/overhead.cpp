// overhead BUNDLE PASSES: for each NUL-ended text on stdin, prints the seconds of the bare graph and of the host.
#include <onnxruntime_cxx_api.h>

#include <array>
#include <chrono>
#include <edge_runtime/model.hpp>
#include <iostream>

namespace {

constexpr size_t kTurn = 16, kWarmUp = 3;

struct Input {
  std::string text;
  std::vector<Ort::Value> tensors;
};

// Each turn starts with untimed calls, which bring the model's weights back into the cache.
template <class Call>
std::vector<double> time_turn(const Input* turn, size_t count, Call call) {
  for (size_t at = 0; at < std::min(count, kWarmUp); ++at) call(turn[at]);
  std::vector<double> seconds;
  for (size_t at = 0; at < count; ++at) {
    const auto began = std::chrono::steady_clock::now();
    call(turn[at]);
    seconds.push_back(std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count());
  }
  return seconds;
}

}  // namespace

int main(int, char** arguments) {
  const std::filesystem::path bundle = arguments[1];
  const edge_runtime::Model model(bundle, 1);
  const Ort::Env environment;
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(1);
  Ort::Session session(environment, (bundle / "model.onnx").c_str(), options);
  const char *names[] = {"input_ids", "attention_mask", "token_type_ids"}, *output = "scores";

  std::vector<Input> inputs;
  for (std::string text; std::getline(std::cin, text, '\0');) {
    const auto tokens = model.tokenize(text).items;
    const int64_t shape[] = {1, static_cast<int64_t>(tokens.size())};
    auto& tensors = inputs.emplace_back(Input{text, {}}).tensors;
    while (tensors.size() < session.GetInputCount()) {
      auto tensor = Ort::Value::CreateTensor<int64_t>(Ort::AllocatorWithDefaultOptions(), shape, 2);
      int64_t* data = tensor.GetTensorMutableData<int64_t>();
      for (const edge_token& token : tokens) *data++ = std::array<int64_t, 3>{token.id, 1, 0}[tensors.size()];
      tensors.push_back(std::move(tensor));
    }
  }

  for (int pass = std::stoi(arguments[2]); pass > 0; --pass) {
    for (size_t start = 0; start < inputs.size(); start += kTurn) {
      const size_t count = std::min(kTurn, inputs.size() - start);
      const auto bare = time_turn(&inputs[start], count, [&](const Input& input) {
        session.Run(Ort::RunOptions(nullptr), names, input.tensors.data(), input.tensors.size(), &output, 1);
      });
      const auto host = time_turn(&inputs[start], count, [&](const Input& input) { model.classify(input.text); });
      for (size_t at = 0; at < count; ++at) std::cout << bare[at] << " " << host[at] << "\n";
    }
  }
}
