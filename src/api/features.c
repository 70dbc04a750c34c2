/* What a context offers: its options, transports, instruction sets and devices. */
#include "api/context.h"

struct feature_lists {
  seam_feature options[OPTION_COUNT], transports[TRANSPORT_COUNT], isas[ISA_COUNT],
      devices[DEVICE_COUNT];
  char accepted[OPTION_COUNT][OPTION_TEXT_SIZE];
};

static void list_features(const seam_ctx *ctx, struct feature_lists *f) {
  const int64_t *chosen = ctx->options.value;
  for (option_key key = 0; key < OPTION_COUNT; key++)
    f->options[key] = (seam_feature){.name = option_table[key].key,
                                     .help = option_table[key].help,
                                     .values = option_accepts(key, f->accepted[key]),
                                     .selected = chosen[key] != option_table[key].preset ||
                                                 (key == OPTION_NAME && ctx->options.name[0])};
  for (transport_id id = TRANSPORT_AUTO + 1; id < TRANSPORT_COUNT; id++)
    f->transports[id] =
        (seam_feature){.name = transport_name(id),
                       .help = transport_find(id)->help,
                       .reason = transport_unavailable_reason(&ctx->team, &ctx->options, id),
                       .selected = chosen[OPTION_TRANSPORT] == id};
  for (isa_id isa = ISA_AUTO + 1; isa < ISA_COUNT; isa++)
    f->isas[isa] = (seam_feature){.name = option_table[OPTION_ISA].words[isa],
                                  .help = "",
                                  .reason = isa_unavailable_reason(isa),
                                  .selected = isa_resolve((isa_id)chosen[OPTION_ISA]) == isa};
}

/* Only on request, since it starts the vendors' drivers. */
static const seam_feature *list_devices(const seam_ctx *ctx, seam_feature *devices) {
  for (int id = DEVICE_NONE + 1; id < DEVICE_COUNT; id++)
    devices[id] = (seam_feature){.name = option_table[OPTION_DEVICE].words[id],
                                 .help = device_find(id)->help,
                                 .reason = device_unavailable(id),
                                 .selected = ctx->options.value[OPTION_DEVICE] == id};
  return devices;
}

static seam_status give(const seam_feature *first, int n, int *count,
                        const seam_feature **features) {
  *features = first;
  *count = n;
  return SEAM_OK;
}

seam_status seam_ctx_features(seam_ctx *ctx, seam_topic topic, int *count,
                              const seam_feature **features) {
  TRY(context_usable(ctx));
  REQUIRE(count && features, "count or features is NULL");
  if (!ctx->features) {
    TRY(ALLOCATE(ctx->features, 1));
    list_features(ctx, ctx->features);
  }
  /* The first word of each list is `auto` or `none`. */
  switch (topic) {
  case SEAM_OPTIONS: return give(ctx->features->options, OPTION_COUNT, count, features);
  case SEAM_TRANSPORTS:
    return give(ctx->features->transports + 1, TRANSPORT_COUNT - 1, count, features);
  case SEAM_ISAS: return give(ctx->features->isas + 1, ISA_COUNT - 1, count, features);
  case SEAM_DEVICES:
    return give(list_devices(ctx, ctx->features->devices) + 1, DEVICE_COUNT - 1, count, features);
  }
  return FAIL(SEAM_ERR_ARGUMENT, "%d is no seam_topic", (int)topic);
}
