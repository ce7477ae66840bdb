//! The commands, a file each. Results go to standard output; logs, notes and progress go to standard error.

mod alias;
mod audit;
mod backlog;
mod backup;
mod check;
mod delete;
mod diff;
mod drift;
mod explain;
mod export;
mod fit;
mod health;
mod import;
mod init;
mod list;
mod misses;
mod observe;
mod report;
mod resmooth;
mod serve;
mod show;
mod table;
mod transform;
mod verify;
mod worker;

mod calls;
mod connection;
mod dispatch;
mod ending;
mod input;
mod messages;
mod output;
mod pages;
mod phrase;
mod print;
mod progress;
mod update;
mod values;

pub use dispatch::run;
