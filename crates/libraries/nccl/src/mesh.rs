//! Messages between the ranks of one communicator.
//!
//! A thread reads each socket into a mailbox, so sending never waits for the receiver's turn. A rank that has waited for
//! a while tells the others for whom, and what it has sent and taken. Ranks that wait for each other in a circle, with
//! nothing on the way between them, are deadlocked, and each finds that out from those reports.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::{Duration, Instant};

use cardless_library::{Error, Result};
use parking_lot::{Condvar, Mutex};

use crate::{INVALID_USAGE, REMOTE_ERROR, SYSTEM_ERROR};

const LOOK: Duration = Duration::from_millis(50);
const REPORT_AFTER: Duration = Duration::from_millis(200);

/// Messages keep their order within a channel.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Channel {
    Collective,
    PointToPoint,
    /// Between the calling threads rather than the streams.
    Control,
}

const CHANNELS: usize = 3;
/// In place of a channel: a report of a wait, the reason for leaving, and a sign that the sender has joined everyone.
const REPORT: usize = 3;
const FAREWELL: usize = 4;
const JOINED: usize = 5;

pub(crate) struct Message {
    /// The call that sent it, in words.
    pub call: String,
    pub data: Vec<u8>,
}

/// That a rank's stream waits in `call` for message `number` of `peer` on a channel, and what it has sent to each rank.
struct Report {
    call: String,
    peer: usize,
    channel: usize,
    number: usize,
    sent: Vec<[usize; CHANNELS]>,
}

#[derive(Default)]
struct Peer {
    queues: [VecDeque<Message>; CHANNELS],
    sent: [usize; CHANNELS],
    taken: [usize; CHANNELS],
    report: Option<Report>,
    /// Why nothing more will come.
    gone: Option<String>,
}

#[derive(Default)]
struct Mailbox {
    peers: Mutex<Vec<Peer>>,
    changed: Condvar,
}

pub(crate) struct Mesh {
    pub rank: usize,
    sockets: Vec<Option<(UnixStream, Mutex<()>)>>,
    mailbox: Arc<Mailbox>,
}

fn read(mut socket: &UnixStream) -> io::Result<(usize, Message)> {
    let mut header = [0usize; 3];
    socket.read_exact(bytemuck::bytes_of_mut(&mut header))?;
    let (mut call, mut data) = (vec![0; header[1]], vec![0; header[2]]);
    socket.read_exact(&mut call)?;
    socket.read_exact(&mut data)?;
    Ok((header[0], Message { call: String::from_utf8_lossy(&call).into(), data }))
}

impl Mailbox {
    fn deliver(&self, from: usize, kind: usize, Message { call, data }: Message) {
        let peer = &mut self.peers.lock()[from];
        match kind {
            REPORT => {
                let words: Vec<usize> = data.chunks(8).map(bytemuck::pod_read_unaligned).collect();
                let sent = words[3..].as_chunks().0.to_vec();
                peer.report = Some(Report { call, peer: words[0], channel: words[1], number: words[2], sent });
            }
            FAREWELL => _ = peer.gone.get_or_insert(call),
            JOINED => {}
            channel => peer.queues[channel].push_back(Message { call, data }),
        }
        self.changed.notify_all();
    }
}

impl Mesh {
    pub fn new(rank: usize, sockets: Vec<Option<UnixStream>>) -> Result<Self> {
        let mailbox = Arc::new(Mailbox::default());
        mailbox.peers.lock().resize_with(sockets.len(), Peer::default);
        for (from, socket) in sockets.iter().enumerate().filter_map(|(from, socket)| Some((from, socket.as_ref()?))) {
            let mailbox = mailbox.clone();
            let listen = move |socket: UnixStream| {
                while let Ok((kind, message)) = read(&socket) {
                    mailbox.deliver(from, kind, message);
                }
                mailbox.deliver(from, FAREWELL, Message { call: "has exited or died".into(), data: Vec::new() });
            };
            let reader = std::thread::Builder::new().name("cardless-nccl".into());
            let started = socket.try_clone().and_then(|socket| reader.spawn(move || listen(socket)));
            started.map_err(|error| Error::new(SYSTEM_ERROR, format_args!("cannot listen to rank {from}: {error}")))?;
        }
        let mesh = Self {
            rank,
            sockets: sockets.into_iter().map(|socket| Some((socket?, Mutex::new(())))).collect(),
            mailbox,
        };
        mesh.tell_others(JOINED, "", &[]);
        Ok(mesh)
    }

    pub fn ranks(&self) -> usize {
        self.sockets.len()
    }

    /// Writing to a rank that has gone fails, which shows when something is expected of it.
    fn write(&self, to: usize, kind: usize, call: &str, data: &[u8]) {
        let Some((socket, turn)) = &self.sockets[to] else {
            return self.mailbox.deliver(to, kind, Message { call: call.into(), data: data.to_vec() });
        };
        let (head, _turn) =
            ([bytemuck::bytes_of(&[kind, call.len(), data.len()]), call.as_bytes()].concat(), turn.lock());
        let _ = (&*socket).write_all(&head).and_then(|()| (&*socket).write_all(data));
    }

    fn tell_others(&self, kind: usize, call: &str, data: &[u8]) {
        (0..self.ranks()).filter(|&to| to != self.rank).for_each(|to| self.write(to, kind, call, data));
    }

    pub fn send(&self, to: usize, channel: Channel, call: &str, data: &[u8]) {
        self.mailbox.peers.lock()[to].sent[channel as usize] += 1;
        self.write(to, channel as usize, call, data);
    }

    /// The next message of `from`, for which `call` waits. Gives `None` once `should_stop`.
    pub fn receive(
        &self,
        from: usize,
        channel: Channel,
        call: &str,
        should_stop: &dyn Fn() -> bool,
    ) -> Result<Option<Message>> {
        let (mut peers, mut unreported) =
            (self.mailbox.peers.lock(), Some(Instant::now()).filter(|_| channel != Channel::Control));
        let (me, channel) = (self.rank, channel as usize);
        loop {
            if let Some(message) = peers[from].queues[channel].pop_front() {
                peers[from].taken[channel] += 1;
                return Ok(Some(message));
            }
            if should_stop() {
                return Ok(None);
            }
            if let Some(reason) = &peers[from].gone {
                return Err(Error::new(
                    REMOTE_ERROR,
                    format_args!("rank {me} waits in {call} for rank {from}, which {reason}"),
                ));
            }
            if unreported.take_if(|since| since.elapsed() > REPORT_AFTER).is_some() {
                let words = [from, channel, peers[from].taken[channel]]
                    .into_iter()
                    .chain(peers.iter().flat_map(|peer| peer.sent));
                let words: Vec<_> = words.collect();
                let report =
                    || (0..self.ranks()).for_each(|to| self.write(to, REPORT, call, bytemuck::cast_slice(&words)));
                parking_lot::MutexGuard::unlocked(&mut peers, report);
                continue;
            }
            if let Some(circle) =
                deadlock(&peers, me).filter(|_| unreported.is_none() && channel != Channel::Control as usize)
            {
                return Err(Error::new(INVALID_USAGE, format_args!("the ranks wait for each other: {circle}")));
            }
            self.mailbox.changed.wait_for(&mut peers, LOOK);
        }
    }

    /// Ends the connections. `reason` goes on from "rank 1, which".
    pub fn leave(&self, reason: &str) {
        self.tell_others(FAREWELL, reason, &[]);
        self.sockets.iter().flatten().for_each(|(socket, _)| _ = socket.shutdown(Shutdown::Both));
    }
}

/// The circle of waits that `start` is in or leads to, if no message can end any of them.
///
/// A report may be stale. But a rank whose wait has ended had its message from one whose report is older than that
/// message, and whose own wait has therefore ended before. That cannot hold all the way round a circle.
fn deadlock(peers: &[Peer], start: usize) -> Option<String> {
    let (mut rank, mut seen, mut steps) = (start, Vec::new(), Vec::new());
    while !seen.contains(&rank) {
        let Report { call, peer, channel, number, .. } = peers[rank].report.as_ref()?;
        (peers[*peer].report.as_ref()?.sent[rank][*channel] == *number).then_some(())?;
        steps.push(format!("rank {rank} in {call} for rank {peer}"));
        seen.push(std::mem::replace(&mut rank, *peer));
    }
    Some(steps.join("; "))
}
