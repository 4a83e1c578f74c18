//! User objects.

use cardless_driver::graph::{Graph, UserObject};

use crate::calls::prelude::*;

pub(crate) unsafe fn cuUserObjectCreate(
    out: Out<CUuserObject>,
    data: *mut c_void,
    destructor: CUhostFn,
    count: u32,
    flags: u32,
) -> Result<()> {
    require!(flags == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC.0, "the flags must be CU_USER_OBJECT_NO_DESTRUCTOR_SYNC");
    let destructor = destructor.ok_or_else(|| Error::invalid_value("the destructor is null"))?;
    let data = data.expose_provenance();
    // SAFETY: this is what the program asks for.
    out.give(UserObject::create(count, move || unsafe { destructor(std::ptr::with_exposed_provenance_mut(data)) })?)
}

pub(crate) fn cuUserObjectRetain(object: Arc<UserObject>, count: u32) -> Result<()> {
    object.retain(count)
}

pub(crate) fn cuUserObjectRelease(object: Arc<UserObject>, count: u32) -> Result<()> {
    object.release(count)
}

pub(crate) fn cuGraphRetainUserObject(
    graph: Arc<Graph>,
    object: Arc<UserObject>,
    count: u32,
    flags: u32,
) -> Result<()> {
    check_flags(flags, CU_GRAPH_USER_OBJECT_MOVE.0)?;
    graph.retain_object(&object, count, flags != 0)
}

pub(crate) fn cuGraphReleaseUserObject(graph: Arc<Graph>, object: Arc<UserObject>, count: u32) -> Result<()> {
    graph.release_object(&object, count)
}
