//! `reidd link`: edges' records into the site, each exactly once.

use super::broker::{self, Broker};
use super::consumer::{Arrival, Connection, Consumer, Delivery, MAX_HELD, Receipt};
use super::message::{self, Header, Position, Record, Said};
use super::roster::{Member, Roster, SILENCE};
use super::skew::Skew;
use anyhow::{Context, Result, anyhow};
use crossbeam_channel::{Receiver, RecvTimeoutError, unbounded};
use log::{info, warn};
use parking_lot::Mutex;
use reidd_core::domain::{CameraId, DownReason, Timestamp};
use reidd_core::report::Failure;
use reidd_core::report::{News, Report};
use reidd_site::Clock;
use reidd_site::Log;
use reidd_site::wire::EdgeHealth;
use reidd_site::{Outlook, Settings, Site, Timing};
use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

/// Each member is stored under this and its id.
const NOTE_PREFIX: &str = "edge:";
const SESSIONS_NOTE: &str = "sessions";
/// Records that share one commit, at most.
const BATCH: usize = 512;
/// A live record older than this many seconds counts as late.
const LATE: f32 = 2.0;
/// Seconds that files wait for other edges' files to start.
const START_WAIT: f32 = 5.0;
const MAX_REFUSALS: usize = 20;

/// One message's records that are not yet stored.
struct Held {
    records: VecDeque<Record>,
    receipt: Receipt,
}

pub struct Edges {
    arrivals: Receiver<Arrival>,
    consumer: Option<JoinHandle<Result<()>>>,
    connection: Arc<Mutex<Connection>>,
    clock: Clock,
    /// From the configuration, to which the edges' cameras are added.
    settings: Settings,
    cameras: HashMap<String, CameraId>,
    roster: Roster,
    /// Members that have changed since the last commit.
    changed: BTreeSet<String>,
    sessions: u64,
    /// From the broker's clock to the site's.
    broker_skew: Skew,
    /// By edge, in its order.
    held: BTreeMap<String, VecDeque<Held>>,
    /// Of messages that are recorded, until they are durable.
    receipts: Vec<Receipt>,
    /// When each was last made.
    refusals: BTreeMap<String, Timestamp>,
    caught_up: bool,
    /// When the first of the present edges of files appeared.
    files_since: Option<Timestamp>,
    stopped: bool,
}

impl Edges {
    pub fn start(site: &Site, broker: Broker, settings: Settings) -> Result<Self> {
        let ((sender, arrivals), clock, connection) = (unbounded(), site.clock(), Arc::<Mutex<Connection>>::default());
        let mut roster = Roster { embedder: site.embedder(), ..Roster::default() };
        for (id, json) in site.notes_under(NOTE_PREFIX) {
            let member: Member = serde_json::from_str(&json).context("an edge's record is damaged in site.sqlite")?;
            // It has had no way to be heard.
            let heard = if member.left || member.silent { member.heard } else { clock.now() };
            roster.members.insert(id, Member { heard, ..member });
        }
        let mut edges = Self {
            arrivals,
            consumer: None,
            connection: connection.clone(),
            clock,
            settings,
            cameras: HashMap::new(),
            roster,
            changed: BTreeSet::new(),
            sessions: site.note(SESSIONS_NOTE).and_then(|text| text.parse().ok()).unwrap_or(0),
            broker_skew: Skew::assuming(clock.now().0 - jiff::Timestamp::now().as_microsecond()),
            held: BTreeMap::new(),
            receipts: Vec::new(),
            refusals: BTreeMap::new(),
            caught_up: false,
            files_since: None,
            stopped: false,
        };
        edges.configure(site)?;
        let heard = edges.roster.members.values().filter(|member| !member.silent);
        site.assume_up(heard.flat_map(|member| &member.up).filter_map(|name| edges.cameras.get(name).copied()));
        edges.set_timing(site);
        edges.consumer =
            Some(broker::spawn("consume", Consumer { broker, clock, arrivals: sender, connection }.run())?);
        Ok(edges)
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
    fn set_timing(&mut self, site: &Site) {
        let now = self.clock.now();
        let lately = |member: &&Member| now.seconds_since(member.heard) < SILENCE;
        let latest = self.roster.members.values().filter(lately).max_by_key(|member| member.heard);
        let recorded = latest.is_some_and(|member| member.recorded);
        self.files_since = recorded.then(|| self.files_since.unwrap_or(now));
        site.set_timing(if recorded { Timing::Recorded } else { Timing::Live });
    }

    fn refuse(&mut self, why: String) -> String {
        if (self.refusals.len() < MAX_REFUSALS || self.refusals.contains_key(&why))
            && self.refusals.insert(why.clone(), self.clock.now()).is_none()
        {
            warn!("{why}");
        }
        why
    }

    fn open(&mut self, bytes: &[u8]) -> Result<(Header, Vec<Record>), String> {
        let (header, records) =
            message::decode(bytes).map_err(|error| self.refuse(format!("an edge is refused: {error}")))?;
        self.roster.refusal(&header, self.clock.now()).map_or(Ok((header, records)), |why| Err(self.refuse(why)))
    }

    fn receive(
        &mut self,
        site: &Site,
        Delivery { bytes, stored, arrived, caught_up, receipt }: Delivery,
    ) -> Result<()> {
        self.caught_up = caught_up;
        // A message that waited in the stream says nothing of the clocks, unless it seems to come from the future.
        if caught_up || arrived.0 - stored.0 < self.broker_skew.offset {
            self.broker_skew.observe(stored, arrived);
        }
        let Ok((header, records)) = self.open(&bytes) else {
            receipt.redeem();
            return Ok(());
        };
        let before = self.roster.members.get(&header.id).map(|member| (member.left, member.recorded));
        if before.is_none() {
            info!("edge {:?} has joined, with {} cameras", header.name, header.cameras.len());
        }
        if self.roster.admit(&header, arrived) {
            self.changed.extend(self.roster.members.keys().cloned());
            self.configure(site)?;
        }
        if before != Some((header.leaving, header.recorded)) {
            self.changed.insert(header.id.clone());
        }
        if header.recorded != self.files_since.is_some() {
            self.set_timing(site);
        }
        self.roster.members.entry(header.id.clone()).and_modify(|member| {
            member.skew.observe(header.sent, stored);
            member.health.bytes += bytes.len() as u64;
        });
        self.held.entry(header.id).or_default().push_back(Held { records: records.into(), receipt });
        Ok(())
    }

    /// The edge whose record is next, if any may go. Live records go as they come. Files play at different speeds, so
    /// theirs wait until every present edge has shown that it has nothing earlier.
    fn next_edge(&mut self) -> Option<String> {
        self.held.retain(|_, messages| {
            while let Some(done) = messages.pop_front_if(|message| message.records.is_empty()) {
                self.receipts.push(done.receipt);
            }
            !messages.is_empty()
        });
        let (now, crowded) = (self.clock.now(), self.held.values().map(VecDeque::len).sum::<usize>() > MAX_HELD / 2);
        if let Some(since) = self.files_since.filter(|_| !crowded && !self.stopped) {
            let lagging = |(id, member): (&String, &Member)| member.is_present(now) && !self.held.contains_key(id);
            if !self.caught_up || now.seconds_since(since) < START_WAIT || self.roster.members.iter().any(lagging) {
                return None;
            }
        }
        let heads = self.held.iter().map(|(id, messages)| (id, &messages[0].records[0]));
        let order = |&(id, record): &(&String, &Record)| {
            (record.time.0.saturating_add(self.offset(id)), self.cameras.get(&record.camera).copied())
        };
        heads.min_by_key(order).map(|(id, _)| id.clone())
    }

    /// From an edge's times to the site's.
    fn offset(&self, id: &str) -> i64 {
        let live = self.roster.members.get(id).filter(|member| !member.recorded);
        live.map_or(0, |member| member.skew.offset.saturating_add(self.broker_skew.offset))
    }

    fn accept(&mut self, site: &Site, id: String, record: Record, reports: &mut Vec<Report>) -> Result<()> {
        let (offset, now) = (self.offset(&id), self.clock.now());
        let Some(member) = self.roster.members.get_mut(&id) else { return Ok(()) };
        let Position { run, number } = record.position;
        if record.position <= member.stored {
            member.health.redelivered += 1;
            return Ok(());
        }
        if run > member.stored.run {
            self.sessions += 1;
            (member.session, member.stored) = (self.sessions, Position { run, number: 0 });
        }
        member.health.lost += number.saturating_sub(member.stored.number + 1);
        member.health.reports += 1;
        member.stored = record.position;
        match record.said {
            Said::Up => drop(member.up.insert(record.camera.clone())),
            Said::Down(..) => drop(member.up.remove(&record.camera)),
            Said::Tracks { .. } => {}
        }
        let camera = match self.cameras.get(&record.camera) {
            Some(&camera) => camera,
            // Spooled before the edge's configuration lost the camera.
            None => *self.cameras.entry(record.camera.clone()).or_insert(site.number_camera(&record.camera)?),
        };
        let report = record.into_report(camera, member.session, offset);
        member.health.late += u64::from(!member.recorded && now.seconds_since(report.time) > LATE);
        reports.push(report);
        self.changed.insert(id);
        Ok(())
    }

    /// Says that the cameras of an edge that has fallen silent are down, and up again when it is back.
    fn roll_call(&mut self, reports: &mut Vec<Report>) {
        let (now, connected) = (self.clock.now(), self.connection.lock().up);
        for (id, member) in &mut self.roster.members {
            if !connected && !member.silent && !member.left {
                member.heard = now;
            }
            let silent = now.seconds_since(member.heard) >= SILENCE && !member.left;
            if silent != member.silent && (self.caught_up || !silent) {
                member.silent = silent;
                self.changed.insert(id.clone());
                let away =
                    || News::Down(Failure::new(DownReason::Unreachable, format!("edge {:?} is silent", member.name)));
                let cameras = member.up.iter().filter_map(|name| self.cameras.get(name).copied());
                reports.extend(cameras.map(|camera| Report {
                    camera,
                    time: now,
                    news: if silent { away() } else { News::Up },
                }));
            }
        }
    }

    fn notes(&mut self) -> Result<Vec<(String, String)>> {
        let mut notes = vec![(SESSIONS_NOTE.to_owned(), self.sessions.to_string())];
        for id in std::mem::take(&mut self.changed) {
            let json = self.roster.members.get(&id).map(serde_json::to_string).transpose()?;
            notes.push((format!("{NOTE_PREFIX}{id}"), json.unwrap_or_default()));
        }
        Ok(notes)
    }

    /// Records what has come, waiting up to `patience` for it. False once no more will.
    pub fn pump(&mut self, site: &Site, patience: Duration) -> Result<bool> {
        let patience = if self.stopped || self.next_edge().is_some() { Duration::ZERO } else { patience };
        let arrivals: Vec<_> = match self.arrivals.recv_timeout(patience) {
            _ if self.stopped => Vec::new(),
            Ok(first) => [first].into_iter().chain(self.arrivals.try_iter()).collect(),
            Err(RecvTimeoutError::Timeout) => Vec::new(),
            Err(RecvTimeoutError::Disconnected) => {
                let outcome = self.consumer.take().map(|consumer| consumer.join());
                return outcome
                    .and_then(Result::ok)
                    .unwrap_or_else(|| Err(anyhow!("the consumer panicked")))
                    .map(|()| false);
            }
        };
        for arrival in arrivals {
            match arrival {
                Arrival::Message(delivery) => self.receive(site, delivery)?,
                Arrival::Join(bytes, verdict) if bytes.is_empty() => drop(verdict.send(String::new())),
                Arrival::Join(bytes, verdict) => drop(verdict.send(self.open(&bytes).err().unwrap_or_default())),
                Arrival::CaughtUp => self.caught_up = true,
            }
        }
        let mut reports = Vec::new();
        self.roll_call(&mut reports);
        while let Some(id) = (reports.len() < BATCH).then(|| self.next_edge()).flatten() {
            if let Some(record) = self.held.get_mut(&id).and_then(|messages| messages[0].records.pop_front()) {
                self.accept(site, id, record, &mut reports)?;
            }
        }
        let more = !self.stopped || self.files_since.is_some() && !self.held.is_empty();
        site.drop_erased(&mut reports)?;
        site.record(reports, self.notes()?)?;
        if site.is_durable() {
            self.receipts.drain(..).for_each(Receipt::redeem);
        }
        Ok(more)
    }

    pub fn stop(&mut self) {
        self.stopped = true;
    }

    pub fn reconfigure(&mut self, site: &Site, settings: Settings) -> Result<()> {
        self.settings = settings;
        self.configure(site)
    }

    pub fn outlook(&mut self, site: &Site) -> Outlook {
        self.set_timing(site);
        let (now, kept) = (self.clock.now(), self.settings.privacy.retention_seconds.max(2.0 * SILENCE));
        self.refusals.retain(|_, made| now.seconds_since(*made) < SILENCE);
        let gone: Vec<_> = self
            .roster
            .members
            .extract_if(.., |_, member| self.caught_up && now.seconds_since(member.heard) > kept)
            .collect();
        if !gone.is_empty() {
            self.changed.extend(gone.into_iter().map(|(id, _)| id));
            self.configure(site).unwrap_or_else(|error| warn!("{error:#}"));
        }
        let staying = self.roster.members.values().filter(|member| !member.cameras.is_empty());
        let edges: Vec<_> = staying
            .clone()
            .map(|member| EdgeHealth {
                name: member.name.clone(),
                up: member.is_present(now),
                clock_offset_seconds: (member.skew.offset as f64 / 1e3).round() / -1e3,
                ..member.health.clone()
            })
            .collect();
        let mut problems: Vec<_> = self.refusals.keys().cloned().collect();
        problems
            .extend(staying.filter(|member| member.silent).map(|member| format!("edge {:?} is silent", member.name)));
        problems.extend((!self.connection.lock().up).then(|| "the broker is away".to_owned()));
        Outlook {
            overloaded: edges.iter().any(|edge| edge.up && edge.overloaded),
            problems,
            edges,
            ..Outlook::default()
        }
    }
}
