//! A follower's way to its hub, with credentials that can be renewed.

use fitstore_core::error::Result;
use tokio::runtime::Handle;

use super::reload::{Reloadable, Reloader};
use super::validity::Validity;
use crate::files::token_file::check_token;
use crate::grpc::{Client, CredentialFiles};

/// A way to a TCP address that connects when it is first used, and again after any failure.
pub struct Link {
    client: Client,
    /// That of its own certificate.
    pub(super) validity: Option<Validity>,
}

impl Link {
    /// A link with the credentials in `files`, which `reloader` replaces whenever they change.
    /// Calls in progress keep their connection.
    pub fn load(address: &str, files: CredentialFiles, reloader: &Reloader) -> Result<Reloadable<Self>> {
        let address = address.to_owned();
        let runtime = Handle::current();
        reloader.load(&files.clone().paths(), move |texts, in_use: Option<&Self>| {
            let credentials = files.parse(texts)?;
            let validity = files.certificate.as_deref().map(|path| Validity::of(path, texts)).transpose()?;
            if let Some(in_use) = in_use {
                let mut token = credentials.token.iter().zip(&files.token);
                token.try_for_each(|(token, path)| check_token(token, path))?;
                let mut certificate = validity.iter().zip(&files.certificate);
                certificate.try_for_each(|(validity, path)| validity.check_renewal(in_use.validity, path))?;
            }
            let _runtime = runtime.enter();
            Ok(Self { client: Client::connect_lazily(&address, &credentials)?, validity })
        })
    }

    /// A client that makes each call through `link` as it then is.
    pub(super) fn client(link: Reloadable<Self>) -> Client {
        Client::through(move || link.current().client.clone())
    }
}
