//! Executable graphs: instantiating, launching and changing them.

mod launch;
mod plan;
mod schedule;
mod update;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use cardless_abi::*;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub use plan::InstantiateError;
pub use update::UpdateError;

use super::{Content, Graph, NodeRef, capture};
use crate::stream::{Point, Stream};
use crate::{Error, Handle, HandleKind, HandleTable, Result, require};
use launch::Launch;
use plan::{Plan, Resources, Step};

static EXECUTABLES: HandleTable<Executable> = HandleTable::new(HandleKind::ExecutableGraph, CUDA_ERROR_INVALID_VALUE);

#[derive(Clone, Copy, Debug, Default)]
pub struct InstantiateOptions {
    pub frees_on_launch: bool,
    pub for_device_launch: bool,
    pub uses_node_priority: bool,
}

/// Apart from those of graphs, whose names in DOT it must not change.
static NEXT_ID: AtomicU64 = AtomicU64::new(1 << 31);

pub struct Executable {
    handle: Handle,
    id: u64,
    options: InstantiateOptions,
    is_uploaded: AtomicBool,
    state: Mutex<State>,
}

struct State {
    plan: Plan,
    resources: Arc<Resources>,
    /// What keeps the graph from being instantiated again.
    claim: Option<Arc<()>>,
    /// Filled when a node is first looked for.
    paths: FxHashMap<Handle, Path>,
    last_launch: Option<Point>,
}

/// The way to a step: its place, after the place and the nested plan of each step around it.
type Path = SmallVec<[usize; 3]>;

impl Executable {
    pub fn instantiate(graph: &Graph, options: InstantiateOptions) -> Result<Arc<Self>, InstantiateError> {
        capture::check_unsafe_call()?;
        if options.frees_on_launch && options.for_device_launch {
            return Err(Error::invalid_value("a graph for device launch cannot free on launch").into());
        }
        if graph.is_nested() {
            return Err(Error::not_supported("as on the card, a nested graph cannot be instantiated").into());
        }
        let mut source = graph.lock()?;
        let (plan, resources) = plan::snapshot(&source, options)?;
        let claim = source.claim(&resources, None)?;
        let state =
            State { plan, resources: Arc::new(resources), claim, paths: FxHashMap::default(), last_launch: None };
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        Ok(EXECUTABLES
            .insert_with(|handle| Self { handle, id, options, is_uploaded: false.into(), state: Mutex::new(state) })
            .map_err(Error::from)?)
    }

    pub fn get(handle: Handle) -> Result<Arc<Self>> {
        Ok(EXECUTABLES.get(handle)?)
    }

    /// Launches that are pending still run.
    pub fn destroy(handle: Handle) -> Result<()> {
        EXECUTABLES.remove(handle)?.state.lock().claim = None;
        Ok(())
    }

    pub fn id(&self) -> u64 {
        self.id
    }

    pub fn handle(&self) -> Handle {
        self.handle
    }

    pub fn options(&self) -> InstantiateOptions {
        self.options
    }

    /// Sets aside the memory that a launch in `stream` needs.
    pub fn upload(&self, stream: &Stream) -> Result<()> {
        capture::forbid(stream)?;
        stream.check_accepts_work()?;
        self.is_uploaded.store(true, Ordering::Relaxed);
        self.state.lock().resources.memory.upload(stream)
    }

    /// Puts the graph after the work so far in `stream`, and after its own last launch.
    pub(crate) fn launch(&self, stream: &Stream) -> Result<()> {
        capture::forbid(stream)?;
        stream.check_accepts_work()?;
        let mut state = self.state.lock();
        let resources = state.resources.clone();
        resources.contexts.iter().try_for_each(|context| context.check())?;
        self.is_uploaded.store(true, Ordering::Relaxed);
        let launch = Launch::new(self, resources.clone());
        let end = resources.memory.launch(stream, self.options.frees_on_launch, |earlier| {
            let earlier: SmallVec<[_; 2]> = earlier.iter().chain(&state.last_launch).cloned().collect();
            stream.push(launch.prologue(), &earlier);
            let ends = schedule::submit(&state.plan, stream.queue().clone(), &launch);
            stream.push(launch.epilogue(), &ends)
        })?;
        state.last_launch = Some(end.clone());
        drop(state);
        if resources.needs_caller {
            end.reach_unobserved();
        }
        stream.limit_backlog();
        Ok(())
    }

    pub fn update(&self, graph: &Graph) -> Result<(), UpdateError> {
        if graph.is_nested() {
            return Err(Error::invalid_value("the graph belongs to a node of another graph").into());
        }
        let mut state = self.state.lock();
        let mut source = graph.lock()?;
        source.check_unclaimed(state.claim.as_ref())?;
        let (plan, resources) = plan::snapshot(&source, self.options)?;
        state.plan = update::updated(&state.plan, &plan, self.options)?;
        state.claim = source.claim(&resources, state.claim.as_ref())?;
        state.resources = Arc::new(resources);
        Ok(())
    }

    /// Replaces the content of the step that was made from `node` by what `change` makes of it.
    pub fn change(&self, node: Handle, change: impl FnOnce(&Content) -> Result<Content>) -> Result<()> {
        self.with_step(node, |step| {
            let content = change(&step.content)?;
            update::check_change(&step.content, &content, self.options)
                .map_err(|(_, why)| Error::invalid_value(why))?;
            step.content = content;
            Ok(())
        })
    }

    /// Updates the graph of a child node.
    pub fn update_child(&self, node: Handle, child: &Graph) -> Result<()> {
        let (plan, resources) = plan::snapshot(&*child.lock()?, self.options).map_err(|refusal| refusal.error)?;
        if resources.is_exclusive {
            return Err(Error::not_supported("as on the card, a child with memory or conditional nodes cannot be set"));
        }
        self.with_step(node, |step| {
            require!(matches!(step.content, Content::Child), "the node is {:?}, not a child", step.content.kind());
            let updated = update::updated(&step.nested[0], &plan, self.options).map_err(|refusal| refusal.error)?;
            step.nested[0] = Arc::new(updated);
            Ok(())
        })
    }

    pub fn is_enabled(&self, node: Handle) -> Result<bool> {
        self.with_step(node, |step| Ok(*switch_of(step)?))
    }

    pub fn set_enabled(&self, node: Handle, is_enabled: bool) -> Result<()> {
        self.with_step(node, |step| switch_of(step).map(|switch| *switch = is_enabled))
    }

    fn with_step<T>(&self, node: Handle, use_step: impl FnOnce(&mut Step) -> Result<T>) -> Result<T> {
        NodeRef::get(node)?;
        let State { plan, paths, .. } = &mut *self.state.lock();
        if paths.is_empty() {
            note_paths(plan, &Path::new(), paths);
        }
        let path = paths.get(&node);
        let path =
            path.ok_or_else(|| Error::invalid_value(format!("the executable graph was not made with node {node}")))?;
        let mut step = &mut plan.steps[path[0]];
        for way in path[1..].chunks(2) {
            step = &mut Arc::make_mut(&mut step.nested[way[0]]).steps[way[1]];
        }
        use_step(step)
    }
}

fn switch_of(step: &mut Step) -> Result<&mut bool> {
    let has_switch = matches!(step.content, Content::Kernel(_) | Content::Copy(_) | Content::Fill(_));
    require!(has_switch, "only kernels, copies and memsets can be disabled, not {:?}", step.content.kind());
    Ok(&mut step.is_enabled)
}

fn note_paths(plan: &Plan, way_in: &Path, paths: &mut FxHashMap<Handle, Path>) {
    let extended = |path: &Path, turn| path.iter().copied().chain([turn]).collect();
    for (place, step) in plan.steps.iter().enumerate() {
        let path = extended(way_in, place);
        step.nested.iter().enumerate().for_each(|(body, nested)| note_paths(nested, &extended(&path, body), paths));
        paths.insert(step.node, path);
    }
}

impl super::State {
    fn check_unclaimed(&self, except_by: Option<&Arc<()>>) -> Result<()> {
        let is_own = except_by.is_some_and(|claim| Weak::ptr_eq(&self.sole_instance, &Arc::downgrade(claim)));
        if self.sole_instance.strong_count() > 0 && !is_own {
            let message = "as on the card, a graph with memory or conditional nodes has one executable graph at a time";
            return Err(Error::not_supported(message).with_help("destroy the other one first"));
        }
        Ok(())
    }

    /// Notes that an executable graph, which may have had the claim `held`, now stands for this graph.
    fn claim(&mut self, resources: &Resources, held: Option<&Arc<()>>) -> Result<Option<Arc<()>>> {
        self.check_unclaimed(held)?;
        self.planner.seal();
        let claim = resources.is_exclusive.then(|| Arc::new(()));
        self.sole_instance = claim.as_ref().map(Arc::downgrade).unwrap_or_default();
        Ok(claim)
    }
}
