/* Vendor libraries, loaded at run time so that one build runs with or without them. */
#ifndef SEAM_DEVICE_LIBRARY_H
#define SEAM_DEVICE_LIBRARY_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

enum { REASON_SIZE = 256 };

/* The path of `name` in the folder of the file that holds an address. Just `name` for NULL. */
void path_beside(const void *address, const char *name, char path[PATH_MAX]);

/* Both lists end with NULL. Opens the file that the program has loaded already, else the first that
 * the loader finds or that lies where toolkits, conda and pip put their libraries. Then fills
 * `functions`, a struct with one pointer for each symbol. The library stays loaded. Returns false
 * with the `reason`. */
bool library_load(const char *const *files, const char *const *symbols, void *functions,
                  char reason[REASON_SIZE]);

/* Whether the process has loaded one of the files. */
bool library_is_loaded(const char *const *files);

/* Loads a file from the folder of the library that holds `function`, else from the loader's path.
 */
bool library_load_beside(const void *function, const char *file, char reason[REASON_SIZE]);

/* For lists of X(result, symbol, parameters): the struct's members, and their symbols. */
/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define LIBRARY_MEMBER(result, symbol, parameters) result(*symbol) parameters;
#define LIBRARY_SYMBOL(result, symbol, parameters) #symbol,
#define NAMES(...) ((const char *const[]){__VA_ARGS__ NULL})

#endif
