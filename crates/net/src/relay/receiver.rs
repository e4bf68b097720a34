//! `reidd link`: edges' records into the site, each exactly once.

use super::broker::{self, Broker};
use super::consumer::{Arrival, Connection, Consumer, Delivery, JoinAnswer, MAX_PENDING};
use super::inbox::Inbox;
use super::message::{self, Header, Instance, Record};
use super::refusals::Refusals;
use super::roster::{Member, Roster, SILENCE};
use super::skew::Skew;
use anyhow::{Result, anyhow};
use crossbeam_channel::{Receiver, RecvTimeoutError, unbounded};
use log::info;
use parking_lot::Mutex;
use reidd_core::domain::{CameraId, DownReason, Timestamp};
use reidd_core::report::{CameraMessage, Failure, Report};
use reidd_site::{Clock, HealthInputs, Settings, Site, Timing};
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

/// The most records that share one commit.
const BATCH: usize = 512;
/// A live record older than this many seconds counts as late.
const LATE: f32 = 2.0;
/// Seconds that files wait for other edges' files to start.
const START_WAIT: f32 = 5.0;

pub struct Edges {
    arrivals: Receiver<Arrival>,
    consumer: Option<JoinHandle<Result<()>>>,
    connection: Arc<Mutex<Connection>>,
    clock: Clock,
    /// From the configuration, to which the edges' cameras are added.
    settings: Settings,
    cameras: HashMap<String, CameraId>,
    roster: Roster,
    inbox: Inbox,
    refusals: Refusals,
    /// From the broker's clock to the site's.
    broker_skew: Skew,
    /// The stream had nothing more when it was last heard from.
    caught_up: bool,
    /// When the first of the present edges of files appeared.
    files_since: Option<Timestamp>,
    stopped: bool,
}

impl Edges {
    pub fn start(site: &Site, broker: Broker, settings: Settings) -> Result<Self> {
        let (sender, arrivals) = unbounded();
        let clock = site.clock();
        let mut edges = Self {
            arrivals,
            consumer: None,
            connection: Arc::default(),
            clock,
            settings,
            cameras: HashMap::new(),
            roster: Roster::load(site.log(), site.embedder()?, clock.now())?,
            inbox: Inbox::default(),
            refusals: Refusals::default(),
            broker_skew: Skew::assuming(clock.now().0 - jiff::Timestamp::now().as_microsecond()),
            caught_up: false,
            files_since: None,
            stopped: false,
        };
        edges.configure(site)?;
        let heard = edges.roster.members.values().filter(|member| !member.silent);
        site.assume_up(heard.flat_map(|member| &member.up).filter_map(|name| edges.cameras.get(name).copied()));
        edges.set_timing(site)?;
        let consumer = Consumer { broker, clock, arrivals: sender, connection: edges.connection.clone() };
        edges.consumer = Some(broker::spawn("consume", consumer.run())?);
        Ok(edges)
    }

    /// Records what has come, waiting up to `timeout` for it. False once no more will.
    pub fn pump(&mut self, site: &Site, timeout: Duration) -> Result<bool> {
        if !self.stopped {
            let timeout = if self.next_edge().is_some() { Duration::ZERO } else { timeout };
            for arrival in self.wait_for_arrivals(timeout)? {
                self.handle(site, arrival)?;
            }
        }
        let mut reports = self.roll_call();
        while reports.len() < BATCH
            && let Some(edge) = self.next_edge()
            && let Some(record) = self.inbox.pop(&edge)
        {
            reports.extend(self.accept(site, &edge, record)?);
        }
        site.drop_erased(&mut reports)?;
        site.record(reports, self.roster.take_notes()?)?;
        if site.is_durable() {
            self.inbox.acknowledge();
        }
        let has_files_left = self.files_since.is_some() && self.inbox.messages() > 0;
        Ok(!self.stopped || has_files_left)
    }

    pub fn stop(&mut self) {
        self.stopped = true;
    }

    pub fn reconfigure(&mut self, site: &Site, settings: Settings) -> Result<()> {
        self.settings = settings;
        self.configure(site)
    }

    pub fn health_inputs(&mut self, site: &Site) -> Result<HealthInputs> {
        self.set_timing(site)?;
        let now = self.clock.now();
        let kept_seconds = self.settings.privacy.retention_seconds.max(2.0 * SILENCE);
        if self.caught_up && self.roster.remove_unheard(now, kept_seconds) {
            self.configure(site)?;
        }
        let edges = self.roster.health(now);
        let mut problems = self.refusals.current(now);
        problems.extend(self.roster.problems());
        problems.extend(self.connection.lock().problem());
        let overloaded = edges.iter().any(|edge| edge.up && edge.overloaded);
        Ok(HealthInputs { overloaded, problems, edges, ..HealthInputs::default() })
    }

    fn configure(&mut self, site: &Site) -> Result<()> {
        let mut settings = self.settings.clone();
        let stated: BTreeSet<_> = self.settings.cameras.iter().map(|(name, _)| name).collect();
        let reported = self.roster.members.values().flat_map(|member| &member.cameras);
        settings.cameras.extend(reported.filter(|(name, _)| !stated.contains(name)).cloned());
        // Names stay, for the last records of a camera that its edge has dropped.
        self.cameras.extend(settings.cameras.iter().map(|(name, _)| name.clone()).zip(site.configure(&settings)?));
        self.connection.lock().retention = Duration::from_secs(settings.privacy.retention_seconds.ceil() as u64);
        Ok(())
    }

    /// While files play, and for a moment after, the site's time is theirs.
    fn set_timing(&mut self, site: &Site) -> Result<()> {
        let now = self.clock.now();
        let lately_heard = self.roster.members.values().filter(|member| now.seconds_since(member.heard) < SILENCE);
        let recorded = lately_heard.max_by_key(|member| member.heard).is_some_and(|member| member.recorded);
        self.files_since = recorded.then(|| self.files_since.unwrap_or(now));
        site.set_timing(if recorded { Timing::Recorded } else { Timing::Live })
    }

    /// Fails with the consumer's error if that has ended.
    fn wait_for_arrivals(&mut self, timeout: Duration) -> Result<Vec<Arrival>> {
        match self.arrivals.recv_timeout(timeout) {
            Ok(first) => Ok(std::iter::once(first).chain(self.arrivals.try_iter()).collect()),
            Err(RecvTimeoutError::Timeout) => Ok(Vec::new()),
            Err(RecvTimeoutError::Disconnected) => match self.consumer.take().map(JoinHandle::join) {
                Some(Ok(Err(error))) => Err(error),
                _ => Err(anyhow!("the consumer has stopped")),
            },
        }
    }

    fn handle(&mut self, site: &Site, arrival: Arrival) -> Result<()> {
        match arrival {
            Arrival::Message(delivery) => self.receive(site, delivery)?,
            Arrival::Join { bytes, instance, answer } => {
                let _ = answer.send(self.answer_join(site, &bytes, instance));
            }
            Arrival::CaughtUp => self.caught_up = true,
        }
        Ok(())
    }

    fn answer_join(&mut self, site: &Site, bytes: &[u8], instance: Option<Instance>) -> JoinAnswer {
        // An empty request is another linker's, to see whether there is one already.
        if bytes.is_empty() {
            return JoinAnswer::Welcome(None);
        }
        match self.decode(bytes, instance, true) {
            // Every record that the roster has counted has been committed since.
            Ok((header, _)) if site.is_durable() => {
                JoinAnswer::Welcome(self.roster.members.get(&header.id).map(|member| member.stored))
            }
            Ok(_) => JoinAnswer::Welcome(None),
            Err(why) => JoinAnswer::Refused(why),
        }
    }

    /// The error says why the edge is refused.
    fn decode(
        &mut self,
        bytes: &[u8],
        instance: Option<Instance>,
        is_live: bool,
    ) -> Result<(Header, Vec<Record>), String> {
        let now = self.clock.now();
        let why = match message::decode(bytes) {
            Ok((header, records)) => {
                let header = Header { instance, ..header };
                match self.roster.refusal(&header, is_live, now) {
                    Some(why) => why,
                    None => return Ok((header, records)),
                }
            }
            Err(error) => format!("an edge is refused: {error:#}"),
        };
        self.refusals.add(&why, now);
        Err(why)
    }

    fn receive(&mut self, site: &Site, delivery: Delivery) -> Result<()> {
        let Delivery { bytes, instance, stored, arrived, caught_up, receipt } = delivery;
        self.caught_up = caught_up;
        // A message that waited in the stream says nothing of the clocks, unless it seems to come from the future.
        if caught_up || arrived.0 - stored.0 < self.broker_skew.offset {
            self.broker_skew.observe(stored, arrived);
        }
        let Ok((header, records)) = self.decode(&bytes, instance, false) else {
            receipt.acknowledge();
            return Ok(());
        };
        if !self.roster.members.contains_key(&header.id) {
            info!("edge {:?} has joined, with {} cameras", header.name, header.cameras.len());
        }
        if self.roster.admit(&header, arrived) {
            self.configure(site)?;
        }
        if header.recorded != self.files_since.is_some() {
            self.set_timing(site)?;
        }
        if let Some(member) = self.roster.members.get_mut(&header.id) {
            member.skew.observe(header.sent, stored);
            member.health.bytes += bytes.len() as u64;
        }
        self.inbox.push(&header.id, records, receipt);
        Ok(())
    }

    /// The edge whose record is next, if any may go.
    fn next_edge(&self) -> Option<String> {
        if self.must_wait_for_files() {
            return None;
        }
        let order = |&(edge, record): &(&String, &Record)| {
            (record.time.0.saturating_add(self.offset(edge)), self.cameras.get(&record.camera).copied())
        };
        self.inbox.heads().min_by_key(order).map(|(edge, _)| edge.clone())
    }

    /// Live records go as they come. Files play at different speeds, so theirs wait until every present edge has shown
    /// that it has nothing earlier.
    fn must_wait_for_files(&self) -> bool {
        let Some(since) = self.files_since else { return false };
        if self.stopped || self.inbox.messages() > MAX_PENDING / 2 {
            return false;
        }
        let now = self.clock.now();
        let is_lagging =
            |(edge, member): (&String, &Member)| member.is_present(now) && !self.inbox.has_records_of(edge);
        !self.caught_up || now.seconds_since(since) < START_WAIT || self.roster.members.iter().any(is_lagging)
    }

    /// The microseconds from an edge's times to the site's.
    fn offset(&self, edge: &str) -> i64 {
        let live = self.roster.members.get(edge).filter(|member| !member.recorded);
        live.map_or(0, |member| member.skew.offset.saturating_add(self.broker_skew.offset))
    }

    /// `None` for a record that has come before.
    fn accept(&mut self, site: &Site, edge: &str, record: Record) -> Result<Option<Report>> {
        let offset = self.offset(edge);
        let Some(member) = self.roster.advance(edge, &record) else { return Ok(None) };
        let camera = match self.cameras.get(&record.camera) {
            Some(&camera) => camera,
            // Spooled before the edge's configuration lost the camera.
            None => *self.cameras.entry(record.camera.clone()).or_insert(site.number_camera(&record.camera)?),
        };
        let report = record.into_report(camera, member.session, offset);
        if !member.recorded && self.clock.now().seconds_since(report.time) > LATE {
            member.health.late += 1;
        }
        Ok(Some(report))
    }

    /// Says that the cameras of an edge that has fallen silent are down, and up again when it is back.
    fn roll_call(&mut self) -> Vec<Report> {
        let now = self.clock.now();
        let connected = self.connection.lock().up;
        let mut reports = Vec::new();
        for member in self.roster.roll_call(now, connected, self.caught_up) {
            for &camera in member.up.iter().filter_map(|name| self.cameras.get(name)) {
                let message = if member.silent {
                    CameraMessage::Down(Failure::new(
                        DownReason::Unreachable,
                        format!("edge {:?} is silent", member.name),
                    ))
                } else {
                    CameraMessage::Up
                };
                reports.push(Report { camera, time: now, message });
            }
        }
        reports
    }
}
