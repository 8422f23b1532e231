//! The MPI calls that move data: one row for each signature, with all the forms that share it.
//!
//! A row lists the arguments that its forms have in common. A [`Form`] adds its own at the end, and every function
//! also gets its large-count variant `_c`.

use inflight_order::Mode::{Read, Write};

use super::{
    Late,
    effect::{Blocks, Effect},
    transfer::{Form, run},
};
use crate::table::{Word, hook};

/// The hooks of one function, of which the ones that not every MPI has are returned and not exported.
macro_rules! form {
    ($name:ident Blocking $shared:tt) => { form!(@old $name Blocking $shared ()) };
    ($name:ident WithStatus $shared:tt) => { form!(@old $name Blocking $shared (status)) };
    ($name:ident Immediate $shared:tt) => { form!(@old $name Immediate $shared (request)) };
    ($name:ident Persistent $shared:tt) => { form!(@old $name Persistent $shared (request)) };
    ($name:ident InEpoch $shared:tt) => { form!(@old $name InEpoch $shared ()) };
    ($name:ident NewImmediate $shared:tt) => {
        &[
            form!(@late "MPI_" $name "" Immediate $shared (request)),
            form!(@late "MPI_" $name "_c" Immediate $shared (request)),
        ]
    };
    ($name:ident PersistentCollective $shared:tt) => {
        &[
            form!(@late "MPI_" $name "" Persistent $shared (info, request)),
            form!(@late "MPI_" $name "_c" Persistent $shared (info, request)),
            form!(@late "MPIX_" $name "" Persistent $shared (info, request)),
        ]
    };
    (@old $name:ident $form:ident ($($shared:ident),*) ($($own:ident),*)) => {{
        crate::table::export!(["MPI_", stringify!($name)] ($($shared),* $(, $own)*) => form!(@handler $form));
        &[form!(@late "MPI_" $name "_c" $form ($($shared),*) ($($own),*))]
    }};
    (@late $prefix:literal $name:ident $suffix:literal $form:ident ($($shared:ident),*) ($($own:ident),*)) => {
        Late {
            name: concat!($prefix, stringify!($name), $suffix),
            hook: hook!([$prefix, stringify!($name), $suffix] ($($shared),* $(, $own)*) => form!(@handler $form)),
        }
    };
    // SAFETY: the hook passes the program's arguments for a function of this row and form.
    (@handler $form:ident) => { |function, arguments| unsafe { run(function, arguments, Form::$form, effect) } };
}

macro_rules! rows {
    (|$call:ident| $([$($name:ident: $form:ident),+] $arguments:tt => $effect:expr;)*) => {
        pub const LATE: &[&[&[Late]]] = &[$({
            rows!(@effect $call $arguments $effect);
            &[$(form!($name $form $arguments)),+]
        }),*];
    };
    (@effect $call:ident ($($argument:ident),*) $effect:expr) => {
        fn effect($call: &mut Effect, arguments: &[Word]) {
            if let [$($argument,)* ..] = *arguments {
                $effect;
            }
        }
    };
}

rows! { |call|
    // Point to point.
    [Send: Blocking, Bsend: Blocking, Ssend: Blocking, Rsend: Blocking,
     Isend: Immediate, Ibsend: Immediate, Issend: Immediate, Irsend: Immediate,
     Send_init: Persistent, Bsend_init: Persistent, Ssend_init: Persistent, Rsend_init: Persistent]
    (buf, count, ty, dest, tag, comm) => call.message(Read, Blocks::equal(buf, count, ty), dest, tag, comm);

    [Recv: WithStatus, Irecv: Immediate, Recv_init: Persistent]
    (buf, count, ty, source, tag, comm) => call.message(Write, Blocks::equal(buf, count, ty), source, tag, comm);

    [Sendrecv: WithStatus, Isendrecv: NewImmediate]
    (send, scount, stype, dest, stag, recv, rcount, rtype, source, rtag, comm) => {
        call.message(Read, Blocks::equal(send, scount, stype), dest, stag, comm);
        call.message(Write, Blocks::equal(recv, rcount, rtype), source, rtag, comm)
    };

    [Sendrecv_replace: WithStatus, Isendrecv_replace: NewImmediate]
    (buf, count, ty, dest, stag, source, rtag, comm) => {
        call.message(Write, Blocks::equal(buf, count, ty), source, rtag, comm);
        call.message(Read, Blocks::equal(buf, count, ty), dest, stag, comm)
    };

    [Mrecv: WithStatus, Imrecv: Immediate]
    (buf, count, ty, message) => call.matched(Blocks::equal(buf, count, ty), message);

    // Collectives.
    [Bcast: Blocking, Ibcast: Immediate, Bcast_init: PersistentCollective]
    (buf, count, ty, root, comm) => call.broadcast(Blocks::equal(buf, count, ty), root, comm);

    [Gather: Blocking, Igather: Immediate, Gather_init: PersistentCollective]
    (send, scount, stype, recv, rcount, rtype, root, comm) =>
        call.gather(Blocks::equal(send, scount, stype), Blocks::equal(recv, rcount, rtype), root, comm);

    [Gatherv: Blocking, Igatherv: Immediate, Gatherv_init: PersistentCollective]
    (send, scount, stype, recv, counts, displs, rtype, root, comm) =>
        call.gather(Blocks::equal(send, scount, stype), Blocks::varying(recv, counts, displs, rtype), root, comm);

    [Scatter: Blocking, Iscatter: Immediate, Scatter_init: PersistentCollective]
    (send, scount, stype, recv, rcount, rtype, root, comm) =>
        call.scatter(Blocks::equal(send, scount, stype), Blocks::equal(recv, rcount, rtype), root, comm);

    [Scatterv: Blocking, Iscatterv: Immediate, Scatterv_init: PersistentCollective]
    (send, counts, displs, stype, recv, rcount, rtype, root, comm) =>
        call.scatter(Blocks::varying(send, counts, displs, stype), Blocks::equal(recv, rcount, rtype), root, comm);

    [Allgather: Blocking, Iallgather: Immediate, Allgather_init: PersistentCollective]
    (send, scount, stype, recv, rcount, rtype, comm) =>
        call.all_gather(Blocks::equal(send, scount, stype), Blocks::equal(recv, rcount, rtype), comm);

    [Allgatherv: Blocking, Iallgatherv: Immediate, Allgatherv_init: PersistentCollective]
    (send, scount, stype, recv, counts, displs, rtype, comm) =>
        call.all_gather(Blocks::equal(send, scount, stype), Blocks::varying(recv, counts, displs, rtype), comm);

    [Alltoall: Blocking, Ialltoall: Immediate, Alltoall_init: PersistentCollective]
    (send, scount, stype, recv, rcount, rtype, comm) =>
        call.all_to_all(Blocks::equal(send, scount, stype), Blocks::equal(recv, rcount, rtype), comm);

    [Alltoallv: Blocking, Ialltoallv: Immediate, Alltoallv_init: PersistentCollective]
    (send, scounts, sdispls, stype, recv, rcounts, rdispls, rtype, comm) => {
        let send = Blocks::varying(send, scounts, sdispls, stype);
        call.all_to_all(send, Blocks::varying(recv, rcounts, rdispls, rtype), comm)
    };

    [Alltoallw: Blocking, Ialltoallw: Immediate, Alltoallw_init: PersistentCollective]
    (send, scounts, sdispls, stypes, recv, rcounts, rdispls, rtypes, comm) => {
        let send = Blocks::typed(send, scounts, sdispls, stypes);
        call.all_to_all(send, Blocks::typed(recv, rcounts, rdispls, rtypes), comm)
    };

    [Reduce: Blocking, Ireduce: Immediate, Reduce_init: PersistentCollective]
    (send, recv, count, ty, _op, root, comm) =>
        call.reduce(Blocks::equal(send, count, ty), Blocks::equal(recv, count, ty), root, comm);

    [Allreduce: Blocking, Iallreduce: Immediate, Allreduce_init: PersistentCollective,
     Scan: Blocking, Iscan: Immediate, Scan_init: PersistentCollective]
    (send, recv, count, ty, _op, _comm) => call.combine(Blocks::equal(send, count, ty), Blocks::equal(recv, count, ty));

    [Exscan: Blocking, Iexscan: Immediate, Exscan_init: PersistentCollective]
    (send, recv, count, ty, _op, comm) =>
        call.exclusive_scan(Blocks::equal(send, count, ty), Blocks::equal(recv, count, ty), comm);

    [Reduce_scatter_block: Blocking, Ireduce_scatter_block: Immediate, Reduce_scatter_block_init: PersistentCollective]
    (send, recv, count, ty, _op, comm) => call.reduce_scatter(send, recv, |call, _| call.count(count), ty, comm);

    [Reduce_scatter: Blocking, Ireduce_scatter: Immediate, Reduce_scatter_init: PersistentCollective]
    (send, recv, counts, ty, _op, comm) =>
        call.reduce_scatter(send, recv, |call, rank| call.count_at(counts, rank), ty, comm);

    // Neighbourhood collectives.
    [Neighbor_allgather: Blocking, Ineighbor_allgather: Immediate, Neighbor_allgather_init: PersistentCollective]
    (send, scount, stype, recv, rcount, rtype, comm) =>
        call.neighbours(Blocks::single(send, scount, stype), Blocks::equal(recv, rcount, rtype), comm);

    [Neighbor_allgatherv: Blocking, Ineighbor_allgatherv: Immediate, Neighbor_allgatherv_init: PersistentCollective]
    (send, scount, stype, recv, counts, displs, rtype, comm) =>
        call.neighbours(Blocks::single(send, scount, stype), Blocks::varying(recv, counts, displs, rtype), comm);

    [Neighbor_alltoall: Blocking, Ineighbor_alltoall: Immediate, Neighbor_alltoall_init: PersistentCollective]
    (send, scount, stype, recv, rcount, rtype, comm) =>
        call.neighbours(Blocks::equal(send, scount, stype), Blocks::equal(recv, rcount, rtype), comm);

    [Neighbor_alltoallv: Blocking, Ineighbor_alltoallv: Immediate, Neighbor_alltoallv_init: PersistentCollective]
    (send, scounts, sdispls, stype, recv, rcounts, rdispls, rtype, comm) => {
        let send = Blocks::varying(send, scounts, sdispls, stype);
        call.neighbours(send, Blocks::varying(recv, rcounts, rdispls, rtype), comm)
    };

    [Neighbor_alltoallw: Blocking, Ineighbor_alltoallw: Immediate, Neighbor_alltoallw_init: PersistentCollective]
    (send, scounts, sdispls, stypes, recv, rcounts, rdispls, rtypes, comm) => {
        let send = Blocks::addressed(send, scounts, sdispls, stypes);
        call.neighbours(send, Blocks::addressed(recv, rcounts, rdispls, rtypes), comm)
    };

    // Calls within one process.
    [Reduce_local: Blocking]
    (input, output, count, ty, _op) => call.combine(Blocks::equal(input, count, ty), Blocks::equal(output, count, ty));

    [Pack: Blocking]
    (input, count, ty, packed, _size, position, _comm) => call.pack(Read, input, count, ty, packed, position);

    [Unpack: Blocking]
    (packed, _size, position, output, count, ty, _comm) => call.pack(Write, output, count, ty, packed, position);

    // Files.
    [File_read: WithStatus, File_read_all: WithStatus, File_read_shared: WithStatus, File_read_ordered: WithStatus,
     File_iread: Immediate, File_iread_shared: Immediate, File_iread_all: NewImmediate]
    (_file, buf, count, ty) => call.touch(Write, Blocks::equal(buf, count, ty), [0]);

    [File_read_at: WithStatus, File_read_at_all: WithStatus, File_iread_at: Immediate, File_iread_at_all: NewImmediate]
    (_file, _offset, buf, count, ty) => call.touch(Write, Blocks::equal(buf, count, ty), [0]);

    [File_write: WithStatus, File_write_all: WithStatus, File_write_shared: WithStatus, File_write_ordered: WithStatus,
     File_iwrite: Immediate, File_iwrite_shared: Immediate, File_iwrite_all: NewImmediate]
    (_file, buf, count, ty) => call.touch(Read, Blocks::equal(buf, count, ty), [0]);

    [File_write_at: WithStatus, File_write_at_all: WithStatus,
     File_iwrite_at: Immediate, File_iwrite_at_all: NewImmediate]
    (_file, _offset, buf, count, ty) => call.touch(Read, Blocks::equal(buf, count, ty), [0]);

    // One-sided transfers.
    [Put: InEpoch, Rput: Immediate]
    (buf, count, ty, target, disp, tcount, ttype, win) => {
        let remote = Blocks::equal(disp, tcount, ttype);
        call.one_sided(&[(Read, Blocks::equal(buf, count, ty))], Write, remote, target, win)
    };

    [Get: InEpoch, Rget: Immediate]
    (buf, count, ty, target, disp, tcount, ttype, win) => {
        let remote = Blocks::equal(disp, tcount, ttype);
        call.one_sided(&[(Write, Blocks::equal(buf, count, ty))], Read, remote, target, win)
    };

    [Accumulate: InEpoch, Raccumulate: Immediate]
    (buf, count, ty, target, disp, tcount, ttype, _op, win) => {
        let remote = Blocks::equal(disp, tcount, ttype);
        call.one_sided(&[(Read, Blocks::equal(buf, count, ty))], Write, remote, target, win)
    };

    [Get_accumulate: InEpoch, Rget_accumulate: Immediate]
    (buf, count, ty, result, rcount, rtype, target, disp, tcount, ttype, op, win) => {
        let (operand, result) = (Blocks::equal(buf, count, ty), Blocks::equal(result, rcount, rtype));
        call.fetch(operand, result, op, Blocks::equal(disp, tcount, ttype), target, win)
    };

    [Fetch_and_op: InEpoch]
    (buf, result, ty, target, disp, op, win) =>
        call.fetch(Blocks::value(buf, ty), Blocks::value(result, ty), op, Blocks::value(disp, ty), target, win);

    [Compare_and_swap: InEpoch]
    (buf, compare, result, ty, target, disp, win) => {
        let local = [(Read, buf), (Read, compare), (Write, result)].map(|(mode, at)| (mode, Blocks::value(at, ty)));
        call.one_sided(&local, Write, Blocks::value(disp, ty), target, win)
    };
}
