/* The forms: the shapes of step that a tuned kernel may have code for. A kernel has those of its
 * level, and of the levels before it. It runs other steps by their general form, which has ANY
 * number of columns or length of rows. */
#ifndef SEAM_KERNEL_FORMS_H
#define SEAM_KERNEL_FORMS_H

enum { LEVEL_NONE, LEVEL_COMMON, LEVEL_ALL, LEVEL_INVARIANT };
enum { ANY = 99 };

/* Kinds and modes are in map.h. The further arguments are passed on to X. */
/* clang-format off */
#define FOR_EACH_FORM(X, ...)                                                                      \
  /* kind        mode    sources entries length level */                                           \
  /* Copies: packing, broadcasting, and filling flagged entries. */                                \
  X(NEXT_ENTRY,  ASSIGN, 1,      1,      ANY,   COMMON,    __VA_ARGS__)                            \
  X(ALIGNED,     ASSIGN, 1,      1,      ANY,   COMMON,    __VA_ARGS__)                            \
  X(STRIDED,     ASSIGN, 1,      1,      ANY,   COMMON,    __VA_ARGS__)                            \
  X(LIST,        ASSIGN, 1,      1,      ANY,   COMMON,    __VA_ARGS__)                            \
  X(SWEPT,       ASSIGN, 1,      1,      ANY,   COMMON,    __VA_ARGS__)                            \
  X(SWEPT,       ASSIGN, 1,      2,      ANY,   COMMON,    __VA_ARGS__)                            \
  X(SWEPT,       ASSIGN, 1,      3,      ANY,   COMMON,    __VA_ARGS__)                            \
  X(SWEPT,       ASSIGN, 1,      5,      ANY,   COMMON,    __VA_ARGS__)                            \
  X(SWEPT,       ASSIGN, 1,      7,      ANY,   COMMON,    __VA_ARGS__)                            \
  /* Packing partial results, and folding flagged entries into their owner. */                     \
  X(NEXT_ENTRY,  ASSIGN, 2,      1,      ANY,   COMMON,    __VA_ARGS__)                            \
  X(NEXT_ENTRY,  ASSIGN, 3,      1,      ANY,   COMMON,    __VA_ARGS__)                            \
  X(NEXT_ENTRY,  ASSIGN, 4,      1,      ANY,   COMMON,    __VA_ARGS__)                            \
  X(SWEPT,       ASSIGN, 2,      1,      ANY,   COMMON,    __VA_ARGS__)                            \
  X(SWEPT,       ASSIGN, 3,      1,      ANY,   ALL,       __VA_ARGS__)                            \
  X(SWEPT,       ASSIGN, 4,      1,      ANY,   ALL,       __VA_ARGS__)                            \
  X(SWEPT,       ASSIGN, 6,      1,      ANY,   ALL,       __VA_ARGS__)                            \
  X(SWEPT,       ASSIGN, 8,      1,      ANY,   ALL,       __VA_ARGS__)                            \
  X(LIST,        ASSIGN, ANY,    ANY,    ANY,   COMMON,    __VA_ARGS__)                            \
  /* Unpacking, and reducing in a forest. */                                                       \
  X(NEXT_SOURCE, MERGE,  1,      1,      ANY,   COMMON,    __VA_ARGS__)                            \
  X(NEXT_SOURCE, MERGE,  1,      2,      ANY,   COMMON,    __VA_ARGS__)                            \
  X(NEXT_SOURCE, MERGE,  1,      4,      ANY,   COMMON,    __VA_ARGS__)                            \
  X(NEXT_ENTRY,  MERGE,  1,      1,      ANY,   COMMON,    __VA_ARGS__)                            \
  X(ALIGNED,     MERGE,  1,      1,      ANY,   COMMON,    __VA_ARGS__)                            \
  X(STRIDED,     MERGE,  1,      1,      ANY,   COMMON,    __VA_ARGS__)                            \
  X(LIST,        MERGE,  1,      1,      ANY,   COMMON,    __VA_ARGS__)                            \
  X(LIST,        MERGE,  2,      1,      ANY,   ALL,       __VA_ARGS__)                            \
  X(LIST,        MERGE,  3,      1,      ANY,   COMMON,    __VA_ARGS__)                            \
  X(LIST,        MERGE,  4,      1,      ANY,   ALL,       __VA_ARGS__)                            \
  X(LIST,        MERGE,  6,      1,      ANY,   ALL,       __VA_ARGS__)                            \
  X(LIST,        MERGE,  8,      1,      ANY,   ALL,       __VA_ARGS__)                            \
  X(LIST,        MERGE,  2,      2,      ANY,   INVARIANT, __VA_ARGS__)                            \
  X(LIST,        MERGE,  4,      4,      ANY,   INVARIANT, __VA_ARGS__)                            \
  X(LIST,        MERGE,  ANY,    ANY,    ANY,   COMMON,    __VA_ARGS__)                            \
  /* A rank's own copies: the elements' faces and edges, and then single points. */                \
  X(ALIGNED,     MERGE,  0,      2,      ANY,   COMMON,    __VA_ARGS__)                            \
  X(HALF,        MERGE,  0,      2,      ANY,   COMMON,    __VA_ARGS__)                            \
  X(STRIDED,     MERGE,  0,      2,      ANY,   COMMON,    __VA_ARGS__)                            \
  X(STRIDED,     MERGE,  0,      3,      ANY,   COMMON,    __VA_ARGS__)                            \
  X(ALIGNED,     MERGE,  0,      4,      ANY,   COMMON,    __VA_ARGS__)                            \
  X(STRIDED,     MERGE,  0,      4,      ANY,   COMMON,    __VA_ARGS__)                            \
  X(SWEPT,       MERGE,  0,      2,      ANY,   COMMON,    __VA_ARGS__)                            \
  X(SWEPT,       MERGE,  0,      3,      ANY,   ALL,       __VA_ARGS__)                            \
  X(SWEPT,       MERGE,  0,      4,      ANY,   COMMON,    __VA_ARGS__)                            \
  X(SWEPT,       MERGE,  0,      5,      ANY,   ALL,       __VA_ARGS__)                            \
  X(SWEPT,       MERGE,  0,      6,      ANY,   ALL,       __VA_ARGS__)                            \
  X(SWEPT,       MERGE,  0,      8,      ANY,   COMMON,    __VA_ARGS__)                            \
  X(SWEPT,       MERGE,  0,      10,     ANY,   ALL,       __VA_ARGS__)                            \
  X(SWEPT,       MERGE,  0,      12,     ANY,   ALL,       __VA_ARGS__)                            \
  X(LIST,        MERGE,  0,      ANY,    ANY,   COMMON,    __VA_ARGS__)

/* Faces and edges again, with rows of a constant length, which is the polynomial order less one.
 * These have levels of their own: a few orders' faces, most orders' faces, and their edges too. */
enum { LEVEL_FEW = 1, LEVEL_MOST, LEVEL_EDGES };
#define FACE_FORMS(X, ...)                                                                         \
  X(ALIGNED, MERGE, 0, 2, __VA_ARGS__) X(HALF, MERGE, 0, 2, __VA_ARGS__)                           \
  X(STRIDED, MERGE, 0, 2, __VA_ARGS__)
#define FACE_AND_EDGE_FORMS(X, length, level, ...)                                                 \
  FACE_FORMS(X, length, level, __VA_ARGS__) X(STRIDED, MERGE, 0, 3, length, EDGES, __VA_ARGS__)    \
  X(ALIGNED, MERGE, 0, 4, length, EDGES, __VA_ARGS__)                                              \
  X(STRIDED, MERGE, 0, 4, length, EDGES, __VA_ARGS__)
#define FOR_EACH_ORDER_FORM(X, ...)                                                                \
  FACE_FORMS(X, 2, FEW, __VA_ARGS__)           FACE_FORMS(X, 3, MOST, __VA_ARGS__)                 \
  FACE_AND_EDGE_FORMS(X, 4, FEW, __VA_ARGS__)  FACE_AND_EDGE_FORMS(X, 5, MOST, __VA_ARGS__)        \
  FACE_AND_EDGE_FORMS(X, 6, FEW, __VA_ARGS__)  FACE_AND_EDGE_FORMS(X, 7, MOST, __VA_ARGS__)        \
  FACE_AND_EDGE_FORMS(X, 8, MOST, __VA_ARGS__) FACE_AND_EDGE_FORMS(X, 9, MOST, __VA_ARGS__)        \
  FACE_AND_EDGE_FORMS(X, 10, MOST, __VA_ARGS__)

#define FORM_ENUMERATOR(kind, mode, sources, entries, length, ...)                                 \
  FORM_##kind##_##mode##_##sources##_##entries##_##length,
typedef enum {
  FORM_NONE, FOR_EACH_FORM(FORM_ENUMERATOR, ) FOR_EACH_ORDER_FORM(FORM_ENUMERATOR, ) FORM_COUNT
} fold_form;
/* clang-format on */

#endif
