"""Predicting: many rows, a few rows with next to no Python, or one reading of a sequence."""

from dataclasses import replace
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tanul.backends.base import Array, Batches, Port, Runner, settings_table
from tanul.errors import TanulError
from tanul.program import math
from tanul.program.graph import Program
from tanul.program.shortcuts import with_shortcuts
from tanul.program.stepping import one_step
from tanul.program.values import Value
from tanul.runtime.examples import Examples
from tanul.runtime.session import Session
from tanul.runtime.validation import checked_inputs, checked_reading, faults_in

# Each has a program of its own, as a larger one would waste its lanes.
_FEW_ROWS = 1, 4, 8, 12, 16, 32
_MOST_SHAPES = 16  # of x, for which ports are kept


class Predictor:
    def __init__(self, session: Session) -> None:
        self.session = session
        # By the shape and type of x. A thread takes a port out while it uses it.
        self._idle: dict[tuple[Any, Any], list[Port]] = {}

    def cached(self, x: NDArray[Any]) -> NDArray[Any] | None:
        """The last layer's output, if x is like an earlier one. None if it needs `predict`."""
        try:
            idle = self._idle[x.shape, x.dtype]
            port = idle.pop()
        except LookupError:
            return None
        port.inputs[0][...] = x
        port.run()
        output, faults = port.results
        # Comparing with zero bytes takes a tenth of the time of `faults.any()`.
        answer = output.copy() if faults.tobytes() == bytes(faults.nbytes) else None
        idle.append(port)
        return answer

    def predict(self, x: Any, lengths: Any, output: Value) -> NDArray[Any]:
        session, network = self.session, self.session.network
        # The program looks for numbers that are not finite, so that x is read only once.
        inputs = checked_inputs(network, session.backend, x, lengths, finite=False, blocks=True)
        if not inputs.rows:
            return np.zeros((0, *output.shape), np.float32)
        runner, size = self._runner(inputs, output)
        is_plain = (
            not inputs.on_disk
            and lengths is None
            and not network.inputs
            and output is network.output
            and network.item_count is None
        )
        if is_plain and (answer := self._through_a_port(runner, inputs.arrays.x)) is not None:
            return answer

        def answer_for(block: Examples) -> NDArray[Any]:
            batches = Batches.cut(session.in_order(block), size)
            answer, faults = runner.run(block.data, batches, session.layer_settings())
            if faults.any():  # this names the row
                checked_inputs(network, session.backend, x, lengths, blocks=True)
            return np.asarray(answer)

        if not inputs.on_disk:
            return answer_for(inputs)
        whole: NDArray[Any] = np.empty((inputs.rows, *output.shape), session.backend.dtype)
        for k, answer in enumerate(map(answer_for, inputs.blocks(session.backend))):
            whole[k * inputs.block_rows :][: len(answer)] = answer
        return whole

    def _runner(self, inputs: Examples, output: Value) -> tuple[Runner, int]:
        session = self.session
        most = session.rows_at_once(session.backend.inference_rows)
        sizes = _FEW_ROWS if session.backend.has_ports else ()
        size = next((size for size in sizes if inputs.rows <= size <= most), most)

        def write() -> Program:
            """With one more result: 1 for each row of x that is not finite."""
            network, padded = session.network, inputs.form.padded
            program = with_shortcuts(network.program([output], padded))
            program = session.backend.with_fewer_products(program)
            x = (
                math.where(network.mask, network.x, 0)
                if padded and not network.inputs
                else network.x
            )
            return replace(program, results=[*program.results, faults_in(x)])

        return session.runner((output, inputs.form), size, write), size

    def _through_a_port(self, runner: Runner, x: Array) -> NDArray[Any] | None:
        """A port is made only when a shape comes for the second time."""
        idle = self._idle.get((x.shape, x.dtype))
        if idle is None:
            kept = self._idle if len(self._idle) < _MOST_SHAPES else {}
            self._idle = {**kept, (x.shape, x.dtype): []}
        elif not idle and (port := _ready_port(self.session, runner, [x])):
            idle.append(port)
        return self.cached(x)


class Stream:
    """A recurrent network's state within one sequence. It always uses the current weights.

    A stream is for one thread at a time, but a network can have many.
    """

    def __init__(self, session: Session) -> None:
        network = session.network
        if network.inputs or network.outputs:
            raise TanulError("A stream is for a network with one input and one output.")
        forward = with_shortcuts(network.program([network.output], padded=False))
        program = one_step(forward.results[0], network.x)
        self._session = session
        self._runner = session.runner("stream", 1, lambda: program)
        self._data = [np.zeros((1, *value.shape)) for value in program.inputs]
        self._port = _ready_port(session, self._runner, self._data)
        if self._port:
            self._data = self._port.inputs

    def step(self, reading: ArrayLike) -> NDArray[Any]:
        """Takes one time step's values (channels,). Gives the output for the sequence so far.

        A bad reading raises an error, and leaves the state as it was.
        """
        session, data = self._session, self._data
        data[0][0] = checked_reading(session.network, session.backend, reading)
        if self._port:
            self._port.run()
            results = self._port.results
        else:
            given = [session.backend.accept(session.backend.to_backend(array)) for array in data]
            batches = Batches.cut(session.backend.arrays.zeros(1, dtype=np.int64), 1)
            results = self._runner.run(given, batches, session.layer_settings())
        for state, following in zip(data[1:], results[1:], strict=True):
            state[...] = following
        return np.array(results[0][0])

    def reset(self) -> None:
        """Starts a new sequence."""
        for state in self._data[1:]:
            state[...] = 0

    def __copy__(self) -> Stream:
        """Goes on from the same point by itself, with the same network."""
        copy = Stream(self._session)
        for own, given in zip(copy._data, self._data, strict=True):
            own[...] = given
        return copy

    def __deepcopy__(self, _: object) -> Stream:
        return self.__copy__()

    def __reduce__(self) -> NoReturn:
        raise TanulError("A stream cannot be pickled. Pickle its network, and make a stream anew.")


def _ready_port(session: Session, runner: Runner, like: list[Array]) -> Port | None:
    if port := runner.port(like):
        settings = session.layer_settings()
        port.settings[:] = settings_table(port.names, port.batches, settings)
    return port
