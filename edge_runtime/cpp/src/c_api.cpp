// The C boundary, which no exception crosses.
#include <utf8proc.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>

#include "edge_runtime/model.hpp"

struct edge_model : edge_runtime::Model {
  using Model::Model;
};

namespace {

// Of a fixed size, so that reporting a lack of memory needs none.
thread_local char last_error[1024];

edge_status failure(edge_status status, const char* message) noexcept {
  std::snprintf(last_error, sizeof last_error, "%s", message);
  // It may quote a damaged file, or be cut within a character. Java and Swift take only whole UTF-8.
  for (auto* at = reinterpret_cast<utf8proc_uint8_t*>(last_error); *at;) {
    utf8proc_int32_t character = 0;
    const utf8proc_ssize_t size = utf8proc_iterate(at, -1, &character);
    if (size < 0) *at = '?';
    at += std::max<utf8proc_ssize_t>(size, 1);
  }
  return status;
}

template <class Action>
edge_status guarded(Action action) noexcept {
  try {
    action();
    return EDGE_OK;
  } catch (const edge_runtime::Error& error) {
    return failure(error.status, error.what());
  } catch (const std::exception& error) {
    return failure(EDGE_FAILED, error.what());
  } catch (...) {
    return failure(EDGE_FAILED, "An unknown error occurred.");
  }
}

template <class Object>
Object* given(Object* pointer, const char* name) {
  if (!pointer) throw edge_runtime::Error(EDGE_BAD_INPUT, std::string(name) + " is NULL.");
  return pointer;
}

std::string_view view(edge_text text) { return {given(text.data, "The text"), text.size}; }

std::optional<std::string_view> view(const edge_text* text) { return text ? std::optional(view(*text)) : std::nullopt; }

// A result and its items share one block, so that one `edge_free` releases any kind.
template <class List, class Item>
List* packed(const edge_runtime::Result<Item>& result) {
  struct alignas(std::max_align_t) Header {
    List list;
  };
  auto* header = static_cast<Header*>(std::malloc(sizeof(Header) + result.items.size() * sizeof(Item)));
  if (!header) throw std::bad_alloc();
  auto* items = reinterpret_cast<Item*>(header + 1);
  std::copy(result.items.begin(), result.items.end(), items);
  header->list = {items, result.items.size(), result.truncated};
  return &header->list;
}

template <class List, class Call>
edge_status respond(const edge_model* model, List** result, Call call) noexcept {
  return guarded([&] {
    *given(result, "The result") = nullptr;
    *result = packed<List>(call(*given(model, "The model")));
  });
}

}  // namespace

const char* edge_last_error() { return last_error; }

edge_text edge_string(const char* string) { return {string, string ? std::strlen(string) : 0}; }

edge_status edge_load(const char* folder, int threads, edge_model** model) {
  return guarded([&] {
    *given(model, "The model") = nullptr;
    *model = new edge_model(given(folder, "The folder"), threads);
  });
}

void edge_unload(edge_model* model) { delete model; }

const char* edge_task(const edge_model* model) { return model ? model->task().c_str() : ""; }

edge_status edge_classify(const edge_model* model, edge_text text, const edge_text* pair, edge_answers** answers) {
  return respond(model, answers, [&](const edge_model& loaded) { return loaded.classify(view(text), view(pair)); });
}

edge_status edge_tag(const edge_model* model, edge_text text, edge_answers** answers) {
  return respond(model, answers, [&](const edge_model& loaded) { return loaded.tag(view(text)); });
}

edge_status edge_answer_question(const edge_model* model, edge_text question, edge_text context,
                                 const edge_answering* options, edge_answers** answers) {
  return respond(model, answers, [&](const edge_model& loaded) {
    return loaded.answer(view(question), view(context), options ? *options : edge_answering{});
  });
}

edge_status edge_embed(const edge_model* model, edge_text text, const char* prompt_name, edge_vector** vector) {
  return respond(model, vector, [&](const edge_model& loaded) {
    return prompt_name ? loaded.embed(view(text), prompt_name) : loaded.embed(view(text));
  });
}

edge_status edge_tokenize(const edge_model* model, edge_text text, const edge_text* pair, edge_tokens** tokens) {
  return respond(model, tokens, [&](const edge_model& loaded) { return loaded.tokenize(view(text), view(pair)); });
}

edge_status edge_self_test(const edge_model* model) {
  return guarded([&] { given(model, "The model")->self_test(); });
}

void edge_free(void* result) { std::free(result); }
