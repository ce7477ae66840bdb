//! Standard output that does not keep a store from its own reader.
//!
//! In `fitstore audit | while read line; do fitstore list; done`, the first command holds the store
//! and waits for the pipe, while the second waits for the store. So when the pipe is full and the
//! store is awaited, the rest of the output goes to a file, and is sent on once the store is free.

use std::fs::File;
use std::io::{self, Seek, Write};

use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::FileType;

/// A pipe that has room takes this much without waiting.
const PIPE_ROOM: usize = 4096;
const LOOK_EVERY: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };

static FLOW: Mutex<Route> = Mutex::new(Route::Direct);

enum Route {
    Direct,
    /// Says whether another process is waiting for this one.
    Watching(Box<dyn Fn() -> bool + Send>),
    Deferring(File),
}

/// The process's standard output. It has no buffer.
#[derive(Debug, Clone, Copy)]
pub struct Stdout;

impl Stdout {
    /// From now on, puts off whatever a pipe has no room for while this process `is_awaited`.
    pub fn defer_when(is_awaited: impl Fn() -> bool + Send + 'static) {
        let kind = rustix::fs::fstat(io::stdout()).map(|stat| FileType::from_raw_mode(stat.st_mode));
        let mut flow = FLOW.lock();
        if matches!(kind, Ok(FileType::Fifo | FileType::Socket)) && matches!(*flow, Route::Direct) {
            *flow = Route::Watching(Box::new(is_awaited));
        }
    }

    /// Writes whatever was put off. Nothing must be held by now.
    pub fn finish() -> io::Result<()> {
        let Route::Deferring(mut file) = std::mem::replace(&mut *FLOW.lock(), Route::Direct) else { return Ok(()) };
        file.rewind()?;
        io::copy(&mut file, &mut Self).map(drop)
    }

    /// Whether whoever was reading it has stopped, as `head` does.
    pub fn is_closed() -> bool {
        events(&Timespec::default()).intersects(PollFlags::ERR | PollFlags::HUP)
    }
}

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut flow = FLOW.lock();
        loop {
            match &mut *flow {
                Route::Direct => return Ok(rustix::io::write(io::stdout(), bytes)?),
                Route::Deferring(file) => return file.write(bytes),
                Route::Watching(_) if !events(&LOOK_EVERY).is_empty() => {
                    return Ok(rustix::io::write(io::stdout(), &bytes[..bytes.len().min(PIPE_ROOM)])?);
                }
                Route::Watching(is_awaited) if is_awaited() => *flow = Route::Deferring(tempfile::tempfile()?),
                Route::Watching(_) => {}
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// What standard output is ready for, within `patience`.
fn events(patience: &Timespec) -> PollFlags {
    let stdout = io::stdout();
    let mut polled = [PollFd::new(&stdout, PollFlags::OUT)];
    poll(&mut polled, Some(patience)).map_or(PollFlags::empty(), |_| polled[0].revents())
}
