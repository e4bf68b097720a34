//! The writer's loop, and how other threads reach it.

use super::Writer;
use anyhow::{Context, Result};
use log::warn;
use reidd_core::link::Rebuild;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

const TICK: Duration = Duration::from_secs(1);
/// Long work waits this long after a command, since one is often followed at once by another.
const AFTER_COMMAND: Duration = Duration::from_millis(2);
/// But commands put it off for no longer than this.
const MAX_POSTPONEMENT: Duration = Duration::from_millis(200);

type Command = Box<dyn FnOnce(&mut Writer) + Send>;

#[derive(Clone)]
pub struct WriterHandle(Sender<Command>);

impl WriterHandle {
    /// Runs `command` on the writer's thread, and waits for its outcome. It should take milliseconds.
    pub fn call<T: Send + 'static>(
        &self,
        command: impl FnOnce(&mut Writer) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (reply, outcome) = channel();
        self.send(move |writer| {
            let _ = reply.send(command(writer));
        });
        outcome.recv().ok().context("the site has stopped")?
    }

    /// If the writer has stopped, the command is dropped.
    fn send(&self, command: impl FnOnce(&mut Writer) + Send + 'static) {
        let _ = self.0.send(Box::new(command));
    }
}

/// Dropping it stops the writer as a crash would, and waits until the store is free.
pub struct WriterThread {
    handle: WriterHandle,
    thread: Option<JoinHandle<()>>,
}

impl WriterThread {
    pub fn start(writer: Writer) -> Result<Self> {
        let (sender, commands) = channel();
        let handle = WriterHandle(sender);
        let own_handle = handle.clone();
        let thread =
            std::thread::Builder::new().name("writer".to_owned()).spawn(move || run(writer, &commands, &own_handle))?;
        Ok(Self { handle, thread: Some(thread) })
    }

    pub fn handle(&self) -> WriterHandle {
        self.handle.clone()
    }

    pub fn call<T: Send + 'static>(
        &self,
        command: impl FnOnce(&mut Writer) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.handle.call(command)
    }
}

impl Drop for WriterThread {
    fn drop(&mut self) {
        self.handle.send(Writer::stop);
        if let Some(thread) = self.thread.take() {
            // A panic has been printed already.
            let _ = thread.join();
        }
    }
}

fn run(mut writer: Writer, commands: &Receiver<Command>, handle: &WriterHandle) {
    let mut next_tick = Instant::now();
    // When long work became able to go on. `None` if there is none, or it waits for the disk.
    let mut work_ready: Option<Instant> = None;
    let mut after_command = false;
    while !writer.is_stopped {
        writer.shared.status.lock().writer_seen = Instant::now();
        if Instant::now() >= next_tick {
            next_tick = Instant::now() + TICK;
            if let Err(error) = writer.tick().and_then(|()| rebuild_index(writer.take_rebuild(), handle)) {
                warn!("{error:#}");
            }
            work_ready.get_or_insert_with(Instant::now);
        }
        let command = match work_ready {
            Some(since) if since.elapsed() > MAX_POSTPONEMENT => None,
            Some(_) if after_command => commands.recv_timeout(AFTER_COMMAND).ok(),
            Some(_) => commands.try_recv().ok(),
            None => commands.recv_timeout(next_tick.saturating_duration_since(Instant::now())).ok(),
        };
        after_command = command.is_some();
        match command {
            Some(command) => {
                let erasures = writer.erasures.len();
                command(&mut writer);
                if writer.erasures.len() > erasures {
                    work_ready.get_or_insert_with(Instant::now);
                }
            }
            None if work_ready.is_some() => work_ready = writer.step_long_work().then(Instant::now),
            None => {}
        }
    }
    writer.shared.readers.close_idle();
}

/// Grows the gallery's graphs on another thread.
fn rebuild_index(rebuild: Option<Rebuild>, handle: &WriterHandle) -> Result<()> {
    if let Some(rebuild) = rebuild {
        let handle = handle.clone();
        std::thread::Builder::new().name("index".to_owned()).spawn(move || {
            let rebuilt = rebuild.run();
            handle.send(|writer| writer.linker.finish_rebuild(rebuilt));
        })?;
    }
    Ok(())
}
