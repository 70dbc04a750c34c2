/* seam-scale: the messages, bytes, memory and time of patterns between nodes. */
#include "meter.h"
#include "scale.h"

#ifdef WITH_PETSC
#include "petsc_peer.h"
#endif

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_VARIANTS = 4 };

typedef struct {
  pattern_settings pattern;
  const char *options[MAX_VARIANTS], *peers, *gslib_path;
  int nvariants, calls;
  double budget;
  bool growth;
  seam_ctx *contexts[MAX_VARIANTS];
  const gslib *gslib;
} settings;

typedef struct {
  char name[32];
  plan plan;
  cost set_up, calls;
  double set_up_seconds, seconds;
  int64_t memory;
} row;

static _Noreturn void help(void) {
  job_print("Usage: mpirun -n RANKS seam-scale [PATTERN...] [OPTION...]\n\n"
            "Patterns (all by default), with their --order and --size:\n");
  for (const pattern *p = patterns; p < patterns + npatterns; p++)
    job_print("  %-10s %2.0d %4.0d  %s\n", p->name, p->order, p->size, p->help);
  job_print(
      "\nOptions:\n"
      "  --options STRING  Seam's options; repeat it to add rows\n"
      "  --gslib FILE      a shared build of gslib; the default is $GSLIB\n"
      "  --peers TEXT      only the peers with this in their name, or none\n"
      "  --mesh MESH       as for seam bench; the default has 8 elements a rank\n"
      "  --order N         the polynomial order, or a rank's cells along an axis\n"
      "  --size N          ids or doubles; for a mesh, elements a rank of a part of it\n"
      "  --calls N         that are counted (16, or 3 in the simulation)\n"
      "  --growth          in the simulation: counts all of Seam's own messages, also those\n"
      "                    within a node; keeps time roughly and destroys no plan, to be quick\n"
      "  --time SECONDS    of timing for each pattern (1); 0 times only the counted calls\n");
  job_exit(0);
}

/* Returns the index of the first pattern's name. */
static int parse_options(int argc, char **argv, settings *s) {
  static const struct option options[] = {{"options", required_argument, NULL, 'o'},
                                          {"gslib", required_argument, NULL, 'g'},
                                          {"peers", required_argument, NULL, 'r'},
                                          {"mesh", required_argument, NULL, 'm'},
                                          {"order", required_argument, NULL, 'p'},
                                          {"size", required_argument, NULL, 's'},
                                          {"calls", required_argument, NULL, 'c'},
                                          {"time", required_argument, NULL, 't'},
                                          {"growth", no_argument, NULL, 'w'},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}};
  optind = 0; /* simulated ranks share it */
  for (int option; (option = job_next_option(argc, argv, options)) != -1;) {
    switch (option) {
    case 'o':
      if (s->nvariants == MAX_VARIANTS) job_misused("more than %d --options", MAX_VARIANTS);
      s->options[s->nvariants++] = optarg;
      break;
    case 'g': s->gslib_path = optarg; break;
    case 'r': s->peers = optarg; break;
    case 'm': s->pattern.mesh = optarg; break;
    case 'p':
      s->pattern.order = (int)job_parse_integer("--order", optarg, 1, MESH_MAX_ORDER);
      break;
    case 's': s->pattern.size = (int)job_parse_integer("--size", optarg, 1, 1 << 24); break;
    case 'c': s->calls = (int)job_parse_integer("--calls", optarg, 1, 100); break;
    case 't': s->budget = job_parse_real("--time", optarg, 0, 3600); break;
    case 'w':
      if (!meter_is_simulated) job_misused("--growth needs seam-scale-simulated");
      s->growth = true;
      break;
    default: help();
    }
  }
  if (s->nvariants == 0) s->options[s->nvariants++] = "";
  return optind;
}

static const pattern *find_pattern(const char *name) {
  for (const pattern *p = patterns; p < patterns + npatterns; p++)
    if (strcasecmp(name, p->name) == 0) return p;
  job_misused("unknown pattern '%s'", name);
}

/* Counts and times `count` runs, without the messages that the measuring itself needs. */
static cost measure(const settings *s, const char *(*run)(void *), void *state, int count,
                    meter_timing timing, double *seconds) {
  const char *failure = NULL;
  MPI_Barrier(MPI_COMM_WORLD);
  meter_set_timing(s->growth ? METER_COARSE : timing);
  meter_read();
  const double start = MPI_Wtime();
  for (int i = 0; run && i < count; i++) {
    const char *cause = run(state);
    if (cause) failure = cause;
  }
  const double elapsed = MPI_Wtime() - start;
  cost spent = meter_read();
  if (s->growth) {
    spent.messages = spent.sends;
    spent.bytes = spent.sent_bytes;
  }
  meter_set_timing(METER_UNTIMED);
  job_require(!failure, "%s", failure ? failure : "");
  *seconds = job_max(elapsed) / count;
  return spent;
}

static void count_row(const settings *s, row *r) {
  plan *p = &r->plan;
  problem *data = &p->share->problem;
  r->set_up = measure(s, p->method->create, p, 1, METER_COARSE, &r->set_up_seconds);
  const cost first =
      measure(s, p->method->run, p, 1, METER_COARSE, &r->seconds); /* it may allocate buffers */
  problem_verify(data, &(contender){r->name, p->method->run, p, NULL}, 1, FIELDS_APART);
  fill_small_values(data->values, data->points.n);
  r->calls = measure(s, p->method->run, p, s->calls, METER_FINE, &r->seconds);
  r->memory = r->set_up.kept + r->set_up.shared + first.kept + first.shared + r->calls.kept +
              r->calls.shared;
}

static void print_columns(const settings *s) {
  job_print("%d ranks, %s; results verified\n", job_size(),
            s->growth ? "SIMULATED: Seam's own messages to any rank, without MPI's headers"
            : meter_is_simulated ? "SIMULATED: messages between nodes, without MPI's headers"
                                 : "messages that Open MPI writes to TCP, with its headers");
  for (int v = 0; v < s->nvariants; v++) job_print("seam#%d: options '%s'\n", v + 1, s->options[v]);
  job_print("\n%-26s|%-51s|%-51s|%s\n%-26s|%10s %21s %18s|%10s %21s %18s|%s\n", "", " one call",
            " set-up", " memory, kB", "", "", "all ranks", "worst rank", "", "all ranks",
            "worst rank", " worst rank");
  job_print("%-10s %-15s|%10s %10s %10s %9s %8s|%10s %10s %10s %9s %8s|%8s %8s\n", "pattern",
            "method", "us", "messages", "kB", "messages", "kB", "ms", "messages", "kB", "messages",
            "kB", "kept", "peak");
}

static void print_cost(double time, const cost *c, int count) {
  const double messages = (double)job_sum(c->messages), bytes = (double)job_sum(c->bytes);
  const double most_messages = job_max((double)c->messages), most_bytes = job_max((double)c->bytes);
  job_print(" %10.2f %10.1f %10.2f %9.1f %8.2f", time, messages / count, bytes / count / 1e3,
            most_messages / count, most_bytes / count / 1e3);
}

static void print_row(const char *pattern_name, const row *r, int calls) {
  job_print("%-10s %-15s", pattern_name, r->name);
  print_cost(r->seconds * 1e6, &r->calls, calls);
  print_cost(r->set_up_seconds * 1e3, &r->set_up, 1);
  const double kept = job_max((double)r->memory), peak = job_max((double)r->set_up.peak);
  job_print(meter_is_simulated ? " %8.1f %8.1f\n" : " %8.1f        -\n", kept / 1e3, peak / 1e3);
}

/* A first row for each of Seam's variants, then one for each peer that can run the pattern. */
static int prepare_rows(const settings *s, share *mine, row *rows) {
  int count = 0;
  for (int i = 0; i < s->nvariants + nmethods - 1; i++) {
    const bool seam = i < s->nvariants;
    const method *m = seam ? methods : &methods[i - s->nvariants + 1];
    row *r = &rows[count];
    *r = (row){.plan = {m, mine, seam ? s->contexts[i] : NULL, .gslib.library = s->gslib}};
    (void)snprintf(r->name, sizeof r->name, seam ? "%s#%d" : "%s", m->name, i + 1);
    count += (seam || strstr(m->name, s->peers)) && m->prepare(&r->plan);
  }
  return count;
}

static void time_in_turns(const settings *s, problem *data, row *rows, int count) {
  contender contenders[MAX_CONTENDERS];
  double seconds[MAX_CONTENDERS];
  for (int i = 0; i < count; i++)
    contenders[i] = (contender){rows[i].name, rows[i].plan.method->run, &rows[i].plan, NULL};
  const workload work = problem_workload(data);
  time_contenders(&work, count, contenders, s->budget, seconds);
  for (int i = 0; i < count; i++) rows[i].seconds = seconds[i];
}

/* Against the fastest of the peers that have `word` in their name. */
static void print_ratio(const row *rows, int count, const char *word, const char *what,
                        double target) {
  const row *best = NULL;
  for (const row *r = rows; r < rows + count; r++)
    if (!r->plan.ctx && strstr(r->name, word) && (!best || r->seconds < best->seconds)) best = r;
  if (!best) return;
  const double ratio = best->seconds / rows[0].seconds;
  job_print("%10s seam#1 has %.2f times the speed of %s, %s (target %.1f: %s)\n", "", ratio, what,
            best->name, target, ratio >= target ? "met" : "MISSED");
}

static void run_pattern(const settings *s, const pattern *p) {
  share mine = distribute(p, s->pattern);
  row rows[MAX_CONTENDERS];
  const int count = prepare_rows(s, &mine, rows);
  for (int i = 0; i < count; i++) count_row(s, &rows[i]);
  if (s->budget > 0) time_in_turns(s, &mine.problem, rows, count);
  for (int i = 0; i < count; i++) {
    print_row(p->name, &rows[i], s->calls);
    if (rows[i].plan.method->destroy && !s->growth) rows[i].plan.method->destroy(&rows[i].plan);
  }
  print_ratio(rows, count, "", "the best peer", 0.9);
  if (strcmp(p->name, "halo") == 0) print_ratio(rows, count, "gslib", "gslib's best", 3);
  share_free(&mine);
}

typedef struct {
  const char *options;
  seam_ctx **ctx;
} context_call;

static const char *create_context(void *state) {
  context_call *call = state;
  return failure_of(seam_ctx_create(MPI_COMM_WORLD, call->options, call->ctx));
}

static void create_contexts(settings *s) {
  for (int v = 0; v < s->nvariants; v++) {
    row r = {0};
    (void)snprintf(r.name, sizeof r.name, "seam#%d", v + 1);
    r.set_up = measure(s, create_context, &(context_call){s->options[v], &s->contexts[v]}, 1,
                       METER_COARSE, &r.set_up_seconds);
    r.memory = r.set_up.kept + r.set_up.shared;
    print_row("context", &r, 1);
  }
}

static const gslib *find_gslib(const char *path) {
#ifdef WITH_LINKED_GSLIB
  Dl_info program; /* this rank's copy of it */
  if (dladdr(patterns, &program)) return gslib_load(program.dli_fname);
#endif
  return path && *path && !meter_is_simulated ? gslib_load(path) : NULL;
}

int main(int argc, char **argv) {
  job_start("seam-scale", &argc, &argv);
  meter_start();
  meter_set_timing(METER_UNTIMED);
  settings s = {.peers = "",
                .gslib_path = getenv("GSLIB"),
                .calls = meter_is_simulated ? 3 : 16,
                .budget = meter_is_simulated ? 0 : 1};
  const int first = parse_options(argc, argv, &s);
  for (int i = first; i < argc; i++) find_pattern(argv[i]);
  s.gslib = find_gslib(s.gslib_path);
#ifdef WITH_PETSC
  petsc_start();
#endif
  print_columns(&s);
  create_contexts(&s);
  for (int i = first; i < argc; i++) run_pattern(&s, find_pattern(argv[i]));
  for (int i = 0; first == argc && i < npatterns; i++) run_pattern(&s, &patterns[i]);
  for (int v = 0; v < s.nvariants; v++) job_require_seam(seam_ctx_destroy(&s.contexts[v]));
#ifdef WITH_PETSC
  petsc_finish();
#endif
  job_exit(0);
}
