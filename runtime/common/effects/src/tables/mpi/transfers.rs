//! The calls that move data. A row lists the parameters that its forms share, and each form adds its own at the end.

use super::{Form::*, add_collective, add_forms, contributes, equal, is_root, mixed, shared, typed, varying};
use crate::{
    Condition::IsFirstRank,
    Constant::{InPlace, NoOp, ProcNull},
    Role::{Read, Write},
    Size,
    table::{Table, declare},
};

pub fn fill(table: &mut Table) {
    point_to_point(table);
    collectives(table);
    local(table);
    one_sided(table);
}

fn point_to_point(table: &mut Table) {
    table.section = "MPI 4.1, 3 Point-to-Point Communication";
    declare! { add_forms, table, |r|
        [("{S,Bs,Ss,Rs}end", Blocking), ("I{,b,s,r}send", Immediate), ("{S,Bs,Ss,Rs}end_init", Persistent)]
        (buffer, count, datatype, to, tag, comm) => r.message(typed(Read, buffer, count, datatype), to, tag, comm);

        [("Recv", WithStatus), ("Irecv", Immediate), ("Recv_init", Persistent)]
        (buffer, count, datatype, from, tag, comm) => r.message(typed(Write, buffer, count, datatype), from, tag, comm);

        [("Sendrecv", WithStatus), ("Isendrecv", NewImmediate)]
        (send, scount, stype, to, stag, recv, rcount, rtype, from, rtag, comm) =>
            r.message(typed(Read, send, scount, stype), to, stag, comm)
                .message(typed(Write, recv, rcount, rtype), from, rtag, comm);

        [("Sendrecv_replace", WithStatus), ("Isendrecv_replace", NewImmediate)]
        (buffer, count, datatype, to, stag, from, rtag, comm) =>
            r.message(typed(Write, buffer, count, datatype), from, rtag, comm)
                .message(typed(Read, buffer, count, datatype), to, stag, comm);

        [("Mrecv", WithStatus), ("Imrecv", Immediate)]
        (buffer, count, datatype, message) =>
            r.uses(typed(Write, buffer, count, datatype)).transfer().matched = Some(message);
    }
}

fn collectives(table: &mut Table) {
    table.section = "MPI 4.1, 6 Collective Communication";
    declare! { add_forms, table, |r|
        [("Ibarrier", Immediate), ("Barrier_init", PersistentCollective)] (comm) => r.transfer();
    }
    declare! { add_collective, table, |r|
        "Bcast" (buffer, count, datatype, root, comm) =>
            r.uses(typed(Read, buffer, count, datatype).when(is_root(root, comm)))
                .uses(typed(Write, buffer, count, datatype).when(!is_root(root, comm) & !root.is(ProcNull)));
        "Gather" (send, scount, stype, recv, rcount, rtype, root, comm) =>
            r.rooted(typed(Read, send, scount, stype), equal(recv, rcount, rtype), root, comm);
        "Gatherv" (send, scount, stype, recv, rcounts, rdispls, rtype, root, comm) =>
            r.rooted(typed(Read, send, scount, stype), varying(recv, rcounts, rdispls, rtype), root, comm);
        "Scatter" (send, scount, stype, recv, rcount, rtype, root, comm) =>
            r.rooted(typed(Write, recv, rcount, rtype), equal(send, scount, stype), root, comm);
        "Scatterv" (send, scounts, sdispls, stype, recv, rcount, rtype, root, comm) =>
            r.rooted(typed(Write, recv, rcount, rtype), varying(send, scounts, sdispls, stype), root, comm);
        "Allgather" (send, scount, stype, recv, rcount, rtype, comm) =>
            r.all_gather(typed(Read, send, scount, stype), equal(recv, rcount, rtype), comm);
        "Allgatherv" (send, scount, stype, recv, rcounts, rdispls, rtype, comm) =>
            r.all_gather(typed(Read, send, scount, stype), varying(recv, rcounts, rdispls, rtype), comm);
        "Alltoall" (send, scount, stype, recv, rcount, rtype, comm) =>
            r.all_to_all(equal(send, scount, stype), equal(recv, rcount, rtype), comm);
        "Alltoallv" (send, scounts, sdispls, stype, recv, rcounts, rdispls, rtype, comm) =>
            r.all_to_all(varying(send, scounts, sdispls, stype), varying(recv, rcounts, rdispls, rtype), comm);
        "Alltoallw" (send, scounts, sdispls, stypes, recv, rcounts, rdispls, rtypes, comm) => {
            let send = mixed(send, scounts, sdispls, stypes, false);
            r.all_to_all(send, mixed(recv, rcounts, rdispls, rtypes, false), comm)
        };
        "Reduce" (send, recv, count, datatype, op, root, comm) =>
            r.uses(typed(Read, send, count, datatype).when(contributes(root)))
                .uses(typed(Write, recv, count, datatype).when(is_root(root, comm)));
        "Allreduce Scan" (send, recv, count, datatype, op, comm) =>
            r.uses(typed(Read, send, count, datatype)).uses(typed(Write, recv, count, datatype));
        // The first rank gets no result.
        "Exscan" (send, recv, count, datatype, op, comm) =>
            r.uses(typed(Read, send, count, datatype))
                .uses(typed(Write, recv, count, datatype).when(!IsFirstRank { comm }))
                .uses(typed(Read, recv, count, datatype).when(IsFirstRank { comm } & send.is(InPlace)));
        "Reduce_scatter_block" (send, recv, count, datatype, op, comm) =>
            r.reduce_scatter(send, recv, [count * Size::Ranks(comm), count.into()], datatype);
        "Reduce_scatter" (send, recv, counts, datatype, op, comm) => {
            let sizes = [Size::TotalCount { counts, comm }, Size::OwnCount { counts, comm }];
            r.reduce_scatter(send, recv, sizes, datatype)
        };
    }
    table.section = "MPI 4.1, 8.6 Neighborhood Collective Communication on Virtual Topologies";
    declare! { add_collective, table, |r|
        "Neighbor_allgather" (send, scount, stype, recv, rcount, rtype, comm) =>
            r.neighbours(shared(send, scount, stype), equal(recv, rcount, rtype), comm);
        "Neighbor_allgatherv" (send, scount, stype, recv, rcounts, rdispls, rtype, comm) =>
            r.neighbours(shared(send, scount, stype), varying(recv, rcounts, rdispls, rtype), comm);
        "Neighbor_alltoall" (send, scount, stype, recv, rcount, rtype, comm) =>
            r.neighbours(equal(send, scount, stype), equal(recv, rcount, rtype), comm);
        "Neighbor_alltoallv" (send, scounts, sdispls, stype, recv, rcounts, rdispls, rtype, comm) =>
            r.neighbours(varying(send, scounts, sdispls, stype), varying(recv, rcounts, rdispls, rtype), comm);
        "Neighbor_alltoallw" (send, scounts, sdispls, stypes, recv, rcounts, rdispls, rtypes, comm) => {
            let send = mixed(send, scounts, sdispls, stypes, true);
            r.neighbours(send, mixed(recv, rcounts, rdispls, rtypes, true), comm)
        };
    }
}

/// The calls within one process, and those on files.
fn local(table: &mut Table) {
    table.section = "MPI 4.1, 5.2 Pack and Unpack, and 6.9.7 Process-Local Reduction";
    declare! { add_forms, table, |r|
        [("Reduce_local", Blocking)] (send, recv, count, datatype, op) =>
            r.uses(typed(Read, send, count, datatype)).uses(typed(Write, recv, count, datatype));
        [("Pack", Blocking)] (buffer, count, datatype, packed, bytes, position, comm) =>
            r.pack(Read, [buffer, count, datatype], packed, position);
        [("Unpack", Blocking)] (packed, bytes, position, buffer, count, datatype, comm) =>
            r.pack(Write, [buffer, count, datatype], packed, position);
    }
    table.section = "MPI 4.1, 14.4 Data Access";
    declare! { add_forms, table, |r|
        [("File_read{,_all,_shared,_ordered}", WithStatus), ("File_iread{,_shared}", Immediate),
         ("File_iread_all", NewImmediate)]
        (file, buffer, count, datatype) => r.uses(typed(Write, buffer, count, datatype));

        [("File_read_at{,_all}", WithStatus), ("File_iread_at", Immediate), ("File_iread_at_all", NewImmediate)]
        (file, offset, buffer, count, datatype) => r.uses(typed(Write, buffer, count, datatype));

        [("File_write{,_all,_shared,_ordered}", WithStatus), ("File_iwrite{,_shared}", Immediate),
         ("File_iwrite_all", NewImmediate)]
        (file, buffer, count, datatype) => r.uses(typed(Read, buffer, count, datatype));

        [("File_write_at{,_all}", WithStatus), ("File_iwrite_at", Immediate), ("File_iwrite_at_all", NewImmediate)]
        (file, offset, buffer, count, datatype) => r.uses(typed(Read, buffer, count, datatype));
    }
}

fn one_sided(table: &mut Table) {
    table.section = "MPI 4.1, 12.3 Communication Calls";
    declare! { add_forms, table, |r|
        [("Put", InEpoch), ("Rput", Immediate)]
        (buffer, count, datatype, target, displacement, tcount, ttype, window) =>
            r.one_sided([typed(Read, buffer, count, datatype)], Write, tcount, ttype);

        [("Get", InEpoch), ("Rget", Immediate)]
        (buffer, count, datatype, target, displacement, tcount, ttype, window) =>
            r.one_sided([typed(Write, buffer, count, datatype)], Read, tcount, ttype);

        [("Accumulate", InEpoch), ("Raccumulate", Immediate)]
        (buffer, count, datatype, target, displacement, tcount, ttype, op, window) =>
            r.one_sided([typed(Read, buffer, count, datatype)], Write, tcount, ttype);

        [("Get_accumulate", InEpoch), ("Rget_accumulate", Immediate)]
        (buffer, count, datatype, result, rcount, rtype, target, displacement, tcount, ttype, op, window) => {
            let local = [typed(Read, buffer, count, datatype).when(!op.is(NoOp)), typed(Write, result, rcount, rtype)];
            r.one_sided(local, Write, tcount, ttype).only_reads = Some(op.is(NoOp))
        };

        [("Fetch_and_op", InEpoch)]
        (buffer, result, datatype, target, displacement, op, window) => {
            let local = [typed(Read, buffer, 1, datatype).when(!op.is(NoOp)), typed(Write, result, 1, datatype)];
            r.one_sided(local, Write, 1, datatype).only_reads = Some(op.is(NoOp))
        };

        [("Compare_and_swap", InEpoch)]
        (buffer, compare, result, datatype, target, displacement, window) => {
            let local = [(Read, buffer), (Read, compare), (Write, result)];
            r.one_sided(local.map(|(role, at)| typed(role, at, 1, datatype)), Write, 1, datatype)
        };
    }
}
