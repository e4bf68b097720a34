//! Several ways of searching one benchmark, side by side.

use super::protocol::Protocol;
use super::retrieval::Retrieval;
use serde::{Serialize, Serializer};
use std::collections::BTreeMap;
use std::fmt;

pub struct ResultsTable {
    pub protocol: Protocol,
    /// Never empty. The first is the headline.
    pub rows: Vec<(&'static str, Retrieval)>,
}

impl fmt::Display for ResultsTable {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let title = format!("{:?}", self.protocol).to_lowercase();
        write!(out, "{title:<26} rank-1  rank-5 rank-10     mAP  queries  trials")?;
        for (name, Retrieval { queries, trials, rank_1, rank_5, rank_10, map, .. }) in &self.rows {
            let name = name.replace('_', " ");
            write!(out, "\n{name:<25} {rank_1:7.1} {rank_5:7.1} {rank_10:7.1} {map:7.1} {queries:8} {trials:7}")?;
        }
        Ok(())
    }
}

/// The headline's figures are at the top level, and each other row is under its name.
impl Serialize for ResultsTable {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Form<'a> {
            protocol: Protocol,
            #[serde(flatten)]
            headline: &'a Retrieval,
            #[serde(flatten)]
            others: BTreeMap<&'a str, &'a Retrieval>,
        }
        let others = self.rows[1..].iter().map(|(name, row)| (*name, row)).collect();
        Form { protocol: self.protocol, headline: &self.rows[0].1, others }.serialize(serializer)
    }
}
