//! Graphs: their capture, their building node by node, and their launches.

mod capture;
mod nodes;

pub use self::capture::{begin as begin_capture, end as end_capture, name_captured};
use super::{Entry, hooks};
use crate::{
    kernels::observer,
    state::{self, Graph},
    table::{Word, symbol},
};

hooks! { |entry|
    "cuGraphCreate" (graph, _flags) => entry.made(graph).map(|graph| state::with(|state| state.graphs.insert(graph, Graph::default())));
    "cuGraphExecUpdate" (executable, graph, _node, _result) => entry.then(|state| state.graphs.update(executable, graph));
    "cuGraphExecUpdate_v2" (executable, graph, _result) => entry.then(|state| state.graphs.update(executable, graph));
    "cuGraphDestroy" (graph) => state::with(|state| state.graphs.forget_graph(graph)).map(|()| entry.forward());
    "cuGraphExecDestroy" (executable) =>
        state::with(|state| state.graphs.forget_executable(executable)).map(|()| entry.forward());
}

pub fn clone(entry: &Entry, place: Word, original: Word) -> Option<()> {
    let copy = entry.made(place)?;
    let graph = state::with(|state| state.graphs.get(original).cloned())??;
    let in_copy = |node: Word| {
        let mut found = Word::NULL;
        // SAFETY: both graphs are alive, and the function stores a handle.
        (unsafe { symbol!("cuGraphNodeFindInClone").call(&[Word::out(&mut found), node, copy]) } == 0)
            .then_some((node, found))
    };
    let pairs: Vec<_> = graph.handles().into_iter().filter_map(in_copy).collect();
    state::with(|state| state.graphs.insert(copy, graph.renamed(&pairs)))
}

pub fn instantiate(entry: &Entry, place: Word, graph: Word) -> Option<()> {
    let executable = entry.made(place)?;
    state::with(|state| state.graphs.instantiate(executable, graph))
}

pub fn launch(entry: &Entry, executable: Word) -> Option<i32> {
    let (origin, queue) = entry.queue()?;
    let tag = observer::new_tag();
    let add = |state: &mut state::State| state.launch_graph(origin, queue, executable, tag);
    Some(super::submit_with(queue, add, || observer::tagged(tag, || entry.forward())))
}
