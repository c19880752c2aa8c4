//! The real writer and archiver on real databases. A scratch PostgreSQL cluster runs for as long as these tests do.

mod client;
mod contract;
mod embedded;
mod faulty;
mod place;
mod replicas;
mod rollback;
mod usage;
