#include <stdio.h>
#include <stdlib.h>

void answer(int number) {
    int doubled = number * 2; // mark: answer
    printf("%d\n", doubled);
    fflush(stdout);
}

int main(int argc, char **argv) {
    printf("%s %s\n", argc > 1 ? argv[1] : "", getenv("WORD") ? getenv("WORD") : "");
    fflush(stdout);
    int number;
    while (scanf("%d", &number) == 1) {
        answer(number);
    }
    return 0;
}
