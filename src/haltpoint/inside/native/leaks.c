/* Preloaded behind LeakSanitizer's library, on Linux, for a memory profile. */
#define _GNU_SOURCE
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void __lsan_init(void);
int __lsan_do_recoverable_leak_check(void);

/* The signal comes only to a program that is about to be ended. Stopping itself says that it is done. */
static void check_now(int number) {
    __lsan_do_recoverable_leak_check();
    for (;;) raise(SIGSTOP);
}

__attribute__((constructor)) static void on_start(void) {
    /* gcc 12's library starts at the first malloc, and crashes if `signal` is called before that. */
    __lsan_init();
    /* The programs that this one starts are left as they are. Our two libraries lead the list. */
    char *rest = getenv("LD_PRELOAD");
    for (int skipped = 0; rest && skipped < 2; skipped++) rest = strchr(rest + 1, ' ');
    if (rest) setenv("LD_PRELOAD", rest + 1, 1);
    else unsetenv("LD_PRELOAD");
    sigaction(62, &(struct sigaction){.sa_handler = check_now}, NULL);
}
