//! MPI, by the sections of the MPI 4.1 standard. Each call with a count also has its large-count form, `_c`.

mod control;
mod transfers;

use crate::{
    Action, Arg, Blocks, Condition,
    Constant::{InPlace, InterRoot, ProcNull},
    Element, Ending, Extent, Layout, Message, Operand, Parameter, Peers, Remote,
    Role::{self, Read, Write},
    Row, Size, Transfer,
    table::{Table, expand},
};

pub fn fill(table: &mut Table) {
    transfers::fill(table);
    control::fill(table);
}

/// The parameters that a form adds to those of its row, and when it gives its buffers back.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    Blocking,
    WithStatus,
    Immediate,
    /// The same in a function that is newer than some MPIs.
    NewImmediate,
    Persistent,
    PersistentCollective,
    InEpoch,
}

/// Adds a row and its large-count form.
fn push_with_large(table: &mut Table, row: Row) {
    table.push(Row { has_wide_counts: true, is_optional: true, ..row.with_suffix("_c") });
    table.push(row);
}

fn add_forms<const N: usize>(
    table: &mut Table,
    forms: [(&str, Form); N],
    shared: &[Parameter],
    describe: fn(&mut Row),
) {
    for (names, form) in forms {
        for name in expand(names) {
            let mut row = table.blank(format!("MPI_{name}"), Some(shared));
            match form {
                Form::WithStatus => _ = row.takes("status"),
                Form::PersistentCollective => _ = row.takes("info"),
                _ => {}
            }
            let ending = match form {
                Form::Blocking | Form::WithStatus => Ending::Return,
                Form::Immediate | Form::NewImmediate => Ending::Request(row.takes("request")),
                Form::Persistent | Form::PersistentCollective => Ending::Persistent(row.takes("request")),
                Form::InEpoch => Ending::Epoch,
            };
            row.is_optional = matches!(form, Form::NewImmediate | Form::PersistentCollective);
            describe(row.does(Action::Transfer(Transfer {
                ending,
                messages: Vec::new(),
                matched: None,
                remote: None,
            })));
            // Open MPI 4 has these as an extension.
            if form == Form::PersistentCollective {
                table.push(Row { name: format!("MPIX_{name}"), ..row.clone() });
            }
            push_with_large(table, row);
        }
    }
}

/// Adds the blocking, immediate and persistent forms of collectives.
fn add_collective(table: &mut Table, names: &str, shared: &[Parameter], describe: fn(&mut Row)) {
    for name in expand(names) {
        let (immediate, persistent) = (format!("I{}", name.to_lowercase()), format!("{name}_init"));
        let forms =
            [(&*name, Form::Blocking), (&immediate, Form::Immediate), (&persistent, Form::PersistentCollective)];
        add_forms(table, forms, shared, describe);
    }
}

/// `count` elements from the start of a buffer.
fn typed(role: Role, address: Arg, count: impl Into<Size>, datatype: Arg) -> Operand {
    Operand::run(role, address, Element::Mpi(datatype), count)
}

/// A buffer with a block for each peer.
#[derive(Clone, Copy)]
struct Parted {
    address: Arg,
    layout: Layout,
    datatype: Arg,
}

fn equal(address: Arg, count: Arg, datatype: Arg) -> Parted {
    Parted { address, layout: Layout::Equal { count }, datatype }
}

fn shared(address: Arg, count: Arg, datatype: Arg) -> Parted {
    Parted { address, layout: Layout::Shared { count }, datatype }
}

fn varying(address: Arg, counts: Arg, displacements: Arg, datatype: Arg) -> Parted {
    Parted { address, layout: Layout::Varying { counts, displacements }, datatype }
}

fn mixed(address: Arg, counts: Arg, displacements: Arg, datatype: Arg, are_addresses: bool) -> Parted {
    Parted { address, layout: Layout::Typed { counts, displacements, are_addresses }, datatype }
}

impl Parted {
    fn of(self, role: Role, peers: Peers, comm: Arg) -> Operand {
        let blocks = Blocks { layout: self.layout, peers, comm };
        Operand::new(role, self.address, Element::Mpi(self.datatype), Extent::Blocks(blocks))
    }
}

fn is_root(root: Arg, comm: Arg) -> Condition {
    root.is(InterRoot) | Condition::IsOwnRank { rank: root, comm }
}

/// Whether a rank has data of its own in a rooted collective, which the root's group of an inter-communicator has not.
fn contributes(root: Arg) -> Condition {
    !root.is(InterRoot) & !root.is(ProcNull)
}

impl Row {
    fn transfer(&mut self) -> &mut Transfer {
        let Action::Transfer(transfer) = &mut self.action else { unreachable!("the row was added as a transfer") };
        transfer
    }

    fn message(&mut self, buffer: Operand, peer: Arg, tag: Arg, comm: Arg) -> &mut Self {
        self.transfer().messages.push(Message { is_sent: buffer.role == Read, peer, tag, comm });
        self.uses(buffer.when(!peer.is(ProcNull)))
    }

    /// Each rank has its `own` block, and the root has `all`. In place, the root's block stays where it is.
    fn rooted(&mut self, own: Operand, all: Parted, root: Arg, comm: Arg) -> &mut Self {
        let (role, in_place) = (if own.role == Read { Write } else { Read }, own.address.is(InPlace));
        self.uses(own.when(contributes(root)))
            .uses(all.of(role, Peers::All, comm).when(is_root(root, comm) & !in_place.clone()))
            .uses(all.of(role, Peers::Others, comm).when(is_root(root, comm) & in_place))
    }

    fn all_gather(&mut self, own: Operand, all: Parted, comm: Arg) -> &mut Self {
        let in_place = own.address.is(InPlace);
        self.uses(own)
            .uses(all.of(Write, Peers::All, comm).when(!in_place.clone()))
            .uses(all.of(Read, Peers::Own, comm).when(in_place.clone()))
            .uses(all.of(Write, Peers::Others, comm).when(in_place))
    }

    fn all_to_all(&mut self, send: Parted, receive: Parted, comm: Arg) -> &mut Self {
        self.uses(send.of(Read, Peers::All, comm)).uses(receive.of(Write, Peers::All, comm))
    }

    fn neighbours(&mut self, send: Parted, receive: Parted, comm: Arg) -> &mut Self {
        self.uses(send.of(Read, Peers::Destinations, comm)).uses(receive.of(Write, Peers::Sources, comm))
    }

    /// In place, the input is in the receive buffer.
    fn reduce_scatter(&mut self, send: Arg, receive: Arg, [total, share]: [Size; 2], datatype: Arg) -> &mut Self {
        self.uses(typed(Read, send, total.clone(), datatype))
            .uses(typed(Read, receive, total, datatype).when(send.is(InPlace)))
            .uses(typed(Write, receive, share, datatype))
    }

    /// Only the part of `packed` at `position` is used.
    fn pack(&mut self, role: Role, [buffer, count, datatype]: [Arg; 3], packed: Arg, position: Arg) -> &mut Self {
        let extent = Extent::Run { first: Size::Pointee(position), len: count * Size::PackedSize(datatype) };
        let bytes = Operand { extent, ..Operand::bytes(if role == Read { Write } else { Read }, packed, 0) };
        self.uses(typed(role, buffer, count, datatype)).uses(bytes.when(Condition::Positive(count.into())))
    }

    /// The target's side is in the parameters `target`, `displacement` and `window`.
    fn one_sided<const N: usize>(
        &mut self,
        local: [Operand; N],
        role: Role,
        count: impl Into<Size>,
        datatype: Arg,
    ) -> &mut Remote {
        let [target, displacement, window] =
            ["target", "displacement", "window"].map(|name| self.parameter(name).expect("a one-sided call has it"));
        self.operands.extend(local.map(|operand| operand.when(!target.is(ProcNull))));
        let remote = Remote { window, target, displacement, count: count.into(), datatype, role, only_reads: None };
        self.transfer().remote.insert(remote)
    }
}
