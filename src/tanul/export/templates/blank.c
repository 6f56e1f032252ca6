static int is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

static int only_spaces(const char *text) {
  while (is_space(*text)) text++;
  return !*text;
}
{% if fields %}

static char lower(char c) { return c >= 'A' && c <= 'Z' ? (char)(c - 'A' + 'a') : c; }

/* Whether a cell counts as empty, as do NA, ?, n/a, null and a spreadsheet's #VALUE! */
static int is_blank(const char *text) {
  static const char *const words[] = {"", "?", "n/a", "nan", "null", "<na>", "#n/a"};
  unsigned k, n;
  while (is_space(*text)) text++;
  for (k = 0; k < sizeof words / sizeof *words; k++) {
    for (n = 0; words[k][n] && lower(text[n]) == words[k][n];) n++;
    if (!words[k][n] && only_spaces(text + n)) return 1;
  }
  if (text[0] != '#') return text[0] == 'N' && text[1] == 'A' && only_spaces(text + 2);
  for (n = 1; (lower(text[n]) >= 'a' && lower(text[n]) <= 'z') || text[n] & 0x80 ||
              text[n] == '/' || text[n] == '0';) n++;
  return n > 1 && (text[n] == '!' || text[n] == '?') && only_spaces(text + n + 1);
}
{% endif %}
