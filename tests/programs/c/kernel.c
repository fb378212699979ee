/* A multiboot kernel that counts for ever. */
__attribute__((used, section(".text"), aligned(4))) const unsigned header[] = {0x1BADB002, 0, -0x1BADB002};
volatile unsigned ticks;
char stack[4096];

__attribute__((regparm(1))) void tick(unsigned n) {
    ticks = n;
}

void kmain(void) {
    for (unsigned n = 1;; n++) {
        tick(n);
    }
}

__asm__(".text\n.globl _start\n_start: mov $stack+4096, %esp\nxor %ebp, %ebp\ncall kmain");
