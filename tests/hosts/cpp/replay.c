/* Makes the calls on its standard input through the C header, and prints each one's result as a line of JSON.
 *
 * A call is its name, three numbers and two strings. A string is its size, a colon and its bytes, or "-1:" for NULL. */
#include <edge_runtime/edge_runtime.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static edge_text read_text(void) {
  long size;
  if (scanf("%ld:", &size) != 1) abort();
  if (size < 0) return edge_string(NULL);
  char* data = calloc(size + 1, 1);
  if (fread(data, 1, size, stdin) != (size_t)size) abort();
  return (edge_text){data, size};
}

static void print_string(const char* text) {
  putchar('"');
  for (; *text; ++text) printf((unsigned char)*text < ' ' || strchr("\"\\", *text) ? "\\u%04x" : "%c", *text);
  putchar('"');
}

int main(void) {
  if (!getenv("ORT_DISABLE_TELEMETRY")) return 1;
  edge_model* model = NULL;
  char name[16];
  edge_answering options;
  int impossible;
  while (scanf("%15s %zu %zu %d", name, &options.top_k, &options.max_answer_len, &impossible) == 4) {
    options.handle_impossible_answer = impossible;
    const edge_text text = read_text(), second = read_text(), *pair = second.data ? &second : NULL;
    edge_answers* answers = NULL;
    edge_vector* vector = NULL;
    edge_tokens* tokens = NULL;
    if (!strcmp(name, "load")) edge_unload(model);
    const edge_status status = !strcmp(name, "load")       ? edge_load(text.data, 1, &model)
                               : !strcmp(name, "classify") ? edge_classify(model, text, pair, &answers)
                               : !strcmp(name, "tag")      ? edge_tag(model, text, &answers)
                               : !strcmp(name, "answer") ? edge_answer_question(model, text, second, &options, &answers)
                               : !strcmp(name, "embed")  ? edge_embed(model, text, second.data, &vector)
                               : !strcmp(name, "tokenize") ? edge_tokenize(model, text, pair, &tokens)
                                                           : edge_self_test(model);
    printf("[%d, ", status);
    print_string(status ? edge_last_error() : "");
    printf(", %d, [",
           (answers && answers->truncated) || (vector && vector->truncated) || (tokens && tokens->truncated));
    for (size_t at = 0; answers && at < answers->count; ++at) {
      printf(at ? ", [" : "[");
      print_string(answers->items[at].label);
      printf(", %zu, %zu, %.9e]", answers->items[at].start, answers->items[at].end, answers->items[at].score);
    }
    for (size_t at = 0; vector && at < vector->count; ++at) printf("%s%.9e", at ? ", " : "", vector->items[at]);
    for (size_t at = 0; tokens && at < tokens->count; ++at) {
      const edge_token token = tokens->items[at];
      printf("%s[%d, %d, %zu, %d, %zu, %zu, %zu]", at ? ", " : "", (int)token.id, (int)token.segment, token.row,
             token.source, token.index, token.start, token.end);
    }
    puts("]]");
    edge_free(answers);
    edge_free(vector);
    edge_free(tokens);
    free((char*)text.data);
    free((char*)second.data);
  }
  edge_unload(model);
  return 0;
}
