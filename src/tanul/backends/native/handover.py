"""The code by which a caller hands work to helper threads, and by which threads wait.

Each helper watches a box. The caller offers the address of its `Call` there, and the helper accepts
by adding 1. An offer that is not accepted in time is taken back, and the work goes on without that
helper, so a helper that sleeps, is busy or has lost its core holds nobody up.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tanul.backends.native.code import Code, Index, Int
from tanul.backends.native.frame import Call
from tanul.backends.native.processor import Processor

GAP = 16  # integers between two threads' flags or boxes, so that they share no cache line
AWAKE = 1  # the entry of a box that says whether its helper is watching it
SPINS = 300  # before a waiting thread offers its core to others
_LINGER = SPINS + 400  # looks at an empty box, which take about 0.1 ms, before a helper sleeps


def spin_until(
    code: Code, processor: Processor, flag: str, how: str, wanted: Index, most: Index | None = None
) -> Int:
    """Looks at a flag until it compares as wanted, or `most` times. `%give_way` must exist."""
    spins = code.stack(2)
    code.do(f"store i64 0, ptr {spins}")
    with _repeating(code) as leave_if:
        state = Int(code, code.make(f"load atomic i64, ptr {flag} acquire, align 8"))
        leave_if(code.compare(state, how, wanted))
        so_far = code.load_int(spins) + 1
        code.do(f"store i64 {so_far}, ptr {spins}")
        if most is not None:
            leave_if(code.compare(so_far, "sgt", most))
        if processor.family == "x86_64":
            code.call("void", "x86.sse2.pause")
        with code.when(code.compare(so_far, "sgt", SPINS)):
            code.make("call i32 %give_way()")
    return state


def publish(code: Code, flag: str, number: Index) -> None:
    """Whoever sees this number also sees all that this thread wrote before it."""
    code.do(f"store atomic i64 {number}, ptr {flag} release, align 8")


def handover_module(processor: Processor) -> str:
    """`run(boxes, call, most threads, patience)` for a caller, and `serve` for a helper."""
    lead, serve = _lead(processor), _serve(processor)
    return "\n".join(
        [
            *sorted(lead.declarations | serve.declarations),
            "define void @run(ptr %boxes, ptr %call, i64 %most, i64 %patience) nounwind {",
            *lead.lines,
            "ret void\n}",
            "define void @serve(ptr %box, i64 %thread, ptr %give_way) nounwind {",
            *serve.lines,
            "ret void\n}",
        ]
    )


def _lead(processor: Processor) -> Code:
    code = Code()
    code.do(f"%give_way = load ptr, ptr {code.at('%call', Call.YIELD, 'i64')}")
    most, offer = Int(code, "%most"), Int(code, code.make("ptrtoint ptr %call to i64"))
    flags, agreed = code.load_pointer("%call", Call.FLAGS), code.at("%call", Call.THREADS, "i64")
    count = code.stack(2)
    code.do(f"store i64 1, ptr {count}\nstore i64 0, ptr {agreed}")
    with code.loop(0, most) as thread:
        code.do(f"store i64 0, ptr {code.at(flags, thread * GAP, 'i64')}")
    with (
        _helpers(code, most) as thread,
        code.when(code.compare(code.load_int(count), "eq", thread)),
    ):
        box = code.at("%boxes", thread * GAP, "i64")
        with code.when(_swapped(code, box, 0, offer)):
            spin_until(code, processor, box, "ne", offer, Int(code, "%patience"))
            taken_back = _swapped(code, box, offer, 0)
            with code.when(code.make(f"xor i1 {taken_back}, true")):
                code.do(f"store i64 {thread + 1}, ptr {count}")
    threads = code.load_int(count)
    publish(code, agreed, threads)
    _work(code, "%call", 0, threads)
    with _helpers(code, threads) as thread:  # the call's memory must outlive their use of it
        spin_until(code, processor, code.at("%boxes", thread * GAP, "i64"), "ne", offer + 1)
    return code


@contextmanager
def _helpers(code: Code, threads: Int) -> Iterator[Index]:
    with code.when(code.compare(threads, "sgt", 1)), code.loop(1, threads) as thread:
        yield thread


def _serve(processor: Processor) -> Code:
    code = Code()
    publish(code, code.at("%box", AWAKE, "i64"), 1)
    with _repeating(code) as leave_if:
        offer = spin_until(code, processor, "%box", "ne", 0, _LINGER)
        leave_if(code.compare(offer, "eq", 0))
        with code.when(_swapped(code, "%box", offer, offer + 1)):
            call = code.make(f"inttoptr i64 {offer} to ptr")
            threads = spin_until(code, processor, code.at(call, Call.THREADS, "i64"), "ne", 0)
            _work(code, call, Int(code, "%thread"), threads)
            publish(code, "%box", 0)
    publish(code, code.at("%box", AWAKE, "i64"), 0)
    return code


def _work(code: Code, call: str, thread: Index, threads: Index) -> None:
    run, buffers = (code.load_pointer(call, entry) for entry in (Call.RUN, Call.BUFFERS))
    code.do(f"call void {run}(ptr {buffers}, ptr {call}, i64 {thread}, i64 {threads})")


def _swapped(code: Code, flag: str, old: Index, new: Index) -> str:
    """Whether the flag held `old`. If so, it holds `new` now, and no thread came between."""
    pair = code.make(f"cmpxchg ptr {flag}, i64 {old}, i64 {new} acq_rel acquire, align 8")
    return code.make(f"extractvalue {{i64, i1}} {pair}, 1")


@contextmanager
def _repeating(code: Code) -> Iterator[Callable[[str], None]]:
    """A loop, with a function that leaves it if a test holds."""
    again, done = code.name(), code.name()

    def leave_if(test: str) -> None:
        rest = code.name()
        code.do(f"br i1 {test}, label {done}, label {rest}")
        code.label(rest)

    code.do(f"br label {again}")
    code.label(again)
    yield leave_if
    code.do(f"br label {again}")
    code.label(done)
