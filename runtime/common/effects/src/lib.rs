//! What each C function of CUDA, its libraries and MPI does: one [`Row`] for each.
//!
//! A row is data. The shim evaluates it on a call's real arguments, the lint on symbolic ones, and the macros take the
//! roles of the arguments from it. The methods of cudarc and rsmpi are [described](Wrapper) by the C calls that they
//! make. The simulator does not read this crate, since it is what the checker is tested against.

mod action;
mod blocking;
mod element;
mod formula;
mod operand;
mod row;
mod table;
mod tables;
mod wrappers;

pub use self::{
    action::{
        Action, Awaited, CopyForm, Derived, Ending, Lengths, Memory, Message, Plan, PlanTypes, Remote, Reported, Space,
        Transfer, WindowCall,
    },
    blocking::{Blocking, CopyCall, HostWait, Residence},
    element::{Element, ElementSize},
    formula::{Arg, Condition, Constant, Size},
    operand::{Batch, Blocks, Descriptor, Extent, Layout, Operand, Peers, Role},
    row::{Api, On, Parameter, Row, is_per_thread},
    table::{find, find_declared, rows},
    wrappers::{Crate, Wrapper, wrappers},
};
