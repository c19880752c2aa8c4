//! Principals: finding them by path, and making, changing, moving and deleting them.

use serde::{Deserialize, Serialize};
use serde_json::json;
use smol_str::SmolStr;

use crate::{
    Chain, Error, EventKind, NodeId, Notice, Policy, PrincipalPath, Restraint, Result, Timestamp,
    ledger::{Kind, Record, RecordKey, Tx},
};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Principal {
    pub id: NodeId,
    pub parent: NodeId,
    pub name: SmolStr,
    /// As it was set, without what it inherits.
    pub policy: Policy,
    pub created_at: Timestamp,
    /// A deleted principal stays, so that its history keeps its name. Nothing at or below it can call.
    pub deleted_at: Option<Timestamp>,
    /// Set for a visitor: when it is forgotten, unless it comes back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub forget_at: Option<Timestamp>,
    /// The latest one, which may have ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restraint: Option<Restraint>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pardoned_until: Option<Timestamp>,
}

impl Principal {
    pub fn key_of(id: NodeId) -> RecordKey {
        RecordKey::new(Self::KIND).with_number(id.number())
    }

    fn name_entry(&self) -> Name {
        Name { parent: self.parent, name: self.name.clone(), id: self.id, forget_at: self.forget_at }
    }
}

impl Record for Principal {
    const KIND: Kind = Kind::Principal;
    const NAMES_FIELDS: bool = true;

    fn key(&self) -> RecordKey {
        Self::key_of(self.id)
    }

    fn owner(&self) -> Option<NodeId> {
        self.deleted_at.is_none().then_some(self.parent)
    }

    fn expires_at(&self) -> Option<Timestamp> {
        self.forget_at
    }
}

/// Leads from a name under a parent to the living principal that has it.
#[derive(Serialize, Deserialize)]
pub struct Name {
    pub parent: NodeId,
    pub name: SmolStr,
    pub id: NodeId,
    forget_at: Option<Timestamp>,
}

impl Name {
    pub fn key_of(parent: NodeId, name: &str) -> RecordKey {
        RecordKey::new(Self::KIND).with_number(parent.number()).with_bytes(name)
    }
}

impl Record for Name {
    const KIND: Kind = Kind::Name;

    fn key(&self) -> RecordKey {
        Self::key_of(self.parent, &self.name)
    }

    fn expires_at(&self) -> Option<Timestamp> {
        self.forget_at
    }
}

/// What setting a policy did.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    Created,
    Updated { before: Box<Policy> },
    Unchanged,
}

impl Tx<'_> {
    /// The living child of `parent` called `name`.
    pub fn child_id(&mut self, parent: NodeId, name: &str) -> Result<Option<NodeId>> {
        Ok(self.get::<Name>(&Name::key_of(parent, name))?.map(|entry| entry.id))
    }

    pub fn find_principal(&mut self, path: &PrincipalPath) -> Result<Option<Principal>> {
        let mut id = NodeId::INSTALLATION;
        for name in path.names() {
            let Some(child) = self.child_id(id, name)? else { return Ok(None) };
            id = child;
        }
        self.get(&Principal::key_of(id))
    }

    pub fn principal(&mut self, path: &PrincipalPath) -> Result<Principal> {
        self.find_principal(path)?.ok_or_else(|| Error::NotFound(format!("there is no principal {path}")))
    }

    /// The principal and its ancestors from the top down, deleted or not. Empty for the installation.
    pub fn lineage(&mut self, mut id: NodeId) -> Result<Vec<Principal>> {
        let mut lineage = Vec::new();
        while id != NodeId::INSTALLATION {
            let principal: Principal = self
                .get(&Principal::key_of(id))?
                .ok_or_else(|| Error::NotFound(format!("there is no principal {id}")))?;
            id = principal.parent;
            lineage.push(principal);
        }
        lineage.reverse();
        Ok(lineage)
    }

    /// `None` if the principal or one above it is deleted.
    pub fn chain(&mut self, id: NodeId) -> Result<Option<Chain>> {
        let lineage = self.lineage(id)?;
        if lineage.iter().any(|principal| principal.deleted_at.is_some()) {
            return Ok(None);
        }
        let top = Chain::installation(self.installation()?.policy, self.generation());
        Ok(Some(
            lineage.into_iter().fold(top, |chain, child| {
                chain.descend(child.id, &child.name, child.policy).restrained(child.restraint)
            }),
        ))
    }

    pub fn chain_at(&mut self, path: &PrincipalPath) -> Result<Chain> {
        let id = self.principal(path)?.id;
        Ok(self.chain(id)?.expect("names lead to living principals only"))
    }

    /// Replaces a principal's policy, and makes the principal if its parent exists.
    pub fn set_policy(&mut self, path: &PrincipalPath, policy: Policy) -> Result<Change> {
        policy.validate()?;
        if policy.partner.is_some() && path.parent().is_some() {
            return Err(Error::Invalid("partner: only a top-level principal can be a partner".into()));
        }
        let is_surface = policy.surface.is_some();
        let Some(principal) = self.find_principal(path)? else {
            let parent = self.parent_for_new(path)?;
            let notice = Notice::audit("create_principal", format!("Created {path}"), json!({ "after": policy }));
            let id = self.add_child(parent, path.name(), policy);
            self.raise(notice.about(id, path));
            if is_surface {
                self.list_surface(id)?;
            }
            return Ok(Change::Created);
        };
        if principal.policy == policy {
            return Ok(Change::Unchanged);
        }
        if policy.frozen == Some(true) && principal.policy.frozen != Some(true) {
            let message = format!("An operator froze {path}: every call of it, and of all below it, is refused");
            self.raise(Notice::new(EventKind::Freeze, message, json!({})).about(principal.id, path));
        }
        let details = json!({ "before": principal.policy, "after": policy });
        self.raise(
            Notice::audit("set_policy", format!("Changed the policy of {path}"), details).about(principal.id, path),
        );
        self.put(&Principal { policy, ..principal.clone() });
        if is_surface {
            self.list_surface(principal.id)?;
        }
        self.outdate_chains();
        Ok(Change::Updated { before: Box::new(principal.policy) })
    }

    /// Renames or moves a principal with all below it. Its past spend stays with the ancestors that it had then.
    pub fn move_principal(&mut self, from: &PrincipalPath, to: &PrincipalPath) -> Result<()> {
        let principal = self.principal(from)?;
        if self.find_principal(to)?.is_some() {
            return Err(Error::Conflict(format!("{to} exists already")));
        }
        let parent = self.parent_for_new(to)?;
        if self.lineage(parent)?.iter().any(|ancestor| ancestor.id == principal.id) {
            return Err(Error::Invalid(format!("{from} cannot move below itself")));
        }
        if principal.policy.partner.is_some() && parent != NodeId::INSTALLATION {
            return Err(Error::Invalid(format!("{from} is a partner, and so stays at the top level")));
        }
        self.remove(principal.name_entry().key());
        let moved = Principal { parent, name: to.name().into(), ..principal };
        self.put(&moved.name_entry());
        self.put(&moved);
        self.note_child(parent);
        let notice =
            Notice::audit("move_principal", format!("Moved {from} to {to}"), json!({ "from": from, "to": to }));
        self.raise(notice.about(moved.id, to));
        self.outdate_chains();
        Ok(())
    }

    /// Ends a principal, all below it, and their keys. Calls in flight still settle, and history stays.
    pub fn delete_principal(&mut self, path: &PrincipalPath) -> Result<()> {
        let principal = self.principal(path)?;
        let notice =
            Notice::audit("delete_principal", format!("Deleted {path}"), json!({ "before": principal.policy }));
        self.raise(notice.about(principal.id, path));
        self.remove(principal.name_entry().key());
        self.put(&Principal { deleted_at: Some(self.now()), ..principal });
        self.outdate_chains();
        Ok(())
    }

    /// Adds a child under a name that is free.
    pub fn add_child(&mut self, parent: NodeId, name: &str, policy: Policy) -> NodeId {
        let id = self.new_id();
        self.add_child_as(id, parent, name, policy);
        id
    }

    pub(crate) fn add_child_as(&mut self, id: NodeId, parent: NodeId, name: &str, policy: Policy) {
        let (name, created_at) = (name.into(), self.now());
        let principal = Principal {
            id,
            parent,
            name,
            policy,
            created_at,
            deleted_at: None,
            forget_at: None,
            restraint: None,
            pardoned_until: None,
        };
        self.put(&principal.name_entry());
        self.put(&principal);
        self.note_child(parent);
        self.open_account(id);
    }

    /// Makes the principal one that is forgotten at `time`, with its name and its account. Its receipts stay.
    pub(crate) fn keep_principal(&mut self, id: NodeId, time: Timestamp) -> Result<()> {
        if let Some(principal) = self.get::<Principal>(&Principal::key_of(id))? {
            let principal = Principal { forget_at: Some(time), ..principal };
            self.put(&principal.name_entry());
            self.put(&principal);
        }
        self.keep_account(id, time)
    }

    fn parent_for_new(&mut self, path: &PrincipalPath) -> Result<NodeId> {
        if path.is_minted() {
            return Err(Error::Invalid(format!(
                "{path} does not exist, and only callers make names that start with ~"
            )));
        }
        let Some(parent) = path.parent() else { return Ok(NodeId::INSTALLATION) };
        let missing = || Error::NotFound(format!("there is no principal {parent}; create it before {path}"));
        Ok(self.find_principal(&parent)?.ok_or_else(missing)?.id)
    }
}
