use fitstore::grpc::{Client, pb};
use serde_json::Value;
use tonic::Status;
use tonic_types::StatusExt;

pub fn doubles(name: &str, values: impl IntoIterator<Item = f64>) -> pb::Column {
    pb::Column { name: name.into(), doubles: values.into_iter().collect(), ..Default::default() }
}

pub fn strings<T: AsRef<str>>(name: &str, values: impl IntoIterator<Item = T>) -> pb::Column {
    pb::Column { name: name.into(), strings: values.into_iter().collect(), ..Default::default() }
}

pub fn plain(columns: impl IntoIterator<Item = pb::Column>) -> pb::Batch {
    pb::Batch { columns: columns.into_iter().collect(), ..Default::default() }
}

/// One row for the sample's pipeline.
pub fn customer() -> pb::Batch {
    let numbers = [doubles("age", [41.0]), doubles("months", [3.0]), doubles("spend", [29.5])];
    plain(numbers.into_iter().chain([
        strings("plan", ["plus"]),
        strings("city", ["Oslo"]),
        strings("customer", ["c1"]),
    ]))
}

pub fn request(reference: &str, batch: pb::Batch) -> pb::TransformRequest {
    pb::TransformRequest { reference: reference.into(), batch: Some(batch), ..Default::default() }
}

pub async fn transform(client: &Client, request: pb::TransformRequest) -> Result<pb::TransformResponse, Status> {
    Ok(client.transform().transform(request).await?.into_inner())
}

/// The plain features of `batch`.
pub async fn values(client: &Client, reference: &str, batch: pb::Batch) -> Vec<f64> {
    transform(client, request(reference, batch)).await.unwrap().features.unwrap().values
}

pub fn fit_request(pipeline: &str, spec: &Value, batch: pb::Batch) -> pb::FitRequest {
    pb::FitRequest { pipeline: pipeline.into(), spec_text: spec.to_string(), batch: Some(batch), ..Default::default() }
}

/// Every reply to a fit.
pub async fn fit_replies(client: &Client, requests: Vec<pb::FitRequest>) -> Result<Vec<pb::FitResponse>, Status> {
    let mut stream = client.fit().fit(tokio_stream::iter(requests)).await?.into_inner();
    let mut replies = Vec::new();
    while let Some(reply) = stream.message().await? {
        replies.push(reply);
    }
    Ok(replies)
}

pub async fn fit_remotely(client: &Client, request: pb::FitRequest) -> Result<pb::Version, Status> {
    Ok(fit_replies(client, vec![request]).await?.pop().unwrap().version.unwrap())
}

pub async fn set_alias(client: &Client, pipeline: &str, alias: &str, version: u64) -> Result<(), Status> {
    let request = pb::SetAliasRequest {
        pipeline: pipeline.into(),
        alias: alias.into(),
        version: version.to_string(),
        force: false,
    };
    client.registry().set_alias(request).await.map(drop)
}

/// Every journal record, page by page.
pub async fn all_records(client: &Client, mut request: pb::ListRecordsRequest) -> Vec<pb::Record> {
    let mut records = Vec::new();
    loop {
        let page = client.audit().list_records(request.clone()).await.unwrap().into_inner();
        records.extend(page.records);
        if page.next_page_token.is_empty() {
            return records;
        }
        request.page_token = page.next_page_token;
    }
}

/// A status's code and stable reason, such as `NotFound NO_DEFAULT_ALIAS`.
pub fn kind_of(status: &Status) -> String {
    format!("{:?} {}", status.code(), status.get_details_error_info().map(|info| info.reason).unwrap_or_default())
}
