//! Principals.

use axum::{Json, extract::State};
use outlay_core::{
    Error, Policy, PrincipalPath,
    directory::{LatestChild, Name},
};
use outlay_store::Books;
use serde_json::Value;

use super::{
    policy_edit::{Edit, edit},
    view::{view, view_unless_gone},
};
use crate::{
    Shared,
    error::Reply,
    extract::{Body, Named, NoQuery, Query},
    tree::Walk,
    wire::{DeleteQuery, Deleted, EditQuery, Move, Page, PrincipalView, PrincipalsQuery},
};

/// Show a principal's policy, and how full its limits are
#[utoipa::path(
    get, path = "/admin/principals/{*path}", tag = "principals", params(("path" = PrincipalPath, Path)),
    responses((status = OK, body = PrincipalView))
)]
pub async fn get_principal(
    State(admin): Shared,
    Named(path): Named<PrincipalPath>,
    _: NoQuery,
) -> Reply<PrincipalView> {
    Ok(Json(admin.store.transact(move |tx| view(tx, Some(&path))).await?))
}

/// Make a principal, or replace its policy
///
/// The parent must exist. What a GET returned can be sent back: the fields that it adds are ignored.
#[utoipa::path(
    put, path = "/admin/principals/{*path}", tag = "principals", params(("path" = PrincipalPath, Path), EditQuery),
    request_body = Policy, responses((status = OK, body = PrincipalView))
)]
pub async fn put_principal(
    State(admin): Shared,
    Named(path): Named<PrincipalPath>,
    Query(query): Query<EditQuery>,
    Body(policy): Body<Value>,
) -> Reply<PrincipalView> {
    edit(&admin, path, Edit::Replace, query, policy).await
}

/// Change the given fields of a policy
///
/// A JSON Merge Patch: null unsets a field, `each_child` is merged, and a list is replaced whole.
#[utoipa::path(
    patch, path = "/admin/principals/{*path}", tag = "principals", params(("path" = PrincipalPath, Path), EditQuery),
    request_body = Policy, responses((status = OK, body = PrincipalView))
)]
pub async fn patch_principal(
    State(admin): Shared,
    Named(path): Named<PrincipalPath>,
    Query(query): Query<EditQuery>,
    Body(patch): Body<Value>,
) -> Reply<PrincipalView> {
    edit(&admin, path, Edit::Merge, query, patch).await
}

/// List principals, each before its children
#[utoipa::path(
    get, path = "/admin/principals", tag = "principals", params(PrincipalsQuery),
    responses((status = OK, body = Page<PrincipalView>))
)]
pub async fn list_principals(State(admin): Shared, Query(query): Query<PrincipalsQuery>) -> Reply<Page<PrincipalView>> {
    let (root, size) = (admin.node(query.under.as_ref()).await?, query.limit.unwrap_or_default());
    let found = admin.store.read(move |books| {
        let walk = Walk::below(books, root, query.under).down_to(query.depth.unwrap_or(usize::MAX));
        walk.after(query.after.as_ref())?.take(size.and_one()).collect()
    });
    let Page { items, next } = Page::of(found.await?, size, |(_, path)| path.to_string());
    let views = admin.look_up_each(items, |tx, (_, path)| view_unless_gone(tx, Some(&path)));
    Ok(Json(Page { items: views.await?, next }))
}

/// Delete a principal
///
/// Its keys stop working. Calls in flight still settle, and receipts stay.
#[utoipa::path(
    delete, path = "/admin/principals/{*path}", tag = "principals", params(("path" = PrincipalPath, Path), DeleteQuery),
    responses((status = OK, body = Deleted))
)]
pub async fn delete_principal(
    State(admin): Shared,
    Named(path): Named<PrincipalPath>,
    Query(DeleteQuery { recursive }): Query<DeleteQuery>,
) -> Reply<Deleted> {
    let deleted = Deleted { deleted: path.clone() };
    if recursive {
        return Ok(Json(admin.store.transact(move |tx| tx.delete_principal(&path).map(|()| deleted)).await?));
    }
    let node = admin.node(Some(&path)).await?;
    let look = move |books: &Books| Ok((books.get(&LatestChild::key_of(node))?, books.children(node, "", 1)?.pop()));
    let (seen, child) = admin.store.read(look).await?;
    if let Some(Name { name, .. }) = child {
        let problem = format!("{path} has children, such as {path}/{name}; set `recursive` to delete them too");
        return Err(Error::Conflict(problem).into());
    }
    Ok(Json(admin.store.transact(move |tx| tx.delete_childless(&path, node, seen.as_ref()).map(|()| deleted)).await?))
}

/// Rename or move a principal
///
/// It keeps its children, keys and spend. What it has spent stays counted against its former ancestors.
#[utoipa::path(
    post, path = "/admin/moves", tag = "principals", request_body = Move,
    responses((status = OK, body = PrincipalView))
)]
pub async fn move_principal(
    State(admin): Shared,
    _: NoQuery,
    Body(Move { from, to }): Body<Move>,
) -> Reply<PrincipalView> {
    if to.names().count() > from.names().count() {
        // A path that grew too deep could no longer be named in a request.
        let (node, to) = (admin.node(Some(&from)).await?, Some(to.clone()));
        let check = |found: Result<(_, PrincipalPath), _>| found?.1.as_str().parse::<PrincipalPath>().map(drop);
        admin.store.read(move |books| Walk::below(books, node, to).try_for_each(check)).await?;
    }
    Ok(Json(admin.store.transact(move |tx| tx.move_principal(&from, &to).and_then(|()| view(tx, Some(&to)))).await?))
}
