// Graphs that are built or edited node by node, and graphs that are launched again and again.
#include "driver.h"

int cuGraphCreate(Handle *, unsigned), cuGraphClone(Handle *, Handle), cuGraphNodeFindInClone(Handle *, Handle, Handle);
int cuGraphGetNodes(Handle, Handle *, size_t *), cuGraphDestroyNode(Handle);
int cuGraphAddMemsetNode(Handle *, Handle, Handle *, size_t, MemsetNode *, Handle);
int cuGraphAddKernelNode_v2(Handle *, Handle, Handle *, size_t, KernelNode *);
int cuGraphAddHostNode(Handle *, Handle, Handle *, size_t, HostNode *);
int cuGraphAddChildGraphNode(Handle *, Handle, Handle *, size_t, Handle);
int cuGraphAddEventRecordNode(Handle *, Handle, Handle *, size_t, Handle);
int cuGraphAddDependencies(Handle, Handle *, Handle *, size_t), cuGraphRemoveDependencies(Handle, Handle *, Handle *, size_t);
int cuGraphMemsetNodeSetParams(Handle, MemsetNode *), cuGraphExecKernelNodeSetParams_v2(Handle, Handle, KernelNode *);
int cuGraphNodeSetEnabled(Handle, Handle, unsigned), cuGraphExecUpdate_v2(Handle, Handle, void *);
int cuStreamUpdateCaptureDependencies(Handle, Handle *, size_t, unsigned);

#define MEMSET(memory) (&(MemsetNode){memory, 0, 9, 1, SIZE, 1})
#define STORING(memory) (&(KernelNode){kernel("store"), {1, 1, 1}, {1, 1, 1}, 0, (void *[]){&memory}})

static Handle empty(void) { Handle graph; OK(cuGraphCreate(&graph, 0)); return graph; }
static void begin(void) { OK(cuStreamBeginCapture_v2(stream, 2)); }
static Handle end(void) { Handle graph; OK(cuStreamEndCapture(stream, &graph)); return graph; }
static Handle first_node(Handle graph) { Handle node; OK(cuGraphGetNodes(graph, &node, &(size_t){1})); return node; }
static void start(Handle graph) { OK(cuGraphLaunch(instantiate(graph), stream)); }

static Handle add_memset(Handle graph, Handle after, char *memory) {
    Handle node;
    OK(cuGraphAddMemsetNode(&node, graph, after ? &after : NULL, after != NULL, MEMSET(memory), context));
    return node;
}

static void a_node_that_is_added_to_a_captured_graph(void) {
    begin(), fill(a, stream);
    Handle graph = end();
    add_memset(graph, NULL, b), start(graph);
    CURE(cuStreamSynchronize(stream));
    fill(b, other); //~ cross_stream_race
}

static void an_added_event_covers_the_nodes_that_it_follows(void) {
    begin(), fill(a, stream);
    Handle graph = end(), captured = first_node(graph), node;
    OK(cuGraphAddEventRecordNode(&node, graph, ordered ? &captured : NULL, ordered, event));
    start(graph), OK(cuEventSynchronize(event));
    fill(a, other); //~ cross_stream_race
}

static void an_edge_may_be_added_against_the_order_of_creation(void) {
    Handle graph = empty(), later = add_memset(graph, NULL, a), earlier;
    OK(cuGraphAddKernelNode_v2(&earlier, graph, NULL, 0, STORING(a)));
    CURE(cuGraphAddDependencies(graph, &earlier, &later, 1));
    start(graph); //~ cross_stream_race
}

static void an_edge_may_be_removed(void) {
    Handle graph = empty(), first = add_memset(graph, NULL, a), second = add_memset(graph, first, a);
    if (!ordered) OK(cuGraphRemoveDependencies(graph, &first, &second, 1));
    start(graph); //~ cross_stream_race
}

static void a_destroyed_node_takes_its_edges_along(void) {
    Handle graph = empty(), first = add_memset(graph, NULL, a), middle = add_memset(graph, first, b);
    add_memset(graph, middle, a);
    OK(cuGraphDestroyNode(ordered ? first : middle));
    start(graph); //~ cross_stream_race
}

static void a_clone_is_edited_by_itself(void) {
    begin(), fill(a, stream);
    Handle graph = end(), clone, node;
    OK(cuGraphClone(&clone, graph)), OK(cuGraphNodeFindInClone(&node, first_node(graph), clone));
    OK(cuGraphMemsetNodeSetParams(node, MEMSET(b)));
    start(ordered ? graph : clone);
    fill(b, other); //~ cross_stream_race
}

static void a_child_graph_runs_as_a_whole(void) {
    Handle child = empty(), graph = empty(), node;
    add_memset(child, NULL, a);
    OK(cuGraphAddChildGraphNode(&node, graph, NULL, 0, child));
    add_memset(graph, ordered ? node : NULL, a);
    start(graph); //~ cross_stream_race
}

static void an_executable_gets_new_arguments(void) {
    Handle graph = empty(), node;
    OK(cuGraphAddKernelNode_v2(&node, graph, NULL, 0, STORING(a)));
    Handle executable = instantiate(graph);
    CURE(cuGraphExecKernelNodeSetParams_v2(executable, node, STORING(b)));
    OK(cuGraphLaunch(executable, stream));
    fill(a, other); //~ cross_stream_race
}

static void a_disabled_node_touches_nothing(void) {
    Handle graph = empty(), node = add_memset(graph, NULL, a), executable = instantiate(graph);
    CURE(cuGraphNodeSetEnabled(executable, node, 0));
    OK(cuGraphLaunch(executable, stream));
    fill(a, other); //~ cross_stream_race
}

static void an_update_holds_from_the_next_launch(void) {
    begin(), fill(a, stream);
    Handle executable = instantiate(end());
    for (int step = 0; step < 4; step++) OK(cuGraphLaunch(executable, stream));
    begin(), fill(ordered ? a : b, stream);
    OK(cuGraphExecUpdate_v2(executable, end(), (Handle[3]){0}));
    OK(cuGraphLaunch(executable, stream));
    fill(b, other); //~ cross_stream_race
}

static void a_capture_may_drop_its_dependencies(void) {
    begin(), fill(a, stream);
    OK(cuEventRecord(event, stream));
    OK(cuStreamUpdateCaptureDependencies(stream, NULL, 0, !ordered));
    fill(a, stream);
    OK(cuStreamWaitEvent(stream, event, 0));
    start(end()); //~ cross_stream_race
}

static void read_first(void *memory) {
    (void)*(volatile char *)memory;
}

static void a_host_node_follows_its_edges(void) {
    char *staging = pinned();
    Handle graph = empty(), written = add_memset(graph, NULL, staging), node;
    OK(cuGraphAddHostNode(&node, graph, &written, 1, &(HostNode){read_first, staging}));
    start(graph);
}

// From its third launch on, a graph is checked as a whole.
static void a_late_launch_races_with_later_work(void) {
    begin(), fill(a, stream), fill(b, stream);
    Handle executable = instantiate(end());
    for (int step = 0; step < 6; step++) OK(cuStreamSynchronize(stream)), OK(cuGraphLaunch(executable, stream));
    CURE(cuStreamSynchronize(stream));
    fill(b, other); //~ cross_stream_race
}

static void a_late_launch_races_with_earlier_work(void) {
    begin(), fill(a, stream), fill(b, stream);
    Handle executable = instantiate(end());
    for (int step = 0; step < 6; step++) {
        if (step == 5) OK(cuStreamSynchronize(stream)), fill(b, other), CURE(cuStreamSynchronize(other));
        OK(cuGraphLaunch(executable, stream)); //~ cross_stream_race
    }
}

static void a_late_launch_uses_freed_memory(void) {
    OK(cuMemAllocAsync(&a, SIZE, stream));
    begin(), fill(a, stream);
    Handle executable = instantiate(end());
    for (int step = 0; step < 6; step++) {
        if (step == 5 && !ordered) OK(cuMemFreeAsync(a, stream));
        OK(cuGraphLaunch(executable, stream)); //~ freed_in_flight
    }
}

static void a_late_launch_guards_its_pinned_memory(void) {
    char *staging = pinned();
    begin(), OK(cuMemcpyAsync(staging, a, SIZE, stream));
    Handle executable = instantiate(end());
    for (int step = 0; step < 6; step++) OK(cuStreamSynchronize(stream)), OK(cuGraphLaunch(executable, stream));
    CURE(cuStreamSynchronize(stream));
    read_first(staging); //~ unsynced_host_access
}

static void a_captured_copy_keeps_the_address_of_its_source(void) {
    Handle graph;
    char *source = calloc(1, 64);
    OK(cuStreamBeginCapture_v2(stream, 2)), OK(cuMemcpyAsync(a, source, 64, stream)), OK(cuStreamEndCapture(stream, &graph));
    Handle executable = instantiate(graph);
    OK(cuGraphLaunch(executable, stream)), OK(cuStreamSynchronize(stream));
    if (!ordered) free(source);
    OK(cuGraphLaunch(executable, stream)), OK(cuStreamSynchronize(stream)); //~ freed_in_flight
    if (ordered) free(source);
}

static const Scenario ALL[] = {
    SCENARIO(a_captured_copy_keeps_the_address_of_its_source),
    SCENARIO(a_node_that_is_added_to_a_captured_graph),
    SCENARIO(an_added_event_covers_the_nodes_that_it_follows),
    SCENARIO(an_edge_may_be_added_against_the_order_of_creation),
    SCENARIO(an_edge_may_be_removed),
    SCENARIO(a_destroyed_node_takes_its_edges_along),
    SCENARIO(a_clone_is_edited_by_itself),
    SCENARIO(a_child_graph_runs_as_a_whole),
    SCENARIO(an_executable_gets_new_arguments),
    SCENARIO(a_disabled_node_touches_nothing),
    SCENARIO(an_update_holds_from_the_next_launch),
    SCENARIO(a_capture_may_drop_its_dependencies),
    SCENARIO(a_host_node_follows_its_edges),
    SCENARIO(a_late_launch_races_with_later_work),
    SCENARIO(a_late_launch_races_with_earlier_work),
    SCENARIO(a_late_launch_uses_freed_memory),
    SCENARIO(a_late_launch_guards_its_pinned_memory),
};

int main(int argc, char **argv) { return run(argc, argv, ALL, sizeof ALL); }
