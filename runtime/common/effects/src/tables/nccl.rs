//! NCCL. A call is work on its stream, queued at once or at the end of the outermost group.

use crate::{
    Action::*,
    Arg, Condition, Element, Operand, Parameter,
    Role::{self, Read, Write},
    Row, Size,
    table::{Table, declare, expand},
};

/// Adds collectives, which also have a form that takes settings for this one call.
fn add_collective(table: &mut Table, names: &str, parameters: &[Parameter], describe: fn(&mut Row)) {
    for name in expand(names) {
        let mut row = table.blank(format!("{name}Config"), Some(parameters));
        row.takes("config");
        describe(&mut row);
        table.push(row);
    }
    table.add(names, parameters, describe);
}

impl Row {
    /// An operand of `count` elements of the type in the parameter `datatype`.
    fn exchanges(&mut self, role: Role, address: Arg, count: impl Into<Size>, when: Condition) -> &mut Self {
        let [datatype, stream] = ["datatype", "stream"].map(|name| self.parameter(name).expect("a collective has it"));
        self.does(Compute).on(stream).uses(Operand::run(role, address, Element::Nccl(datatype), count).when(when))
    }
}

pub fn fill(table: &mut Table) {
    use Condition::{Always, IsOwnRank, Same};
    use Size::Ranks;
    table.section = "NCCL API, Collective Communication Functions";
    declare! { add_collective, table, |r|
        "ncclAllReduce" (send, recv, count, datatype, op, comm, stream) =>
            r.exchanges(Read, send, count, Always).exchanges(Write, recv, count, Always);
        "ncclAllGather" (send, recv, count, datatype, comm, stream) =>
            r.exchanges(Read, send, count, Always).exchanges(Write, recv, count * Ranks(comm), Always);
        "ncclReduceScatter" (send, recv, count, datatype, op, comm, stream) =>
            r.exchanges(Read, send, count * Ranks(comm), Always).exchanges(Write, recv, count, Always);
        "ncclAlltoAll" (send, recv, count, datatype, comm, stream) =>
            r.exchanges(Read, send, count * Ranks(comm), Always).exchanges(Write, recv, count * Ranks(comm), Always);
        "ncclReduce" (send, recv, count, datatype, op, rank, comm, stream) =>
            r.exchanges(Write, recv, count, IsOwnRank { rank, comm }).exchanges(Read, send, count, Always);
        "ncclGather" (send, recv, count, datatype, rank, comm, stream) =>
            r.exchanges(Write, recv, count * Ranks(comm), IsOwnRank { rank, comm })
                .exchanges(Read, send, count, Always);
        "ncclScatter" (send, recv, count, datatype, rank, comm, stream) =>
            r.exchanges(Read, send, count * Ranks(comm), IsOwnRank { rank, comm })
                .exchanges(Write, recv, count, Always);
        // In place, the root only reads.
        "ncclBroadcast" (send, recv, count, datatype, rank, comm, stream) =>
            r.exchanges(Read, send, count, IsOwnRank { rank, comm })
                .exchanges(Write, recv, count, !(IsOwnRank { rank, comm } & Same(send, recv)));
    }
    declare! { Table::add, table, |r|
        "ncclBcast" (buffer, count, datatype, rank, comm, stream) =>
            r.exchanges(Read, buffer, count, IsOwnRank { rank, comm })
                .exchanges(Write, buffer, count, !IsOwnRank { rank, comm });
    }
    table.section = "NCCL API, Point To Point Communication Functions and Group Calls";
    declare! { Table::add, table, |r|
        "ncclSend" (buffer, count, datatype, peer, comm, stream) => r.exchanges(Read, buffer, count, Always);
        "ncclRecv" (buffer, count, datatype, peer, comm, stream) => r.exchanges(Write, buffer, count, Always);
        "ncclPutSignal" (buffer, count, datatype, peer, window, offset, signal, context, flags, comm, stream) =>
            r.exchanges(Read, buffer, count, Always).lacks("its write to the peer's window is not modelled");
        "ncclSignal" (peer, signal, context, flags, comm, stream) => r.on(stream).does(Compute);
        "ncclWaitSignal" (count, signals, comm, stream) =>
            r.on(stream).does(Compute).lacks("what the peers wrote to this rank's window is not modelled");
        "ncclGroupStart" () => r.does(GroupStart);
        "ncclGroupEnd" () => r.does(GroupEnd);
        "ncclGroupSimulateEnd" (estimate) => r.does(GroupDiscard);
    }
    table.section = "NCCL API, Communicator Creation and Management Functions";
    // These take a structure by value.
    table.state(Internal, "ncclCommInitRank{,Config}");
    declare! { Table::add, table, |r|
        "ncclComm{Destroy,Abort,Finalize,Resume}" (comm) => r.does(Internal);
        "ncclComm{Revoke,Suspend}" (comm, flags) => r.does(Internal);
        "ncclCommInitAll" (comms, count, devices) => r.does(Internal);
        "ncclCommInitRankScalable" (out, ranks, rank, count, ids, config) => r.does(Internal);
        "ncclCommSplit" (comm, color, key, out, config) => r.does(Internal);
        "ncclCommShrink" (comm, excluded, count, out, config, flags) => r.does(Internal);
        "ncclCommGrow" (comm, ranks, id, rank, out, config) => r.does(Internal);
    }
    table.state(
        Nothing,
        "ncclGet* ncclCommGet* ncclComm{Count,CuDevice,UserRank,MemStats} ncclComm{,Window}{Register,Deregister}
        ncclMem{Alloc,Free} ncclParam* ncclRedOp* ncclResetDebugInit ncclSetEncryption ncclWinGetUserPtr",
    );
}
