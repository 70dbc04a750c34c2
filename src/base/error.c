#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char last_error[ERROR_TEXT_SIZE], next_error[ERROR_TEXT_SIZE];

void seam_explain_next_failure(const char *cause) {
  snprintf(next_error, sizeof next_error, "%s", cause ? cause : "");
}

void error_describe(const char *format, ...) {
  char text[ERROR_TEXT_SIZE] = "";
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  memcpy(last_error, next_error[0] ? next_error : text, sizeof text);
  next_error[0] = '\0';
}

const char *error_text(void) { return last_error; }
