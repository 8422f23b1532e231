// pinned_neighbours [keyless]: a correct program that uses the rest of a pinned page.
#include "single.h"
#include "neighbours.h"

static int *block;

static void again(void) {
    synchronize();
    download(block, PAGE / 4);
}

static void fill(void *whole) { CHECK(raw_call(SYS_getrandom, (long)whole, 256, 0, 0) == 256); }

int main(int argc, char **argv) {
    drop_keys_if_asked(argc, argv);
    start_device();
    block = pinned(PAGE);
    use_in_every_way(block + PAGE / 2);

    // A host function may fill what a later upload reads.
    int *whole = pinned(PAGE);
    CHECK(!cuLaunchHostFunc(stream, fill, whole));
    upload(whole, PAGE);
    again();
    ring();
    synchronize();
}
