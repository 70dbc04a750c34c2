#include "unit.h"

#include <petscsys.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define SIGNED(type) (sizeof(type) == 8 ? SEAM_I64 : SEAM_I32)
#define UNSIGNED(type) (sizeof(type) == 8 ? SEAM_U64 : SEAM_U32)

/* Families of types, by the operations that they have. */
enum { REAL = 1, COMPLEX = 2, INTEGER = 4, LOGICAL = 8, PAIR = 16, RECORD = 32, ANY = 63 };

typedef struct {
  MPI_Datatype unit;
  seam_type type;
  int family;
} element;

static const element elements[] = {
    {MPI_DOUBLE, SEAM_F64, REAL},
    {MPI_INT, SEAM_I32, INTEGER},
    {MPI_INT64_T, SEAM_I64, INTEGER},
    {MPI_FLOAT, SEAM_F32, REAL},
    {MPI_C_DOUBLE_COMPLEX, SEAM_COMPLEX_F64, COMPLEX},
    {MPI_C_FLOAT_COMPLEX, SEAM_COMPLEX_F32, COMPLEX},
    {MPI_INT32_T, SEAM_I32, INTEGER},
    {MPI_LONG, SIGNED(long), INTEGER},
    {MPI_LONG_LONG, SEAM_I64, INTEGER},
    {MPI_UNSIGNED, SEAM_U32, INTEGER},
    {MPI_UNSIGNED_LONG, UNSIGNED(long), INTEGER},
    {MPI_UNSIGNED_LONG_LONG, SEAM_U64, INTEGER},
    {MPI_UINT32_T, SEAM_U32, INTEGER},
    {MPI_UINT64_T, SEAM_U64, INTEGER},
    {MPI_SIGNED_CHAR, SEAM_I8, INTEGER},
    {MPI_INT8_T, SEAM_I8, INTEGER},
    {MPI_UNSIGNED_CHAR, SEAM_U8, INTEGER},
    {MPI_UINT8_T, SEAM_U8, INTEGER},
    {MPI_C_BOOL, SEAM_U8, LOGICAL},
    {MPI_2INT, SEAM_I32_I32, PAIR},
    {MPI_DOUBLE_INT, SEAM_F64_I32, PAIR},
    {MPI_FLOAT_INT, SEAM_F32_I32, PAIR},
    {MPI_SHORT_INT, SEAM_I16_I32, PAIR},
    {MPI_LONG_INT, sizeof(long) == 8 ? SEAM_I64_I32 : SEAM_I32_I32, PAIR},
};

static const element *find_element(MPI_Datatype unit) {
  for (size_t i = 0; i < COUNT_OF(elements); i++)
    if (elements[i].unit == unit) return &elements[i];
  return NULL;
}

/* Returns the families that have the operation: none for a user's own, or for the MPIU_SUM,
 * MPIU_MAX and MPIU_MIN that PETSc defines in quad and half precision. */
static int find_operation(MPI_Op op, seam_op *found) {
  static const struct {
    MPI_Op op;
    seam_op operation;
    int families;
  } operations[] = {
      {MPI_REPLACE, SEAM_REPLACE, ANY},
      {MPI_SUM, SEAM_SUM, REAL | COMPLEX | INTEGER},
      {MPI_MAX, SEAM_MAX, REAL | INTEGER},
      {MPI_MIN, SEAM_MIN, REAL | INTEGER},
      {MPI_PROD, SEAM_PROD, REAL | COMPLEX | INTEGER},
      {MPI_MAXLOC, SEAM_MAXLOC, PAIR},
      {MPI_MINLOC, SEAM_MINLOC, PAIR},
      {MPI_LAND, SEAM_LAND, INTEGER | LOGICAL},
      {MPI_LOR, SEAM_LOR, INTEGER | LOGICAL},
      {MPI_LXOR, SEAM_LXOR, INTEGER | LOGICAL},
      {MPI_BAND, SEAM_BAND, INTEGER},
      {MPI_BOR, SEAM_BOR, INTEGER},
      {MPI_BXOR, SEAM_BXOR, INTEGER},
  };
  for (size_t i = 0; i < COUNT_OF(operations); i++) {
    if (operations[i].op != op) continue;
    *found = operations[i].operation;
    return operations[i].families;
  }
  return 0;
}

/* Since MPI 4 a type may have large counts, which only the `_c` calls can read. */
#if MPI_VERSION >= 4
static int combiner_of(MPI_Datatype unit) {
  MPI_Count counts[4];
  int combiner = MPI_COMBINER_NAMED;
  MPI_Type_get_envelope_c(unit, &counts[0], &counts[1], &counts[2], &counts[3], &combiner);
  return combiner;
}

static int64_t read_run(MPI_Datatype unit, MPI_Datatype *inner) {
  int length = 1; /* MPI sets one of these for a contiguous type, and neither for a duplicate */
  MPI_Count large_length = 1;
  MPI_Type_get_contents_c(unit, 1, 0, 1, 1, &length, &(MPI_Aint){0}, &large_length, inner);
  return length * PetscMin(large_length, INT32_MAX);
}
#else
static int combiner_of(MPI_Datatype unit) {
  int counts[3], combiner = MPI_COMBINER_NAMED;
  MPI_Type_get_envelope(unit, &counts[0], &counts[1], &counts[2], &combiner);
  return combiner;
}

static int64_t read_run(MPI_Datatype unit, MPI_Datatype *inner) {
  int length = 1;
  MPI_Type_get_contents(unit, 1, 0, 1, &length, &(MPI_Aint){0}, inner);
  return length;
}
#endif

/* The element that `unit` is a run of, if any. */
static const element *unwrap(MPI_Datatype unit, int64_t *count) {
  const int combiner = combiner_of(unit);
  if (combiner != MPI_COMBINER_DUP && combiner != MPI_COMBINER_CONTIGUOUS) return NULL;
  MPI_Datatype inner = MPI_DATATYPE_NULL;
  *count *= read_run(unit, &inner);
  if (*count > INT32_MAX) *count = INT32_MAX; /* Seam refuses it, with the limit in its message */
  const element *e = find_element(inner);
  if (e) return e;
  e = unwrap(inner, count);
  if (combiner_of(inner) != MPI_COMBINER_NAMED) MPI_Type_free(&inner);
  return e;
}

/* Unwrapping can cost as much as a small exchange. MPI reuses a freed type's handle, so the answer
 * is kept in an attribute of the type, as a number that needs no freeing. */
static const element *recall_or_unwrap(MPI_Datatype unit, int64_t *count) {
  static int key = MPI_KEYVAL_INVALID;
  if (key == MPI_KEYVAL_INVALID)
    MPI_Type_create_keyval(MPI_TYPE_DUP_FN, MPI_TYPE_NULL_DELETE_FN, &key, NULL);
  void *kept = NULL;
  int found = 0;
  MPI_Type_get_attr(unit, key, &kept, &found);
  if (found) {
    *count = (int64_t)((uintptr_t)kept / COUNT_OF(elements));
    return &elements[(uintptr_t)kept % COUNT_OF(elements)];
  }
  const element *e = unwrap(unit, count);
  if (e && (uint64_t)*count < UINTPTR_MAX / COUNT_OF(elements))
    MPI_Type_set_attr(unit, key,
                      (void *)((uintptr_t)*count * COUNT_OF(elements) + (uintptr_t)(e - elements)));
  return e;
}

/* As PETSc does, this copies a record's whole extent, with any holes. */
static bool describe_record(MPI_Datatype unit, seam_field *field) {
  MPI_Aint lower = 0, extent = 0;
  MPI_Type_get_extent(unit, &lower, &extent);
  *field = (seam_field){.type = SEAM_OPAQUE, .size = (int32_t)extent};
  return lower == 0 && extent > 0 && extent <= SEAM_MAX_ENTRY_BYTES;
}

/* PETSc describes its quad-precision numbers to MPI as runs of doubles. Where they are its reals,
 * it reads any run of doubles that way, since MPI does not tell a copy of its datatype from
 * another. */
static bool is_quad(MPI_Datatype unit, const element *e, int64_t count) {
#if defined(PETSC_HAVE_REAL___FLOAT128) && !defined(PETSC_SKIP_REAL___FLOAT128)
  if (unit == MPIU___FLOAT128) return true;
#ifdef PETSC_HAVE_COMPLEX
  if (unit == MPIU___COMPLEX128) return true;
#endif
#endif
  (void)unit;
  return PetscDefined(USE_REAL___FLOAT128) && e->type == SEAM_F64 && count > 1;
}

bool unit_translate(MPI_Datatype unit, MPI_Op op, seam_field *field, seam_op *operation) {
  const int families = find_operation(op, operation);
  int64_t count = 1;
  const element *e = find_element(unit);
  if (!e) e = recall_or_unwrap(unit, &count);
  if (!e || count == 0 || is_quad(unit, e, count))
    return families & RECORD && describe_record(unit, field);
  /* PETSc's own pair, MPIU_2INT, is a run of two integers. */
  if (families == PAIR && count == 2 && (e->type == SEAM_I32 || e->type == SEAM_I64)) {
    *field = (seam_field){.type = e->type == SEAM_I32 ? SEAM_I32_I32 : SEAM_I64_I64};
    return true;
  }
  *field = (seam_field){.type = e->type, .components = (int32_t)count};
  return families & e->family;
}
