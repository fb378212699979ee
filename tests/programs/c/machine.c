#include <stdlib.h>
#include <uchar.h>
#ifdef _WIN32
#include <windows.h>
#define pause() Sleep(INFINITE)
#define start(function) CreateThread(0, 0, (LPTHREAD_START_ROUTINE)function, 0, 0, 0)
#define rest() pause()
#define finish()
#else
#include <pthread.h>
#include <unistd.h>
static pthread_t other;
static pthread_mutex_t busy = PTHREAD_MUTEX_INITIALIZER;
#define start(function) pthread_mutex_lock(&busy), pthread_create(&other, 0, function, 0)
#define rest() pthread_mutex_lock(&busy)
// lldb-server loses the exit code of a program that ends before it has resumed every thread.
#define finish() pthread_mutex_unlock(&busy), pthread_join(other, 0)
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
    rest();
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
    finish();
    return counter % 100;
}
