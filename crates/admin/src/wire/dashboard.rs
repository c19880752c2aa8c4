//! Sessions, and the views that the dashboard is drawn from.

use outlay_core::{Policy, PrincipalPath, Usd};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{LimitView, PageSize, PrincipalView};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Admin,
    ReadOnly,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Session {
    pub role: Role,
    /// Given once, at sign-in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub csrf_token: Option<String>,
}

#[derive(Debug, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct BranchesQuery {
    /// The top-level principals by default.
    pub under: Option<PrincipalPath>,
    /// Only names that start with this.
    #[serde(default)]
    pub prefix: String,
    /// A name.
    pub after: Option<String>,
    #[param(value_type = Option<usize>)]
    pub limit: Option<PageSize>,
}

/// A row of the tree. Its figures cover the principal and all below it, whether or not it has limits.
#[derive(Debug, Serialize, ToSchema)]
pub struct Branch {
    pub principal: PrincipalView,
    pub has_children: bool,
    /// In the last 24 hours.
    pub spent_usd: Usd,
    pub held_usd: Usd,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct FullestLimits {
    /// The fullest first.
    pub items: Vec<FullLimit>,
    /// False where there are too many principals to look at all. The highest and the lately active were looked at.
    pub is_complete: bool,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct FullLimit {
    /// Null for the installation.
    pub principal: Option<PrincipalPath>,
    pub limit: LimitView,
    /// The part that is spent or held.
    pub percent: u64,
}

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Adoptions {
    pub items: Vec<Adoption>,
}

/// These three fields of a recommendation, as they were read.
#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Adoption {
    pub principal: PrincipalPath,
    pub basis: String,
    pub policy: Policy,
}
