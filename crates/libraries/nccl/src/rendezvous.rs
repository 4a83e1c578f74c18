//! How ranks find each other. Each listens under a name made of the communicator's id and its rank, in Linux's abstract
//! namespace, which leaves no file behind. It connects to every rank below it, and accepts those above.

use std::hash::{BuildHasher, DefaultHasher, Hash, Hasher, RandomState};
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::AsRawFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::time::{Duration, Instant};
use std::{fs, thread};

use cardless_library::{Error, Result, ensure};
use cardless_settings::Settings;

use crate::{INVALID_USAGE, REMOTE_ERROR, SYSTEM_ERROR};

/// How long ranks wait for each other to arrive, unless `CARDLESS_TIMEOUT` says otherwise. It is PyTorch's default too.
const PATIENCE: Duration = Duration::from_secs(600);
const POLL: Duration = Duration::from_millis(2);
const MAGIC: u64 = u64::from_le_bytes(*b"cardless");

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Processes can reach each other's sockets if they share a kernel and a network namespace.
fn host() -> u64 {
    hash((fs::read("/proc/sys/kernel/random/boot_id").ok(), fs::read_link("/proc/self/ns/net").ok()))
}

#[derive(Clone, Copy)]
pub(crate) struct Id(u64);

impl Id {
    pub fn new() -> Self {
        Self(RandomState::new().hash_one((std::process::id(), Instant::now())))
    }

    /// The id that every rank derives alike from the same `salt`.
    pub fn derived(self, salt: impl Hash) -> Self {
        Self(hash((self.0, salt)))
    }

    /// As an `ncclUniqueId`.
    pub fn words(self) -> [u64; 16] {
        std::array::from_fn(|index| [MAGIC, host(), self.0].get(index).copied().unwrap_or(0))
    }

    pub fn parse(words: [u64; 16]) -> Result<Self> {
        ensure!(words[0] == MAGIC, "commId is not one that cardless's ncclGetUniqueId gave");
        if words[1] != host() {
            return Err(
                Error::unsupported("a communicator across hosts or containers").help("use gloo or MPI between them")
            );
        }
        Ok(Self(words[2]))
    }

    fn address(self, rank: usize) -> io::Result<SocketAddr> {
        SocketAddr::from_abstract_name(format!("cardless-nccl-{:016x}-{rank}", self.0))
    }
}

/// Who a rank is. Each tells every other as they connect.
#[derive(Clone, Copy)]
pub(crate) struct Member {
    pub rank: usize,
    pub ranks: usize,
    /// Its device, by a number that is the same in every process.
    pub bus: usize,
}

fn system(error: io::Error) -> Error {
    Error::new(SYSTEM_ERROR, format_args!("cannot connect to the other ranks: {error}"))
}

/// An abstract name has no permissions, so the other end is asked who it is.
fn is_of_this_user(socket: &UnixStream) -> bool {
    let (mut peer, mut size) = (libc::ucred { pid: 0, uid: u32::MAX, gid: 0 }, size_of::<libc::ucred>() as u32);
    // SAFETY: the pointers are to locals of the sizes given.
    unsafe {
        libc::getsockopt(socket.as_raw_fd(), libc::SOL_SOCKET, libc::SO_PEERCRED, (&raw mut peer).cast(), &mut size);
        peer.uid == libc::geteuid()
    }
}

fn greet(mut socket: &UnixStream, me: Member) -> io::Result<Member> {
    let mut other = [0usize; 3];
    socket.write_all(bytemuck::bytes_of(&[me.rank, me.ranks, me.bus]))?;
    socket.read_exact(bytemuck::bytes_of_mut(&mut other))?;
    Ok(Member { rank: other[0], ranks: other[1], bus: other[2] })
}

/// A socket to each other rank.
pub(crate) fn connect(id: Id, me: Member) -> Result<Vec<Option<UnixStream>>> {
    let Member { rank, ranks, .. } = me;
    let listener = UnixListener::bind_addr(&id.address(rank).map_err(system)?).map_err(|error| match error.kind() {
        ErrorKind::AddrInUse => Error::new(INVALID_USAGE, format_args!("two callers are both rank {rank}")),
        _ => system(error),
    })?;
    listener.set_nonblocking(true).map_err(system)?;
    let patience = Settings::get().ok().and_then(|settings| settings.execution.timeout).unwrap_or(PATIENCE);
    let (start, mut sockets) = (Instant::now(), Vec::from_iter((0..ranks).map(|_| None)));
    let mut members = vec![me];
    while members.len() < ranks {
        // Those above are served even while one below is late, so that they can say who is missing too.
        let missing: Vec<_> = (0..ranks).filter(|&other| other != rank && sockets[other].is_none()).collect();
        let mut below = missing.iter().filter(|&&other| other < rank);
        let connected = below.find_map(|&other| UnixStream::connect_addr(&id.address(other).ok()?).ok());
        let Some(socket) = connected.or_else(|| Some(listener.accept().ok()?.0)).filter(is_of_this_user) else {
            ensure!(start.elapsed() < patience, else REMOTE_ERROR, "ranks {missing:?} have not joined in {patience:?}");
            if let Some(gone) = sockets.iter().position(|socket| socket.as_ref().is_some_and(is_closed)) {
                return Err(Error::new(
                    REMOTE_ERROR,
                    format_args!("rank {gone} has gone before ranks {missing:?} joined"),
                ));
            }
            thread::sleep(POLL);
            continue;
        };
        let other = greet(&socket, me).map_err(|error| system(error).with_class(REMOTE_ERROR))?;
        let (peer, theirs) = (other.rank, other.ranks);
        ensure!(theirs == ranks, else INVALID_USAGE, "rank {rank} says that there are {ranks} ranks, and rank {peer} says {theirs}");
        ensure!(missing.contains(&peer), else INVALID_USAGE, "two callers are both rank {peer}");
        sockets[peer] = Some(socket);
        members.push(other);
    }
    members.sort_by_key(|member| (member.bus, member.rank));
    match members.windows(2).find(|pair| pair[0].bus == pair[1].bus) {
        Some([first, second]) => {
            Err(Error::new(INVALID_USAGE, format_args!("ranks {} and {} are on one device", first.rank, second.rank))
                .help("each rank needs a device of its own; CARDLESS_DEVICES sets how many there are"))
        }
        _ => Ok(sockets),
    }
}

/// Whether the other end has gone. One that had joined all the ranks first has left a message.
fn is_closed(socket: &UnixStream) -> bool {
    let mut byte = 0u8;
    // SAFETY: the pointer is to a local.
    unsafe { libc::recv(socket.as_raw_fd(), (&raw mut byte).cast(), 1, libc::MSG_PEEK | libc::MSG_DONTWAIT) == 0 }
}
