{% include "blank.c" %}

static const struct { int column, keep_case; const char *text; } levels[] = {
{% for own in levels %}
{% set column = loop.index0 %}
{% for level in own %}
  { {{- column }}, {{ fields[column].keep_case | int }}, {{ level | string }}},
{% endfor %}
{% endfor %}
};

/* Other spellings of the categories' letters, the longest first, each with its plain form. */
static const struct { const char *other, *plain; int keep_case; } folds[] = {
{% for other, plain, keep_case in folds %}
  { {{- other | string }}, {{ plain | string }}, {{ keep_case }}},
{% endfor %}
};

/* What follows `start` in the text, or a null pointer if the text starts otherwise. */
static const char *after(const char *text, const char *start) {
  while (*start)
    if (*text++ != *start++) return 0;
  return text;
}

/* Writes the text with plain letters and single spaces. Gives 0 if there is no room for it. */
static int fold(const char *text, int keep_case, char *plain, unsigned room) {
  unsigned size = 0;
  while (*text) {
    const char same[2] = {is_space(*text) ? ' ' : *text, 0}, *piece = same, *rest = text + 1;
    for (unsigned k = 0; piece == same && k < sizeof folds / sizeof *folds; k++)
      if (folds[k].keep_case == keep_case && after(text, folds[k].other)) {
        piece = folds[k].plain;
        rest = after(text, folds[k].other);
      }
    for (text = rest; *piece; piece++) {
      if (size + 1 == room) return 0;
      if (*piece != ' ' || (size && plain[size - 1] != ' ')) plain[size++] = *piece;
    }
  }
  plain[size && plain[size - 1] == ' ' ? size - 1 : size] = 0;
  return 1;
}

/* 2.0 is the category 2. */
static void drop_zeros(char *text) {
  char *const digits = text + (*text == '-'), *mark = digits, *end;
  while (*mark >= '0' && *mark <= '9') mark++;
  if (mark == digits || (*mark != '.' && *mark != ',')) return;
  for (end = mark + 1; *end == '0';) end++;
  if (end > mark + 1 && !*end) *mark = 0;
}

double {{ name }}_category(int column, const char *text) {
  const unsigned count = sizeof levels / sizeof *levels;
  char plain[{{ longest + 32 }}];
  unsigned first = 0;
  const int is_name = {% for k in naming_na %}(column == {{ k }} && text && after(text, "NA") && !text[2]) || {% endfor %}0;
  if (!text || (!is_name && is_blank(fold(text, 1, plain, sizeof plain) ? plain : text))) return NAN;
  while (first < count && levels[first].column != column) first++;
  if (first == count || !fold(text, levels[first].keep_case, plain, sizeof plain)) return {{ unknown }};
  drop_zeros(plain);
  for (unsigned k = first; k < count && levels[k].column == column; k++) {
    const char *const rest = after(plain, levels[k].text);
    if (rest && !*rest) return k - first;
  }
  return {{ unknown }};
}
