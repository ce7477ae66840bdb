//! Goes through every page of a search of the journal.

use std::collections::BTreeSet;

use fitstore_core::error::Result;

use super::calls::call;
use super::connection::StoreConnection;
use crate::grpc::pb;

/// What a search could not look at.
#[derive(Default)]
pub(super) struct Unsearched {
    pub damage: BTreeSet<String>,
    pub losses: BTreeSet<String>,
}

pub(super) fn for_each_page(
    connection: &StoreConnection,
    mut request: pb::ListRecordsRequest,
    mut each: impl FnMut(&[pb::Record]) -> Result<()>,
) -> Result<Unsearched> {
    let mut unsearched = Unsearched::default();
    request.page_size = 10_000;
    loop {
        let page = call(connection.client.audit().list_records(request.clone()))?;
        each(&page.records)?;
        unsearched.damage.extend(page.damage);
        unsearched.losses.extend(page.losses);
        if page.next_page_token.is_empty() {
            return Ok(unsearched);
        }
        request.page_token = page.next_page_token;
    }
}
