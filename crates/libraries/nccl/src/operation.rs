//! Collectives, sends and receives. Each is a rule for which part of its input a rank sends to each other, and where
//! what arrives goes. A collective sends at least its description to every rank, so that all can compare.

use cardless_library::*;

use crate::communicator::Comm;
use crate::mesh::{Channel, Mesh};
use crate::reduce::{DataType, Reduction};
use crate::{INVALID_USAGE, group};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    AllReduce,
    Reduce,
    ReduceScatter,
    Broadcast,
    AllGather,
    Gather,
    Scatter,
    AlltoAll,
    Send,
    Recv,
}

pub(crate) struct Operation {
    kind: Kind,
    /// The first part of the input and of the output. A buffer has one part, or one for each rank.
    input: View,
    output: View,
    /// The root or the peer.
    root: usize,
    reduction: Option<Reduction>,
}

impl Operation {
    /// The part of its input that rank `from` sends to rank `to`, and the part of the output where that goes.
    fn route(&self, from: usize, to: usize) -> Option<(usize, usize)> {
        match self.kind {
            Kind::AllReduce | Kind::Send | Kind::Recv => Some((0, 0)),
            Kind::Reduce => (to == self.root).then_some((0, 0)),
            Kind::ReduceScatter => Some((to, 0)),
            Kind::Broadcast => (from == self.root).then_some((0, 0)),
            Kind::AllGather => Some((0, from)),
            Kind::Gather => (to == self.root).then_some((0, from)),
            Kind::Scatter => (from == self.root).then_some((to, 0)),
            Kind::AlltoAll => Some((to, from)),
        }
    }

    /// The call, with all that must be the same on every rank.
    fn describe(&self) -> String {
        let reduction = self.reduction.as_ref().map(|reduction| format!(", {reduction}")).unwrap_or_default();
        let has_root = matches!(self.kind, Kind::Reduce | Kind::Broadcast | Kind::Gather | Kind::Scatter);
        let root = if has_root { format!(", root {}", self.root) } else { String::new() };
        format!("nccl{:?}({} of {}{reduction}{root})", self.kind, self.input.rows, self.input.element)
    }

    fn peers(&self, mesh: &Mesh, silent: Kind) -> (std::ops::Range<usize>, Channel) {
        match self.kind {
            Kind::Send | Kind::Recv => (self.root..self.root + usize::from(self.kind != silent), Channel::PointToPoint),
            _ => (0..mesh.ranks(), Channel::Collective),
        }
    }

    pub fn send(&self, task: &Task, mesh: &Mesh) -> Result {
        let ((peers, channel), call) = (self.peers(mesh, Kind::Recv), self.describe());
        let mut loaded = (None, Vec::new());
        for to in peers {
            let part = self.route(mesh.rank, to).map(|route| route.0);
            if let Some(part) = part.filter(|_| part != loaded.0) {
                let view = self.input.moved((part * self.input.rows) as i64);
                let contribution = |reduction: &Reduction| reduction.contribution(task, view);
                loaded = (
                    Some(part),
                    self.reduction.as_ref().map_or_else(|| Ok(task.map(view, Access::Copy)?.bytes()), contribution)?,
                );
            }
            mesh.send(to, channel, &call, if part.is_some() { &loaded.1 } else { &[] });
        }
        Ok(())
    }

    pub fn receive(&self, task: &Task, mesh: &Mesh, should_stop: &dyn Fn() -> bool) -> Result {
        let ((peers, channel), call, me) = (self.peers(mesh, Kind::Send), self.describe(), mesh.rank);
        let mut parts = Vec::new();
        for from in peers {
            let Some(message) = mesh.receive(from, channel, &call, should_stop)? else { return Ok(()) };
            let agrees = match self.kind {
                Kind::Recv => message.data.len() == self.output.rows * self.output.element.bytes(),
                _ => message.call == call,
            };
            ensure!(agrees, else INVALID_USAGE, "rank {me} called {call}, but rank {from} called {}", message.call);
            parts.extend(self.route(from, me).map(|route| (route.1, message.data)));
        }
        if let Some(reduction) = self.reduction.as_ref().filter(|_| !parts.is_empty()) {
            parts = vec![(0, reduction.combine(self.output.element, parts.into_iter().map(|part| part.1).collect()))];
        }
        let store = |(part, data): (usize, Vec<u8>)| {
            task.map(self.output.moved((part * self.output.rows) as i64), Access::Write)
                .map(|output| output.set_bytes(&data))
        };
        parts.into_iter().try_for_each(store)
    }
}

entries!(
    #[serves("{AllReduce,Reduce,ReduceScatter,Broadcast,AllGather,Gather,Scatter,AlltoAll}{,Config} Bcast Send Recv")]
    fn enqueue(
        function: &'static Function,
        sendbuff: Option<Pointer>,
        recvbuff: Option<Pointer>,
        buff: Option<Pointer>,
        count: usize,
        datatype: DataType,
        op: Option<Integer>,
        root: Option<Integer>,
        comm: Comm,
        stream: Stream,
    ) -> Result {
        use Kind::*;
        let name = function.name["nccl".len()..].trim_end_matches("Config");
        let kinds = [AllReduce, Reduce, ReduceScatter, AllGather, Gather, Scatter, AlltoAll, Send, Recv];
        let kind = kinds.into_iter().find(|kind| format!("{kind:?}") == name).unwrap_or(Broadcast);
        let view = |buffer: Option<Pointer>| {
            buffer.or(buff).ok_or_else(|| Error::internal("no buffer"))?.or_of(datatype.0).array(count)
        };
        let operation = Operation {
            kind,
            input: view(sendbuff.or(recvbuff))?,
            output: view(recvbuff.or(sendbuff))?,
            root: root.map_or(Ok(0), |root| root.at_most(comm.mesh.ranks() - 1))?,
            reduction: op.map(|op| Reduction::new(op, datatype.0, comm.mesh.ranks())).transpose()?,
        };
        // NCCL drops an empty collective without a word to the other ranks.
        if count == 0 && !matches!(kind, Send | Recv) {
            return Ok(());
        }
        group::enqueue(comm, Queue { function, stream }, operation)
    }
);
