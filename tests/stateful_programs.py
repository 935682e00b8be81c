"""Draws TensorFlow programs with variables of both kinds, assertions, calls, and branches and loops in both styles.

Each has one right answer. All that touches state is put in one order by a token: a tensor that follows the last such
node, and that the next one waits for. The token travels by whatever kind of edge a rewrite might lose.
"""

import random
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

DEEPEST = 2


@dataclass
class Scope:
    """What the statements of one block can use."""

    token: object
    values: list
    reads: list  # tensors that share a reference variable's memory
    depth: int = 0
    in_function: bool = False  # so no reference can be written, and there is no Switch

    def inner(self, token, value, *, function):
        values, reads = [*self.values, value], list(self.reads)
        return replace(
            self,
            token=token,
            values=values,
            reads=reads,
            depth=self.depth + 1,
            in_function=self.in_function or function,
        )


class Program:
    """`graph` has the tensors `out`, `midway` and `state`, the node `init`, and the inputs that `feeds()` fills."""

    def __init__(self, tf, seed):
        self.tf, self.v1, self.random = tf, tf.compat.v1, random.Random(seed)
        self.draws_numbers = False
        self.functions = []
        with tf.Graph().as_default() as self.graph:
            self._build()

    def feeds(self):
        x = np.float32([self.random.randrange(9), self.random.randrange(9)])
        return {"x:0": x, "flag:0": self.random.random() < 0.5}

    def _build(self):
        tf, v1 = self.tf, self.v1
        x, self.flag = v1.placeholder(tf.float32, (2,), "x"), v1.placeholder(tf.bool, (), "flag")
        self.default = v1.placeholder_with_default(self.random.random() < 0.5, ())
        self.resources = [v1.Variable([1.0, float(i)], use_resource=True) for i in range(2)]
        self.references = [v1.Variable([2.0, float(i)], use_resource=False) for i in range(2)]
        self.tally = v1.Variable([0.0, 0.0], use_resource=True)  # only added to, so in any order
        variables = [*self.resources, *self.references, self.tally]
        scope = Scope(x, [x], [variable.value() for variable in self.references])
        self._block(scope, 3)
        tf.identity(scope.token, "midway")
        self._block(scope, 3)
        tf.identity(self._after(scope, tf.add_n(scope.values[-3:])), "out")
        tf.stack([variable.read_value() for variable in variables], name="state")
        tf.group([variable.initializer for variable in variables], name="init")

    def _block(self, scope, most):
        simple = [self._read_resource, self._write_resource, self._read_reference, self._share, self._compute]
        simple += [self._assert, self._side_effect, self._draw]
        if not scope.in_function:
            simple += [self._write_reference] * 2
        compound = [self._cond, self._cond, self._case, self._while, self._call, self._call_again]
        for _ in range(self.random.randint(1, most)):
            self.random.choice(simple + compound if scope.depth < DEEPEST else simple)(scope)

    def _value(self, scope):
        if self.random.random() < 0.2:
            return self.tf.constant([float(self.random.randrange(3))] * 2)
        return self.random.choice(scope.values)

    def _after(self, scope, x):
        """The value of `x`, but only once the token is there."""
        tf, token = self.tf, scope.token

        def waiting_for(event):
            with tf.control_dependencies([event]):
                return tf.identity(x)

        return self.random.choice(
            [
                lambda: waiting_for(token),
                lambda: waiting_for(tf.identity(token)),
                lambda: waiting_for(tf.group(token)),
                lambda: waiting_for(tf.raw_ops.Rank(input=token)),
                lambda: tf.identity_n([x, token])[0],
                lambda: tf.reshape(x, tf.raw_ops.Shape(input=token)),
                lambda: x + tf.fill(tf.raw_ops.Shape(input=token), 0.0),
                lambda: x * tf.raw_ops.OnesLike(x=token),
                lambda: tf.where([True, True], x, token),
                lambda: tf.concat([x, token[:0]], 0),
            ]
        )()

    def _goes_on(self, scope, value):
        scope.token = value
        scope.values.append(value)

    def _goes_on_after(self, scope, event):
        with self.tf.control_dependencies([event]):
            scope.token = self.tf.identity(self._value(scope))

    def _compute(self, scope):
        a, b = self._value(scope), self._value(scope)
        scope.values.append(self.random.choice([lambda: a * b, lambda: a + b, lambda: 3.0 * a - b])() % 13.0)

    def _read_resource(self, scope):
        variable = self.random.choice(self.resources)
        with self.tf.control_dependencies([self._after(scope, self._value(scope))]):
            self._goes_on(scope, self.tf.raw_ops.ReadVariableOp(resource=variable.handle, dtype=self.tf.float32) + 0.0)

    def _write_resource(self, scope):
        ops, variable = self.tf.raw_ops, self.random.choice(self.resources)
        write = self.random.choice([ops.AssignVariableOp, ops.AssignAddVariableOp, ops.AssignSubVariableOp])
        self._goes_on_after(scope, write(resource=variable.handle, value=self._after(scope, self._value(scope) % 7.0)))

    def _share(self, scope):
        tf, read = self.tf, self.random.choice(scope.reads)
        hand_on = [tf.identity, tf.stop_gradient, lambda v: tf.reshape(v, [-1])]
        scope.reads.append(self.random.choice(hand_on)(read))

    def _read_reference(self, scope):
        tf, read = self.tf, self.random.choice(scope.reads)
        if self.random.random() < 0.5:
            self._goes_on(scope, read + self._after(scope, self._value(scope)))
            return
        copy = self.random.choice([lambda v: v * 1.0, lambda v: v + 0.0, lambda v: tf.negative(tf.negative(v))])
        self._goes_on(scope, copy(self._after(scope, read)))

    def _write_reference(self, scope):
        write = self.random.choice([self.v1.assign, self.v1.assign_add, self.v1.assign_sub])
        written = write(self.random.choice(self.references), self._after(scope, self._value(scope) % 7.0))
        self._goes_on_after(scope, written)

    def _assert(self, scope):
        tf, value = self.tf, self._after(scope, self._value(scope))
        holds = tf.not_equal(tf.reduce_sum(value) % 11.0, 5.0)
        self._goes_on_after(scope, tf.raw_ops.Assert(condition=holds, data=[value]))

    def _draw(self, scope):
        tf, self.draws_numbers = self.tf, True
        with tf.control_dependencies([scope.token]):
            unit = tf.raw_ops.RandomUniform(shape=[2], dtype=tf.float32, seed=1, seed2=1, name="draw")
        self._goes_on(scope, tf.floor(unit * 8.0))

    def _side_effect(self, scope):
        """A write that only a branch which is not taken, or an argument which is not used, asks for."""
        tf = self.tf
        with tf.control_dependencies([tf.raw_ops.AssignAddVariableOp(resource=self.tally.handle, value=[1.0, 2.0])]):
            counted = tf.identity(self._value(scope))
        token = scope.token
        if self.random.random() < 0.3:
            scope.token = tf.function(lambda used, unused: used + 0.0, autograph=False)(token, counted)
            return
        with self._style(scope):
            scope.token = tf.cond(self._predicate(scope), lambda: token * 1.0 + counted * 0.0, lambda: token + 0.0)

    def _predicate(self, scope):
        tf, value = self.tf, self._value(scope)
        return self.random.choice(
            [
                lambda: tf.identity(self.random.random() < 0.5),
                lambda: tf.identity(self.flag),
                lambda: tf.identity(self.default),
                lambda: tf.raw_ops.Rank(input=value) > self.random.randrange(2),
                lambda: tf.reduce_sum(value) % 2.0 > 0.0,
            ]
        )()

    @contextmanager
    def _style(self, scope):
        """Picks If and While, or Switch and Merge. Gives whether it is the former."""
        v1, functional = self.v1, scope.in_function or self.random.random() < 0.5
        before = v1.control_flow_v2_enabled()
        (v1.enable_control_flow_v2 if functional else v1.disable_control_flow_v2)()
        try:
            yield functional
        finally:
            (v1.enable_control_flow_v2 if before else v1.disable_control_flow_v2)()

    def _body(self, scope, function, token, value):
        inner = scope.inner(self.tf.identity(token), self.tf.identity(value), function=function)
        self._block(inner, 3)
        return self._after(inner, self._value(inner)), inner.values[-1] % 13.0

    def _takes(self, scope, token, value):
        """Goes on with a block's results. The second may be computed before the block's effects are over."""
        scope.token = token
        scope.values.append(self._after(scope, value))

    def _cond(self, scope):
        tf, predicate = self.tf, self._predicate(scope)
        with self._style(scope) as functional:
            body = partial(self._body, scope, functional, scope.token, self._value(scope))

            def branch():
                return *body(), tf.identity(self.random.choice(scope.reads))

            token, value, read = tf.cond(predicate, branch, branch)
        self._takes(scope, token, value)
        if self.random.random() < 0.5:
            scope.reads.append(read)

    def _case(self, scope):
        tf = self.tf
        index = tf.cast(self._predicate(scope), tf.int32) + self.random.randrange(2)
        with self._style(replace(scope, in_function=True)):
            body = partial(self._body, scope, True, scope.token, self._value(scope))
            self._takes(scope, *tf.switch_case(index, [lambda: body()] * 3))

    def _while(self, scope):
        tf, trips = self.tf, self.random.randrange(4)
        with self._style(scope) as functional:
            _, token, value = tf.while_loop(
                lambda i, *_: i < trips,
                lambda i, *carried: (i + 1, *self._body(scope, functional, *carried)),
                (0, scope.token, self._value(scope)),
            )
        self._takes(scope, token, value)

    def _call(self, scope):
        def body(token, value, read):
            return self._body(Scope(None, [], [read], scope.depth), True, token, value)

        self._call_function(scope, self.tf.function(body, autograph=False))

    def _call_again(self, scope):
        if self.functions:
            self._call_function(scope, self.random.choice(self.functions))

    def _call_function(self, scope, function):
        self._takes(scope, *function(scope.token, self._value(scope), self.random.choice(scope.reads)))
        self.functions.append(function)
