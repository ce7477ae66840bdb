//! Sustained load, while fits run and an alias flips.

use std::time::{Duration, Instant};

use serde_json::json;

use crate::support::*;

#[tokio::test]
#[ignore = "takes ten minutes"]
async fn long_soak() {
    const LENGTH: Duration = Duration::from_secs(600);
    let sandbox = Sandbox::with_churn();
    sandbox.refit_churn();
    let server = sandbox.serve("--retain-size 256MiB");
    let client = server.client().await;
    let start = Instant::now();
    let expected = [values(&client, "churn@1", customer()).await, values(&client, "churn@2", customer()).await];

    let mut callers = Vec::new();
    for _ in 0..64 {
        let client = server.client().await;
        let expected = expected.clone();
        callers.push(tokio::spawn(async move {
            let mut calls = 0u64;
            while start.elapsed() < LENGTH {
                let reply = transform(&client, request("churn@prod", customer())).await.unwrap();
                assert_eq!(reply.features.unwrap().values, expected[reply.receipt.unwrap().version as usize - 1]);
                calls += 1;
            }
            calls
        }));
    }
    let spec = step(json!({"kind": "frequency", "columns": ["c"]}));
    let mut memory = Vec::new();
    for round in (0..).take_while(|_| start.elapsed() < LENGTH) {
        set_alias(&client, "churn", "prod", 1 + round % 2).await.unwrap();
        // Ten fits in turn: each is computed again, and the cache of versions stops growing.
        let keys = (0..50_000).map(|row| (row % (1000 + round % 10)) as f64);
        fit_remotely(&client, fit_request("other", &spec, plain([doubles("c", keys)]))).await.unwrap();
        memory.push(server.resident_mebibytes());
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
    let mut calls = 0;
    for caller in callers {
        calls += caller.await.unwrap();
    }
    let by_tenth: Vec<u64> =
        memory.chunks(memory.len().div_ceil(10)).map(|part| part.iter().sum::<u64>() / part.len() as u64).collect();
    println!("{calls} requests and {} flips and fits; mean resident MiB in each tenth: {by_tenth:?}", memory.len());
    assert!(by_tenth[9] <= by_tenth[1] + by_tenth[1] / 5 + 8);
}
