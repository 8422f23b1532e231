//! Tests of the built library, through cudarc as programs use it.

#![allow(unsafe_code, clippy::undocumented_unsafe_blocks)]

mod harness;
mod like_a_gpu;
mod limits;
mod nccl;
mod observer;
mod provoke;
