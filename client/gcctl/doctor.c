/* gcctl doctor: the machine's GPUs and drivers, the daemon's devices, and every variant's check. */
#include "client/gcctl/records.h"
#include "client/gcctl/report.h"

#include <glob.h>
#include <limits.h>
#include <unistd.h>

static const struct maker {
    const char *pci_id, *node; /* either shows such a GPU; containers hide the first */
    const char *name, *platform, *advice;
} makers[] = {
    {"0x10de", "/dev/nvidiactl", "NVIDIA", "NVIDIA",
     "on Debian install nvidia-opencl-icd, from non-free, and on Ubuntu the libnvidia-compute "
     "package that has the driver's number; or if libnvidia-opencl.so.1 is there already, put that "
     "name in /etc/OpenCL/vendors/nvidia.icd"},
    {"0x1002", "/dev/kfd", "AMD", "AMD",
     "install rocm-opencl-icd (Debian 13 has it); or mesa-opencl-icd, which may need "
     "RUSTICL_ENABLE=radeonsi in the daemon's environment"},
    {"0x8086", NULL, "Intel", "Intel",
     "install intel-opencl-icd; or, as Debian 13 lacks it, mesa-opencl-icd, which may need "
     "RUSTICL_ENABLE=iris in the daemon's environment"},
};

/* The first line of a small file, or "". */
static struct gc_text line_of(const char *folder, const char *name)
{
    char path[PATH_MAX] = "";
    struct gc_text line = {""};
    gc_append(path, sizeof path, "%s%s", folder, name);
    FILE *file = fopen(path, "re");
    if (file && !fgets(line.text, sizeof line.text, file))
        line.text[0] = 0;
    if (file)
        fclose(file);
    line.text[strcspn(line.text, "\r\n")] = 0;
    return line;
}

static glob_t find_files(const char *folder, const char *pattern)
{
    char path[PATH_MAX] = "";
    glob_t found = {0};
    gc_append(path, sizeof path, "%s%s", folder, pattern);
    glob(path, 0, NULL, &found);
    return found;
}

static bool has_gpu_of(const struct maker *maker, const char *root)
{
    char node[PATH_MAX] = "";
    gc_append(node, sizeof node, "%s%s", root, maker->node ? maker->node : "");
    bool found = maker->node && access(node, F_OK) == 0;
    glob_t slots = find_files(root, "/sys/bus/pci/devices/*");
    for (size_t i = 0; i < slots.gl_pathc; i++)
        found |= strncmp(line_of(slots.gl_pathv[i], "/class").text, "0x03", 4) == 0 &&
                 strcmp(line_of(slots.gl_pathv[i], "/vendor").text, maker->pci_id) == 0;
    globfree(&slots);
    return found;
}

static bool is_served(const struct maker *maker, const gc_value *devices)
{
    const gc_value *device;
    for (size_t i = 0; (device = gc_at(devices, i)); i++)
        if (strcmp(gc_text(gc_get(device, "kind")), "gpu") == 0 &&
            (strstr(gc_text(gc_get(device, "platform")), maker->platform) ||
             strstr(gc_text(gc_get(device, "name")), maker->platform)))
            return true;
    return false;
}

static void list_drivers(struct report *report, const char *root)
{
    const char *chosen = getenv("OCL_ICD_VENDORS");
    glob_t files =
        chosen ? find_files(chosen, "/*.icd") : find_files(root, "/etc/OpenCL/vendors/*.icd");
    report_heading(report, "OpenCL drivers");
    for (size_t i = 0; i < files.gl_pathc; i++)
        report_finding(report, "%s registers %s.", files.gl_pathv[i],
                       line_of(files.gl_pathv[i], "").text);
    if (files.gl_pathc == 0)
        report_finding(report, "None is registered in %s.",
                       chosen ? chosen : "/etc/OpenCL/vendors");
    globfree(&files);
}

/* Returns the number of variants that failed. */
static int check_device(struct report *report, const gc_value *device)
{
    const char *id = gc_text(gc_get(device, "id"));
    report_heading(report, "%s, driver %s", id, gc_text(gc_get(device, "driver")));
    gc_request *request = report_request(report, "check");
    gc_set_text(request, "device", id);
    const gc_value *result = report_job(report, request), *check;
    report_result(report, result, NULL);
    int passed = 0, failed = 0;
    for (size_t i = 0; (check = gc_at(gc_get(result, "checks"), i)); i++) {
        const char *status = gc_text(gc_get(check, "status"));
        passed += strcmp(status, "ok") == 0;
        failed += strcmp(status, "failed") == 0;
        if (strcmp(status, "ok") != 0)
            report_finding(report, "%s %s: %s, as %s.", gc_text(gc_get(check, "method")),
                           gc_text(gc_get(check, "variant")), status,
                           gc_text(gc_get(check, "reason")));
    }
    report_finding(report, "%s: %d variants gave the known answers, and %d gave wrong ones.", id,
                   passed, failed);
    return failed;
}

static enum exit_status run_doctor(const struct command *command, gc_client *client,
                                   struct gc_error *err)
{
    const char *root = getenv("GCOMPUTE_SYSROOT") ? getenv("GCOMPUTE_SYSROOT") : "";
    const struct argument *wanted = command_argument(command, "device");
    struct report report = report_begin(command, client, err);
    struct gc_error unreachable = {0};
    list_drivers(&report, root);
    report_heading(&report, "Devices");
    const gc_value *result = call_connect(command, client, &unreachable) == EXIT_DONE
                                 ? report_call(&report, report_request(&report, "devices"))
                                 : NULL;
    const gc_value *devices = gc_get(result, "devices"), *device;
    report_result(&report, result, records_print);

    int faults = 0, checked = 0;
    for (const struct maker *maker = makers; maker < makers + COUNT_OF(makers); maker++)
        if (has_gpu_of(maker, root) && !is_served(maker, devices)) {
            report_finding(&report,
                           "This machine has an %s GPU that the daemon does not see, so its OpenCL "
                           "driver is missing or not registered: %s. Then restart the daemon.",
                           maker->name, maker->advice);
            faults++;
        }
    for (size_t i = 0; (device = gc_at(devices, i)); i++)
        if (!wanted || strcmp(wanted->text, gc_text(gc_get(device, "id"))) == 0 ||
            strcmp(wanted->text, gc_text(gc_get(device, "kind"))) == 0) {
            faults += check_device(&report, device);
            checked++;
        }
    if (!result && !err->code)
        *err = unreachable;
    else if (wanted && !checked && !err->code)
        gc_error_set(err, GC_ERR_NOT_FOUND, "there is no device '%s'", wanted->text);
    else if (faults && !err->code)
        gc_error_set(err, GC_ERR_DEVICE, "%d fault%s found", faults,
                     faults == 1 ? " was" : "s were");
    return report_end(&report);
}

const struct tool tool_doctor = {"doctor", NULL, "check the drivers, the devices and every variant",
                                 run_doctor};
