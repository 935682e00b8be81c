"""Send and receive, which carry a value from one memory to another over the run's rendezvous."""

from __future__ import annotations

from workbench.dialects.tensorflow.registry import op
from workbench.ops.base import Inferred, Op, Role, RunContext, Value
from workbench.ops.fact import Fact


@op("_Send")
class Send(Op):
    role = Role.SEND
    needs_context = True
    tensor_name: str

    def infer(self, x: Fact) -> Inferred:
        return ()

    def run(self, context: RunContext, x: Value) -> Value:
        context.rendezvous.send(self.tensor_name, x)
        return ()


@op("_HostSend")
class HostSend(Send):
    host_memory = ("tensor",)


@op("_Recv")
class Receive(Op):
    role = Role.RECEIVE
    needs_context = True
    tensor_name: str

    def infer(self) -> Inferred:
        return None

    def run(self, context: RunContext) -> Value:
        return context.rendezvous.receive(self.tensor_name)


@op("_HostRecv")
class HostReceive(Receive):
    host_memory = ("tensor",)
