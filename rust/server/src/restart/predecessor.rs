//! The child of a live restart. It serves until the new program is ready, and then hands over.
//!
//! It never returns to its caller, and so runs no Python. It ends when its parent does.

use std::collections::VecDeque;
use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::thread::{self, JoinHandle};

use memglass_store::Handover;

use super::channel::{Ask, Channel, Client, Greeting, Parcel, Ready, split_keys};
use crate::feed::Feed;
use crate::net::{Conversation, Parked, Rest};
use crate::peers::Place;
use crate::server::Server;
use crate::shared::Shared;
use crate::sys;

/// It fits a socket's buffer, so the next parcel is packed while the successor unpacks this one.
const PARCEL_BYTES: usize = 128 << 10;

/// Only ever set in the child.
static HAS_LAST_EVENT: AtomicBool = AtomicBool::new(false);

/// The parent's ends of what joins it to the child.
pub struct Forked {
    /// The child's process id.
    pub pid: u32,
    /// For `take_over`.
    pub channel: OwnedFd,
    /// The child waits until this is closed, which `exec` does. Until then, it can be killed and
    /// the parent can `start` again.
    pub hold: OwnedFd,
    /// For each feed, a pipe with the events that its consumer has not pulled.
    pub feeds: Vec<OwnedFd>,
}

/// Brings the server to rest, and forks. No other thread may be using the server or the feeds.
pub fn fork(server: &Server, feeds: Vec<Feed>) -> io::Result<Forked> {
    let ((channel, childs_channel), (held, hold)) = (UnixStream::pair()?, io::pipe()?);
    let pipes = feeds.iter().map(|_| io::pipe()).collect::<io::Result<Vec<_>>>()?;
    let (readers, writers): (Vec<_>, Vec<_>) = pipes.into_iter().unzip();
    if !server.rest(Rest::KeepingTls) {
        return Err(io::Error::other("the server is stopping"));
    }
    match sys::fork() {
        Ok(Some(pid)) => {
            let feeds = readers.into_iter().map(OwnedFd::from).collect();
            Ok(Forked { pid, channel: channel.into(), hold: hold.into(), feeds })
        }
        Ok(None) => {
            drop((channel, hold, readers));
            let work = || run(server, held, Channel(childs_channel), feeds, writers);
            sys::exit_at_once(matches!(catch_unwind(AssertUnwindSafe(work)), Ok(Ok(()))))
        }
        Err(error) => server.start().and(Err(error)),
    }
}

fn run(
    server: &Server,
    mut held: PipeReader,
    mut channel: Channel,
    feeds: Vec<Feed>,
    pipes: Vec<PipeWriter>,
) -> io::Result<()> {
    let shared = server.shared();
    // So that a script that signals the server by name finds one process.
    rustix::thread::set_name(c"memglass-old")?;
    // The parent logs these.
    shared.log.take();
    io::copy(&mut held, &mut io::sink())?;
    server.start()?;
    let forward = |(feed, pipe): (Feed, _)| {
        thread::spawn(move || feed.forward(pipe, || HAS_LAST_EVENT.load(Acquire)))
    };
    let forwarders: Vec<_> = feeds.into_iter().zip(pipes).map(forward).collect();

    let (Ready {}, []) = channel.receive()?;
    let is_shut_down = !server.rest(Rest::ClosingTls);
    if shared.lifetime.panic.get().is_some() {
        return Err(io::Error::other("the cache may be damaged"));
    }
    let mut handover = greet(shared, server.vacate(), is_shut_down, &mut channel)?;
    HAS_LAST_EVENT.store(true, Release);
    // After a flush the successor hangs up, but it still wants the events, and the memory.
    if send_items(shared, &mut handover, &mut channel).is_err() {
        while !forwarders.iter().all(JoinHandle::is_finished)
            && handover.take_some(&mut Vec::new(), PARCEL_BYTES, shared.clock.now())
        {}
    }
    forwarders.into_iter().for_each(|forwarder| drop(forwarder.join()));
    Ok(())
}

fn greet<'a>(
    shared: &'a Shared,
    clients: Vec<Parked>,
    is_shut_down: bool,
    channel: &mut Channel,
) -> io::Result<Handover<'a>> {
    let (store, now) = (&shared.store, shared.clock.now());
    let stats = store.stats(now, false);
    let (handover, opening) = Handover::begin(store, now);
    let greeting = Greeting {
        clients: clients.len(),
        items: stats.sum(|class| class.items),
        has_compressed: stats.compression.items > 0,
        memory_limit: store.memory_bytes(),
        fill_horizon_ms: store.fill_horizon_ms(now),
        is_shut_down,
        log: shared.log.take(),
    };
    channel.send(&greeting, [&opening])?;
    for Parked { socket, listener, place, conversation, .. } in clients {
        let Conversation { session, unread, mut unsent, unencrypted, is_over } = conversation;
        let client = Client { listener, is_reserved: place == Place::Reserved, is_over, session };
        unsent.extend(unencrypted);
        channel.send_socket(socket.as_fd())?;
        channel.send(&client, [&unread, &unsent])?;
    }
    Ok(handover)
}

fn send_items(shared: &Shared, handover: &mut Handover, channel: &mut Channel) -> io::Result<()> {
    let (mut asked, mut records) = (VecDeque::<Box<[u8]>>::new(), Vec::new());
    loop {
        let (Ask { wants_others }, [keys]) = channel.receive()?;
        asked.extend(split_keys(&keys).map(Box::from));
        let (now, mut answered) = (shared.clock.now(), 0);
        while records.len() < PARCEL_BYTES
            && let Some(key) = asked.pop_front()
        {
            handover.take_key(&key, &mut records, now);
            answered += 1;
        }
        let is_last = wants_others && !handover.take_some(&mut records, PARCEL_BYTES, now);
        channel
            .send(&Parcel { answered, held_bytes: handover.held_bytes(), is_last }, [&records])?;
        if is_last {
            return Ok(());
        }
        records.clear();
    }
}
