//! Making, splitting and ending communicators.

use std::{
    ffi::c_char,
    hash::{BuildHasher, RandomState},
    io,
    sync::{Arc, Mutex},
    time::Duration,
};

use super::{
    group,
    mesh::{Channel, Joining, Mesh, Message},
};
use crate::{
    driver,
    element::Scalar,
    error::{Error, Result, require},
    ffi::{In, Out, api, values},
    handle::{Handle, Table},
    lock,
    memory::Owner,
    observer,
    schedule::{self, Ticket},
    status,
};

/// The release of NCCL that the simulator stands for.
const VERSION: i32 = 22_800;
/// How long an abort lets pending operations go on. On a lucky GPU they would have ended.
const ABORT_GRACE: Duration = Duration::from_secs(5);
const NO_COLOR: i32 = -1;

pub type CommunicatorHandle = Handle<Communicator>;

pub struct Communicator {
    id: u128,
    pub rank: usize,
    pub size: usize,
    pub owner: Owner,
    /// `None` until the group that makes it has ended.
    mesh: Option<Arc<Mesh>>,
    /// Its operations run in the order of the calls, whatever their streams.
    last_operation: Option<Ticket>,
    splits: u64,
    /// The factors of the reductions that the program has defined.
    pub factors: Vec<Option<Scalar>>,
}

static COMMUNICATORS: Mutex<Table<Communicator>> = Mutex::new(Table::new());

/// An `ncclUniqueId`.
#[repr(C)]
#[derive(Clone, Copy)]
struct UniqueId([u64; 16]);

impl Communicator {
    pub fn mesh(&self) -> Result<Arc<Mesh>> {
        self.mesh.clone().ok_or(Error::IllegalState)
    }
}

pub fn with<T>(handle: CommunicatorHandle, action: impl FnOnce(&mut Communicator) -> Result<T>) -> Result<T> {
    action(lock(&COMMUNICATORS).get_mut(handle)?)
}

pub fn last_operations(handles: &[CommunicatorHandle]) -> Result<Vec<Ticket>> {
    handles.iter().filter_map(|&handle| with(handle, |found| Ok(found.last_operation.clone())).transpose()).collect()
}

pub fn set_last_operation(handles: &[CommunicatorHandle], ticket: &Ticket) -> Result {
    handles
        .iter()
        .try_for_each(|&handle| with(handle, |found| Ok(found.last_operation.replace(ticket.clone()))).map(drop))
}

fn unreachable(error: io::Error) -> Error {
    observer::explain(format_args!("NCCL's ranks cannot reach each other: {error}"));
    Error::OperatingSystem
}

fn fresh_id() -> u128 {
    let half = || u128::from(RandomState::new().hash_one(std::process::id()));
    half() << 64 | half()
}

fn listen(id: u128, rank: usize, size: usize, owner: Owner) -> Result<(CommunicatorHandle, Joining)> {
    let joining = Joining::listen(id, rank, size).map_err(unreachable)?;
    let communicator =
        Communicator { id, rank, size, owner, mesh: None, last_operation: None, splits: 0, factors: Vec::new() };
    Ok((lock(&COMMUNICATORS).add(communicator), joining))
}

fn join(handle: Out<CommunicatorHandle>, id: u128, rank: usize, size: usize, owner: Owner) -> Result {
    let joining = listen(id, rank, size, owner)?;
    handle.set(joining.0)?;
    group::add(|group| group.joinings.push(joining))
}

/// Returns once all ranks of these communicators have come.
pub fn connect(joinings: Vec<(CommunicatorHandle, Joining)>) -> Result {
    let connected = joinings.into_iter().map(|(handle, joining)| Ok((handle, joining.connect()?)));
    connected.collect::<io::Result<Vec<_>>>().map_err(unreachable)?.into_iter().try_for_each(|(handle, joining)| {
        let mesh = Arc::new(joining.accept().map_err(unreachable)?);
        with(handle, |found| Ok(found.mesh.replace(mesh))).map(drop)
    })
}

fn end(handle: CommunicatorHandle, limit: Option<Duration>) -> Result {
    if handle == Handle::NULL {
        return Ok(());
    }
    let communicator = lock(&COMMUNICATORS).remove(handle)?;
    schedule::wait_at_most(communicator.last_operation.as_slice(), limit);
    communicator.mesh.inspect(|mesh| mesh.close());
    Ok(())
}

/// Tells all ranks a colour and a key, and gives theirs.
fn share(mesh: &Mesh, size: usize, own: [i32; 2]) -> io::Result<Vec<[i32; 2]>> {
    // They fit in the signature.
    let message = Message { signature: u64::from(own[0] as u32) << 32 | u64::from(own[1] as u32), bytes: Vec::new() };
    (0..size).try_for_each(|peer| mesh.send(peer, Channel::Split, &message))?;
    let signatures = (0..size).map(|peer| Ok(mesh.receive(peer, Channel::Split)?.signature));
    signatures.map(|signature| signature.map(|both| [(both >> 32) as i32, both as i32])).collect()
}

api!(
    fn ncclGetVersion(version: Out<i32>) -> Result {
        version.set(VERSION)
    }

    fn ncclGetUniqueId(id: Out<UniqueId>) -> Result {
        let (fresh, mut words) = (fresh_id(), [0; 16]);
        words[..2].copy_from_slice(&[(fresh >> 64) as u64, fresh as u64]);
        id.set(UniqueId(words))
    }

    /// A configuration only tunes, or allows a call to return early.
    #[alias(ncclCommInitRankConfig)]
    fn ncclCommInitRank(handle: Out<CommunicatorHandle>, size: i32, id: UniqueId, rank: i32) -> Result {
        require((0..size).contains(&rank) && !handle.is_null())?;
        driver::ensure_context()?;
        let id = u128::from(id.0[0]) << 64 | u128::from(id.0[1]);
        join(handle, id, rank as usize, size as usize, driver::current_owner()?)
    }

    fn ncclCommInitAll(handles: Out<CommunicatorHandle>, size: i32, devices: In<i32>) -> Result {
        require(size > 0 && !handles.is_null())?;
        let (id, size) = (fresh_id(), size as usize);
        let member = |rank| listen(id, rank, size, driver::primary_owner(devices.at(rank).unwrap_or(rank as i32))?);
        let joinings = (0..size).map(member).collect::<Result<Vec<_>>>()?;
        handles.set_all(joinings.iter().map(|joining| joining.0))?;
        connect(joinings)
    }

    fn ncclCommSplit(handle: CommunicatorHandle, color: i32, key: i32, part: Out<CommunicatorHandle>) -> Result {
        if group::is_open() {
            return Err(Error::unsupported("ncclCommSplit", "a split inside a group is not simulated"));
        }
        part.set(Handle::NULL)?;
        let (mesh, id, rank, size, owner) = with(handle, |parent| {
            parent.splits += 1;
            let id = parent.id.rotate_left(61) ^ u128::from(parent.splits) << 32 ^ u128::from(color as u32);
            Ok((parent.mesh()?, id, parent.rank, parent.size, parent.owner))
        })?;
        let choices = share(&mesh, size, [color, key]).map_err(unreachable)?;
        if color == NO_COLOR {
            return Ok(());
        }
        let members: Vec<_> = choices
            .iter()
            .zip(0..)
            .filter(|(choice, _)| choice[0] == color)
            .map(|(choice, peer)| (choice[1], peer))
            .collect();
        join(part, id, members.iter().filter(|&&member| member < (key, rank)).count(), members.len(), owner)
    }

    fn ncclCommFinalize(handle: CommunicatorHandle) -> Result {
        last_operations(&[handle]).map(|tickets| schedule::wait(&tickets))
    }

    fn ncclCommDestroy(handle: CommunicatorHandle) -> Result {
        end(handle, None)
    }

    fn ncclCommAbort(handle: CommunicatorHandle) -> Result {
        end(handle, Some(ABORT_GRACE))
    }

    fn ncclCommCount(handle: CommunicatorHandle, size: Out<i32>) -> Result {
        with(handle, |found| size.set(found.size as i32))
    }

    fn ncclCommUserRank(handle: CommunicatorHandle, rank: Out<i32>) -> Result {
        with(handle, |found| rank.set(found.rank as i32))
    }

    fn ncclCommCuDevice(handle: CommunicatorHandle, device: Out<i32>) -> Result {
        with(handle, |found| device.set(found.owner.device as i32))
    }

    fn ncclCommGetAsyncError(handle: CommunicatorHandle, error: Out<u32>) -> Result {
        let health = driver::check_context(with(handle, |found| Ok(found.owner))?);
        error.set(health.map_or_else(|failure| status::code("nccl", failure), |()| 0))
    }

    /// Registration only makes a buffer faster to send.
    fn ncclCommRegister(handle: CommunicatorHandle, buffer: u64, _len: u64, registration: Out<u64>) -> Result {
        with(handle, |_| registration.set(buffer))
    }

    fn ncclCommDeregister(handle: CommunicatorHandle) -> Result {
        with(handle, |_| Ok(()))
    }
);

values!(
    fn ncclGetErrorString(code: u32) -> *const c_char {
        status::describe(status::NCCL, code).1.as_ptr()
    }

    fn ncclGetLastError() -> *const c_char {
        c"the simulator explains its failures on standard error".as_ptr()
    }
);
