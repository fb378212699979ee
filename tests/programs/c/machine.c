#include <stdlib.h>
#include <uchar.h>
#ifdef _WIN32
#include <windows.h>
#define pause() Sleep(INFINITE)
#define start(function) CreateThread(0, 0, (LPTHREAD_START_ROUTINE)function, 0, 0, 0)
#define wait_for_debugger()
#else
#include <pthread.h>
#include <signal.h>
#include <unistd.h>
#define start(function) pthread_create(&(pthread_t){0}, 0, function, 0)
// lldb-server loses the exit code of a program that ends before it has resumed every thread.
#define wait_for_debugger() raise(SIGCHLD)
#endif

long long counter = 0, spare[8];
const char greeting[] = "hello";
const char16_t wide[] = u"w\u00efde";
const char *pointer = greeting;

long long add(long long step) {
    counter += step;
    return counter;
}

void *idle(void *unused) {
    pause();
    return unused;
}

int main(int argc, char **argv) {
    start(idle);
    long rounds = argc > 1 ? atol(argv[1]) : 5;
    for (long n = 1; n <= rounds; n++) {
        add(n);
    }
    if (argc > 2) {
        pause();
    }
    wait_for_debugger();
    return counter % 100;
}
