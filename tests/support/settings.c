#include "settings.h"

#include "harness.h"

static setting settings[SCOPES][MAX_SETTINGS];
static int counts[SCOPES];
static seam_ctx *contexts[4]; /* by ranks_per_node */
static const setting *current;

const char *tested_device(void) { return getenv("SEAM_TEST_DEVICE"); }

static seam_ctx *context(int ranks_per_node, const char *options) {
  char with_device[64];
  if (tested_device()) {
    (void)snprintf(with_device, sizeof with_device, "device=%s", tested_device());
    options = with_device;
  }
  if (!contexts[ranks_per_node])
    assert_ok(seam_ctx_create(MPI_COMM_WORLD, options, &contexts[ranks_per_node]));
  if (tested_device()) oracle_use_device(contexts[ranks_per_node]);
  return contexts[ranks_per_node];
}

seam_ctx *default_context(void) { return context(0, NULL); }

const setting *nth_setting(scope in_scope, int n) {
  assert_true(counts[in_scope] > 0);
  setting *s = n < counts[in_scope] ? &settings[in_scope][n] : NULL;
  current = s;
  if (s) s->ctx = context(s->ranks_per_node, s->context_options);
  return s;
}

int count_of_settings(scope in_scope) { return counts[in_scope]; }

void release_settings(void) {
  oracle_use_device(NULL);
  current = NULL;
  for (int i = 0; i < COUNT(contexts); i++)
    if (contexts[i]) assert_ok(seam_ctx_destroy(&contexts[i]));
}

const char *current_setting(void) {
  static char text[192];
  if (!current) return "";
  (void)snprintf(text, sizeof text, "%s %s", current->options, current->context_options);
  return text;
}

static void add(scope to, const char *transport, const char *isa, int ranks_per_node,
                const char *more) {
  assert_true(counts[to] < MAX_SETTINGS);
  setting *s = &settings[to][counts[to]++];
  s->ranks_per_node = ranks_per_node;
  (void)snprintf(s->transport, sizeof s->transport, "%s", transport);
  (void)snprintf(s->isa, sizeof s->isa, "%s", isa);
  (void)snprintf(s->options, sizeof s->options, "transport=%s isa=%s%s", transport, isa, more);
  if (ranks_per_node)
    (void)snprintf(s->context_options, sizeof s->context_options, "ranks_per_node=%d",
                   ranks_per_node);
}

/* Lists the names that can run, and returns their number. */
static int usable(seam_topic topic, const char **names) {
  const seam_feature *features;
  int count, found = 0;
  assert_ok(seam_ctx_features(default_context(), topic, &count, &features));
  assert_true(count <= MAX_SETTINGS);
  for (const seam_feature *f = features; f < features + count; f++) {
    if (strcmp(f->name, "auto") == 0) continue;
    if (f->reason)
      print_message("[  SKIPPED ] %s: %s\n", f->name, f->reason);
    else
      print_message("[ COVERING ] %s\n", names[found++] = f->name);
  }
  return found;
}

static void add_device_variant(const char *transport, const char *variant) {
  for (scope s = 0; s < SCOPES; s++) {
    add(s, transport, "generic", 0, variant);
    setting *added = &settings[s][counts[s] - 1];
    (void)snprintf(added->context_options, sizeof added->context_options, "device=%s",
                   tested_device());
  }
}

/* A device's work is the same over every host transport, as `seam check` shows. */
static void add_device_settings(const char *transport) {
  if (!transport) transport = world_size % 2 ? "shm" : "mpi";
  add_device_variant(transport, "");
  if (strcmp(transport, "device-mpi") == 0) add_device_variant(transport, " per_peer=both");
  if (strcmp(transport, "nvshmem") == 0) add_device_variant(transport, " nvshmem_sync=barrier");
  if (strcmp(transport, "ipc") == 0 && world_size > 2)
    add_device_variant(transport, " ranks_per_node=2");
}

static void add_variant(const char *name, int ranks_per_node, const char *variant,
                        bool self_checking) {
  char checked[64];
  (void)snprintf(checked, sizeof checked, "%s%s", variant, self_checking ? "" : " check=on");
  add(EVERY_VARIANT, name, "auto", ranks_per_node, variant);
  add(CHECKED_VARIANTS, name, "auto", ranks_per_node, checked);
  if (self_checking) add(SELF_CHECKING_VARIANTS, name, "auto", ranks_per_node, variant);
}

static void add_further_variant(const char *name, int ranks_per_node, const char *variant,
                                bool self_checking) {
  add(EVERYTHING, name, "auto", ranks_per_node, variant);
  add_variant(name, ranks_per_node, variant, self_checking);
}

static void add_transport(const char *name, int nisas, const char **isas) {
  const int node_sizes[] = {0, world_size > 2 ? 2 : 1};
  const bool plain = strcmp(name, "mpi") == 0 || strcmp(name, "shm") == 0;
  const bool minds_nodes = strcmp(name, "shm") == 0 || strcmp(name, "rma") == 0;
  if (strcmp(name, "node") == 0) {
    add_further_variant(name, world_size > 6 ? 3 : node_sizes[1], "", true);
    return;
  }
  for (int k = 0; k < (minds_nodes && world_size > 1 ? 2 : 1); k++) {
    if (plain) {
      for (int i = 0; i < nisas; i++) add(EVERYTHING, name, isas[i], node_sizes[k], "");
      add_variant(name, node_sizes[k], "", true);
      add(PLAIN_VARIANTS, name, "auto", node_sizes[k], "");
    } else {
      add_further_variant(name, node_sizes[k], "", true);
    }
  }
  /* Few ranks then take the path of ids on many, beside an ordinary halo. */
  if (strcmp(name, "shm") == 0 && world_size > 2)
    add_further_variant(name, 2, " crowded_above=2", true);
  if (strcmp(name, "caf") != 0) return;
  add_further_variant(name, 0, " caf_signal=events", true);
  add_further_variant(name, 0, " caf_signal=sync", false);
}

void find_settings(void) {
  if (tested_device()) {
    add_device_settings(getenv("SEAM_TEST_TRANSPORTS"));
    return;
  }
  const char *transports[MAX_SETTINGS], *isas[MAX_SETTINGS], *only = getenv("SEAM_TEST_TRANSPORTS");
  int ntransports = usable(SEAM_TRANSPORTS, transports), nisas = usable(SEAM_ISAS, isas);
  if (only) {
    static char names[128];
    (void)snprintf(names, sizeof names, "%s", only);
    print_message("[ COVERING ] only %s\n", names);
    ntransports = 0;
    for (char *rest = names; rest;) transports[ntransports++] = strsep(&rest, ",");
    nisas = 1;
  }
  for (int i = 0; i < nisas; i++) add(EVERY_ISA, "auto", isas[i], 0, "");
  for (int t = 0; t < ntransports; t++) add_transport(transports[t], nisas, isas);
  if (counts[PLAIN_VARIANTS] == 0) add(PLAIN_VARIANTS, "mpi", "auto", 0, "");
  release_settings();
}
