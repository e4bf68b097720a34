//! The watchlist and its alerts.

use super::{Session, check_name, checked_limit};
use crate::clock::utc_now;
use crate::store::{MAX_PICTURES, PictureSource, WatchRow};
use crate::wire::{Alert, Enrolment, PersonRef, PhotoBox, PhotoFile, Right, Watch};
use crate::{Refusal, queries};
use anyhow::{Context, Result, bail, ensure};
use reidd_core::domain::{Thumbnail, TrackId, WatchId};

/// People change their clothes, and then an entry can only raise false alerts.
const USUAL_SECONDS: f32 = 24.0 * 3600.0;
/// A false alert has somebody stared at, so nine in ten must be right. Totals are best with whatever is likelier.
const ALERT_CONFIDENCE: f32 = 0.9;
const STAFF_CONFIDENCE: f32 = 0.5;
const LEAST_CONFIDENCE: f32 = 0.05;
const MAX_REASON_BYTES: usize = 1000;

impl Session {
    pub fn enrol(&self, enrolment: Enrolment) -> Result<Watch> {
        self.require(Right::Watch)?;
        let Enrolment { name, staff, min_confidence, reason, until, photos, photo_box, person, version } = enrolment;
        check_name(&name)?;
        let is_short = reason.as_ref().is_none_or(|reason| reason.len() <= MAX_REASON_BYTES);
        ensure!(is_short, Refusal::Invalid(format!("the reason is over the limit of {MAX_REASON_BYTES} bytes")));
        let min_confidence = min_confidence.unwrap_or(if staff { STAFF_CONFIDENCE } else { ALERT_CONFIDENCE });
        let range = format!("the least confidence must be from {LEAST_CONFIDENCE} to 1");
        ensure!((LEAST_CONFIDENCE..=1.0).contains(&min_confidence), Refusal::Invalid(range));
        let added = utc_now();
        let until = until.map_or(added.plus(USUAL_SECONDS), |until| until.on_timeline(0));
        ensure!(until > added, Refusal::Invalid("the end date has passed already".to_owned()));
        let row =
            WatchRow { name, is_staff: staff, min_confidence, reason, who: self.caller.name.clone(), added, until };
        match (person, photos.len()) {
            (Some(id), 0) => self.write(move |writer, _| {
                let person = queries::resolve(writer.store.reader(), PersonRef { id, version })?;
                writer.enrol(&row, &PictureSource::Person(person))
            }),
            (None, 1..=MAX_PICTURES) => {
                let source = self.crop(&photos, photo_box)?;
                self.write(move |writer, _| writer.enrol(&row, &source))
            }
            _ => bail!(Refusal::Invalid(format!("give either a person, or from 1 to {MAX_PICTURES} photos"))),
        }
    }

    /// Only the crops are kept. Their vectors are made just as a later embedder's will be.
    fn crop(&self, photos: &[PhotoFile], photo_box: Option<PhotoBox>) -> Result<PictureSource> {
        let embedder = &self.site.0.embedder;
        let mut thumbnails = Vec::new();
        for (number, PhotoFile(file)) in (1..).zip(photos) {
            thumbnails.push(embedder.crop_photo(file, photo_box).map_err(|error| match error.downcast_ref() {
                Some(Refusal::Invalid(why)) => Refusal::Invalid(format!("photo {number} cannot be used: {why}")).into(),
                _ => error,
            })?);
        }
        let vectors: Option<Vec<_>> = embedder.embed_thumbnails(&thumbnails)?.into_iter().collect();
        let crops = thumbnails.into_iter().zip(vectors.context("the embedder gave no vector")?).collect();
        Ok(PictureSource::Photos { embedder: embedder.fingerprint()?, crops })
    }

    pub fn remove_watch(&self, id: WatchId) -> Result<()> {
        self.require(Right::Watch)?;
        self.write(move |writer, who| writer.remove_watch(who, id))
    }

    pub fn remove_watch_named(&self, name: &str) -> Result<()> {
        self.require(Right::Watch)?;
        let id = self.read(|reader| reader.watch_named(name))?;
        self.remove_watch(id.ok_or_else(|| Refusal::NotFound(format!("the watchlist has no entry {name:?}")))?)
    }

    fn require_view_of_watchlist(&self) -> Result<(), Refusal> {
        self.require(Right::Watch).or_else(|_| self.require(Right::View))
    }

    /// Oldest first.
    pub fn watches(&self) -> Result<Vec<Watch>> {
        self.require_view_of_watchlist()?;
        self.read(|reader| reader.watches_after(utc_now())?.into_iter().map(|id| queries::watch(reader, id)).collect())
    }

    pub fn watch_picture(&self, picture: u64) -> Result<Thumbnail> {
        self.require_view_of_watchlist()?;
        let found = self.read(|reader| reader.watch_portrait(picture))?;
        let found = found.and_then(|(watch, portrait)| Some((watch, portrait.thumbnail?)));
        let (watch, thumbnail) = found.ok_or_else(|| Refusal::NotFound(format!("there is no picture {picture}")))?;
        self.audit_picture("watch picture", format!("picture {picture}, of entry {}", watch.0))?;
        Ok(thumbnail)
    }

    /// Newest first.
    pub fn alerts(&self, unreviewed_only: bool, limit: usize) -> Result<Vec<Alert>> {
        self.require(Right::View)?;
        self.read(|reader| {
            let rows = reader.alerts(unreviewed_only, checked_limit(limit)?)?;
            rows.into_iter().map(|row| queries::alert(reader, row)).collect()
        })
    }

    /// Confirms or dismisses a track's alert.
    pub fn review_alert(&self, track: TrackId, confirmed: bool) -> Result<Alert> {
        self.require(Right::Edit)?;
        self.write(move |writer, who| writer.review_alert(who, track, confirmed))
    }
}
