#include <pthread.h>
#include <unistd.h>

void *idle(void *unused) {
    pause();
    return unused;
}

int main(void) {
    for (int n = 0; n < 100; n++) {
        pthread_create(&(pthread_t){0}, 0, idle, 0);
    }
    _exit(42); // mark: leaving
}
