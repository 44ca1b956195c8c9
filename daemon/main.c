/* gcomputed: reads its settings, takes the socket, opens the devices and serves. */
#include "daemon/cache.h"
#include "daemon/log.h"
#include "daemon/server/server.h"

#include <getopt.h>
#include <sys/resource.h>

enum { EXIT_USAGE = 2 };

static const char usage[] =
    "usage: gcomputed [OPTION]...\n"
    "Runs distance, reduction and grid jobs on this machine's OpenCL devices.\n\n"
    "  --socket PATH      where to listen; GCOMPUTE_SOCKET or your own socket without it\n"
    "  --config FILE      settings in YAML; none are required\n"
    "  --state-dir DIR    where kept arrays and tuning are stored\n"
    "  --cache-dir DIR    where compiled programs and measured ceilings are stored\n"
    "  --idle-exit-s N    exit after N seconds with no clients, and no arrays to lose\n"
    "  --help, --version\n";

/* An option with no letter sets the config key of the same name. */
static const struct option options[] = {
    {"socket", required_argument, NULL, 0},    {"state-dir", required_argument, NULL, 0},
    {"cache-dir", required_argument, NULL, 0}, {"idle-exit-s", required_argument, NULL, 0},
    {"config", required_argument, NULL, 'c'},  {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, 'v'},       {0},
};

struct command_line {
    const char *config_path;
    const char *values[COUNT_OF(options)];
};

/* Returns an exit status, or -1 to go on. */
static int parse_command_line(int argc, char **argv, struct command_line *line)
{
    for (int letter, index = 0; (letter = getopt_long(argc, argv, "h", options, &index)) != -1;) {
        if (letter == 0) {
            line->values[index] = optarg;
        } else if (letter == 'c') {
            line->config_path = optarg;
        } else {
            fputs(letter == 'v' ? "gcomputed " GC_VERSION "\n" : usage,
                  letter == '?' ? stderr : stdout);
            return letter == '?' ? EXIT_USAGE : EXIT_SUCCESS;
        }
    }
    if (optind == argc)
        return -1;
    fprintf(stderr, "gcomputed: unexpected argument '%s'\n%s", argv[optind], usage);
    return EXIT_USAGE;
}

static int settle_config(void *command_line, struct config *config, struct gc_error *err)
{
    const struct command_line *line = command_line;
    config_init(config);
    gc_cache_folder(config->cache_dir);
    gc_state_folder(config->state_dir);
    if (line->config_path && config_load(config, line->config_path, err) < 0)
        return err->code;
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        if (!line->values[i])
            continue;
        char key[32];
        snprintf(key, sizeof key, "%s", options[i].name);
        for (char *dash; (dash = strchr(key, '-'));)
            *dash = '_';
        if (config_set(config, key, line->values[i], err) < 0)
            return err->code;
    }
    const char *named = getenv("GCOMPUTE_SOCKET");
    if (config->socket[0])
        return 0;
    return named && *named ? config_set(config, "socket", named, err)
                           : gc_own_socket_path(config->socket, err);
}

static void prepare_process(const struct config *config)
{
    log_set_level(config->log_level);
    /* Blocked, since a driver's compiler would put its own handler in place of SIG_IGN. */
    sigset_t unwanted;
    sigemptyset(&unwanted);
    sigaddset(&unwanted, SIGPIPE);
    sigaddset(&unwanted, SIGXFSZ);
    sigprocmask(SIG_BLOCK, &unwanted, NULL);
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
    cache_prepare(config);
}

/* A daemon that clients find unasked must not hide the one that has their arrays. Any other goes
 * on without the folder. */
static int take_state(struct state *state, const char *socket_path, struct gc_error *err)
{
    const bool is_default = gc_is_default_socket(socket_path);
    struct gc_error obstacle;
    const int rc = is_default ? state_await_lock(state, &obstacle) : state_lock(state, &obstacle);
    if (rc == GC_ERR_BUSY && is_default)
        return gc_fail(err, rc, "%s", obstacle.message);
    if (rc < 0)
        log_warning("arrays cannot be kept: %s", obstacle.message);
    else
        state_announce(state);
    return 0;
}

/* Returns an exit status. */
static int serve(const struct config *config, struct command_line *line, struct gc_error *err)
{
    struct listener listener;
    struct state state;
    struct devices devices = {0};
    int rc = listener_claim(&listener, config, err);
    state_init(&state, config->state_dir, listener.address.sun_path);
    if (rc == 0)
        rc = take_state(&state, listener.address.sun_path, err);
    if (rc == 0) /* before the devices open, so that clients queue up meanwhile */
        rc = listener_open(&listener, config, err);
    if (rc == 0 && (rc = devices_open(&devices, config, err)) == 0)
        rc = server_run((struct setting){config, &devices, &listener, &state, settle_config, line},
                        err);
    if (rc < 0) /* before the socket closes, which is when a client looks for the reason */
        log_error("%s", err->message);
    state_unlock(&state);
    listener_close(&listener);
    devices_close(&devices);
    return rc < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    log_init();
    struct command_line line = {0};
    const int status = parse_command_line(argc, argv, &line);
    if (status >= 0)
        return status;
    struct config config;
    struct gc_error err = {0};
    if (settle_config(&line, &config, &err) < 0) {
        log_error("%s", err.message);
        return err.code == GC_ERR_INTERNAL ? EXIT_FAILURE : EXIT_USAGE;
    }
    prepare_process(&config);
    return serve(&config, &line, &err);
}
