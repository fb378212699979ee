/* Preloaded into the processes under a command, on Linux. It writes down each start and each death by a
 * signal, and gives an interpreter back the variable that leads it to haltpoint, if a script has replaced it.
 *
 * A record is fields that end in NUL, and then the byte 0x1e: "start", the process's id, its parent's, its
 * folder, its executable and its arguments; or "signal", the id and the signal's number.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { RECORD = 4000 };
static char log_path[1024];

/* bash has a getenv of its own, which does not work before its main. */
static char *variable(const char *name) {
    size_t length = strlen(name);
    for (char **each = environ; each && *each; each++)
        if (!strncmp(*each, name, length) && (*each)[length] == '=') return *each + length + 1;
    return NULL;
}

static void append(char *record, size_t length) {
    int file = open(log_path, O_WRONLY | O_APPEND | O_CLOEXEC);
    record[length] = 0x1e;
    if (file < 0) return;
    (void)!write(file, record, length + 1);
    close(file);
}

/* The hooks are a runtime's name, a variable, a separator and a text, each ended by the byte 0x1f. */
static void restore_hooks(const char *program) {
    const char *given = variable("_HALTPOINT_HOOKS");
    char hooks[RECORD], *rest = hooks;
    snprintf(hooks, sizeof hooks, "%s", given ? given : "");
    for (;;) {
        char *runtime = strsep(&rest, "\x1f"), *name = strsep(&rest, "\x1f");
        char *separator = strsep(&rest, "\x1f"), *text = strsep(&rest, "\x1f"), *joined;
        if (!rest) return;
        const char *now = variable(name);
        if (strncmp(program, runtime, strlen(runtime)) || (now && !strncmp(now, text, strlen(text)))) continue;
        if (asprintf(&joined, "%s%s%s", text, now && *now ? separator : "", now ? now : "") > 0)
            setenv(name, joined, 1);
    }
}

__attribute__((constructor)) static void on_start(void) {
    int saved = errno;
    const char *path = variable("_HALTPOINT_STARTS");
    char record[RECORD + 1], folder[1024] = "", program[1024] = "";
    if (!path) return;
    snprintf(log_path, sizeof log_path, "%s", path);
    (void)!getcwd(folder, sizeof folder);
    (void)!readlink("/proc/self/exe", program, sizeof program - 1);
    int length = sprintf(record, "start%c%d%c%d%c%s%c%s%c", 0, getpid(), 0, getppid(), 0, folder, 0, program, 0);
    int file = open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC);
    ssize_t more = file < 0 ? 0 : read(file, record + length, RECORD - length);
    if (file >= 0) close(file);
    append(record, length + (more > 0 ? more : 0));
    if (strrchr(program, '/')) restore_hooks(strrchr(program, '/') + 1);
    errno = saved;
}

static pid_t noted_wait(pid_t wanted, int *given, int options, struct rusage *usage) {
    int own = 0, *status = given ? given : &own;
    pid_t child = wait4(wanted, status, options, usage);
    if (child > 0 && WIFSIGNALED(*status) && *log_path) {
        int saved = errno;
        char record[64];
        append(record, sprintf(record, "signal%c%d%c%d%c", 0, child, 0, WTERMSIG(*status), 0));
        errno = saved;
    }
    return child;
}

pid_t wait(int *status) { return noted_wait(-1, status, 0, NULL); }
pid_t waitpid(pid_t child, int *status, int options) { return noted_wait(child, status, options, NULL); }
pid_t wait3(int *status, int options, struct rusage *usage) { return noted_wait(-1, status, options, usage); }

/* AddressSanitizer would refuse to run behind a preloaded library. */
const char *__asan_default_options(void) { return "verify_asan_link_order=0"; }
