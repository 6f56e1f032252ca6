"""Bare networks: every operation, in C and in ONNX, against Python's answers."""

import re

import numpy as np
import onnx
import pytest

import tanul
from cases import CASES, make_case
from helpers import jolted
from tanul import LSTM, Dense, math
from tanul.errors import TanulError


class Unusual(tanul.Layer):
    """Overlap-add, a diagonal, a window that stops early, and a recurrence that reads nothing."""

    def forward(self, x, scope):
        _, time, channels = x.axes
        longer, both = math.Axis("longer", 9), math.Axis("both", 3)
        added = math.spread((x.axes[0], longer), (x, {longer: time + channels}))
        place, tap = math.Axis("place", 3), math.Axis("tap", 2)
        early = math.max(math.view(x, {time: place + tap}), tap)
        diagonal = math.view(early, {place: both, channels: both})
        before = math.Delay((time,), time=time)
        before.follow(counted := before + 1)
        signs = math.sum(x.apply("step") * counted, time, channels)
        return math.view(added, {longer: both * 2 + 1}) * diagonal + signs


def case(name):
    if name == "unusual":
        net = jolted(tanul.Network([Unusual(), Dense(2, "saturating_linear")], (7, 3)))
        return net, np.random.default_rng(0).normal(size=(9, 7, 3)), None
    net, given = make_case(name, rows=9)
    return net, given["x"], given.get("lengths")


@pytest.mark.parametrize("name", [*CASES, "unusual"])
def test_c_gives_pythons_answers(name, tools, tmp_path):
    net, x, lengths = case(name)
    samples = x if lengths is None else [one[:n] for one, n in zip(x, lengths, strict=True)]
    got = tools.numbers(tools.program(net, tmp_path), tools.lines(samples))
    tools.agree(got, net.copy("numpy").predict(x, lengths=lengths))


@pytest.mark.parametrize("name", [*CASES, "unusual"])
def test_onnx_gives_pythons_answers_for_any_batch(name, tools, tmp_path):
    net, x, lengths = case(name)
    wanted = net.copy("numpy").predict(x, lengths=lengths)
    x = x.astype(np.float32)
    for one, length in zip(x, () if lengths is None else lengths, strict=False):
        one[length:] = np.nan
    session = tools.session(net, tmp_path)
    assert [one.name for one in session.get_inputs()] == ["input"]
    parts = [session.run(None, {"input": rows})[0] for rows in (x[:1], x[1:])]
    assert parts[1].shape == wanted[1:].shape
    tools.agree(np.concatenate(parts), wanted)


@pytest.mark.parametrize(
    ("name", "operators"),
    [("conv2d", {"Conv", "MaxPool", "MatMul"}), ("conv3d", {"AveragePool"}), ("lstm", {"Scan"})],
)
def test_onnx_uses_the_standard_operators(name, operators, tmp_path):
    case(name)[0].export(tmp_path / "net.onnx")
    assert operators <= {node.op_type for node in onnx.load(tmp_path / "net.onnx").graph.node}


STEPPING = """
#include <stdio.h>
#include "one.h"
#include "2 other.h"
int main(void) {
  static one_memory memory; one_state state; float out[ONE_STEP_OUTPUTS], last;
  static model_2_other_memory other;
  one_reset(&state);
  for (int t = 0; t < 9; t++) {
    const float reading[2] = {0.3f * t - 1, (float)(t % 3)};
    one_step(&state, reading, out, &memory);
    model_2_other_predict(out, &last, &other);
    printf("%.9g\\n", last);
  }
  return 0;
}
"""


@pytest.mark.parametrize("language", ["c", "cpp"])
def test_two_models_link_and_an_lstm_steps_past_its_length(language, tools, tmp_path):
    layers = [LSTM(5, sequences=True), tanul.GRU(4), Dense(3)]
    one, other = jolted(tanul.Network(layers, (4, 2))), jolted(tanul.Network([Dense(1)], (3,)))
    sources = [tmp_path / f"user.{language}", tmp_path / "one.c", tmp_path / "2 other.c"]
    sources[0].write_text(STEPPING)
    one.export(sources[1])
    other.export(sources[2])
    if language == "c":
        binary = tools.build(*sources)
    else:
        binary = tmp_path / "user"
        tools.call("g++", "-Wall", "-Werror", sources[0], "-x", "c", *sources[1:], "-o", binary)
    longer = tanul.Network(layers, (9, 2), backend="numpy")
    longer.set_weights(one.get_weights())
    x = np.tile([[0.3 * t - 1, t % 3] for t in range(9)], (9, 1, 1))
    wanted = other.copy("numpy").predict(longer.predict(x, lengths=np.arange(1, 10)))
    tools.agree(np.array(tools.call(binary).split(), float), wanted)


@pytest.mark.parametrize("name", ["conv2d", "lstm"])
def test_the_stated_needs_are_true_on_a_cortex_m(name, tools, tmp_path):
    case(name)[0].export(tmp_path / "net.c")
    header = (tmp_path / "net.h").read_text()
    stated = {key: int(n) for key, n in re.findall(r"NET_(\w+)_BYTES (\d+)", header)}
    (tmp_path / "user.c").write_text('#include "net.c"\nnet_memory memory;\n')
    target = ["-mcpu=cortex-m4", "-mthumb", "-Os", "-fno-common", "-c", "-o", tmp_path / "net.o"]
    tools.call("arm-none-eabi-gcc", *tools.strict, *target, tmp_path / "user.c")
    listed = tools.call("arm-none-eabi-size", "-A", tmp_path / "net.o")
    sizes = {key: int(n) for key, n in re.findall(r"^\.(\w+) +(\d+)", listed, re.MULTILINE)}
    assert (sizes["bss"], sizes["data"]) == (stated["RAM"], 0)
    assert 0.95 * stated["TABLE"] <= sizes["rodata"] <= stated["TABLE"]
    needed = tools.call("arm-none-eabi-nm", "-u", tmp_path / "net.o").split()[1::2]
    assert {n for n in needed if "aeabi" not in n} <= {"expf", "tanhf", "sqrtf", "memset", "memcpy"}


@pytest.mark.parametrize("ending", ["c", "onnx"])
def test_a_layer_that_mixes_rows_is_refused_by_name(ending, tmp_path):
    class Centred(tanul.Layer):
        def forward(self, x, scope):
            return x - math.mean(x, x.axes[0])

    with pytest.raises(TanulError, match=r"Centred\(\).* cannot be exported"):
        tanul.Network([Dense(2), Centred(), Dense(1)], (3,)).export(tmp_path / f"net.{ending}")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("own", ["net.c", "net.h"])
def test_the_users_own_source_is_never_replaced(own, tmp_path):
    net = tanul.Network([Dense(1)], (3,))
    for _ in range(2):  # but an earlier export is
        net.export(tmp_path / "net.c")
    (tmp_path / own).write_text("int mine;")
    with pytest.raises(TanulError, match=f"{own} exists and is not an export"):
        net.export(tmp_path / "net.c")
    assert (tmp_path / own).read_text() == "int mine;"
