//! Removing what is past retention, a part at a time. Every time here is on the retention clock.

use super::Store;
use super::columns::{execute, rows};
use super::edits::GRACE_SECONDS;
use anyhow::Result;
use reidd_core::domain::{Timestamp, TrackId};

/// Rows that one step takes, so that linking never waits long for it.
const STEP_TRACKS: usize = 500;
const STEP_ROWS: usize = 2000;

/// One pass over all that is older than `cutoff`.
pub struct ExpiryRound {
    now: Timestamp,
    cutoff: Timestamp,
    /// The last track that was looked at, so that held ones are passed only once.
    reached: (Timestamp, TrackId),
    surplus_audit_records: Vec<(bool, i64)>,
    pub tracks: usize,
    pub events: usize,
    pub is_done: bool,
}

impl Store {
    pub(crate) fn begin_expiry(&self, now: Timestamp, retention_seconds: f32) -> Result<ExpiryRound> {
        Ok(ExpiryRound {
            now,
            cutoff: now.plus(-retention_seconds),
            reached: (Timestamp(i64::MIN), TrackId(0)),
            surplus_audit_records: self.reader().surplus_audit_records()?,
            tracks: 0,
            events: 0,
            is_done: false,
        })
    }

    /// Takes the round a step further, and returns the tracks that went.
    pub(crate) fn expire(&mut self, round: &mut ExpiryRound) -> Result<Vec<TrackId>> {
        let query = "SELECT kept_from, id,
                open OR EXISTS (SELECT 1 FROM person WHERE person.id = track.person AND (held OR kept_until > ?))
            FROM track WHERE (kept_from, id) > (?, ?) AND kept_from < ? ORDER BY kept_from, id LIMIT ?";
        let parameters = (round.now, round.reached.0, round.reached.1, round.cutoff, STEP_TRACKS as i64);
        let old: Vec<(Timestamp, TrackId, bool)> = rows(&self.database, query, parameters, |row| row.try_into())?;
        let tracks: Vec<_> = old.iter().filter(|&&(_, _, kept)| !kept).map(|&(_, id, _)| id).collect();
        let query = "SELECT seq FROM event WHERE logged < ? LIMIT ?";
        let events: Vec<i64> = rows(&self.database, query, (round.cutoff, STEP_ROWS as i64), |row| row.get(0))?;

        let other_rows = self.transact(|database| {
            for &track in &tracks {
                super::tracks::delete(database, track)?;
            }
            for seq in &events {
                execute(database, "DELETE FROM event WHERE seq = ?", [seq])?;
            }
            let last_seq = events.iter().max().unwrap_or(&0);
            execute(database, "UPDATE site SET expired_seq = max(expired_seq, ?)", [last_seq])?;
            execute(database, "DELETE FROM lost WHERE last <= (SELECT expired_seq FROM site)", [])?;

            let aliases = "DELETE FROM alias WHERE was IN (SELECT was FROM alias
                WHERE merged < ? AND person NOT IN (SELECT id FROM person WHERE held) LIMIT ?)";
            let mut removed = execute(database, aliases, (round.cutoff, STEP_ROWS as i64))?;
            let edits = "DELETE FROM edit WHERE id IN (SELECT id FROM edit WHERE made < ? ORDER BY id LIMIT ?)";
            removed += execute(database, edits, (round.now.plus(-GRACE_SECONDS), STEP_ROWS as i64))?;
            for (picture, last) in &round.surplus_audit_records {
                let records =
                    "DELETE FROM audit WHERE id IN (SELECT id FROM audit WHERE picture = ? AND id <= ? LIMIT ?)";
                removed += execute(database, records, (picture, last, STEP_ROWS as i64))?;
            }
            Ok(removed)
        })?;

        if let Some(&(kept_from, id, _)) = old.last() {
            round.reached = (kept_from, id);
        }
        round.tracks += tracks.len();
        round.events += events.len();
        round.is_done = old.len() < STEP_TRACKS && events.len() < STEP_ROWS && other_rows < STEP_ROWS;
        self.needs_scrub |= tracks.len() + events.len() + other_rows > 0;
        Ok(tracks)
    }
}
