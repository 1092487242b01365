//! The new program's side of a live restart: taking the clients, and then warming from the child.

use std::io::{self, ErrorKind};
use std::ops::ControlFlow::{self, Break, Continue};
use std::os::fd::OwnedFd;
use std::thread;
use std::time::{Duration, Instant};

use memglass_store::{Intake, Opening};
use rustix::process::{Pid, Signal, kill_process};

use super::channel::{Ask, Channel, Client, Greeting, Parcel, Ready, join_keys};
use crate::arrivals::{Progress, Sender};
use crate::memory_limit;
use crate::net::{Conversation, Parked};
use crate::peers::Place;
use crate::server::Server;
use crate::shared::Shared;
use crate::warming::Source;

/// A predecessor that is silent for this long is killed, and the keys that it holds are lost.
const PATIENCE: Duration = Duration::from_secs(5);
/// If compression has made no room in this long, the items come anyway, and eviction makes it.
const ROOM_PATIENCE: Duration = Duration::from_secs(2);
const ROOM_POLL: Duration = Duration::from_micros(500);
const KEYS_PER_ASK: usize = 1024;

/// Comes right before `Server::start`, since nobody serves in between. After an error the
/// predecessor is dead, and the server can start with what it has got.
pub fn take_over(server: &Server, channel: OwnedFd, pid: u32) -> io::Result<()> {
    let pid = Pid::from_raw(pid as i32).ok_or(ErrorKind::InvalidInput)?;
    let relieved = relieve(Channel(channel.into()), pid, server);
    let (predecessor, items) = relieved.map_err(|error| give_up(pid, error))?;
    server.warm_from(
        Box::new(predecessor),
        Sender::Predecessor,
        Progress::new("the previous process".into(), items),
    );
    Ok(())
}

/// Takes all but the items, and says how many of those there are.
fn relieve(mut channel: Channel, pid: Pid, server: &Server) -> io::Result<(Predecessor, u64)> {
    let shared = server.shared();
    channel.0.set_read_timeout(Some(PATIENCE))?;
    channel.0.set_write_timeout(Some(PATIENCE))?;
    channel.send(&Ready {}, [])?;
    let (greeting, [opening]): (Greeting, _) = channel.receive()?;
    let opening = shared.store.inherit(&opening, shared.clock.now()).map_err(io::Error::other)?;
    for (level, line) in greeting.log {
        shared.log.write(level, format_args!("{line}"));
    }
    memory_limit::log_change(shared, greeting.memory_limit, "a restart");
    shared.store.note_forgotten_reads(greeting.fill_horizon_ms, shared.clock.now());
    if greeting.is_shut_down {
        shared.lifetime.end();
    }
    for _ in 0..greeting.clients {
        let socket = channel.receive_socket()?;
        let (Client { listener, is_reserved, is_over, session }, [unread, unsent]) =
            channel.receive()?;
        let Some(socket) = socket else { continue };
        let place = if is_reserved { Place::Reserved } else { Place::Ordinary };
        let conversation =
            Conversation { session, unread, unsent, unencrypted: Vec::new(), is_over };
        server.adopt(Parked { socket: socket.into(), tls: None, listener, place, conversation });
    }
    channel.send(&Ask { wants_others: true }, [&[]])?;
    let Greeting { has_compressed, items, .. } = greeting;
    Ok((Predecessor { channel, pid, opening, has_compressed, had_room: Instant::now() }, items))
}

/// One that only hangs could wake and serve again. It is our child, so the id is still its own.
fn give_up(pid: Pid, error: io::Error) -> io::Error {
    let _ = kill_process(pid, Signal::KILL);
    match error.kind() {
        ErrorKind::WouldBlock => io::Error::other(format!("it was silent for {PATIENCE:?}")),
        ErrorKind::UnexpectedEof | ErrorKind::BrokenPipe | ErrorKind::ConnectionReset => {
            io::Error::other("it has died")
        }
        _ => error,
    }
}

/// Between steps, it has been sent one `Ask` that it has not answered.
struct Predecessor {
    channel: Channel,
    pid: Pid,
    opening: Opening,
    has_compressed: bool,
    had_room: Instant,
}

impl Predecessor {
    fn should_wait_for_room(&mut self, intake: &mut Intake) -> bool {
        if !self.has_compressed || intake.compress_for_room() {
            self.had_room = Instant::now();
            return false;
        }
        self.had_room.elapsed() < ROOM_PATIENCE
    }

    fn unpack_parcel(&mut self, intake: &mut Intake, shared: &Shared) -> io::Result<Parcel> {
        let (parcel, [records]): (Parcel, _) = self.channel.receive()?;
        if !parcel.is_last {
            let wants_others = !self.should_wait_for_room(intake);
            if !wants_others && records.is_empty() {
                thread::sleep(ROOM_POLL);
            }
            let keys = join_keys(&shared.arrivals.take_asked(KEYS_PER_ASK));
            self.channel.send(&Ask { wants_others }, [&keys])?;
        }
        intake.leave_room_for(parcel.held_bytes);
        let items = intake.take_over(&records, &mut self.opening, shared.clock.now());
        let items = items.map_err(io::Error::other)?;
        shared.arrivals.report(|progress| progress.items += items);
        Ok(parcel)
    }
}

impl Source for Predecessor {
    fn step(&mut self, intake: &mut Intake, shared: &Shared) -> io::Result<ControlFlow<()>> {
        let parcel = self.unpack_parcel(intake, shared).map_err(|it| give_up(self.pid, it))?;
        shared.arrivals.answer(parcel.answered);
        Ok(if parcel.is_last { Break(()) } else { Continue(()) })
    }
}
