//! The connections between the ranks of one communicator: local sockets that leave no file behind.

use std::{
    io::{self, Read, Write},
    net::Shutdown,
    os::{
        fd::AsRawFd,
        linux::net::SocketAddrExt,
        unix::net::{SocketAddr, UnixListener, UnixStream},
    },
    sync::{Mutex, Once, mpsc},
    thread,
    time::{Duration, Instant},
};

use crate::{
    lock,
    observer::{self, LONG_WAIT},
};

const JOIN_LIMIT: Duration = Duration::from_secs(300);
const RETRY_INTERVAL: Duration = Duration::from_millis(2);

/// Messages keep their order within a channel. A group may name its sends and its collectives in any order.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Channel {
    Collective,
    Direct,
    /// What the hosts tell each other as they split the communicator.
    Split,
}

pub struct Message {
    /// Stands for the call that sent it, so that calls which do not match are noticed.
    pub signature: u64,
    pub bytes: Vec<u8>,
}

struct Peer {
    socket: UnixStream,
    /// By channel. A thread fills them, so that no send waits for the peer's program.
    inboxes: [Mutex<mpsc::Receiver<Message>>; 3],
    sending: Mutex<()>,
}

impl Peer {
    fn new(socket: UnixStream, mut incoming: UnixStream) -> io::Result<Self> {
        let [(a, first), (b, second), (c, third)] = [(); 3].map(|()| mpsc::channel());
        let senders = [a, b, c];
        thread::Builder::new().name("inflight-nccl".into()).spawn(move || {
            while let Ok((channel, message)) = read_message(&mut incoming) {
                senders.get(channel as usize).map(|sender| sender.send(message));
            }
        })?;
        Ok(Self { socket, inboxes: [first, second, third].map(Mutex::new), sending: Mutex::new(()) })
    }

    fn remote(socket: UnixStream) -> io::Result<Self> {
        Self::new(socket.try_clone()?, socket)
    }
}

fn read_word(socket: &mut UnixStream) -> io::Result<u64> {
    let mut bytes = [0; 8];
    socket.read_exact(&mut bytes).map(|()| u64::from_ne_bytes(bytes))
}

fn read_message(socket: &mut UnixStream) -> io::Result<(u64, Message)> {
    let [channel, signature, len] = [read_word(socket)?, read_word(socket)?, read_word(socket)?];
    let mut bytes = vec![0; len as usize];
    socket.read_exact(&mut bytes).map(|()| (channel, Message { signature, bytes }))
}

/// One rank's side of all its connections, to itself as well.
pub struct Mesh(Vec<Peer>);

impl Mesh {
    pub fn send(&self, peer: usize, channel: Channel, message: &Message) -> io::Result<()> {
        let Peer { socket, sending, .. } = &self.0[peer];
        let (mut socket, _sending) = (socket, lock(sending));
        let header = [channel as u64, message.signature, message.bytes.len() as u64];
        socket.write_all(header.map(u64::to_ne_bytes).as_flattened())?;
        socket.write_all(&message.bytes)
    }

    pub fn receive(&self, peer: usize, channel: Channel) -> io::Result<Message> {
        static SAID: Once = Once::new();
        let inbox = lock(&self.0[peer].inboxes[channel as usize]);
        let message = inbox.recv_timeout(LONG_WAIT).or_else(|error| {
            if error == mpsc::RecvTimeoutError::Timeout {
                SAID.call_once(|| {
                    observer::explain(format_args!("an NCCL operation has long been waiting for rank {peer}"))
                });
            }
            inbox.recv()
        });
        message.or(Err(io::ErrorKind::ConnectionAborted.into()))
    }

    /// Ends all waits, here and at the peers. What was sent still arrives.
    pub fn close(&self) {
        for peer in &self.0 {
            let _ = peer.socket.shutdown(Shutdown::Both);
        }
    }
}

/// A rank on its way into a mesh. One thread may bring in several, if each step is done for all before the next.
pub struct Joining {
    id: u128,
    rank: usize,
    size: usize,
    listener: UnixListener,
    peers: Vec<Peer>,
    deadline: Instant,
}

impl Joining {
    pub fn listen(id: u128, rank: usize, size: usize) -> io::Result<Self> {
        let listener = UnixListener::bind_addr(&address(id, rank)?)?;
        listener.set_nonblocking(true)?;
        Ok(Self { id, rank, size, listener, peers: Vec::new(), deadline: Instant::now() + JOIN_LIMIT })
    }

    /// Calls the lower ranks.
    pub fn connect(mut self) -> io::Result<Self> {
        for peer in 0..self.rank {
            let mut socket = self.retry(|| UnixStream::connect_addr(&address(self.id, peer)?))?;
            socket.write_all([self.rank, self.size].map(|word| (word as u64).to_ne_bytes()).as_flattened())?;
            self.peers.push(Peer::remote(socket)?);
        }
        let (outgoing, incoming) = UnixStream::pair()?;
        self.peers.push(Peer::new(outgoing, incoming)?);
        Ok(self)
    }

    /// Answers the higher ranks.
    pub fn accept(mut self) -> io::Result<Mesh> {
        let mut higher = Vec::new();
        for _ in self.rank + 1..self.size {
            let mut socket = self.retry(|| Ok(self.listener.accept()?.0))?;
            let [rank, size] = [read_word(&mut socket)?, read_word(&mut socket)?];
            if size != self.size as u64 {
                return Err(io::Error::other(format!("rank {rank} counts {size} ranks, not {}", self.size)));
            }
            higher.push((rank, Peer::remote(socket)?));
        }
        higher.sort_by_key(|&(rank, _)| rank);
        self.peers.extend(higher.into_iter().map(|(_, peer)| peer));
        Ok(Mesh(self.peers))
    }

    fn retry(&self, attempt: impl Fn() -> io::Result<UnixStream>) -> io::Result<UnixStream> {
        while Instant::now() < self.deadline {
            match attempt() {
                Ok(socket) if is_same_user(&socket) => return Ok(socket),
                Err(error) if !matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::ConnectionRefused) => {
                    return Err(error);
                }
                _ => thread::sleep(RETRY_INTERVAL),
            }
        }
        Err(io::Error::other("not all ranks came; on the simulator they must run on one machine"))
    }
}

fn address(id: u128, rank: usize) -> io::Result<SocketAddr> {
    SocketAddr::from_abstract_name(format!("inflight-nccl-{id:032x}-{rank}"))
}

/// Such a socket has no permissions, so anyone on the machine could call it.
#[allow(unsafe_code)]
fn is_same_user(socket: &UnixStream) -> bool {
    let mut peer = libc::ucred { pid: 0, uid: 0, gid: 0 };
    let mut len = size_of_val(&peer) as libc::socklen_t;
    // SAFETY: the option's value is a `ucred`, and `len` is its size.
    unsafe {
        libc::getsockopt(socket.as_raw_fd(), libc::SOL_SOCKET, libc::SO_PEERCRED, (&raw mut peer).cast(), &raw mut len)
            == 0
            && peer.uid == libc::geteuid()
    }
}
