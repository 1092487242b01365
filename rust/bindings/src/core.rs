//! The server's methods. Each that can wait or take a lock lets go of the GIL first.

use std::os::fd::{AsRawFd, BorrowedFd, IntoRawFd, OwnedFd, RawFd};
use std::sync::Arc;
use std::time::Duration;
use std::{process, thread};

use memglass_journal::{Filter, Op, Outcome, Overflow};
use memglass_protocol::StatsGroup;
use memglass_server::{Feed, Level, Server, restart};
use memglass_sync::Mutex;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict};

use crate::errors::{ServerError, invalid, not_loaded, os_error, refused};
use crate::redaction::Redaction;
use crate::settings::{self, Users, duration};
use crate::snapshot::Reporting;
use crate::subscription::Subscription;

/// A cache and its server.
#[pyclass(frozen, module = "memglass._core")]
pub struct Core {
    /// `None` once closed.
    server: Mutex<Option<Arc<Server>>>,
    /// The process that has the server's threads.
    pid: u32,
}

impl Drop for Core {
    fn drop(&mut self) {
        // In a forked child, stopping would wait for threads and locks that only the parent has.
        if self.pid != process::id() {
            std::mem::forget(self.server.get_mut().take());
        }
    }
}

impl Core {
    fn server(&self) -> PyResult<Arc<Server>> {
        self.server.lock().clone().ok_or_else(|| PyRuntimeError::new_err("the server is closed"))
    }

    fn with<T: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&Server) -> PyResult<T> + Send,
    ) -> PyResult<T> {
        let server = self.server()?;
        py.detach(move || work(&server))
    }
}

#[pymethods]
impl Core {
    #[new]
    fn new(settings: &[u8], users: Users) -> PyResult<Self> {
        let settings = settings::read(settings)?;
        let server = Server::new(settings, &users).map_err(refused)?;
        Ok(Self { server: Mutex::new(Some(Arc::new(server))), pid: process::id() })
    }

    fn listen(&self, py: Python, fd: RawFd, tag: Option<String>, tls: bool) -> PyResult<RawFd> {
        let socket = duplicate(fd)?;
        let own = socket.as_raw_fd();
        self.with(py, |server| server.listen(socket, tag.as_deref(), tls).map_err(os_error))?;
        Ok(own)
    }

    fn reload(&self, py: Python, settings: &[u8], users: Users) -> PyResult<()> {
        let settings = settings::read(settings)?;
        self.with(py, |server| server.reload(&settings, &users).map_err(refused))
    }

    fn spill_to(&self, py: Python, fd: RawFd, max_bytes: u64) -> PyResult<()> {
        let file = duplicate(fd)?.into();
        self.with(py, |server| {
            server.spill_to(file, max_bytes);
            Ok(())
        })
    }

    fn attach_flash(&self, py: Python, fds: Vec<RawFd>) -> PyResult<()> {
        let files = fds.into_iter().map(|fd| Ok(duplicate(fd)?.into())).collect::<PyResult<_>>()?;
        self.with(py, |server| server.store().attach_flash(files).map_err(os_error))
    }

    #[expect(clippy::too_many_arguments, reason = "Python passes them by name")]
    fn subscribe(
        &self,
        py: Python,
        name: String,
        keys: Vec<Vec<u8>>,
        ops: Vec<String>,
        outcomes: Vec<String>,
        queue_bytes: usize,
        wait: bool,
        redaction: &Redaction,
    ) -> PyResult<Subscription> {
        let filter = Filter {
            keys: settings::patterns(keys),
            ops: named(&ops, Op::from_name)?,
            outcomes: named(&outcomes, Outcome::from_name)?,
        };
        let overflow = if wait { Overflow::Wait } else { Overflow::Drop };
        self.with(py, |server| {
            let subscriber = server.subscribe(name, filter, queue_bytes, overflow);
            let (writers, redaction) = (server.store().writers().clone(), redaction.0.clone());
            Ok(Subscription(Feed { subscriber, writers, redaction }))
        })
    }

    fn load_snapshot(
        &self,
        py: Python,
        fd: RawFd,
        max_age_seconds: f64,
        progress: Py<PyAny>,
    ) -> PyResult<(u64, u64)> {
        let file = Reporting::new(duplicate(fd)?.into(), progress);
        let max_age_ms = duration(max_age_seconds)?.as_millis() as u64;
        self.with(py, |server| {
            let loaded = server.store().load(file, max_age_ms, server.now()).map_err(not_loaded)?;
            Ok((loaded.items, loaded.left_out))
        })
    }

    fn save_snapshot(&self, py: Python, fd: RawFd, progress: Py<PyAny>) -> PyResult<u64> {
        let file = Reporting::new(duplicate(fd)?.into(), progress);
        self.with(py, |server| server.store().save(file, server.now()).map_err(os_error))
    }

    fn start(&self, py: Python) -> PyResult<()> {
        self.with(py, |server| server.start().map_err(os_error))
    }

    fn warm_from(&self, py: Python, source: &[u8]) -> PyResult<()> {
        let settings = serde_json::from_slice(source).map_err(invalid)?;
        self.with(py, |server| server.warm_from_node(settings).map_err(refused))
    }

    fn is_copying(&self, py: Python) -> PyResult<bool> {
        self.with(py, |server| Ok(server.is_copying()))
    }

    fn bar_scans(&self, py: Python, on: bool) -> PyResult<usize> {
        self.with(py, |server| Ok(server.bar_scans(on)))
    }

    /// It keeps the GIL, so that no call begins, and waits for those that are under way. The child
    /// could otherwise find a lock held by a thread that it does not have.
    fn fork(&self, feeds: Vec<PyRef<Subscription>>) -> PyResult<(u32, RawFd, RawFd, Vec<RawFd>)> {
        let server = self.server()?;
        while Arc::strong_count(&server) > 2 {
            thread::sleep(Duration::from_millis(1));
        }
        let feeds = feeds.iter().map(|subscription| subscription.0.clone()).collect();
        let restart::Forked { pid, channel, hold, feeds } =
            restart::fork(&server, feeds).map_err(os_error)?;
        let feeds = feeds.into_iter().map(OwnedFd::into_raw_fd).collect();
        Ok((pid, channel.into_raw_fd(), hold.into_raw_fd(), feeds))
    }

    fn take_over(&self, py: Python, channel: RawFd, pid: u32) -> PyResult<()> {
        let channel = duplicate(channel)?;
        self.with(py, |server| restart::take_over(server, channel, pid).map_err(os_error))
    }

    fn wait(&self, py: Python, timeout_seconds: f64) -> PyResult<bool> {
        self.with(py, |server| Ok(server.wait(duration(timeout_seconds)?)))
    }

    fn stop(&self, py: Python) -> PyResult<()> {
        self.with(py, |server| {
            server.stop().map_err(|panic| ServerError::new_err(panic.to_string()))
        })
    }

    fn close(&self, py: Python) {
        let server = self.server.lock().take();
        py.detach(|| server.map(|server| server.stop()));
    }

    #[pyo3(signature = (group = ""))]
    fn stats<'py>(&self, py: Python<'py>, group: &str) -> PyResult<Bound<'py, PyDict>> {
        let unknown = || invalid(format_args!("unknown group of stats {group:?}"));
        let known = StatsGroup::named(group).ok_or_else(unknown)?;
        self.with(py, |server| server.stats(known).ok_or_else(unknown))?.into_py_dict(py)
    }

    fn take_log(&self, py: Python) -> PyResult<Vec<(u8, String)>> {
        let in_python = |(level, line)| match level {
            Level::Info => (20, line),
            Level::Warning => (30, line),
        };
        self.with(py, |server| Ok(server.take_log().into_iter().map(in_python).collect()))
    }

    fn advance(&self, py: Python, seconds: f64) -> PyResult<()> {
        let too_far = || invalid("the clock cannot be advanced by more than 32 years in all");
        self.with(py, |server| server.advance(duration(seconds)?).then_some(()).ok_or_else(too_far))
    }

    fn panic_in_worker(&self, py: Python) -> PyResult<()> {
        self.with(py, |server| {
            server.panic_in_worker();
            Ok(())
        })
    }
}

fn named<T>(names: &[String], find: fn(&str) -> Option<T>) -> PyResult<Vec<T>> {
    let known =
        |name: &String| find(name).ok_or_else(|| invalid(format_args!("unknown name {name:?}")));
    names.iter().map(known).collect()
}

#[allow(unsafe_code)]
pub(crate) fn duplicate(fd: RawFd) -> PyResult<OwnedFd> {
    if fd < 0 {
        return Err(invalid("the file is closed"));
    }
    // SAFETY: the caller keeps the descriptor open for the call, and it is only duplicated.
    unsafe { BorrowedFd::borrow_raw(fd) }.try_clone_to_owned().map_err(os_error)
}
