{{ mark }} The next export replaces this file.
 *
 * Flash: {{ constants.size }} bytes of weights and tables, besides the code and any text.
 * RAM:   {{ ram }} bytes in a {{ name }}_memory, and a little stack. There is no heap.
 *
 * Nothing else is written to, so threads can predict at once if each has a memory of its own.
{% for line in bundle.remarks %}
 * {{ line }}
{% endfor %}
 */
#ifndef {{ NAME }}_TANUL_H
#define {{ NAME }}_TANUL_H

#ifdef __cplusplus
extern "C" {
#endif

#define {{ NAME }}_INPUTS {{ inputs }} /* {{ bundle.input_shape | join(" x ") }}; the last counts fastest */
#define {{ NAME }}_OUTPUTS {{ outputs }} /* {{ bundle.output_shape | join(" x ") }} */
{% for kind, ends in (("INPUT", bundle.architecture.inputs), ("OUTPUT", bundle.architecture.outputs)) %}
{% for end in ends %}
#define {{ NAME }}_{{ kind }}_{{ loop.index0 }}_START {{ starts(ends)[loop.index0] }} /* {{ end.name | remark }}: {{ end.value.shape | join(" x ") }} */
{% endfor %}
{% endfor %}
{% if bundle.has_lengths or bundle.sample in ("window", "log") %}
#define {{ NAME }}_STEPS {{ bundle.input_shape[0] }}
{% endif %}
#define {{ NAME }}_TABLE_BYTES {{ constants.size }}
#define {{ NAME }}_RAM_BYTES {{ ram }}
{% if fields %}

/* The indices in a row of the input. Values are in their own units, and NAN is an empty cell. */
enum {
{% for field in fields %}
  {{ NAME }}_IN_{{ enums[loop.index0] }}, /* {{ field.name | remark }}: {{
    "a code from " ~ name ~ "_category" if field.levels else field.meaning }} */
{% endfor %}
  {{ NAME }}_COLUMNS
};
{% endif %}
{% if longest %}

/* The code for UTF-8 text in a column of categories. Spaces around it make no difference, nor does
 * letter case, unless the model keeps it. An unknown category gives {{ unknown }}, and an empty one NAN. */
double {{ name }}_category(int column, const char *text);
{% endif %}
{% if labels %}

extern const char *const {{ name }}_labels[{{ NAME }}_OUTPUTS]; /* in UTF-8 */
{% endif %}

/* Room to work in. It needs no clearing, and keeps nothing from call to call. */
typedef struct {
{% for part, size in room.items() if size %}
  {{ "double" if part == "exact" else "float" }} {{ part }}[{{ size }}];
{% endfor %}
} {{ name }}_memory;

/* Predicts one sample.
 * input:  {{ NAME }}_INPUTS {{ "raw values; the scaling is inside" if bundle.targets else "numbers" }}.
{% if bundle.has_lengths %}
 * length: how many of its steps are real, from 1 to {{ NAME }}_STEPS. The rest may hold anything.
{% endif %}
{% if labels %}
 * output: the probability of each class. The likeliest one's index in {{ name }}_labels is returned.
{% if bundle.threshold %}
 * But class {{ bundle.threshold[0] }} is returned just when its probability is {{ bundle.threshold[1] }} or more.
{% endif %}
{% elif bundle.targets %}
 * output: {{ bundle.targets | map("remark") | join(", ") }}, in the units of the training data.
{% else %}
 * output: what the last layer gives.
{% endif %}
 */
{% include "predict.h" %};
{% if states %}

/* What the network remembers of the readings so far: {{ 8 * states | sum }} more bytes of RAM. */
typedef struct {
  float now[{{ states | sum }}], next[{{ states | sum }}];
} {{ name }}_state;

#define {{ NAME }}_STEP_INPUTS {{ inputs // bundle.input_shape[0] }}
#define {{ NAME }}_STEP_OUTPUTS {{ step_outputs }}

/* Call this before the first reading of each sequence. */
void {{ name }}_reset({{ name }}_state *state);

/* Takes one more reading, and answers for the sequence so far, however long that is. */
{% include "step.h" %};
{% endif %}

#ifdef __cplusplus
}
#endif
#endif
