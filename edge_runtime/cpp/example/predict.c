/* Loads a bundle, tests it on this device, and prints its answer to one input. */
#include <edge_runtime/edge_runtime.h>
#include <stdio.h>
#include <string.h>

static edge_status print_embedding(const edge_model* model, edge_text text) {
  edge_vector* vector;
  const edge_status status = edge_embed(model, text, NULL, &vector);
  for (size_t at = 0; vector && at < vector->count; ++at) printf("%.6f\n", vector->items[at]);
  edge_free(vector);
  return status;
}

static edge_status print_answers(const edge_model* model, edge_text text, const edge_text* pair) {
  edge_answers* answers;
  edge_status status;
  if (strcmp(edge_task(model), "question-answering") == 0) {
    status = edge_answer_question(model, text, pair ? *pair : edge_string(""), NULL, &answers);
    text = pair ? *pair : text;
  } else if (strcmp(edge_task(model), "token-classification") == 0) {
    status = edge_tag(model, text, &answers);
  } else {
    status = edge_classify(model, text, pair, &answers);
  }
  for (size_t at = 0; answers && at < answers->count; ++at) {
    const edge_answer answer = answers->items[at];
    printf("%.4f\t%s\t%.*s\n", answer.score, answer.label, (int)(answer.end - answer.start), text.data + answer.start);
  }
  edge_free(answers);
  return status;
}

int main(int count, char** arguments) {
  if (count != 3 && count != 4) {
    fputs("Usage: edge_predict BUNDLE TEXT [PAIR or CONTEXT]\n", stderr);
    return 2;
  }
  const edge_text text = edge_string(arguments[2]), pair = edge_string(arguments[3]);
  edge_model* model;
  edge_status status = edge_load(arguments[1], 1, &model);
  if (status == EDGE_OK) status = edge_self_test(model);
  if (status == EDGE_OK) {
    const bool embeds = strcmp(edge_task(model), "embeddings") == 0;
    status = embeds ? print_embedding(model, text) : print_answers(model, text, pair.data ? &pair : NULL);
  }
  if (status != EDGE_OK) fprintf(stderr, "%s\n", edge_last_error());
  edge_unload(model);
  return status == EDGE_OK ? 0 : status == EDGE_BAD_BUNDLE || status == EDGE_BAD_INPUT ? 2 : 3;
}
