//! Turns `[alerts]` into the receivers of events.

use outlay_admin::{Channel, Receiver};
use outlay_core::{EventKind, PrincipalPath};
use outlay_gateway::SecureUrl;
use serde::Deserialize;
use toml::Spanned;

use super::{Mistake, file::Tables};
use crate::admin_access::variable;

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Format {
    #[default]
    Webhook,
    Slack,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Table {
    #[serde(default)]
    format: Format,
    url: Option<SecureUrl>,
    url_env: Option<Spanned<String>>,
    secret_env: Option<Spanned<String>>,
    dashboard_url: Option<SecureUrl>,
    events: Option<Vec<EventKind>>,
    principal: Option<PrincipalPath>,
}

impl Table {
    /// The variables that hold its secrets.
    pub fn variables(&self) -> impl Iterator<Item = String> {
        self.url_env.iter().chain(&self.secret_env).map(|name| name.get_ref().trim().into())
    }
}

pub fn receivers(tables: &Tables<Table>) -> Result<Vec<Receiver>, Mistake> {
    tables.iter().map(|(name, table)| receiver(name, table)).collect()
}

fn receiver(name: &Spanned<String>, table: &Table) -> Result<Receiver, Mistake> {
    let url = match (&table.url, &table.url_env) {
        (Some(url), None) => url.clone(),
        (None, Some(name)) => SecureUrl::try_from(read(name)?).map_err(|_| {
            Mistake::new(name.span(), "this variable holds no secure URL", "use https://, or http:// on localhost")
        })?,
        _ => return Err(Mistake::new(name.span(), "a receiver has one address", "set either url or url_env")),
    };
    let remedy = "set secret_env to a variable that holds what `echo whsec_$(openssl rand -base64 32)` prints";
    let channel = match (table.format, &table.secret_env) {
        (Format::Slack, None) => Channel::Slack { dashboard: table.dashboard_url.clone() },
        (Format::Slack, Some(secret)) => {
            return Err(Mistake::new(secret.span(), "Slack checks no signature", "remove this"));
        }
        (Format::Webhook, _) if table.dashboard_url.is_some() => {
            return Err(Mistake::new(name.span(), "only Slack's messages have links", "remove dashboard_url"));
        }
        (Format::Webhook, None) => return Err(Mistake::new(name.span(), "a webhook is signed with a secret", remedy)),
        (Format::Webhook, Some(secret)) => Channel::Webhook(Box::new(
            read(secret)?
                .parse()
                .map_err(|fault| Mistake::new(secret.span(), format!("the secret {fault}"), remedy))?,
        )),
    };
    Ok(Receiver {
        name: name.get_ref().clone(),
        url,
        channel,
        kinds: table.events.clone(),
        principal: table.principal.clone(),
    })
}

fn read(name: &Spanned<String>) -> Result<String, Mistake> {
    let remedy = "give the name of a variable, and set it where Outlay starts";
    variable(name.get_ref().trim()).ok_or_else(|| Mistake::new(name.span(), "this variable is not set", remedy))
}
