{% for source in parsers %}
{{ source }}
{% endfor %}
#define WANTED {{ columns | length }}

/* The model's columns, then any that order or group the rows. `custom` is how training wrote them. */
static const struct {
  const char *name;
  int (*parse)(const char *text, char custom, double *number); /* none for categories */
  char custom;
  const char *complaint;
} wanted[WANTED] = {
{% for column in columns %}
  { {{- column.name | string }}, {{ column.parser or 0 }}, {{ "'%s'" % column.custom if column.custom else 0 }}, {{
    ("Expected %s, not" % column.expected) | string if column.parser else 0 }}},
{% endfor %}
};
static long indices[WANTED], width;

/* Whether two names differ only in letter case, spaces or underscores. */
static int are_alike(const char *a, const char *b) {
  for (;; a++, b++) {
    while (is_space(*a) || *a == '_') a++;
    while (is_space(*b) || *b == '_') b++;
    if (!*a || lower(*a) != lower(*b)) return !*a && !*b;
  }
}

static void read_header(void) {
  if (!read_row()) fail("The file is empty", 0, 0);
  width = cell_count;
  for (int column = 0; column < WANTED; column++) {
    const char *const name = wanted[column].name;
    long exact = -1, alike = 0;
    for (long k = width - 1; k >= 0; k--) {
      char unnamed[32];
      sprintf(unnamed, "column_%ld", k + 1);
      if (!strcmp(*cells[k] ? cells[k] : unnamed, name)) exact = k;
      if (are_alike(cells[k], name)) indices[column] = k, alike++;
    }
    if (exact >= 0) indices[column] = exact;
    else if (alike != 1) fail("There is no column", name, 0);
  }
}

static const char *cell(int column) { return indices[column] < cell_count ? cells[indices[column]] : ""; }

static double value_of(int column) {
  const char *const text = cell(column), *const name = wanted[column].name;
  double number = NAN;
  if (wanted[column].parse && is_blank(text)) return NAN;
{% if longest %}
  if (!wanted[column].parse) {
    static char told[WANTED];
    number = {{ name }}_category(column, text);
    if (number == {{ unknown }} && !told[column]) {
      tell("Read as unknown, like any more that the model did not learn:", text, name);
      told[column] = 1;
    }
  }
{% endif %}
  if (wanted[column].parse && !wanted[column].parse(text, wanted[column].custom, &number))
    fail(wanted[column].complaint, text, name);
  return number;
}

static void read_values(double *row) {
  for (long k = width; k < cell_count; k++)
    if (*cells[k]) fail("There are more cells than in the header, such as", cells[k], 0);
  for (int column = 0; column < {{ NAME }}_COLUMNS; column++) row[column] = value_of(column);
}
{% if bundle.clock %}

static void check_order(int is_first) {
  static double before;
  const double now = value_of({{ NAME }}_COLUMNS);
  if (isnan(now) || (!is_first && now {{ "<=" if bundle.has_gaps else "<" }} before))
    fail("The rows must be in the order of time, but here is", cell({{ NAME }}_COLUMNS), wanted[{{ NAME }}_COLUMNS].name);
  before = now;
}
{% endif %}
{% if bundle.sequence %}

/* Keeps a sequence's name, so that one whose rows lie apart is not taken for two. */
static const char *remember(const char *text) {
  static struct known { struct known *next; char *text; } *lists[65536];
  struct known *one;
  unsigned long hash = 0;
  for (const char *at = text; *at; at++) hash = (hash * 31 + (unsigned char)*at) % 65536;
  for (one = lists[hash]; one; one = one->next)
    if (!strcmp(one->text, text)) fail("The rows of a sequence must stand together, unlike those of", text, 0);
  if (!(one = (struct known *)malloc(sizeof *one + strlen(text) + 1))) fail("There is no memory left", 0, 0);
  one->text = strcpy((char *)(one + 1), text);
  one->next = lists[hash];
  return (lists[hash] = one)->text;
}
{% endif %}

int main(int argc, char **argv) {
  open_source(argc, argv);
  read_header();
{% if bundle.sample == "sequence" %}
  print_text(wanted[WANTED - 1].name);
  putchar(',');
  print_headings();
  for (int more = read_row(); more;) {
    const char *const sequence = remember(cell(WANTED - 1));
    long length = 0;
    if (is_blank(sequence)) fail("The sequence has no name", 0, wanted[WANTED - 1].name);
    for (; more && !strcmp(cell(WANTED - 1), sequence); more = read_row()) {
      if (length == {{ NAME }}_STEPS) fail("The limit is {{ bundle.input_shape[0] }} steps, but there are more in", sequence, 0);
{% if bundle.clock %}
      check_order(!length);
{% endif %}
      read_values(input + length++ * {{ NAME }}_COLUMNS);
    }
    print_text(sequence);
    putchar(',');
    print_answer(length);
  }
{% elif bundle.sample in ("window", "log") %}
{% set repeats = bundle.sample == "window" and not bundle.has_gaps %}
  print_headings();
{% if bundle.sequence %}
  const char *sequence = "";
{% endif %}
  for (int is_first = 1; read_row(); is_first = 0) {
{% if bundle.sequence %}
    if ((is_first |= !!strcmp(cell(WANTED - 1), sequence))) sequence = remember(cell(WANTED - 1));
{% endif %}
    double *const row = input + {{ NAME }}_INPUTS - {{ NAME }}_COLUMNS;
{% if bundle.sample == "window" %}
    double *const series = input + {{ NAME }}_INPUTS - 1;
{% endif %}
{% if repeats %}
    const double before = is_first ? NAN : *series;
{% endif %}
{% if bundle.clock %}
    check_order(is_first);
{% endif %}
    memmove(input, input + {{ NAME }}_COLUMNS, (size_t)(row - input) * sizeof *input);
    read_values(row);
{% if repeats %}
    if (isnan(*series){% for code in fields[-1].codes %} || *series == {{ code }}{% endfor %}) *series = before;
{% endif %}
    /* Before the first row, that row is repeated. */
    for (long k = 0; is_first && input + k < row; k++) input[k] = row[k % {{ NAME }}_COLUMNS];
{% if bundle.has_gaps %}
    for (double *at = input + {{ NAME }}_COLUMNS - 1; is_first && at < series; at += {{ NAME }}_COLUMNS) *at = NAN;
{% endif %}
    print_answer();
  }
{% else %}
  print_headings();
  while (read_row()) {
    read_values(input);
    print_answer();
  }
{% endif %}
  finish();
  return 0;
}
