//! NCCL between the threads and processes of one host.
//!
//! Ranks talk over local sockets (`mesh`). Every operation tells its peers what it is, so where the card would hang or
//! compute rubbish, because calls do not match or a rank has gone, the operation fails and names them.

mod communicator;
mod group;
mod mesh;
mod operation;
mod reduce;
mod rendezvous;

use cardless_library::{Class, Library, Statuses};

const SYSTEM_ERROR: Class = Class::Status(2);
const INVALID_USAGE: Class = Class::Status(5);
const REMOTE_ERROR: Class = Class::Status(6);

pub static NCCL: Library = Library {
    name: "NCCL",
    prefix: "nccl",
    rows: include_str!("../../tables/nccl.txt"),
    entries: &[communicator::ENTRIES, group::ENTRIES, operation::ENTRIES, reduce::ENTRIES],
    statuses: Statuses {
        invalid_value: 4,
        bad_handle: 4,
        not_supported: 5,
        execution_failed: 1,
        internal: 3,
        names: &[
            (0, c"no error"),
            (1, c"unhandled cuda error"),
            (2, c"unhandled system error"),
            (3, c"internal error"),
            (4, c"invalid argument"),
            (5, c"invalid usage"),
            (6, c"remote process exited or there was a network error"),
            (7, c"NCCL operation in progress"),
        ],
    },
    synonyms: &[("count", "sendcount recvcount"), ("rank", "myrank"), ("root", "peer")],
    unused: "config shrinkFlags winFlags",
    advice: "collectives, sends and receives on one host are implemented",
};
