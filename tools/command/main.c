/* The `seam` command: its arguments and its help. */
#include "command.h"
#include "mesh.h"

#include <string.h>

#define DEFAULT_MESH "box:8"
enum { DEFAULT_ORDER = 7, DEFAULT_SECONDS = 1 };

typedef struct {
  const char *name;
  int (*run)(const invocation *call);
  bool takes_mesh, takes_time;
  const char *help;
} subcommand;

static const subcommand subcommands[] = {
    {"info", command_info, false, false,
     "List the instruction sets, transports, devices and options."},
    {"check", command_check, false, false,
     "Compare each usable transport, instruction set and device with a serial oracle."},
    {"bench", command_bench, true, true, "Verify and time gather-scatters on a mesh."},
    {"tune", command_tune, true, false,
     "Time the transports on a mesh, and print the options that pin the best."},
};

static _Noreturn void print_overview(void) {
  job_print("Usage: [mpirun -n RANKS] seam COMMAND [OPTION...]\n\n");
  for (int i = 0; i < COUNT(subcommands); i++)
    job_print("  %-6s %s\n", subcommands[i].name, subcommands[i].help);
  job_print(
      "\n`seam COMMAND --help` lists a command's options, and `seam --version` the version.\n");
  job_exit(0);
}

static _Noreturn void print_help(const subcommand *sub) {
  job_print("Usage: [mpirun -n RANKS] seam %s%s [OPTION...]\n%s\n\n"
            "  --options STRING  Seam's options, as in \"transport=mpi isa=generic\"\n"
            "  --json            print one JSON object\n"
            "  --help            print this\n",
            sub->name, sub->takes_mesh ? " [MESH]" : "", sub->help);
  if (sub->takes_time)
    job_print("  --time SECONDS    spent on timing (default %d)\n", DEFAULT_SECONDS);
  if (sub->takes_mesh)
    job_print("  --order N         the polynomial order, from 1 to %d (default %d)\n"
              "\nMESH (default %s):\n%s",
              MESH_MAX_ORDER, DEFAULT_ORDER, DEFAULT_MESH, MESH_SPEC_HELP);
  job_exit(0);
}

static const subcommand *find_subcommand(const char *name) {
  if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0)
    print_overview();
  if (strcmp(name, "--version") == 0) {
    job_print("seam %s\n", seam_version());
    job_exit(0);
  }
  for (int i = 0; i < COUNT(subcommands); i++)
    if (strcmp(name, subcommands[i].name) == 0) return &subcommands[i];
  job_misused(name[0] == '-' ? "a command must come before '%s'" : "unknown command '%s'", name);
}

/* Returns Seam's options, or NULL. */
static const char *parse_arguments(const subcommand *sub, int argc, char **argv, invocation *call) {
  static const struct option options[] = {
      {"time", required_argument, NULL, 't'},    {"order", required_argument, NULL, 'p'},
      {"options", required_argument, NULL, 'o'}, {"json", no_argument, NULL, 'j'},
      {"help", no_argument, NULL, 'h'},          {0}};
  const struct option *allowed = options + !sub->takes_time + !sub->takes_mesh;
  const char *seam_options = NULL;
  for (int option; (option = job_next_option(argc, argv, allowed)) != -1;) {
    switch (option) {
    case 'p': call->order = (int)job_parse_integer("--order", optarg, 1, MESH_MAX_ORDER); break;
    case 't': call->seconds = job_parse_real("--time", optarg, 0, 3600); break;
    case 'j': call->json = true; break;
    case 'o':
      if (seam_options) job_misused("--options is given twice; put all the items in one string");
      seam_options = optarg;
      break;
    default: print_help(sub);
    }
  }
  if (sub->takes_mesh && optind < argc) call->mesh = argv[optind++];
  if (optind < argc) job_misused("unexpected argument '%s'", argv[optind]);
  return seam_options;
}

int main(int argc, char **argv) {
  job_start("seam", &argc, &argv);
  if (argc < 2) job_misused("name a command");
  const subcommand *sub = find_subcommand(argv[1]);
  invocation call = {.mesh = DEFAULT_MESH, .order = DEFAULT_ORDER, .seconds = DEFAULT_SECONDS};
  call.options = parse_arguments(sub, argc - 1, argv + 1, &call);
  job_require_seam(seam_ctx_create(MPI_COMM_WORLD, call.options, &call.ctx));
  int code = sub->run(&call);
  job_require_seam(seam_ctx_destroy(&call.ctx));
  job_exit(code);
}
