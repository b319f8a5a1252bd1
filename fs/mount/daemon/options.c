#include "fs/mount/daemon/options.h"

#define FORMAT "(^ay^ay^aayxbbb)"

char *options_pack(const struct daemon_options *options)
{
    g_autoptr(GVariant) packed = g_variant_ref_sink(
        g_variant_new(FORMAT, options->repo, options->agent ?: "", options->fuse_options ?: (char *[]){NULL},
                      options->ttl, options->fold, options->hurry, options->own_view));
    return g_base64_encode(g_variant_get_data(packed), g_variant_get_size(packed));
}

bool options_unpack(const char *text, struct daemon_options *options)
{
    gsize size;
    guchar *bytes = g_base64_decode(text, &size);
    g_autoptr(GVariant) packed = g_variant_ref_sink(
        g_variant_new_from_data(G_VARIANT_TYPE("(ayayaayxbbb)"), bytes, size, false, g_free, bytes));
    char *agent;
    gboolean fold, hurry, own_view;
    g_variant_get(packed, FORMAT, &options->repo, &agent, &options->fuse_options, &options->ttl, &fold,
                  &hurry, &own_view);
    if (!*agent)
        g_clear_pointer(&agent, g_free);
    options->agent = agent;
    options->fold = fold;
    options->hurry = hurry;
    options->own_view = own_view;
    return *options->repo;
}
