/* Runs a bundle written by compress: text in, answer out. No function here throws.
 *
 * Texts are UTF-8, and offsets count its bytes. Threads may share a model.
 * A function that fails sets its result to NULL. Pass a result to edge_free once done with it. */
#ifndef EDGE_RUNTIME_H
#define EDGE_RUNTIME_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef enum {
  EDGE_OK = 0,
  EDGE_BAD_BUNDLE = 1, /* Missing, damaged or too new, or its task or tokenizer is not supported. */
  EDGE_BAD_INPUT = 2,  /* Not UTF-8, a NULL, a setting out of range, or a call that is for another task. */
  EDGE_MISBEHAVES = 3, /* The model gives NaN, or fails its self-test. */
  EDGE_FAILED = 4      /* Anything else, such as a lack of memory. */
} edge_status;

typedef struct edge_model edge_model;

typedef struct {
  const char* data;
  size_t size;
} edge_text;

typedef struct {
  const char* label; /* A class, an entity's kind, or "" for a question's answer. It lasts as long as the model. */
  size_t start, end; /* Where the entity or the answer is. Zero for a class. */
  float score;
} edge_answer;

typedef struct {
  const edge_answer* items;
  size_t count;
  bool truncated; /* The input was longer than the model reads. */
} edge_answers;

typedef struct {
  const float* items;
  size_t count;
  bool truncated;
} edge_vector;

typedef struct {
  int64_t id, segment;
  size_t row;        /* Tagging and answering cover a long text with several rows, which overlap. */
  int source;        /* 0 for the text, 1 for its pair, and -1 for a token that the tokenizer adds. */
  size_t index;      /* Among its source's tokens. */
  size_t start, end; /* In its source. */
} edge_token;

typedef struct {
  const edge_token* items;
  size_t count;
  bool truncated;
} edge_tokens;

typedef struct {
  size_t top_k;                  /* 0 means 1. */
  size_t max_answer_len;         /* In tokens. 0 means 15. */
  bool handle_impossible_answer; /* The answer is empty where the model finds none. */
} edge_answering;

/* Why this thread's last failed call failed. The text lasts until its next failure. */
const char* edge_last_error(void);

/* A view of a NUL-terminated string. */
edge_text edge_string(const char* string);

/* `threads` is the number of cores that one call may use, or 0 for all of them. */
edge_status edge_load(const char* folder, int threads, edge_model** model);
void edge_unload(edge_model* model);

/* Such as "text-classification". */
const char* edge_task(const edge_model* model);

/* Every label's score, the highest first. Also for regression and reranking. `pair` may be NULL. */
edge_status edge_classify(const edge_model* model, edge_text text, const edge_text* pair, edge_answers** answers);

/* The entities in a text of any length, in order. */
edge_status edge_tag(const edge_model* model, edge_text text, edge_answers** answers);

/* The likeliest spans of a context of any length. `options` may be NULL. */
edge_status edge_answer_question(const edge_model* model, edge_text question, edge_text context,
                                 const edge_answering* options, edge_answers** answers);

/* `prompt_name` picks one of the model's prompts, such as "query". NULL picks its default, and "" none. */
edge_status edge_embed(const edge_model* model, edge_text text, const char* prompt_name, edge_vector** vector);

/* What the graph would be given. `pair` may be NULL. */
edge_status edge_tokenize(const edge_model* model, edge_text text, const edge_text* pair, edge_tokens** tokens);

/* Runs the bundle's reference inputs. EDGE_MISBEHAVES means that this device gives other answers. */
edge_status edge_self_test(const edge_model* model);

void edge_free(void* result);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
