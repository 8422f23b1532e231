// Each scenario uses something that a run does not follow, and so must list. They run on `stub.c`.
#include "driver.h"

typedef struct { int kind, handle_types, location, id; char rest[72]; } Properties;
typedef struct { int kind, rest[63]; } NodeParams;

int cuMemcpyHtoA_v2(Handle, size_t, void *, size_t), cuImportExternalMemory(Handle *, void *);
int cuStreamWaitValue32_v2(Handle, char *, int, int), cuStreamWriteValue32_v2(Handle, char *, int, int);
int cuMemAddressReserve(char **, size_t, size_t, char *, unsigned long);
int cuMemCreate(Handle *, size_t, Properties *, unsigned long), cuMemMap(char *, size_t, size_t, Handle, unsigned long);
int cuGraphCreate(Handle *, unsigned), cuGraphAddNode_v2(Handle *, Handle, Handle *, void *, size_t, NodeParams *);

static const char FROM_DATA[] = ".version 7.8\n.target sm_90\n.address_size 64\n"
    KERNEL("follow", ".reg .u64 b; ld.global.u64 b, [a]; st.global.u32 [b], 7;")
    KERNEL("scatter", ".reg .u32 i; .reg .u64 o; ld.global.u32 i, [a]; cvt.u64.u32 o, i; add.u64 a, a, o;" STORE);

static void an_array(void) { OK(cuMemcpyHtoA_v2(NULL, 0, "", 1)); }
static void a_value(void) { OK(cuStreamWriteValue32_v2(stream, a, 1, 0)), OK(cuStreamWaitValue32_v2(other, a, 1, 0)); }
static void external_memory(void) { OK(cuImportExternalMemory(&(Handle){0}, NULL)); }

static void map(int location, int times) {
    char *memory;
    Handle piece;
    OK(cuMemAddressReserve(&memory, 2 * SIZE, 0, NULL, 0)), OK(cuMemCreate(&piece, SIZE, &(Properties){1, 0, location}, 0));
    for (int index = 0; index < times; index++) OK(cuMemMap(memory + index * SIZE, SIZE, 0, piece, 0));
}

static void mapped_twice(void) { map(1, 2); }
static void mapped_on_the_host(void) { map(3, 1); }

static void graph_with(int kind, long edge) {
    Handle graph, first, second;
    OK(cuGraphCreate(&graph, 0)), OK(cuGraphAddNode_v2(&first, graph, NULL, NULL, 0, &(NodeParams){5}));
    OK(cuGraphAddNode_v2(&second, graph, &first, &edge, 1, &(NodeParams){kind}));
    OK(cuGraphLaunch(instantiate(graph), stream));
}

static void a_conditional_node(void) { graph_with(13, 0); }
static void a_semaphore_node(void) { graph_with(8, 0); }
static void a_programmatic_edge(void) { graph_with(5, 0x010001); }
static void a_graph_of_a_library(void) { OK(cuGraphLaunch(&module, stream)); }

static void from_data(const char *name) { OK(cuModuleLoadData(&module, FROM_DATA)), launch(kernel(name), a, stream, (Attribute){0}); }
static void loaded_pointers(void) { from_data("follow"); }
static void a_guess(void) { from_data("scatter"); }

static void a_large_block(void) { OK(cuMemAlloc_v2(&a, 100 << 20)), OK(cuMemFree_v2(a)); }

static const Scenario ALL[] = {
    SCENARIO(an_array),           SCENARIO(a_value),          SCENARIO(external_memory),     SCENARIO(mapped_twice),
    SCENARIO(mapped_on_the_host), SCENARIO(a_conditional_node), SCENARIO(a_semaphore_node),  SCENARIO(a_programmatic_edge),
    SCENARIO(a_graph_of_a_library), SCENARIO(loaded_pointers), SCENARIO(a_guess),            SCENARIO(a_large_block),
};

int main(int argc, char **argv) { return run(argc, argv, ALL, sizeof ALL); }
