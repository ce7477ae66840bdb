//! Times calls to servers on loopback. Every loop is bounded in count or time.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow_array::RecordBatch;

use crate::callers::{Request, Side};
use crate::{Result, quantile, slices};

fn requests(data: &RecordBatch, rows: usize, side: &Side) -> Result<Vec<Request>> {
    slices(data, rows, 4096).iter().map(|batch| side.request(batch)).collect()
}

pub async fn latency(data: &RecordBatch, rows: usize, sides: &[Side]) -> Result<BTreeMap<String, f64>> {
    const ROUNDS: usize = 20;
    let mut all = Vec::new();
    let mut expected = None;
    for side in sides {
        let mut caller = side.connect().await?;
        let requests = requests(data, rows, side)?;
        let matrix = caller.call(requests[0].clone()).await?.matrix()?;
        let expected: &Vec<f64> = expected.get_or_insert_with(|| matrix.clone());
        let agrees = matrix.len() == expected.len()
            && matrix.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-9 || a.to_bits() == b.to_bits());
        if !agrees && side.form != "echo" {
            return Err(format!("{} disagrees with {}", side.form, sides[0].form).into());
        }
        all.push((caller, requests.into_iter().cycle(), Vec::new()));
    }
    for _ in 0..ROUNDS {
        for (caller, requests, times) in &mut all {
            for request in requests.take(if rows < 1000 { 200 } else { 50 }) {
                let start = Instant::now();
                caller.call(request).await?;
                times.push(start.elapsed().as_secs_f64() * 1e6);
            }
        }
    }
    Ok(sides.iter().zip(all).map(|(side, (_, _, times))| (side.form.clone(), quantile(times, 0.5))).collect())
}

pub async fn throughput(data: &RecordBatch, side: &Side) -> Result<f64> {
    const LENGTH: Duration = Duration::from_secs(2);
    let requests = Arc::new(requests(data, 1, side)?);
    let caller = side.connect().await?;
    let mut callers = Vec::new();
    let start = Instant::now();
    for place in 0..16 {
        let requests = requests.clone();
        let mut caller = caller.clone();
        callers.push(tokio::spawn(async move {
            let mut calls = 0;
            while start.elapsed() < LENGTH {
                caller.call(requests[(place * 256 + calls) % requests.len()].clone()).await?;
                calls += 1;
            }
            Result::Ok(calls)
        }));
    }
    let mut calls = 0;
    for caller in callers {
        calls += caller.await??;
    }
    Ok(calls as f64 / start.elapsed().as_secs_f64())
}

pub async fn tail(data: &RecordBatch, side: &Side) -> Result<f64> {
    let requests = requests(data, 1, side)?;
    let mut caller = side.connect().await?;
    let mut times = Vec::new();
    let start = Instant::now();
    for (request, due) in requests.into_iter().zip((1..).map(|at| start + Duration::from_millis(at))) {
        // A call that the one before held up has waited since it was due.
        let sent = match due.checked_duration_since(Instant::now()) {
            Some(early) => {
                std::thread::sleep(early);
                Instant::now()
            }
            None => due,
        };
        caller.call(request).await?;
        times.push(sent.elapsed().as_secs_f64() * 1e6);
    }
    Ok(quantile(times, 0.99))
}

pub async fn first(data: &RecordBatch, side: &Side) -> Result<f64> {
    let request = side.request(&data.slice(0, 1))?;
    let start = Instant::now();
    side.connect().await?.call(request).await?;
    Ok(start.elapsed().as_secs_f64())
}
