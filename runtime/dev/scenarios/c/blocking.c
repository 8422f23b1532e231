// Which calls make the host wait, and when a kernel may overlap the one before it.
#include "driver.h"

int cuPointerSetAttribute(const void *, int, char *), cuCtxSetFlags(unsigned);
int cuMemcpyDtoD_v2(char *, char *, size_t), cuMemsetD8_v2(char *, int, size_t);

static const Attribute PLAIN, DEPENDENT = {6, {.allowed = 1}};

static void a_pointer_with_synchronous_operations(void) {
    CURE(cuPointerSetAttribute(&(unsigned){1}, 6, b));
    OK(cuMemcpyDtoD_v2(b, a, SIZE));
    fill(b, other); //~ cross_stream_race
}

static void that_flag_leaves_asynchronous_calls_alone(void) {
    OK(cuPointerSetAttribute(&(unsigned){1}, 6, b));
    OK(cuMemcpyAsync(b, a, SIZE, stream));
    CURE(cuStreamSynchronize(stream));
    fill(b, other); //~ cross_stream_race
}

static void a_context_with_synchronous_operations(void) {
    CURE(cuCtxSetFlags(0x80));
    OK(cuMemsetD8_v2(b, 1, SIZE));
    fill(b, other); //~ cross_stream_race
    OK(cuCtxSetFlags(0));
}

static void a_copy_from_host_to_host_is_synchronous(void) {
    char *from = pinned(), *to = pinned();
    memset(from, 3, SIZE);
    OK(cuMemcpyAsync(to, ordered ? from : a, SIZE, stream));
    char first = *(volatile char *)to; //~ unsynced_host_access
    if (ordered && first != 3) exit(1);
}

static void a_free_waits_for_the_context(void) {
    char *staging = pinned();
    fill(a, stream), fill(b, stream);
    CURE(cuMemFree_v2(a));
    fill(b, other); //~ cross_stream_race
    OK(cuMemcpyAsync(staging, b, SIZE, other));
    OK(cuMemFreeHost(staging));
    fill(b, stream);
}

static void a_wait_before_a_free(void) {
    fill(a, stream), OK(cuStreamSynchronize(stream)), OK(cuMemFree_v2(a));
}

static void a_free_of_pool_memory_does_not_wait(void) {
    OK(cuMemAllocAsync(&a, SIZE, stream)), fill(a, stream);
    CURE(cuStreamSynchronize(stream));
    OK(cuMemFree_v2(a)); //~ freed_in_flight
}

static void a_large_block_is_held_back_too(void) {
    char *old, *new;
    OK(cuMemAllocAsync(&old, 100 << 20, stream)), OK(cuMemFreeAsync(old, stream));
    OK(cuMemAllocAsync(&new, 100 << 20, stream));
    OK(cuMemcpyAsync(a, ordered ? new : old, SIZE, stream)); //~ freed_in_flight
}

static void a_dependent_kernel_must_wait_by_itself(void) {
    launch(kernel("trigger_and_store"), a, stream, PLAIN);
    launch(kernel(ordered ? "wait_and_store" : "store"), a, stream, DEPENDENT); //~ cross_stream_race
}

static void what_it_does_before_its_wait_overlaps(void) {
    launch(kernel("trigger_and_store"), a + 64, stream, PLAIN);
    launch(kernel("wait_and_store"), a, stream, ordered ? PLAIN : DEPENDENT); //~ cross_stream_race
}

static void only_a_neighbour_that_triggers_is_overlapped(void) {
    launch(kernel("store"), a, stream, PLAIN);
    launch(kernel("trigger_and_store"), a, stream, DEPENDENT);
    fill(b, stream);
    launch(kernel("store"), a, stream, DEPENDENT);
}

static const Scenario ALL[] = {
    SCENARIO(a_pointer_with_synchronous_operations),
    SCENARIO(that_flag_leaves_asynchronous_calls_alone),
    SCENARIO(a_context_with_synchronous_operations),
    SCENARIO(a_copy_from_host_to_host_is_synchronous),
    SCENARIO(a_free_waits_for_the_context),
    SCENARIO(a_wait_before_a_free),
    SCENARIO(a_free_of_pool_memory_does_not_wait),
    SCENARIO(a_large_block_is_held_back_too),
    SCENARIO(a_dependent_kernel_must_wait_by_itself),
    SCENARIO(what_it_does_before_its_wait_overlaps),
    SCENARIO(only_a_neighbour_that_triggers_is_overlapped),
};

int main(int argc, char **argv) { return run(argc, argv, ALL, sizeof ALL); }
