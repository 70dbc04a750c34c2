#include "api/context.h"

#include "comm/node.h"

const char *seam_last_error(void) { return error_text(); }
const char *seam_type_name(seam_type type) { return type_name(type); }
const char *seam_op_name(seam_op op) { return op_name(op); }
const char *seam_version(void) { return SEAM_VERSION; }

const char *seam_status_name(seam_status status) {
  static const char *const names[] = {"SEAM_OK",        "SEAM_ERR_ARGUMENT", "SEAM_ERR_UNAVAILABLE",
                                      "SEAM_ERR_PEER",  "SEAM_ERR_MEMORY",   "SEAM_ERR_MPI",
                                      "SEAM_ERR_STATE", "SEAM_ERR_DEVICE",   "SEAM_ERR_TIMEOUT"};
  return (size_t)status < COUNT_OF(names) ? names[status] : NULL;
}

static seam_status set_up(seam_ctx *c, seam_status mine, const char *text) {
  c->options = options_preset();
  TRY(context_open_creation(c, CALL_CREATE_CONTEXT, mine, text, &c->options));
  c->team.limits = &c->options;
  TRY(leftovers_free(c));
  TRY(machine_discover(&c->team));
  const int id = (int)c->options.value[OPTION_DEVICE];
  if (id != DEVICE_NONE) TRY(team_agree(&c->team, device_create(id, &c->device)));
  cache_divide_among(machine_size(&c->team));
  if (c->device) c->device->position = machine_position(&c->team);
  TRY(collectives_open(&c->collectives, &c->team, c->device, &c->options));
  return transport_check(&c->team, &c->options);
}

seam_status seam_ctx_create(MPI_Comm comm, const char *text, seam_ctx **ctx) {
  if (ctx) *ctx = NULL;
  /* Without memory, a stand-in takes part in the agreement on that failure. */
  seam_ctx stand_in = {0}, *c = NULL;
  TRY(team_join(comm, &stand_in.team));
  const seam_status mine = ctx ? ALLOCATE(c, 1) : FAIL(SEAM_ERR_ARGUMENT, "ctx is NULL");
  if (mine != SEAM_OK) {
    const seam_status status = set_up(&stand_in, mine, text);
    team_leave(&stand_in.team);
    return status;
  }
  *c = stand_in;
  c->users = 1;
  const seam_status status = set_up(c, SEAM_OK, text);
  if (status == SEAM_OK)
    *ctx = c;
  else
    context_release(c);
  return status;
}

seam_status context_usable(const seam_ctx *ctx) {
  REQUIRE(ctx, "the context is NULL");
  return mpi_running();
}
