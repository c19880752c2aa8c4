//! The routes, one module for each thing that they act on.
//!
//! Nothing is routed below `/admin/principals/{path}`, so no principal's name can collide with a route.

mod adopt;
mod anomalies;
mod calls;
mod downloads;
mod estimate;
mod events;
mod exposure;
mod glance;
mod installation;
mod keys;
mod overruns;
mod policies;
mod policy_edit;
mod principals;
mod raises;
mod recommend;
mod reconcile;
mod replay;
mod store;
mod tasks;
mod upstreams;
mod usage;
mod view;

use std::sync::Arc;

use utoipa_axum::{router::OpenApiRouter, routes};

use crate::Admin;

pub fn all() -> OpenApiRouter<Arc<Admin>> {
    OpenApiRouter::new()
        .routes(routes!(principals::list_principals))
        .routes(routes!(
            principals::get_principal,
            principals::put_principal,
            principals::patch_principal,
            principals::delete_principal
        ))
        .routes(routes!(principals::move_principal))
        .routes(routes!(raises::raise_limit))
        .routes(routes!(glance::list_branches))
        .routes(routes!(glance::list_fullest_limits))
        .merge(crate::auth::routes())
        .routes(routes!(policies::export_policies, policies::apply_policies))
        .routes(routes!(installation::get_installation))
        .routes(routes!(installation::list_fields, installation::allow_field, installation::refuse_field))
        .routes(routes!(upstreams::check_upstreams))
        .routes(routes!(store::get_store))
        .routes(routes!(store::accept_rollback))
        .routes(routes!(keys::create_key, keys::list_keys))
        .routes(routes!(keys::revoke_key))
        .routes(routes!(tasks::list_tasks, tasks::mint_task))
        .routes(routes!(tasks::get_task))
        .routes(routes!(tasks::get_task_tree))
        .routes(routes!(tasks::close_task))
        .routes(routes!(tasks::cancel_task))
        .routes(routes!(calls::list_calls))
        .routes(routes!(calls::get_call))
        .routes(routes!(calls::correct_call))
        .routes(routes!(estimate::estimate_call))
        .routes(routes!(overruns::list_overruns, overruns::clear_overruns))
        .routes(routes!(anomalies::get_baseline))
        .routes(routes!(anomalies::lift_restraint))
        .routes(routes!(recommend::recommend))
        .routes(routes!(adopt::apply_recommendations))
        .routes(routes!(replay::replay))
        .routes(routes!(exposure::list_exposure))
        .routes(routes!(usage::get_usage))
        .routes(routes!(downloads::download_calls))
        .routes(routes!(downloads::download_usage))
        .routes(routes!(reconcile::reconcile))
        .routes(routes!(events::list_events))
}
