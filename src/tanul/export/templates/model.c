{{ mark }} The next export replaces this file. See the header for its use. */
#include "{{ header }}"

#include <math.h>
{% if fields %}

#if defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__
#error "Empty cells are NAN, so compile this without -ffast-math."
#endif
{% endif %}

/* An index that lies within a table, whatever the data hold. */
#define INSIDE(index, last) ((index) >= (last) ? (last) : (index) > 0 ? (long)(index) : 0)

{{ constants.text() }}
{% for function in functions.values() %}

{{ function.text() }}
{% endfor %}
{% if longest %}

{% include "categories.c" %}
{% endif %}
{% if labels %}

const char *const {{ name }}_labels[{{ NAME }}_OUTPUTS] = {
{% for label in labels %}
  {{ label | string }},
{% endfor %}
};

static int likeliest(const double *probabilities) {
{% if bundle.threshold %}
  const int sought = {{ bundle.threshold[0] }};
  int best = !sought;
  if (probabilities[sought] >= {{ bundle.threshold[1] }}) return sought;
  for (int k = 1; k < {{ NAME }}_OUTPUTS; k++)
    if (k != sought && probabilities[k] > probabilities[best]) best = k;
{% else %}
  int best = 0;
  for (int k = 1; k < {{ NAME }}_OUTPUTS; k++)
    if (probabilities[k] > probabilities[best]) best = k;
{% endif %}
  return best;
}
{% endif %}
{% set x = "memory->x" if bundle.encoder else "input" %}
{% set y = "memory->y" if bundle.decoder else "output" %}
{% set exact = "memory->exact" if room.exact else "0" %}
{% set answer %}
{% if bundle.decoder %}
  decode(memory->y, output, {{ exact }});
{% endif %}
{% if labels %}
  return likeliest(output);
{% endif %}
{% endset %}

{% include "predict.h" %} {
{% if bundle.has_lengths %}
  const float steps = (float)length;
{% endif %}
{% if bundle.encoder %}
  encode(input, memory->x, {{ exact }});
{% endif %}
  forward({{ x }}, {{ "&steps, " if bundle.has_lengths else "" }}{{ y }}, memory->work);
{{ answer }}}
{% if states %}

void {{ name }}_reset({{ name }}_state *state) {
  for (long k = 0; k < {{ states | sum }}; k++) state->now[k] = 0;
}

{% include "step.h" %} {
{% if bundle.encoder %}
  encode_reading(input, memory->x, {{ exact }});
{% endif %}
  forward_reading({{ x }}{% for _ in states %}, state->now + {{ states[:loop.index0] | sum }}{% endfor %},
                 {{ y }}{% for _ in states %}, state->next + {{ states[:loop.index0] | sum }}{% endfor %}, memory->work);
  for (long k = 0; k < {{ states | sum }}; k++) state->now[k] = state->next[k];
{{ answer }}}
{% endif %}
{% if main %}

{% include "csv.c" %}

{% include "main_rows.c" if fields else "main_arrays.c" %}
{% endif %}
