//! Every test that crosses modules. They share one binary, which links once.
//!
//! Ignored tests say why in their names: `with_tools` need a program, `with_root` mount a disk
//! image or act as another user, `with_release` build the released commit, and `long` take minutes.
//! `docs/development.md` shows how to run them.

mod support;

mod spec;

mod drift;
mod resmooth;

mod journal;
mod registry;

mod api;
mod audit;
mod columnar;
mod commands;
mod derived;
mod files;
mod inference;
mod init;
mod layouts;
mod learned_tables;
mod messages;
mod report;
mod server;
mod workbooks;

mod access;
mod damage;
mod deploy;
mod disks;
mod faults;
mod fleet;
mod formats;
mod fuzz;
mod health;
mod limits;
mod memory;
mod observability;
mod peers;
mod reload;
mod restore;
mod soak;
mod stores;
mod updates;
mod upgrade;

mod docs;
mod real_data;
