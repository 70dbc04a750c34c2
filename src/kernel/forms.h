/* The forms: the shapes of step that a tuned kernel may have code for. */
#ifndef SEAM_KERNEL_FORMS_H
#define SEAM_KERNEL_FORMS_H

/* Which forms a tuned kernel has: those of a level, and of the levels before it. A list that
 * it has no form for goes to its form for MANY. */
enum { TUNE_NONE, TUNE_COMMON, TUNE_ALL, TUNE_INVARIANT };

enum { ANY = 99 }; /* number of sources or entries */

/* Kinds and modes are in map.h. The further arguments are passed on to X. */
/* clang-format off */
#define FOR_EACH_FORM(X, ...)                                                                      \
  /* kind        mode    sources entries level */                                                  \
  /* Copies: packing, broadcasting, and filling flagged entries. */                                \
  X(NEXT_ENTRY,  ASSIGN, 1,      1,      COMMON,    __VA_ARGS__)                                   \
  X(RUNS,        ASSIGN, 1,      1,      COMMON,    __VA_ARGS__)                                   \
  X(LIST,        ASSIGN, 1,      1,      COMMON,    __VA_ARGS__)                                   \
  X(SWEPT,       ASSIGN, 1,      1,      COMMON,    __VA_ARGS__)                                   \
  X(SWEPT,       ASSIGN, 1,      2,      COMMON,    __VA_ARGS__)                                   \
  X(SWEPT,       ASSIGN, 1,      3,      COMMON,    __VA_ARGS__)                                   \
  X(SWEPT,       ASSIGN, 1,      5,      COMMON,    __VA_ARGS__)                                   \
  X(SWEPT,       ASSIGN, 1,      7,      COMMON,    __VA_ARGS__)                                   \
  /* Packing partial results, and folding flagged entries into their owner. */                     \
  X(NEXT_ENTRY,  ASSIGN, 2,      1,      COMMON,    __VA_ARGS__)                                   \
  X(NEXT_ENTRY,  ASSIGN, 3,      1,      COMMON,    __VA_ARGS__)                                   \
  X(NEXT_ENTRY,  ASSIGN, 4,      1,      COMMON,    __VA_ARGS__)                                   \
  X(SWEPT,       ASSIGN, 2,      1,      COMMON,    __VA_ARGS__)                                   \
  X(SWEPT,       ASSIGN, 3,      1,      ALL,       __VA_ARGS__)                                   \
  X(SWEPT,       ASSIGN, 4,      1,      ALL,       __VA_ARGS__)                                   \
  X(SWEPT,       ASSIGN, 6,      1,      ALL,       __VA_ARGS__)                                   \
  X(SWEPT,       ASSIGN, 8,      1,      ALL,       __VA_ARGS__)                                   \
  X(MANY,        ASSIGN, ANY,    ANY,    COMMON,    __VA_ARGS__)                                   \
  /* Unpacking, and reducing in a forest. */                                                       \
  X(NEXT_SOURCE, MERGE,  1,      1,      COMMON,    __VA_ARGS__)                                   \
  X(NEXT_SOURCE, MERGE,  1,      2,      COMMON,    __VA_ARGS__)                                   \
  X(NEXT_SOURCE, MERGE,  1,      4,      COMMON,    __VA_ARGS__)                                   \
  X(NEXT_ENTRY,  MERGE,  1,      1,      COMMON,    __VA_ARGS__)                                   \
  X(RUNS,        MERGE,  1,      1,      COMMON,    __VA_ARGS__)                                   \
  X(LIST,        MERGE,  1,      1,      COMMON,    __VA_ARGS__)                                   \
  X(LIST,        MERGE,  2,      1,      ALL,       __VA_ARGS__)                                   \
  X(LIST,        MERGE,  3,      1,      COMMON,    __VA_ARGS__)                                   \
  X(LIST,        MERGE,  4,      1,      ALL,       __VA_ARGS__)                                   \
  X(LIST,        MERGE,  6,      1,      ALL,       __VA_ARGS__)                                   \
  X(LIST,        MERGE,  8,      1,      ALL,       __VA_ARGS__)                                   \
  X(LIST,        MERGE,  2,      2,      INVARIANT, __VA_ARGS__)                                   \
  X(LIST,        MERGE,  4,      4,      INVARIANT, __VA_ARGS__)                                   \
  X(MANY,        MERGE,  ANY,    ANY,    COMMON,    __VA_ARGS__)                                   \
  /* A rank's own copies: the elements' faces and edges, and then single points. */                \
  X(ALIGNED,     MERGE,  0,      2,      COMMON,    __VA_ARGS__)                                   \
  X(HALF,        MERGE,  0,      2,      COMMON,    __VA_ARGS__)                                   \
  X(STRIDED,     MERGE,  0,      2,      COMMON,    __VA_ARGS__)                                   \
  X(STRIDED,     MERGE,  0,      3,      COMMON,    __VA_ARGS__)                                   \
  X(ALIGNED,     MERGE,  0,      4,      COMMON,    __VA_ARGS__)                                   \
  X(STRIDED,     MERGE,  0,      4,      COMMON,    __VA_ARGS__)                                   \
  X(SWEPT,       MERGE,  0,      2,      COMMON,    __VA_ARGS__)                                   \
  X(SWEPT,       MERGE,  0,      3,      ALL,       __VA_ARGS__)                                   \
  X(SWEPT,       MERGE,  0,      4,      COMMON,    __VA_ARGS__)                                   \
  X(SWEPT,       MERGE,  0,      5,      ALL,       __VA_ARGS__)                                   \
  X(SWEPT,       MERGE,  0,      6,      ALL,       __VA_ARGS__)                                   \
  X(SWEPT,       MERGE,  0,      8,      COMMON,    __VA_ARGS__)                                   \
  X(SWEPT,       MERGE,  0,      10,     ALL,       __VA_ARGS__)                                   \
  X(SWEPT,       MERGE,  0,      12,     ALL,       __VA_ARGS__)                                   \
  X(MANY,        MERGE,  0,      ANY,    COMMON,    __VA_ARGS__)
/* clang-format on */

#define FORM_ENUMERATOR(kind, mode, sources, entries, ...)                                         \
  FORM_##kind##_##mode##_##sources##_##entries,
typedef enum { FORM_GENERAL, FOR_EACH_FORM(FORM_ENUMERATOR, ) FORM_COUNT } fold_form;

#endif
