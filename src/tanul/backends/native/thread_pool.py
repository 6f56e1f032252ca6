"""The thread pool's machine code: how a caller hands work to workers, and how threads spin-wait.

Each worker watches a mailbox. The caller offers the address of its `Call` there, and the worker
accepts by adding 1. An offer that is not accepted in time is taken back, and the work goes on
without that worker, so a worker that sleeps, is busy or has lost its core holds nobody up.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tanul.backends.native.code import Code, Index, Int
from tanul.backends.native.frame import Call
from tanul.backends.native.processor import Processor

FLAG_STRIDE = 16  # integers between two threads' flags or mailboxes: they share no cache line
AWAKE = 1  # the entry of a mailbox that says whether its worker is watching it
SPINS = 300  # before a waiting thread yields its core to others
_LINGER = SPINS + 400  # polls of an empty mailbox, about 0.1 ms, before a worker sleeps


def spin_until(
    code: Code, processor: Processor, flag: str, how: str, wanted: Index, most: Index | None = None
) -> Int:
    """Polls a flag until it compares as wanted, or `most` times. `%yield` must exist."""
    spins = code.alloca(2)
    code.emit(f"store i64 0, ptr {spins}")
    with _endless_loop(code) as leave_if:
        state = Int(code, code.make(f"load atomic i64, ptr {flag} acquire, align 8"))
        leave_if(code.compare(state, how, wanted))
        so_far = code.load_int(spins) + 1
        code.emit(f"store i64 {so_far}, ptr {spins}")
        if most is not None:
            leave_if(code.compare(so_far, "sgt", most))
        if processor.family == "x86_64":
            code.call("void", "x86.sse2.pause")
        elif processor.family == "aarch64":  # Arm's own `yield` takes no time on most cores
            code.call("void", "aarch64.isb", ("i32", 15))
        with code.when(code.compare(so_far, "sgt", SPINS)):
            code.make("call i32 %yield()")
    return state


def store_release(code: Code, flag: str, number: Index) -> None:
    """Whoever sees this number also sees all that this thread wrote before it."""
    code.emit(f"store atomic i64 {number}, ptr {flag} release, align 8")


def thread_pool_module(processor: Processor) -> str:
    """`run(mailboxes, call, most threads, patience)` for a caller, and `serve` for a worker."""
    dispatch, serve = _dispatch(processor), _serve(processor)
    return "\n".join(
        [
            *sorted(dispatch.declarations | serve.declarations),
            "define void @run(ptr %boxes, ptr %call, i64 %most, i64 %patience) nounwind {",
            *dispatch.lines,
            "ret void\n}",
            "define void @serve(ptr %box, i64 %thread, ptr %yield) nounwind {",
            *serve.lines,
            "ret void\n}",
        ]
    )


def _dispatch(processor: Processor) -> Code:
    code = Code()
    code.emit(f"%yield = load ptr, ptr {code.at('%call', Call.YIELD, 'i64')}")
    most, offer = Int(code, "%most"), Int(code, code.make("ptrtoint ptr %call to i64"))
    flags, agreed = code.load_pointer("%call", Call.FLAGS), code.at("%call", Call.THREADS, "i64")
    count = code.alloca(2)
    code.emit(f"store i64 1, ptr {count}\nstore i64 0, ptr {agreed}")
    with code.loop(0, most) as thread:
        code.emit(f"store i64 0, ptr {code.at(flags, thread * FLAG_STRIDE, 'i64')}")
    with (
        _workers(code, most) as thread,
        code.when(code.compare(code.load_int(count), "eq", thread)),
    ):
        mailbox = code.at("%boxes", thread * FLAG_STRIDE, "i64")
        with code.when(_compare_and_swap(code, mailbox, 0, offer)):
            spin_until(code, processor, mailbox, "ne", offer, Int(code, "%patience"))
            taken_back = _compare_and_swap(code, mailbox, offer, 0)
            with code.when(code.make(f"xor i1 {taken_back}, true")):
                code.emit(f"store i64 {thread + 1}, ptr {count}")
    threads = code.load_int(count)
    store_release(code, agreed, threads)
    _work(code, "%call", 0, threads)
    with _workers(code, threads) as thread:  # the call's memory must outlive their use of it
        spin_until(code, processor, code.at("%boxes", thread * FLAG_STRIDE, "i64"), "ne", offer + 1)
    return code


@contextmanager
def _workers(code: Code, threads: Int) -> Iterator[Index]:
    with code.when(code.compare(threads, "sgt", 1)), code.loop(1, threads) as thread:
        yield thread


def _serve(processor: Processor) -> Code:
    code = Code()
    store_release(code, code.at("%box", AWAKE, "i64"), 1)
    with _endless_loop(code) as leave_if:
        offer = spin_until(code, processor, "%box", "ne", 0, _LINGER)
        leave_if(code.compare(offer, "eq", 0))
        with code.when(_compare_and_swap(code, "%box", offer, offer + 1)):
            call = code.make(f"inttoptr i64 {offer} to ptr")
            threads = spin_until(code, processor, code.at(call, Call.THREADS, "i64"), "ne", 0)
            _work(code, call, Int(code, "%thread"), threads)
            store_release(code, "%box", 0)
    store_release(code, code.at("%box", AWAKE, "i64"), 0)
    return code


def _work(code: Code, call: str, thread: Index, threads: Index) -> None:
    run, buffers = (code.load_pointer(call, entry) for entry in (Call.RUN, Call.BUFFERS))
    code.emit(f"call void {run}(ptr {buffers}, ptr {call}, i64 {thread}, i64 {threads})")


def _compare_and_swap(code: Code, flag: str, old: Index, new: Index) -> str:
    """Whether the flag held `old`. If so, it holds `new` now, and no thread came between."""
    pair = code.make(f"cmpxchg ptr {flag}, i64 {old}, i64 {new} acq_rel acquire, align 8")
    return code.make(f"extractvalue {{i64, i1}} {pair}, 1")


@contextmanager
def _endless_loop(code: Code) -> Iterator[Callable[[str], None]]:
    """A loop, with a function that leaves it if a test holds."""
    again, done = code.name(), code.name()

    def leave_if(test: str) -> None:
        rest = code.name()
        code.emit(f"br i1 {test}, label {done}, label {rest}")
        code.label(rest)

    code.emit(f"br label {again}")
    code.label(again)
    yield leave_if
    code.emit(f"br label {again}")
    code.label(done)
