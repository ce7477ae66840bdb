//! One budget for all heavy work: who waits, who is refused, and what each holds. These look at
//! the accounting; resident memory is for the benchmarks.

mod pool;
mod process;
mod server;
mod spilling;
mod work;
