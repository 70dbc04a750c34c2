#include "json.h"

#include <inttypes.h>
#include <math.h>

/* The length of the well-formed UTF-8 sequence that starts here, or 0 (RFC 3629, section 4). */
static int sequence_length(const unsigned char *s) {
  if (s[0] < 0x80) return 1;
  if (s[0] < 0xc2 || s[0] > 0xf4) return 0;
  int length = s[0] < 0xe0 ? 2 : s[0] < 0xf0 ? 3 : 4;
  int low = s[0] == 0xe0 ? 0xa0 : s[0] == 0xf0 ? 0x90 : 0x80;
  int high = s[0] == 0xed ? 0x9f : s[0] == 0xf4 ? 0x8f : 0xbf;
  if (s[1] < low || s[1] > high) return 0;
  for (int i = 2; i < length; i++)
    if ((s[i] & 0xc0) != 0x80) return 0;
  return length;
}

static void write_string(FILE *file, const char *text) {
  fputc('"', file);
  for (const unsigned char *s = (const unsigned char *)text; *s;) {
    int length = sequence_length(s);
    if (length == 0)
      fputs("\\ufffd", file);
    else if (*s < 0x20)
      fprintf(file, "\\u%04x", *s);
    else
      fprintf(file, "%s%.*s", *s == '"' || *s == '\\' ? "\\" : "", length, (const char *)s);
    s += length ? length : 1;
  }
  fputc('"', file);
}

static void start_value(json *j, const char *key) {
  if (j->depth > 0) fprintf(j->file, "%s\n%*s", j->follows ? "," : "", 2 * j->depth, "");
  j->follows = true;
  if (!key) return;
  write_string(j->file, key);
  fputs(": ", j->file);
}

void json_open(json *j, const char *key, char bracket) {
  start_value(j, key);
  fputc(bracket, j->file);
  j->depth++;
  j->follows = false;
}

void json_close(json *j, char bracket) {
  j->depth--;
  if (j->follows) fprintf(j->file, "\n%*s", 2 * j->depth, "");
  fprintf(j->file, "%c%s", bracket, j->depth ? "" : "\n");
  j->follows = true;
}

void json_text(json *j, const char *key, const char *text) {
  start_value(j, key);
  if (text)
    write_string(j->file, text);
  else
    fputs("null", j->file);
}

void json_number(json *j, const char *key, double value) {
  if (!isfinite(value)) {
    json_text(j, key, NULL);
    return;
  }
  start_value(j, key);
  fprintf(j->file, "%.9g", value);
}

void json_whole(json *j, const char *key, int64_t value) {
  start_value(j, key);
  fprintf(j->file, "%" PRId64, value);
}

void json_flag(json *j, const char *key, bool value) {
  start_value(j, key);
  fputs(value ? "true" : "false", j->file);
}
