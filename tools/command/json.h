/* Writes one JSON object. Any bytes make valid text, and any double a valid value. */
#ifndef SEAM_TOOLS_JSON_H
#define SEAM_TOOLS_JSON_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Starts as {.file = ...}. A `key` is NULL at the top and within an array. */
typedef struct {
  FILE *file;
  int depth;
  bool follows; /* the next value has one before it */
} json;

/* `bracket` is one of { and [, or of } and ]. */
void json_open(json *j, const char *key, char bracket);
void json_close(json *j, char bracket);

/* NULL becomes null, and a byte that is not part of valid UTF-8 becomes U+FFFD. */
void json_text(json *j, const char *key, const char *text);

/* Infinities and NaNs become null. */
void json_number(json *j, const char *key, double value);
void json_whole(json *j, const char *key, int64_t value);
void json_flag(json *j, const char *key, bool value);

#endif
