/* A circular, doubly linked list whose nodes lie inside its items. */
#ifndef SEAM_BASE_LIST_H
#define SEAM_BASE_LIST_H

#include <stdbool.h>
#include <stddef.h>

/* A node that is in no list is zeroed, and so is a list that has never had one. */
typedef struct list {
  struct list *next, *previous;
} list;

#define ITEM_OF(node, type, member) ((type *)(void *)((char *)(node)-offsetof(type, member)))

/* NULL after the last. */
static inline list *list_next(const list *l, const list *node) {
  return node->next == l ? NULL : node->next;
}

/* NULL if the list is empty. */
static inline list *list_first(const list *l) { return list_next(l, l); }

static inline bool is_listed(const list *node) { return node->next; }

static inline void list_append(list *l, list *node) {
  *node = (list){l, l->previous ? l->previous : l};
  node->previous->next = l->previous = node;
}

/* Does nothing if the node is in no list. */
static inline void list_remove(list *node) {
  if (!is_listed(node)) return;
  node->previous->next = node->next;
  node->next->previous = node->previous;
  *node = (list){0};
}

#endif
