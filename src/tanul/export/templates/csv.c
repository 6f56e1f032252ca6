/* From here on: a program that reads CSV in UTF-8, from a file or a pipe, and prints predictions. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

{% if not longest %}
{% include "blank.c" %}

{% endif %}
#define MOST_BYTES {{ [1048576, 64 * inputs] | max }}L /* in a row */
#define MOST_CELLS {{ [20000, inputs] | max + 1 }}L

static FILE *source;
static char record[MOST_BYTES + 1], *cells[MOST_CELLS], separator;
static long cell_count, line_number, lines_read, empty_rows;
static {{ in_kind }} input[{{ NAME }}_INPUTS];
static {{ out_kind }} output[{{ NAME }}_OUTPUTS];
static {{ name }}_memory memory;

static void quote(const char *text) {
  fputs(" '", stderr);
  for (int k = 0; text[k] && k < 80; k++) /* no control character reaches the terminal */
    fputc((unsigned char)text[k] < ' ' || text[k] == 127 ? '?' : text[k], stderr);
  fputc('\'', stderr);
}

static void tell(const char *message, const char *text, const char *column) {
  if (line_number) fprintf(stderr, "Line %ld: ", line_number);
  fputs(message, stderr);
  if (text) quote(text);
  if (column) {
    fputs(" in column", stderr);
    quote(column);
  }
  fputs(".\n", stderr);
}

static void fail(const char *message, const char *text, const char *column) {
  tell(message, text, column);
  exit(2);
}

static void open_source(int argc, char **argv) {
  if (argc > 2 || (argc == 2 && argv[1][0] == '-' && argv[1][1]))
    fail("Give one CSV file, or send it to standard input", 0, 0);
  source = argc == 2 && strcmp(argv[1], "-") ? fopen(argv[1], "rb") : stdin;
  if (!source) fail("Cannot open", argv[1], 0);
}

/* Follows the quotes. One in the middle of a cell, as in 5" pipe, is a plain letter. */
enum { STARTING, PLAIN, QUOTED, CLOSED };
static int next_state(int state, int c) {
  if (state == QUOTED) return c == '"' ? CLOSED : QUOTED;
  if (c == '"' && state != PLAIN) return QUOTED;
  if (separator ? c == separator : c == ',' || c == ';' || c == '\t') return STARTING;
  return state == STARTING && c == ' ' ? STARTING : PLAIN;
}

/* One row's text, which goes on over line breaks within quotes. Gives 0 at the end of the file. */
static int read_record(void) {
  static int before;
  long size = 0;
  int c, state = STARTING;
  line_number = lines_read + 1;
  while ((c = getc(source)) != EOF) {
    const int ends_crlf = c == '\n' && before == '\r';
    before = c;
    if (ends_crlf) continue;
    if (c == '\n' || c == '\r') {
      lines_read++;
      if (state != QUOTED) break;
    }
    if (!c) fail("This is not UTF-8 text. Save the file as CSV in UTF-8", 0, 0);
    if (size == MOST_BYTES) fail("A cell or the row is too long", 0, 0);
    record[size++] = (char)c;
    state = next_state(state, c);
    if (!lines_read && size == 3 && !memcmp(record, "\357\273\277", 3)) size = 0, state = STARTING;
  }
  if (ferror(source)) fail("The file cannot be read", 0, 0);
  if (state == QUOTED) fail("A quote is never closed", 0, 0);
  record[size] = 0;
  return c != EOF || size;
}

/* In another encoding, categories with accents would be unknown. */
static void check_utf8(void) {
  for (const unsigned char *at = (const unsigned char *)record; *at;) {
    const int first = *at++;
    int more = first >= 0xf0 ? 3 : first >= 0xe0 ? 2 : first >= 0x80;
    for (; more && first >= 0xc2 && (*at & 0xc0) == 0x80; more--) at++;
    if (more) fail("This is not UTF-8 text. Save the file as CSV in UTF-8", 0, 0);
  }
}

/* The commonest of the three in the first row. */
static char find_separator(void) {
  long commas = 0, semicolons = 0, tabs = 0;
  int state = STARTING;
  for (const char *at = record; *at; at++)
    if ((state = next_state(state, *at)) == STARTING) {
      commas += *at == ',';
      semicolons += *at == ';';
      tabs += *at == '\t';
    }
  return tabs && tabs >= commas && tabs >= semicolons ? '\t' : semicolons && semicolons >= commas ? ';' : ',';
}

/* Cuts the record into cells, without their quotes or the spaces around them. */
static void split(void) {
  char *to = record;
  int state = STARTING;
  cells[0] = record;
  cell_count = 1;
  for (const char *from = record;; from++) {
    const char c = *from;
    const int old = state;
    state = next_state(old, c);
    if (!c || (c == separator && state == STARTING)) {
      while (to > cells[cell_count - 1] && is_space(to[-1])) to--;
      *to++ = 0;
      if (!c) return;
      if (cell_count == MOST_CELLS) fail("There are too many cells", 0, 0);
      cells[cell_count++] = to;
    } else if (c == '"' ? old == PLAIN || old == CLOSED : to > cells[cell_count - 1] || !is_space(c))
      *to++ = c;
  }
}

/* The next row that holds anything. */
static int read_row(void) {
  for (empty_rows = 0; read_record(); empty_rows++) {
    if (only_spaces(record)) continue;
    check_utf8();
    if (!separator) separator = find_separator();
    split();
    for (long k = 0; k < cell_count; k++)
      if (*cells[k]) return 1;
  }
  return 0;
}

/* 12, -3.5 or 1e-3; 3,5 too. `mark` is the decimal mark in training, which settles 1,234. */
static int parse_number(const char *text, char mark, double *number) {
  char copy[400], *end, *point;
  const char *const digits = copy + (*text == '-' || *text == '+');
  if (strlen(text) >= sizeof copy || text[strspn(text, "0123456789+-.,eE")]) return 0;
  if ((point = strpbrk(strcpy(copy, text), ".,")) != NULL) {
    const int may_be_thousands =
        point > digits && point - digits <= 3 && *digits != '0' && strlen(point) == 4 && !strpbrk(copy, "eE");
    const int is_usual = *point == '.' ? separator == ',' || mark != ',' : mark == ',';
    if (may_be_thousands && !is_usual) return 0;
    *point = '.';
  }
  *number = strtod(copy, &end);
  return end > copy && !*end;
}

static void finish(void) {
  line_number = 0;
  if (fflush(stdout) || ferror(stdout)) fail("The predictions could not be written", 0, 0);
}
{% if bundle.targets %}

/* A cell that no spreadsheet takes for a formula. */
static void print_text(const char *text) {
  const char *start = text;
  double number;
  const int quoted = strpbrk(text, ",\"\r\n") != NULL;
  while (is_space(*start)) start++;
  if (quoted) putchar('"');
  if (*start && strchr("=+-@", *start) && start[1] && !parse_number(start, '.', &number)) putchar('\'');
  for (; *text; text++) {
    if (*text == '"') putchar('"');
    putchar(*text);
  }
  if (quoted) putchar('"');
}
{% endif %}

static void print_headings(void) {
{% if bundle.targets %}
{% for heading in headings %}
  print_text({{ heading | string }});
  putchar('{{ "\\n" if loop.last else "," }}');
{% endfor %}
{% else %}
  for (long k = 1; k <= {{ NAME }}_OUTPUTS; k++) printf("output_%ld%c", k, k < {{ NAME }}_OUTPUTS ? ',' : '\n');
{% endif %}
}

{% set call %}{{ name }}_predict(input, {{ "length, " if bundle.has_lengths else "" }}output, &memory){% endset %}
static void print_answer({{ "long length" if bundle.has_lengths else "void" }}) {
{% if bundle.sample != "sequence" %}
  for (long k = 0; k < empty_rows; k++) putchar('\n'); /* so that the rows still line up */
{% endif %}
{% if labels %}
  print_text({{ name }}_labels[{{ call }}]);
  putchar(',');
{% else %}
  {{ call }};
{% endif %}
  for (long k = 0; k < {{ NAME }}_OUTPUTS; k++)
    printf("%.{{ 16 if bundle.targets and not labels else 9 }}g%c", (double)output[k], k + 1 < {{ NAME }}_OUTPUTS ? ',' : '\n');
}
