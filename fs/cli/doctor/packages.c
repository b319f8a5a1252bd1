/* What `start` does for package managers, for those who use `run` or `mount`. */
#include "fs/cli/packages.h"
#include "fs/cli/doctor/doctor.h"

void check_packages(const char *root, const char *here)
{
    g_autoptr(GArray) settings = package_settings(root, here);
    g_autoptr(GString) variables = g_string_new(NULL);
    for (unsigned i = 0; i < settings->len; i++) {
        const struct package_setting *setting = &g_array_index(settings, struct package_setting, i);
        if (!setting->trouble)
            continue;
        g_autofree char *value = text_quote(setting->value);
        g_string_append_printf(variables, " %s=%s", setting->variable, value);
        if (i + 1 < settings->len && same(setting[1].trouble, setting->trouble))
            continue;
        doctor_note(
            "nothing can be hard-linked into a mount, so %s. axisfs start sees to that. Before axisfs "
            "run, or in a mount, run: export%s",
            setting->trouble, variables->str);
        g_string_truncate(variables, 0);
    }
}
