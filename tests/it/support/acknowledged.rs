use std::collections::{BTreeMap, BTreeSet};

use fitstore::grpc::{Client, pb};
use serde_json::json;

use super::*;

/// What a server has said that it did.
#[derive(Debug, Default)]
pub struct Acknowledged {
    pub versions: BTreeMap<u64, String>,
    /// The time of each alias move, and its version.
    pub moves: Vec<(prost_types::Timestamp, Option<u64>)>,
    pub requests: BTreeSet<String>,
}

pub fn unique_fit(number: u64) -> pb::FitRequest {
    // Every second fit is large enough to need a file of its own.
    let keys = (0..2 + number % 2 * 600).map(|key| format!("{number}-{key}"));
    fit_request("p", &step(json!({"kind": "frequency", "columns": ["city"]})), plain([strings("city", keys)]))
}

impl Acknowledged {
    /// Fits, moves an alias and transforms, all at once, each until it fails or has done so `most` times.
    pub async fn work(&mut self, client: &Client, round: u64, most: u64) {
        let fits = async {
            for number in round * most..(round + 1) * most {
                let Ok(version) = fit_remotely(client, unique_fit(number)).await else { break };
                assert!(
                    self.versions
                        .insert(version.version, version.digest.clone())
                        .is_none_or(|known| known == version.digest)
                );
            }
        };
        let moves = async {
            for number in 0..most {
                let request = pb::SetAliasRequest {
                    pipeline: "p".into(),
                    alias: "prod".into(),
                    version: ["latest", "1"][number as usize % 2].into(),
                    force: false,
                };
                let Ok(reply) = client.registry().set_alias(request).await else { break };
                self.moves.extend(reply.into_inner().r#move.map(|moved| (moved.time.unwrap(), moved.version)));
            }
        };
        let transforms = async {
            for _ in 0..most {
                let Ok(reply) = transform(client, request("p@1", customer())).await else { break };
                self.requests.insert(reply.receipt.unwrap().request_id);
            }
        };
        tokio::join!(fits, moves, transforms);
    }

    pub async fn assert_kept(&self, client: &Client) {
        let versions = client
            .registry()
            .list_versions(pb::ListVersionsRequest { pipeline: "p".into(), ..Default::default() })
            .await
            .unwrap()
            .into_inner()
            .versions;
        let versions: BTreeMap<u64, String> =
            versions.into_iter().map(|version| (version.version, version.digest)).collect();
        assert!(
            self.versions.iter().all(|(number, digest)| versions.get(number) == Some(digest)),
            "a version was lost"
        );
        let history = pb::ListAliasMovesRequest { pipeline: "p".into(), alias: "prod".into(), at: None };
        let moves =
            client.registry().list_alias_moves(history).await.map(|reply| reply.into_inner().moves).unwrap_or_default();
        let moves: std::collections::HashSet<_> =
            moves.into_iter().map(|moved| (moved.time.unwrap(), moved.version)).collect();
        assert!(self.moves.iter().all(|moved| moves.contains(moved)), "a move was lost");
        let requests: BTreeSet<String> =
            all_records(client, Default::default()).await.into_iter().map(|record| record.request_id).collect();
        assert!(self.requests.is_subset(&requests), "a record was lost");
        assert_eq!(client.registry().check(pb::CheckRequest {}).await.unwrap().into_inner().problems, [""; 0]);
    }
}

pub async fn start_with_a_fit(sandbox: &Sandbox, store: &str) -> (Served, Client) {
    let server = sandbox.serve(&format!("--store {store}"));
    let client = server.client().await;
    fit_remotely(&client, unique_fit(u64::MAX)).await.unwrap();
    (server, client)
}
