/* A number, or a bound like <0.5, >=3 or "5 or more". A strict one lies half a last digit beyond. */
static int parse_bound(const char *text, char mark, double *number) {
  char copy[400];
  double side = 0, digit = 1;
  size_t length;
  if (parse_number(text, mark, number)) return 1;
  for (unsigned k = 0; k < sizeof before_bounds / sizeof *before_bounds; k++) {
    for (length = 0; before_bounds[k].words[length] && lower(text[length]) == lower(before_bounds[k].words[length]);) length++;
    if (before_bounds[k].words[length]) continue;
    side = before_bounds[k].side;
    text += length + (text[length] == ' ');
    break;
  }
  if ((length = strspn(text, "0123456789-.,")) >= sizeof copy) return 0;
  memcpy(copy, text, length);
  copy[length] = 0;
  if (text[length]) {
    unsigned k = 0;
    const unsigned count = sizeof after_bounds / sizeof *after_bounds;
    while (k < count && strcmp(text + length + (text[length] == ' '), after_bounds[k])) k++;
    if (k == count) return 0;
  }
  if (!parse_number(copy, mark, number)) return 0;
  for (const char *at = strpbrk(copy, ".,"); at && *++at;) digit /= 10;
  *number += side * digit / 2;
  return 1;
}
