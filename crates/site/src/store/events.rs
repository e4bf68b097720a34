//! Reading the event log.

use super::Store;
use super::columns::{all, number};
use crate::wire::{Body, Event, GapReason, Time};
use anyhow::Result;

impl Store {
    /// Up to `limit` events that follow `seq`, with a `stream.gap` for each run that is gone.
    pub fn events_after(&self, seq: u64, limit: usize) -> Result<Vec<Event>> {
        let (mut events, mut reached, newest) = (Vec::new(), seq, self.mark.counters.seq);
        if seq >= newest {
            return Ok(events);
        }
        let query = "SELECT json FROM event WHERE seq > ? ORDER BY seq LIMIT ?";
        let stored = all(&self.database, query, [seq.cast_signed(), limit as i64], |row| row.get::<_, String>(0))?;
        let waiting = self.backlog.iter().filter_map(|(_, change)| change.event()).filter(|event| event.seq > seq);
        let found = stored.iter().map(|json| serde_json::from_str(json)).chain(waiting.cloned().map(Ok));
        for event in found.take(limit) {
            let event: Event = event?;
            events.extend(self.gaps(reached + 1, event.seq - 1)?);
            reached = event.seq;
            events.push(event);
        }
        if events.len() < limit {
            events.extend(self.gaps(reached + 1, newest)?);
        }
        events.truncate(limit);
        Ok(events)
    }

    fn gaps(&self, from: u64, to: u64) -> Result<Vec<Event>> {
        if from > to {
            return Ok(Vec::new());
        }
        let query = "SELECT expired_seq, ?2 > last_seq OR EXISTS (SELECT 1 FROM lost WHERE first <= ?2 AND last >= ?1)
            FROM site";
        let (expired, lost) = self
            .database
            .prepare_cached(query)?
            .query_one([from, to].map(u64::cast_signed), |row| Ok((number(row, 0)?, row.get(1)?)))?;
        let rest = if lost { GapReason::Lost } else { GapReason::Erased };
        let runs = [(from, to.min(expired), GapReason::Expired), (from.max(expired + 1), to, rest)];
        let time = Time::new(self.mark.now, self.mark.to_utc);
        let gap = |(from, to, reason)| Event {
            site: self.site.clone(),
            seq: to,
            time,
            body: Body::StreamGap { from, to, reason },
        };
        Ok(runs.into_iter().filter(|(from, to, _)| from <= to).map(gap).collect())
    }
}
