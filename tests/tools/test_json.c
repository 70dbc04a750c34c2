/* The command's JSON writer. */
#include "json.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#define BAD "\\ufffd"

static char written[256];

static json start(void) { return (json){.file = fmemopen(written, sizeof written, "w")}; }

static void assert_written(json *j, const char *expected) {
  assert_int_equal(fclose(j->file), 0);
  assert_string_equal(written, expected);
}

static void any_bytes_become_valid_text(void **state) {
  (void)state;
  static const char *const cases[][2] = {
      {"a\"b\\c\n\x1f", "\"a\\\"b\\\\c\\u000a\\u001f\""},
      {"é€\xf4\x8f\xbf\xbf", "\"é€\xf4\x8f\xbf\xbf\""},
      {"caf\xe9.nmsh", "\"caf" BAD ".nmsh\""},                 /* Latin-1 */
      {"\xe2\x82", "\"" BAD BAD "\""},                         /* cut short */
      {"\xc0\xaf\xe0\x9f\xbf", "\"" BAD BAD BAD BAD BAD "\""}, /* overlong */
      {"\xed\xa0\x80", "\"" BAD BAD BAD "\""},                 /* a surrogate */
      {"\xf4\x90\x80\x80", "\"" BAD BAD BAD BAD "\""},         /* past U+10FFFF */
      {NULL, "null"}};
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
    json j = start();
    json_text(&j, NULL, cases[i][0]);
    assert_written(&j, cases[i][1]);
  }
}

static void values_nest_and_non_finite_numbers_become_null(void **state) {
  (void)state;
  json j = start();
  json_open(&j, NULL, '{');
  json_open(&j, "none", '[');
  json_close(&j, ']');
  json_open(&j, "some", '[');
  json_number(&j, NULL, NAN);
  json_number(&j, NULL, -INFINITY);
  json_number(&j, NULL, 2.5e-7);
  json_whole(&j, NULL, INT64_MAX);
  json_close(&j, ']');
  json_flag(&j, "ok", false);
  json_close(&j, '}');
  assert_written(&j, "{\n  \"none\": [],\n  \"some\": [\n    null,\n    null,\n    2.5e-07,\n"
                     "    9223372036854775807\n  ],\n  \"ok\": false\n}\n");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(any_bytes_become_valid_text),
      cmocka_unit_test(values_nest_and_non_finite_numbers_become_null),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
