//! NCCL, between the threads and processes of one machine.
//!
//! The ranks of a communicator are all connected to each other ([`mesh`]), and every operation is one round of messages
//! ([`exchange`]). A [`group`] is one piece of stream work that sends all its messages before it waits for any.

mod communicator;
mod exchange;
mod group;
mod mesh;
mod operations;
mod unsupported;
