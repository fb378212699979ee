#include <stdlib.h>

struct point { int x; double y; const char *name; };

int main(int argc, char **argv) {
    struct point here = {0, 0.5, "here"}, *maybe = 0;
    long total = 0;
    for (int n = 1; n <= atoi(argv[1]); n++) {
        here.x = n;
        maybe = n % 7 ? &here : 0;
        total += n; // mark: sum
    }
    return 0;
}
