package shop;

/** The program never loads it. */
class Other {
    static int seven() {
        return 7;
    }
}
