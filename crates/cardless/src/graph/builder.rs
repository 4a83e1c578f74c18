//! Building a graph node by node, and checking that its memory is used only while it is allocated, and without races.
//!
//! A node's dependencies are given when it is added and never change, so each rule is checked as early as it can break.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::hazards::{Bytes, Hazards};
use super::uses::Uses;
use super::{GraphId, Template};
use crate::memory::{Fill, Region, Transfer};
use crate::resource::{Kind, Resource};
use crate::sys::*;
use crate::usage::Access;
use crate::{
    Arguments, Buffer, Context, Device, Driver, ErrorKind, Graph, Kernel, LaunchConfig, Pod, Result, View, ViewMut,
};

/// A node of a graph under construction, for later nodes to depend on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    graph: GraphId,
    index: usize,
}

impl Node {
    /// How many nodes were added before it. Errors name nodes by this.
    pub fn index(self) -> usize {
        self.index
    }
}

/// The memory of an allocation node, which only nodes ordered between it and its free node may use.
#[derive(Debug)]
pub struct GraphBuffer<T>(Buffer<T>);

impl<T: Pod> GraphBuffer<T> {
    /// The address that it has in every launch.
    pub fn as_raw(&self) -> CUdeviceptr {
        self.0.as_raw()
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn resource(&self) -> &Arc<Resource> {
        &self.0.resource
    }

    pub(crate) fn region(&self) -> Region<'_> {
        self.0.region()
    }
}

viewable!(GraphBuffer, 1);

/// A graph under construction. Each method adds a node that runs after the nodes in `after`.
///
/// ```
/// # use cardless::*;
/// # let context = Driver::from_env()?.device(0)?.primary_context()?;
/// # let stream = Stream::new(&context)?;
/// let mut output = Buffer::<u32>::new(&context, 2)?;
/// let mut builder = GraphBuilder::new(&context)?;
/// let (allocated, mut scratch) = builder.allocate::<u32>(2, &[])?;
/// let filled = builder.fill(&mut scratch, 7, &[allocated])?;
/// let copied = builder.copy(&scratch, &mut output, &[filled])?;
/// builder.free(scratch, &[copied])?;
/// stream.launch_graph(&mut builder.build()?)?;
/// assert_eq!(stream.read(&output)?, [7, 7]);
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug)]
pub struct GraphBuilder {
    id: GraphId,
    template: Template,
    nodes: Vec<Added>,
    /// The allocations not yet freed, by the address of their resource.
    allocations: HashMap<usize, Allocation>,
    uses: Uses,
    hazards: Hazards,
}

#[derive(Debug)]
struct Added {
    raw: CUgraphNode,
    /// Its dependencies, and earlier nodes that it was found to follow, which shorten later searches.
    after: Vec<usize>,
}

#[derive(Debug)]
struct Allocation {
    resource: Arc<Resource>,
    address: CUdeviceptr,
    node: usize,
    users: Vec<usize>,
}

fn key(resource: &Arc<Resource>) -> usize {
    Arc::as_ptr(resource).addr()
}

/// What the driver needs to place a new node.
struct Place<'a> {
    driver: Driver,
    context: CUcontext,
    graph: CUgraph,
    after: &'a [CUgraphNode],
}

/// Calls a `cuGraphAdd*Node` function, and returns the node.
macro_rules! add_node {
    ($place:expr, $function:ident($($argument:expr),*) $($values:tt)*) => {{
        let (Place { driver, graph, after, .. }, mut node) = ($place, CUgraphNode::NULL);
        let list = if after.is_empty() { std::ptr::null() } else { after.as_ptr() };
        // SAFETY: the count is the list's, and the graph keeps alive all that the node's parameters refer to.
        unsafe { call_raw!(driver, $function(&mut node, graph, list, after.len() $(, $argument)*) $($values)*) }
            .map(|()| node)
    }};
}

impl GraphBuilder {
    /// An empty graph.
    pub fn new(context: &Context) -> Result<Self> {
        let template = Template { raw: query!(context.enter()?, cuGraphCreate(_, 0))?, context: context.clone() };
        Ok(Self {
            id: GraphId::next(),
            template,
            nodes: Vec::new(),
            allocations: HashMap::new(),
            uses: Uses::default(),
            hazards: Hazards::default(),
        })
    }

    /// Adds a node that allocates `len` elements, whose values are unspecified in each launch.
    ///
    /// If the graph does not [`free`](Self::free) them, they are there after each launch as a [`Graph::result`].
    pub fn allocate<T: Pod>(&mut self, len: usize, after: &[Node]) -> Result<(Node, GraphBuffer<T>)> {
        self.allocate_shared(len, &[], after)
    }

    /// Like [`Self::allocate`], for memory that `peers` can read and write too.
    pub fn allocate_shared<T: Pod>(
        &mut self,
        len: usize,
        peers: &[Device],
        after: &[Node],
    ) -> Result<(Node, GraphBuffer<T>)> {
        let device = self.template.context.device();
        if peers.iter().any(|peer| peer.driver() != device.driver()) {
            return ErrorKind::WrongDriver.fail("allocate");
        }
        let access: Vec<_> = [device].iter().chain(peers).map(|device| device.full_access()).collect();
        let bytes = Buffer::<T>::allocation_size(len)?;
        let mut request = CUDA_MEM_ALLOC_NODE_PARAMS::default()
            .poolProps(device.pool_properties())
            .accessDescs(&access)
            .bytesize(bytes);
        let node = self.add("allocate", after, &[], |place| {
            add_node!(place, cuGraphAddMemAllocNode(&mut request), "{bytes} bytes")
        })?;
        let (resource, address) = (Resource::new(&self.template.context, Kind::InGraph(self.id)), request.dptr);
        let allocation = Allocation { resource: resource.clone(), address, node: node.index, users: Vec::new() };
        self.allocations.insert(key(&resource), allocation);
        Ok((node, GraphBuffer(Buffer::wrap(resource, address, len))))
    }

    /// Adds a node that frees `buffer`. It must come after every node that uses the buffer.
    pub fn free<T: Pod>(&mut self, buffer: GraphBuffer<T>, after: &[Node]) -> Result<Node> {
        let Some(allocation) = self.allocations.get(&key(buffer.resource())) else {
            return ErrorKind::OutsideItsGraph("graph memory").fail("free");
        };
        if let Some(node) = self.first_unordered(&allocation.users, &self.indices(after, "free")?) {
            return ErrorKind::UseAfterFree { node, allocation: allocation.node }.fail("free");
        }
        let uses = [(buffer.resource().clone(), Access::Write)];
        let node = self.add("free", after, &uses, |place| add_node!(place, cuGraphAddMemFreeNode(buffer.as_raw())))?;
        self.allocations.remove(&key(buffer.resource()));
        Ok(node)
    }

    /// Adds a node that runs a kernel, with the arguments as they are now.
    ///
    /// The driver refuses a kernel that reads a texture reference. Pass it a texture object instead.
    ///
    /// # Safety
    ///
    /// As for [`Stream::launch`](crate::Stream::launch), in every launch of the graph. The graph must order this node
    /// with every other, also one added later, that writes bytes which it uses, or uses bytes which it writes.
    pub unsafe fn launch(
        &mut self,
        kernel: &Kernel,
        config: LaunchConfig,
        arguments: impl Arguments,
        after: &[Node],
    ) -> Result<Node> {
        arguments.with(|parameters, pointers| {
            let mut uses = Vec::new();
            let (launch, _bindings) =
                kernel.prepare(&self.template.context, &config, parameters, pointers, |resource, access| {
                    uses.push((resource.clone(), access));
                    Ok(())
                })?;
            self.add("launch", after, &uses, |place| {
                let driver = place.driver;
                let node = add_node!(place, cuGraphAddKernelNode(&launch), "`{}` on {config}", kernel.name())?;
                for CUlaunchAttribute { id, value, .. } in config.attributes() {
                    call!(driver, cuGraphKernelNodeSetAttribute(node, id, &value), "`{}` on {config}", kernel.name())?;
                }
                Ok(node)
            })
        })
    }

    /// Adds a node that copies as [`Stream::copy`](crate::Stream::copy) does. Host memory must be pinned.
    pub fn copy<'a, T: Pod>(
        &mut self,
        from: impl Into<View<'a, T>>,
        to: impl Into<ViewMut<'a, T>>,
        after: &[Node],
    ) -> Result<Node> {
        let transfer = Transfer::new(from.into().region?, to.into().region?)?;
        let (Some(source), Some(target)) = (transfer.from.owner, transfer.to.owner) else {
            return ErrorKind::Invalid("a graph cannot borrow a slice: use a `PinnedBuffer`").fail("copy");
        };
        if transfer.is_empty() {
            return self.join(after);
        }
        let touches = [(source, transfer.from, Access::Read), (target, transfer.to, Access::Write)];
        self.add_transfer("copy", after, &touches, |place| {
            let context = place.context;
            add_node!(place, cuGraphAddMemcpyNode(&transfer.descriptor(), context), "{transfer}")
        })
    }

    /// Adds a node that fills as [`Stream::fill`](crate::Stream::fill) does.
    pub fn fill<'a, T: Pod>(&mut self, to: impl Into<ViewMut<'a, T>>, value: T, after: &[Node]) -> Result<Node> {
        let region = to.into().region?;
        let fill = Fill::new(region, bytemuck::bytes_of(&value))?;
        self.add_transfer("fill", after, &[(fill.owner, region, Access::Write)], |place| {
            let add = |memset: &_| add_node!(Place { ..place }, cuGraphAddMemsetNode(memset, place.context));
            match fill.memsets.iter().map(add).collect::<Result<Vec<_>>>()?.as_slice() {
                [] => add_node!(place, cuGraphAddEmptyNode()),
                [only] => Ok(*only),
                after => add_node!(Place { after, ..place }, cuGraphAddEmptyNode()),
            }
        })
    }

    /// Adds a node that does nothing, so that one node can stand for all of `after`.
    pub fn join(&mut self, after: &[Node]) -> Result<Node> {
        self.add("join", after, &[], |place| add_node!(place, cuGraphAddEmptyNode()))
    }

    /// Makes the graph ready to launch.
    pub fn build(self) -> Result<Graph> {
        let results = self.allocations.into_values().map(|allocation| (allocation.resource, allocation.address));
        Graph::instantiate(&self.template, self.uses, results.collect())
    }

    /// The driver's handle.
    pub fn as_raw(&self) -> CUgraph {
        self.template.raw
    }

    fn add_transfer(
        &mut self,
        call: &'static str,
        after: &[Node],
        touches: &[(&Arc<Resource>, Region<'_>, Access)],
        create: impl FnOnce(Place<'_>) -> Result<CUgraphNode>,
    ) -> Result<Node> {
        let spans: Vec<_> =
            touches.iter().filter_map(|(_, region, access)| Some((Bytes::of(region)?, *access))).collect();
        let rivals: Vec<_> = spans.iter().flat_map(|&(bytes, access)| self.hazards.rivals(bytes, access)).collect();
        let (node, unordered) = (self.nodes.len(), self.first_unordered(&rivals, &self.indices(after, call)?));
        let uses: Vec<_> = touches.iter().map(|&(resource, _, access)| (resource.clone(), access)).collect();
        let added = self.add(call, after, &uses, |place| match unordered {
            Some(other) => ErrorKind::Race { node, other }.fail(call),
            None => create(place),
        })?;
        spans.into_iter().for_each(|(bytes, access)| self.hazards.add(node, bytes, access));
        self.nodes[node].after.extend(rivals);
        Ok(added)
    }

    fn add(
        &mut self,
        call: &'static str,
        after: &[Node],
        uses: &[(Arc<Resource>, Access)],
        create: impl FnOnce(Place<'_>) -> Result<CUgraphNode>,
    ) -> Result<Node> {
        let (mut after, index, context) = (self.indices(after, call)?, self.nodes.len(), &self.template.context);
        for (resource, _) in uses {
            resource.check_reachable(context, Some(self.id), call)?;
            if let Some(&Allocation { node: allocation, .. }) = self.allocations.get(&key(resource))
                && self.first_unordered(&[allocation], &after).is_some()
            {
                return ErrorKind::UseBeforeAllocation { node: index, allocation }.fail(call);
            }
        }
        // Kept first, since a `create` that fails halfway may leave nodes behind.
        uses.iter().for_each(|(resource, access)| self.uses.add(resource, *access));
        let handles: Vec<_> = after.iter().map(|&node| self.nodes[node].raw).collect();
        let (driver, graph) = (context.enter()?, self.template.raw);
        let raw = create(Place { driver, context: context.as_raw(), graph, after: &handles })?;
        for (resource, _) in uses {
            if let Some(allocation) = self.allocations.get_mut(&key(resource)) {
                allocation.users.push(index);
                after.push(allocation.node);
            }
        }
        self.nodes.push(Added { raw, after });
        Ok(Node { graph: self.id, index })
    }

    /// The indices of `nodes`, without repeats.
    fn indices(&self, nodes: &[Node], call: &'static str) -> Result<Vec<usize>> {
        if nodes.iter().any(|node| node.graph != self.id) {
            return ErrorKind::OutsideItsGraph("a node").fail(call);
        }
        let mut indices: Vec<_> = nodes.iter().map(|node| node.index).collect();
        indices.sort_unstable();
        indices.dedup();
        Ok(indices)
    }

    /// The first of `wanted` that is not among `after`, and does not run before one of them.
    fn first_unordered(&self, wanted: &[usize], after: &[usize]) -> Option<usize> {
        let (first, mut missing) = (*wanted.iter().min()?, HashSet::<_>::from_iter(wanted));
        let (mut seen, mut pending) = (HashSet::new(), vec![after]);
        while let Some(nodes) = pending.pop().filter(|_| !missing.is_empty()) {
            for node in nodes.iter().filter(|&&node| node >= first && seen.insert(node)) {
                missing.remove(node);
                pending.push(&self.nodes[*node].after);
            }
        }
        missing.into_iter().min().copied()
    }
}
