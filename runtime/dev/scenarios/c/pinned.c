// pinned racy|ordered|busy [keyless]: the host's accesses to pinned memory that a stream uses.
//
// A mark that ends in `with keys` is a race on a page that is only partly in flight.
#include "single.h"

static int is_ordered;
static volatile int sum;

static void cure(void) {
    if (is_ordered) synchronize();
}

static void a_small_block_has_its_page_to_itself(void) {
    int *block = pinned(10);
    download(block, 10);
    cure();
    sum += block[9]; //~ unsynced_host_access
}

static void a_copy_by_the_c_library(void) {
    static int copy[PAGE];
    void *(*volatile copy_bytes)(void *, const void *, size_t) = memcpy;
    int *block = pinned(PAGE);
    download(block, PAGE);
    cure();
    copy_bytes(copy, block, sizeof copy); //~ unsynced_host_access
}

static void two_uploads_fill_a_page(void) {
    int *block = pinned(PAGE);
    upload(block, 100);
    upload(block + 100, PAGE - 100);
    sum += block[5];
    cure();
    block[5] = 1; //~ async_input_reuse
}

// The host sums one half of a double buffer while the other downloads.
static void after_many_innocent_accesses(void) {
    enum { HALF = 10000, STEPS = 40 };
    int *block = pinned(2 * HALF);
    for (int step = 1; step <= STEPS; step++) {
        download(block, HALF);
        for (int index = HALF; index < 2 * HALF; index++) sum += block[index];
        if (step == STEPS) {
            cure();
            sum += block[HALF - 1]; //~ unsynced_host_access with keys
            sum += block[0]; //~ unsynced_host_access
        }
        synchronize();
    }
}

static void after_the_device_has_used_the_page(void) {
    int *block = pinned(PAGE);
    download(block, PAGE);
    usleep(400000);
    cure();
    sum += block[7]; //~ unsynced_host_access
}

static void a_busy_page_is_reported_and_leaves_the_others_guarded(void) {
    int *block = pinned(2 * PAGE);
    download(block, PAGE + 1);
    for (int round = 0; round < 100000; round++) sum += block[PAGE + 1];
    sum += block[3]; // the only race of a busy run
}

int main(int argc, char **argv) {
    void (*scenarios[])(void) = {
        a_small_block_has_its_page_to_itself, a_copy_by_the_c_library,           two_uploads_fill_a_page,
        after_many_innocent_accesses,         after_the_device_has_used_the_page,
    };
    drop_keys_if_asked(argc, argv);
    start_device();
    is_ordered = !strcmp(argv[1], "ordered");
    if (!strcmp(argv[1], "busy")) a_busy_page_is_reported_and_leaves_the_others_guarded();
    for (size_t index = 0; strcmp(argv[1], "busy") && index < sizeof scenarios / sizeof *scenarios; index++) {
        scenarios[index]();
        synchronize();
    }
    synchronize();
}
