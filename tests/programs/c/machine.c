#include <pthread.h>
#include <stdlib.h>
#include <uchar.h>
#include <unistd.h>

long counter = 0, spare[8];
const char greeting[] = "hello";
const char16_t wide[] = u"wïde";
const char *pointer = greeting;

long add(long step) {
    counter += step;
    return counter;
}

void *idle(void *unused) {
    pause();
    return unused;
}

int main(int argc, char **argv) {
    pthread_t other;
    pthread_create(&other, 0, idle, 0);
    long rounds = argc > 1 ? atol(argv[1]) : 5;
    for (long n = 1; n <= rounds; n++) {
        add(n);
    }
    if (argc > 2) {
        pause();
    }
    return counter % 100;
}
