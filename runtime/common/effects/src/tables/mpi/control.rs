//! The calls that complete, synchronize or set up, and those whose buffers are not followed.

use super::push_with_large;
use crate::{
    Action::{self, *},
    Arg, Derived, Parameter, Reported, Row, WindowCall,
    table::{Table, declare, expand},
};

pub fn fill(table: &mut Table) {
    requests(table);
    datatypes(table);
    unmodelled(table);
    table.section = "MPI 4.1, 12.2 Initialization and 12.5 Synchronization Calls";
    table.state(
        Window(WindowCall::Completes),
        "MPI_Win_{fence,complete,free,unlock,unlock_all} MPI_Win_flush{,_local}{,_all}",
    );
    table.state(
        Window(WindowCall::Other),
        "MPI_Win_{create,allocate,allocate_shared}{,_c} MPI_Win_{create_dynamic,attach,detach}
        MPI_Win_{post,start,wait,test,lock,lock_all,sync}",
    );
    table.section = "MPI 4.1, 11 Process Initialization, Creation, and Management";
    table.state(
        Setup,
        "MPI_{Init,Init_thread,Finalize,Abort,Type_free,Comm_free,Comm_disconnect} MPI_Session_{init,finalize}",
    );
    table.section = "MPI 4.1, Annex A.3 C Bindings";
    table.state(
        Nothing,
        // The halves that end a split collective and the calls on partitions belong to calls that are reported.
        // An attached buffer is MPI's own.
        "MPI_{Comm,Group,Type,Info,Op,Errhandler,Session,Status,Attr,Keyval,Intercomm,Abi,Aint,Grequest,Buffer,T}_*
        MPI_{Cart,Graph,Dims_create,Dist_graph,Topo_test,Add_error,Remove_error,Error_,Get_,Address,Register_datarep}*
        MPI_*_{c2f,f2c,toint,fromint} MPI_{Alloc,Free}_mem MPI_{Initialized,Finalized,Is_thread_main,Query_thread}
        MPI_{Wtime,Wtick,Pcontrol,Cancel,Test_cancelled} MPI_{Open,Close}_port MPI_{Publish,Unpublish,Lookup}_name
        MPI_Pack_{,external_}size* MPI_{Pready*,Parrived} MPI_Win_{get,set,shared_query,delete_attr}*
        MPI_Win_*_{errhandler,keyval} MPI_File_{get,set,seek}* MPI_File_{open,close,delete,preallocate,sync}
        MPI_File_*_{end,errhandler} MPIX_{Comm,Delete_error,Grequest,Query,GPU_query}_* MPIR_Dup_fn",
    );
}

fn completes(row: &mut Row, count: Option<Arg>, requests: Arg, reported: Reported) {
    row.does(Complete { count, requests, is_by_value: row.name == "MPI_Request_get_status", reported });
    row.is_optional = row.name.starts_with("MPI_Request_get_status_");
}

fn requests(table: &mut Table) {
    table.section = "MPI 4.1, 3.7 Nonblocking Communication to 3.9 Persistent Communication Requests";
    table.state(Probe, "MPI_{Probe,Iprobe,Mprobe,Improbe}");
    declare! { Table::add, table, |r|
        "MPI_Wait" (request, status) => completes(r, None, request, Reported::All);
        "MPI_Waitall" (count, requests, statuses) => completes(r, Some(count), requests, Reported::All);
        "MPI_Waitany" (count, requests, index, status) => completes(r, Some(count), requests, Reported::Index(index));
        "MPI_{Test,Request_get_status}" (request, flag, status) => completes(r, None, request, Reported::Flag(flag));
        "MPI_{Test,Request_get_status_}all" (count, requests, flag, statuses) =>
            completes(r, Some(count), requests, Reported::Flag(flag));
        "MPI_{Test,Request_get_status_}any" (count, requests, index, flag, status) =>
            completes(r, Some(count), requests, Reported::Index(index));
        "MPI_{Wait,Test,Request_get_status_}some" (count, requests, done, indices, statuses) =>
            completes(r, Some(count), requests, Reported::Indices { count: done, indices });
        "MPI_Request_free" (request) => r.does(FreeRequest { request });
        "MPI_Start" (request) => r.does(Start { count: None, requests: request });
        "MPI_Startall" (count, requests) => r.does(Start { count: Some(count), requests });
    }
    table.section = "MPI 4.1, 6.3 Barrier Synchronization and 7.4.1 Communicator Accessors";
    declare! { Table::add, table, |r|
        "MPI_Barrier" (comm) => r.does(Barrier { comm });
        "MPI_Comm_rank" (comm, out) => r.does(Rank { out });
        "MPI_Comm_size" (comm, out) => r.does(CountRanks { out });
    }
}

fn add_with_large(table: &mut Table, names: &str, parameters: &[Parameter], describe: fn(&mut Row)) {
    for name in expand(names) {
        let mut row = table.blank(name, Some(parameters));
        describe(&mut row);
        push_with_large(table, row);
    }
}

fn irregular(out: Arg) -> Action {
    MakeDatatype { out, layout: Derived::Irregular }
}

fn datatypes(table: &mut Table) {
    table.section = "MPI 4.1, 5.1 Derived Datatypes";
    declare! { add_with_large, table, |r|
        "MPI_Type_contiguous" (len, old, out) => {
            let layout = Derived::Vector { count: 1.into(), len: len.into(), stride: len.into(), old };
            r.does(MakeDatatype { out, layout })
        };
        "MPI_Type_vector" (count, len, stride, old, out) => {
            let layout = Derived::Vector { count: count.into(), len: len.into(), stride: stride.into(), old };
            r.does(MakeDatatype { out, layout })
        };
        "MPI_Type_create_hvector" (count, len, stride, old, out) => r.does(irregular(out));
        "MPI_Type_{indexed,create_hindexed,create_struct} MPI_Type_create_{,h}indexed_block"
        (count, lens, displacements, old, out) => r.does(irregular(out));
        "MPI_Type_create_subarray" (axes, sizes, lens, starts, order, old, out) => r.does(irregular(out));
        "MPI_Type_create_darray" (ranks, rank, axes, sizes, kinds, blocks, grid, order, old, out) =>
            r.does(irregular(out));
        "MPI_Type_create_resized" (old, lower, extent, out) => r.does(irregular(out));
    }
}

fn unchecked(row: &mut Row) {
    row.unmodelled("its buffer is not checked").is_optional = true;
}

fn unmodelled(table: &mut Table) {
    table.section = "MPI 4.1, 4 Partitioned Communication, 5.3 Canonical Pack and 14.4.5 Split Collective Data Access";
    declare! { add_with_large, table, |r|
        "MPI_P{send,recv}_init" (buffer, partitions, count, datatype, peer, tag, comm, info, request) => unchecked(r);
        "MPI_Pack_external" (representation, buffer, count, datatype, packed, bytes, position) => unchecked(r);
        "MPI_Unpack_external" (representation, packed, bytes, position, buffer, count, datatype) => unchecked(r);
        "MPI_File_{read,write}_{all,ordered}_begin" (file, buffer, count, datatype) => unchecked(r);
        "MPI_File_{read,write}_at_all_begin" (file, offset, buffer, count, datatype) => unchecked(r);
    }
    table.section = "MPICH's manual pages, MPIX Streams";
    declare! { add_with_large, table, |r|
        "MPIX_Send_enqueue" (buffer, count, datatype, peer, tag, comm) => unchecked(r);
        "MPIX_{Recv,Isend,Irecv}_enqueue" (buffer, count, datatype, peer, tag, comm, answer) => unchecked(r);
        "MPIX_Allreduce_enqueue" (send, recv, count, datatype, op, comm) => unchecked(r);
    }
}
