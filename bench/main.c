/* seam-compare: Seam beside PetscSF and gslib. */
#include "bench.h"
#include "chart.h"
#include "petsc_peer.h"

#include <stdlib.h>
#include <string.h>

static const struct {
  const char *name;
  void (*run)(const settings *s);
  const char *help;
} benchmarks[] = {
    {"sum", bench_sum, "an f64 gather-scatter, against PetscSF, gslib and the floor"},
    {"fields", bench_fields, "three fused fields, against gs_many, gs_vec and single calls"},
    {"invariant", bench_invariant, "SEAM_SUM_INVARIANT, against the plain sum"},
    {"features", bench_features, "other types, operations, layouts and ids, against the peers"},
    {"streaming", bench_streaming, "what an exchange adds to an operator, with seam_gs_advance"},
    {"tune", bench_tune, "the tuner's choice, against every forced transport"},
    {"transports", bench_transports,
     "each transport, against gslib's pairwise and crystal methods"},
    {"setup", bench_setup, "the time and memory of seam_gs_create, against gslib's"},
    {"forest", bench_forest, "a broadcast and a reduction, against PetscSF"},
    {"forest-setup", bench_forest_setup, "the same with creating and destroying the forest"},
    {"drop-in", bench_drop_in, "gs through libseam_gslib, against gslib"},
    {"drop-in-3", bench_drop_in_fields, "the same for gs_many and gs_vec, on three fields"},
    {"plug-in", bench_plug_in, "PetscSFBcast and PetscSFReduce, type seam against basic"},
};

static _Noreturn void help(void) {
  job_print("Usage: [mpirun -n 2] seam-compare BENCHMARK [MESH... | GRAPH...] [OPTION...]\n\n"
            "Benchmarks:\n");
  for (int i = 0; i < COUNT(benchmarks); i++)
    job_print("  %-13s %s\n", benchmarks[i].name, benchmarks[i].help);
  job_print("\nMeshes (a kind alone runs at each --size, and a folder means its mesh files):\n%s"
            "\nGraphs:\n%s\nOptions (a LIST is like 1,3,5-7 or 1e4,1e6):\n"
            "  --gslib FILE       a shared build of gslib; the default is $GSLIB\n"
            "  --also MESH        run this after the default or named meshes\n"
            "  --order LIST       polynomial orders\n"
            "  --size LIST        values on all ranks (0: a dozen elements), or leaves on each\n"
            "  --components LIST  of a forest's entries\n"
            "  --feature TEXT     only the features with this in their name\n"
            "  --options STRING   Seam's options; for sum and forest, repeat it to add columns\n"
            "  --chart FILE       draw the first ratio of each case against its size, as SVG\n"
            "  --aligned          start a mesh's values on a cache line, not where malloc does\n"
            "  --sparse           for setup, replace the mesh's ids by random ones of 63 bits\n"
            "  --time SECONDS     of timing for each case (0.25)\n"
            "  --quick            fewer cases, and 0.05 seconds each\n",
            MESH_SPEC_HELP, GRAPH_HELP);
  job_exit(0);
}

static void add_name(name_list *list, const char *name, int most, const char *what) {
  if (list->count == most) job_misused("more than %d %s", most, what);
  list->item[list->count++] = name;
}

static void add_numbers(number_list *list, const char *name, char *text, int64_t least,
                        int64_t most) {
  for (char *item; (item = strsep(&text, ","));) {
    int64_t first = job_parse_integer(name, strsep(&item, "-"), least, most);
    int64_t last = item ? job_parse_integer(name, item, first, most) : first;
    if (last - first >= MAX_ITEMS - list->count)
      job_misused("%s takes at most %d values", name, MAX_ITEMS);
    while (first <= last) list->item[list->count++] = first++;
  }
}

/* Returns the path of gslib, or NULL. */
static const char *parse_options(int argc, char **argv, settings *s) {
  static const struct option options[] = {{"gslib", required_argument, NULL, 'g'},
                                          {"also", required_argument, NULL, 'a'},
                                          {"order", required_argument, NULL, 'p'},
                                          {"size", required_argument, NULL, 's'},
                                          {"components", required_argument, NULL, 'c'},
                                          {"feature", required_argument, NULL, 'f'},
                                          {"options", required_argument, NULL, 'o'},
                                          {"chart", required_argument, NULL, 'd'},
                                          {"aligned", no_argument, NULL, 'l'},
                                          {"sparse", no_argument, NULL, 'r'},
                                          {"time", required_argument, NULL, 't'},
                                          {"quick", no_argument, NULL, 'q'},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}};
  const char *gslib_path = getenv("GSLIB");
  for (int option; (option = job_next_option(argc, argv, options)) != -1;) {
    switch (option) {
    case 'g': gslib_path = optarg; break;
    case 'a': add_name(&s->extra, optarg, MAX_ITEMS, "meshes"); break;
    case 'p': add_numbers(&s->orders, "--order", optarg, 1, MESH_MAX_ORDER); break;
    case 's': add_numbers(&s->sizes, "--size", optarg, 0, 1 << 28); break;
    case 'c': add_numbers(&s->components, "--components", optarg, 1, 1024); break;
    case 'o': add_name(&s->options, optarg, MAX_VARIANTS, "--options"); break;
    case 'f': s->feature = optarg; break;
    case 'd': chart_open(optarg); break;
    case 'l': s->aligned = true; break;
    case 'r': s->sparse = true; break;
    case 't': s->budget = job_parse_real("--time", optarg, 0.001, 3600); break;
    case 'q': s->quick = true; break;
    default: help();
    }
  }
  if (s->budget == 0) s->budget = s->quick ? 0.05 : 0.25;
  if (s->options.count == 0) s->options = (name_list){1, {""}};
  return gslib_path && *gslib_path ? gslib_path : NULL;
}

int main(int argc, char **argv) {
  job_start("seam-compare", &argc, &argv);
  static settings s;
  const char *gslib_path = parse_options(argc, argv, &s);
  if (optind == argc) job_misused("name a benchmark");
  int chosen = 0;
  while (strcmp(argv[optind], benchmarks[chosen].name) != 0)
    if (++chosen == COUNT(benchmarks)) job_misused("unknown benchmark '%s'", argv[optind]);
  while (++optind < argc) add_name(&s.cases, argv[optind], MAX_ITEMS, "cases");

  job_print("%s on %d rank%s: medians of the slowest rank, results verified\n",
            benchmarks[chosen].name, job_size(), job_size() == 1 ? "" : "s");
  for (int v = 0; v < s.options.count; v++) {
    job_require_seam(seam_ctx_create(MPI_COMM_WORLD, s.options.item[v], &s.contexts[v]));
    job_print("%s %s, options '%s'\n", variant_name(v), seam_version(), s.options.item[v]);
  }
  if (gslib_path) s.gslib = gslib_load(gslib_path);
  job_print("gslib %s\n", gslib_path ? gslib_path : "is left out; name a build with --gslib");
  petsc_start();
  benchmarks[chosen].run(&s);
  chart_close(benchmarks[chosen].name);
  petsc_finish();
  for (int v = 0; v < s.options.count; v++) job_require_seam(seam_ctx_destroy(&s.contexts[v]));
  job_exit(0);
}
